package target

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/plumline/plumline/internal/schema"
)

// A Reshaping takes a table from its Old shape to its New one. Columns correspond by slot.
type Reshaping struct {
	Old *schema.Destination
	New Table
	// Defaults holds, by slot, the value that a new column has in the rows that exist.
	Defaults map[int]string
	// Refill says that the caller will put all rows right in the same transaction. Columns may then
	// take any type, and the key and the layout may change.
	Refill bool
	// Peers returns what the other source tables of a shared table make of it.
	Peers func(context.Context, *Conn) ([]*schema.Destination, error)
}

func (r Reshaping) old(slot int) (schema.TargetColumn, bool) {
	i := slices.IndexFunc(r.Old.Columns, func(c schema.TargetColumn) bool { return c.Slot == slot })
	if i < 0 {
		return schema.TargetColumn{}, false
	}
	return r.Old.Columns[i], true
}

func (r Reshaping) keeps(slot int) bool {
	return slices.ContainsFunc(r.New.Columns, func(c schema.TargetColumn) bool { return c.Slot == slot })
}

func slots(d *schema.Destination, places []int) []int {
	slots := make([]int, len(places))
	for i, place := range places {
		slots[i] = d.Columns[place].Slot
	}
	return slots
}

// Empty reports whether the target's table stays as it is.
func (r Reshaping) Empty() bool {
	for _, column := range r.New.Columns {
		if old, _ := r.old(column.Slot); old.Name != column.Name || old.Type != column.Type || old.Mask != column.Mask {
			return false
		}
	}
	return len(r.Old.Columns) == len(r.New.Columns)
}

// Reevaluates reports whether a filter or an added column may have other results for the same rows.
func (r Reshaping) Reevaluates() bool {
	return !r.Old.Shaping.Equal(&r.New.Shaping) || slices.ContainsFunc(r.New.Columns, func(column schema.TargetColumn) bool {
		old, _ := r.old(column.Slot)
		return (old.Name != column.Name || old.Type != column.Type) && mentions(r.New.expressions(), column.Name)
	})
}

// Replaces reports whether no ALTER can give the new shape, so that only a Refill can.
func (r Reshaping) Replaces() bool {
	if r.New.Adopted {
		return false
	}
	was, is := Table{Destination: r.Old}, r.New
	old, layout := was.Layout, is.Layout
	if (old.PartitionBy == "") != (layout.PartitionBy == "") {
		return true
	}
	if old.PartitionBy != "" {
		a, b := was.Columns[was.Column(old.PartitionBy)], is.Columns[is.Column(layout.PartitionBy)]
		if a.Slot != b.Slot || a.Type != b.Type {
			return true
		}
	}
	sameSpread := old.Distribution != "columns" || slices.Equal(slots(r.Old, was.Spread()), slots(is.Destination, is.Spread()))
	old.PartitionBy, old.DistributedBy, layout.PartitionBy, layout.DistributedBy = "", nil, "", nil
	return !sameSpread || !reflect.DeepEqual(old, layout)
}

// Rewrites reports whether the reshaping takes time in proportion to the table.
func (c *Conn) Rewrites(ctx context.Context, r Reshaping) (bool, error) {
	if len(r.Defaults) > 0 && c.Version < 110000 || r.New.Shared() && r.ownUpdates(nil) != nil {
		return true, nil
	}
	for _, column := range r.New.Columns {
		if old, ok := r.old(column.Slot); ok && old.Type != column.Type && (c.Greenplum || !isText(old.Type) || !isText(column.Type)) {
			return true, nil
		}
	}
	if slices.ContainsFunc(r.Old.Columns, func(old schema.TargetColumn) bool { return !r.keeps(old.Slot) }) {
		return c.HasViews(ctx, r.New) // a column that a view needs is emptied row by row
	}
	return false, nil
}

