package value

import (
	"bytes"
	"strconv"

	"github.com/plumline/plumline/internal/change"
)

// boxOID is the one built-in type whose arrays have another delimiter than the comma.
const boxOID = 603

const maxDimensions = 6

func arrayOf(element *Native) *Native {
	delimiter := pick(element.oid == boxOID, ";", ",")
	return &Native{
		oid: element.oid, since: element.since, infinite: element.infinite,
		read:    func(dst []byte, s scanner) ([]byte, bool) { return readArray(dst, s, element, delimiter) },
		write:   func(dst, v []byte) []byte { return writeArray(dst, v, element, delimiter) },
		endless: func(v []byte) bool { return element.anyEndless(v[12+8*be.Uint32(v):]) },
	}
}

// anyEndless looks through a run of fields.
func (n *Native) anyEndless(fields []byte) bool {
	for len(fields) > 0 {
		var f change.Field
		if f, fields = change.NextField(fields); !f.IsNull() && n.endless(f.Value()) {
			return true
		}
	}
	return false
}

// item takes an element or bound, which ends at one of the given bytes unless it is quoted.
func (s *scanner) item(ends string) (text []byte, quoted bool) {
	if !s.skip(`"`) {
		n := max(0, bytes.IndexAny(*s, ends))
		text, *s = (*s)[:n], (*s)[n:]
		return text, false
	}
	for {
		n := bytes.IndexAny(*s, `"\`)
		switch {
		case n < 0 || n+1 == len(*s):
			*s = nil
			return nil, true
		case (*s)[n] == '\\':
			text, *s = append(append(text, (*s)[:n]...), (*s)[n+1]), (*s)[n+2:]
			continue
		case text == nil:
			text = (*s)[:n]
		default:
			text = append(text, (*s)[:n]...)
		}
		*s = (*s)[n+1:]
		return text, true
	}
}

func readArray(dst []byte, s scanner, element *Native, delimiter string) ([]byte, bool) {
	lower := [maxDimensions]int64{1, 1, 1, 1, 1, 1}
	for i := 0; i < maxDimensions && s.skip("["); i++ {
		lower[i] = s.signed()
		s.item("]")
		s.skip("]")
	}
	s.skip("=")
	dimensions := 0
	for !s.skip("{}") && s.skip("{") {
		dimensions++
	}
	if dimensions > maxDimensions {
		return dst, false
	}
	head := len(dst)
	dst = be.AppendUint32(be.AppendUint64(dst, uint64(dimensions)<<32), element.oid)
	for _, bound := range lower[:dimensions] {
		dst = be.AppendUint64(dst, uint64(uint32(bound)))
	}
	// Each closing brace gives the length of its dimension.
	var counts [maxDimensions]uint32
	ends := pick(delimiter == ",", ",}", ";}")
	for depth := dimensions; depth > 0; {
		text, quoted := s.item(ends)
		ok := true
		if !quoted && string(text) == "NULL" {
			dst[head+7] = 1
			dst = change.AppendMarker(dst, change.Null)
		} else {
			dst, ok = element.appendSized(dst, text)
		}
		for counts[depth-1]++; depth > 0 && s.skip("}"); {
			depth--
			be.PutUint32(dst[head+12+8*depth:], counts[depth])
			if counts[depth] = 0; depth > 0 {
				counts[depth-1]++
			}
		}
		if !ok || depth > 0 && !s.skip(delimiter) {
			return dst, false
		}
		for depth > 0 && depth < dimensions && s.skip("{") {
			depth++
		}
	}
	return dst, len(s) == 0
}

func writeArray(dst, v []byte, element *Native, delimiter string) []byte {
	dimensions := v[12 : 12+8*be.Uint32(v)]
	if len(dimensions) == 0 {
		return append(dst, "{}"...)
	}
	start, usual := len(dst), true
	for d := dimensions; len(d) > 0; d = d[8:] {
		length, lower := int64(be.Uint32(d)), int64(int32(be.Uint32(d[4:])))
		dst = strconv.AppendInt(append(strconv.AppendInt(append(dst, '['), lower, 10), ':'), lower+length-1, 10)
		dst, usual = append(dst, ']'), usual && lower == 1
	}
	if dst = append(dst, '='); usual {
		dst = dst[:start]
	}
	dst, _ = writeDimension(dst, dimensions, v[12+len(dimensions):], element, delimiter)
	return dst
}

func writeDimension(dst, dimensions, fields []byte, element *Native, delimiter string) (out, rest []byte) {
	if len(dimensions) == 0 {
		f, rest := change.NextField(fields)
		if f.IsNull() {
			return append(dst, "NULL"...), rest
		}
		return element.writeQuoted(dst, f.Value()), rest
	}
	dst = append(dst, '{')
	for range be.Uint32(dimensions) {
		dst, fields = writeDimension(dst, dimensions[8:], fields, element, delimiter)
		dst = append(dst, delimiter...)
	}
	return append(dst[:len(dst)-1], '}'), fields
}

// writeQuoted makes the quoted text behind the plain one, whose place it then takes.
func (n *Native) writeQuoted(dst, v []byte) []byte {
	out := n.write(dst, v)
	end := len(out)
	out = append(out, '"')
	for _, c := range out[len(dst):end] {
		if c == '"' || c == '\\' {
			out = append(out, '\\')
		}
		out = append(out, c)
	}
	return append(append(out[:len(dst)], out[end:]...), '"')
}

// The flags of a range. Those of its upper end are twice those of its lower.
const (
	rangeEmpty     = 0x01
	rangeInclusive = 0x02
	rangeUnbounded = 0x08
)

func rangeOf(bound *Native, oid uint32) *Native {
	return &Native{
		oid: oid, infinite: bound.infinite,
		read: func(dst []byte, s scanner) ([]byte, bool) {
			if s.skip("empty") {
				return append(dst, rangeEmpty), true
			}
			flags := len(dst)
			dst = append(dst, pick[byte](s.skip("["), rangeInclusive, 0))
			s.skip("(")
			for end := range 2 {
				var ok bool
				if text, _ := s.item(",)]"); len(text) == 0 {
					dst[flags] |= rangeUnbounded << end
				} else if dst, ok = bound.appendSized(dst, text); !ok {
					return dst, false
				}
				s.skip(",")
			}
			dst[flags] |= pick[byte](string(s) == "]", rangeInclusive<<1, 0)
			return dst, len(s) == 1
		},
		write: func(dst, v []byte) []byte {
			flags, fields := v[0], v[1:]
			if flags&rangeEmpty != 0 {
				return append(dst, "empty"...)
			}
			dst = append(dst, pick[byte](flags&rangeInclusive != 0, '[', '('))
			for end := range 2 {
				if flags&(rangeUnbounded<<end) == 0 {
					var f change.Field
					f, fields = change.NextField(fields)
					dst = bound.writeQuoted(dst, f.Value())
				}
				dst = append(dst, ',')
			}
			return append(dst[:len(dst)-1], pick[byte](flags&(rangeInclusive<<1) != 0, ']', ')'))
		},
		endless: func(v []byte) bool { return bound.anyEndless(v[1:]) },
	}
}

func multirangeOf(one *Native, oid uint32) *Native {
	return &Native{
		oid: oid, since: 140000,
		read: func(dst []byte, s scanner) ([]byte, bool) {
			out, ok := append(dst, 0, 0, 0, 0), s.skip("{")
			for count := uint32(1); ok && !s.skip("}"); count++ {
				n := bytes.IndexAny(s, ")]") + 1
				out, ok = one.appendSized(out, s[:n])
				be.PutUint32(out[len(dst):], count)
				s = s[n:]
				s.skip(",")
			}
			return out, ok && len(s) == 0
		},
		write: func(dst, v []byte) []byte {
			dst = append(dst, '{')
			for fields := v[4:]; len(fields) > 0; {
				var f change.Field
				f, fields = change.NextField(fields)
				dst = append(one.write(dst, f.Value()), pick(len(fields) > 0, ",", "")...)
			}
			return append(dst, '}')
		},
	}
}
