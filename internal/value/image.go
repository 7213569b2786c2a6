package value

import (
	"errors"
	"math/bits"

	"github.com/plumline/plumline/internal/change"
)

var (
	errBitmap       = errors.New("the event's column bitmap is shorter than its table map")
	errValueOptions = errors.New("the row has value options that this version does not know")
)

// Images reads the row images of one table map. It shares its Codec's goroutine.
type Images struct {
	codec       *Codec
	slots       []slot // one for each column, hidden ones included
	jsonColumns int
	scratch     []byte
	inflater    inflater
	// old is the last before-image. A minimal after-image has no key to file its alterations under.
	old struct{ data, present, rest []byte }
}

// AppendNew appends the Row for the after-image at the start of data. Columns that the bitmap
// present leaves out are Absent. With partialJSON the image starts with value options, and changes
// to a JSON value become a Patch. partial says that some field is Absent or a Patch.
func (im *Images) AppendNew(dst, data, present []byte, partialJSON bool) (out, rest []byte, partial bool, err error) {
	c := im.codec
	image, patched := data, []byte(nil)
	if partialJSON {
		if patched, image, err = im.cutValueOptions(data); err != nil {
			return dst, nil, false, c.rowError(err)
		}
	}
	altered := len(c.trace.altered)
	if out, rest, partial, err = im.appendImage(dst, image, present, nil, patched); err != nil {
		c.trace.altered = c.trace.altered[:altered]
		return dst, nil, false, err
	}
	if len(c.trace.altered) > altered {
		c.setKeys(altered, out[len(dst):], im.rowBefore(data))
	}
	im.old.data, im.old.rest = nil, nil
	return out, rest, partial, nil
}

// rowBefore returns the key columns of the before-image that ends where data starts, or nil.
func (im *Images) rowBefore(data []byte) change.Row {
	if len(im.old.rest) == 0 || &im.old.rest[0] != &data[0] {
		return nil
	}
	wanted := make([]bool, len(im.codec.columns))
	for _, i := range im.codec.key {
		wanted[i] = true
	}
	row, _, _, _ := im.AppendOld(nil, im.old.data, im.old.present, wanted) // nil after an error
	return row
}

// AppendOld appends the Row for the before-image at the start of data. Columns that are not wanted
// are Absent; nil wants all. partial says that a wanted column is not present.
func (im *Images) AppendOld(dst, data, present []byte, wanted []bool) (out, rest []byte, partial bool, err error) {
	im.codec.trace.muted = true
	out, rest, partial, err = im.appendImage(dst, data, present, wanted, nil)
	im.codec.trace.muted = false
	im.old.data, im.old.present, im.old.rest = data, present, rest
	return out, rest, partial, err
}

// cutValueOptions splits off the bitmap that says which JSON columns hold changes, not values. It
// has a bit for each one, present or not.
func (im *Images) cutValueOptions(data []byte) (patched, rest []byte, err error) {
	const partialJSON = 1
	options, rest, ok := cutNumber(data)
	if options&^partialJSON != 0 {
		return nil, nil, errValueOptions
	}
	if ok && options == partialJSON {
		patched, rest, ok = cut(rest, uint64(im.jsonColumns+7)/8)
	}
	if !ok {
		return nil, nil, errTruncated
	}
	return patched, rest, nil
}

func countBits(bitmap []byte, n int) (count int) {
	for _, b := range bitmap[:n/8] {
		count += bits.OnesCount8(b)
	}
	if n%8 > 0 {
		count += bits.OnesCount8(bitmap[n/8] << (8 - n%8))
	}
	return count
}

