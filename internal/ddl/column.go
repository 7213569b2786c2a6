package ddl

import (
	"errors"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// The sizes of TINYTEXT to LONGTEXT, and of the BLOB family.
const (
	tinySize   = 1<<8 - 1
	plainSize  = 1<<16 - 1
	mediumSize = 1<<24 - 1
	longSize   = 1<<32 - 1
)

var (
	errType   = errors.New("a column's type is not known")
	errLabels = errors.New("a column's labels could not be read exactly")
)

// A columnSpec is a column as it was written, before the table's defaults are applied.
type columnSpec struct {
	schema.Column
	encoding   encoding
	characters int64 // of TEXT(n) or BLOB(n)
	labels     []literal
	value      literal
	null       bool
	notNull    bool
	onUpdate   bool
	unique     bool // by way of SERIAL
}

type typeName struct {
	kind   schema.Kind
	length int64
}

var typeNames = map[string]typeName{
	"tinyint": {kind: schema.TinyInt}, "int1": {kind: schema.TinyInt}, "bool": {kind: schema.TinyInt}, "boolean": {kind: schema.TinyInt},
	"smallint": {kind: schema.SmallInt}, "int2": {kind: schema.SmallInt},
	"mediumint": {kind: schema.MediumInt}, "middleint": {kind: schema.MediumInt}, "int3": {kind: schema.MediumInt},
	"int": {kind: schema.Int}, "integer": {kind: schema.Int}, "int4": {kind: schema.Int},
	"bigint": {kind: schema.BigInt}, "int8": {kind: schema.BigInt}, "serial": {kind: schema.BigInt},
	"decimal": {schema.Decimal, 10}, "dec": {schema.Decimal, 10}, "numeric": {schema.Decimal, 10}, "fixed": {schema.Decimal, 10},
	"float": {kind: schema.Float}, "float4": {kind: schema.Float},
	"double": {kind: schema.Double}, "float8": {kind: schema.Double}, "real": {kind: schema.Double},
	"bit": {schema.Bit, 1}, "year": {kind: schema.Year},
	"date": {kind: schema.Date}, "datetime": {kind: schema.DateTime}, "timestamp": {kind: schema.Timestamp}, "time": {kind: schema.Time},
	"char": {schema.Char, 1}, "character": {schema.Char, 1}, "nchar": {schema.Char, 1},
	"varchar": {kind: schema.VarChar}, "varcharacter": {kind: schema.VarChar}, "nvarchar": {kind: schema.VarChar},
	"binary": {schema.Binary, 1}, "varbinary": {kind: schema.VarBinary},
	"tinytext": {schema.Text, tinySize}, "text": {schema.Text, plainSize}, "mediumtext": {schema.Text, mediumSize},
	"long": {schema.Text, mediumSize}, "longtext": {schema.Text, longSize},
	"tinyblob": {schema.Blob, tinySize}, "blob": {schema.Blob, plainSize}, "mediumblob": {schema.Blob, mediumSize},
	"longblob": {schema.Blob, longSize},
	"enum":     {kind: schema.Enum}, "set": {kind: schema.Set}, "json": {kind: schema.JSON}, "vector": {schema.Vector, 2048},
	"uuid": {kind: schema.UUID}, "inet4": {kind: schema.Inet4}, "inet6": {kind: schema.Inet6},
	"geometry": {kind: schema.Geometry}, "point": {kind: schema.Geometry}, "linestring": {kind: schema.Geometry},
	"polygon": {kind: schema.Geometry}, "multipoint": {kind: schema.Geometry}, "multilinestring": {kind: schema.Geometry},
	"multipolygon": {kind: schema.Geometry}, "geometrycollection": {kind: schema.Geometry}, "geomcollection": {kind: schema.Geometry},
}

// typeWords reads a type's name, which may be several words, and returns a key of typeNames.
func (r *run) typeWords(c *cursor, spec *columnSpec) string {
	if c.take("NATIONAL") || c.peek(0).is("NCHAR", "NVARCHAR") {
		spec.encoding.charset = "utf8mb3"
	}
	switch name := strings.ToLower(c.next().text); {
	case name == "long" && c.take("VARBINARY"):
		return "mediumblob"
	case name == "long":
		_ = c.takeAny("VARCHAR", "VARCHARACTER") || c.take("CHAR", "VARYING") || c.take("CHARACTER", "VARYING")
		return name
	case typeNames[name].kind == schema.Char && c.takeAny("VARYING", "VARCHAR", "VARCHARACTER"):
		return "varchar"
	case name == "real" && r.mode(modeRealAsFloat):
		return "float"
	case name == "json" && r.server.MariaDB:
		spec.encoding = encoding{charset: "utf8mb4", binary: true}
		return "longtext"
	case name == "timestamp" && r.mode(modeMaxDB), name == "date" && r.server.MariaDB && r.mode(modeOracle):
		return "datetime"
	case name == "blob" && r.server.MariaDB && r.mode(modeOracle) && !c.at("("):
		return "longblob"
	default:
		c.take("PRECISION")
		return name
	}
}

// columnType reads a type with its arguments.
func (r *run) columnType(c *cursor, spec *columnSpec) error {
	name := r.typeWords(c, spec)
	t, ok := typeNames[name]
	if !ok {
		return errType
	}
	spec.Kind, spec.Length = t.kind, t.length
	if name == "serial" {
		spec.Unsigned = true
		spec.makeSerial()
	}
	var numbers []int64
	for _, argument := range items(c.group()) {
		l := r.literal(&argument)
		if hasLabels(spec.Kind) {
			spec.labels = append(spec.labels, l)
			continue
		}
		n, err := strconv.ParseInt(l.text, 10, 64)
		// Servers differ on TEXT(0), and no scale is as large as 64.
		if err != nil || n < 0 || n == 0 && isLarge(spec.Kind) || len(numbers) > 0 && n >= 64 {
			return errType
		}
		numbers = append(numbers, n)
	}
	if len(numbers) > 0 {
		spec.setSize(numbers)
	}
	return nil
}

func (s *columnSpec) makeSerial() { s.notNull, s.AutoIncrement, s.unique = true, true, true }

func (s *columnSpec) setSize(numbers []int64) {
	switch first := numbers[0]; s.Kind {
	case schema.Decimal, schema.Float, schema.Double:
		switch {
		case len(numbers) > 1 && first > 0:
			s.Length, s.Scale = first, int(numbers[1])
		case s.Kind == schema.Decimal && first > 0:
			s.Length = first
		case s.Kind == schema.Float && first > 24:
			s.Kind = schema.Double
		}
	case schema.DateTime, schema.Timestamp, schema.Time:
		s.Scale = int(first)
	case schema.Text, schema.Blob:
		s.characters = first
	case schema.Bit:
		s.Length = max(first, 1)
	case schema.Char, schema.VarChar, schema.Binary, schema.VarBinary, schema.Vector:
		s.Length = first
	default: // a display width
	}
}

// liftAttribute reads one attribute that the TiDB parser lacks or reads in its own way.
func (r *run) liftAttribute(c *cursor, spec *columnSpec) bool {
	switch {
	case spec.encoding.take(c):
	case c.takeAny("UNSIGNED", "ZEROFILL"):
		spec.Unsigned = true
	case c.take("BINARY"):
		spec.encoding.binary = true
	case c.take("ASCII"):
		spec.encoding.charset = "latin1"
	case c.take("UNICODE"):
		spec.encoding.charset = "ucs2"
	case c.take("BYTE"):
		spec.encoding.charset = "binary"
	case c.take("SERIAL", "DEFAULT", "VALUE"):
		spec.makeSerial()
	case c.take("DEFAULT"):
		spec.value = r.literal(c)
	case c.take("ON", "UPDATE"):
		spec.onUpdate = true
		r.literal(c)
	case c.take("GENERATED", "ALWAYS", "AS"), c.take("AS"):
		spec.Generated = r.expression(c.group())
		return spec.Generated != ""
	case c.take("COMPRESSED"):
		if c.take("=") {
			c.next()
		}
	case c.takeAny("SRID", "REF_SYSTEM_ID", "COMMENT", "COLUMN_FORMAT", "STORAGE", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"):
		c.take("=")
		c.next()
	case c.takeAny("SIGNED", "VISIBLE", "INVISIBLE", "VIRTUAL", "STORED", "PERSISTENT", "ENFORCED"),
		c.take("NOT", "ENFORCED"), c.take("NOT", "SECONDARY"):
	default:
		return false
	}
	return true
}

// expression spells an expression in UTF-8.
func (r *run) expression(tokens cursor) string {
	spelled := make([]token, len(tokens))
	for i, t := range tokens {
		if t.kind == tokenString {
			if text, err := r.decode(r.stmt.ClientCharset, t.text); err == nil {
				t.text = text
			}
		}
		spelled[i] = t
	}
	return render(spelled)
}

func hasLabels(k schema.Kind) bool { return k == schema.Enum || k == schema.Set }

func isText(k schema.Kind) bool { return k == schema.Char || k == schema.VarChar || k == schema.Text }

func isBinary(k schema.Kind) bool {
	return k == schema.Binary || k == schema.VarBinary || k == schema.Blob
}

func isLarge(k schema.Kind) bool { return k == schema.Text || k == schema.Blob }

// sizeFor returns the size of the smallest TEXT or BLOB type that holds n bytes.
func sizeFor(n int64) int64 {
	for _, size := range []int64{tinySize, plainSize, mediumSize} {
		if n <= size {
			return size
		}
	}
	return longSize
}

// column completes a column of a table with the given default collation.
func (r *run) column(spec *columnSpec, tableCollation string) (schema.Column, error) {
	c := spec.Column
	unit := int64(1)
	if isText(c.Kind) || hasLabels(c.Kind) {
		collation, err := r.collation(spec.encoding, tableCollation, tableCollation)
		if err != nil {
			return c, err
		}
		setCollation(&c, collation)
		unit = r.charBytes(charsetOf(collation))
	}
	if spec.characters > 0 {
		c.Length = sizeFor(spec.characters * unit)
	}
	overflowVariable(&c, unit)
	for _, l := range spec.labels {
		label, ok := r.text(l, c.Charset)
		if !ok || l.kind != literalString && l.kind != literalBytes {
			return c, errLabels
		}
		if c.Charset != "binary" {
			label = strings.TrimRight(label, " ")
		}
		c.Labels = append(c.Labels, label)
	}
	c.Nullable = !spec.notNull && (spec.null || !c.AutoIncrement && !r.oldTimestamp(&c))
	if c.Generated != "" && r.server.MariaDB {
		c.Nullable = true
	}
	c.Default = r.defaultOf(&c, spec.value)
	return c, nil
}

// oldTimestamp reports whether the column is NOT NULL and has a default without saying so.
func (r *run) oldTimestamp(c *schema.Column) bool {
	return c.Kind == schema.Timestamp && !r.stmt.ExplicitTimestampDefaults && c.Generated == ""
}

var binaryKinds = map[schema.Kind]schema.Kind{schema.Char: schema.Binary, schema.VarChar: schema.VarBinary, schema.Text: schema.Blob}

func setCollation(c *schema.Column, collation string) {
	c.Charset, c.Collation = charsetOf(collation), collation
	if collation == "binary" && isText(c.Kind) {
		c.Kind, c.Charset, c.Collation = binaryKinds[c.Kind], "", ""
	}
}

// overflowVariable turns a VARCHAR that is too long into TEXT, as the server does outside strict mode.
func overflowVariable(c *schema.Column, unit int64) {
	switch size := c.Length * unit; {
	case size > plainSize && c.Kind == schema.VarChar:
		c.Kind, c.Length = schema.Text, sizeFor(size)
	case size > plainSize && c.Kind == schema.VarBinary:
		c.Kind, c.Length = schema.Blob, sizeFor(size)
	}
}
