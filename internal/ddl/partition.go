package ddl

import (
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

const maxValue = "MAXVALUE"

// cutPartitionClause splits off the end of ALTER TABLE that concerns partitions.
func cutPartitionClause(body *cursor) cursor {
	for _, start := range [][]string{{"PARTITION", "BY"}, {"REMOVE", "PARTITIONING"}, {"UPGRADE", "PARTITIONING"}, {"CONVERT", "TABLE"}} {
		if i := body.find(start...); i >= 0 {
			return body.cut(i)
		}
	}
	return body.cut(body.find("PARTITION") - 1)
}

func isRange(p *schema.Partitioning) bool { return p != nil && strings.HasPrefix(p.Method, "RANGE") }

// partitioning reads PARTITION BY.
func (r *run) partitioning(c cursor) (*schema.Partitioning, error) {
	c.take("PARTITION", "BY")
	var method []string
	for c.peek(0).is("LINEAR", "HASH", "KEY", "RANGE", "LIST", "COLUMNS") {
		method = append(method, strings.ToUpper(c.next().text))
	}
	if c.take("ALGORITHM", "=") {
		c.next()
	}
	expression := c.group()
	if method == nil || expression == nil {
		return nil, errSyntax
	}
	p := &schema.Partitioning{Method: strings.Join(method, " "), Expression: r.expression(expression)}
	if !isRange(p) {
		return p, nil
	}
	c = c[max(c.find("(", "PARTITION"), 0):]
	var err error
	p.Partitions, err = r.rangePartitions(c.group())
	return p, err
}

func (r *run) rangePartitions(list cursor) ([]schema.Partition, error) {
	var partitions []schema.Partition
	for _, c := range items(list) {
		c.take("PARTITION")
		p := schema.Partition{Name: c.next().text, LessThan: maxValue}
		if !c.take("VALUES", "LESS", "THAN") {
			return nil, errSyntax
		}
		if !c.take(maxValue) {
			var bounds []string
			for _, bound := range items(c.group()) {
				bounds = append(bounds, r.bound(bound))
			}
			p.LessThan = strings.Join(bounds, ",")
		}
		partitions = append(partitions, p)
	}
	if partitions == nil {
		return nil, errSyntax
	}
	return partitions, nil
}

// A partitionChange is what a partition clause did to the rows.
type partitionChange struct {
	steps           []change.Schema // the rows that went
	keepsDefinition bool
	reason          string // why no steps can say it
}

// changePartitions applies a partition clause to t, which is not shared yet.
func (r *run) changePartitions(t *schema.Table, c cursor) (moved partitionChange, err error) {
	switch {
	case c.at("PARTITION", "BY"):
		t.Partitioning, err = r.partitioning(c)
		return moved, err
	case c.at("REMOVE"):
		t.Partitioning = nil
		return moved, nil
	case t.Partitioning == nil:
		return moved, errMismatch
	}
	verb := c.next()
	c.take("PARTITION")
	c.takeAny("NO_WRITE_TO_BINLOG", "LOCAL")
	conditional := c.take("IF", "EXISTS") || c.take("IF", "NOT", "EXISTS")
	switch {
	case verb.is("ANALYZE", "CHECK", "OPTIMIZE", "REBUILD", "COALESCE", "UPGRADE"):
	case verb.is("EXCHANGE", "REPAIR", "DISCARD", "IMPORT"):
		moved.reason = strings.ToUpper(verb.text) + " PARTITION changes rows that the binlog does not show"
	case verb.is("TRUNCATE") && c.at("ALL"):
		moved = partitionChange{steps: []change.Schema{{Op: change.Truncate, Name: t.Name}}, keepsDefinition: true}
	case !verb.is("ADD", "DROP", "TRUNCATE", "REORGANIZE"):
		err = errSyntax
	case isRange(t.Partitioning):
		return r.changeRanges(t, verb, c, conditional)
	case !verb.is("ADD"): // REORGANIZE too drops the rows whose values leave a list
		moved.reason = strings.ToUpper(verb.text) + " PARTITION removes rows that are not a range"
	}
	return moved, err
}

func (r *run) changeRanges(t *schema.Table, verb token, c cursor, conditional bool) (moved partitionChange, err error) {
	p := *t.Partitioning
	place := func(name string) int {
		return slices.IndexFunc(p.Partitions, func(x schema.Partition) bool { return strings.EqualFold(x.Name, name) })
	}
	var added []schema.Partition
	if verb.is("ADD", "REORGANIZE") {
		list := c.cut(c.find("("))
		if added, err = r.rangePartitions(list.group()); err != nil {
			return moved, err
		}
	}
	var chosen []int
	for _, name := range items(c) {
		switch at := place(name.next().text); {
		case at >= 0:
			chosen = append(chosen, at)
		case verb.is("TRUNCATE"):
			return partitionChange{reason: "a subpartition was truncated"}, nil
		case !conditional:
			return moved, errMismatch
		}
	}
	slices.Sort(chosen)
	chosen = slices.Compact(chosen)
	if conditional && slices.ContainsFunc(added, func(x schema.Partition) bool { return place(x.Name) >= 0 }) {
		added = nil
	}
	if verb.is("DROP", "TRUNCATE") {
		moved = deleteRanges(t, chosen)
	}
	if moved.keepsDefinition = verb.is("TRUNCATE"); moved.keepsDefinition {
		return moved, nil
	}
	var kept []schema.Partition
	for i, partition := range p.Partitions {
		if !slices.Contains(chosen, i) {
			kept = append(kept, partition)
		} else {
			kept, added = append(kept, added...), nil
		}
	}
	p.Partitions = slices.Concat(kept, added)
	t.Partitioning = &p
	return moved, nil
}
