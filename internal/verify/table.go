package verify

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/clock"
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/target"
)

const (
	// Schema changes and lost connections may restart a table's comparison this often, and beyond
	// that for as long as patience lasts.
	attempts = 5
	// copyPoll is how often a table that is being copied is looked at.
	copyPoll = 250 * time.Millisecond
)

// verifyTable returns nil for a table that has ceased to exist.
func (r *run) verifyTable(ctx context.Context, t *table) (*TableReport, error) {
	started := time.Now()
	for attempt := 1; ; attempt++ {
		report, failure := r.compare(ctx, t)
		if failure == nil && report.Equal() {
			r.Log.Debug("table is equal", "table", t.name, "rows", report.Rows, "took", time.Since(started))
			return report, nil
		}

		// DDL may be behind any finding, until the target has caught up and the table is still the same.
		stuck, err := r.catchUp(ctx)
		if err != nil {
			return nil, err
		}
		now, err := r.reread(ctx, t)
		if err == nil && stuck == "" {
			now, err = r.awaitCopy(ctx, now)
		}
		if err != nil || !now.expected() {
			return nil, err
		}
		again := attempt < attempts || time.Since(started) < r.patience
		switch {
		case !t.sameAs(now) && again, passing(failure) && attempt < attempts:
			t = now
			continue
		case !t.sameAs(now):
			report = r.newReport(t.name)
			report.Unverified = "its definition keeps changing; try again later"
		case failure != nil && !refused(failure):
			return nil, failure
		case failure != nil:
			report.Unverified = target.Cause(failure)
		case report.Unverified != "" && report.Unconfirmed == 0 && stuck != "":
			report.Unverified += "; " + stuck
		}
		return report, nil
	}
}

// passing reports whether another attempt may well succeed.
func passing(err error) bool {
	if err == nil {
		return false
	}
	class := target.Classify(err)
	return source.Transient(err) || source.DefinitionChanged(err) || pgsource.DefinitionChanged(err) || class == target.Transient || class == target.Missing
}

// A tableError concerns only one table.
type tableError struct{ error }

func (e tableError) Unwrap() error { return e.error }

// refused reports whether the error concerns only this table, as it does if a server answered with it.
func refused(err error) bool {
	_, own := errors.AsType[tableError](err)
	_, bySource := errors.AsType[*mysql.MyError](err)
	_, byTarget := errors.AsType[*target.StatementError](err)
	return own || bySource || byTarget
}

// awaitCopy gives the daemon a little time to finish a copy, as DDL can call for one.
func (r *run) awaitCopy(ctx context.Context, t *table) (*table, error) {
	for t.state.Phase == change.Pending || t.state.Phase == change.Copying {
		running, err := r.daemonRuns(ctx)
		if err != nil || !running || !r.spendCopyWait(copyPoll) {
			return t, err
		}
		if err := clock.Sleep(ctx, copyPoll); err != nil {
			return nil, err
		}
		if t, err = r.reread(ctx, t); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// compare is one attempt. It returns a report with an error too.
func (r *run) compare(ctx context.Context, t *table) (*TableReport, error) {
	report := r.newReport(t.name)
	if report.Unverified = t.obstacle(); report.Unverified != "" {
		return report, nil
	}
	mirror, problems, err := r.inspect(ctx, t)
	if report.Unverified = strings.Join(problems, "; "); err != nil || problems != nil {
		return report, err
	}
	c := newComparison(r, t, mirror, report)
	if t.definition.MasksKey() {
		c.locator = c.newLocator()
	}
	return report, c.scan(ctx)
}
