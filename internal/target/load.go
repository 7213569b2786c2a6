package target

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/gpfdist"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/value"
)

// leastPull is the size of load from which gpfdist is worth its round trip and its connections.
const leastPull = 1 << 20

// Load queues adding whole rows to a table whose columns have the rows' own types. The size, in
// bytes, only guides the choice of a way. A load by gpfdist runs at once, and so may return the
// error of a statement that was queued before it.
func (c *Conn) Load(ctx context.Context, t Table, size int64, rows Rows) error {
	if direct, err := c.holdsSameTypes(ctx, t, size); err != nil {
		return err
	} else if direct {
		origin := Quote(t.Shaping.Named(schema.RoleOrigin))
		return c.copyAfter(ctx, t.Quoted(), append([]string{origin}, t.Names()...), []byte(t.Shaping.Origin), OneByOne(rows))
	} else if t.Evaluates() {
		staged := c.Stage(t.Types(), t.Spread())
		err := c.loadStage(ctx, t, staged, size, rows)
		c.Queue(t.Insert(t.Unstamped(staged.Relation())))
		return err
	}
	if feed := c.feedFor(size); feed != nil {
		return c.pull(ctx, feed, t.Quoted(), t.Names(), t.Types(), t.asText("", rows))
	}
	return c.CopyIn(ctx, t.Quoted(), t.Names(), rows)
}

// feedFor returns nil if a load goes by COPY.
func (c *Conn) feedFor(size int64) *gpfdist.Server {
	// Outside a transaction the rows would commit before they are counted.
	if size < leastPull || !c.inTx {
		return nil
	}
	return c.feed.Load()
}

func (c *Conn) loadStage(ctx context.Context, t Table, s Staged, size int64, rows Rows) error {
	if feed := c.feedFor(size); feed != nil {
		return c.pull(ctx, feed, s.name, append([]string{"used"}, s.columns...), append([]string{"bigint"}, t.Types()...), t.asText(fmt.Sprint(s.use, "\t"), rows))
	}
	return c.Fill(ctx, s, OneByOne(rows))
}

// asText starts each line with lead.
func (t Table) asText(lead string, rows Rows) lines {
	return func(write func([]byte) error) error {
		line := []byte(lead)
		return OneByOne(rows)(func(row []byte) error {
			line = value.AppendTextRow(line[:len(lead)], t.Source.Columns, row)
			return write(line)
		})
	}
}

// OneByOne gives each row to a call of write of its own.
func OneByOne(rows Rows) Rows {
	return func(write func([]byte) error) error {
		var unfinished []byte
		err := rows(func(b []byte) error {
			continues := len(unfinished) > 0
			if continues {
				unfinished = append(unfinished, b...)
				b = unfinished
			}
			for size := rowSize(b); size > 0; size = rowSize(b) {
				if err := write(b[:size]); err != nil {
					return err
				}
				b = b[size:]
			}
			if !continues || len(b) < len(unfinished) {
				unfinished = append(unfinished[:0], b...)
			}
			return nil
		})
		if err == nil && len(unfinished) > 0 {
			return errors.New("the rows of a load end within a row")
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
