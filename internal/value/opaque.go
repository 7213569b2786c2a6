package value

import (
	"math/bits"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

const (
	// ewkbSRID is the flag in an EWKB type word that says an SRID follows.
	ewkbSRID = 0x20000000
	realOID  = 700
	// arrayHeader is the size of what precedes the elements of a one-dimensional array.
	arrayHeader = 20
)

// appendOpaque writes the types whose bytes are the same in a result row and in the binlog, but for
// the trailing zeros that the binlog drops from values of a fixed size.
func (c *column) appendOpaque(dst, v []byte) ([]byte, error) {
	if len(v) > maxValue {
		return dst, errTooLarge
	}
	switch c.family {
	case bitStrings:
		if len(v) > 8 {
			return dst, errCorrupt
		}
		return c.appendBits(dst, bigEndian(v))
	case geometries:
		return appendGeometry(dst, v)
	case vectors:
		return appendVector(dst, v)
	case identifiers:
		return c.appendPadded(dst, v, c.width)
	}
	if c.Kind == schema.Binary {
		return c.appendPadded(dst, v, int(c.Length))
	}
	return change.AppendValue(dst, v), nil
}

func (c *column) appendPadded(dst, v []byte, size int) ([]byte, error) {
	if len(v) > size {
		return dst, errCorrupt
	}
	dst, start := openField(dst)
	if c.form == asInet {
		// Address family, mask bits, "is a network", address bytes.
		dst = append(dst, pick[byte](size == 4, 2, 3), byte(8*size), 0, byte(size))
	}
	return closeField(appendZeros(append(dst, v...), size-len(v)), start)
}

func (c *column) appendBits(dst []byte, v uint64) ([]byte, error) {
	n := int(c.Length)
	if bits.Len64(v) > n {
		return dst, errCorrupt
	}
	if c.form == asBoolean {
		return append(dst, 0, 0, 0, 1, byte(v)), nil
	}
	// The target fills bytes from the left, the source from the right.
	size := (n + 7) / 8
	dst = be.AppendUint32(be.AppendUint32(dst, uint32(4+size)), uint32(n))
	return be.AppendUint64(dst, v<<(64-n))[:len(dst)+size], nil
}

// appendGeometry turns an SRID followed by WKB into EWKB. A NOT NULL column that was given no value
// holds no bytes at all.
func appendGeometry(dst, v []byte) ([]byte, error) {
	if len(v) == 0 {
		return change.AppendValue(dst, nil), nil
	}
	if len(v) < 9 || v[4] > 1 {
		return dst, errCorrupt
	}
	srid, wkb := le.Uint32(v), v[4:]
	if srid == 0 {
		return change.AppendValue(dst, wkb), nil
	}
	dst = append(be.AppendUint32(dst, uint32(len(v))), wkb[0])
	if wkb[0] == 0 {
		dst = be.AppendUint32(be.AppendUint32(dst, be.Uint32(wkb[1:])|ewkbSRID), srid)
	} else {
		dst = le.AppendUint32(le.AppendUint32(dst, le.Uint32(wkb[1:])|ewkbSRID), srid)
	}
	return append(dst, wkb[5:]...), nil
}

// appendStoredGeometry undoes appendGeometry.
func appendStoredGeometry(dst, ewkb []byte) []byte {
	switch {
	case len(ewkb) == 0:
		return dst
	case len(ewkb) >= 9 && ewkb[0] == 0 && be.Uint32(ewkb[1:])&ewkbSRID != 0:
		dst = be.AppendUint32(append(le.AppendUint32(dst, be.Uint32(ewkb[5:])), 0), be.Uint32(ewkb[1:])&^ewkbSRID)
	case len(ewkb) >= 9 && ewkb[0] == 1 && le.Uint32(ewkb[1:])&ewkbSRID != 0:
		dst = le.AppendUint32(append(append(dst, ewkb[5:9]...), 1), le.Uint32(ewkb[1:])&^ewkbSRID)
	default:
		return append(appendZeros(dst, 4), ewkb...)
	}
	return append(dst, ewkb[9:]...)
}

func appendVector(dst, v []byte) ([]byte, error) {
	if len(v)%4 != 0 {
		return dst, errCorrupt
	}
	// Dimensions, "has nulls" and element type; then the size and first index of each dimension.
	dst, start := openField(dst)
	dst = be.AppendUint64(be.AppendUint32(dst, uint32(min(len(v), 1))), realOID)
	if len(v) > 0 {
		dst = be.AppendUint32(be.AppendUint32(dst, uint32(len(v)/4)), 1)
	}
	for ; len(v) > 0; v = v[4:] {
		dst = appendField32(dst, le.Uint32(v))
	}
	return closeField(dst, start)
}
