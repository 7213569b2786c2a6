package apply

import (
	"context"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
)

// schemaChange applies one step. A source transaction that has any gets a target transaction of its
// own, so that no wait for a lock holds up rows, or the locks that rows took.
func (a *Applier) schemaChange(ctx context.Context, s *change.Schema, at int64) error {
	if !a.midway {
		if err := a.prepareSchemaChange(ctx); err != nil {
			return err
		}
	}
	if err := a.flush(ctx); err != nil {
		return err
	}
	a.begin()
	a.change.at = at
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
	case (t.receives() || t.Phase == change.Periodic) && !sameRows(old, definition):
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
			return a.Name == b.Name && a.Mask.ID() == b.Mask.ID() && value.TargetType(&a) == value.TargetType(&b)
		}) &&
		!slices.ContainsFunc(acting(b), func(key schema.ForeignKey) bool {
			return !slices.ContainsFunc(known, func(k schema.ForeignKey) bool { return slices.Equal(a.Places(k.Columns), b.Places(key.Columns)) })
		})
}

// orRecopy leaves an undone attempt that would fail again to a copy, which knows the remedies.
func (a *Applier) orRecopy(ctx context.Context, t *table, err error) error {
	if interrupted(ctx, err) {
		return err
	}
	return a.recopy(ctx, t, target.Cause(err))
}
