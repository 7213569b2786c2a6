package ddl

import (
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/plumline/plumline/internal/schema"
)

// defaultOf returns a default as the server stores it. The server accepted the statement, so the
// value is in range; where its conversion is in any doubt, the default is Unknown.
func (r *run) defaultOf(c *schema.Column, l literal) schema.Default {
	switch {
	case l.kind == literalNone, l.kind == literalNull:
		return schema.Default{}
	case l.kind == literalExpression,
		l.kind == literalString && l.text == "" && r.server.MariaDB && r.mode(modeEmptyStringIsNull):
		return schema.Default{Kind: schema.Unknown}
	case !r.server.MariaDB && !l.parenthesised && (isLarge(c.Kind) || c.Kind == schema.JSON || c.Kind == schema.Geometry):
		return schema.Default{} // outside strict mode MySQL drops DEFAULT '' with a warning
	}
	value, ok := r.constant(c, l)
	if !ok {
		return schema.Default{Kind: schema.Unknown}
	}
	return schema.Default{Kind: schema.Constant, Value: []byte(value)}
}

func (r *run) constant(c *schema.Column, l literal) (string, bool) {
	switch {
	case isText(c.Kind), isBinary(c.Kind):
		return r.stringConstant(c, l)
	case hasLabels(c.Kind):
		text, ok := r.text(l, c.Charset)
		if !ok || l.kind == literalNumber {
			return "", false
		}
		return labelConstant(c, text)
	case c.Kind == schema.Bit && l.kind != literalNumber:
		return new(big.Int).SetBytes([]byte(l.text)).String(), true
	case l.kind == literalBytes:
		// MariaDB reads x'31' as a string and 0x31 as a number.
		return new(big.Int).SetBytes([]byte(l.text)).String(),
			integerBytes[c.Kind] > 0 && (!r.server.MariaDB || l.text < "\t")
	}
	switch c.Kind {
	case schema.TinyInt, schema.SmallInt, schema.MediumInt, schema.Int, schema.BigInt, schema.Decimal:
		return exactConstant(c, l)
	case schema.Bit:
		return l.text, plainInteger.MatchString(l.text) && l.text[0] != '-'
	case schema.Float, schema.Double:
		return floatConstant(c, l.text)
	case schema.Year:
		return yearConstant(l)
	case schema.Date, schema.DateTime, schema.Timestamp:
		return r.dateConstant(c, l.text)
	case schema.Time:
		return timeConstant(c, l.text)
	case schema.UUID:
		return strings.ToLower(l.text), uuidPattern.MatchString(l.text)
	case schema.Inet4, schema.Inet6:
		address, err := netip.ParseAddr(l.text)
		return l.text, err == nil && address.String() == l.text
	default:
		return "", false
	}
}

var (
	plainInteger = regexp.MustCompile(`^(0|-?[1-9]\d*)$`)
	plainNumber  = regexp.MustCompile(`^(0|-?[1-9]\d{0,29})(\.\d{1,30})?$`)
	anyNumber    = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)
	uuidPattern  = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	datePattern  = regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)(?:[ T](\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?)?$`)
	dateDigits   = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)(?:\.(\d*))?)?$`)
	timePattern  = regexp.MustCompile(`^(-?)(\d{1,3}):(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?$`)
)

func (r *run) stringConstant(c *schema.Column, l literal) (string, bool) {
	text, ok := l.text, true
	switch {
	case l.kind == literalNumber:
		ok = plainNumber.MatchString(text)
	case isText(c.Kind):
		text, ok = r.text(l, c.Charset)
	}
	size := int64(len(text))
	switch c.Kind {
	case schema.Char:
		text = strings.TrimRight(text, " ")
		size = int64(utf8.RuneCountInString(text))
	case schema.VarChar:
		size = int64(utf8.RuneCountInString(text))
	case schema.Binary:
		text += strings.Repeat("\x00", int(max(min(c.Length, tinySize)-size, 0)))
	default:
	}
	return text, ok && size <= c.Length
}

func labelConstant(c *schema.Column, text string) (string, bool) {
	if c.Charset != "binary" {
		text = strings.TrimRight(text, " ")
	}
	if c.Kind == schema.Enum {
		i := findLabel(c, text)
		if i < 0 {
			return "", false
		}
		return c.Labels[i], true
	}
	if text == "" {
		return "", true
	}
	var places []int
	for member := range strings.SplitSeq(text, ",") {
		places = append(places, findLabel(c, member))
	}
	slices.Sort(places)
	if places[0] < 0 {
		return "", false
	}
	var members []string
	for _, i := range slices.Compact(places) {
		members = append(members, c.Labels[i])
	}
	return strings.Join(members, ","), true
}

