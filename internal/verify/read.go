package verify

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/maphash"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
)

var seed = maphash.MakeSeed()

// A comparison is one attempt at one table.
type comparison struct {
	*run
	*table
	mirror target.Table
	// columns are the mirrored ones, and then those that the target computes.
	columns []column
	// key holds places in columns. It is empty for a keyless table.
	key []int
	// converted are the places of the columns that are needed as the daemon would send them.
	converted []int
	// evaluated has those columns, and the rules that the target evaluates. It is nil if there are none.
	evaluated *schema.Destination
	// locator is nil unless the key is masked.
	locator *comparison
	report  *TableReport
}

func newComparison(r *run, t *table, mirror *schema.Destination, report *TableReport) *comparison {
	c := &comparison{run: r, table: t, mirror: target.Table{Destination: mirror, Source: t.definition}, key: mirror.Key, report: report}
	for i := range mirror.Columns {
		c.columns = append(c.columns, newColumn(c.mirror, i))
	}
	report.Notes = c.caveats()
	c.planEvaluation()
	return c
}

func (c *comparison) mirrored() int { return len(c.mirror.Columns) }

// indexed reports whether the target has an index on the key.
func (c *comparison) indexed() bool {
	return c.mirror.Unique() || c.mirror.Shared() && !c.mirror.Adopted && c.mirror.Layout.Storage == "" && len(c.key) > 0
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

// A visitor takes each row with its hash and its key, which in a keyless table is a hash of the
// mirrored values. The slices are valid during the call only. A source row that the filter keeps
// out has no values and the hash 0, and is visited only as a suspect or where the target ignores deletes.
type visitor func(key, values row, hash uint64) error

// A request says which rows of one side to visit.
type request struct {
	side side
	// condition is empty for all rows.
	condition string
	// marked asks for the target's rows that are marked as deleted, in place of the others.
	marked bool
	// only, unless nil, spares rows with other keys the evaluation.
	only  map[string]int
	visit visitor
}

// A rowBuilder finishes one side's values and passes on whole rows.
type rowBuilder struct {
	*comparison
	request
	// cells are the next row's values as the server sent them, and fields its converted columns.
	cells  [][]byte
	fields []change.Field
	// maskers has one for each column that is masked here.
	maskers []*value.Masker
	// batch is nil if rows need no evaluation.
	batch *batch

	seen, visited   int64
	scratch, masked []byte
	values, keyed   row
	starts          []int // of each value in values, and of the end
}

func (b *rowBuilder) end() error {
	values := b.values[:0]
	for i, v := range b.cells {
		r := &b.columns[i].renderings[b.side]
		if r.finish != nil && v != nil {
			v = r.finish(b.scratch, v)
		}
		if r.masks && v != nil {
			b.masked = b.maskers[i].Append(b.masked[:0], v)
			v = change.Field(b.masked).Value()
		}
		values = values.append(v)
		b.starts[i+1] = len(values)
	}
	key := b.keyed[:0]
	for _, place := range b.key {
		key = append(key, values[b.starts[place]:b.starts[place+1]]...)
	}
	if len(b.key) == 0 {
		key = le.AppendUint64(key, maphash.Bytes(seed, values[:b.starts[b.mirrored()]]))
	}
	b.keyed, b.values = key, values
	b.seen++
	if _, wanted := b.only[string(key)]; !wanted && b.only != nil {
		return nil
	}
	if b.batch != nil {
		return b.batch.add(key, values, b.fields)
	}
	return b.pass(key, values)
}

func (b *rowBuilder) pass(key, values row) error {
	b.visited++
	return b.visit(key, values, maphash.Bytes(seed, values))
}

// read visits the rows that were asked for, and counts them.
func (c *comparison) read(ctx context.Context, r request) (int64, error) {
	b := &rowBuilder{comparison: c, request: r, scratch: make([]byte, 0, 16<<10), starts: make([]int, len(c.columns)+1)}
	read := b.readSource
	if r.side == onTarget {
		read = b.readTarget
	}
	err := read(ctx)
	return b.visited, err
}

func (b *rowBuilder) readSource(ctx context.Context) (err error) {
	b.cells, b.maskers = make([][]byte, b.mirrored()), make([]*value.Masker, b.mirrored())
	for i := range b.maskers {
		if b.maskers[i], err = value.NewMasker(b.columns[i].Mask); err != nil {
			return tableError{fmt.Errorf("column %s: %w", b.columns[i].Name, err)}
		}
	}
	if b.evaluated != nil {
		b.batch = newBatch(ctx, b)
		defer b.batch.release()
	}
	if err = b.from.rows(ctx, b, b.condition); err == nil && b.batch != nil {
		err = b.batch.evaluate()
	}
	if err != nil {
		return err
	}
	return b.rest(ctx, b.seen)
}

func (b *rowBuilder) readTarget(ctx context.Context) error {
	b.cells = make([][]byte, len(b.columns))
	list := make([]string, len(b.columns))
	for i := range b.columns {
		list[i] = b.columns[i].renderings[onTarget].sql
	}
	present := b.mirror.Unmarked()
	if b.marked {
		present = "NOT " + present
	}
	query := fmt.Sprintf("SELECT %s FROM %s t WHERE %s AND %s AND (%s)", target.List(list), b.mirror.Quoted(), b.mirror.Mine(), present, cmp.Or(b.condition, "true"))
	return b.targets.with(ctx, func(conn *target.Conn) error { return conn.CopyOut(ctx, query, b.takeTuple) })
}

func (b *rowBuilder) takeTuple(tuple change.Row) error {
	rest := []byte(tuple[2:])
	for i := range b.cells {
		var field change.Field
		field, rest = change.NextField(rest)
		b.cells[i] = valueOf(field)
	}
	return b.end()
}

func valueOf(f change.Field) []byte {
	if f.IsNull() {
		return nil
	}
	return f.Value()
}

func where(condition string) string {
	if condition == "" {
		return ""
	}
	return " WHERE " + condition
}
