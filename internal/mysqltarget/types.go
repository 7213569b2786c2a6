package mysqltarget

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/value"
)

// typeOf returns the type of a new column.
func (s *Server) typeOf(c *schema.Column, inKey bool) string {
	typ, charset, collation := ownType(c), c.Charset, c.Collation
	if c.Kind == schema.Native || c.Masked() || c.As != "" {
		if typ, charset, collation = nativeType(value.TargetType(c)), "", ""; strings.HasPrefix(typ, "varchar") || typ == "longtext" {
			charset = "utf8mb4"
		}
	}
	if inKey {
		typ = cmp.Or(map[string]string{"longtext": "varchar(255)", "longblob": "varbinary(767)"}[typ], typ)
	}
	if charset == "" || charset == "binary" {
		return typ
	}
	return typ + " CHARACTER SET " + spell(charset) + " COLLATE " + s.collation(charset, collation)
}

// collation replaces one that the server lacks by the binary one, which makes no two keys equal that
// differ in more than trailing spaces.
func (s *Server) collation(charset, name string) string {
	if !slices.Contains(s.collations, name) {
		name = charset + "_bin"
	}
	return spell(name)
}

func ownType(c *schema.Column) string {
	typ := string(c.Kind)
	switch c.Kind {
	case schema.Text, schema.Blob:
		return "long" + typ
	case schema.Vector:
		return "longblob"
	case schema.UUID, schema.Inet4, schema.Inet6:
		return "varchar(45)"
	case schema.Enum, schema.Set:
		if c.LossyLabels {
			return "longtext"
		}
		labels := make([]string, len(c.Labels))
		for i, label := range c.Labels {
			labels[i] = source.QuoteString(label)
		}
		typ += "(" + strings.Join(labels, ",") + ")"
	case schema.Decimal:
		typ += fmt.Sprintf("(%d,%d)", c.Length, c.Scale)
	case schema.Bit, schema.Char, schema.VarChar, schema.Binary, schema.VarBinary:
		typ += fmt.Sprintf("(%d)", c.Length)
	case schema.DateTime, schema.Timestamp, schema.Time:
		typ += fmt.Sprintf("(%d)", c.Scale)
	default:
	}
	if c.Unsigned {
		typ += " unsigned"
	}
	return typ
}

// nativeTypes gives MySQL's types for those of PostgreSQL. Any other is held as text.
var nativeTypes = map[string]string{
	"smallint": "smallint", "integer": "int", "bigint": "bigint", "real": "float", "double precision": "double", "numeric": "decimal(65,30)",
	"boolean": "tinyint(1)", "bytea": "longblob", "date": "date", "json": "json", "jsonb": "json", "uuid": "char(36)",
	"timestamp without time zone": "datetime(6)", "timestamp with time zone": "datetime(6)", "time without time zone": "time(6)",
}

var sizes = regexp.MustCompile(`\(.*\)`)

func nativeType(typ string) string {
	var length, scale int
	if strings.HasSuffix(typ, "]") {
		return "longtext"
	}
	if n, _ := fmt.Sscanf(typ, "numeric(%d,%d)", &length, &scale); n == 2 && length <= 65 && scale >= 0 && scale <= min(30, length) {
		return fmt.Sprintf("decimal(%d,%d)", length, scale)
	}
	if n, _ := fmt.Sscanf(typ, "character varying(%d)", &length); n == 1 && length <= 255 {
		return fmt.Sprintf("varchar(%d)", length)
	}
	if n, _ := fmt.Sscanf(typ, "bit(%d)", &length); n == 1 && length <= 64 {
		return typ
	}
	return cmp.Or(nativeTypes[sizes.ReplaceAllString(typ, "")], "longtext")
}
