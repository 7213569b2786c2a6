package verify

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/target"
)

var (
	seed         = maphash.MakeSeed()
	errMalformed = errors.New("the source sent a row of another shape than was asked for")
)

// A comparison is one attempt at one table.
type comparison struct {
	*run
	*table
	mirror  target.Table
	columns []column
	// key holds places in columns. It is empty for a keyless table.
	key    []int
	report *TableReport
}

func newComparison(r *run, t *table, report *TableReport) *comparison {
	definition, d := t.state.Definition, t.state.Destination
	c := &comparison{run: r, table: t, mirror: target.Table{Destination: d, Source: definition}, key: d.Key, report: report}
	for i, mirror := range d.Columns {
		c.columns = append(c.columns, newColumn(&definition.Columns[i], mirror, slices.Contains(d.Key, i)))
	}
	return c
}

// A row is a sequence of rendered values, each led by its length plus one, or by zero for NULL.
type row []byte

func (r row) append(v []byte) row {
	if v == nil {
		return append(r, 0)
	}
	return append(binary.AppendUvarint(r, uint64(len(v))+1), v...)
}

func (r row) next() (v []byte, rest row) {
	size, n := binary.Uvarint(r)
	if r = r[n:]; size == 0 {
		return nil, r
	}
	return r[:size-1], r[size-1:]
}

// A visitor takes each row with its hash and its key, which in a keyless table is the hash again.
// The slices are valid during the call only.
type visitor func(key, values row, hash uint64) error

// A rowBuilder finishes one side's values and passes on whole rows.
type rowBuilder struct {
	*comparison
	side    side
	visit   visitor
	rows    int64
	scratch []byte
	values  row
	keyed   row
	starts  []int // of each value in values, and of the end
}

func (b *rowBuilder) add(place int, v []byte) {
	if finish := b.columns[place].renderings[b.side].finish; finish != nil && v != nil {
		v = finish(b.scratch, v)
	}
	b.values = b.values.append(v)
	b.starts[place+1] = len(b.values)
}

func (b *rowBuilder) end() error {
	hash, key, values := maphash.Bytes(seed, b.values), b.keyed[:0], b.values
	for _, place := range b.key {
		key = append(key, values[b.starts[place]:b.starts[place+1]]...)
	}
	if len(b.key) == 0 {
		key = le.AppendUint64(key, hash)
	}
	b.keyed, b.values = key, values[:0]
	b.rows++
	return b.visit(key, values, hash)
}

// read visits the rows of one side that meet the condition, or all if it is empty, and counts them.
func (c *comparison) read(ctx context.Context, on side, condition string, visit visitor) (int64, error) {
	b := &rowBuilder{comparison: c, side: on, visit: visit, scratch: make([]byte, 0, 16<<10), starts: make([]int, len(c.columns)+1)}
	list := make([]string, len(c.columns))
	for i := range c.columns {
		list[i] = c.columns[i].renderings[on].sql
	}
	query := "SELECT " + strings.Join(list, ", ") + " FROM " + [...]string{source.QuoteTable(c.name), c.mirror.Quoted()}[on]
	if condition != "" {
		query += " WHERE " + condition
	}
	if on == onTarget {
		err := c.targets.with(ctx, func(conn *target.Conn) error { return conn.CopyOut(ctx, query, b.takeTuple) })
		return b.rows, err
	}
	err := c.sources.with(ctx, func(conn *source.Conn) error { return conn.Rows(ctx, query, b.takePacket) })
	if err != nil {
		return 0, err
	}
	return b.rows, c.rest(ctx, b.rows)
}

func (b *rowBuilder) takeTuple(tuple change.Row) error {
	rest := []byte(tuple[2:])
	for i := range b.columns {
		var field change.Field
		if field, rest = change.NextField(rest); field.IsNull() {
			b.add(i, nil)
		} else {
			b.add(i, field.Value())
		}
	}
	return b.end()
}

// takePacket reads a row of the binary protocol: a header byte, a NULL bitmap whose first two bits
// are unused, and the values.
func (b *rowBuilder) takePacket(packet []byte) error {
	const firstBit = 8 + 2
	start := (firstBit + len(b.columns) + 7) / 8
	if len(packet) < start {
		return errMalformed
	}
	rest := packet[start:]
	for i := range b.columns {
		if bit := firstBit + i; packet[bit/8]&(1<<(bit%8)) != 0 {
			b.add(i, nil)
			continue
		}
		size := uint64(8)
		if !b.columns[i].renderings[onSource].word {
			size, rest = cutLength(rest)
		}
		if size > uint64(len(rest)) {
			return errMalformed
		}
		b.add(i, rest[:size])
		rest = rest[size:]
	}
	if len(rest) > 0 {
		return errMalformed
	}
	return b.end()
}

// cutLength splits off a length of the source's protocol. One that is cut short exceeds the rest.
func cutLength(b []byte) (size uint64, rest []byte) {
	if len(b) == 0 {
		return 1, nil
	}
	if b[0] < 0xfc {
		return uint64(b[0]), b[1:]
	}
	width := [...]int{2, 3, 8, 8}[b[0]-0xfc]
	if len(b) <= width {
		return 1, nil
	}
	var word [8]byte
	copy(word[:], b[1:1+width])
	return le.Uint64(word[:]), b[1+width:]
}
