package value

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/plumline/plumline/internal/schema"
)

// ErrShape says that the binlog's rows were written for another definition of the table.
var ErrShape = errors.New("the binlog does not match the known definition")

// The type codes of a table map.
const (
	codeTiny              = 1
	codeShort             = 2
	codeLong              = 3
	codeFloat             = 4
	codeDouble            = 5
	codeNull              = 6
	codeOldTimestamp      = 7
	codeLongLong          = 8
	codeInt24             = 9
	codeDate              = 10
	codeOldTime           = 11
	codeOldDateTime       = 12
	codeYear              = 13
	codeNewDate           = 14
	codeVarChar           = 15
	codeBit               = 16
	codeTimestamp         = 17
	codeDateTime          = 18
	codeTime              = 19
	codeTypedArray        = 20 // the hidden column of a multi-valued index
	codeCompressedBlob    = 140
	codeCompressedVarChar = 141
	codeVector            = 242
	codeJSON              = 245
	codeDecimal           = 246
	codeEnum              = 247
	codeSet               = 248
	codeBlob              = 252
	codeVarString         = 253
	codeString            = 254
	codeGeometry          = 255
)

// A slot is one column as a table map describes it.
type slot struct {
	code byte
	// A value has size bytes, or if prefix is not 0, a length of that many bytes comes first.
	size, prefix int
	// length is the most bytes of a string, or the bits or digits of a number.
	length, scale int
}

var fixedSizes = map[byte]int{
	codeTiny: 1, codeShort: 2, codeInt24: 3, codeLong: 4, codeLongLong: 8, codeYear: 1, codeNull: 0,
	codeFloat: 4, codeDouble: 8, codeDate: 3, codeNewDate: 3,
	codeOldTimestamp: 4, codeOldTime: 3, codeOldDateTime: 8, codeTimestamp: 4, codeTime: 3, codeDateTime: 5,
}

// Bind returns a reader for the row images that follow a table map with these column types and this
// metadata block. The error wraps ErrShape unless the map agrees with the table's definition.
func (c *Codec) Bind(types, metadata []byte) (*Images, error) {
	if n := len(c.logged); len(types) < n || len(types) > n+c.table.Plain().HiddenColumns() {
		return nil, c.rowError(fmt.Errorf("%w: it has %d columns, not %d", ErrShape, len(types), n))
	}
	im := &Images{codec: c, slots: make([]slot, len(types))}
	for i, code := range types {
		s := &im.slots[i]
		var ok bool
		if metadata, ok = s.read(code, metadata); !ok {
			return nil, c.loggedError(i, fmt.Errorf("%w: type code %d or its metadata is not valid", ErrShape, code))
		}
		if i < len(c.logged) && !s.fit(c.logged[i]) {
			col := c.logged[i]
			return nil, c.loggedError(i, fmt.Errorf("%w: type code %d with size %d, length %d and scale %d is not %s(%d,%d)",
				ErrShape, s.code, s.size+s.prefix, s.length, s.scale, col.Kind, col.Length, col.Scale))
		}
		if s.code == codeJSON {
			im.jsonColumns++
		}
	}
	if len(metadata) > 0 {
		return nil, c.rowError(fmt.Errorf("%w: it has metadata for no column", ErrShape))
	}
	return im, nil
}

func metadataSize(code byte) uint64 {
	switch code {
	case codeFloat, codeDouble, codeTimestamp, codeDateTime, codeTime, codeTypedArray,
		codeBlob, codeCompressedBlob, codeJSON, codeGeometry, codeVector:
		return 1
	case codeVarChar, codeCompressedVarChar, codeString, codeDecimal, codeBit:
		return 2
	}
	return 0
}

