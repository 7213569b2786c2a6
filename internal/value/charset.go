package value

import (
	"unicode/utf16"
	"unicode/utf8"
)

// A charset turns text of one character set into UTF-8.
type charset struct {
	maxBytes   int  // of one character
	keepsASCII bool // bytes 1 to 127 stand for themselves
	// next reads the first character of v, which is not empty. It gives 0 for NUL and for what is
	// invalid or has no Unicode counterpart. It is nil for UTF-8.
	next func(v []byte) (r rune, size int)
}

var utf8mb4 = &charset{maxBytes: 4, keepsASCII: true}

var unicodeCharsets = map[string]*charset{
	"utf8mb4": utf8mb4,
	"utf8mb3": {maxBytes: 3, keepsASCII: true},
	"ucs2":    {maxBytes: 2, next: func(v []byte) (rune, int) { return nextUnit(v, 2) }},
	"utf32":   {maxBytes: 4, next: func(v []byte) (rune, int) { return nextUnit(v, 4) }},
	"utf16":   {maxBytes: 4, next: func(v []byte) (rune, int) { return nextUTF16(v, 0) }},
	"utf16le": {maxBytes: 4, next: func(v []byte) (rune, int) { return nextUTF16(v, 1) }},
	// Only ENUM and SET are text without a character set. CONVERT takes their bytes as they are.
	"binary": utf8mb4,
	"":       utf8mb4,
}

// decode appends v in UTF-8, and reports whether it did without U+FFFD standing in.
func (cs *charset) decode(dst, v []byte) (out []byte, exact bool) {
	if cs.next == nil {
		return decodeUTF8(dst, v)
	}
	exact = true
	for len(v) > 0 {
		if cs.keepsASCII && v[0]-1 < 127 {
			dst, v = append(dst, v[0]), v[1:]
			continue
		}
		r, size := cs.next(v)
		if r == 0 || !utf8.ValidRune(r) {
			r, exact = utf8.RuneError, false
		}
		dst, v = utf8.AppendRune(dst, r), v[size:]
	}
	return dst, exact
}

func nextUnit(v []byte, size int) (rune, int) {
	if len(v) < size {
		return 0, len(v)
	}
	return rune(bigEndian(v[:size])), size
}

// nextUTF16 takes the place of a unit's high byte.
func nextUTF16(v []byte, high int) (rune, int) {
	if len(v) < 2 {
		return 0, len(v)
	}
	first := rune(v[high])<<8 | rune(v[1-high])
	if utf16.IsSurrogate(first) && len(v) >= 4 {
		if r := utf16.DecodeRune(first, rune(v[2+high])<<8|rune(v[3-high])); r != utf8.RuneError {
			return r, 4
		}
	}
	return first, 2
}

// A codeTable is a character set as the server described it.
type codeTable struct {
	single [256]rune
	// double has an entry for each pair of bytes whose first is over 127: 0 if the pair is no
	// character, unmapped if it is one without a counterpart.
	double []rune
	// longer holds the characters of maxBytes bytes, if that is over 2.
	longer   map[uint32]rune
	maxBytes int
}

const unmapped rune = -1

func (t *codeTable) next(v []byte) (rune, int) {
	if v[0] >= 0x80 && len(v) >= 2 && t.double != nil {
		if r := t.double[be.Uint16(v)&0x7fff]; r != 0 {
			return r, 2
		}
		if t.maxBytes > 2 && len(v) >= t.maxBytes {
			if r, ok := t.longer[uint32(bigEndian(v[:t.maxBytes]))]; ok {
				return r, t.maxBytes
			}
			if t.maxBytes == 4 {
				return nextGB18030(v)
			}
		}
	}
	return t.single[v[0]], 1
}

// nextGB18030 reads the four-byte codes beyond the basic plane, which are simply counted through.
func nextGB18030(v []byte) (rune, int) {
	a, b, c, d := v[0]-0x81, v[1]-'0', v[2]-0x81, v[3]-'0'
	if a >= 126 || b >= 10 || c >= 126 || d >= 10 {
		return 0, 1
	}
	if v[0] < 0x90 {
		return 0, 4
	}
	return 0x10000 + ((rune(v[0]-0x90)*10+rune(b))*126+rune(c))*10 + rune(d), 4
}
