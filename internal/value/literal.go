package value

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// AppendSourceLiteral appends a MySQL literal that equals the field's value in the column and can
// use its index, under any sql_mode. A TIMESTAMP needs the session's time_zone to be '+00:00'.
// -infinity is the zero date. Other altered values have lost what would find them again.
func AppendSourceLiteral(dst []byte, c *schema.Column, f change.Field) []byte {
	if f.IsNull() {
		return append(dst, "NULL"...)
	}
	col := column{Column: c, sourceType: sourceTypes[c.Kind], form: formOf(c)}
	v := f.Value()
	if col.form == asText {
		return col.appendLiteralOfText(dst, v)
	}
	switch col.family {
	case floats:
		return col.appendFloatLiteral(dst, floatOfField(v))
	case bitStrings:
		if col.form == asBit {
			return strconv.AppendUint(dst, bigEndian(v[4:])>>(-be.Uint32(v)&7), 10)
		}
	case texts:
		return appendHex(append(append(append(dst, '_'), c.Charset...), ' '), v)
	case binaries:
		return appendHex(dst, v)
	case geometries:
		return appendHex(dst, appendStoredGeometry(nil, v))
	case vectors:
		var stored []byte
		for at := arrayHeader; at < len(v); at += 8 {
			stored = le.AppendUint32(stored, be.Uint32(v[at+4:]))
		}
		return appendHex(dst, stored)
	case dates, dateTimes:
		return col.appendMomentLiteral(dst, momentOfField(v))
	case documents:
		return col.appendLiteralOfText(dst, v[1:])
	case times, identifiers:
		return append(appendText(append(dst, '\''), col.form, v), '\'')
	}
	return appendText(dst, col.form, v)
}

// HasSourceLiteral reports false for a masked value, and for an impossible date before the year 1000 that is stored as text.
// The source refuses it in quotes, and takes its number for one with a year of two digits.
func HasSourceLiteral(c *schema.Column, f change.Field) bool {
	if c.Masked() {
		return false
	}
	if family := sourceTypes[c.Kind].family; f.IsNull() || formOf(c) != asText || family != dates && family != dateTimes {
		return true
	}
	m, ok := parseMoment(f.Value())
	return !ok || m.year >= 1000 || m.inCalendar() || m == moment{}
}

// appendLiteralOfText takes a value that is stored as text. That may come from the target, so
// whatever does not parse as its type goes in hexadecimal.
func (c *column) appendLiteralOfText(dst, text []byte) []byte {
	switch c.family {
	case integers, decimals:
		if _, ok := parseDecimal(text); ok {
			return append(dst, text...)
		}
	case floats:
		if v, ok := c.parseFloat(text); ok {
			return c.appendFloatLiteral(dst, v)
		}
	case dates, dateTimes:
		if m, ok := parseMoment(text); ok {
			return c.appendMomentLiteral(dst, m)
		}
	case documents:
		return append(appendHex(append(dst, "CAST(_utf8mb4 "...), text), " AS JSON)"...)
	}
	return appendHex(append(dst, "_utf8mb4 "...), text)
}

// appendFloatLiteral gives all the digits of a double, to which the source widens a FLOAT to compare it.
func (c *column) appendFloatLiteral(dst []byte, v float64) []byte {
	if c.Length == 0 {
		return strconv.AppendFloat(dst, v, 'e', -1, 64)
	}
	// Rounding can store a value beyond the range of FLOAT(m,d), which MySQL rules out for a bare constant.
	return append(strconv.AppendFloat(append(dst, "(SELECT "...), v, 'e', -1, 64), " + 0e0)"...)
}

func (c *column) appendMomentLiteral(dst []byte, m moment) []byte {
	if m == (moment{}) {
		return append(dst, '0')
	}
	if m.inCalendar() {
		return append(m.appendTo(append(dst, '\''), c.family != dates, c.Scale), '\'')
	}
	// Strict modes refuse such a date in quotes, but compare it as a number.
	for _, b := range m.appendTo(nil, c.family != dates, c.Scale) {
		if b != '-' && b != ' ' && b != ':' {
			dst = append(dst, b)
		}
	}
	return dst
}

func appendHex(dst, v []byte) []byte { return append(hex.AppendEncode(append(dst, "X'"...), v), '\'') }

// SourceCondition returns the MySQL condition for a match, which is empty if that chooses all rows.
func SourceCondition(t *schema.Table, m change.Match) (string, error) {
	if m.Places == nil {
		return "", nil
	}
	var sql []byte
	for i, tuple := range m.Tuples {
		sql = append(sql, pick(i == 0, "(", " OR ")...)
		for n, place := range m.Places {
			column := &t.Columns[place]
			if !HasSourceLiteral(column, tuple[n]) {
				return "", change.ErrUnmatchable
			}
			sql = AppendSourceLiteral(append(sql, pick(n == 0, "", " AND ")+QuoteName(column.Name)+" = "...), column, tuple[n])
		}
	}
	return string(sql) + ")", nil
}

// QuoteName makes a MySQL identifier of a name.
func QuoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
