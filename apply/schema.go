package apply

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
)

// schemaChange applies one step. A source transaction that has any gets a target transaction of its
// own, so that no wait for a lock holds up rows, or the locks that rows took.
func (a *Applier) schemaChange(ctx context.Context, s *change.Schema) error {
	if !a.midway {
		if err := a.prepareSchemaChange(ctx); err != nil {
			return err
		}
	}
	if err := a.flush(ctx); err != nil {
		return err
	}
	a.begin()
	a.midway, a.open.full, a.cascades.stale = true, true, true
	switch s.Op {
	case change.DatabaseDefault:
		a.open.databases = true
		if a.databases[s.Name.Database] = s.Collation; s.Collation == "" {
			delete(a.databases, s.Name.Database)
		}
		return nil
	case change.Rename:
		return a.rename(ctx, s.Renames)
	}
	t := a.table(s.Name)
	a.save(t)
	switch s.Op {
	case change.Create:
		t.Definition = s.Table
		return a.empty(ctx, t, "created")
	case change.Truncate:
		return a.empty(ctx, t, "truncated")
	case change.Alter:
		return a.alter(ctx, t, s)
	case change.DeleteRange:
		return a.deleteRange(ctx, t, s.Range)
	case change.Recopy:
		t.Definition = s.Table
		return a.recopy(ctx, t, s.Reason)
	case change.Observe:
		if s.Table != nil {
			return a.observe(ctx, t, s.Table)
		}
		if t.Destination != nil && t.Phase != change.Tracked && !t.AwaitsCopy() {
			return a.vanish(ctx, t)
		}
	}
	return a.drop(ctx, t)
}

// prepareSchemaChange commits what came before, lets the tables that are named catch up, and locks
// those that will move.
func (a *Applier) prepareSchemaChange(ctx context.Context) error {
	if err := a.commitChanges(ctx); err != nil {
		return err
	}
	var moving []*table
	for _, e := range a.events {
		if e.Kind != change.SchemaChange {
			break
		}
		names := []schema.Name{e.Schema.Name}
		for _, move := range e.Schema.Renames {
			names = append(names, move.From)
		}
		for _, n := range names {
			t, op := a.tables[n], e.Schema.Op
			if t != nil && op != change.Recopy && op != change.Drop && op != change.Observe {
				if err := a.stall(ctx, t); err != nil {
					return err
				}
			}
			if t != nil && (op == change.Drop || op == change.Rename) {
				moving = append(moving, t)
			}
		}
	}
	return a.lockAll(ctx, moving)
}

// vanish stops a table that the source no longer shows although no statement has dropped it.
func (a *Applier) vanish(ctx context.Context, t *table) error {
	err := a.abandon(ctx, t)
	t.Definition, t.Automatic = nil, false
	a.stop(t, change.Stale, "the source no longer shows it, and no DROP was logged; check the account's grants, "+
		"then run plumline resync, which copies it or moves it aside")
	return err
}

// observe takes in a definition that was read from the source.
func (a *Applier) observe(ctx context.Context, t *table, definition *schema.Table) error {
	old := t.Definition
	t.Definition, t.writer = definition, nil
	switch {
	case !a.wants(t) || t.Phase == change.Tracked || old == nil && !t.AwaitsCopy():
		if err := a.needCopy(ctx, t, "", false); err != nil {
			return err
		}
	case t.receives() && !sameRows(old, definition):
		if err := a.recopy(ctx, t, "its definition changed with no trace in the binlog"); err != nil {
			return err
		}
	}
	t.Observed = t.AwaitsCopy()
	return nil
}

// sameRows reports whether two definitions give the same rows, found in the same ways.
func sameRows(a, b *schema.Table) bool {
	acting := func(t *schema.Table) (keys []schema.ForeignKey) {
		for _, key := range t.ForeignKeys {
			if key.Acts() {
				keys = append(keys, key)
			}
		}
		return keys
	}
	known := acting(a)
	return slices.Equal(a.Key(), b.Key()) &&
		slices.EqualFunc(a.Columns, b.Columns, func(a, b schema.Column) bool {
			return a.Name == b.Name && value.TargetType(&a) == value.TargetType(&b)
		}) &&
		!slices.ContainsFunc(acting(b), func(key schema.ForeignKey) bool {
			return !slices.ContainsFunc(known, func(k schema.ForeignKey) bool { return slices.Equal(a.Places(k.Columns), b.Places(key.Columns)) })
		})
}