// read fills in the slot from the start of metadata.
func (s *slot) read(code byte, metadata []byte) (rest []byte, ok bool) {
	m, rest, ok := cut(metadata, metadataSize(code))
	if !ok {
		return nil, false
	}
	s.code = code
	s.size, ok = fixedSizes[code]
	switch code {
	case codeTimestamp, codeDateTime, codeTime:
		s.scale = int(m[0])
		s.size, ok = s.size+(s.scale+1)/2, s.scale <= 6
	case codeDecimal:
		s.length, s.scale = int(m[0]), int(m[1])
		if ok = validDecimal(s.length, s.scale); ok {
			s.size = packedSize(s.length, s.scale)
		}
	case codeBit:
		s.length = int(m[1])*8 + int(m[0])
		s.size, ok = (s.length+7)/8, true
	case codeBlob, codeCompressedBlob, codeJSON, codeGeometry, codeVector:
		s.prefix, ok = int(m[0]), m[0] >= 1 && m[0] <= 4
	case codeVarChar, codeCompressedVarChar:
		s.length = int(le.Uint16(m))
		s.prefix, ok = pick(s.length > 255, 2, 1), true
	case codeString:
		// The first byte is the real type, with two more bits of the length folded in.
		s.code, s.length = m[0]|0x30, int(^m[0]&0x30)<<4|int(m[1])
		if s.code == codeString {
			s.prefix, ok = pick(s.length > 255, 2, 1), true
		} else {
			s.size, ok = s.length, s.code == codeEnum || s.code == codeSet
		}
	case codeTypedArray:
		// The element's type and metadata follow. The value itself is JSON.
		s.prefix = 4
		_, rest, ok = cut(rest, pick(m[0] == codeVarChar, 3, metadataSize(m[0])))
	}
	return rest, ok
}

var kindCodes = map[schema.Kind]byte{
	schema.TinyInt: codeTiny, schema.SmallInt: codeShort, schema.MediumInt: codeInt24, schema.Int: codeLong,
	schema.BigInt: codeLongLong, schema.Year: codeYear, schema.Float: codeFloat, schema.Double: codeDouble,
	schema.JSON: codeJSON, schema.Geometry: codeGeometry,
}

// The sizes of MariaDB's older DATETIME and TIME, by scale.
var (
	oldDateTimeSizes = [...]int{8, 6, 6, 7, 7, 7, 8}
	oldTimeSizes     = [...]int{3, 4, 4, 5, 5, 5, 6}
)

// fit reports whether the slot can be the column. The map does not show the scale of the older
// temporal formats, so fit takes their sizes from the column.
func (s *slot) fit(c *column) bool {
	length := int(c.Length)
	if c.family == texts {
		length *= c.charset.maxBytes
	}
	switch c.Kind {
	case schema.Decimal:
		return s.code == codeDecimal && s.length == length && s.scale == c.Scale
	case schema.Bit:
		return s.code == codeBit && s.length == length
	case schema.Char, schema.Binary:
		return s.code == codeString && s.length == length
	case schema.UUID, schema.Inet4, schema.Inet6:
		return s.code == codeString && s.length == c.width
	case schema.VarChar, schema.VarBinary:
		return s.code == codeVarChar && s.length == length || s.code == codeCompressedVarChar && s.length == length+1
	case schema.Text, schema.Blob:
		return (s.code == codeBlob || s.code == codeCompressedBlob) && s.prefix == (bits.Len64(uint64(c.Length))+7)/8
	case schema.Enum:
		return s.code == codeEnum && s.size == pick(len(c.Labels) > 255, 2, 1)
	case schema.Set:
		return s.code == codeSet && s.size == pick(len(c.Labels) > 32, 8, (len(c.Labels)+7)/8)
	case schema.Vector:
		return s.code == codeVector || s.code == codeVarChar && s.length == 4*length
	case schema.Date:
		return s.code == codeDate || s.code == codeNewDate
	case schema.DateTime:
		return s.fitTemporal(c, codeDateTime, codeOldDateTime, oldDateTimeSizes[c.Scale])
	case schema.Timestamp:
		return s.fitTemporal(c, codeTimestamp, codeOldTimestamp, 4+(c.Scale+1)/2)
	case schema.Time:
		return s.fitTemporal(c, codeTime, codeOldTime, oldTimeSizes[c.Scale])
	default:
		return s.code == kindCodes[c.Kind]
	}
}

func (s *slot) fitTemporal(c *column, code, oldCode byte, oldSize int) bool {
	if s.code == oldCode {
		s.size, s.scale = oldSize, c.Scale
		return true
	}
	return s.code == code && s.scale == c.Scale
}
