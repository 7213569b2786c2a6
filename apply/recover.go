package apply

import (
	"context"
	"errors"
	"maps"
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
	if r.From != nil {
		t.Definition = nil
		return a.needCopy(ctx, t, r.Reason, r.Automatic && t.Destination != nil)
	}
	reshaped := false
	if t.Definition != nil {
		shaped := r.Shape(t.Definition)
		reshaped, t.Definition = !sameRows(t.Definition, shaped), shaped
	}
	var fault *target.StatementError
	switch {
	case a.wants(t) == (t.Phase == change.Tracked):
		return a.needCopy(ctx, t, "", false)
	case t.Phase == change.Tracked:
	case reshaped, r.Fresh && t.Phase == change.Live && !a.fits(t):
		return a.needCopy(ctx, t, "its rule in the config has changed", false)
	case r.Fresh && t.Phase == change.Failed && t.Copy == nil && !t.Automatic:
		return a.needCopy(ctx, t, "", false)
	case r.Fresh && t.Phase == change.Live:
		if exists, err := a.Conn.Exists(ctx, t.Destination.Schema, t.Destination.Table); err != nil || exists {
			return err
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