// Reshape changes the table in the open transaction. The caller then calls BuildIndexes.
func (c *Conn) Reshape(ctx context.Context, r Reshaping) error {
	if r.New.Shared() {
		return c.reshapeShared(ctx, r)
	} else if r.Replaces() {
		return c.replace(ctx, r.New)
	}
	columns, err := c.StoredColumns(ctx, r.New)
	if err != nil {
		return err
	}
	stored := map[string]StoredColumn{}
	for _, column := range columns {
		stored[column.Name] = column
	}
	// existing[i] is the stored column that becomes column i, if there is one.
	existing := make([]StoredColumn, len(r.New.Columns))
	for i, column := range r.New.Columns {
		if old, ok := r.old(column.Slot); ok {
			existing[i] = stored[old.Name]
			delete(stored, old.Name)
			if existing[i].Name == "" && !r.Refill {
				return c.Exec(ctx, "SELECT "+Quote(old.Name)+" FROM "+r.New.Quoted()) // the server's own error
			}
		}
	}
	for i, column := range r.New.Columns {
		if existing[i].Name == "" && r.Refill {
			existing[i] = stored[column.Name]
			delete(stored, column.Name)
		}
	}

	added, err := c.takeAdded(ctx, r, stored)
	if err != nil {
		return err
	}
	var retyped []int
	for i, column := range r.New.Columns {
		if existing[i].Name != "" && column.Stored == "" && existing[i].Type != column.Type {
			retyped = append(retyped, i)
		}
	}
	rekey := !r.New.Adopted && !slices.Equal(slots(r.Old, r.Old.Key), slots(r.New.Destination, r.New.Key))
	if r.Refill && (rekey || retyped != nil) {
		// The lock comes first, so that it is never waited for after long work.
		c.Queuef("LOCK TABLE %s; DELETE FROM %[1]s", r.New.Quoted())
	}
	// Greenplum changes a distribution column's type only if its hash stays the same.
	respread := c.Greenplum && (rekey || slices.ContainsFunc(retyped, func(i int) bool {
		from, to := existing[i].Type, r.New.Columns[i].Type
		sameHash := isInteger(from) && isInteger(to) || isText(from) && isText(to) || Unbounded(from) == Unbounded(to)
		return !sameHash && slices.Contains(r.New.Spread(), i)
	}))
	if rekey || respread {
		if err := c.dropKey(ctx, r); err != nil {
			return err
		}
	}
	if retyped != nil {
		// An expression of an index may not exist for the new type.
		keep := r.New.wantedIndexes()
		if r.Refill {
			clear(keep)
		}
		if _, err := c.pruneIndexes(ctx, r.New, keep); err != nil {
			return err
		}
	}
	if err := c.retire(ctx, r, stored); err != nil {
		return err
	}
	c.renameAndAdd(r, existing)
	for _, column := range added {
		c.Queuef("ALTER TABLE %s ADD %s", r.New.Quoted(), addedDefinition(column))
	}
	if err := c.retype(ctx, r, existing, retyped); err != nil {
		return err
	}
	if respread && r.New.Spread() != nil {
		c.Queuef("ALTER TABLE %s SET%s", r.New.Quoted(), c.distribution(r.New))
	}
	return nil
}

// takeAdded takes the added columns that exist out of stored, with their new types, and returns the others.
func (c *Conn) takeAdded(ctx context.Context, r Reshaping, stored map[string]StoredColumn) (missing []schema.AddedColumn, err error) {
	for _, column := range r.New.Shaping.Added {
		have, exists := stored[column.Name]
		if !exists || slices.ContainsFunc(r.Old.Columns, func(old schema.TargetColumn) bool { return old.Name == column.Name }) {
			missing = append(missing, column)
			continue
		}
		if delete(stored, column.Name); have.Type != column.Type && !r.New.Adopted {
			err = c.alterTypes(ctx, r.New, []string{have.Number}, []string{"ALTER " + Quote(column.Name) + " TYPE " + column.Type + " USING NULL"})
			if err != nil {
				return nil, err
			}
		}
	}
	return missing, nil
}

// dropKey removes the primary key and, on Greenplum, the distribution that depends on it.
func (c *Conn) dropKey(ctx context.Context, r Reshaping) error {
	name := r.New.Quoted()
	keys, err := c.Query(ctx, "SELECT conname FROM pg_constraint WHERE contype = 'p' AND conrelid = "+r.New.regclass())
	if err != nil {
		return err
	}
	if r.New.Adopted && len(keys) > 0 {
		return fmt.Errorf("%w by the primary key of %s, whose distribution column needs another type; alter the table by hand", ErrBlocked, r.New)
	}
	for _, key := range keys {
		c.Queuef("ALTER TABLE %s DROP CONSTRAINT %s", name, Quote(key[0]))
	}
	if r.Refill && !r.New.Adopted {
		for _, place := range r.Old.Key {
			c.Queuef("ALTER TABLE %s ALTER %s DROP NOT NULL", name, Quote(r.Old.Columns[place].Name))
		}
	}
	if c.Greenplum && (Table{Destination: r.Old}).Spread() != nil {
		c.Queuef("ALTER TABLE %s SET DISTRIBUTED RANDOMLY", name)
	}
	return nil
}

