package value

import "strconv"

const (
	// maxDigits is the most that MySQL's decimals hold. Columns stop at 65, but not values in JSON.
	maxDigits = 81
	// numericNegative is the sign word of a negative numeric.
	numericNegative = 0x4000
)

// A decimal is a number as ASCII digits. The whole part has no leading zeros, so it can be empty.
type decimal struct {
	negative        bool
	whole, fraction []byte
}

func validDecimal(precision, scale int) bool {
	return precision >= 1 && precision <= maxDigits && scale >= 0 && scale <= precision
}

// A stored decimal packs nine digits into four bytes, and fewer into as many bytes as this says.
var packedBytes = [...]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func packedSize(precision, scale int) int {
	whole := precision - scale
	return whole/9*4 + packedBytes[whole%9] + scale/9*4 + packedBytes[scale%9]
}

// unpackDecimal reads a stored decimal, of packedSize bytes, into buf.
func unpackDecimal(buf *[maxDigits]byte, v []byte, precision, scale int) (d decimal, ok bool) {
	// The first bit is flipped, and then every bit of a negative number, so that bytes sort.
	d.negative = v[0]&0x80 == 0
	mask, flip := pick[byte](d.negative, 0xff, 0), byte(0x80)
	whole := precision - scale
	for at, n := 0, whole%9; at < precision; at, n = at+n, min(9, precision-at-n) {
		var group uint32
		for _, b := range v[:packedBytes[n]] {
			group, flip = group<<8|uint32(b^mask^flip), 0
		}
		v = v[packedBytes[n]:]
		if group >= powersOf10[n] {
			return d, false
		}
		for i := at + n - 1; i >= at; i-- {
			buf[i], group = byte('0'+group%10), group/10
		}
	}
	d.whole, d.fraction = trimLeadingZeros(buf[:whole]), buf[whole:precision]
	return d, true
}

func parseDecimal(text []byte) (d decimal, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		d.negative, text = text[0] == '-', text[1:]
	}
	point := countDigits(text)
	if point < len(text) {
		if d.fraction = text[point+1:]; text[point] != '.' || countDigits(d.fraction) < len(d.fraction) {
			return d, false
		}
	}
	d.whole = trimLeadingZeros(text[:point])
	return d, point+len(d.fraction) > 0
}

func countDigits(b []byte) int {
	n := 0
	for n < len(b) && b[n]-'0' <= 9 {
		n++
	}
	return n
}

func trimLeadingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	return digits
}

// appendTo prints d as the source does, with scale digits after the point.
func (d *decimal) appendTo(dst []byte, scale int) []byte {
	if d.negative && len(d.whole)+len(trimLeadingZeros(d.fraction)) > 0 {
		dst = append(dst, '-')
	}
	if dst = append(dst, d.whole...); len(d.whole) == 0 {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(append(dst, '.'), d.fraction...)
		for range scale - len(d.fraction) {
			dst = append(dst, '0')
		}
	}
	return dst
}

func (c *column) appendDecimalText(dst, text []byte) ([]byte, error) {
	d, ok := parseDecimal(text)
	for len(d.fraction) > c.Scale && d.fraction[len(d.fraction)-1] == '0' {
		d.fraction = d.fraction[:len(d.fraction)-1]
	}
	if !ok || len(d.fraction) > c.Scale || len(d.whole) > int(c.Length)-c.Scale {
		return dst, errCorrupt
	}
	return c.appendDecimal(dst, &d)
}

func (c *column) appendPackedDecimal(dst, v []byte) ([]byte, error) {
	var buf [maxDigits]byte
	d, ok := unpackDecimal(&buf, v, int(c.Length), c.Scale)
	if !ok {
		return dst, errCorrupt
	}
	return c.appendDecimal(dst, &d)
}

func (c *column) appendDecimal(dst []byte, d *decimal) ([]byte, error) {
	if c.form == asText {
		dst, start := openField(dst)
		return closeField(d.appendTo(dst, c.Scale), start)
	}
	// A numeric's digits are in base 10,000, counted outwards from the point.
	var groups [maxDigits/4 + 2]uint16
	n := 0
	for digits := d.whole; len(digits) > 0; n++ {
		size := (len(digits)-1)%4 + 1
		groups[n], digits = uint16(number(digits[:size])), digits[size:]
	}
	weight := n - 1
	for digits := d.fraction; len(digits) > 0; n++ {
		size := min(4, len(digits))
		groups[n], digits = uint16(number(digits[:size])*powersOf10[4-size]), digits[size:]
	}
	return appendNumeric(dst, groups[:n], weight, d.negative, c.Scale), nil
}

func number(digits []byte) (v uint32) {
	for _, digit := range digits {
		v = v*10 + uint32(digit-'0')
	}
	return v
}

func appendWholeNumeric(dst []byte, v uint64) []byte {
	var groups [5]uint16
	first := len(groups)
	for ; v > 0; v /= 10000 {
		first--
		groups[first] = uint16(v % 10000)
	}
	return appendNumeric(dst, groups[first:], len(groups)-first-1, false, 0)
}

// appendNumeric writes the one form that PostgreSQL itself sends, with no zero group at either end.
// The first group counts 10,000 to the power of weight.
func appendNumeric(dst []byte, groups []uint16, weight int, negative bool, scale int) []byte {
	for len(groups) > 0 && groups[0] == 0 {
		groups, weight = groups[1:], weight-1
	}
	for len(groups) > 0 && groups[len(groups)-1] == 0 {
		groups = groups[:len(groups)-1]
	}
	header := uint64(scale)
	if len(groups) > 0 {
		header |= uint64(len(groups))<<48 | uint64(uint16(weight))<<32 | pick[uint64](negative, numericNegative<<16, 0)
	}
	dst = be.AppendUint64(be.AppendUint32(dst, uint32(8+2*len(groups))), header)
	for _, group := range groups {
		dst = be.AppendUint16(dst, group)
	}
	return dst
}

func appendNumericText(dst, v []byte) []byte {
	weight, scale, groups := int(int16(be.Uint16(v[2:]))), int(be.Uint16(v[6:])), v[8:]
	group := func(i int) uint32 {
		if i < 0 || 2*i >= len(groups) {
			return 0
		}
		return uint32(be.Uint16(groups[2*i:]))
	}
	switch be.Uint16(v[4:]) {
	case 0:
	case numericNegative:
		dst = append(dst, '-')
	default:
		return append(dst, "NaN"...)
	}
	dst = strconv.AppendUint(dst, uint64(group(min(weight, 0))), 10)
	for i := 1; i <= weight; i++ {
		dst = appendDigits(dst, group(i), 4)
	}
	if scale > 0 {
		dst = append(dst, '.')
		end := len(dst) + scale
		for i := weight + 1; len(dst) < end; i++ {
			dst = appendDigits(dst, group(i), 4)
		}
		dst = dst[:end]
	}
	return dst
}
