package apply

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

// A Restart says what has happened since the checkpoint was written.
type Restart struct {
	// Fault is the error that ended the previous applier.
	Fault error
	// From, unless nil, replaces the position, and so all tables are copied again for Reason. The
	// brakes apply if that is Automatic.
	From      *change.Position
	Reason    string
	Automatic bool
	// Shape applies the configured types to a definition.
	Shape func(*schema.Table) *schema.Table
	// Fresh says that the config may have changed, so that stopped tables are worth another try.
	Fresh bool
}

// Recover brings the tables' states in line with a restart, before Run. It returns the checkpoint
// that the source's events must follow on from.
func (a *Applier) Recover(ctx context.Context, r Restart) (*change.Checkpoint, error) {
	a.begin()
	a.Conn.Begin()
	for _, id := range slices.Sorted(maps.Keys(a.byID)) {
		if err := a.recoverTable(ctx, a.byID[id], r); err != nil {
			return nil, err
		}
	}
	if r.From != nil {
		a.position = *r.From
	}
	if err := a.commit(ctx); err != nil {
		return nil, err
	}
	cp := &change.Checkpoint{Instance: a.Ledger.Instance, Position: a.position, Batch: a.batch, Databases: maps.Clone(a.databases)}
	for _, t := range a.byID {
		cp.Tables = append(cp.Tables, t.TableState)
	}
	// An order holds on one running server only, and the stream has yet to say where this is.
	a.position.Order = 0
	return cp, nil
}

func (a *Applier) recoverTable(ctx context.Context, t *table, r Restart) error {
	if t.Phase == change.Dropped {
		exists, err := a.Conn.Exists(ctx, t.Destination.Schema, t.Destination.Table)
		if err == nil && !exists {
			a.forget(t)
		}
		return err
	}
	if r.Fresh && a.wants(t) {
		if err := a.relocate(ctx, t); err != nil {
			return err
		}
	}

	reshaped := false
	if t.Definition != nil {
		shaped := r.Shape(t.Definition)
		if reshaped = !sameRows(t.Definition, shaped); reshaped && shaped.Whole != nil {
			// They may hold what is hidden from now on. The copy finds the others again.
			a.Ledger.ForgetValues(a.Conn, t.ID)
		}
		if !reflect.DeepEqual(t.Lineage, shaped.Lineage) || (t.Definition.Whole == nil) != (shaped.Whole == nil) {
			a.save(t)
		}
		t.Definition, t.Lineage = shaped, shaped.Lineage
	}
	if r.From != nil {
		t.Definition = nil
		return a.needCopy(ctx, t, r.Reason, r.Automatic && t.Destination != nil)
	}
	var fault *target.StatementError
	switch {
	case a.wants(t) == (t.Phase == change.Tracked):
		return a.needCopy(ctx, t, "", false)
	case t.Phase == change.Tracked:
	case reshaped, r.Fresh && (t.receives() || t.Phase == change.Periodic) && !a.fits(ctx, t, t.shaping().Destination):
		return a.needCopy(ctx, t, "its rule in the config has changed", false)
	case r.Fresh && t.Phase == change.Failed && t.Copy == nil && !t.Automatic:
		return a.needCopy(ctx, t, "", false)
	case r.Fresh && (t.Phase == change.Live || t.Phase == change.Periodic):
		if exists, err := a.Conn.Exists(ctx, t.Destination.Schema, t.Destination.Table); err != nil {
			return err
		} else if exists {
			return a.grant(ctx, t, t.Destination)
		}
		return a.recopy(ctx, t, "its table on the target is gone")
	case errors.As(r.Fault, &fault) && fault.Table == t.ID && target.Classify(fault) != target.Transient:
		class := target.Classify(fault)
		if t.Phase == change.Live && refused(fault) {
			return a.setAside(ctx, t, change.Copying, "the target rejected a row, which is being looked for")
		}
		if t.Phase != change.Live || class == target.Duplicate || class == target.Missing || errors.As(fault, new(diverged)) {
			return a.recopy(ctx, t, target.Cause(fault))
		}
		return a.setAside(ctx, t, change.Failed, target.Cause(fault))
	}
	return nil
}

// relocate follows a change of the rule that says where a table's rows go.
func (a *Applier) relocate(ctx context.Context, t *table) error {
	const why = "its rule sends its rows to another table"
	if t.Copy != nil && (a.misplaced(t, t.Copy.Destination) || a.misplaced(t, t.Destination)) {
		if err := a.needCopy(ctx, t, why, false); err != nil {
			return err
		}
	}
	if !a.misplaced(t, t.Destination) {
		return nil
	}
	a.save(t)
	if !t.Destination.Shared() && a.Config.For(t.Name).OriginColumn == "" {
		return a.settleIn(ctx, t, why)
	}
	if err := a.moveAside(ctx, t, why); err != nil {
		return err
	}
	return a.needCopy(ctx, t, why, false)
}
