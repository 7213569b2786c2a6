package plumline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/clock"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/target"
)

// ErrNoTable says that a name is not that of a replicated table.
var ErrNoTable = errors.New("no such table is replicated")

// await is Pipeline.Wait for one source.
func (l *lane) await(ctx context.Context) error {
	for {
		err := l.inSession(ctx, func(ctx context.Context, s *session) error { return s.wait(ctx) })
		if ctx.Err() != nil || !errors.Is(err, errNoSession) && !source.Transient(err) {
			return err
		}
		if err := clock.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

func (s *session) wait(ctx context.Context) error {
	if err := s.observe(ctx, nil); err != nil {
		return err
	}
	end, err := s.end(ctx)
	if err != nil {
		return err
	}
	since := s.board.askFresh()
	if err := s.applier.Do(ctx, end, func(context.Context, apply.Hold) error { return nil }); err != nil {
		return err
	}
	// A table that goes live from here on does so at a later position.
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		ready := s.isReady()
		if live, err := allLive(s.board.unsettled()); err != nil || live && ready && s.board.isFresh(since) {
			return err
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// allLive fails if a table will not be live without help.
func allLive(tables []*change.TableState) (live bool, err error) {
	live = true
	for _, t := range tables {
		switch t.Phase {
		case change.Stale, change.Failed:
			return false, fmt.Errorf("%s is %s: %s", t.Name, t.Phase, t.Reason)
		case change.Pending, change.Copying:
			live = false
		default:
		}
	}
	return live, nil
}

func (l *lane) resync(ctx context.Context, tables []string) error {
	if _, held := l.pause.state(); held {
		return errors.New("the pipeline is paused; run plumline resume first")
	}
	return l.inSession(ctx, func(ctx context.Context, s *session) error {
		return s.recopy(ctx, tables, "a resync was asked for", false)
	})
}

func (s *session) recopy(ctx context.Context, tables []string, reason string, automatic bool) error {
	chosen := map[schema.Name]bool{}
	for _, table := range tables {
		n, known := s.board.find(s.source.Database, table)
		if !known || !s.wanted(n) {
			return fmt.Errorf("%s: %w", table, ErrNoTable)
		}
		chosen[n] = true
	}
	return s.applier.Do(ctx, 0, func(ctx context.Context, h apply.Hold) error {
		return h.Recopy(ctx, reason, automatic, func(t *change.TableState) bool { return chosen[t.Name] })
	})
}

func (b *board) find(database, table string) (n schema.Name, known bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for at := range len(table) {
		if n = (schema.Name{Database: table[:at], Table: table[at+1:]}); table[at] == '.' && b.byName[n] != nil {
			return n, true
		}
	}
	n = schema.Name{Database: database, Table: strings.TrimPrefix(table, database+".")}
	return n, b.byName[n] != nil
}

func (l *lane) repair(ctx context.Context, tables []schema.Name) error {
	names := make([]string, len(tables))
	for i, n := range tables {
		names[i] = n.String()
	}
	server, err := target.Open(ctx, l.target, "plumline repair")
	if err != nil {
		return err
	}
	conn, err := server.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := target.RequestCopies(ctx, conn, l.name, names); err != nil {
		return err
	}
	return l.persist(ctx, &attempt{goal: complete, standby: func() error {
		if left, err := target.Requests(ctx, conn, l.name); err != nil || len(left) > 0 {
			return err
		}
		cp, err := target.ReadCheckpoint(ctx, conn, l.name)
		if err != nil {
			return err
		}
		var repaired []*change.TableState
		for _, t := range cp.Tables {
			if slices.Contains(tables, t.Name) {
				repaired = append(repaired, &t)
			}
		}
		live, err := allLive(repaired)
		if live {
			return errDone
		}
		return err
	}})
}

// takeRequests serves the repairs that other processes leave on the target.
func (s *session) takeRequests(ctx context.Context) error {
	return every(ctx, time.Second, func(ctx context.Context) error {
		if !s.isReady() {
			return nil
		}
		return s.serveRequests(ctx)
	})
}

func (s *session) serveRequests(ctx context.Context) error {
	return s.targets.With(ctx, func(c *target.Conn) error {
		requests, err := target.Requests(ctx, c, s.name)
		if err != nil || len(requests) == 0 {
			return err
		}
		for _, r := range requests {
			err := s.recopy(ctx, []string{r.Table}, "a repair was asked for", false)
			if database, table, _ := strings.Cut(r.Table, "."); errors.Is(err, ErrNoTable) {
				// It may have been made with the binlog off.
				err = s.observe(ctx, []schema.Name{{Database: database, Table: table}})
			}
			if err != nil {
				return err
			}
		}
		return target.ForgetRequests(ctx, c, requests)
	})
}
