package plumline

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/clock"
	"github.com/plumline/plumline/internal/shape"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// queueShare is the part of the memory by which decoding may run ahead of applying: one in so many.
const queueShare = 12

// A session is one unbroken stretch of work with both servers.
type session struct {
	*lane
	*attempt
	// ctx ends with the session. It is for calls from outside.
	ctx context.Context

	from server
	// logged says that the source's binlog or WAL is followed.
	logged bool
	feed   feed
	shaper *shape.Shaper
	// readers bounds the queries that read whole chunks or tables.
	readers *semaphore.Weighted

	to      *target.Server
	targets *target.Pool
	ledger  *target.Ledger
	queue   *change.Queue
	applier *apply.Applier

	// localFails says that the last local checkpoint could not be written.
	localFails bool
	// ready is closed once the session knows all tables.
	ready chan struct{}
}

func (l *lane) runSession(ctx context.Context, a *attempt) (err error) {
	s := &session{lane: l, attempt: a, queue: change.NewQueue(int64(l.config.Memory) / queueShare), ready: make(chan struct{})}
	if s.from, err = l.source.open(ctx, s); err != nil {
		return err
	}
	defer func() { s.from.close(err) }()
	if s.to, err = target.Open(ctx, l.target, target.Application(l.name)); err != nil {
		return err
	}
	s.connected = true
	lease, err := s.to.Acquire(ctx, l.name, s.standBy)
	if err != nil {
		return err
	}
	defer lease.Release()

	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return every(ctx, target.RenewEvery, lease.Renew) })
	g.Go(func() error { return s.lead(ctx) })
	return g.Wait()
}

// lead does a session's work while it has the lease.
func (s *session) lead(ctx context.Context) error {
	conn, err := s.to.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	loader, err := s.to.ChooseLoader(ctx, conn, target.LoaderOptions(s.config.Gpfdist))
	if err != nil {
		return err
	}
	defer loader.Close()
	s.board.connected(s.from.product(), s.to, loader)
	s.targets = &target.Pool{Server: s.to}
	defer s.targets.Drain()
	if err := s.resume(ctx, conn); err != nil {
		return err
	}
	defer s.feed.Close()
	s.readers = semaphore.NewWeighted(int64(s.config.Snapshot.Readers))
	defer s.saveLocal()
	s.started = true

	g, ctx := errgroup.WithContext(ctx)
	defer s.expose(ctx)()
	for _, work := range []func(context.Context) error{
		func(ctx context.Context) error { return s.feed.Run(ctx, s.queue) },
		s.applier.Run, s.discover, s.schedule, s.obeyPause, s.takeRequests, s.keepLocal, s.audit,
	} {
		g.Go(func() error { return work(ctx) })
	}
	return g.Wait()
}

func (s *session) standBy() error {
	if s.standby != nil {
		return s.standby()
	}
	if s.board.setState(status.Standby) {
		s.log.Info("another daemon runs this pipeline; waiting to take over", "pipeline", s.name)
	}
	return nil
}

// discover brings in the tables that the log has never mentioned, once for each process.
func (s *session) discover(ctx context.Context) error {
	if !s.discovered {
		if err := s.feed.Discover(ctx); err != nil {
			return err
		}
		err := s.applier.AfterQueued(ctx, func(ctx context.Context, h apply.Hold) error {
			if unused := s.shaper.Unused(); unused != nil {
				return finalError{errors.Join(unused...)}
			}
			err := h.CheckWay(ctx)
			if err != nil && ctx.Err() == nil && target.Classify(err) != target.Transient {
				return finalError{err}
			}
			return err
		})
		if err != nil {
			return err
		}
		if slices.ContainsFunc(s.board.unsettled(), func(t *change.TableState) bool { return t.Phase == change.Stale && t.Definition == nil }) {
			if err := s.checkShowsTables(ctx); err != nil {
				return err
			}
		}
		s.discovered = true
	}
	if err := s.serveRequests(ctx); err != nil {
		return err
	}
	s.shaper.Close()
	close(s.ready)
	s.board.sawAllTables()
	return nil
}

// end returns the end of the source's log, which is 0 if none is followed.
func (s *session) end(ctx context.Context) (change.Order, error) {
	if !s.logged {
		return 0, nil
	}
	return s.from.end(ctx)
}

// every calls work after each period until it fails.
func every(ctx context.Context, period time.Duration, work func(context.Context) error) error {
	for {
		if err := clock.Sleep(ctx, period); err != nil {
			return err
		}
		if err := work(ctx); err != nil {
			return err
		}
	}
}
