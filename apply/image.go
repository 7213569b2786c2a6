package apply

import (
	"bytes"
	"encoding/binary"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/value"
)

// A rowChange is one row of an event, split into fields. An insert has no old row and a delete no
// new one. It is reused from row to row.
type rowChange struct {
	old, new change.Row
	was, is  []change.Field
	// partial says that the new row lacks a value, or that the old one may.
	partial bool
	// unknown says that only the source has some lacking value. It is set by writer.prepare.
	unknown bool
	// at is when the source committed the change, as in change.Event, or 0 for a row that was copied.
	at int64
}

// next takes the first change of rows, and returns the rest.
func (c *rowChange) next(kind change.Kind, rows []byte, partial bool) []byte {
	c.old, c.new, c.partial = nil, nil, partial
	if kind != change.Insert {
		c.old, c.was, rows = change.NextRow(rows, c.was)
	}
	if kind != change.Delete {
		c.new, c.is, rows = change.NextRow(rows, c.is)
	}
	return rows
}

// differs reports whether an update changes any of the columns at places.
func (c *rowChange) differs(places []int) bool {
	for _, place := range places {
		if !c.is[place].IsAbsent() && !bytes.Equal(c.was[place], c.is[place]) {
			return true
		}
	}
	return false
}

func lacking(f change.Field) bool { return f.IsAbsent() || f.IsPatch() }

func lacksAny(fields []change.Field, places []int) bool {
	for _, place := range places {
		if lacking(fields[place]) {
			return true
		}
	}
	return false
}

func appendInteger(dst []byte, n int) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, 4), uint32(n))
}

func integerOf(f change.Field) int { return int(binary.BigEndian.Uint32(f.Value())) }

func appendBigint(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(dst, 8), uint64(n))
}

// A slab hands out small byte strings from large allocations.
type slab struct {
	free    []byte
	scratch []byte
	// used counts the bytes handed out.
	used int64
}

func (s *slab) keep(b []byte) []byte {
	if len(b) > cap(s.free) {
		s.free = make([]byte, 0, max(len(b), int(min(s.used, 64<<10))))
	}
	kept := append(s.free, b...)
	s.free, s.used = kept[len(b):], s.used+int64(len(b))
	return kept[:len(b):len(b)]
}

// tuple returns the fields at places, back to back.
func (s *slab) tuple(fields []change.Field, places []int) []byte {
	if len(places) == 1 {
		return fields[places[0]]
	}
	s.scratch = appendTuple(s.scratch[:0], fields, places)
	return s.keep(s.scratch)
}

func appendTuple(dst []byte, fields []change.Field, places []int) []byte {
	for _, place := range places {
		dst = append(dst, fields[place]...)
	}
	return dst
}

// splitTuple puts the fields of a tuple in fields[:0].
func splitTuple(tuple []byte, fields []change.Field) []change.Field {
	for fields = fields[:0]; len(tuple) > 0; {
		var f change.Field
		f, tuple = change.NextField(tuple)
		fields = append(fields, f)
	}
	return fields
}

func splitTuples(tuples []string) [][]change.Field {
	split := make([][]change.Field, len(tuples))
	for i, tuple := range tuples {
		split[i] = splitTuple([]byte(tuple), nil)
	}
	return split
}

// row makes a row of fields.
func (s *slab) row(fields []change.Field) change.Row {
	s.scratch = change.AppendCount(s.scratch[:0], len(fields))
	for _, f := range fields {
		s.scratch = append(s.scratch, f...)
	}
	return s.keep(s.scratch)
}

// overlay fills what fields lack from an earlier image of the same row, and reports whether
// something is still lacking.
func (s *slab) overlay(fields, earlier []change.Field) (partial bool, err error) {
	for i, f := range fields {
		switch under := earlier[i]; {
		case f.IsAbsent():
			fields[i] = under
		case !f.IsPatch() || under.IsAbsent():
		case under.IsPatch():
			s.scratch = binary.BigEndian.AppendUint32(change.AppendMarker(s.scratch[:0], change.Patch), uint32(len(under.Value())+len(f.Value())))
			s.scratch = append(append(s.scratch, under.Value()...), f.Value()...)
			fields[i] = s.keep(s.scratch)
		default:
			if s.scratch, err = value.ApplyPatch(s.scratch[:0], under, f); err != nil {
				return false, diverged("a partial JSON update does not fit the stored value")
			}
			fields[i] = s.keep(s.scratch)
		}
		partial = partial || lacking(fields[i])
	}
	return partial, nil
}

// complete fills a partial new row from the old one's values, or in an insert from the columns' defaults.
func (s *slab) complete(c *rowChange, earlier []change.Field) (err error) {
	if c.new == nil {
		return nil
	}
	if c.partial, err = s.overlay(c.is, earlier); err == nil {
		c.new = s.row(c.is)
	}
	return err
}

// diverged says why a table's changes do not fit its rows. Only a new copy cures it.
type diverged string

func (d diverged) Error() string { return string(d) }
