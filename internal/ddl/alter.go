package ddl

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

var errUnknownBefore = errors.New("the definition before it is not known")

func (r *run) alterTable(cmd command) {
	n := cmd.names[0]
	if r.perhapsTemporary(n) || cmd.conditional && r.tables[n] == nil && r.inScope(n) {
		return
	}
	body := cmd.body
	partitions := cutPartitionClause(&body)
	body.cut(body.find("ORDER", "BY"))
	to := n
	var rest []cursor
	for _, item := range items(body) {
		if target, ok := r.renameTarget(item); ok {
			to = target
		} else {
			rest = append(rest, item)
		}
	}
	if r.tracks(n) && (len(rest) > 0 || partitions != nil) {
		r.alter(n, cmd.ignore, rest, partitions)
		for i := range r.effect.Steps {
			if step := &r.effect.Steps[i]; step.Op == change.Recopy && step.Name == n {
				step.ColumnRenames = renamesIn(rest)
			}
		}
	}
	if r.err != nil {
		return
	}
	if renamed := renamesIn(rest); len(renamed) > 0 {
		r.followColumnRenames(n, renamed)
	}
	if len(cmd.names) > 1 && partitions.find("TABLE") >= 0 {
		r.tradeRows(cmd.names[len(cmd.names)-1], partitions)
	}
	if to != n {
		r.renameTables([]schema.Name{n, to})
	}
}

// tradeRows handles the other table of EXCHANGE PARTITION, or of MariaDB's CONVERT.
func (r *run) tradeRows(other schema.Name, clause cursor) {
	if clause.at("CONVERT", "TABLE") {
		r.drop(other)
		return
	}
	if r.tracks(other) {
		t, _ := r.Table(other)
		r.recopy(other, ordinary(t), "it took the rows of another table's partition")
		r.disturb(other)
	}
}

func (r *run) alter(n schema.Name, ignore bool, list []cursor, partitions cursor) {
	old, _ := r.Table(n)
	d := draft{run: r, old: old}
	t, err := d.alter(list)
	var moved partitionChange
	if err == nil && partitions != nil {
		moved, err = r.changePartitions(t, partitions)
	}
	if r.err != nil {
		return
	}
	defer r.disturb(n)
	if err != nil {
		r.recopy(n, nil, "ALTER TABLE could not be followed: "+err.Error())
		return
	}
	strict := !ignore && (r.mode(modeStrictAll) || r.mode(modeStrictTrans) && old.Transactional() && t.Transactional())
	reason := cmp.Or(moved.reason, r.inexact(old, t, d.from(), strict))
	switch {
	case d.options.tablespace:
		reason = "its tablespace was discarded or imported"
	case ignore && (d.constrains() || partitions != nil || !uniquesFollow(old, t, d.from())):
		reason = "ALTER IGNORE may remove rows"
	}
	t.Migration = d.lineage(t, reason == "" && partitions == nil)
	switch {
	case reason != "":
		r.recopy(n, t, reason)
	case moved.keepsDefinition:
		r.effect.Steps = append(r.effect.Steps, moved.steps...)
		r.loseLineage(n)
	default:
		r.effect.Steps = append(r.effect.Steps, moved.steps...)
		r.announce(change.Schema{Op: change.Alter, Name: n, Table: t, From: d.from()})
	}
	r.tables[n].details = d.details()
}

func (d *draft) alter(list []cursor) (*schema.Table, error) {
	if d.old == nil || d.old.Unsupported != "" {
		return nil, errUnknownBefore
	}
	for _, item := range list {
		if !item.peek(0).is("ADD", "DROP", "CHANGE", "MODIFY", "ALTER", "RENAME") {
			if err := d.options.read(item); err != nil {
				return nil, err
			}
			continue
		}
		clauses, err := d.readClauses(item)
		if err != nil {
			return nil, err
		}
		d.clauses = append(d.clauses, clauses...)
	}
	return d.build()
}

// constrains reports whether the statement adds a rule that old rows may break.
func (d *draft) constrains() bool {
	return slices.ContainsFunc(d.clauses, func(cl clause) bool {
		return cl.check || slices.ContainsFunc(cl.keys, func(k keySpec) bool { return k.unique || k.foreign != nil })
	})
}

// renamesIn finds the column renames of ALTER TABLE. Children follow them even if the parent's
// definition is not known.
func renamesIn(list []cursor) map[string]string {
	renamed := map[string]string{}
	for _, item := range list {
		if item.take("RENAME", "COLUMN") || item.take("CHANGE", "COLUMN") || item.take("CHANGE") {
			item.take("IF", "EXISTS")
			from := takeName(&item)[0].text
			item.take("TO")
			renamed[strings.ToLower(from)] = takeName(&item)[0].text
		}
	}
	return renamed
}
