package value

import (
	"bytes"
	"unicode/utf8"

	"github.com/plumline/plumline/internal/change"
)

const replacement = "\uFFFD"

// appendString writes text that is in the character set cs.
func (c *column) appendString(dst, v []byte, cs *charset) ([]byte, error) {
	if len(v) > maxValue {
		return dst, errTooLarge
	}
	if c.form == asBytea || cs.keepsASCII && plainASCII(v) {
		return change.AppendValue(dst, v), nil
	}
	dst, start := openField(dst)
	dst, exact := cs.decode(dst, v)
	if !exact {
		c.record(change.BadText, v)
	}
	return closeField(dst, start)
}

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// plainASCII reports whether every byte is between 1 and 127.
func plainASCII(b []byte) bool {
	if len(b) < 8 {
		for _, x := range b {
			if x-1 >= 127 {
				return false
			}
		}
		return true
	}
	last := le.Uint64(b[len(b)-8:])
	for ; len(b) > 8; b = b[8:] {
		// Only a zero byte borrows, which sets its high bit.
		if w := le.Uint64(b); (w|(w-lowBits))&highBits != 0 {
			return false
		}
	}
	return (last|(last-lowBits))&highBits == 0
}

func decodeUTF8(dst, v []byte) (out []byte, exact bool) {
	if utf8.Valid(v) && bytes.IndexByte(v, 0) < 0 {
		return append(dst, v...), true
	}
	for len(v) > 0 {
		r, size := utf8.DecodeRune(v)
		// The source stores a surrogate as one character. Three in its place might not fit.
		if len(v) >= 3 && v[0] == 0xed && v[1]&0xe0 == 0xa0 && v[2]&0xc0 == 0x80 {
			size = 3
		}
		dst, v = utf8.AppendRune(dst, pick(r == 0, utf8.RuneError, r)), v[size:]
	}
	return dst, false
}
