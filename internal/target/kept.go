package target

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/schema"
)

// rekeys reports whether the new shape tells rows apart by other values than the old one.
func (r Reshaping) rekeys() bool {
	identity := func(d *schema.Destination) (values []string) {
		for place, column := range d.Columns {
			if d.Key == nil {
				values = append(values, fmt.Sprint(column.Slot, column.Mask, Unbounded(column.Type)))
			} else if slices.Contains(d.Key, place) {
				values = append(values, fmt.Sprint(column.Slot, column.Mask))
			}
		}
		slices.Sort(values)
		return values
	}
	return !slices.Equal(identity(r.Old), identity(r.New.Destination))
}

// converts reports whether some column gets another type or mask.
func (r Reshaping) converts() bool {
	return slices.ContainsFunc(r.New.Columns, func(column schema.TargetColumn) bool {
		old, known := r.old(column.Slot)
		return known && (old.Type != column.Type || old.Mask != column.Mask)
	})
}

// Refill is Reshape for a Refill. Where that would empty a table that keeps deleted rows, these go
// to the table aside first, and come back in the new shape. It reports whether they could not, and
// so are still there.
func (c *Conn) Refill(ctx context.Context, r Reshaping, aside *schema.Destination) (left bool, err error) {
	t := r.New
	if !t.Keeps() {
		return false, c.Reshape(ctx, r)
	}
	stored, err := c.StoredColumns(ctx, t)
	if err != nil {
		return false, err
	}
	empties := r.Replaces() || r.converts() || !slices.Equal(slots(r.Old, r.Old.Key), slots(t.Destination, t.Key))
	var into, values []string
	carry := func(from, to, typ string) (same bool) {
		at := slices.IndexFunc(stored, func(s StoredColumn) bool { return s.Name == from })
		if at >= 0 {
			into, values = append(into, Quote(to)), append(values, Quote(from)+"::text::"+Unbounded(typ))
		}
		return at < 0 || stored[at].Type == typ
	}
	for _, column := range t.Columns {
		if old, known := r.old(column.Slot); known && old.Mask == column.Mask && !carry(old.Name, column.Name, cmp.Or(column.Stored, column.Type)) {
			empties = true
		}
	}
	if !r.rekeys() && (!empties || t.Shared()) {
		return false, c.Reshape(ctx, r)
	}
	for _, column := range t.Shaping.Added {
		if column.Role != schema.RoleComputed {
			carry(column.Name, column.Name, column.Type)
		}
	}
	for _, column := range stored {
		if _, mirrored := needsOf(r.Old)[column.Name]; t.Adopted && !mirrored && !column.Generated && !slices.Contains(into, Quote(column.Name)) {
			carry(column.Name, column.Name, column.Type)
		}
	}
	if err := c.SetRowsAside(ctx, Table{Destination: r.Old}, aside); err != nil {
		return false, err
	}
	if err := c.Reshape(ctx, r); err != nil || r.rekeys() {
		return true, err
	}
	err = c.Attempt(ctx, func() error {
		c.Queuef("INSERT INTO %s (%s) SELECT %s FROM %s; DROP TABLE %[4]s", t.Quoted(), List(into), List(values), Qualify(aside.Schema, aside.Table))
		return nil
	})
	if Classify(err) == Rejected {
		return true, nil
	}
	return false, err
}

// SetRowsAside moves a source table's rows to a new table.
func (c *Conn) SetRowsAside(ctx context.Context, t Table, aside *schema.Destination) error {
	if exists, err := c.Query(ctx, "SELECT 1 FROM pg_namespace WHERE nspname = "+Literal(aside.Schema)); err != nil {
		return err
	} else if len(exists) == 0 {
		c.Queue(LockSchemas)
	}
	if err := c.MakeSchema(ctx, aside.Schema); err != nil {
		return err
	}
	c.ShareRows(t)
	c.Queuef("CREATE TABLE %s AS SELECT * FROM %s t WHERE %s%s", Qualify(aside.Schema, aside.Table), t.Quoted(), t.Mine(), c.Distributed())
	c.Queuef("DELETE FROM %s t WHERE %s", t.Quoted(), t.Mine())
	return nil
}
