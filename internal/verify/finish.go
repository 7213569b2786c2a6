package verify

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

var (
	be = binary.BigEndian
	le = binary.LittleEndian
)

func printSigned(scratch, v []byte) []byte {
	return strconv.AppendInt(scratch, int64(le.Uint64(v)), 10)
}
func printUnsigned(scratch, v []byte) []byte { return strconv.AppendUint(scratch, le.Uint64(v), 10) }
func printBigint(scratch, v []byte) []byte {
	return strconv.AppendInt(scratch, int64(be.Uint64(v)), 10)
}
func swapWord(scratch, v []byte) []byte { return be.AppendUint64(scratch, le.Uint64(v)) }

func parseFloat(single bool) func(scratch, v []byte) []byte {
	bits := 64
	if single {
		bits = 32
	}
	return func(scratch, v []byte) []byte {
		f, err := strconv.ParseFloat(string(v), bits)
		if err != nil {
			return v
		}
		return be.AppendUint64(scratch, math.Float64bits(f))
	}
}

// trimFraction drops the zeros that end a fraction.
func trimFraction(_, v []byte) []byte {
	point := bytes.IndexByte(v, '.')
	if point < 0 {
		return v
	}
	end := len(v)
	for v[end-1] == '0' {
		end--
	}
	if end == point+1 {
		end--
	}
	return v[:end]
}

// trimDecimal also drops the padding of a ZEROFILL column.
func trimDecimal(_, v []byte) []byte {
	for len(v) > 1 && v[0] == '0' && v[1] != '.' {
		v = v[1:]
	}
	return trimFraction(nil, v)
}

var (
	replacement   = []byte(string(utf8.RuneError))
	minusInfinity = []byte("-infinity")
)

// storableText puts U+FFFD for NUL, for an encoded surrogate and for each other invalid byte.
func storableText(scratch, v []byte) []byte {
	if bytes.IndexByte(v, 0) < 0 && utf8.Valid(v) {
		return v
	}
	for len(v) > 0 {
		r, size := utf8.DecodeRune(v)
		if r == 0 {
			r = utf8.RuneError
		} else if size == 1 && len(v) >= 3 && v[0] == 0xed && v[1] >= 0xa0 && v[1] <= 0xbf && !utf8.RuneStart(v[2]) {
			size = 3
		}
		scratch, v = utf8.AppendRune(scratch, r), v[size:]
	}
	return scratch
}

// storableUnits is storableText for characters that are big-endian numbers of a fixed size.
func storableUnits(size int) func(scratch, v []byte) []byte {
	return func(scratch, v []byte) []byte {
		for unit := range slices.Chunk(v, size) {
			var r rune
			for _, b := range unit {
				r = r<<8 | rune(b)
			}
			scratch = utf8.AppendRune(scratch, cmp.Or(r, utf8.RuneError))
		}
		return scratch
	}
}

// unmappedText is for the character sets with codes that Unicode lacks. CONVERT gives "?" for such
// a code, where the target holds U+FFFD.
func unmappedText(scratch, v []byte) []byte {
	if v = storableText(scratch, v); bytes.Contains(v, replacement) {
		return bytes.ReplaceAll(v, replacement, []byte("?"))
	}
	return v
}

// inCalendar reports whether v starts with a date that exists. To the source, the year 0 is no leap year.
func inCalendar(v []byte) bool {
	if len(v) < len(time.DateOnly) {
		return false
	}
	pair := func(at int) int { return int(v[at]-'0')*10 + int(v[at+1]-'0') }
	year, month, day := pair(0)*100+pair(2), pair(5), pair(8)
	return month >= 1 && month <= 12 && day >= 1 &&
		(day <= 28 || time.Date(max(year, 1), time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() == day)
}

func storableDate(inKey bool) func(scratch, v []byte) []byte {
	return func(_, v []byte) []byte {
		switch {
		case inCalendar(v):
			return trimFraction(nil, v)
		case inKey:
			return minusInfinity
		}
		return nil
	}
}

// yearZero spells the target's 1 BC as the source does.
func yearZero(scratch, v []byte) []byte {
	if rest, ok := bytes.CutSuffix(v, []byte(" BC")); ok && bytes.HasPrefix(rest, []byte("0001-")) {
		return append(append(scratch, "0000"...), rest[4:]...)
	}
	return v
}

// storedGeometry turns EWKB into what the source stores: an SRID, and then plain WKB.
func storedGeometry(scratch, v []byte) []byte {
	const hasSRID = 0x20000000
	if len(v) == 0 {
		return v
	}
	var order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	} = le
	if v[0] == 0 {
		order = be
	}
	if len(v) < 9 || order.Uint32(v[1:])&hasSRID == 0 {
		return append(le.AppendUint32(scratch, 0), v...)
	}
	scratch = append(le.AppendUint32(scratch, order.Uint32(v[5:])), v[0])
	return append(order.AppendUint32(scratch, order.Uint32(v[1:])&^hasSRID), v[9:]...)
}

// storedVector turns the target's binary form of a real[] into the source's floats.
func storedVector(scratch, v []byte) []byte {
	const header, element = 20, 8
	for v = v[min(header, len(v)):]; len(v) >= element; v = v[element:] {
		scratch = le.AppendUint32(scratch, be.Uint32(v[4:]))
	}
	return append(scratch, v...)
}
