package apply

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/target"
)

// upkeepState is what a table's maintenance goes by, beside its stored Rows and Churn.
type upkeepState struct {
	// churn and growth are not stored yet.
	churn, growth int64
	partitionedAt time.Time
}

const (
	// A table is vacuumed once so many rows, and such a share of its own, have changed.
	vacuumRows, vacuumShare = 50_000, 0.2
	vacuumLedgerEvery       = 500
	partitionEvery          = 10 * time.Second
)

func (t *table) vacuumThreshold() int64 { return vacuumRows + int64(vacuumShare*float64(t.Rows)) }

// noteChurn stores the amount of change now and then, so that restarts do not put a vacuum off for ever.
func (a *Applier) noteChurn(t *table, counts Counts) {
	t.growth += counts.Inserts - counts.Deletes
	if a.Conn.Greenplum && (t.Phase == change.Live || t.Phase == change.Periodic) && t.churn > t.vacuumThreshold()/10 {
		t.Churn, t.Rows, t.churn, t.growth = t.Churn+t.churn, max(0, t.Rows+t.growth), 0, 0
		a.save(t)
	}
}

// upkeep runs between transactions, since its locks conflict with a merge's.
func (a *Applier) upkeep(ctx context.Context, written []*table) error {
	for _, t := range written {
		if t.Phase != change.Live && t.Phase != change.Periodic {
			continue
		}
		if t.Destination.Layout.PartitionBy != "" {
			a.unsorted[t] = true
		}
		if err := a.vacuum(ctx, t); err != nil {
			return err
		}
	}
	for t := range a.unsorted {
		if t.Phase != change.Live && t.Phase != change.Periodic {
			delete(a.unsorted, t)
		} else if time.Since(t.partitionedAt) >= partitionEvery {
			if err := a.addPartitions(ctx, t); err != nil {
				return err
			}
		}
	}
	if a.commits++; a.Conn.Greenplum && a.commits%vacuumLedgerEvery == 0 {
		return a.Ledger.Vacuum(ctx, a.Conn)
	}
	return nil
}

// vacuum does for Greenplum what PostgreSQL does by itself. Greenplum also takes statistics at their
// word, so that a table which was small when it was analyzed would be scanned for every key.
func (a *Applier) vacuum(ctx context.Context, t *table) error {
	const few = 20
	command := "ANALYZE "
	switch {
	case !a.Conn.Greenplum:
		return nil
	case t.Churn > t.vacuumThreshold():
		command, t.Churn = "VACUUM ANALYZE ", 0
	case t.Rows+t.growth > 2*t.Analyzed+few:
	default:
		return nil
	}
	t.Rows, t.growth = max(0, t.Rows+t.growth), 0
	t.Analyzed = t.Rows
	a.save(t)
	a.Conn.Use(target.Freely)
	return a.Conn.Exec(ctx, command+t.target().Quoted())
}

// addPartitions gives the rows in the default partition their own, unless a reader is in the way.
func (a *Applier) addPartitions(ctx context.Context, t *table) error {
	t.partitionedAt = time.Now()
	err := a.Conn.Politely(ctx, 0, func() error {
		a.Conn.Share(t.target())
		return a.Conn.Partition(ctx, t.target(), "")
	})
	if err == nil {
		delete(a.unsorted, t)
	} else if target.Classify(err) != target.LockTimeout {
		return err
	}
	return a.Conn.Commit(ctx)
}

// Sweep drops the work tables and steps of the copies up to newest that are not under way.
func Sweep(ctx context.Context, c *target.Conn, l *target.Ledger, newest int64, underWay []int64) error {
	prefix := workPrefix(l)
	rows, err := c.Query(ctx, fmt.Sprintf(`SELECT relname, oid::regclass FROM pg_class WHERE relkind = 'r' AND relname > %s AND relname < %s`,
		target.Literal(prefix), target.Literal(prefix+"a")))
	if err != nil {
		return err
	}
	keep := map[int64]bool{}
	for _, number := range underWay {
		keep[number] = true
	}
	for _, row := range rows {
		number, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(row[0], prefix), "_changes"), 10, 64)
		if err != nil || number > newest || keep[number] {
			continue
		}
		if err := c.Exec(ctx, "DROP TABLE IF EXISTS "+row[1]); err != nil {
			return err
		}
	}
	l.ForgetSteps(c, newest, underWay)
	return c.Sync(ctx)
}