// retire deals with the stored columns that mirror nothing from now on. The daemon's own are
// dropped, or emptied if a view needs them. Any that stay give way to a column that needs the name.
func (c *Conn) retire(ctx context.Context, r Reshaping, left map[string]StoredColumn) error {
	table, had := r.New.Quoted(), needsOf(r.Old)
	for name, column := range left {
		_, mirrored := had[name]
		if mirrored || slices.Contains(r.Old.Former, name) {
			views, err := c.viewsOn(ctx, r.New.regclass(), []string{column.Number})
			if err != nil {
				return err
			}
			if len(views) == 0 {
				c.Queuef("ALTER TABLE %s DROP COLUMN %s", table, Quote(name))
				continue
			}
			if mirrored || r.Refill {
				c.Queuef("ALTER TABLE %s ALTER %s DROP NOT NULL; UPDATE %[1]s SET %[2]s = NULL WHERE %[2]s IS NOT NULL", table, Quote(name))
			}
		}
		if slices.Contains(append(r.New.Names(), r.New.AddedNames()...), Quote(name)) {
			c.Queuef("ALTER TABLE %s RENAME %s TO %s", table, Quote(name), Quote(schema.Suffixed(name, "_old"+randomSuffix())))
		}
	}
	return nil
}

func (c *Conn) renameAndAdd(r Reshaping, existing []StoredColumn) {
	table := r.New.Quoted()
	var second, additions, undefaults []string
	for i, column := range r.New.Columns {
		name := Quote(column.Name)
		switch value, filled := r.Defaults[column.Slot]; {
		case existing[i].Name == "" && filled:
			additions = append(additions, fmt.Sprintf("ADD %s %s DEFAULT %s", name, column.Type, Literal(value)))
			undefaults = append(undefaults, "ALTER "+name+" DROP DEFAULT")
		case existing[i].Name == "":
			additions = append(additions, fmt.Sprintf("ADD %s %s", name, column.Type))
		case existing[i].Name != column.Name:
			// Two steps, since columns may swap names.
			interim := "_plumline_" + strconv.Itoa(i)
			c.Queuef("ALTER TABLE %s RENAME %s TO %s", table, Quote(existing[i].Name), interim)
			second = append(second, "RENAME "+interim+" TO "+name)
		}
	}
	for _, actions := range append(second, List(additions), List(undefaults)) {
		if actions != "" {
			c.Queuef("ALTER TABLE %s %s", table, actions)
		}
	}
}

func (c *Conn) retype(ctx context.Context, r Reshaping, existing []StoredColumn, places []int) error {
	if places == nil {
		return nil
	}
	var numbers, actions []string
	for _, i := range places {
		action := "ALTER " + Quote(r.New.Columns[i].Name) + " TYPE " + r.New.Columns[i].Type
		if r.Refill {
			action += " USING NULL"
		}
		numbers, actions = append(numbers, existing[i].Number), append(actions, action)
	}
	return c.alterTypes(ctx, r.New, numbers, actions)
}

// alterTypes runs the actions of ALTER TABLE that change the types of the columns with the given numbers.
func (c *Conn) alterTypes(ctx context.Context, t Table, numbers, actions []string) error {
	return c.withoutViews(ctx, t, numbers, func() error {
		return c.withoutIndexes(ctx, t, numbers, func() { c.Queuef("ALTER TABLE %s %s", t.Quoted(), List(actions)) })
	})
}

// replace puts an empty table of the new layout in the old one's place, with its views and grants.
func (c *Conn) replace(ctx context.Context, t Table) error {
	access, err := c.saveAccess(ctx, t.regclass())
	if err != nil {
		return err
	}
	return c.withoutViews(ctx, t, nil, func() error {
		c.Queue("DROP TABLE " + t.Quoted())
		c.Create(t)
		return c.restoreAccess(ctx, t.Quoted(), "TABLE", access)
	})
}
