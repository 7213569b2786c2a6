package binlog

import (
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

func (d *decoder) decodeQuery(kind eventType, body []byte) error {
	q, err := parseQuery(kind, body, &d.inflater)
	if err != nil {
		return err
	}
	statement := d.facts.statement(q)
	names := d.catalog.Names(statement)
	for _, n := range names {
		d.touched(n)
	}
	if q.failed && len(names) > 0 {
		for _, n := range names {
			if _, exists := d.catalog.Table(n); exists || d.Tracked(n) {
				d.forget(n, "a statement on it failed part of the way through")
			}
		}
		return nil
	}
	effect, err := d.catalog.Apply(statement)
	if err != nil {
		return err
	}
	d.revision++
	for i := range effect.Steps {
		step := &effect.Steps[i]
		if step.Op != change.Truncate && step.Op != change.Rename {
			d.touched(step.Name)
		}

	}
	d.announce(effect.Steps...)
	if effect.Unbounded && !effect.Internal {
		d.recopyAll(effect.Reason)
	}
	for _, step := range effect.Steps {
		tables := []*schema.Table{step.Table}
		for _, move := range step.Renames {
			tables = append(tables, move.Table)
		}
		if err := d.meetParents(tables...); err != nil {
			return err
		}
	}
	return nil
}

// meetParents starts to track the tables in other databases from which changes cascade to these.
func (d *decoder) meetParents(tables ...*schema.Table) error {
	for _, n := range parentsOf(tables...) {
		if _, exists := d.catalog.Table(n); exists || d.Tracked(n) {
			continue
		}
		parent, err := d.facts.Lookup(n)
		if err != nil {
			return err
		}
		if parent == nil {
			d.forget(n, "a new foreign key refers to it")
			continue
		}
		d.observe(n, parent)
		if err := d.meetParents(parent); err != nil {
			return err
		}
	}
	return nil
}

// parentsOf lists the parents of the foreign keys that act. It passes over nil tables.
func parentsOf(tables ...*schema.Table) (parents []schema.Name) {
	for _, t := range tables {
		if t == nil {
			continue
		}
		for _, f := range t.ForeignKeys {
			if f.Acts() {
				parents = append(parents, f.Parent)
			}
		}
	}
	return parents
}

// announce emits steps that the catalog has taken.
func (d *decoder) announce(steps ...change.Schema) {
	for _, step := range steps {
		d.revision++
		plain := step
		d.Shaper.Step(&step)
		delete(d.shapes, step.Name)
		for _, move := range step.Renames {
			delete(d.shapes, move.From)
		}
		for i, move := range step.Renames {
			d.shapes[move.To] = shaped{plain.Renames[i].Table, move.Table}
		}
		if plain.Table != nil {
			d.shapes[step.Name] = shaped{plain.Table, step.Table}
		}
		d.emit(&change.Event{Kind: change.SchemaChange, Schema: &step})
	}
}

func (d *decoder) observe(n schema.Name, t *schema.Table) {
	d.announce(change.Schema{Op: change.Observe, Name: n, Table: d.catalog.Observe(n, t)})
}

func (d *decoder) forget(n schema.Name, reason string) {
	d.catalog.Forget(n)
	d.announce(change.Schema{Op: change.Recopy, Name: n, Reason: reason})
}

// recopy asks for a new copy of a table, if it is replicated.
func (d *decoder) recopy(n schema.Name, reason string) {
	if t, _ := d.catalog.Table(n); d.Wanted(n) && (t == nil || t.Migration == nil) {
		d.announce(change.Schema{Op: change.Recopy, Name: n, Table: t, Reason: reason})
	}
}

func (d *decoder) recopyAll(reason string) {
	if d.recopied {
		return
	}
	d.recopied = true
	for _, n := range d.catalog.All() {
		d.recopy(n, reason)
	}
}

func (d *decoder) recopyDescendants(parent schema.Name, reason string, seen map[schema.Name]bool) {
	for _, child := range d.catalog.Children(parent) {
		if !seen[child.Name] {
			seen[child.Name] = true
			d.recopy(child.Name, reason)
			d.recopyDescendants(child.Name, reason, seen)
		}
	}
}
