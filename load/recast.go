package load

import (
	"encoding/binary"
	"math"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/value"
)

var be = binary.BigEndian

// recast returns a conversion from one binary form to another, and a column that has the new form.
// It returns nil for a pair of types that has to go by text.
func (f *fit) recast() (conversion, schema.Column) {
	from, to := f.from, f.to
	if to.class == integer {
		sent := schema.Column{Kind: map[int]schema.Kind{2: schema.SmallInt, 4: schema.Int, 8: schema.BigInt}[to.size]}
		switch {
		case from.class == integer:
			return func(dst []byte, field change.Field) ([]byte, error) {
				return f.appendInteger(dst, integerOf(field.Value()), true)
			}, sent
		case from.class == decimal && f.column.Kind == schema.BigInt:
			return func(dst []byte, field change.Field) ([]byte, error) {
				n := unsignedOf(field.Value())
				return f.appendInteger(dst, int64(n), n <= math.MaxInt64)
			}, sent
		}
	}
	switch {
	case from.class == integer && to.class == decimal && f.sure():
		return func(dst []byte, field change.Field) ([]byte, error) {
			return appendNumeric(dst, integerOf(field.Value())), nil
		}, schema.Column{Kind: schema.Decimal}
	case value.TargetType(f.column) == "jsonb" && f.into.Type == "json":
		return func(dst []byte, field change.Field) ([]byte, error) {
			return change.AppendValue(dst, field.Value()[1:]), nil
		}, schema.Column{Kind: schema.Text}
	case from.class == date && f.column.Kind == schema.Date && layoutOf(f.into.Type) == "timestamp without time zone":
		return func(dst []byte, field change.Field) ([]byte, error) {
			days := integerOf(field.Value())
			micros := days * 86400e6
			if days == math.MinInt32 { // -infinity
				micros = math.MinInt64
			}
			return be.AppendUint64(be.AppendUint32(dst, 8), uint64(micros)), nil
		}, schema.Column{Kind: schema.DateTime}
	}
	return nil, schema.Column{}
}

func integerOf(v []byte) int64 {
	n := int64(int8(v[0]))
	for _, b := range v[1:] {
		n = n<<8 | int64(b)
	}
	return n
}

func (f *fit) appendInteger(dst []byte, n int64, fits bool) ([]byte, error) {
	spare := 64 - 8*f.to.size
	if !fits || n<<spare>>spare != n {
		return dst, f.misfit()
	}
	dst = be.AppendUint32(dst, uint32(f.to.size))
	return be.AppendUint64(dst, uint64(n<<spare))[:len(dst)+f.to.size], nil
}

// A numeric is its count of digits, the weight of the first, its sign, its scale, and the digits, in base 10,000.
const (
	numericHeader   = 8
	numericBase     = 10000
	numericNegative = 0x4000
)

// unsignedOf reads the numeric that holds a BIGINT UNSIGNED.
func unsignedOf(v []byte) (n uint64) {
	digits := v[numericHeader:]
	for range int(int16(be.Uint16(v[2:]))) + 1 {
		if n *= numericBase; len(digits) > 0 {
			n, digits = n+uint64(be.Uint16(digits)), digits[2:]
		}
	}
	return n
}

func appendNumeric(dst []byte, n int64) []byte {
	size, sign := uint64(n), uint16(0)
	if n < 0 {
		size, sign = -size, numericNegative
	}
	var digits [5]uint16
	count := 0
	for ; size > 0; size, count = size/numericBase, count+1 {
		digits[count] = uint16(size % numericBase)
	}
	dst = be.AppendUint32(dst, uint32(numericHeader+2*count))
	for _, word := range [...]uint16{uint16(count), uint16(max(0, count-1)), sign, 0} {
		dst = be.AppendUint16(dst, word)
	}
	for ; count > 0; count-- {
		dst = be.AppendUint16(dst, digits[count-1])
	}
	return dst
}
