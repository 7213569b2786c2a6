package plumline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/shape"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/snapshot"
)

// queueShare is the part of the memory by which decoding may run ahead of applying: one in so many.
const queueShare = 12

// A session is one unbroken stretch of work with both servers.
type session struct {
	*lane
	*attempt
	// ctx ends with the session. It is for calls from outside.
	ctx context.Context

	from *source.Server
	// chunks leads to the server that chunks are read from, which may be a replica of from.
	sources, chunks sourcePool
	// logged says that the source's binlog can be followed.
	logged bool
	feed   feed
	shaper *shape.Shaper
	copier *snapshot.Copier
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
	defer s.sources.close()
	defer s.chunks.close()
	if err := s.openSource(ctx); err != nil {
		return err
	}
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
	s.board.connected(s.from, s.to, loader)
	s.targets = &target.Pool{Server: s.to}
	defer s.targets.Drain()
	if err := s.resume(ctx, conn); err != nil {
		return err
	}
	defer s.feed.Close()
	s.copier = snapshot.NewCopier(s.chunks.server, s.config.Snapshot.Readers, int64(s.config.Snapshot.ChunkSize))
	s.readers = semaphore.NewWeighted(int64(s.config.Snapshot.Readers))
	defer s.copier.Close()
	defer s.saveLocal()
	s.started = true

	g, ctx := errgroup.WithContext(ctx)
	defer s.expose(ctx)()
	for _, work := range []func(context.Context) error{
		func(ctx context.Context) error { return s.feed.Run(ctx, s.queue) },
		s.applier.Run, s.discover, s.schedule, s.obeyPause, s.takeRequests, s.keepLocal, s.watchRetention, s.audit,
	} {
		g.Go(func() error { return work(ctx) })
	}
	return g.Wait()
}

// openSource connects, and makes sure that the source can serve the goal.
func (s *session) openSource(ctx context.Context) (err error) {
	if s.from, err = source.Open(ctx, s.source); err != nil {
		return err
	}
	if s.sources.server = s.from; s.from.LowerCaseNames == 1 {
		s.source.Database = strings.ToLower(s.source.Database)
	}
	if s.chunks.server = s.from; s.replica != nil {
		if s.chunks.server, err = source.Open(ctx, *s.replica); err != nil {
			return fmt.Errorf("snapshot.source: %w", err)
		}
		if !s.from.GTID || !s.chunks.server.GTID || s.chunks.server.MariaDB != s.from.MariaDB {
			return errors.New("snapshot.source must be a replica of the source, and both need GTIDs, which show how far it has come; set gtid_mode = ON")
		}
	}
	return s.sources.with(ctx, func(c *source.Conn) error {
		if !s.started && (s.source.Database != "" || len(s.config.Databases) == 0) {
			if err := c.CheckDatabase(ctx, s.source.Database); err != nil {
				return err
			}
		}
		err := c.CheckBinlog(ctx)
		if s.logged = err == nil; s.goal == follow || source.Transient(err) || ctx.Err() != nil {
			return err
		} else if err != nil {
			s.log.Info("reading one consistent view, by one connection, since the binlog cannot be followed", "cause", err)
		}
		return nil
	})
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

// discover brings in the tables that the binlog has never mentioned, once for each process.
func (s *session) discover(ctx context.Context) error {
	if !s.discovered {
		databases, err := s.databases(ctx)
		if err != nil {
			return err
		}
		if err := s.feed.Discover(ctx, databases...); err != nil {
			return err
		}
		err = s.applier.AfterQueued(ctx, func(ctx context.Context, h apply.Hold) error {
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

// end returns the end of the source's binlog, which is 0 if there is none.
func (s *session) end(ctx context.Context) (order change.Order, err error) {
	if !s.logged {
		return 0, nil
	}
	err = s.sources.with(ctx, func(c *source.Conn) error {
		end, err := c.End(ctx)
		order = end.Order
		return err
	})
	return order, err
}

// every calls work after each period until it fails.
func every(ctx context.Context, period time.Duration, work func(context.Context) error) error {
	for {
		if err := sleep(ctx, period); err != nil {
			return err
		}
		if err := work(ctx); err != nil {
			return err
		}
	}
}
