package plumline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/target"
)

// maxCopies bounds the tables that are copied at once. More than there are readers keeps the source
// busy while keys are built.
func (s *session) maxCopies() int { return max(6, s.config.Snapshot.Readers*3/2) }

// A scheduler starts whatever the tables' states call for. It never waits for the applier itself,
// since the applier may be waiting for a job that it has yet to start.
type scheduler struct {
	*session
	group *errgroup.Group
	// ended carries, from a task that has ended, what to note on the scheduler's goroutine.
	ended chan func()

	running map[int64]bool
	copies  int
	// prepared holds the copies that wait to be published together.
	prepared map[int64]*apply.Job
	brakes   brakes
	// Each of these tasks runs once at a time.
	observing, sweeping, finishing bool
	// litter says that work tables may be left over.
	litter bool

	sizes   map[schema.Name]source.Size
	sizedAt time.Time
}

func (s *session) schedule(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	sc := &scheduler{session: s, group: group, ended: make(chan func(), s.maxCopies()), running: map[int64]bool{}, prepared: map[int64]*apply.Job{}, litter: true}
	group.Go(func() error {
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		for {
			start := time.Now()
			if err := sc.look(ctx); err != nil {
				return err
			}
			// With thousands of tables to look at, one look serves all that ends meanwhile.
			time.Sleep(min(4*time.Since(start), 20*time.Millisecond))
			select {
			case note := <-sc.ended:
				for note(); len(sc.ended) > 0; {
					(<-sc.ended)()
				}
			case <-s.board.restated:
			case <-ticker.C:
				sc.sweep(ctx)
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	})
	return group.Wait()
}

// spawn runs a task, and then its note on the scheduler's goroutine.
func (sc *scheduler) spawn(ctx context.Context, task func() error, note func()) {
	sc.group.Go(func() error {
		if err := task(); err != nil {
			return err
		}
		select {
		case sc.ended <- note:
		case <-ctx.Done():
		}
		return nil
	})
}

func (s *session) isReady() bool {
	select {
	case <-s.ready:
		return true
	default:
		return false
	}
}

func (sc *scheduler) look(ctx context.Context) error {
	ready := sc.isReady()
	unsettled := sc.board.unsettled()
	var unknown []schema.Name
	var due []*change.TableState
	for _, t := range unsettled {
		if job := sc.prepared[t.ID]; job != nil && (t.Copy == nil || t.Copy.Number != job.State.Copy.Number) {
			delete(sc.prepared, t.ID)
		}
		switch {
		case sc.running[t.ID] || sc.prepared[t.ID] != nil:
		case t.Copy != nil || ready && t.AwaitsCopy() && t.Observed:
			due = append(due, t)
		case ready && (t.AwaitsCopy() || t.Phase == change.Tracked):
			unknown = append(unknown, t.Name)
		}
	}
	if len(unknown) > 0 && !sc.observing {
		sc.observing = true
		sc.spawn(ctx, func() error { return sc.observe(ctx, unknown) }, func() { sc.observing = false })
	}
	if ready {
		due = append(due, sc.dueForRefresh()...)
	}
	if err := sc.startCopies(ctx, due); err != nil {
		return err
	}
	if sc.goal != follow && ready && len(sc.running) == 0 && !sc.observing && !sc.finishing {
		return sc.finish(ctx, unsettled)
	}
	return nil
}

func (s *session) observe(ctx context.Context, names []schema.Name) error {
	if err := s.feed.Observe(ctx, names...); err != nil {
		return err
	}
	return s.applier.AfterQueued(ctx, func(context.Context, apply.Hold) error { return nil })
}

func (sc *scheduler) startCopies(ctx context.Context, due []*change.TableState) error {
	if len(due) == 0 {
		return nil
	}
	if time.Since(sc.sizedAt) > time.Minute || sc.brakes.isNew(due) && time.Since(sc.sizedAt) > 100*time.Millisecond {
		var err error
		sc.sizes, err = sc.from.sizes(ctx)
		if sc.sizedAt = time.Now(); err != nil {
			return err
		}
	}
	type candidate struct {
		*change.TableState
		bytes int64
	}
	var queue []candidate
	for _, t := range due {
		size := sc.sizes[t.Name]
		switch phase, reason := refusal(t, size, sc.config.Recopy); {
		case phase != change.Pending && phase != t.Phase:
			sc.refuse(ctx, t.ID, phase, reason)
		case phase != change.Pending || sc.brakes.resting(t):
		case t.Copy != nil && t.Copy.InPlace:
			sc.start(ctx, t, true)
		case sc.copies < sc.maxCopies():
			queue = append(queue, candidate{t, size.Bytes})
		}
	}
	// A daemon has most tables live soonest by starting small. A snapshot ends soonest by starting large.
	slices.SortFunc(queue, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.bytes, b.bytes), cmp.Compare(a.ID, b.ID)) })
	if sc.goal != follow {
		slices.Reverse(queue)
	}
	for _, t := range queue {
		if sc.copies < sc.maxCopies() && (sc.goal != follow || !sc.board.awaitsParent(t.TableState)) {
			sc.start(ctx, t.TableState, false)
		}
	}
	return nil
}

