package value

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

var errNoRawBytes = errors.New("the value's bytes in the column's character set are not known")

// AppendDefault appends the Field of a column's default, and reports whether that is exactly known.
// It records no alteration.
func (c *Codec) AppendDefault(dst []byte, column int) ([]byte, bool) {
	col := c.columns[column]
	col.trace = nil
	if col.Generated != "" || col.AutoIncrement {
		return dst, false
	}
	var out []byte
	var err error
	switch text := col.Default.Value; {
	case col.Default.Kind == schema.Implicit:
		out, err = c.appendImplicit(dst, &col)
	case col.Default.Kind != schema.Constant, col.LossyLabels && bytes.ContainsRune(text, '?'):
		return dst, false
	default:
		out, err = col.appendParsed(dst, text)
	}
	if err == nil && col.masker != nil {
		out = col.mask(out, len(dst))
	}
	return pick(err == nil, out, dst), err == nil
}

func (c *Codec) appendImplicit(dst []byte, col *column) ([]byte, error) {
	if col.Nullable {
		return change.AppendMarker(dst, change.Null), nil
	}
	switch col.family {
	case integers, decimals, floats, bitStrings:
		return col.appendParsed(dst, []byte("0"))
	case texts, sets:
		return change.AppendValue(dst, nil), nil
	case enums:
		return c.appendEnum(dst, col, 1)
	case dates, dateTimes:
		return col.appendMoment(dst, &moment{})
	case times:
		return col.appendTime(dst, 0)
	case documents:
		return col.appendBinaryJSON(dst, nil)
	case binaries, identifiers:
		return col.appendOpaque(dst, nil)
	default:
		return dst, errors.ErrUnsupported
	}
}

// AppendParsed appends the Field for a value in the form of schema.Default.Value. A zero or
// impossible date gives NULL.
func AppendParsed(dst []byte, c *schema.Column, text []byte) ([]byte, error) {
	col, err := newColumn(c)
	out := dst
	if err == nil {
		out, err = col.appendParsed(dst, text)
	}
	if err != nil {
		return dst, fmt.Errorf("column %s of type %s: %w", c.Name, c.Kind, err)
	}
	return out, nil
}

func (c *column) appendParsed(dst, text []byte) ([]byte, error) {
	switch c.family {
	case integers:
		if v, ok := c.parseInteger(string(text)); ok {
			return c.appendInteger(dst, v)
		}
	case decimals:
		return c.appendDecimalText(dst, text)
	case floats:
		if v, ok := c.parseFloat(text); ok {
			return c.appendFloat(dst, pick(c.width == 4, uint64(math.Float32bits(float32(v))), math.Float64bits(v)))
		}
	case bitStrings:
		if v, err := strconv.ParseUint(string(text), 10, 64); err == nil {
			return c.appendBits(dst, v)
		}
	case texts, enums, sets:
		return c.appendParsedText(dst, text)
	case dates, dateTimes:
		if m, ok := parseMoment(text); ok && c.holds(m.micro) && (c.family != dates || m.hour+m.minute+m.second == 0) {
			return c.appendMoment(dst, &m)
		}
	case times:
		if micros, ok := parseTime(text); ok && c.holds(uint32(max(micros, -micros)%microsPerSecond)) {
			return c.appendTime(dst, micros)
		}
	case documents:
		if json.Valid(text) {
			return c.appendJSONText(dst, text)
		}
	case identifiers:
		if v, ok := c.parseIdentifier(string(text)); ok {
			return c.appendOpaque(dst, v)
		}
	default:
		return c.appendOpaque(dst, text)
	}
	return dst, errCorrupt
}

func (c *column) appendParsedText(dst, text []byte) ([]byte, error) {
	if c.Kind == schema.Char {
		text = bytes.TrimRight(text, " ")
	}
	if c.form == asBytea && len(text) > 0 {
		set := unicodeCharsets[c.Charset]
		sameBytes := set != nil && set.next == nil || set == nil && c.Charset != "swe7" && plainASCII(text)
		if !sameBytes {
			return dst, errNoRawBytes
		}
	}
	return c.appendString(dst, text, utf8mb4)
}

func (c *column) parseInteger(text string) (uint64, bool) {
	if c.Unsigned {
		v, err := strconv.ParseUint(text, 10, 8*c.width)
		return v, err == nil
	}
	v, err := strconv.ParseInt(text, 10, 8*c.width)
	return uint64(v), err == nil
}

// parseFloat rounds to a double first, as the source does.
func (c *column) parseFloat(text []byte) (float64, bool) {
	v, err := strconv.ParseFloat(string(text), 64)
	if c.width == 4 {
		v = float64(float32(v))
	}
	return v, err == nil && finite(v)
}

func (c *column) parseIdentifier(text string) ([]byte, bool) {
	if c.Kind == schema.UUID {
		v, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
		return v, err == nil && len(v) == c.width
	}
	address, err := netip.ParseAddr(text)
	return address.AsSlice(), err == nil && address.BitLen() == 8*c.width
}

// holds reports whether a fraction of a second needs no rounding to the column's scale.
func (c *column) holds(micro uint32) bool { return micro%powersOf10[6-c.Scale] == 0 }

var (
	momentPattern = regexp.MustCompile(`^(\d{4})-(\d\d)-(\d\d)(?: (\d\d):(\d\d):(\d\d)(?:\.(\d{1,6}))?)?$`)
	timePattern   = regexp.MustCompile(`^(-?)(\d{1,3}):(\d\d):(\d\d)(?:\.(\d{1,6}))?$`)
)

func parseMoment(text []byte) (moment, bool) {
	p := momentPattern.FindSubmatch(text)
	if p == nil {
		return moment{}, false
	}
	return moment{number(p[1]), number(p[2]), number(p[3]), number(p[4]), number(p[5]), number(p[6]), microsOf(p[7])}, true
}

func parseTime(text []byte) (micros int64, ok bool) {
	p := timePattern.FindSubmatch(text)
	if p == nil {
		return 0, false
	}
	return clockMicros(len(p[1]) > 0, uint64(number(p[2])), uint64(number(p[3])), uint64(number(p[4])), uint64(microsOf(p[5])))
}

func microsOf(fraction []byte) uint32 { return number(fraction) * powersOf10[6-len(fraction)] }
