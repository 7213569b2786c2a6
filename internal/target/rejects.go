package target

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/plumline/plumline/internal/change"
)

// IsUsersConstraint reports whether the server refused a row by a rule other than the table's key.
func IsUsersConstraint(err error) bool {
	var pg *pgconn.PgError
	return errors.As(err, &pg) && !strings.Contains(pg.Message, indexPrefix) && !strings.Contains(pg.Message, `_pkey"`)
}

// ColumnsOf names the columns of the constraint or index that an error speaks of.
func (c *Conn) ColumnsOf(ctx context.Context, t Table, cause error) ([]string, error) {
	var pg *pgconn.PgError
	if !errors.As(cause, &pg) || pg.Code[:2] != "23" {
		return nil, nil
	}
	// Errors from Greenplum's segments have the names in their message only.
	rows, err := c.Query(ctx, fmt.Sprintf(`SELECT attname FROM pg_attribute WHERE attrelid = %s AND attnum > 0 AND (
		strpos(%s, 'column "' || attname || '"') > 0
		OR attnum IN (SELECT unnest(conkey) FROM pg_constraint WHERE conrelid = %[1]s AND strpos(%[2]s, '"' || conname || '"') > 0)
		OR attnum IN (SELECT unnest(indkey::int2[]) FROM pg_index JOIN pg_class c ON c.oid = indexrelid
			WHERE indrelid = %[1]s AND strpos(%[2]s, '"' || relname || '"') > 0)) ORDER BY attnum`, t.regclass(), Literal(pg.Message)))
	var names []string
	for _, row := range rows {
		names = append(names, row[0])
	}
	return names, err
}

// CountRejects returns how many of a table's rows are among the rejects.
func (l *Ledger) CountRejects(ctx context.Context, c *Conn, table int64) (int64, error) {
	return c.Number(ctx, fmt.Sprintf("SELECT count(*) FROM plumline.rejects WHERE pipeline = %s AND table_id = %d", l.name, table))
}

// KeepReject queues adding a query's row to the rejects, unless it is there already.
func (l *Ledger) KeepReject(c *Conn, table *change.TableState, query, key, column, cause string) {
	c.Use(Freely)
	c.Queuef(`INSERT INTO plumline.rejects (pipeline, table_id, source_table, row_key, target_column, cause, rejected_row)
		SELECT %s, %d, %s, %s, %s, %s, row_to_json(q) FROM (%s) q WHERE row_to_json(q)::text NOT IN (
			SELECT rejected_row::text FROM plumline.rejects WHERE pipeline = %[1]s AND table_id = %[2]d)`,
		l.name, table.ID, Literal(table.Name.String()), Literal(key), Literal(column), Literal(cause), query)
}
