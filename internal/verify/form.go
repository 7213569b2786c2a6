package verify

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/target"
)

// A side is one of the two servers.
type side int

const (
	onSource side = iota
	onTarget
)

// A rendering has one server spell a column's values, so that equal values give equal bytes on both.
type rendering struct {
	// sql is empty if the value is taken from the converted columns.
	sql string
	// word says that the source sends eight bytes with no length before them.
	word bool
	// finish does what SQL does not do well. It may build on the empty scratch, and gives nil for NULL.
	finish func(scratch, v []byte) []byte
	// masks says that the finished value is yet to be masked.
	masks bool
}

// A notation is how rendered values are shown and looked up.
type notation uint8

const (
	asNumber notation = iota
	asText
	asMoment // a date, a time or a UUID
	asBytes
	asFloat
	asOther
	asBinary  // the binary form of a PostgreSQL source
	asPrinted // the text of that form
)

// A column is a source column, its counterpart, and the rule that compares them.
type column struct {
	*schema.Column
	mirror     schema.TargetColumn
	names      [2]string // quoted
	renderings [2]rendering
	notation   notation
	// cast says that a PostgreSQL source turns the values into another type, such as an enum into text.
	cast bool
}

func newColumn(t target.Table, place int) column {
	c, mirror := &t.Source.Columns[place], t.Columns[place]
	col := column{Column: c, mirror: mirror, names: [2]string{source.QuoteName(c.Name), target.Quote(mirror.Name)}}
	var from, to rendering
	switch {
	case c.Kind == schema.Native:
		col.names[onSource], col.cast = pgsource.Quote(c.Name), isCast(t.Source, place)
		from, to, col.notation = col.nativeRule(t.Shared() || mirror.Stored != "")
	case c.Masked():
		from, to, col.notation = col.maskRule(), rendering{sql: "$::text"}, asOther
	default:
		from, to, col.notation = col.rule(slices.Contains(t.Key, place))
	}
	stored := col.unadopted()
	if t.Shared() && mirror.Stored == "" { // another source table may widen the column at any time
		stored += "::" + target.Unbounded(mirror.Type)
	}
	from.sql, to.sql = strings.ReplaceAll(from.sql, "$", col.names[onSource]), strings.ReplaceAll(to.sql, "$", stored)
	col.renderings = [2]rendering{from, to}
	return col
}

// maskRule renders a masked column on the source. A hash is of the text that the daemon would have
// sent, which only for integers and plain text is what the source prints too.
func (c *column) maskRule() rendering {
	if c.Mask.With == schema.Redact && c.Kind != schema.Date && c.Kind != schema.DateTime && c.Kind != schema.Timestamp {
		return rendering{sql: "IF($ IS NULL, NULL, '')", masks: true}
	}
	from, _, notation := c.rule(false)
	if from.masks = true; c.As == "" && (c.integer() || notation == asText && (c.utf8() || c.Charset == "latin1")) {
		return from
	}
	return rendering{}
}

// printed is the source's own text for a number or a date.
const printed = "CAST($ AS BINARY)"

// rule is the table of types. In the SQL, $ stands for the column.
func (c *column) rule(inKey bool) (from, to rendering, _ notation) {
	typ := target.Unbounded(c.mirror.Type)
	text := rendering{sql: "$::text"}
	switch c.Kind {
	case schema.TinyInt, schema.SmallInt, schema.MediumInt, schema.Int, schema.BigInt, schema.Year:
		// The source itself extends a narrow integer to 64 bits, by its own idea of the sign.
		from = rendering{sql: "$ | 0", word: true, finish: printSigned}
		if c.Kind == schema.BigInt && c.Unsigned {
			from.finish = printUnsigned
		}
		switch {
		case typ == "boolean":
			return from, rendering{sql: "$::integer::text"}, asNumber
		case typ == "text" && c.Kind == schema.Year:
			return rendering{sql: printed}, text, asNumber
		case typ == "text" || typ == "numeric" || c.mirror.Stored != "":
			return from, rendering{sql: "$::text", finish: trimFraction}, asNumber
		}
		return from, rendering{sql: "$::bigint", finish: printBigint}, asNumber
	case schema.Decimal:
		return rendering{sql: printed, finish: trimDecimal}, rendering{sql: "$::text", finish: trimDecimal}, asNumber
	case schema.Float, schema.Double:
		// Widening is exact, and keeps the source from rounding a FLOAT to six digits.
		from = rendering{sql: "$ * 1e0", word: true, finish: swapWord}
		if typ == "text" {
			return from, rendering{sql: "$::text", finish: parseFloat(c.Kind == schema.Float)}, asFloat
		}
		return from, rendering{sql: "$::float8"}, asFloat
	case schema.Bit:
		if typ == "boolean" {
			text.sql = "$::integer::text"
		}
		return rendering{sql: fmt.Sprintf("LPAD(BIN($ + 0), %d, '0')", c.Length)}, text, asOther
	case schema.Char, schema.VarChar, schema.Text, schema.Enum, schema.Set:
		switch {
		case typ == "bytea":
			return rendering{sql: "$"}, rendering{sql: "$"}, asBytes
		case c.utf8():
			return rendering{sql: "$", finish: storableText}, text, asText
		case c.Charset == "ucs2": // CONVERT gives up on a value with a surrogate
			return rendering{sql: "$", finish: storableUnits(2)}, text, asText
		case c.Charset == "utf32":
			return rendering{sql: "$", finish: storableUnits(4)}, text, asText
		case c.Charset == "latin1":
			return rendering{sql: "CONVERT($ USING utf8mb4)", finish: storableText}, text, asText
		}
		return rendering{sql: "CONVERT($ USING utf8mb4)", finish: unmappedText}, rendering{sql: "$::text", finish: unmappedText}, asText
	case schema.Date, schema.DateTime, schema.Timestamp:
		if typ == "text" {
			return rendering{sql: printed}, text, asMoment
		}
		if c.Kind == schema.Timestamp {
			text.sql = "($ AT TIME ZONE 'UTC')::text"
		} else if c.Kind == schema.Date && c.mirror.Stored != "" {
			text.sql = "replace($::text, ' 00:00:00', '')"
		}
		text.finish = yearZero
		return rendering{sql: printed, finish: storableDate(inKey)}, text, asMoment
	case schema.Time:
		return rendering{sql: printed, finish: trimFraction}, rendering{sql: "$::text", finish: trimFraction}, asMoment
	case schema.JSON:
		return rendering{sql: "$", finish: canonicalJSON}, rendering{sql: "$::text", finish: canonicalJSON}, asOther
	case schema.Geometry:
		return rendering{sql: "$"}, rendering{sql: "$", finish: storedGeometry}, asBytes
	case schema.Vector:
		return rendering{sql: "$"}, rendering{sql: "array_send($)", finish: storedVector}, asBytes
	case schema.UUID:
		return rendering{sql: "CAST($ AS CHAR)"}, text, asMoment
	case schema.Inet4, schema.Inet6:
		return rendering{sql: printed}, rendering{sql: "substring(inet_send($) FROM 5)"}, asBytes
	}
	return rendering{sql: "$"}, rendering{sql: "$"}, asBytes
}

