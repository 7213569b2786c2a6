package target

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/plumline/plumline/internal/change"
)

// Rows produces whole change.Row tuples, in pieces of any size, by calling write.
type Rows func(write func(rows []byte) error) error

const (
	copyBuffer  = 256 << 10
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
)

// CopyIn queues a binary COPY of rows into the quoted columns of a table.
func (c *Conn) CopyIn(ctx context.Context, table string, columns []string, rows Rows) error {
	return c.copyIn(ctx, "COPY "+table+" ("+strings.Join(columns, ", ")+") FROM STDIN (FORMAT binary)", copyHeader, copyTrailer, rows)
}

func (c *Conn) copyIn(ctx context.Context, statement, header, trailer string, rows Rows) error {
	if len(c.awaiting) >= maxAwaiting {
		if err := c.Sync(ctx); err != nil {
			return err
		}
	}
	defer c.watch(ctx)()
	c.Queue(statement)

	var start int
	open := func() { start, c.out = len(c.out), append(c.out, 'd', 0, 0, 0, 0) }
	seal := func() { binary.BigEndian.PutUint32(c.out[start+1:], uint32(len(c.out)-start-1)) }
	open()
	c.out = append(c.out, header...)
	err := rows(func(b []byte) error {
		for len(c.out)+len(b) > copyBuffer {
			n := max(0, copyBuffer-len(c.out))
			c.out, b = append(c.out, b[:n]...), b[n:]
			seal()
			if err := c.flush(ctx); err != nil {
				return err
			}
			open()
		}
		c.out = append(c.out, b...)
		return nil
	})
	if errors.Is(err, errLost) || ctx.Err() != nil {
		return c.lost(ctx, err)
	}
	if err != nil {
		// CopyFail: the rows so far must not count as the whole.
		c.out = append(c.out[:start], 'f', 0, 0, 0, 5, 0)
		return err
	}
	c.out = append(c.out, trailer...)
	seal()
	c.out = append(c.out, 'c', 0, 0, 0, 4)
	return nil
}

// copyAfter is CopyIn for rows that come one at a time, and lack the first column, which has one value in all.
func (c *Conn) copyAfter(ctx context.Context, table string, columns []string, first []byte, rows Rows) error {
	lead := change.AppendValue(change.AppendCount(nil, len(columns)), first)
	return c.CopyIn(ctx, table, columns, func(write func([]byte) error) error {
		return rows(func(row []byte) error {
			if err := write(lead); err != nil {
				return err
			}
			return write(row[2:])
		})
	})
}

// CopyOut runs a query now and passes on each row, which is valid during the call only.
func (c *Conn) CopyOut(ctx context.Context, query string, row func(change.Row) error) error {
	skip := len(copyHeader)
	c.queue("COPY ("+query+") TO STDOUT (FORMAT binary)", answer{data: func(b []byte) error {
		// The server sends one row in each message, the first with the header before it.
		b, skip = b[skip:], 0
		if len(b) == 0 || string(b) == copyTrailer {
			return nil
		}
		return row(b)
	}})
	return c.Sync(ctx)
}
