package value

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/plumline/plumline/internal/change"
)

// jsonbVersion precedes the text in jsonb's binary format.
const jsonbVersion = 1

// The types of MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

// maxJSONDepth is above the server's own limit of 100.
const maxJSONDepth = 200

var errJSON = errors.New("the value is not valid binary JSON")

// A jsonStyle is how one server's JSON text differs from that of MySQL 8.
type jsonStyle struct {
	bareDoubles bool // 1, not 1.0
}

func (c *column) openJSON(dst []byte) (out []byte, start int) {
	if out, start = openField(dst); c.form == asJSONB {
		out = append(out, jsonbVersion)
	}
	return out, start
}

// appendJSONText writes a document that the source printed.
func (c *column) appendJSONText(dst, text []byte) ([]byte, error) {
	if len(text) > maxValue {
		return dst, errTooLarge
	}
	if len(text) == 0 {
		return dst, errCorrupt
	}
	dst, start := c.openJSON(dst)
	return closeField(c.mendJSON(append(dst, text...), len(dst)), start)
}

// appendBinaryJSON writes a document from the binlog, as the source would print it.
func (c *column) appendBinaryJSON(dst, v []byte) ([]byte, error) {
	dst, start := c.openJSON(dst)
	dst, err := c.appendDocument(dst, v)
	if err != nil {
		return dst, err
	}
	return closeField(dst, start)
}

func (c *column) appendDocument(dst, v []byte) ([]byte, error) {
	if len(v) == 0 { // what a NOT NULL column holds when it was given no value
		return append(dst, "null"...), nil
	}
	// Offsets that point at one value many times could otherwise make text without end.
	p := jsonPrinter{jsonStyle: c.json, limit: len(dst) + min(16*len(v)+64, maxValue)}
	out, ok := p.value(dst, v[0], v[1:], 0)
	switch {
	case len(out)-len(dst) > maxValue:
		return dst, errTooLarge
	case !ok:
		return dst, errJSON
	}
	return c.mendJSON(out, len(dst)), nil
}

var escapedNUL = []byte(`\u0000`)

// mendJSON makes the text at dst[start:] acceptable to the target. Besides NUL and invalid bytes,
// that concerns control characters: some servers leave 0x1f, and the line breaks of base64, unescaped.
func (c *column) mendJSON(dst []byte, start int) []byte {
	text := dst[start:]
	if plainJSON(text) || utf8.Valid(text) && !slices.ContainsFunc(text, func(b byte) bool { return b < ' ' }) &&
		(c.form != asJSONB || !bytes.Contains(text, escapedNUL)) {
		return dst
	}
	// The mended text grows behind the original, and then moves into its place.
	end := len(dst)
	dst, exact := decodeUTF8(dst, text)
	valid, mended, inString := dst[end:], len(dst), false
	for i := 0; i < len(valid); i++ {
		switch b := valid[i]; {
		case b == '\n' && inString:
			dst = append(dst, `\n`...)
		case b < ' ' && inString:
			dst = hex.AppendEncode(append(dst, `\u00`...), valid[i:i+1])
		case c.form == asJSONB && bytes.HasPrefix(valid[i:], escapedNUL):
			dst, i, exact = append(dst, replacement...), i+len(escapedNUL)-1, false
		case b == '\\' && i+1 < len(valid):
			dst, i = append(dst, b, valid[i+1]), i+1
		default:
			dst, inString = append(dst, b), inString != (b == '"')
		}
	}
	if !exact {
		c.record(change.BadText, text)
	}
	return append(dst[:start], dst[mended:]...)
}

// special has a high bit set unless all eight bytes of w are printable ASCII other than b.
func special(w uint64, b byte) uint64 {
	other := w ^ lowBits*uint64(b)
	return (w | (w - lowBits*' ') | (other - lowBits)) & highBits
}

// plainJSON reports, for most text that is, that it is printable ASCII without escapes.
func plainJSON(b []byte) bool {
	if len(b) < 8 {
		return false
	}
	found := special(le.Uint64(b[len(b)-8:]), '\\')
	for ; len(b) > 8 && found == 0; b = b[8:] {
		found = special(le.Uint64(b), '\\')
	}
	return found == 0
}

// A jsonPrinter prints binary JSON byte for byte as the server does.
type jsonPrinter struct {
	jsonStyle
	limit int // of len(dst)
}

var (
	jsonLiterals    = [...]string{"null", "true", "false"}
	jsonScalarSizes = [...]int{
		jsonLiteral: 1, jsonInt16: 2, jsonUint16: 2, jsonInt32: 4, jsonUint32: 4, jsonInt64: 8, jsonUint64: 8, jsonDouble: 8,
	}
)

// value prints the value at the start of v.
func (p *jsonPrinter) value(dst []byte, kind byte, v []byte, depth int) ([]byte, bool) {
	if len(dst) > p.limit || int(kind) < len(jsonScalarSizes) && len(v) < jsonScalarSizes[kind] {
		return dst, false
	}
	switch kind {
	case jsonSmallObject, jsonLargeObject, jsonSmallArray, jsonLargeArray:
		return p.container(dst, kind, v, depth+1)
	case jsonLiteral:
		if int(v[0]) < len(jsonLiterals) {
			return append(dst, jsonLiterals[v[0]]...), true
		}
	case jsonInt16:
		return strconv.AppendInt(dst, int64(int16(le.Uint16(v))), 10), true
	case jsonInt32:
		return strconv.AppendInt(dst, int64(int32(le.Uint32(v))), 10), true
	case jsonInt64:
		return strconv.AppendInt(dst, int64(le.Uint64(v)), 10), true
	case jsonUint16, jsonUint32, jsonUint64:
		return strconv.AppendUint(dst, littleEndian(v[:jsonScalarSizes[kind]]), 10), true
	case jsonDouble:
		if f := math.Float64frombits(le.Uint64(v)); finite(f) {
			dst = appendSourceFloat(dst, f, 64)
			if !p.bareDoubles && f == math.Trunc(f) && math.Abs(f) < 1e15 {
				dst = append(dst, ".0"...)
			}
			return dst, true
		}
	case jsonString:
		s, ok := cutJSONBytes(v)
		return appendQuoted(dst, s), ok
	case jsonOpaque:
		if len(v) > 0 {
			if data, ok := cutJSONBytes(v[1:]); ok {
				return p.opaque(dst, v[0], data)
			}
		}
	}
	return dst, false
}

