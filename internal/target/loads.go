package target

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/plumline/plumline/internal/schema"
)

// Customary makes a user's SQL, triggers and defaults see the role's own search path and time zone,
// and then runs the user's statements.
func (c *Conn) Customary(ctx context.Context, statements []string) error {
	c.Queue("RESET search_path; RESET TimeZone")
	for _, sql := range statements {
		c.Queue(sql)
	}
	return c.Exec(ctx, "SET client_encoding = 'UTF8'; SET standard_conforming_strings = on")
}

// ExecOwn runs a user's SQL within the open transaction, which it must not end.
func (c *Conn) ExecOwn(ctx context.Context, sql string) error {
	if err := c.Exec(ctx, sql); err != nil || c.pg.TxStatus() == 'T' {
		return err
	}
	return errors.New("the statement ended the load's transaction, and what came before it may be committed; leave COMMIT and ROLLBACK out")
}

// LockLoads waits until no other load of a table of that name is under way.
func (c *Conn) LockLoads(ctx context.Context, table string) error {
	return c.Exec(ctx, fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, hashtext(%s))", lockClass+1, Literal(table)))
}

// Searched returns the schema in which the search path finds a table, or "".
func (c *Conn) Searched(ctx context.Context, table string) (string, error) {
	rows, err := c.Query(ctx, `SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relname = `+Literal(table)+` AND pg_table_is_visible(c.oid) AND nspname <> 'pg_catalog'`)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

// An Existing is a table that a load finds.
type Existing struct {
	Columns []schema.StoredColumn
	// Keys holds the columns of each unique index on plain columns, the primary key first.
	Keys [][]string
	// Cascades names a table whose rows change when some are deleted from this one.
	Cascades string
	// Pipeline names the pipeline that keeps the table a copy of a source's.
	Pipeline string
	// Copyable is false where CanLoad would be.
	Copyable bool
}

// Inspect reads a table from the catalog. It returns nil if there is none.
func (c *Conn) Inspect(ctx context.Context, t Table) (*Existing, error) {
	if exists, err := c.Exists(ctx, t.Schema, t.Table); err != nil || !exists {
		return nil, err
	}
	generated := "false"
	if c.Version >= 120000 {
		generated = "attgenerated <> ''"
	}
	columns, err := c.Query(ctx, `SELECT attnum, attname, CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END,
		`+generated+` FROM pg_attribute JOIN pg_type y ON y.oid = atttypid WHERE attrelid = `+t.regclass()+` AND attnum > 0 AND NOT attisdropped ORDER BY attnum`)
	if err != nil {
		return nil, err
	}
	e, names := &Existing{Columns: []schema.StoredColumn{}}, map[string]string{}
	for _, row := range columns {
		e.Columns, names[row[0]] = append(e.Columns, schema.StoredColumn{Name: row[1], Type: row[2], Generated: row[3] == "t"}), row[1]
	}
	parts := "indnatts"
	if c.Version >= 110000 {
		parts = "indnkeyatts"
	}
	keys, err := c.Query(ctx, `SELECT array_to_string((string_to_array(indkey::text, ' '))[1:`+parts+`], ' ') FROM pg_index WHERE indrelid = `+t.regclass()+`
		AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL ORDER BY indisprimary DESC, indexrelid`)
	if err != nil {
		return nil, err
	}
	for _, row := range keys {
		key := strings.Fields(row[0])
		for i, number := range key {
			key[i] = names[number]
		}
		e.Keys = append(e.Keys, key)
	}
	row, err := c.Row(ctx, fmt.Sprintf(`SELECT (SELECT min(conrelid::regclass::text) FROM pg_constraint WHERE confrelid = %s AND conrelid <> confrelid AND confdeltype IN ('c', 'n', 'd')),
		EXISTS (SELECT 1 FROM pg_inherits WHERE inhparent = %[1]s) AND EXISTS (SELECT 1 FROM pg_attribute WHERE attrelid = %[1]s AND attisdropped),
		EXISTS (SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = 'plumline' AND relname = 'tables')`, t.regclass()))
	if err != nil {
		return nil, err
	}
	if e.Copyable = row[1] == "f" || !c.Greenplum || c.declarative(); !c.Greenplum { // which enforces no foreign keys
		e.Cascades = row[0]
	}
	if row[2] == "t" {
		row, err = c.Row(ctx, fmt.Sprintf("SELECT min(pipeline) FROM plumline.tables WHERE target_schema = %s AND target_table = %s AND state <> 'skipped'", Literal(t.Schema), Literal(t.Table)))
		if err != nil {
			return nil, err
		}
		e.Pipeline = row[0]
	}
	return e, nil
}

// Segments counts Greenplum's segments. Any other server is one.
func (c *Conn) Segments(ctx context.Context) (int64, error) {
	if !c.Greenplum {
		return 1, nil
	}
	return c.Number(ctx, "SELECT count(*) FROM gp_segment_configuration WHERE role = 'p' AND content >= 0")
}

// Pulls reports whether a load of so many bytes would go by gpfdist, and so as text.
func (c *Conn) Pulls(size int64) bool { return c.feedFor(size) != nil }

// LoadText is Load for a table whose columns have other types, which are given. The rows are lines
// of COPY's text format.
func (c *Conn) LoadText(ctx context.Context, table string, columns, types []string, size int64, rows func(write func(line []byte) error) error) error {
	if feed := c.feedFor(size); feed != nil {
		return c.pull(ctx, feed, table, columns, types, rows)
	}
	return c.copyIn(ctx, "COPY "+table+" ("+List(columns)+") FROM STDIN", "", "", rows)
}

// Supersede drops a table and puts another in its place, with the old one's views and grants.
func (c *Conn) Supersede(ctx context.Context, old, fresh Table) error {
	access, err := c.saveAccess(ctx, old.regclass())
	if err != nil {
		return err
	}
	return c.Politely(ctx, Forever, func() error {
		c.Queue("LOCK TABLE " + old.Quoted())
		return c.withoutViews(ctx, old, nil, func() error {
			c.Queue("DROP TABLE " + old.Quoted())
			c.Move(fresh.Destination, old.Destination)
			return c.restoreAccess(ctx, old.Quoted(), "TABLE", access)
		})
	})
}

// WorkName returns a name for a table that will take another's place.
func WorkName() string { return "_plumline_loading" + randomSuffix() }

var faultyColumn = regexp.MustCompile(`(?:^null value in column "(.*?)"|^(?:COPY|External table) .*?, line .*?, column (.*?)(?:: "|$))`)

// Refusal reports whether an error is the fault of some row. It gives the column if the server named
// one, and the server's whole message, which may quote the value.
func Refusal(err error) (column, message string, ok bool) {
	pg, answered := errors.AsType[*pgconn.PgError](err)
	if class := Classify(err); !answered || class != Rejected && class != Duplicate {
		return "", "", false
	}
	message, _, _ = strings.Cut(pg.Message, " (seg")
	for _, text := range []string{pg.Message, pg.Where} {
		if match := faultyColumn.FindStringSubmatch(text); match != nil {
			column = match[1] + match[2]
		}
	}
	return column, strings.TrimSpace(message), true
}
