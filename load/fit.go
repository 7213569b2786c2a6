package load

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/value"
)

// A sqlType is a column's type on either kind of target, as far as it limits a value.
type sqlType struct {
	class class
	// size is the bytes of an integer or a float, or the most characters of text, with 0 for no limit.
	size int
	// scale is the number of digits after the point.
	scale int
}

type class uint8

const (
	other class = iota
	integer
	decimal
	float
	text
	date
	clock // a time or an interval, with or without a date
)

const unlimited = math.MaxInt

var (
	typeSizes = regexp.MustCompile(`\((\d+)(?:,(-?\d+))?\)`)
	baseTypes = map[string]sqlType{
		"tinyint": {integer, 1, 0}, "smallint": {integer, 2, 0}, "mediumint": {integer, 3, 0},
		"int": {integer, 4, 0}, "integer": {integer, 4, 0}, "bigint": {integer, 8, 0},
		"numeric": {decimal, 0, unlimited}, "decimal": {decimal, 0, 0},
		"real": {float, 4, unlimited}, "float": {float, 4, unlimited}, "double": {float, 8, unlimited},
		"text": {text, 0, unlimited}, "character": {text, 0, unlimited}, "date": {date, 0, 0},
		"datetime": {clock, 0, 6}, "timestamp": {clock, 0, 6}, "time": {clock, 0, 6}, "interval": {clock, 0, 6},
	}
)

func parseType(name string) sqlType {
	t, known := baseTypes[name[:strings.IndexAny(name+" ", "( ")]]
	if !known || strings.HasSuffix(name, "]") {
		return sqlType{scale: unlimited}
	}
	if sizes := typeSizes.FindStringSubmatch(name); sizes != nil {
		first, _ := strconv.Atoi(sizes[1])
		second, _ := strconv.Atoi(sizes[2])
		switch {
		case t.class == decimal, t.class == float:
			t.scale = max(0, second)
		case t.class == clock:
			t.scale = first
		case strings.HasPrefix(name, "character varying"):
			t.size = first
		}
	}
	return t
}

// A fit carries one column's values over to a column of another type. The target refuses most of
// what does not fit, but would round digits and cut spaces off without a word.
type fit struct {
	column *schema.Column
	from   sqlType
	to     sqlType
	into   schema.StoredColumn
	// rounded counts the values that lose digits.
	rounded *int64
}

func newFit(column *schema.Column, into schema.StoredColumn, rounded *int64) fit {
	f := fit{column: column, from: parseType(value.TargetType(column)), to: parseType(into.Type), into: into, rounded: rounded}
	if f.from.class == clock && column.Kind != schema.Native {
		f.from.scale = column.Scale
	}
	return f
}

// sure reports whether the target stores each value as it is, or else refuses it.
func (f *fit) sure() bool {
	from, to := f.from, f.to
	switch to.class {
	case float:
		return from == to || from.class == integer && from.size < to.size && to.scale == unlimited
	case text:
		return from.class != float && (to.size == 0 || from.class != text || from.size != 0 && from.size <= to.size)
	case date:
		return from.class == date
	case other:
		return true
	default:
		return from.scale <= to.scale && from.class != float
	}
}

// appendText appends a field's value as the target's input text, if it fits.
func (f *fit) appendText(dst []byte, field change.Field) ([]byte, error) {
	start := len(dst)
	switch v := field.Value(); {
	case f.from.class != float:
		dst = value.AppendText(dst, f.column, field)
	case f.from.size == 4:
		dst = strconv.AppendFloat(dst, float64(math.Float32frombits(binary.BigEndian.Uint32(v))), 'f', -1, 32)
	default:
		dst = strconv.AppendFloat(dst, math.Float64frombits(binary.BigEndian.Uint64(v)), 'f', -1, 64)
	}
	kept, err := f.check(dst[start:])
	return append(dst[:start], kept...), err
}

// check refuses text that would be cut, and counts a value that is rounded. It rounds numbers and
// dates itself, since a server that parses them may refuse what its INSERT would round.
func (f *fit) check(v []byte) ([]byte, error) {
	exact, to := true, f.to
	whole, fraction, _ := bytes.Cut(v, []byte{'.'})
	switch to.class {
	case other:
	case text:
		if to.size != 0 && len(v) > to.size && utf8.RuneCount(v) > to.size {
			return nil, f.misfit()
		}
	case date:
		if at := bytes.IndexByte(v, ':'); at >= 2 {
			time, _, _ := bytes.Cut(v[at-2:], []byte{'+'})
			if exact = len(bytes.Trim(time, "0:.")) == 0; !exact && f.from.class == clock && at > 3 && !bytes.HasSuffix(v, []byte("BC")) {
				v = v[:at-3]
			}
		}
	default:
		if to.class != clock && bytes.ContainsAny(v, "eE") {
			if n, err := strconv.ParseFloat(string(v), 64); err == nil {
				whole, fraction, _ = bytes.Cut(strconv.AppendFloat(nil, n, 'f', -1, 64), []byte{'.'})
			}
		}
		rest := bytes.TrimLeft(fraction, "0123456789")
		digits := bytes.TrimRight(fraction[:len(fraction)-len(rest)], "0")
		exact = len(digits) <= to.scale && (to.class != float || f.from.class == text || keepsDigits(v, whole, digits, 8*to.size))
		switch {
		case len(rest) > 0 || to.class != integer && to.class != decimal:
		case !exact:
			if n, ok := new(big.Rat).SetString(string(whole) + "." + string(digits)); ok {
				v = []byte(n.FloatString(to.scale))
			}
		case to.class == integer && bytes.HasPrefix(v, whole):
			v = v[:len(whole)]
		}
	}
	if !exact {
		*f.rounded++
	}
	return v, nil
}

func (f *fit) misfit() error {
	return &refusal{column: f.into.Name, cause: "the value does not fit the type " + f.into.Type + " unchanged"}
}

// keepsDigits reports whether a float of so many bits that is given the number v prints as v again.
func keepsDigits(v, whole, fraction []byte, bits int) bool {
	n, err := strconv.ParseFloat(string(v), bits)
	if err != nil {
		return true // the target says what is wrong
	}
	var buffer [64]byte
	left, right, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], n, 'f', -1, bits), []byte{'.'})
	return math.IsInf(n, 0) || bytes.Equal(left, whole) && bytes.Equal(right, fraction)
}