// container prints an object or array: its count and size, an offset and length for each key, and
// for each value a type and either an offset or the value itself.
func (p *jsonPrinter) container(dst []byte, kind byte, v []byte, depth int) ([]byte, bool) {
	word := pick(kind == jsonLargeObject || kind == jsonLargeArray, 4, 2)
	isObject := kind == jsonSmallObject || kind == jsonLargeObject
	if depth > maxJSONDepth || len(v) < 2*word {
		return dst, false
	}
	count, size := jsonWord(v, word), jsonWord(v[word:], word)
	keys := 2 * word
	values := keys + pick(isObject, count*(word+2), 0)
	header := values + count*(1+word)
	if size > len(v) || header > size {
		return dst, false
	}
	v = v[:size]
	dst = append(dst, pick[byte](isObject, '{', '['))
	for i := range count {
		if i > 0 {
			dst = append(dst, ',', ' ')
		}
		if isObject {
			entry := v[keys+i*(word+2):]
			at, length := jsonWord(entry, word), int(le.Uint16(entry[word:]))
			if at+length > size {
				return dst, false
			}
			dst = append(appendQuoted(dst, v[at:at+length]), ':', ' ')
		}
		entry := v[values+i*(1+word):]
		kind, data := entry[0], entry[1:1+word]
		if kind < jsonLiteral || kind > jsonUint32 || jsonScalarSizes[kind] > word {
			at := jsonWord(data, word)
			if at < header || at > size {
				return dst, false
			}
			data = v[at:]
		}
		var ok bool
		if dst, ok = p.value(dst, kind, data, depth); !ok {
			return dst, false
		}
	}
	return append(dst, pick[byte](isObject, '}', ']')), true
}

func jsonWord(v []byte, size int) int {
	if size == 2 {
		return int(le.Uint16(v))
	}
	return int(le.Uint32(v))
}

// cutJSONBytes returns the bytes that follow their length, which has seven bits to a byte.
func cutJSONBytes(v []byte) ([]byte, bool) {
	var length uint64
	for i := 0; i < len(v) && i < 5; i++ {
		if length |= uint64(v[i]&0x7f) << (7 * i); v[i] < 0x80 {
			data, _, ok := cut(v[i+1:], length)
			return data, ok
		}
	}
	return nil, false
}

// opaque prints a value of the SQL type code.
func (p *jsonPrinter) opaque(dst []byte, code byte, v []byte) ([]byte, bool) {
	switch code {
	case codeDecimal:
		if len(v) < 2 {
			return dst, false
		}
		precision, scale := int(v[0]), int(v[1])
		if !validDecimal(precision, scale) || len(v)-2 != packedSize(precision, scale) {
			return dst, false
		}
		var buf [maxDigits]byte
		d, ok := unpackDecimal(&buf, v[2:], precision, scale)
		return d.appendTo(dst, scale), ok
	case codeDate, codeOldDateTime, codeOldTimestamp:
		if len(v) != 8 {
			return dst, false
		}
		m := unpackMoment(le.Uint64(v)>>24, le.Uint64(v)&0xffffff)
		return append(m.appendTo(append(dst, '"'), code != codeDate, 6), '"'), m.wellFormed()
	case codeOldTime:
		if len(v) != 8 {
			return dst, false
		}
		micros, ok := unpackTime(int64(le.Uint64(v)), 3, 1)
		return append(appendTimeText(append(dst, '"'), micros, 6), '"'), ok
	}
	dst = append(strconv.AppendUint(append(dst, `"base64:type`...), uint64(code), 10), ':')
	const line = 57 // bytes, which make 76 characters
	for ; len(v) > line; v = v[line:] {
		dst = append(base64.StdEncoding.AppendEncode(dst, v[:line]), `\n`...)
	}
	return append(base64.StdEncoding.AppendEncode(dst, v), '"'), true
}

const hexDigits = "0123456789abcdef"

// jsonEscapes holds the letter that follows the backslash, for each byte that needs one.
var jsonEscapes = func() (escapes [256]byte) {
	for b := range ' ' {
		escapes[b] = 'u'
	}
	for i, b := range []byte("\"\\\b\f\n\r\t") {
		escapes[b] = `"\bfnrt`[i]
	}
	return escapes
}()

func appendQuoted(dst, s []byte) []byte {
	dst = append(dst, '"')
	done := 0
	for i, b := range s {
		if letter := jsonEscapes[b]; letter != 0 {
			dst, done = append(append(dst, s[done:i]...), '\\', letter), i+1
			if letter == 'u' {
				dst = append(dst, '0', '0', hexDigits[b>>4], hexDigits[b&15])
			}
		}
	}
	return append(append(dst, s[done:]...), '"')
}