// empty makes a table live that is known to have no rows on the source, whatever its phase was.
func (a *Applier) empty(ctx context.Context, t *table, what string) error {
	if !a.wants(t) || t.Definition == nil {
		return a.recopy(ctx, t, "it was "+what)
	}
	if err := a.abandon(ctx, t); err != nil {
		return err
	}
	if t.Destination != nil && (t.Phase != change.Live && t.Copies == 0 || !a.fits(t)) {
		return a.recopy(ctx, t, "it was "+what)
	}
	d, err := t.Destination, error(nil)
	if d == nil {
		if d, err = a.plan(t, t.Definition, nil); err != nil {
			return a.recopy(ctx, t, "")
		}
	}
	made := target.Table{Destination: d, Source: t.Definition}
	err = a.Conn.Attempt(ctx, func() error {
		if t.Destination != nil {
			// A TRUNCATE would show no rows to a reader whose snapshot is older.
			a.Conn.Use(target.Freely)
			a.Conn.QueueCounted("DELETE FROM "+made.Quoted(), func(rows int64) error {
				t.churn, t.Rows, t.Analyzed, t.growth = t.churn+rows, 0, 0, 0
				return nil
			})
			a.list(t)
		} else if err := a.Conn.MakeSchema(ctx, d.Schema); err != nil {
			return fmt.Errorf("%w: %w", target.ErrBlocked, err)
		} else {
			a.Conn.Create(made)
		}
		if t.Phase == change.Live {
			return nil
		}
		return a.Conn.BuildIndexes(ctx, made)
	})
	if err != nil {
		return a.orRecopy(ctx, t, err)
	}
	created := t.Destination == nil
	t.Destination = d
	a.claim(t)
	a.setPhase(t, change.Live, "")
	if a.tell(status.SchemaEvent, t, what); !created {
		return nil
	}
	return a.succeedDropped(ctx, t)
}

// orRecopy leaves an undone attempt that would fail again to a copy, which knows the remedies.
func (a *Applier) orRecopy(ctx context.Context, t *table, err error) error {
	if ctx.Err() != nil || target.Classify(err) == target.Transient {
		return err
	}
	return a.recopy(ctx, t, target.Cause(err))
}

// heavyBytes is the size from which a table is rewritten apart from the stream.
const heavyBytes = 64 << 20

// alter gives a live table a definition that keeps its values.
func (a *Applier) alter(ctx context.Context, t *table, s *change.Schema) error {
	old := t.target()
	t.Definition, t.writer = s.Table, nil
	switch {
	case !a.wants(t) || t.Phase == change.Tracked:
		return a.recopy(ctx, t, "")
	case t.Copy != nil && keepsColumns(old.Source, s):
		return nil
	case t.Phase != change.Live:
		return a.recopy(ctx, t, "it was altered while it was not live")
	}
	d, err := a.plan(t, s.Table, s.From)
	if err != nil {
		return a.recopy(ctx, t, err.Error())
	}
	r := target.Reshaping{Old: t.Destination, New: target.Table{Destination: d, Source: s.Table}}
	if r.Defaults, err = a.newColumnValues(ctx, r.New, s.From); err != nil {
		return a.orRecopy(ctx, t, err)
	}
	needsIndex := r.New.NeedsIndex(old)
	if r.Replaces() {
		return a.recopy(ctx, t, "a column that its partitions or distribution depend on was altered")
	} else if r.Empty() && !needsIndex {
		t.Destination = d
		return nil
	}
	a.tell(status.SchemaEvent, t, "altered")
	heavy := false
	err = a.Conn.Politely(ctx, 0, func() (err error) {
		if heavy, err = a.isHeavy(ctx, r, needsIndex); err != nil || heavy {
			return err
		}
		return reshape(ctx, a.Conn, r)
	})
	switch class := target.Classify(err); {
	case err == nil && !heavy:
		t.Destination = d
		return nil
	case err == nil || class == target.LockTimeout || class == target.Blocked:
		t.Copy = &change.Copy{Number: a.number(), Destination: d, InPlace: true, Reshapes: true, Defaults: r.Defaults}
		a.setPhase(t, change.Copying, "its table on the target is being altered")
		return nil
	}
	return a.orRecopy(ctx, t, err)
}

