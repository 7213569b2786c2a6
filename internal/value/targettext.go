package value

import (
	"encoding/hex"
	"math"
	"net/netip"
	"strconv"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// AppendText appends a field that holds a value as PostgreSQL's input text, unescaped. It reads back
// exactly, whatever the server's version, DateStyle, IntervalStyle and time zone.
func AppendText(dst []byte, c *schema.Column, f change.Field) []byte {
	if c.Kind == schema.Native {
		return NativeOf(c).write(dst, f[4:])
	}
	return appendText(dst, formOf(c), f[4:])
}

func appendText(dst []byte, form form, v []byte) []byte {
	switch form {
	case asBytea:
		return hex.AppendEncode(append(dst, `\x`...), v)
	case asBoolean: // digits suit a user's integer or bit column too
		return append(dst, '0'+v[0])
	case asSmallint:
		return strconv.AppendInt(dst, int64(int16(be.Uint16(v))), 10)
	case asInteger:
		return strconv.AppendInt(dst, int64(int32(be.Uint32(v))), 10)
	case asBigint:
		return strconv.AppendInt(dst, int64(be.Uint64(v)), 10)
	case asNumeric:
		return appendNumericText(dst, v)
	case asReal, asDouble:
		return appendTargetFloat(dst, floatOfField(v), 8*len(v))
	case asBit:
		for i := range be.Uint32(v) {
			dst = append(dst, '0'+v[4+i/8]>>(7-i%8)&1)
		}
		return dst
	case asDate, asTimestamp, asTimestamptz:
		return appendMomentText(dst, form, momentOfField(v))
	case asInterval:
		micros := int64(be.Uint64(v))
		return appendTimeText(dst, micros, pick(micros%microsPerSecond == 0, 0, 6))
	case asJSONB:
		return append(dst, v[1:]...)
	case asRealArray:
		dst = append(dst, '{')
		for at := arrayHeader; at < len(v); at += 8 {
			if at > arrayHeader {
				dst = append(dst, ',')
			}
			dst = appendTargetFloat(dst, floatOfField(v[at+4:at+8]), 32)
		}
		return append(dst, '}')
	case asUUID:
		for _, size := range [...]int{4, 2, 2, 2} {
			dst, v = append(hex.AppendEncode(dst, v[:size]), '-'), v[size:]
		}
		return hex.AppendEncode(dst, v)
	case asInet:
		address, _ := netip.AddrFromSlice(v[4:])
		return address.AppendTo(dst)
	default:
		return append(dst, v...)
	}
}

func floatOfField(v []byte) float64 {
	if len(v) == 4 {
		return float64(math.Float32frombits(be.Uint32(v)))
	}
	return math.Float64frombits(be.Uint64(v))
}

func appendMomentText(dst []byte, form form, m moment) []byte {
	if m.month == 0 {
		return append(dst, "-infinity"...)
	}
	// PostgreSQL calls the year before 1 "1 BC".
	bc := m.year == 0
	m.year = max(m.year, 1)
	dst = m.appendTo(dst, form != asDate, pick(m.micro == 0, 0, 6))
	if form == asTimestamptz {
		dst = append(dst, "+00"...)
	}
	if bc {
		dst = append(dst, " BC"...)
	}
	return dst
}

// AppendTextRow appends a row as one line of COPY's text format. A field that holds no value, be it
// NULL, Absent or a Patch, is written as NULL.
func AppendTextRow(dst []byte, columns []schema.Column, row change.Row) []byte {
	rest := []byte(row[2:])
	for i := range columns {
		if i > 0 {
			dst = append(dst, '\t')
		}
		var f change.Field
		if f, rest = change.NextField(rest); int32(be.Uint32(f)) < 0 {
			dst = append(dst, `\N`...)
			continue
		}
		if columns[i].Kind == schema.Native {
			dst = NativeOf(&columns[i]).appendCopyText(dst, f[4:])
			continue
		}
		switch form := formOf(&columns[i]); form {
		case asText:
			dst = appendEscaped(dst, f[4:])
		case asJSONB:
			dst = appendEscaped(dst, f[5:])
		case asBytea:
			dst = appendText(append(dst, '\\'), form, f[4:])
		default:
			dst = appendText(dst, form, f[4:])
		}
	}
	return append(dst, '\n')
}

var copyEscapes = [256]byte{'\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

func appendEscaped(dst, v []byte) []byte {
	done := 0
	for i := 0; i < len(v); {
		// With the high bits cleared, most words of any script pass. The rest go byte by byte.
		if i+8 <= len(v) && special(le.Uint64(v[i:])&^highBits, '\\') == 0 {
			i += 8
			continue
		}
		for end := min(i+8, len(v)); i < end; i++ {
			if letter := copyEscapes[v[i]]; letter != 0 {
				dst, done = append(append(dst, v[done:i]...), '\\', letter), i+1
			}
		}
	}
	return append(dst, v[done:]...)
}
