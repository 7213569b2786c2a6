package pgsource

import (
	"bufio"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// A Conn is one connection to a source. It serves one goroutine at a time.
type Conn struct {
	*Server
	pg     *pgconn.PgConn
	buffer *bufio.Reader
}

// Close ends the connection, and any transaction on it.
func (c *Conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx)
}

// Closed reports whether the connection has ended, as it does when a statement is given up.
func (c *Conn) Closed() bool { return c.pg.IsClosed() }

func (c *Conn) inTransaction() bool { return c.pg.TxStatus() != 'I' }

// Exec runs statements, which are one transaction unless they say otherwise.
func (c *Conn) Exec(ctx context.Context, sql string) error {
	return c.classify(ctx, c.pg.Exec(ctx, sql).Close())
}

// Query returns the rows of all statements as text, with "" for NULL.
func (c *Conn) Query(ctx context.Context, sql string) ([][]string, error) {
	var rows [][]string
	results := c.pg.Exec(ctx, sql)
	for results.NextResult() {
		for result := results.ResultReader(); result.NextRow(); {
			row := make([]string, len(result.Values()))
			for i, v := range result.Values() {
				row[i] = string(v)
			}
			rows = append(rows, row)
		}
	}
	return rows, c.classify(ctx, results.Close())
}

// promptly is how long the server may take over a statement that waits for nothing.
const promptly = 30 * time.Second

// row returns the first row of such a statement, and so notices a link that has gone silent.
func (c *Conn) row(ctx context.Context, sql string) ([]string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, promptly, source.Interrupted(fmt.Errorf("source %s: no answer for %s", c.Address, promptly)))
	defer cancel()
	rows, err := c.Query(ctx, sql)
	if err != nil {
		return nil, err
	} else if len(rows) == 0 {
		return nil, fmt.Errorf("source %s gave no row for %.60q", c.Address, sql)
	}
	return rows[0], nil
}

// AsUser restores the settings by which a user's own SQL is read.
func (c *Conn) AsUser(ctx context.Context) error {
	return c.Exec(ctx, "RESET search_path; RESET TimeZone; RESET row_security")
}

// Active counts the statements that the server is running, as far as the account may see them.
func (c *Conn) Active(ctx context.Context) (int64, error) {
	row, err := c.row(ctx, "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND backend_type = 'client backend'")
	if err != nil {
		return 0, err
	}
	return number(row[0]), nil
}

// Hosts reports whether a process with the application name is connected to this database.
func (c *Conn) Hosts(ctx context.Context, pid int64, application string) (bool, error) {
	rows, err := c.Query(ctx, fmt.Sprintf("SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid = %d AND application_name = %s", pid, Literal(application)))
	return len(rows) > 0, err
}

// Quote makes an identifier of a name.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func qualify(n schema.Name) string { return Quote(n.Database) + "." + Quote(n.Table) }

// Literal makes a string constant of text.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func oid(text string) uint32 { return uint32(number(text)) }

// numbers reads a list that has spaces between its items.
func numbers[N int | uint32](text string) (list []N) {
	for item := range strings.FieldsSeq(text) {
		list = append(list, N(number(item)))
	}
	return list
}

func oidArray(oids []uint32) string {
	return "'{" + strings.ReplaceAll(strings.Trim(fmt.Sprint(oids), "[]"), " ", ",") + "}'::oid[]"
}