func (sc *scheduler) refuse(ctx context.Context, id int64, phase change.Phase, reason string) {
	sc.running[id] = true
	sc.spawn(ctx, func() error {
		return sc.applier.Do(ctx, 0, func(_ context.Context, h apply.Hold) error {
			h.Refuse(id, phase, reason)
			return nil
		})
	}, func() { delete(sc.running, id) })
}

// start runs a table's job. A job in place takes no turn, since it reads next to nothing.
func (sc *scheduler) start(ctx context.Context, t *change.TableState, inPlace bool) {
	var (
		job     *apply.Job
		failure error
		began   = time.Now()
		size    = sc.sizes[t.Name]
		alone   = inPlace || sc.goal == follow
	)
	if sc.running[t.ID] = true; !inPlace {
		sc.copies++
	}
	sc.spawn(ctx, func() (err error) {
		own, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		if job, err = sc.applier.Start(own, t.ID, cancel); job == nil || err != nil {
			return err
		}
		if failure = sc.prepare(own, job, size); failure == nil && alone {
			failure = sc.publishAlone(own, job)
		}
		if errors.Is(context.Cause(own), apply.ErrAbandoned) {
			failure = apply.ErrAbandoned
		}
		return sc.settle(ctx, job, failure)
	}, func() {
		delete(sc.running, t.ID)
		if sc.litter = true; !inPlace {
			sc.copies--
		}
		sc.brakes.ended(t, time.Since(began), failure != nil && !errors.Is(failure, apply.ErrAbandoned))
		if job != nil && failure == nil && !alone {
			sc.prepared[t.ID] = job
		}
	})
}

// sweep drops what ended copies have left behind.
func (sc *scheduler) sweep(ctx context.Context) {
	if !sc.litter || sc.sweeping {
		return
	}
	sc.litter, sc.sweeping = false, true
	idle := len(sc.running) == 0
	sc.spawn(ctx, func() error {
		if idle {
			defer sc.targets.Drain()
		}
		return sc.dropLitter(ctx)
	}, func() { sc.sweeping = false })
}

func (s *session) dropLitter(ctx context.Context) error {
	newest, underWay := s.board.copiesUnderWay()
	return s.targets.With(ctx, func(c *target.Conn) error { return apply.Sweep(ctx, c, s.ledger, newest, underWay) })
}

// finish publishes the prepared copies once all are, and ends the session once all tables are live.
func (sc *scheduler) finish(ctx context.Context, unsettled []*change.TableState) error {
	var stopped []error
	var jobs []*apply.Job
	for _, t := range unsettled {
		switch {
		case sc.prepared[t.ID] != nil:
			jobs = append(jobs, sc.prepared[t.ID])
		case t.Phase == change.Failed || t.Phase == change.Stale:
			stopped = append(stopped, fmt.Errorf("%s: %s", t.Name, t.Reason))
		default:
			return nil
		}
	}
	if stopped != nil {
		return finalError{errors.Join(stopped...)}
	}
	slices.SortFunc(jobs, func(a, b *apply.Job) int { return cmp.Compare(a.State.ID, b.State.ID) })
	clear(sc.prepared)
	sc.finishing = true
	sc.spawn(ctx, func() error {
		at, err := sc.end(ctx)
		if err != nil {
			return err
		}
		err = sc.applier.Do(ctx, at, func(ctx context.Context, h apply.Hold) error { return sc.publish(ctx, h, jobs...) })
		if failed := (apply.JobError{}); errors.As(err, &failed) {
			return sc.settle(ctx, failed.Job, err)
		} else if err != nil || len(sc.board.unsettled()) > 0 {
			return err
		}
		return cmp.Or(sc.dropLitter(ctx), errDone)
	}, func() { sc.finishing = false })
	return nil
}
