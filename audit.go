package plumline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/verify"
)

// audit verifies the live tables in turn, at a gentle rate. It finds what no binlog shows.
func (s *session) audit(ctx context.Context) error {
	settings := s.config.Verify
	if settings.RowsPerSecond == 0 || s.goal != follow {
		return nil
	}
	tried := map[int64]time.Time{}
	return every(ctx, min(time.Second, settings.Every), func(ctx context.Context) error {
		for _, t := range s.board.dueForAudit(settings.Every) {
			if _, paused := s.pause.state(); paused || time.Since(tried[t.ID]) < min(settings.Every, time.Hour) {
				continue
			}
			tried[t.ID] = time.Now()
			if err := s.auditTable(ctx, t); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *session) auditTable(ctx context.Context, t *change.TableState) error {
	options := verify.Options{
		Config: &s.config, Target: s.to, Pipeline: s.name, Tables: func(n schema.Name) bool { return n == t.Name },
		Readers: 1, RowsPerSecond: s.config.Verify.RowsPerSecond, Log: s.log,
	}
	s.from.lend(&options)
	report, err := verify.Run(ctx, options)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err == nil && len(report.Tables) != 1 {
		return nil
	}
	name := t.Name.String()
	if err == nil && report.Tables[0].Unverified != "" && report.Tables[0].Differences == 0 {
		err = errors.New(report.Tables[0].Unverified)
	}
	if err != nil {
		s.board.note(status.ErrorEvent, name, "it could not be verified: "+err.Error())
		return nil
	}
	differences := report.Tables[0].Differences
	s.board.update(t.ID, func(t *boardTable) { t.counts.VerifiedAt, t.counts.Differences = time.Now(), differences })
	if differences == 0 {
		return nil
	}
	found := fmt.Sprintf("verification found %d rows that differ from the source", differences)
	if !s.config.Verify.Repair {
		s.board.note(status.ErrorEvent, name, found+"; run plumline verify --repair")
		return nil
	}
	if err := s.recopy(ctx, []string{name}, found, true); !errors.Is(err, ErrNoTable) {
		return err
	}
	return nil
}

// insertOnly reports whether a table may differ from the source by design.
func insertOnly(t *schema.Table) bool { return t.Postgres != nil && t.Postgres.InsertOnly }

func (b *board) dueForAudit(period time.Duration) (due []*change.TableState) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range b.tables {
		// A table that differed is looked at again once it has been copied.
		c := &t.counts
		if t.state.Phase == change.Live && !insertOnly(t.state.Definition) && (time.Since(c.VerifiedAt) > period || c.Differences > 0 && c.CopyEndedAt.After(c.VerifiedAt)) {
			due = append(due, t.state)
		}
	}
	return due
}