func (c *column) utf8() bool { return strings.HasPrefix(c.Charset, "utf8") || c.Charset == "binary" }

func (c *column) integer() bool {
	if c.Kind == schema.Native {
		return c.As != "text" && (c.Type == "smallint" || c.Type == "integer" || c.Type == "bigint")
	}
	return c.Kind == schema.TinyInt || c.Kind == schema.SmallInt || c.Kind == schema.MediumInt || c.Kind == schema.Int || c.Kind == schema.BigInt
}

// unadopted is the target's column, brought back from an adopted table's type without rounding.
func (c *column) unadopted() string {
	name, typ := c.names[onTarget], target.Unbounded(c.mirror.Type)
	switch {
	case c.mirror.Stored == "":
		return name
	case c.mirror.Stored == "boolean" && typ != "boolean":
		return name + "::integer"
	case typ == "smallint" || typ == "integer" || typ == "bigint":
		typ = "numeric"
	case typ == "date":
		typ = "timestamp"
	}
	return name + "::text::" + typ
}

// native reports whether the target keeps the values in a type that compares them as the usual one does.
func (c *column) native() bool {
	switch stored := target.Unbounded(c.mirror.Stored); {
	case c.As != "":
		return false
	case c.integer():
		return stored == "" || stored == "smallint" || stored == "integer" || stored == "bigint" || stored == "numeric"
	default:
		return stored == ""
	}
}

// literal spells a rendered value for a comparison with the column. It is empty if the value might
// not find its row that way.
func (c *column) literal(on side, v []byte) string {
	text := string(v)
	switch {
	case v == nil:
		return ""
	case c.Kind == schema.Native:
		return c.nativeLiteral(on, v)
	case c.Masked() && c.mirror.Stored == "":
		return target.Literal(text)
	case !c.native() && (on == onTarget || c.As != ""):
		return ""
	case c.notation == asNumber && strings.Trim(text, "-.0123456789") == "":
		return text
	case c.notation == asMoment && c.plainMoment(v):
		return "'" + text + "'"
	case c.Kind == schema.Binary || c.Kind == schema.VarBinary || c.Kind == schema.Blob:
		return [...]string{fmt.Sprintf("X'%x'", v), fmt.Sprintf(`'\x%x'`, v)}[on]
	case c.notation != asText || c.Charset == "binary" || !c.roundTrips(text):
		return ""
	case on == onTarget:
		return target.Literal(text)
	}
	return fmt.Sprintf("CONVERT(_utf8mb4 X'%x' USING %s) COLLATE %s", v, c.Charset, c.Collation)
}

// plainMoment reports whether both servers read the text as the value that it came from.
func (c *column) plainMoment(v []byte) bool {
	if strings.Trim(string(v), "-:. 0123456789abcdef") != "" {
		return false
	}
	return c.Kind == schema.Time || c.Kind == schema.UUID || inCalendar(v) && string(v[:4]) != "0000"
}

// roundTrips reports whether text can stand for only one value in the column's character set.
func (c *column) roundTrips(text string) bool {
	if c.utf8() || c.Charset == "latin1" {
		return !strings.ContainsRune(text, utf8.RuneError)
	}
	// Japanese character sets have a second code for the backslash and the tilde.
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= '~' || r == '\\' || r == '?' })
}

// show spells a rendered value for people, from the given byte on.
func (c *column) show(v []byte, from int) string {
	const most = 64
	switch {
	case v == nil:
		return "NULL"
	case c.notation == asBinary:
		v = c.nativeText(nil, v)
		from = min(from, len(v))
	case c.notation == asFloat && len(v) == 8:
		return strconv.FormatFloat(math.Float64frombits(binary.BigEndian.Uint64(v)), 'g', -1, 64)
	case c.notation == asNumber || c.notation == asMoment:
		return string(v[:min(len(v), 2*most)])
	}
	var before, after string
	if v = v[from:]; from > 0 {
		before = "..."
	}
	if len(v) > most {
		v, after = v[:most], "..."
	}
	text := strings.ToValidUTF8(string(v), "")
	switch c.notation {
	case asBytes:
		text = "0x" + hex.EncodeToString(v)
	case asText:
		text = strconv.Quote(text)
	}
	return before + text + after
}
