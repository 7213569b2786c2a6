package value

import (
	"encoding/hex"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// A Native is a type of PostgreSQL that keeps its form from source to target. It reads the text that
// a source prints with ISO dates, hexadecimal bytea and the C locale's money.
type Native struct {
	oid uint32
	// since is the first server version that has the type, and infinite the first at which a value
	// may be infinite, if that came later.
	since, infinite int
	// read appends the binary form of the text, and write appends the text of a binary form.
	read  func(dst []byte, s scanner) ([]byte, bool)
	write func(dst, v []byte) []byte
	// endless reports whether a value holds such an infinity.
	endless func(v []byte) bool
	// plain says that the text has no character that COPY escapes.
	plain bool
}

// natives holds the types by their names without modifiers, and nativeArrays the arrays of them.
var natives, nativeArrays = func() (types, arrays map[string]*Native) {
	types = map[string]*Native{
		"boolean":           {oid: 16, read: readBoolean, write: writer(asBoolean), plain: true},
		"bytea":             {oid: 17, read: readBytea, write: writer(asBytea)},
		"smallint":          {oid: 21, read: readInteger(2), write: writer(asSmallint), plain: true},
		"integer":           {oid: 23, read: readInteger(4), write: writer(asInteger), plain: true},
		"bigint":            {oid: 20, read: readInteger(8), write: writer(asBigint), plain: true},
		"oid":               {oid: 26, read: readInteger(4), write: writeOID},
		"real":              {oid: 700, read: readReal, write: writer(asReal), plain: true},
		"double precision":  {oid: 701, read: readDoubles, write: writer(asDouble), plain: true},
		"numeric":           {oid: 1700, read: readNumeric, write: writeNumeric, plain: true, infinite: 140000, endless: endlessNumeric},
		"money":             {oid: 790, read: readMoney, write: writeMoney},
		"text":              {oid: 25, read: readText, write: writer(asText)},
		"character varying": {oid: 1043, read: readText, write: writer(asText)},
		"character":         {oid: 1042, read: readText, write: writer(asText)},
		"bpchar":            {oid: 1042, read: readText, write: writer(asText)},
		"json":              {oid: 114, read: readText, write: writer(asText)},
		"jsonb":             {oid: 3802, read: readJSONB, write: writer(asJSONB)},
		"uuid":              {oid: 2950, read: readHex, write: writer(asUUID), plain: true},
		"macaddr":           {oid: 829, read: readHex, write: writeMAC},
		"macaddr8":          {oid: 774, read: readHex, write: writeMAC, since: 100000},
		"inet":              {oid: 869, read: readAddress(0), write: writeAddress},
		"cidr":              {oid: 650, read: readAddress(1), write: writeAddress},
		"bit":               {oid: 1560, read: readBits, write: writer(asBit)},
		`"bit"`:             {oid: 1560, read: readBits, write: writer(asBit)},
		"bit varying":       {oid: 1562, read: readBits, write: writer(asBit)},
		"date":              {oid: 1082, read: readDate, write: writeDate, plain: true},
		"time":              {oid: 1083, read: readTime, write: writeTime},
		"timetz":            {oid: 1266, read: readTime, write: writeTime},
		"timestamp":         {oid: 1114, read: readTimestamp, write: writeTimestamp(""), plain: true},
		"timestamptz":       {oid: 1184, read: readTimestamp, write: writeTimestamp("+00"), plain: true},
		"interval":          {oid: 1186, read: readInterval, write: writeInterval, infinite: 170000, endless: endlessInterval},
		"point":             {oid: 600, read: readDoubles, write: writeShape("(_,_)")},
		"lseg":              {oid: 601, read: readDoubles, write: writeShape("[(_,_),(_,_)]")},
		"box":               {oid: boxOID, read: readDoubles, write: writeShape("(_,_),(_,_)")},
		"line":              {oid: 628, read: readDoubles, write: writeShape("{_,_,_}")},
		"circle":            {oid: 718, read: readDoubles, write: writeShape("<(_,_),_>")},
		"path":              {oid: 602, read: readPath, write: writePath},
		"polygon":           {oid: 604, read: readPolygon, write: writePolygon},
	}
	for _, r := range []struct {
		prefix, of string
		oid, multi uint32
	}{
		{"int4", "integer", 3904, 4451}, {"int8", "bigint", 3926, 4536}, {"num", "numeric", 3906, 4532},
		{"ts", "timestamp", 3908, 4533}, {"tstz", "timestamptz", 3910, 4534}, {"date", "date", 3912, 4535},
	} {
		types[r.prefix+"range"] = rangeOf(types[r.of], r.oid)
		types[r.prefix+"multirange"] = multirangeOf(types[r.prefix+"range"], r.multi)
	}
	arrays = map[string]*Native{}
	for name, element := range types {
		arrays[name] = arrayOf(element)
	}
	return types, arrays
}()

// NativeType returns the type that format_type() spells so, or nil if its values must travel as text.
func NativeType(spelled string) *Native {
	types := natives
	name, array := strings.CutSuffix(spelled, "[]")
	if array {
		types = nativeArrays
	}
	zoned := strings.HasSuffix(name, " with time zone")
	switch {
	case strings.HasPrefix(name, "timestamp"):
		name = pick(zoned, "timestamptz", "timestamp")
	case strings.HasPrefix(name, "time"):
		name = pick(zoned, "timetz", "time")
	case strings.HasPrefix(name, "interval"):
		name = "interval"
	default:
		name, _, _ = strings.Cut(name, "(")
	}
	return types[name]
}

// NativeOf returns the type of a Native column's fields.
func NativeOf(c *schema.Column) *Native {
	return NativeType(pick(c.As == "text" || c.Masked(), "text", c.Type))
}

// In reports whether a server of the version, as in server_version_num, has the type.
func (n *Native) In(version int) bool { return version >= n.since }

// Outgrows reports whether a source of one version may hold values that a target of another cannot.
func (n *Native) Outgrows(source, target int) bool {
	return source >= n.infinite && target < n.infinite
}

// Endless reports whether a value of a type that Outgrows is one of those.
func (n *Native) Endless(v []byte) bool { return n.endless(v) }

// AppendField appends the Field for a value as the source prints it.
func (n *Native) AppendField(dst, text []byte) ([]byte, error) {
	out, ok := n.appendSized(dst, text)
	if !ok {
		return dst, fmt.Errorf("the source printed a value of type %d in an unknown form", n.oid)
	}
	return out, nil
}

func (n *Native) appendSized(dst, text []byte) ([]byte, bool) {
	out, ok := n.read(append(dst, 0, 0, 0, 0), text)
	if ok {
		be.PutUint32(out[len(dst):], uint32(len(out)-len(dst)-4))
	}
	return out, ok
}

// appendCopyText appends a value as a field of COPY's text format.
func (n *Native) appendCopyText(dst, v []byte) []byte {
	out := n.write(dst, v)
	if n.plain {
		return out
	}
	// The escaped text is made behind the plain one, and then takes its place.
	end := len(out)
	out = appendEscaped(out, out[len(dst):end])
	return append(out[:len(dst)], out[end:]...)
}

func writer(f form) func(dst, v []byte) []byte {
	return func(dst, v []byte) []byte { return appendText(dst, f, v) }
}

// A scanner is what is left of a text.
type scanner []byte

// skip takes the prefix, if it is there.
func (s *scanner) skip(prefix string) bool {
	found := len(*s) >= len(prefix) && string((*s)[:len(prefix)]) == prefix
	if found {
		*s = (*s)[len(prefix):]
	}
	return found
}

func (s *scanner) digits() []byte {
	n := countDigits(*s)
	digits := (*s)[:n]
	*s = (*s)[n:]
	return digits
}

func (s *scanner) unsigned() (v int64) {
	for _, digit := range s.digits() {
		v = v*10 + int64(digit-'0')
	}
	return v
}

func (s *scanner) sign() int64 {
	s.skip("+")
	return pick[int64](s.skip("-"), -1, 1)
}

func (s *scanner) signed() int64 { return s.sign() * s.unsigned() }

func readText(dst []byte, s scanner) ([]byte, bool) { return append(dst, s...), true }

func readJSONB(dst []byte, s scanner) ([]byte, bool) { return append(append(dst, 1), s...), true }

func readBoolean(dst []byte, s scanner) ([]byte, bool) {
	return append(dst, pick[byte](string(s) == "t", 1, 0)), string(s) == "t" || string(s) == "f"
}

func readBytea(dst []byte, s scanner) ([]byte, bool) {
	marked := s.skip(`\x`)
	dst, err := hex.AppendDecode(dst, s)
	return dst, marked && err == nil
}

// readHex takes pairs of digits, with a colon or hyphen between some.
func readHex(dst []byte, s scanner) (_ []byte, ok bool) {
	var err error
	for len(s) >= 2 && err == nil {
		dst, err = hex.AppendDecode(dst, s[:2])
		if s = s[2:]; !s.skip("-") {
			s.skip(":")
		}
	}
	return dst, err == nil && len(s) == 0
}

func writeMAC(dst, v []byte) []byte {
	for i := range v {
		dst = append(hex.AppendEncode(dst, v[i:i+1]), ':')
	}
	return dst[:len(dst)-1]
}

func readInteger(size int) func([]byte, scanner) ([]byte, bool) {
	return func(dst []byte, s scanner) ([]byte, bool) {
		given := len(s) > 0
		return be.AppendUint64(dst, uint64(s.signed())<<(64-8*size))[:len(dst)+size], given && len(s) == 0
	}
}

func writeOID(dst, v []byte) []byte { return strconv.AppendUint(dst, uint64(be.Uint32(v)), 10) }

func readMoney(dst []byte, s scanner) ([]byte, bool) {
	sign, cents := s.sign(), int64(0)
	ok := s.skip("$")
	for _, c := range s {
		if c != ',' && c != '.' {
			cents, ok = cents*10+int64(c-'0'), ok && c-'0' <= 9
		}
	}
	return be.AppendUint64(dst, uint64(sign*cents)), ok
}

func writeMoney(dst, v []byte) []byte {
	cents := be.Uint64(v)
	if int64(cents) < 0 {
		dst, cents = append(dst, '-'), -cents
	}
	return appendPair(append(strconv.AppendUint(dst, cents/100, 10), '.'), uint32(cents%100))
}

// The signs of a numeric that is no number, and the scale that the server sends with an infinity.
const (
	numericNaN              = 0xc000
	numericInfinity         = 0xd000
	numericNegativeInfinity = 0xf000
	infinityScale           = 32
)

func readNumeric(dst []byte, s scanner) ([]byte, bool) {
	switch string(s) {
	case "NaN":
		return be.AppendUint64(dst, numericNaN<<16), true
	case "Infinity":
		return be.AppendUint64(dst, numericInfinity<<16|infinityScale), true
	case "-Infinity":
		return be.AppendUint64(dst, numericNegativeInfinity<<16|infinityScale), true
	}
	negative, whole := s.skip("-"), s.digits()
	s.skip(".")
	fraction := s.digits()
	var memory [32]uint16
	groups := memory[:0]
	for rest := whole; len(rest) > 0; {
		n := (len(rest)-1)%4 + 1
		groups, rest = append(groups, uint16(number(rest[:n]))), rest[n:]
	}
	weight := len(groups) - 1
	for i := 0; i < len(fraction); i += 4 {
		group := [4]byte{'0', '0', '0', '0'}
		copy(group[:], fraction[i:])
		groups = append(groups, uint16(number(group[:])))
	}
	field := appendNumeric(dst, groups, weight, negative, len(fraction))
	return append(field[:len(dst)], field[len(dst)+4:]...), len(whole) > 0 && len(s) == 0
}

func endlessNumeric(v []byte) bool { return be.Uint16(v[4:]) > numericNaN }

func writeNumeric(dst, v []byte) []byte {
	if endlessNumeric(v) {
		return append(dst, pick(be.Uint16(v[4:]) == numericInfinity, "Infinity", "-Infinity")...)
	}
	return appendNumericText(dst, v)
}

func readReal(dst []byte, s scanner) ([]byte, bool) {
	v, err := strconv.ParseFloat(string(s), 32)
	return be.AppendUint32(dst, pick(math.IsNaN(v), 0x7fc00000, math.Float32bits(float32(v)))), err == nil
}

// readDoubles takes every number between commas and brackets.
func readDoubles(dst []byte, s scanner) ([]byte, bool) {
	start := 0
	for i := 0; i <= len(s); i++ {
		if i < len(s) && strings.IndexByte(",()[]{}<>", s[i]) < 0 {
			continue
		}
		if i > start {
			v, err := strconv.ParseFloat(string(s[start:i]), 64)
			if err != nil {
				return dst, false
			}
			dst = be.AppendUint64(dst, pick(math.IsNaN(v), 0x7ff8<<48, math.Float64bits(v)))
		}
		start = i + 1
	}
	return dst, len(s) > 0
}

// writeShape puts a double in place of each underscore.
func writeShape(pattern string) func(dst, v []byte) []byte {
	return func(dst, v []byte) []byte {
		for _, c := range []byte(pattern) {
			if c == '_' {
				dst, v = appendText(dst, asDouble, v[:8]), v[8:]
			} else {
				dst = append(dst, c)
			}
		}
		return dst
	}
}

func readPolygon(dst []byte, s scanner) ([]byte, bool) {
	out, ok := readDoubles(append(dst, 0, 0, 0, 0), s)
	be.PutUint32(out[len(dst):], uint32((len(out)-len(dst))/16))
	return out, ok
}

func readPath(dst []byte, s scanner) ([]byte, bool) {
	closed := s.skip("(")
	return readPolygon(append(dst, pick[byte](closed, 1, 0)), s)
}

var writePoint = writeShape("(_,_),")

func writePoints(dst, v []byte, brackets string) []byte {
	for dst, v = append(dst, brackets[0]), v[4:]; len(v) > 0; v = v[16:] {
		dst = writePoint(dst, v)
	}
	return append(dst[:len(dst)-1], brackets[1])
}

func writePolygon(dst, v []byte) []byte { return writePoints(dst, v, "()") }

func writePath(dst, v []byte) []byte { return writePoints(dst, v[1:], pick(v[0] == 1, "()", "[]")) }

func readBits(dst []byte, s scanner) ([]byte, bool) {
	dst, ok := be.AppendUint32(dst, uint32(len(s))), true
	for i, c := range s {
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		dst[len(dst)-1] |= c & 1 << (7 - i%8)
		ok = ok && c|1 == '1'
	}
	return dst, ok
}

func readAddress(isCIDR byte) func([]byte, scanner) ([]byte, bool) {
	return func(dst []byte, s scanner) ([]byte, bool) {
		host, length, masked := strings.Cut(string(s), "/")
		address, err := netip.ParseAddr(host)
		bits := address.BitLen()
		if masked && err == nil {
			bits, err = strconv.Atoi(length)
		}
		dst = append(dst, pick[byte](address.Is4(), 2, 3), byte(bits), isCIDR, byte(address.BitLen()/8))
		return append(dst, address.AsSlice()...), err == nil
	}
}

func writeAddress(dst, v []byte) []byte {
	if dst = appendText(dst, asInet, v); v[2] == 0 && v[1] == 8*v[3] {
		return dst
	}
	return strconv.AppendUint(append(dst, '/'), uint64(v[1]), 10)
}
