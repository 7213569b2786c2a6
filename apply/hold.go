package apply

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/plumline/plumline/internal/change"
)

// A Hold is the applier at rest at a commit boundary, with everything before it committed.
type Hold struct{ a *Applier }

// Work runs on the applier's goroutine and with its context. What it changes is committed after it.
type Work func(ctx context.Context, h Hold) error

type request struct {
	// The request is due once the applier has reached at, and has applied so many blocks.
	at     change.Order
	blocks int64
	// table is the ID of the table whose copy asks.
	table int64
	job   *Job
	work  Work
	// taken is set by whoever comes first: the applier, or the caller who gives up.
	taken atomic.Bool
	done  chan error
}

// ErrAbandoned says that a job's copy was given up, as after a schema change.
var ErrAbandoned = errors.New("the copy was abandoned")

// Do waits until the target shows the source up to at, runs work, and returns its error.
func (a *Applier) Do(ctx context.Context, at change.Order, work Work) error {
	return a.do(ctx, &request{at: at, work: work})
}

// AfterQueued is Do for the end of the events that are in the queue now.
func (a *Applier) AfterQueued(ctx context.Context, work Work) error {
	return a.do(ctx, &request{blocks: a.Queue.Added(), work: work})
}

func (a *Applier) do(ctx context.Context, r *request) error {
	r.done = make(chan error, 1)
	select {
	case a.requests <- r:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
		if r.taken.CompareAndSwap(false, true) {
			return context.Cause(ctx)
		}
		return <-r.done
	}
}

// nextRequest returns the order at which the first request is due.
func (a *Applier) nextRequest() change.Order {
	next := change.Order(math.MaxUint64)
	for _, r := range a.waiting {
		next = min(next, r.at)
	}
	return next
}

// serve runs the requests that are due.
func (a *Applier) serve(ctx context.Context) error {
	for !a.midway {
		applied := a.blocks - int64(min(len(a.events), 1))
		i := slices.IndexFunc(a.waiting, func(r *request) bool { return r.at <= a.position.Order && r.blocks <= applied || r.taken.Load() })
		if i < 0 {
			break
		}
		if err := a.run(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

func (a *Applier) run(ctx context.Context, i int) error {
	r := a.waiting[i]
	a.waiting = slices.Delete(a.waiting, i, i+1)
	if !r.taken.CompareAndSwap(false, true) {
		return nil
	}
	var result error
	if a.broken = a.commitChanges(ctx); a.broken == nil {
		if result = ErrAbandoned; r.job == nil || r.job.current() {
			result = r.work(ctx, Hold{a})
		}
	}
	if a.broken == nil {
		a.broken = a.commitChanges(ctx)
	}
	if a.broken == nil && a.Conn.InTransaction() {
		a.broken = a.Conn.Rollback(ctx)
	}
	if a.broken != nil {
		result = a.broken
	}
	r.done <- result
	return a.broken
}

// fail ends the applier with an error that left its memory ahead of the target.
func (h Hold) fail(err error) error {
	if err != nil {
		h.a.broken = err
	}
	return err
}

// Reach applies events up to a position that the applier has not passed, and holds there.
func (h Hold) Reach(ctx context.Context, at change.Order) error {
	a := h.a
	if a.stalled != nil && a.position.Order < at {
		if err := h.fail(a.recopy(ctx, a.stalled, changedAgain)); err != nil {
			return err
		}
		return ErrAbandoned
	}
	for a.midway || a.position.Order < at {
		if len(a.events) == 0 {
			select {
			case block := <-a.Queue.Blocks():
				a.take(block)
			case <-ctx.Done():
				return h.fail(context.Cause(ctx))
			}
		}
		if err := a.consume(ctx, at); err != nil {
			return h.fail(err)
		}
	}
	return h.fail(a.commitChanges(ctx))
}

const changedAgain = "it changed again on the source while it was catching up"

// stall serves only a table's job until the table is live again. A schema change waits like this
// for the one before it, since the other way out is to copy the table.
func (a *Applier) stall(ctx context.Context, t *table) error {
	a.stalled = t
	defer func() { a.stalled = nil }()
	for t.Copy != nil && t.Copy.InPlace && t.Phase == change.Copying {
		i := slices.IndexFunc(a.waiting, func(r *request) bool { return r.table == t.ID })
		switch {
		case i < 0:
			select {
			case r := <-a.requests:
				a.waiting = append(a.waiting, r)
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		case a.waiting[i].at > a.position.Order:
			return nil
		default:
			if err := a.run(ctx, i); err != nil {
				return err
			}
		}
	}
	return nil
}
