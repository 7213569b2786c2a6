package value

import (
	"fmt"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// A Screen masks rows of Native columns, and stops the values that the target would misread. It
// belongs to one goroutine.
type Screen struct {
	columns []screened
	fields  []change.Field
	text    []byte
}

type screened struct {
	name   string
	native *Native
	masker *Masker
	// bounded says that the target cannot hold an infinity.
	bounded bool
}

// NewScreen returns one for servers of the given versions, or nil if all rows pass as they are.
func NewScreen(t *schema.Table, source, target int) (*Screen, error) {
	s, needed := &Screen{}, false
	for _, c := range t.Columns {
		masker, err := NewMasker(c.Mask)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", c.Name, err)
		}
		c.Mask = schema.Mask{}
		column := screened{name: c.Name, native: NativeOf(&c), masker: masker}
		column.bounded = masker == nil && column.native.Outgrows(source, target)
		s.columns, needed = append(s.columns, column), needed || masker != nil || column.bounded
	}
	if !needed {
		return nil, nil
	}
	return s, nil
}

// Append appends what becomes of whole rows. NULL and Absent stay as they are.
func (s *Screen) Append(dst, rows []byte) ([]byte, error) {
	for len(rows) > 0 {
		_, s.fields, rows = change.NextRow(rows, s.fields)
		dst = change.AppendCount(dst, len(s.columns))
		for i := range s.columns {
			switch c, f := &s.columns[i], s.fields[i]; {
			case f.IsNull() || f.IsAbsent():
				dst = append(dst, f...)
			case c.masker != nil:
				s.text = c.native.write(s.text[:0], f.Value())
				dst = c.masker.Append(dst, s.text)
			case c.bounded && c.native.Endless(f.Value()):
				return nil, fmt.Errorf("column %s holds an infinity, which the target's version cannot store; give the table a rule with types: [{column: %[1]s, as: text}]", c.name)
			default:
				dst = append(dst, f...)
			}
		}
	}
	return dst, nil
}

// NativeDefaults returns what each column holds in the rows that are older than it, or Absent where
// that is not known.
func NativeDefaults(t *schema.Table, source, target int) ([]change.Field, error) {
	row := change.AppendCount(nil, len(t.Columns))
	for _, c := range t.Columns {
		var err error
		switch c.Mask = (schema.Mask{}); c.Default.Kind {
		case schema.Implicit:
			row = change.AppendMarker(row, change.Null)
		case schema.Constant:
			row, err = NativeOf(&c).AppendField(row, c.Default.Value)
		default:
			row = change.AppendMarker(row, change.Absent)
		}
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", c.Name, err)
		}
	}
	screen, err := NewScreen(t, source, target)
	if screen != nil {
		row, err = screen.Append(nil, row)
	}
	if err != nil {
		return nil, err
	}
	return change.Row(row).Fields(nil), nil
}
