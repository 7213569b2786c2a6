package plumline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/binlog"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/shape"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/target"
)

// resume sets up the applier and the feed where the target's record says that the pipeline stands.
func (s *session) resume(ctx context.Context, conn *target.Conn) (err error) {
	var cp *change.Checkpoint
	if s.ledger, cp, err = target.OpenLedger(ctx, conn, s.name); err != nil {
		return err
	}
	if err := s.compareLocal(cp); err != nil {
		return err
	}
	s.board.reset(cp)
	s.shaper = shape.New(&s.config, cp.Tables)
	if err := s.pause.sitOut(ctx); err != nil {
		return err
	}
	restart := apply.Restart{Fault: s.fault, Shape: s.shaper.Table, Fresh: !s.started}
	if err := s.chooseStart(ctx, cp, &restart); err != nil {
		return err
	}
	s.applier = apply.New(apply.Options{
		Config: &s.config, Conn: conn, Pool: s.targets, Ledger: s.ledger, Source: s.from, Queue: s.queue,
		Wanted: s.wanted, Observer: s.board,
	}, cp)
	if cp, err = s.applier.Recover(ctx, restart); err != nil {
		return err
	}
	s.goal = min(s.goal, complete)
	if !s.logged {
		s.feed, err = openStill(ctx, s, cp)
	} else {
		s.feed, err = s.openStream(ctx, cp)
	}
	return err
}

func (s *session) openStream(ctx context.Context, cp *change.Checkpoint) (*binlog.Stream, error) {
	tables := map[schema.Name]*schema.Table{}
	for _, t := range cp.Tables {
		if t.Phase != change.Dropped {
			tables[t.Name] = t.Definition.Plain()
		}
	}
	return binlog.Open(ctx, binlog.Options{
		Server: s.from, Pipeline: s.name + " " + cp.Instance, ServerID: s.config.ServerID, SpoolDir: s.config.StateDir,
		From: cp.Position, Tables: tables, Databases: cp.Databases, Tracked: s.tracked, Wanted: s.wanted, Shaper: s.shaper, Log: s.log,
	})
}

// chooseStart decides whether the stored position still serves, or all tables are copied from a new one.
func (s *session) chooseStart(ctx context.Context, cp *change.Checkpoint, r *apply.Restart) error {
	stored := cp.Position
	var reach error
	if s.logged && stored.File != "" {
		stream, err := s.openStream(ctx, cp)
		if reach = err; err == nil {
			stream.Close()
		} else if !errors.Is(err, binlog.ErrPurged) && !errors.Is(err, binlog.ErrDiverged) {
			return err
		}
	} else if stored.Server != "" && stored.Server != s.from.ID {
		reach = errors.New("the source is another server than the one that was copied")
	}
	if err := s.checkSameSource(ctx, cp, reach); err != nil {
		return err
	}
	unfinished := slices.ContainsFunc(cp.Tables, func(t change.TableState) bool { return t.Phase == change.Pending || t.Copy != nil })
	switch {
	case stored.Server == "":
	case s.config.NewSource && !s.started:
		r.Reason = "the source is a new one"
	case s.goal == refresh && (!unfinished || reach != nil) || !s.logged:
		r.Reason = "a new snapshot was asked for"
	case reach != nil:
		r.Reason, r.Automatic = reach.Error(), true
	case stored.File == "":
		r.Reason = "its snapshot was taken without a binlog position"
	default:
		return nil
	}
	s.discovered, r.From = false, &change.Position{Server: s.from.ID, Time: time.Now()}
	if !s.logged {
		return nil
	}
	return s.sources.with(ctx, func(c *source.Conn) (err error) {
		*r.From, err = binlog.Start(ctx, c)
		return err
	})
}

// checkSameSource refuses a source whose tables would take the place of another source's.
func (s *session) checkSameSource(ctx context.Context, cp *change.Checkpoint, reach error) error {
	if !slices.ContainsFunc(cp.Tables, func(t change.TableState) bool { return t.Destination != nil && t.Phase != change.Dropped }) {
		return nil
	}
	const remedy = "give this source its own `name` and `target_schema`, or pass --new-source once to copy all tables from it"
	ours := slices.ContainsFunc(cp.Tables, func(t change.TableState) bool { return s.tracked(t.Name) })
	switch {
	case s.config.NewSource && !s.started:
		return nil
	case !ours:
		return fmt.Errorf("pipeline %s on the target replicates another database than %s; %s", s.name, s.source.Database, remedy)
	case reach != nil && !errors.Is(reach, binlog.ErrPurged):
		return fmt.Errorf("pipeline %s: %w; point it at the right server, or %s", s.name, reach, remedy)
	case reach == nil && s.goal != refresh:
		return nil
	}
	return s.checkShowsTables(ctx)
}

// checkShowsTables refuses a source whose tables all seem gone. With no binlog to say that they
// were dropped, they are more likely hidden.
func (s *session) checkShowsTables(ctx context.Context) error {
	sizes, err := s.sizes(ctx)
	if err == nil && len(sizes) == 0 {
		return finalError{fmt.Errorf("source %s shows no tables, and the target has some; check the account's grants, or pass --new-source once", s.source)}
	}
	return err
}
