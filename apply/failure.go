package apply

import (
	"context"
	"errors"
	"fmt"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// Fail records, once the stream has reached at, why the job ended. Its copy stays for another job
// unless that would be of no use. changed says that the source's table is not as it was defined.
func (j *Job) Fail(ctx context.Context, at change.Order, cause error, changed bool) error {
	return j.Do(ctx, at, func(ctx context.Context, h Hold) error {
		a, t := h.a, j.table
		switch class := target.Classify(cause); {
		case refused(cause):
			a.stop(t, change.Failed, target.Cause(cause))
		case class == target.Duplicate && !t.Copy.InPlace:
			return h.fail(j.collide(ctx))
		case changed, class == target.Duplicate, class == target.Missing, errors.As(cause, new(diverged)):
			if !t.Copy.InPlace {
				t.Automatic = true
				t.countCopy()
			}
			return h.fail(a.recopy(ctx, t, target.Cause(cause)))
		case class == target.LockTimeout:
		case class == target.Blocked:
			a.stop(t, change.Stale, target.Cause(cause))
		default:
			a.stop(t, change.Failed, target.Cause(cause))
		}
		return nil
	})
}

// collide stops a table in which two source rows would have one key.
func (j *Job) collide(ctx context.Context) error {
	a, t := j.a, j.table
	name, err := j.alteredAmong(ctx, a.Conn, j.final.Key)
	if err != nil {
		return err
	}
	reason := "two rows would have the same key on the target; check the types that the table's rule gives its key, and run plumline resync"
	if name != "" {
		as := "text"
		if t.Definition.Columns[t.Definition.Column(name)].Charset != "" {
			as = "bytea"
		}
		reason = fmt.Sprintf("two rows would have the same key, since column %s holds values that the target cannot store (see plumline.altered_values); "+
			"give the table a rule with types: [{column: %[1]s, as: %s}]", name, as)
	}
	if err := a.abandon(ctx, t); err != nil {
		return err
	}
	t.Automatic = false
	a.stop(t, change.Failed, reason)
	return nil
}

// stop records why a table is not live and will not be by itself.
func (a *Applier) stop(t *table, phase change.Phase, reason string) {
	if t.Phase != phase || t.Reason != reason {
		a.setPhase(t, phase, reason)
		a.tell(status.ErrorEvent, t, reason)
	}
}

// contradicts reports whether the applier found that a table's changes do not fit its rows.
func contradicts(err error) bool {
	_, found := errors.AsType[diverged](err)
	return found || errors.Is(err, target.ErrDuplicate)
}

// interrupted reports whether an error is no table's fault, and so must end the applier.
func interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil || target.Classify(err) == target.Transient
}
