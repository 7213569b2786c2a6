package plumline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/shape"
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
	s.feed, err = s.from.follow(ctx, cp)
	return err
}

// chooseStart decides whether the stored position still serves, or all tables are copied from a new one.
func (s *session) chooseStart(ctx context.Context, cp *change.Checkpoint, r *apply.Restart) error {
	stored := cp.Position
	reach, err := s.from.gap(ctx, cp)
	if err != nil {
		return err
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
		r.Reason = "its snapshot was taken without a position in the source's log"
	default:
		return nil
	}
	from, err := s.from.start(ctx, cp)
	s.discovered, r.From = false, &from
	return err
}

// otherServer returns the gap of a position that belongs to another server than the one with the ID, or nil.
func otherServer(stored change.Position, id string) *gap {
	if stored.Server == "" || stored.Server == id {
		return nil
	}
	return &gap{error: errors.New("the source is another server than the one that was copied")}
}

// hasTables reports whether the target has some table of a pipeline.
func hasTables(cp *change.Checkpoint) bool {
	return slices.ContainsFunc(cp.Tables, func(t change.TableState) bool { return t.Destination != nil && t.Phase != change.Dropped })
}

// checkSameSource refuses a source whose tables would take the place of another source's.
func (s *session) checkSameSource(ctx context.Context, cp *change.Checkpoint, reach *gap) error {
	if !hasTables(cp) {
		return nil
	}
	const remedy = "give this source its own `name` and `target_schema`, or pass --new-source once to copy all tables from it"
	ours := slices.ContainsFunc(cp.Tables, func(t change.TableState) bool { return s.from.tracked(t.Name) })
	switch {
	case s.config.NewSource && !s.started:
		return nil
	case !ours:
		return fmt.Errorf("pipeline %s on the target replicates another database than %s; %s", s.name, s.source.pipeline, remedy)
	case reach != nil && !reach.sameSource:
		return fmt.Errorf("pipeline %s: %w; point it at the right server, or %s", s.name, reach, remedy)
	case reach == nil && s.goal != refresh:
		return nil
	}
	return s.checkShowsTables(ctx)
}

// checkShowsTables refuses a source whose tables all seem gone. With no log to say that they
// were dropped, they are more likely hidden.
func (s *session) checkShowsTables(ctx context.Context) error {
	sizes, err := s.from.sizes(ctx)
	if err == nil && len(sizes) == 0 {
		return finalError{fmt.Errorf("source %s shows no tables, and the target has some; check the account's grants, or pass --new-source once", s.source)}
	}
	return err
}
