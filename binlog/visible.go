package binlog

import (
	"context"
	"regexp"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/source"
)

// WaitVisible reads the end of the binlog, and returns it once a new read view shows every
// transaction before it. A server logs a transaction first and commits it later, by as long as a
// semi-synchronous replica takes to answer. conn must not be in a transaction.
func WaitVisible(ctx context.Context, conn *source.Conn) (change.Position, error) {
	end, err := conn.End(ctx)
	if err != nil {
		return end, err
	}
	visible := (&commitWatch{conn: conn, end: placeOf(end), began: time.Now()}).passed
	if conn.Server().MariaDB {
		visible = func(ctx context.Context) (bool, error) {
			p, err := snapshotPlace(ctx, conn)
			return p.order() >= end.Order, err
		}
	}
	for pause := (backoff{500 * time.Microsecond, 100 * time.Millisecond}); ; {
		if done, err := visible(ctx); done || err != nil {
			return end, err
		}
		if err := pause.wait(ctx); err != nil {
			return end, err
		}
	}
}

// snapshotPlace returns the place that MariaDB's open read view stands for, or else a new one would.
func snapshotPlace(ctx context.Context, conn *source.Conn) (place, error) {
	v, err := variables(ctx, conn, "SHOW SESSION STATUS LIKE 'binlog_snapshot_%'")
	return place{v["binlog_snapshot_file"], number(v["binlog_snapshot_position"])}, err
}

// gtidState is MySQL's account of its GTIDs. A transaction owns its GTID from before it is logged
// until after it is visible, and then the GTID is executed.
type gtidState struct {
	owned, executed *mysql.MysqlGTIDSet
	assigned        *mysql.MysqlGTIDSet // both together
	// ordered says that transactions become visible in the order of the binlog.
	ordered bool
}

var ownerSuffix = regexp.MustCompile(`#\d+`)

func readGTIDs(ctx context.Context, conn *source.Conn) (s gtidState, err error) {
	// In this order, no GTID slips between the two.
	first, err := queryRow(ctx, conn, "SELECT @@global.gtid_owned, @@global.binlog_order_commits + 0")
	if err != nil {
		return s, err
	}
	second, err := queryRow(ctx, conn, "SELECT @@global.gtid_executed")
	if err != nil {
		return s, err
	}
	owned := ownerSuffix.ReplaceAllString(first[0], "")
	if s.owned, err = parseSet(owned); err != nil {
		return s, err
	}
	if s.executed, err = parseSet(second[0]); err != nil {
		return s, err
	}
	s.assigned, s.ordered = s.executed.Clone().(*mysql.MysqlGTIDSet), first[1] == "1"
	return s, s.assigned.Update(owned)
}

// A commitWatch finds out when MySQL has committed all transactions before a place.
type commitWatch struct {
	conn  *source.Conn
	end   place
	began time.Time
	first gtidState // read just after end
}

func (w *commitWatch) passed(ctx context.Context) (bool, error) {
	state, err := readGTIDs(ctx, w.conn)
	if err != nil {
		return false, err
	}
	if w.first.assigned == nil {
		w.first = state
	}
	// A replica's transaction owns its GTID from its start, and may run for long or be rolled back.
	overtaken := state.ordered && !w.first.assigned.Contain(state.executed)
	if !overtaken && !state.executed.Contain(w.first.owned) && !state.owned.IsEmpty() {
		return false, nil
	}
	return w.anonymousPassed(ctx, state.ordered)
}

// anonymousPassed has only a count of the transactions without a GTID that are logged and not yet
// committed. If one before the end is among them, then so are all that were logged after it.
func (w *commitWatch) anonymousPassed(ctx context.Context, ordered bool) (bool, error) {
	now, err := w.conn.End(ctx)
	if err != nil || now.File != w.end.file { // a rotation waits for all commits
		return err == nil, err
	}
	v, err := variables(ctx, w.conn, "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
	ongoing := number(v["ongoing_anonymous_transaction_count"])
	if err != nil || ongoing == 0 {
		return err == nil, err
	}
	// Without ordered commits a later transaction can overtake, but only once the earlier one has
	// nothing left to wait for.
	if !ordered && time.Since(w.began) < time.Second {
		return false, nil
	}
	return scan(ctx, w.conn.Server(), w.end, placeOf(now), func(e *event) error {
		if e.kind == anonymousEvent {
			if ongoing--; ongoing == 0 {
				return errEnough
			}
		}
		return nil
	})
}