func (im *Images) appendImage(dst, data, present []byte, wanted []bool, patched []byte) (out, rest []byte, partial bool, err error) {
	c := im.codec
	if len(present)*8 < len(im.slots) {
		return dst, nil, false, c.rowError(errBitmap)
	}
	nulls, data, ok := cut(data, uint64(countBits(present, len(im.slots))+7)/8)
	if !ok {
		return dst, nil, false, c.rowError(errTruncated)
	}
	out = change.AppendCount(dst, len(c.columns))
	nextNull, nextJSON := 0, 0
	for i := range im.slots {
		s := &im.slots[i]
		isPatch := false
		if s.code == codeJSON && patched != nil {
			isPatch = bitSet(patched, nextJSON)
			nextJSON++
		}
		var v []byte
		isPresent, isNull := bitSet(present, i), false
		if isPresent {
			isNull = bitSet(nulls, nextNull)
			nextNull++
			if !isNull {
				if v, data, ok = s.cut(data); !ok {
					return dst, nil, false, c.loggedError(i, errTruncated)
				}
			}
		}
		if i >= len(c.logged) || c.logged[i].place < 0 {
			continue
		}
		col, start := c.logged[i], len(out)
		switch {
		case wanted != nil && !wanted[col.place]:
			out = change.AppendMarker(out, change.Absent)
			continue
		case !isPresent:
			out, partial = change.AppendMarker(out, change.Absent), true
			continue
		case isNull:
			out = change.AppendMarker(out, change.Null)
		case isPatch:
			out, err = col.appendPatch(out, v)
			partial = true
		default:
			out, err = im.appendStored(out, col, s, v)
		}
		if err != nil {
			return dst, nil, false, c.loggedError(i, err)
		}
		if col.masker != nil {
			out = col.mask(out, start)
		}
	}
	return out, data, partial, nil
}

func (s *slot) cut(data []byte) (value, rest []byte, ok bool) {
	size := uint64(s.size)
	if s.prefix > 0 {
		if len(data) < s.prefix {
			return nil, nil, false
		}
		size, data = littleEndian(data[:s.prefix]), data[s.prefix:]
	}
	return cut(data, size)
}

// fractionUnits gives the microseconds in one step of a fraction of so many bytes.
var fractionUnits = [...]uint64{0, 10000, 100, 1}

func (im *Images) appendStored(dst []byte, c *column, s *slot, v []byte) ([]byte, error) {
	switch s.code {
	case codeTiny, codeShort, codeInt24, codeLong, codeLongLong:
		return c.appendInteger(dst, c.extend(littleEndian(v)))
	case codeYear:
		return c.appendInteger(dst, pick(v[0] == 0, 0, 1900+uint64(v[0])))
	case codeFloat, codeDouble:
		return c.appendFloat(dst, littleEndian(v))
	case codeDecimal:
		return c.appendPackedDecimal(dst, v)
	case codeEnum:
		return im.codec.appendEnum(dst, c, littleEndian(v))
	case codeSet:
		return im.appendSet(dst, c, littleEndian(v))
	case codeJSON:
		return c.appendBinaryJSON(dst, v)
	case codeDate, codeNewDate:
		n := uint32(littleEndian(v))
		return c.appendMoment(dst, &moment{year: n >> 9, month: n >> 5 & 15, day: n & 31})
	case codeDateTime:
		m := unpackMoment(bigEndian(v[:5])^1<<39, bigEndian(v[5:])*fractionUnits[len(v)-5])
		return c.appendMoment(dst, &m)
	case codeTimestamp:
		return c.appendInstant(dst, uint64(be.Uint32(v)), bigEndian(v[4:])*fractionUnits[len(v)-4])
	case codeTime:
		micros, ok := unpackTime(int64(bigEndian(v))-1<<(8*len(v)-1), len(v)-3, fractionUnits[len(v)-3])
		if !ok {
			return dst, errCorrupt
		}
		return c.appendTime(dst, micros)
	case codeOldDateTime, codeOldTimestamp, codeOldTime:
		if c.Scale > 0 {
			return c.appendOldFractional(dst, s.code, v)
		}
		return c.appendOldTemporal(dst, s.code, littleEndian(v))
	case codeCompressedBlob, codeCompressedVarChar:
		var err error
		if v, err = im.inflater.inflate(v); err != nil {
			return dst, err
		}
	}
	if c.family == texts {
		return c.appendString(dst, v, c.charset)
	}
	return c.appendOpaque(dst, v)
}
