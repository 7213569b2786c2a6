package target

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/value"
)

// leastPull is the size of load from which gpfdist is worth its round trip and its connections.
const leastPull = 1 << 20

// Load queues adding whole rows to a table whose columns have the rows' own types. The size, in
// bytes, only guides the choice of a way. A load by gpfdist runs at once, and so may return the
// error of a statement that was queued before it.
func (c *Conn) Load(ctx context.Context, t Table, size int64, rows Rows) error {
	// Outside a transaction the rows would commit before they are counted.
	if feed := c.feed.Load(); feed != nil && size >= leastPull && c.inTx {
		return c.pull(ctx, feed, t.Quoted(), t.Names(), t.Types(), t.asText(rows))
	}
	return c.CopyIn(ctx, t.Quoted(), t.Names(), rows)
}

func (t Table) asText(rows Rows) lines {
	return func(write func([]byte) error) error {
		var unfinished, line []byte
		err := rows(func(b []byte) error {
			continues := len(unfinished) > 0
			if continues {
				unfinished = append(unfinished, b...)
				b = unfinished
			}
			for size := rowSize(b); size > 0; size = rowSize(b) {
				line, b = value.AppendTextRow(line[:0], t.Source.Columns, b[:size]), b[size:]
				if err := write(line); err != nil {
					return err
				}
			}
			if !continues || len(b) < len(unfinished) {
				unfinished = append(unfinished[:0], b...)
			}
			return nil
		})
		if err == nil && len(unfinished) > 0 {
			return errors.New("the rows for " + t.String() + " end within a row")
		}
		return err
	}
}

// rowSize returns the length of the row that b starts with, or 0 if b has only part of it.
func rowSize(b []byte) int {
	size := 2
	if len(b) < size {
		return 0
	}
	for range change.Row(b).Count() {
		if len(b) < size+4 {
			return 0
		}
		size += 4 + max(0, int(int32(binary.BigEndian.Uint32(b[size:]))))
	}
	if len(b) < size {
		return 0
	}
	return size
}
