package pgsource

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/clock"
	"github.com/plumline/plumline/internal/schema"
)

const beginView = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

// EndView ends the connection's transaction.
func (c *Conn) EndView(ctx context.Context) error {
	if c.Closed() || !c.inTransaction() {
		return nil
	}
	return c.Exec(ctx, "ROLLBACK")
}

// lockText returns a statement that locks the tables, or "" if none can be locked.
func lockText(tables []*schema.Table, mode string) string {
	var names []string
	for _, t := range tables {
		if t.Unsupported == "" && t.Postgres.OID != 0 && !t.Postgres.Derived {
			names = append(names, Relation(t))
		}
	}
	if names == nil {
		return ""
	}
	return "LOCK TABLE " + strings.Join(names, ", ") + " IN " + mode + " MODE"
}

// Export lets other connections Import the view, which it opens unless one is open. It first locks the
// tables against being rewritten, after which they would look empty in it.
func (c *Conn) Export(ctx context.Context, tables ...*schema.Table) (snapshot string, err error) {
	sql := lockText(tables, "ACCESS SHARE") + "; SELECT pg_export_snapshot()"
	if !c.inTransaction() {
		sql = beginView + ";" + sql
	}
	rows, err := c.Query(ctx, sql)
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// Import opens the view that another connection has exported and keeps open. An ALTER that waits for
// that one would make this one wait for good, so it gives up instead.
func (c *Conn) Import(ctx context.Context, snapshot string) error {
	return c.Exec(ctx, importText(snapshot))
}

func importText(snapshot string) string {
	return beginView + "; SET TRANSACTION SNAPSHOT " + Literal(snapshot) + "; SET LOCAL lock_timeout = '10s'"
}

// writers is a query for the transactions that may have written to the tables and are not yet visible.
// A transaction's commit is in the WAL before it is, and it keeps its locks until then.
func writers(tables ...*schema.Table) string {
	var oids []uint32
	for _, t := range tables {
		oids = append(oids, t.Postgres.OID)
		for _, part := range t.Postgres.Parts {
			oids = append(oids, part.OID)
		}
	}
	return `SELECT virtualtransaction FROM pg_locks WHERE granted AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND relation = ANY (` + oidArray(oids) + ")"
}

// AwaitWriters returns once the transactions that are writing to a table have ended. If that takes
// a while, it calls waiting, which may be nil.
func (c *Conn) AwaitWriters(ctx context.Context, t *schema.Table, waiting func()) error {
	if err := c.outlast(ctx, writers(t), waiting); err != nil {
		return err
	}
	// A transaction that is prepared meanwhile goes on under another name.
	return c.outlast(ctx, writers(t)+" AND pid IS NULL", waiting)
}

// AwaitVisible returns once queries see a transaction whose commit is in the WAL.
func (c *Conn) AwaitVisible(ctx context.Context, xid uint32) error {
	return c.outlast(ctx, fmt.Sprintf("SELECT virtualtransaction FROM pg_locks WHERE granted AND mode = 'ExclusiveLock' AND transactionid = '%d'", xid), nil)
}

// outlast repeats a query until none is left of the rows that it gave at first.
func (c *Conn) outlast(ctx context.Context, query string, waiting func()) error {
	const longest = 256 * time.Millisecond
	left, err := c.Query(ctx, query)
	for d := time.Millisecond; err == nil && len(left) > 0; d = min(2*d, longest) {
		if d == longest && waiting != nil {
			waiting()
		}
		var now [][]string
		if err = clock.Sleep(ctx, d); err == nil {
			now, err = c.Query(ctx, query)
		}
		left = slices.DeleteFunc(left, func(was []string) bool {
			return !slices.ContainsFunc(now, func(is []string) bool { return is[0] == was[0] })
		})
	}
	return err
}

// IsEmpty reports whether a partition has no rows and nobody is writing any. It is false where that cannot be seen.
func (c *Conn) IsEmpty(ctx context.Context, part schema.Part) (bool, error) {
	t := &schema.Table{Postgres: &schema.Relation{OID: part.OID}}
	rows, err := c.Query(ctx, fmt.Sprintf("SET LOCAL lock_timeout = '1s'; %s; SELECT FROM ONLY %s LIMIT 1; SELECT WHERE %s::regclass <> %d::oid",
		writers(t), qualify(part.Name), Literal(qualify(part.Name)), part.OID))
	if code(err) != "" {
		return false, nil
	}
	return len(rows) == 0, err
}

const (
	// unlockedTries is how often a view is opened in the hope that nothing commits meanwhile.
	unlockedTries = 3
	// lockTries is how often a lock is awaited, for 1.5 seconds each, since writers queue up behind it.
	lockTries = 8
)

// OpenView opens a view in which the tables show exactly the transactions before the returned position.
func (c *Conn) OpenView(ctx context.Context, tables []*schema.Table) (at change.Position, err error) {
	side, err := c.Connect(ctx)
	if err != nil {
		return at, err
	}
	defer side.Close()
	const snapshot = "SELECT txid_current_snapshot()"
	open := func() (seen [][]string, err error) {
		if seen, err = c.Query(ctx, beginView+"; SET LOCAL lock_timeout = '5s';"+lockText(tables, "ACCESS SHARE")+";"+snapshot); err == nil {
			at, _, err = side.ends(ctx)
		}
		return seen, err
	}
	exact := false
	for try := 0; !exact && try < unlockedTries; try++ {
		seen, err := open()
		if err != nil {
			return at, err
		}
		// A writer whose commit lies before the position and is not in the view either still has its lock or has changed the snapshot.
		now, err := side.Query(ctx, writers(tables...)+";"+snapshot)
		if exact = err == nil && len(now) == 1 && now[0][0] == seen[0][0]; !exact {
			if err := cmp.Or(err, c.EndView(ctx)); err != nil {
				return at, err
			}
		}
	}
	if !exact {
		if err := side.lockWriters(ctx, tables); err != nil {
			return at, err
		}
		_, err = open()
		err = cmp.Or(err, side.EndView(ctx))
	}
	if err == nil {
		_, err = side.End(ctx)
	}
	return at, err
}

// lockWriters waits for the writers of the tables, and keeps new ones out until EndView.
func (c *Conn) lockWriters(ctx context.Context, tables []*schema.Table) error {
	for try := 1; ; try++ {
		err := c.Exec(ctx, "BEGIN; SET LOCAL lock_timeout = '1500ms';"+lockText(tables, "SHARE"))
		switch {
		case err == nil:
			return nil
		case code(err) == codeDenied:
			return fmt.Errorf("an exact read on a busy source needs a short lock; run GRANT UPDATE ON %s TO %s", qualify(tables[0].Name), c.account)
		case code(err) != codeLockTimeout && code(err) != "40P01" || try == lockTries:
			return fmt.Errorf("locking %s for an exact read: %w", tables[0].Name, err)
		}
		if err := cmp.Or(c.EndView(ctx), clock.Sleep(ctx, time.Duration(try)*250*time.Millisecond)); err != nil {
			return err
		}
	}
}
