package value

import (
	"encoding/binary"
	"errors"
)

// maxValue is the largest value that PostgreSQL takes: its allocation limit less a header.
const maxValue = 1<<30 - 1 - 4

var (
	errTruncated = errors.New("the row ends in the middle of a value")
	errCorrupt   = errors.New("the value is not valid for its type")
	errTooLarge  = errors.New("the value is over the target's limit of 1 GB; shorten it or leave the table out")
)

var (
	be = binary.BigEndian
	le = binary.LittleEndian
)

func littleEndian(b []byte) (v uint64) {
	switch len(b) {
	case 1:
		return uint64(b[0])
	case 4:
		return uint64(le.Uint32(b))
	case 8:
		return le.Uint64(b)
	}
	for i := len(b) - 1; i >= 0; i-- {
		v = v<<8 | uint64(b[i])
	}
	return v
}

func bigEndian(b []byte) (v uint64) {
	for _, x := range b {
		v = v<<8 | uint64(x)
	}
	return v
}

func bitSet(bitmap []byte, i int) bool { return bitmap[i>>3]>>(i&7)&1 != 0 }

func cut(b []byte, n uint64) (value, rest []byte, ok bool) {
	if n > uint64(len(b)) {
		return nil, nil, false
	}
	return b[:n], b[n:], true
}

// cutNumber splits off one of MySQL's length-encoded integers.
func cutNumber(b []byte) (n uint64, rest []byte, ok bool) {
	if len(b) == 0 {
		return 0, nil, false
	}
	var size uint64
	switch b[0] {
	case 0xfb, 0xff:
		return 0, nil, false
	case 0xfc:
		size = 2
	case 0xfd:
		size = 3
	case 0xfe:
		size = 8
	default:
		return uint64(b[0]), b[1:], true
	}
	digits, rest, ok := cut(b[1:], size)
	return littleEndian(digits), rest, ok
}

// cutString splits off one of MySQL's length-encoded strings.
func cutString(b []byte) (value, rest []byte, ok bool) {
	n, rest, ok := cutNumber(b)
	if !ok {
		return nil, nil, false
	}
	return cut(rest, n)
}

// openField reserves the length word of a value whose size is not known yet. The value begins at
// start, which closeField needs.
func openField(dst []byte) (out []byte, start int) {
	return append(dst, 0, 0, 0, 0), len(dst) + 4
}

func closeField(dst []byte, start int) ([]byte, error) {
	if len(dst)-start > maxValue {
		return dst, errTooLarge
	}
	be.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, nil
}

func appendField32(dst []byte, v uint32) []byte { return be.AppendUint64(dst, 4<<32|uint64(v)) }

func appendField64(dst []byte, v uint64) []byte { return be.AppendUint64(be.AppendUint32(dst, 8), v) }

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, 0)
	}
	return dst
}

// appendDigits appends the last n decimal digits of v.
func appendDigits(dst []byte, v uint32, n int) []byte {
	dst = append(dst, "000000000"[:n]...)
	for i := len(dst) - 1; n > 0; i, n, v = i-1, n-1, v/10 {
		dst[i] = byte('0' + v%10)
	}
	return dst
}

var powersOf10 = [...]uint32{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}
