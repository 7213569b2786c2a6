package snapshot

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/value"
)

const (
	writeSize = 256 << 10
	// maxViewTime is how long a chunk goes on reading for a slow sink.
	maxViewTime = time.Minute
)

var (
	errCut    = errors.New("the chunk ends here")
	errUnread = errors.New("the sink reported success without taking all rows")
)

// buffer has room for a last row beyond writeSize.
type buffer [writeSize + 16<<10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// Load stores the rows, and the record of their chunk, in one transaction.
type Load func(ctx context.Context, rows *Rows) error

// Rows is one query's result, not yet read. It is valid until its Load returns.
type Rows struct {
	table   *schema.Table
	planned plan
	connect func(context.Context) (*source.Conn, error)
	query   func(list string) string
	// With a key, a chunk that passes maxBytes or another limit is cut short.
	key      *key
	maxBytes int64
	// loose says that the result may have other types than the table.
	loose bool

	result
}

// result is what one call of Each found.
type result struct {
	count, bytes int64
	altered      alterations
	// cut is the key of the first row that was left out, if any.
	cut      bound
	complete bool
}

// ReadView loads the rows of the table that meet the condition, or all if it is empty, by one SELECT
// on a connection whose transaction the caller controls. An error from the sink in the middle of the
// rows closes that connection.
func ReadView(ctx context.Context, view *source.Conn, t *schema.Table, where string, load Load) error {
	if where != "" {
		where = " WHERE " + where
	}
	rows := &Rows{
		table: t, planned: plan{Chunk: change.Chunk{Order: []int{0}}},
		connect: func(context.Context) (*source.Conn, error) { return view, nil },
		query:   func(list string) string { return "SELECT " + list + " FROM " + source.QuoteTable(t.Name) + where },
	}
	if err := rows.feed(ctx, load); err != nil {
		return fmt.Errorf("reading %s: %w", t.Name, err)
	}
	return nil
}

func (r *Rows) feed(ctx context.Context, load Load) error {
	if err := load(ctx, r); err != nil || r.complete {
		return err
	}
	return errUnread
}

// Each runs the query and calls write with whole change.Row tuples, about 256 KiB at a time, in a
// buffer that it then reuses. Another call starts afresh.
func (r *Rows) Each(ctx context.Context, write func(rows []byte) error) error {
	r.result = result{}
	conn, err := r.connect(ctx)
	if err != nil {
		return err
	}
	codec, err := value.NewCodec(ctx, r.table, conn.Server().Charsets)
	if err != nil {
		return err
	}
	memory := buffers.Get().(*buffer)
	defer buffers.Put(memory)
	out, started, overdue := memory[:0], time.Now(), false
	flush := func() error {
		r.altered.add(codec.TakeAltered())
		r.bytes += int64(len(out))
		err := write(out)
		out, overdue = memory[:0], time.Since(started) > maxViewTime || r.altered.large()
		return err
	}
	var conform func([]byte) ([]byte, error)
	err = conn.Rows(ctx, r.query(codec.SelectList()), func(packet []byte) (err error) {
		if r.loose && r.count == 0 {
			conform, err = conn.Conformer(r.table.Columns)
		}
		if conform != nil {
			packet, err = conform(packet)
		}
		if err != nil {
			return err
		}
		if r.key != nil && r.count >= 2 && (overdue || r.bytes+int64(len(out)) > r.maxBytes) {
			if err := r.cutAt(conn, packet); err != nil {
				return err
			}
		}
		if out, err = codec.AppendResultRow(out, packet); err != nil {
			return err
		}
		if r.count++; len(out) >= writeSize {
			return flush()
		}
		return nil
	})
	if errors.Is(err, errCut) {
		err = nil
	}
	if err == nil && len(out) > 0 {
		err = flush()
	}
	r.complete = err == nil
	return err
}

// cutAt ends the chunk before this row, if its key can be a bound.
func (r *Rows) cutAt(conn *source.Conn, packet []byte) error {
	cells, err := conn.Cells(packet)
	if err != nil {
		return err
	}
	if r.cut = r.key.boundOfRow(cells); r.cut != nil {
		return errCut
	}
	return nil
}

// Conn returns the connection that Each will use.
func (r *Rows) Conn(ctx context.Context) (*source.Conn, error) { return r.connect(ctx) }

// Chunk returns the key range that Each read. Before Each, the range may reach further.
func (r *Rows) Chunk() change.Chunk {
	chunk := r.planned.Chunk
	if r.cut != nil {
		chunk.To = r.cut
	}
	return chunk
}

// Count returns the number of rows that Each wrote.
func (r *Rows) Count() int64 { return r.count }

// Bytes returns the size of the rows that Each wrote.
func (r *Rows) Bytes() int64 { return r.bytes }

// Altered returns the values that Each could not pass on as they were. A read that cannot be cut
// short keeps 16 MiB of them; it only counts the rest, for each column, as it does zero dates.
func (r *Rows) Altered() []change.Alteration { return r.altered.all() }
