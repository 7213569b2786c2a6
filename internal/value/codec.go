package value

import (
	"context"
	"fmt"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// A Codec converts the rows of one table definition. It and its Images belong to one goroutine.
// After an error, a method returns dst as it was given.
type Codec struct {
	// TrueLabel reads Labels[index] of a column from the source, in UTF-8. It is called once for
	// each label that the catalog may have garbled, when a row first holds that label.
	TrueLabel func(column, index int) (string, error)

	table   *schema.Table
	columns []column
	// logged has a column for each one in the binlog, with place -1 for those that are left out.
	logged []*column
	key    []int
	trace  trace
}

// A column is a source column with all that its writer needs.
type column struct {
	*schema.Column
	sourceType
	form  form
	place int
	inKey bool
	// resultSize is the size of a value in a result row, or 0 if a length comes first.
	resultSize uint64
	charset    *charset
	labels     []label
	json       jsonStyle
	masker     *Masker
	trace      *trace // nil where alterations are of no interest
}

func newColumn(c *schema.Column) (column, error) {
	masker, err := NewMasker(c.Mask)
	if err != nil {
		return column{}, err
	} else if masker != nil {
		plain := *c
		plain.Mask, c = schema.Mask{}, &plain
	}
	col := column{Column: c, sourceType: sourceTypes[c.Kind], form: formOf(c), charset: utf8mb4, masker: masker}
	valid := true
	switch col.family {
	case unknownFamily:
		return col, fmt.Errorf("the type %q is not supported", c.Kind)
	case integers, floats:
		col.resultSize = uint64(col.width + pick(c.Kind == schema.MediumInt, 1, 0))
	case decimals:
		valid = validDecimal(int(c.Length), c.Scale)
	case bitStrings:
		valid = c.Length >= 1 && c.Length <= 64
	case dates, dateTimes, times:
		valid = c.Scale >= 0 && c.Scale <= 6
	case enums, sets:
		col.labels = newLabels(c)
	}
	if !valid {
		return col, fmt.Errorf("%s(%d,%d) is not a valid type", c.Kind, c.Length, c.Scale)
	}
	return col, CheckOverride(c)
}

// NewCodec returns a codec for the table. It may query the source through cs, which can be nil if
// all text is in a Unicode character set.
func NewCodec(ctx context.Context, t *schema.Table, cs *Charsets) (*Codec, error) {
	c := &Codec{table: t, columns: make([]column, len(t.Columns)), key: t.Key()}
	c.trace.zeroDates = make([]int64, len(t.Columns))
	whole, kept := t.Plain(), 0
	for i := range whole.Columns {
		var col *column
		definition, place := &whole.Columns[i], -1
		if kept < len(t.Columns) && t.Columns[kept].Name == definition.Name {
			definition, place, col = &t.Columns[kept], kept, &c.columns[kept]
			kept++
		} else {
			col = new(column)
		}
		var err error
		if *col, err = newColumn(definition); err == nil {
			switch col.family {
			case texts, enums, sets:
				col.charset, err = cs.get(ctx, col.Charset)
			case documents:
				col.json, err = cs.jsonStyle(ctx)
			}
		}
		if err != nil {
			return nil, c.loggedError(i, err)
		}
		col.place, col.trace, c.logged = place, &c.trace, append(c.logged, col)
	}
	for _, i := range c.key {
		c.columns[i].inKey = true
	}
	return c, nil
}

func (c *Codec) columnError(name string, err error) error {
	return fmt.Errorf("%s.%s: %w", c.table.Name, name, err)
}

// loggedError takes a place in the binlog's rows.
func (c *Codec) loggedError(place int, err error) error {
	if columns := c.table.Plain().Columns; place < len(columns) {
		return c.columnError(columns[place].Name, err)
	}
	return fmt.Errorf("%s, hidden column %d: %w", c.table.Name, place+1, err)
}

func (c *Codec) rowError(err error) error { return fmt.Errorf("%s: %w", c.table.Name, err) }

// A trace collects the values that were not stored as they are.
type trace struct {
	muted     bool
	altered   []change.Alteration
	zeroDates []int64 // by column
}

func (c *column) tracing() bool { return c.trace != nil && !c.trace.muted }

// record notes an altered value. Its row's key is filled in once the row is complete.
func (c *column) record(kind change.AlterationKind, original []byte) {
	if c.masker != nil {
		original = nil
	}
	if c.tracing() {
		c.trace.altered = append(c.trace.altered, change.Alteration{
			Kind: kind, Column: c.place, Count: 1, Original: append([]byte(nil), original...),
		})
	}
}

// setKeys gives the alterations from the first on the key of row, or where row leaves a key column
// out, of old, which may be nil.
func (c *Codec) setKeys(first int, row, old change.Row) {
	var key []byte
	fields := row.Fields(nil)
	for n, i := range c.key {
		if n > 0 {
			key = append(key, ", "...)
		}
		f := fields[i]
		if f.IsAbsent() && old != nil {
			f = old.Fields(nil)[i]
		}
		if f.IsAbsent() || f.IsNull() || f.IsPatch() {
			key = append(key, '?')
		} else {
			key = AppendText(key, &c.table.Columns[i], f)
		}
	}
	for i := range c.trace.altered[first:] {
		c.trace.altered[first+i].Key = string(key)
	}
}

// TakeAltered returns the alterations since the last call. Old images make none.
func (c *Codec) TakeAltered() []change.Alteration {
	altered := c.trace.altered
	c.trace.altered = nil
	for i, n := range c.trace.zeroDates {
		if n > 0 {
			altered = append(altered, change.Alteration{Kind: change.ZeroDate, Column: i, Count: n})
			c.trace.zeroDates[i] = 0
		}
	}
	return altered
}
