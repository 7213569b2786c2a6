package target

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// RequestCopies asks a pipeline's writer, whoever and wherever that is, to copy tables again.
func RequestCopies(ctx context.Context, c *Conn, pipeline string, tables []string) error {
	rows := make([]string, len(tables))
	for i, table := range tables {
		rows[i] = fmt.Sprintf("(%s, md5('%s')::uuid, %s)", Literal(pipeline), rand.Text(), Literal(table))
	}
	return c.Exec(ctx, "INSERT INTO plumline.requests (pipeline, id, source_table) VALUES "+List(rows))
}

// A Request is one table's wish for a copy.
type Request struct{ ID, Table string }

// Requests returns the requests that the pipeline's writer has yet to take.
func Requests(ctx context.Context, c *Conn, pipeline string) ([]Request, error) {
	rows, err := c.Query(ctx, "SELECT id, source_table FROM plumline.requests WHERE pipeline = "+Literal(pipeline))
	requests := make([]Request, len(rows))
	for i, row := range rows {
		requests[i] = Request{row[0], row[1]}
	}
	return requests, err
}

// ForgetRequests removes requests that were taken.
func ForgetRequests(ctx context.Context, c *Conn, requests []Request) error {
	ids := make([]string, len(requests))
	for i, r := range requests {
		ids[i] = Literal(r.ID)
	}
	return c.Exec(ctx, "DELETE FROM plumline.requests WHERE id IN ("+List(ids)+")")
}

// LockSchemas is a statement that keeps pipelines from creating one schema at the same time.
var LockSchemas = fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, 0)", lockClass)

// Number is Row for a query whose answer is one integer.
func (c *Conn) Number(ctx context.Context, sql string) (int64, error) {
	row, err := c.Row(ctx, sql)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(row[0], 10, 64)
}

// And joins conditions, of which there may be none.
func And(conditions []string) string {
	return strings.Join(append([]string{"true"}, conditions...), " AND ")
}

// Blamed returns the ID of the table that an error is attributed to, or 0.
func Blamed(err error) int64 {
	var failed *StatementError
	if errors.As(err, &failed) {
		return failed.Table
	}
	return 0
}
