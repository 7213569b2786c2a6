package value

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"github.com/plumline/plumline/internal/schema"
)

var errNotBoolean = errors.New("a value other than 0 or 1 is not a boolean; remove the column's type override")

// extend widens an integer of the column's width to 64 bits.
func (c *column) extend(v uint64) uint64 {
	shift := uint(64-8*c.width) & 63
	if c.Unsigned {
		return v << shift >> shift
	}
	return uint64(int64(v<<shift) >> shift)
}

// appendInteger writes v, which is in two's complement unless the column is unsigned.
func (c *column) appendInteger(dst []byte, v uint64) ([]byte, error) {
	switch c.form {
	case asSmallint:
		return append(dst, 0, 0, 0, 2, byte(v>>8), byte(v)), nil
	case asInteger:
		return appendField32(dst, uint32(v)), nil
	case asBigint:
		return appendField64(dst, v), nil
	case asNumeric:
		return appendWholeNumeric(dst, v), nil
	case asBoolean:
		if v > 1 {
			return dst, errNotBoolean
		}
		return append(dst, 0, 0, 0, 1, byte(v)), nil
	}
	dst, start := openField(dst)
	switch {
	case c.Kind == schema.Year:
		dst = appendDigits(dst, uint32(v), 4)
	case c.Unsigned:
		dst = strconv.AppendUint(dst, v, 10)
	default:
		dst = strconv.AppendInt(dst, int64(v), 10)
	}
	return closeField(dst, start)
}

// appendFloat writes the number with the given bits, of the column's width.
func (c *column) appendFloat(dst []byte, bits uint64) ([]byte, error) {
	switch c.form {
	case asReal:
		return appendField32(dst, uint32(bits)), nil
	case asDouble:
		return appendField64(dst, bits), nil
	}
	v := math.Float64frombits(bits)
	if c.width == 4 {
		v = float64(math.Float32frombits(uint32(bits)))
	}
	if !finite(v) {
		return dst, errCorrupt
	}
	dst, start := openField(dst)
	if c.Length > 0 {
		dst = strconv.AppendFloat(dst, v, 'f', c.Scale, 64)
	} else {
		dst = appendSourceFloat(dst, v, 8*c.width)
	}
	return closeField(dst, start)
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// appendSourceFloat appends the shortest digits that identify a finite v, in MySQL's notation.
func appendSourceFloat(dst []byte, v float64, bitSize int) []byte {
	if size := math.Abs(v); size == 0 || size >= 1e-15 && size < 1e15 || size >= 1e15 && v != math.Trunc(v) {
		return strconv.AppendFloat(dst, v, 'f', -1, bitSize)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, v, 'e', -1, bitSize)
	if plus := bytes.IndexByte(dst[start:], '+'); plus >= 0 {
		dst = append(dst[:start+plus], dst[start+plus+1:]...)
	}
	return dst
}

// appendTargetFloat appends text that PostgreSQL reads back as v exactly.
func appendTargetFloat(dst []byte, v float64, bitSize int) []byte {
	switch {
	case math.IsInf(v, 0):
		return append(dst, pick(v > 0, "Infinity", "-Infinity")...)
	case bitSize == 64:
		// Greenplum reads a double as a long double first. The shortest digits may lie so near the
		// middle between two doubles that they then round to the wrong one.
		return strconv.AppendFloat(dst, v, 'g', 17, 64)
	case math.Float32bits(float32(v))&^(1<<31) == 0x15ae43fd:
		// Before version 12 a real is read as a double first. The shortest form of this one
		// number, 7.038531e-26, then rounds to its neighbour.
		return strconv.AppendFloat(dst, v, 'g', 9, 32)
	}
	size := math.Abs(v)
	return strconv.AppendFloat(dst, v, pick[byte](size >= 1e-4 && size < 1e15, 'f', 'g'), -1, bitSize)
}
