package verify

import (
	"context"
	"fmt"
	"sync"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

// Only the target can tell whether a row passes the filter, and what its computed columns hold. So
// the columns that those expressions name are staged there, as the daemon would send them, and the
// answers are joined with the rendered rows.

// planEvaluation adds the computed columns, and chooses the converted ones.
func (c *comparison) planEvaluation() {
	rules := &schema.Destination{Shaping: schema.Shaping{Origin: c.mirror.Shaping.Origin, Filter: c.mirror.Shaping.Filter}}
	for _, added := range c.mirror.Shaping.Added {
		switch {
		case added.Role == schema.RoleOrigin:
		case added.Role != schema.RoleComputed:
			continue
		case target.Unrepeatable(added.SQL):
			c.report.Notes = append(c.report.Notes, "column "+added.Name+" depends on the time or on chance, and was not compared")
			continue
		default:
			c.columns = append(c.columns, c.computedColumn(added))
		}
		rules.Shaping.Added = append(rules.Shaping.Added, added)
	}
	rules.Columns = c.mirror.Columns
	for place := range c.mirror.Columns {
		if col := &c.columns[place]; (target.Table{Destination: rules}).EvaluatesBy(place) || col.Kind != schema.Native && col.renderings[onSource].sql == "" {
			c.converted = append(c.converted, place)
		}
	}
	if rules.Shaping.Filter != "" || len(c.columns) > c.mirrored() {
		rules.Columns = append([]schema.TargetColumn{{Name: "_plumline_row", Type: "integer"}}, target.Pick(rules.Columns, c.converted)...)
		c.evaluated = rules
	}
}

func (c *comparison) computedColumn(added schema.AddedColumn) column {
	stored := target.Quote(added.Name) + "::text"
	if c.mirror.Shared() || c.mirror.Adopted { // the column may have a wider type
		stored += "::" + added.Type + "::text"
	}
	return column{Column: &schema.Column{Name: added.Name}, renderings: [2]rendering{onTarget: {sql: stored}}, notation: asOther}
}

// batchBytes bounds the rows that wait for the target's answers, for each reader.
const batchBytes = 2 << 20

// A batch holds rendered source rows until the target has evaluated them.
type batch struct {
	ctx context.Context
	to  *rowBuilder
	// rendered has each row's key and values, which start at its mark. staged has the numbered rows for the target.
	rendered, values row
	marks            []int
	staged           []byte
	passed           []bool
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func newBatch(ctx context.Context, to *rowBuilder) *batch {
	b := batches.Get().(*batch)
	b.ctx, b.to = ctx, to
	return b
}

func (b *batch) release() {
	b.ctx, b.to = nil, nil
	b.reset()
	batches.Put(b)
}

func (b *batch) reset() { b.rendered, b.marks, b.staged = b.rendered[:0], b.marks[:0], b.staged[:0] }

func (b *batch) add(key, values row, fields []change.Field) error {
	b.staged = be.AppendUint32(change.AppendMarker(change.AppendCount(b.staged, 1+len(fields)), 4), uint32(len(b.marks)))
	for _, f := range fields {
		b.staged = append(b.staged, f...)
	}
	b.marks, b.rendered = append(b.marks, len(b.rendered)), b.rendered.append(key).append(values)
	if len(b.rendered)+len(b.staged) < batchBytes {
		return nil
	}
	return b.evaluate()
}

func (b *batch) row(number int) (key, values row) {
	key, rest := b.rendered[b.marks[number]:].next()
	values, _ = rest.next()
	return key, values
}

// evaluate visits the rows that pass the filter, with their computed values, and empties the batch.
func (b *batch) evaluate() error {
	if len(b.marks) == 0 {
		return nil
	}
	defer b.reset()
	b.passed = append(b.passed[:0], make([]bool, len(b.marks))...)
	rules, list := target.Table{Destination: b.to.evaluated}, []string{"c0"}
	for i, added := range rules.Shaping.Added {
		if added.Role == schema.RoleComputed {
			list = append(list, rules.AddedValues()[i]+"::text")
		}
	}
	err := b.to.targets.with(b.ctx, func(c *target.Conn) error {
		staged := c.Stage(rules.Types(), []int{0})
		if err := c.Fill(b.ctx, staged, target.OneByOne(func(write func([]byte) error) error { return write(b.staged) })); err != nil {
			return err
		}
		if err := c.CopyOut(b.ctx, fmt.Sprintf("SELECT %s FROM %s s", target.List(list), rules.Shaped(staged.Relation())), b.take); err != nil {
			return err
		}
		c.TrimStages()
		return c.Commit(b.ctx)
	})
	if err != nil || b.to.only == nil && !b.to.ignoresDeletes() {
		return err
	}
	for number, passed := range b.passed {
		if key, _ := b.row(number); !passed && err == nil {
			err = b.to.visit(key, nil, 0)
		}
	}
	return err
}

// take joins one answer with its row.
func (b *batch) take(answer change.Row) error {
	field, rest := change.NextField(answer[2:])
	number := int(be.Uint32(field.Value()))
	key, values := b.row(number)
	b.passed[number], b.values = true, append(b.values[:0], values...)
	for len(rest) > 0 {
		field, rest = change.NextField(rest)
		b.values = b.values.append(valueOf(field))
	}
	return b.to.pass(key, b.values)
}