func reshape(ctx context.Context, c *target.Conn, r target.Reshaping) error {
	if err := c.Reshape(ctx, r); err != nil {
		return err
	}
	return c.BuildIndexes(ctx, r.New)
}

func (a *Applier) isHeavy(ctx context.Context, r target.Reshaping, needsIndex bool) (bool, error) {
	rewrites, err := a.Conn.Rewrites(ctx, r)
	if err != nil || !rewrites && !needsIndex {
		return false, err
	}
	size, err := a.Conn.Size(ctx, r.New)
	return size > heavyBytes, err
}

// keepsColumns reports whether an Alter leaves alone all that a copy under way depends on.
func keepsColumns(old *schema.Table, s *change.Schema) bool {
	for i, at := range s.From {
		if at != i {
			return false
		}
	}
	return reflect.DeepEqual(old.Columns, s.Table.Columns) && reflect.DeepEqual(old.ForeignKeys, s.Table.ForeignKeys) &&
		reflect.DeepEqual(old.KeyIndex(), s.Table.KeyIndex())
}

// newColumnValues returns, by slot, what the rows that exist hold in the columns that are new.
func (a *Applier) newColumnValues(ctx context.Context, t target.Table, from []int) (map[int]string, error) {
	if !slices.Contains(from, -1) {
		return nil, nil
	}
	codec, err := value.NewCodec(ctx, t.Source, a.Source.Charsets)
	if err != nil {
		return nil, err
	}
	values := map[int]string{}
	for i, at := range from {
		if at >= 0 {
			continue
		}
		column := &t.Source.Columns[i]
		field, known := codec.AppendDefault(nil, i)
		if !known {
			return nil, fmt.Errorf("the value of the new column %s is not known", column.Name)
		}
		if !change.Field(field).IsNull() {
			values[t.Columns[i].Slot] = string(value.AppendText(nil, column, field))
		}
	}
	return values, nil
}

// deleteRange removes the rows of a partition.
func (a *Applier) deleteRange(ctx context.Context, t *table, r *change.Range) error {
	if t.Phase != change.Live {
		return a.recopy(ctx, t, "a partition was emptied while it was not live")
	}
	column := &t.Definition.Columns[r.Column]
	altered, err := a.Ledger.AlteredColumns(ctx, a.Conn, t.ID)
	if err != nil {
		return err
	}
	if column.As != "" || slices.Contains(altered, column.Name) {
		return a.recopy(ctx, t, "a partition was emptied, and the target does not hold the values that say which rows it had")
	}
	name, typ := t.target().Fetched("t", []int{r.Column})[0], target.Unbounded(t.Destination.Columns[r.Column].Type)
	bound := func(f change.Field) string {
		return target.Literal(string(value.AppendText(nil, column, f))) + "::" + typ
	}
	condition := "true"
	if r.To != nil {
		condition = name + " < " + bound(r.To)
	}
	if r.From != nil {
		condition += " AND " + name + " >= " + bound(r.From)
	} else {
		condition += " OR " + name + " IS NULL"
	}
	a.list(t)
	a.tell(status.SchemaEvent, t, "a partition was emptied")
	a.Conn.Begin()
	a.Conn.Use(target.Freely)
	a.Conn.Blame(t.ID)
	a.Conn.QueueCounted(fmt.Sprintf("DELETE FROM %s t WHERE %s", t.target().Quoted(), condition), func(rows int64) error {
		t.churn, t.counts.Deletes = t.churn+rows, t.counts.Deletes+rows
		return nil
	})
	a.Conn.Blame(0)
	return a.Conn.Sync(ctx)
}