// findLabel returns the place of the label that the server picks for text, or -1 if in doubt.
func findLabel(c *schema.Column, text string) int {
	if !strings.HasSuffix(c.Collation, "_ci") {
		return slices.Index(c.Labels, text)
	}
	i := slices.IndexFunc(c.Labels, func(label string) bool { return strings.EqualFold(label, text) })
	if i >= 0 && c.Labels[i] != text && !isASCII(text) {
		return -1
	}
	return i
}

func exactConstant(c *schema.Column, l literal) (string, bool) {
	text := strings.Trim(l.text, " ")
	if !anyNumber.MatchString(text) {
		return "", false
	}
	n, ok := new(big.Rat).SetString(text)
	if !ok {
		return "", false
	}
	// A number with an exponent is a double, which rounds in another way and has fewer digits.
	if strings.ContainsAny(text, "eE") && (!n.IsInt() || n.Num().BitLen() > 53) {
		return "", false
	}
	rounded := n.FloatString(c.Scale)
	if strings.Trim(rounded, "-0.") == "" {
		rounded = strings.TrimPrefix(rounded, "-")
	}
	return rounded, true
}

func floatConstant(c *schema.Column, text string) (string, bool) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !anyNumber.MatchString(text) || f == 0 && text[0] == '-' {
		return "", false
	}
	if c.Length > 0 {
		// The server rounds the fraction by itself and adds it back, which can move the last bit.
		power := math.Pow10(c.Scale)
		f = math.RoundToEven((f-math.Floor(f))*power)/power + math.Floor(f)
	}
	if c.Kind == schema.Float {
		return strconv.FormatFloat(float64(float32(f)), 'g', -1, 32), true
	}
	return strconv.FormatFloat(f, 'g', -1, 64), true
}

func yearConstant(l literal) (string, bool) {
	year, err := strconv.Atoi(l.text)
	switch {
	case err != nil || year < 0:
		return "", false
	case year == 0 && (l.kind == literalNumber || len(l.text) == 4):
		return "0000", true
	case year < 70:
		year += 2000
	case year < 100:
		year += 1900
	}
	return strconv.Itoa(year), true
}

// fraction pads the digits of a second to scale. Servers differ in whether they round the rest.
func fraction(digits string, scale int) (string, bool) {
	digits = strings.TrimRight(digits, "0")
	if scale == 0 || len(digits) > scale {
		return "", digits == ""
	}
	return "." + digits + strings.Repeat("0", min(scale, 6)-min(len(digits), 6)), true
}

const zeroDateTime = "0000-00-00 00:00:00"

// splitDateTime returns a date and time in full, and the digits after the seconds.
func splitDateTime(text string) (datetime, digits string, ok bool) {
	if text == "0" {
		return zeroDateTime, "", true
	}
	m := datePattern.FindStringSubmatch(text)
	if m == nil {
		m = dateDigits.FindStringSubmatch(text)
	}
	if m == nil {
		return "", "", false
	}
	return fmt.Sprintf("%s-%02s-%02s %02s:%02s:%02s", m[1], m[2], m[3], m[4], m[5], m[6]), m[7], true
}

func (r *run) dateConstant(c *schema.Column, text string) (string, bool) {
	datetime, digits, ok := splitDateTime(text)
	tail, exact := fraction(digits, c.Scale)
	switch {
	case !ok || !exact:
		return "", false
	case c.Kind == schema.Date:
		return datetime[:len("0000-00-00")], true
	case c.Kind == schema.Timestamp && datetime != zeroDateTime:
		datetime, ok = r.toUTC(datetime)
	}
	return datetime + tail, ok
}

func (r *run) toUTC(datetime string) (string, bool) {
	if r.stmt.TimeZone == "" {
		return "", false
	}
	utc, err := r.server.ToUTC(datetime, r.stmt.TimeZone)
	if r.failed(err) {
		return "", false
	}
	utc, _, ok := splitDateTime(utc)
	return utc, ok
}

func timeConstant(c *schema.Column, text string) (string, bool) {
	if text == "0" {
		text = "0:0:0"
	}
	m := timePattern.FindStringSubmatch(text)
	if m == nil || m[1] == "-" && strings.Trim(text, "-0:.") == "" {
		return "", false
	}
	hours, _ := strconv.Atoi(m[2])
	tail, ok := fraction(m[5], c.Scale)
	return fmt.Sprintf("%s%02d:%02s:%02s%s", m[1], hours, m[3], m[4], tail), ok
}
