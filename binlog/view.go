package binlog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

const (
	startView = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"
	// unlockedTries is how often a view is opened in the hope that nothing writes to its tables.
	unlockedTries = 3
	// lockTries is how often a lock is awaited, for 2 seconds each, since writers queue up behind it.
	lockTries = 8
)

// OpenView opens a read view on conn in which the tables show exactly the transactions before the
// returned position. Only its Order and Time are meaningful, and without a binlog only its Time.
//
// If any of the tables has no transactions, all are locked against writes until CloseView, and conn
// can read no others.
func OpenView(ctx context.Context, conn *source.Conn, tables []*schema.Table) (p change.Position, err error) {
	byName := map[schema.Name]*schema.Table{}
	for _, t := range tables {
		byName[t.Name] = t
	}
	switch server := conn.Server(); {
	case slices.ContainsFunc(tables, func(t *schema.Table) bool { return !t.Transactional() }):
		// The lock is conn's own, since a reader on another connection would queue behind waiting writers.
		if err = lockTables(ctx, conn, byName, "READ"); err == nil {
			p, err = endOrNow(ctx, conn)
		}
	case !server.LogBin:
		p.Time, err = time.Now(), conn.Exec(ctx, startView)
	case server.MariaDB:
		p, err = openSnapshot(ctx, conn)
	default:
		p, err = openBracketed(ctx, conn, byName)
	}
	if err != nil {
		_ = CloseView(ctx, conn)
		return change.Position{}, err
	}
	return p, nil
}

// CloseView ends the view on conn, and releases its locks.
func CloseView(ctx context.Context, conn *source.Conn) error {
	for _, sql := range []string{"ROLLBACK", "UNLOCK TABLES", "SET autocommit = 1, lock_wait_timeout = DEFAULT"} {
		if err := conn.Exec(ctx, sql); err != nil {
			return fmt.Errorf("closing a read view: %w", err)
		}
	}
	return nil
}

func endOrNow(ctx context.Context, conn *source.Conn) (change.Position, error) {
	if !conn.Server().LogBin {
		return change.Position{Time: time.Now()}, nil
	}
	return conn.End(ctx)
}

func openSnapshot(ctx context.Context, conn *source.Conn) (change.Position, error) {
	// A caller may already have seen transactions in the stream, and the view must not lie before them.
	end, err := WaitVisible(ctx, conn)
	if err == nil {
		err = conn.Exec(ctx, startView)
	}
	if err != nil {
		return end, err
	}
	p, err := snapshotPlace(ctx, conn)
	return change.Position{File: p.file, Offset: p.offset, Order: p.order(), Server: end.Server, Time: end.Time}, err
}

// openBracketed opens a view between two positions, with no change to its tables between them.
func openBracketed(ctx context.Context, conn *source.Conn, tables map[schema.Name]*schema.Table) (p change.Position, err error) {
	ancestors, err := readAncestors(ctx, conn, tables)
	if err != nil {
		return p, err
	}
	maps.Copy(tables, ancestors)
	for range unlockedTries {
		after, err := WaitVisible(ctx, conn)
		if err != nil {
			return p, err
		}
		if p, err = startAndEnd(ctx, conn); err != nil {
			return p, err
		}
		if changed, err := changes(ctx, conn.Server(), placeOf(after), placeOf(p), tables); !changed || err != nil {
			return p, err
		}
		if err := conn.Exec(ctx, "ROLLBACK"); err != nil {
			return p, err
		}
	}
	return connected(ctx, conn.Server(), func(locker *source.Conn) (change.Position, error) {
		// MySQL lets new writers pass a waiting READ lock, so writers that overlap can starve it.
		if err := lockTables(ctx, locker, tables, "READ", "WRITE"); err != nil {
			return p, err
		}
		return startAndEnd(ctx, conn)
	})
}

func startAndEnd(ctx context.Context, conn *source.Conn) (change.Position, error) {
	if err := conn.Exec(ctx, startView); err != nil {
		return change.Position{}, err
	}
	return conn.End(ctx)
}

// changes reports whether a stretch of the binlog may change any of the tables.
func changes(ctx context.Context, server *source.Server, from, to place, tables map[schema.Name]*schema.Table) (bool, error) {
	mapped := false
	a := newAssembler("", func(m *tableMap) bool {
		_, found := tables[m.name()]
		mapped = mapped || found
		return false
	})
	return scanTransactions(ctx, server, from, to, a, func(t *transaction) error {
		// With no table kept, all that a committed transaction has in its spool is statements.
		if mapped || t.ending == xaCommitted || t.ending == committed && (t.events.size() > 0 || t.doubt != "") {
			return errEnough
		}
		return nil
	})
}

// lockTables waits for the writers of the tables and keeps new ones out, trying the modes in turn.
// It passes over nil tables.
func lockTables(ctx context.Context, conn *source.Conn, tables map[schema.Name]*schema.Table, modes ...string) error {
	var names, grants []string
	for _, n := range slices.SortedFunc(maps.Keys(tables), schema.Name.Compare) {
		if tables[n] != nil {
			names = append(names, source.QuoteTable(n))
			grants = append(grants, fmt.Sprintf("GRANT LOCK TABLES ON %s.* TO %s", source.QuoteName(n.Database), conn.Server().Account))
		}
	}
	// With autocommit off, InnoDB also waits for prepared transactions that have lost their session.
	if err := conn.Exec(ctx, "SET autocommit = 0, lock_wait_timeout = 2, innodb_lock_wait_timeout = 2"); err != nil {
		return err
	}
	pause := backoff{250 * time.Millisecond, 8 * time.Second}
	for try := 0; ; try++ {
		mode := " " + modes[try%len(modes)]
		err := conn.Exec(ctx, "LOCK TABLES "+strings.Join(names, mode+", ")+mode)
		switch code := serverCode(err); {
		case err == nil:
			return nil
		case code == mysql.ER_DBACCESS_DENIED_ERROR, code == mysql.ER_TABLEACCESS_DENIED_ERROR:
			return fmt.Errorf("an exact read of a table that is being written, or has no transactions, needs a lock; run %s",
				strings.Join(slices.Compact(grants), "; "))
		case code == mysql.ER_OPTION_PREVENTS_STATEMENT && len(modes) > 1: // a read-only server
			modes = modes[:1]
		case code != mysql.ER_LOCK_WAIT_TIMEOUT && code != mysql.ER_LOCK_DEADLOCK, try+1 >= lockTries:
			return fmt.Errorf("locking %s for an exact read: %w", names[0], err)
		}
		if err := pause.wait(ctx); err != nil {
			return err
		}
	}
}
