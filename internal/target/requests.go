package target

import (
	"context"
	"crypto/rand"
	"fmt"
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
