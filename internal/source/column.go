package source

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

var kinds = map[string]schema.Kind{
	"tinyint": schema.TinyInt, "smallint": schema.SmallInt, "mediumint": schema.MediumInt,
	"int": schema.Int, "bigint": schema.BigInt, "year": schema.Year, "bit": schema.Bit,
	"decimal": schema.Decimal, "float": schema.Float, "double": schema.Double,
	"char": schema.Char, "varchar": schema.VarChar, "enum": schema.Enum, "set": schema.Set,
	"tinytext": schema.Text, "text": schema.Text, "mediumtext": schema.Text, "longtext": schema.Text,
	"binary": schema.Binary, "varbinary": schema.VarBinary,
	"tinyblob": schema.Blob, "blob": schema.Blob, "mediumblob": schema.Blob, "longblob": schema.Blob,
	"date": schema.Date, "datetime": schema.DateTime, "timestamp": schema.Timestamp, "time": schema.Time,
	"json": schema.JSON, "vector": schema.Vector, "uuid": schema.UUID, "inet4": schema.Inet4, "inet6": schema.Inet6,
	"geometry": schema.Geometry, "point": schema.Geometry, "linestring": schema.Geometry, "polygon": schema.Geometry,
	"multipoint": schema.Geometry, "multilinestring": schema.Geometry, "multipolygon": schema.Geometry,
	"geometrycollection": schema.Geometry, "geomcollection": schema.Geometry,
}

// The places of columnFields in a row.
const (
	colPosition = iota
	colName
	colDataType
	colType
	colOctets
	colCharset
	colCollation
	colNullable
	colHasDefault
	colDefault
	colExtra
	colExpression
	colPrivileges
)

const columnFields = `ORDINAL_POSITION, COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, CHARACTER_OCTET_LENGTH,
	CHARACTER_SET_NAME, COLLATION_NAME, IS_NULLABLE, COLUMN_DEFAULT IS NOT NULL, COLUMN_DEFAULT,
	EXTRA, GENERATION_EXPRESSION, PRIVILEGES`

func (k *catalog) readColumns(ctx context.Context) error {
	err := k.scan(ctx, k.query("COLUMNS", "TABLE_SCHEMA", columnFields, k.names), func(t *schema.Table, row []string) {
		column, known := columnOf(row)
		if !known {
			unsupported(t, fmt.Sprintf("column %s has the unknown type %s; change the type, or skip the table", column.Name, row[colType]))
		}
		if !strings.Contains(row[colPrivileges], "select") {
			k.unreadable(t)
		}
		if row[colHasDefault] == "1" && column.Generated == "" {
			column.Default = k.dialect.defaultOf(&column, row[colDefault], row[colExtra])
		}
		t.Columns = put(t.Columns, row[colPosition], column)
	})
	for _, t := range k.tables {
		t.Columns = slices.DeleteFunc(t.Columns, func(c schema.Column) bool { return c.Name == "" })
	}
	return err
}

var typeSizes = regexp.MustCompile(`^[a-z]+\((\d+)(?:,(\d+))?\)`)

func columnOf(row []string) (c schema.Column, known bool) {
	c = schema.Column{
		Name:          row[colName],
		Nullable:      row[colNullable] == "YES",
		Generated:     row[colExpression],
		AutoIncrement: strings.Contains(row[colExtra], "auto_increment"),
	}
	c.Kind, known = kinds[row[colDataType]]
	var first, second int64
	if match := typeSizes.FindStringSubmatch(row[colType]); match != nil {
		first, second = number(match[1]), number(match[2])
	}
	unsigned := strings.Contains(row[colType], " unsigned")
	switch c.Kind {
	case schema.TinyInt, schema.SmallInt, schema.MediumInt, schema.Int, schema.BigInt:
		c.Unsigned = unsigned
	case schema.Decimal, schema.Float, schema.Double:
		c.Unsigned, c.Length, c.Scale = unsigned, first, int(second)
	case schema.Bit, schema.Char, schema.VarChar, schema.Binary, schema.VarBinary, schema.Vector:
		c.Length = first
	case schema.Text, schema.Blob:
		c.Length = number(row[colOctets])
	case schema.DateTime, schema.Timestamp, schema.Time:
		c.Scale = int(first)
	case schema.Enum, schema.Set:
		c.Labels, known = parseLabels(row[colType])
		c.LossyLabels = slices.ContainsFunc(c.Labels, func(label string) bool { return strings.Contains(label, "?") })
	}
	switch c.Kind {
	case schema.Char, schema.VarChar, schema.Text, schema.Enum, schema.Set:
		c.Charset, c.Collation = "binary", "binary"
		if row[colCharset] != "" {
			c.Charset, c.Collation = SpellUTF8(row[colCharset]), SpellUTF8(row[colCollation])
		}
	}
	return c, known
}

// SpellUTF8 gives a character set or collation the name that newer servers use.
func SpellUTF8(name string) string {
	if name == "utf8" || strings.HasPrefix(name, "utf8_") {
		return "utf8mb3" + name[len("utf8"):]
	}
	return name
}

var (
	plainNumber = regexp.MustCompile(`^-?[0-9.]+(e[-+]?[0-9]+)?$`)
	bitLiteral  = regexp.MustCompile(`^b'([01]+)'$`)
)

// defaultOf reads COLUMN_DEFAULT.
func (d dialect) defaultOf(c *schema.Column, text, extra string) schema.Default {
	unknown := schema.Default{Kind: schema.Unknown}
	if strings.Contains(extra, "DEFAULT_GENERATED") {
		return unknown
	}
	if match := bitLiteral.FindStringSubmatch(text); match != nil && c.Kind == schema.Bit {
		bits, _ := strconv.ParseUint(match[1], 2, 64)
		return schema.Default{Kind: schema.Constant, Value: strconv.AppendUint(nil, bits, 10)}
	}
	if d.quotedDefaults {
		inside, rest, quoted := cutQuoted(text, '\'')
		switch {
		case text == "NULL":
			return schema.Default{}
		case quoted && rest == "":
			text = inside
		case !plainNumber.MatchString(text):
			return unknown
		}
	}
	if !d.exactDefault(c, text) {
		return unknown
	}
	return schema.Default{Kind: schema.Constant, Value: []byte(text)}
}

// exactDefault reports whether the catalog's text is sure to be the default's whole value.
func (d dialect) exactDefault(c *schema.Column, text string) bool {
	switch c.Kind {
	case schema.Float:
		return c.Length > 0 || text == "0" // otherwise it is rounded to six digits
	case schema.Timestamp:
		// A dictionary keeps the text in the time zone of whoever made the table.
		return strings.HasPrefix(text, "0000-") || !d.dictionary && !strings.HasPrefix(text, "CURRENT_")
	case schema.DateTime:
		return !strings.HasPrefix(text, "CURRENT_")
	case schema.Char, schema.VarChar, schema.Text, schema.Enum, schema.Set:
		// Characters beyond utf8mb3 turn into "?", or turn the whole text into hex.
		return (!strings.Contains(text, "?") || fitsCatalog(c.Charset)) && !strings.HasPrefix(text, "0x")
	case schema.VarBinary, schema.Blob:
		return text == "" // bytes are replaced, or cut off at the first zero
	case schema.Binary, schema.Bit, schema.Geometry, schema.Vector, schema.JSON:
		return false
	}
	return true
}

// fitsCatalog reports whether the catalog can show every character of a character set.
func fitsCatalog(charset string) bool { return charset == "utf8mb3" || charset == "latin1" }
