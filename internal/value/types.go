package value

import (
	"fmt"
	"strconv"

	"github.com/plumline/plumline/internal/schema"
)

// A family is the source types that share a writer.
type family uint8

const (
	unknownFamily family = iota
	integers
	decimals
	floats
	bitStrings
	texts
	enums
	sets
	binaries
	dates
	dateTimes // DATETIME and TIMESTAMP
	times
	documents
	geometries
	vectors
	identifiers // UUID, INET4 and INET6
)

// A sourceType is what the readers know of a kind.
type sourceType struct {
	family family
	width  int // of a stored value, in bytes, where the kind fixes it
}

var sourceTypes = map[schema.Kind]sourceType{
	schema.TinyInt:   {integers, 1},
	schema.SmallInt:  {integers, 2},
	schema.MediumInt: {integers, 3},
	schema.Int:       {integers, 4},
	schema.BigInt:    {integers, 8},
	schema.Year:      {integers, 2},
	schema.Decimal:   {decimals, 0},
	schema.Float:     {floats, 4},
	schema.Double:    {floats, 8},
	schema.Bit:       {bitStrings, 0},
	schema.Char:      {texts, 0},
	schema.VarChar:   {texts, 0},
	schema.Text:      {texts, 0},
	schema.Enum:      {enums, 0},
	schema.Set:       {sets, 0},
	schema.Binary:    {binaries, 0},
	schema.VarBinary: {binaries, 0},
	schema.Blob:      {binaries, 0},
	schema.Date:      {dates, 0},
	schema.DateTime:  {dateTimes, 0},
	schema.Timestamp: {dateTimes, 0},
	schema.Time:      {times, 0},
	schema.JSON:      {documents, 0},
	schema.Geometry:  {geometries, 0},
	schema.Vector:    {vectors, 0},
	schema.UUID:      {identifiers, 16},
	schema.Inet4:     {identifiers, 4},
	schema.Inet6:     {identifiers, 16},
}

// A form is a target type without its length, which is all that a Field's layout depends on.
type form uint8

const (
	asText form = iota
	asBytea
	asBoolean
	asSmallint
	asInteger
	asBigint
	asNumeric
	asReal
	asDouble
	asBit
	asDate
	asTimestamp
	asTimestamptz
	asInterval
	asJSONB
	asRealArray
	asUUID
	asInet
)

var formNames = [...]string{
	asText:        "text",
	asBytea:       "bytea",
	asBoolean:     "boolean",
	asSmallint:    "smallint",
	asInteger:     "integer",
	asBigint:      "bigint",
	asNumeric:     "numeric",
	asReal:        "real",
	asDouble:      "double precision",
	asBit:         "bit",
	asDate:        "date",
	asTimestamp:   "timestamp without time zone",
	asTimestamptz: "timestamp with time zone",
	asInterval:    "interval",
	asJSONB:       "jsonb",
	asRealArray:   "real[]",
	asUUID:        "uuid",
	asInet:        "inet",
}

func formOf(c *schema.Column) form {
	if c.Masked() {
		return asText
	}
	switch c.As {
	case "text":
		return asText
	case "bytea":
		return asBytea
	case "boolean":
		return asBoolean
	}
	switch c.Kind {
	case schema.TinyInt, schema.Year:
		return asSmallint
	case schema.SmallInt:
		return pick(c.Unsigned, asInteger, asSmallint)
	case schema.MediumInt:
		return asInteger
	case schema.Int:
		return pick(c.Unsigned, asBigint, asInteger)
	case schema.BigInt:
		return pick(c.Unsigned, asNumeric, asBigint)
	case schema.Decimal:
		return asNumeric
	case schema.Float:
		return asReal
	case schema.Double:
		return asDouble
	case schema.Bit:
		return pick(c.Length == 1, asBoolean, asBit)
	case schema.Binary, schema.VarBinary, schema.Blob, schema.Geometry:
		return asBytea
	case schema.Date:
		return asDate
	case schema.DateTime:
		return asTimestamp
	case schema.Timestamp:
		return asTimestamptz
	case schema.Time:
		return asInterval
	case schema.JSON:
		return asJSONB
	case schema.Vector:
		return asRealArray
	case schema.UUID:
		return asUUID
	case schema.Inet4, schema.Inet6:
		return asInet
	default:
		return asText
	}
}

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// TargetType returns the column's type on the target, spelled as format_type() prints it.
func TargetType(c *schema.Column) string {
	switch form := formOf(c); {
	case c.Masked():
		return "text"
	case c.Kind == schema.Native && c.As != "text":
		return c.Type
	case form == asNumeric && c.Kind == schema.BigInt:
		return "numeric(20,0)"
	case form == asNumeric:
		return "numeric(" + strconv.FormatInt(c.Length, 10) + "," + strconv.Itoa(c.Scale) + ")"
	case form == asBit:
		return "bit(" + strconv.FormatInt(c.Length, 10) + ")"
	case form == asText && c.As != "text" && (c.Kind == schema.Char || c.Kind == schema.VarChar):
		// PostgreSQL has no varchar(0).
		return "character varying(" + strconv.FormatInt(max(c.Length, 1), 10) + ")"
	default:
		return formNames[form]
	}
}

// CheckOverride returns an error unless the column can be stored as c.As. Its usual type always can.
func CheckOverride(c *schema.Column) error {
	usual := *c
	usual.As, usual.Mask = "", schema.Mask{}
	if c.As == "" || c.As == TargetType(&usual) {
		return nil
	}
	choices := TargetType(&usual)
	allowed := c.As == "text"
	if c.Kind == schema.Native {
		return pick(allowed, nil, fmt.Errorf("a column of type %s cannot be stored as %s; choose %[1]s or text", choices, c.As))
	}
	switch sourceTypes[c.Kind].family {
	case integers:
		allowed = allowed || c.As == "boolean"
		choices += ", boolean or text"
	case texts:
		allowed = allowed || c.As == "bytea"
		choices += " or bytea"
	case decimals, floats, dates, dateTimes, times, documents:
		choices += " or text"
	default:
		allowed = false
	}
	if !allowed {
		return fmt.Errorf("a column of type %s cannot be stored as %s; choose %s", c.Kind, c.As, choices)
	}
	return nil
}
