package value

import (
	"errors"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/change"
)

var errResultRow = errors.New("the result row does not have the table's columns")

// SelectList returns the select list whose rows AppendResultRow reads. The session must have
// character_set_results NULL, time_zone '+00:00' and an empty sql_mode.
func (c *Codec) SelectList() string {
	list := make([]string, len(c.columns))
	for i := range c.columns {
		col := &c.columns[i]
		list[i] = QuoteName(col.Name)
		if col.family == identifiers {
			list[i] = "CAST(" + list[i] + " AS BINARY(" + strconv.Itoa(col.width) + "))"
		}
	}
	return strings.Join(list, ", ")
}

// AppendResultRow appends the Row for one binary-protocol row packet of SELECT SelectList().
func (c *Codec) AppendResultRow(dst, packet []byte) ([]byte, error) {
	// A header byte, then a null bitmap whose first two bits are unused.
	const firstNullBit = 8 + 2
	nulls, data, ok := cut(packet, uint64(firstNullBit+len(c.columns)+7)/8)
	if !ok || packet[0] != 0 {
		return dst, c.rowError(errResultRow)
	}
	altered := len(c.trace.altered)
	out := change.AppendCount(dst, len(c.columns))
	for i := range c.columns {
		if bitSet(nulls, firstNullBit+i) {
			out = change.AppendMarker(out, change.Null)
			continue
		}
		col := &c.columns[i]
		var v []byte
		if col.resultSize > 0 {
			v, data, ok = cut(data, col.resultSize)
		} else {
			v, data, ok = cutString(data)
		}
		start, err := len(out), errTruncated
		if ok {
			out, err = col.appendResult(out, v)
		}
		if err != nil {
			c.trace.altered = c.trace.altered[:altered]
			return dst, c.columnError(col.Name, err)
		}
		if col.masker != nil {
			out = col.mask(out, start)
		}
	}
	if len(data) > 0 {
		c.trace.altered = c.trace.altered[:altered]
		return dst, c.rowError(errResultRow)
	}
	if len(c.trace.altered) > altered {
		c.setKeys(altered, out[len(dst):], nil)
	}
	return out, nil
}

func (c *column) appendResult(dst, v []byte) ([]byte, error) {
	switch c.family {
	case integers:
		return c.appendInteger(dst, c.extend(littleEndian(v)))
	case decimals:
		return c.appendDecimalText(dst, v)
	case floats:
		return c.appendFloat(dst, littleEndian(v))
	case texts, enums, sets:
		return c.appendString(dst, v, c.charset)
	case dates, dateTimes:
		m, ok := resultMoment(v)
		if !ok {
			return dst, errCorrupt
		}
		return c.appendMoment(dst, &m)
	case times:
		micros, ok := resultTime(v)
		if !ok {
			return dst, errCorrupt
		}
		return c.appendTime(dst, micros)
	case documents:
		return c.appendJSONText(dst, v)
	default:
		return c.appendOpaque(dst, v)
	}
}

// resultMoment reads a date, from which the server drops the trailing parts that are zero.
func resultMoment(v []byte) (m moment, ok bool) {
	switch len(v) {
	case 11:
		m.micro = le.Uint32(v[7:])
		fallthrough
	case 7:
		m.hour, m.minute, m.second = uint32(v[4]), uint32(v[5]), uint32(v[6])
		fallthrough
	case 4:
		m.year, m.month, m.day = uint32(le.Uint16(v)), uint32(v[2]), uint32(v[3])
		fallthrough
	case 0:
		return m, true
	}
	return m, false
}

func resultTime(v []byte) (micros int64, ok bool) {
	switch len(v) {
	case 0:
		return 0, true
	case 8, 12:
		hours := uint64(le.Uint32(v[1:]))*24 + uint64(v[5])
		return clockMicros(v[0] != 0, hours, uint64(v[6]), uint64(v[7]), littleEndian(v[8:]))
	}
	return 0, false
}
