package verify

import (
	"slices"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
)

// nativeRule is rule for a column of a PostgreSQL source. Both servers send their binary forms, which
// unlike their text do not depend on the version. widens says that the target's type may be another.
func (c *column) nativeRule(widens bool) (from, to rendering, _ notation) {
	to = rendering{sql: "$"}
	switch typ, _, _ := strings.Cut(c.mirror.Type, "("); {
	case strings.HasSuffix(c.mirror.Type, "[]"):
	case c.Masked():
		return from, to, asOther
	case c.integer() && c.mirror.Stored != "":
		return rendering{finish: printInteger}, rendering{sql: "$::text", finish: trimFraction}, asNumber
	case c.integer():
		return rendering{finish: printInteger}, rendering{sql: "$", finish: printInteger}, asNumber
	case typ == "numeric" && widens:
		trimmed := func(scratch, v []byte) []byte { return trimFraction(nil, c.nativeText(scratch, v)) }
		return rendering{finish: trimmed}, rendering{sql: "$", finish: trimmed}, asPrinted
	case typ == "date" && c.mirror.Stored != "":
		return rendering{finish: c.nativeText}, rendering{sql: "replace($::text, ' 00:00:00', '')"}, asPrinted
	case typ == "text", typ == "character varying", typ == "character", typ == "bpchar", typ == "json":
		return from, to, asText
	case strings.HasPrefix(typ, "time"), slices.Contains([]string{"boolean", "bytea", "date", "jsonb", "numeric", "uuid"}, typ):
		return from, to, asBinary
	}
	// Equal values may have several binary forms: NaN has, and so has an array that once held a NULL.
	return rendering{finish: c.nativeText}, rendering{sql: "$", finish: c.nativeText}, asPrinted
}

func (c *column) nativeText(scratch, v []byte) []byte {
	field := change.AppendValue(scratch, v)
	return value.AppendText(field, c.Column, field)[len(field):]
}

func printInteger(scratch, v []byte) []byte {
	n := int64(int8(v[0]))
	for _, b := range v[1:] {
		n = n<<8 | int64(b)
	}
	return strconv.AppendInt(scratch, n, 10)
}

// nativeLiteral is literal for a column of a PostgreSQL source.
func (c *column) nativeLiteral(on side, v []byte) string {
	switch {
	case on == onSource && c.cast, on == onTarget && c.mirror.Stored != "" && (!c.integer() || !c.native()):
		return ""
	case c.notation == asNumber && strings.Trim(string(v), "-0123456789") == "":
		return string(v)
	case c.notation == asNumber:
		return ""
	case c.notation == asBinary:
		v = c.nativeText(nil, v)
	}
	return target.Literal(string(v))
}

// isCast reports whether the source's column has another type than its values have here.
func isCast(t *schema.Table, place int) bool {
	alone := *t
	alone.Whole, alone.Columns = t.Plain(), t.Columns[place:place+1]
	return pgsource.SelectList(&alone)[0] != pgsource.Quote(t.Columns[place].Name)
}
