package pgsource

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/value"
)

// Relation returns a table's name for a FROM clause. A table that inherits from it is one of its own.
func Relation(t *schema.Table) string {
	if t.Postgres.Partitioned {
		return qualify(t.Name)
	}
	return "ONLY " + qualify(t.Name)
}

func attributeOf(t *schema.Table, c *schema.Column) *schema.Attribute {
	return &t.Postgres.Attributes[slices.IndexFunc(t.Plain().Columns, func(o schema.Column) bool { return o.Name == c.Name })]
}

// printed gives a value's text as the WAL has it. A cast to text differs for some types, and IS NULL
// holds for a composite value whose fields all are.
func printed(expression string) string {
	return fmt.Sprintf("CASE WHEN num_nulls(%s) = 0 THEN concat(%[1]s) END", expression)
}

// SelectList returns, for each column, an expression that has the target's type before any mask.
func SelectList(t *schema.Table) []string {
	list := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		c.Mask, list[i] = schema.Mask{}, Quote(c.Name)
		if typ := value.TargetType(&c); typ != c.Type || attributeOf(t, &c).Printed {
			list[i] = printed(list[i]) + "::" + typ
		}
	}
	return list
}

// A Selection chooses rows by SQL. An empty From is the table itself.
type Selection struct{ From, Where string }

const (
	writeSize   = 256 << 10
	copyHeader  = len("PGCOPY\n\xff\r\n\x00") + 8
	copyTrailer = "\xff\xff"
)

// buffer has room for a last row beyond writeSize.
type buffer [writeSize + 16<<10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// Read calls write with whole change.Row tuples of a shaped definition, about 256 KiB at a time, in a
// buffer that it then reuses. An error from write closes the connection.
func (c *Conn) Read(ctx context.Context, t *schema.Table, s Selection, write func(rows []byte) error) (count int64, err error) {
	r := &Rows{conn: c, table: t, selection: s}
	err = r.Each(ctx, write)
	return r.count, err
}

// Rows is one query's result, not yet read.
type Rows struct {
	conn      *Conn
	table     *schema.Table
	selection Selection
	chunk     change.Chunk
	count     int64
}

// Rows returns those of a table that a Match chooses.
func (c *Conn) Rows(t *schema.Table, m change.Match) (*Rows, error) {
	where, err := c.Matching(t, m)
	return &Rows{conn: c, table: t, selection: Selection{Where: where}}, err
}

// Each is as Conn.Read.
func (r *Rows) Each(ctx context.Context, write func(rows []byte) error) error {
	c, t := r.conn, r.table
	screen, err := value.NewScreen(t, c.Version, c.Target)
	if err != nil {
		return err
	}
	query := "SELECT " + strings.Join(SelectList(t), ", ") + " FROM " + r.selection.From
	if r.selection.From == "" {
		query += Relation(t)
	}
	if r.selection.Where != "" {
		query += " WHERE " + r.selection.Where
	}
	memory := buffers.Get().(*buffer)
	defer buffers.Put(memory)
	w := &copyWriter{out: memory[:0], memory: memory, skip: copyHeader, count: &r.count, screen: screen, write: write}
	r.count = 0
	_, err = c.pg.CopyTo(ctx, w, "COPY ("+query+"\n) TO STDOUT (FORMAT binary)")
	if err = cmp.Or(w.err, c.classify(ctx, err)); err == nil && len(w.out) > 0 {
		err = write(w.out)
	}
	return err
}

// Count returns the number of rows that Each has read.
func (r *Rows) Count() int64 { return r.count }

// Chunk returns the part of its table that the rows are.
func (r *Rows) Chunk() change.Chunk { return r.chunk }

// Altered returns nothing, since every value arrives as it is or not at all.
func (*Rows) Altered() []change.Alteration { return nil }

// A copyWriter gathers the messages of a COPY. Each has one row, the first with the header before it.
type copyWriter struct {
	out    []byte
	memory *buffer
	skip   int
	count  *int64
	screen *value.Screen
	write  func([]byte) error
	err    error
}

func (w *copyWriter) Write(message []byte) (int, error) {
	row := message[w.skip:]
	if w.skip = 0; string(row) == copyTrailer {
		return len(message), nil
	}
	if *w.count++; w.screen == nil {
		w.out = append(w.out, row...)
	} else {
		w.out, w.err = w.screen.Append(w.out, row)
	}
	if len(w.out) >= writeSize {
		w.out, w.err = w.memory[:0], w.write(w.out)
	}
	return len(message), w.err
}

// Matching returns the condition for the rows of a Match, or change.ErrUnmatchable.
func (*Conn) Matching(t *schema.Table, m change.Match) (string, error) {
	if len(m.Places) == 0 {
		return "", nil
	}
	var terms [][]byte
	for _, tuple := range m.Tuples {
		var term []byte
		for i, place := range m.Places {
			column := &t.Columns[place]
			if column.Masked() {
				return "", change.ErrUnmatchable
			}
			name := Quote(column.Name)
			if !builtIn(t, column) {
				name = printed(name)
			}
			if term = append(term, " AND "+name...); tuple[i].IsNull() {
				term = append(term, " IS NULL"...)
			} else {
				term = append(term, " = "+Literal(string(value.AppendText(nil, column, tuple[i])))...)
			}
		}
		terms = append(terms, term[len(" AND "):])
	}
	return "(" + cmp.Or(string(bytes.Join(terms, []byte(" OR "))), "false") + ")", nil
}

// builtIn reports whether a column's operators are built in, and so found on the session's search path.
func builtIn(t *schema.Table, c *schema.Column) bool {
	return !attributeOf(t, c).Printed || c.Type != "text"
}
