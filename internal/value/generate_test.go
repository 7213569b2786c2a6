package value_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"pgregory.net/rapid"

	"github.com/plumline/plumline/internal/dbtest"
)

// A columnType is a source type with a maker of SQL expressions for its values. Values out of range
// are welcome: the server stores something, and that is what both readers must find.
type columnType struct {
	sql   string
	value func(t *rapid.T) string
}

func between(t *rapid.T, low, high int) int { return rapid.IntRange(low, high).Draw(t, "n") }

func oneOf[T any](t *rapid.T, choices ...T) T { return choices[between(t, 0, len(choices)-1)] }

func digits(t *rapid.T, most int) string {
	return rapid.StringOfN(rapid.RuneFrom([]rune("0000123456789")), 0, most, -1).Draw(t, "digits")
}

func someBytes(t *rapid.T, least, most int) string {
	return fmt.Sprintf("X'%x'", rapid.SliceOfN(rapid.Byte(), least, most).Draw(t, "bytes"))
}

func someString(t *rapid.T, most int) string {
	letters := rapid.OneOf(rapid.RuneFrom([]rune("ab \\\t\n\r\"'.,\x00\x01\x7fé订😀")), rapid.Rune())
	return rapid.StringOfN(letters, 0, most, -1).Draw(t, "text")
}

func utf8Literal(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) }

func someDouble(t *rapid.T) string {
	v := oneOf(t, rapid.Float64().Draw(t, "double"), float64(between(t, -999, 999))*math.Pow10(between(t, -20, 20)))
	return strconv.FormatFloat(v, 'e', -1, 64)
}

func someDecimal(t *rapid.T, precision, scale int) string {
	return oneOf(t, "", "-") + "0" + digits(t, precision-scale) + "." + digits(t, scale) + "0"
}

func someDate(t *rapid.T) string {
	return fmt.Sprintf("%04d-%02d-%02d", oneOf(t, between(t, 1, 9999), between(t, 1969, 2039)), 12-between(t, 0, 12), 31-between(t, 0, 31))
}

func someClock(t *rapid.T, hours int) string {
	return fmt.Sprintf("%02d:%02d:%02d.%06d", between(t, 0, hours), between(t, 0, 59), between(t, 0, 59), between(t, 0, 999999))
}

func someJSON(t *rapid.T, depth int) string {
	var parts []string
	switch between(t, 0, min(11, 7+2*depth)) {
	case 0:
		return "CAST('" + oneOf(t, "null", "true", "false", "{}", "[]", "3.0", "-0.0") + "' AS JSON)"
	case 1:
		return fmt.Sprintf("CAST('%d' AS JSON)", oneOf[any](t, rapid.Int64().Draw(t, "int"), rapid.Uint64().Draw(t, "uint")))
	case 2:
		return "CAST(" + someDouble(t) + " AS JSON)"
	case 3:
		return "CAST(" + someDecimal(t, 60, 28) + " AS JSON)"
	case 4:
		quoted, _ := json.Marshal(strings.Repeat(someString(t, 20), oneOf(t, 1, 1, 1, 1, 1, 20, 4000)))
		return "CAST(" + utf8Literal(string(quoted)) + " AS JSON)"
	case 5:
		return "CAST(" + oneOf(t, "DATE'2020-02-29'", "TIME'-"+someClock(t, 837)+"'", "TIMESTAMP'1999-12-31 "+someClock(t, 23)+"'") + " AS JSON)"
	case 6:
		return "CAST(" + oneOf(t, someBytes(t, 0, 9), someBytes(t, 56, 58), someBytes(t, 113, 115)) + " AS JSON)"
	case 7:
		return fmt.Sprintf("CAST(CAST(%d AS UNSIGNED) AS JSON)", rapid.Uint32().Draw(t, "uint"))
	case 8, 10:
		for range between(t, 0, 5) {
			parts = append(parts, someJSON(t, depth-1))
		}
		return "JSON_ARRAY(" + strings.Join(parts, ", ") + ")"
	default:
		for range between(t, 0, 5) {
			parts = append(parts, utf8Literal(strings.ReplaceAll(someString(t, 4), "\uFFFD", "")), someJSON(t, depth-1))
		}
		return "JSON_OBJECT(" + strings.Join(parts, ", ") + ")"
	}
}

func labels(n int) string {
	list := []string{"'it''s'", `'a\\b'`, "'é'", "'订'"}
	for i := len(list); i < n; i++ {
		list = append(list, fmt.Sprintf("'v%d'", i))
	}
	return "(" + strings.Join(list[:n], ",") + ")"
}

// printableTypes draws one type of each kind that can be stored as text.
func printableTypes(t *rapid.T, b dbtest.Build) []columnType {
	precision := between(t, 1, 65)
	scale := between(t, 0, min(precision, 30))
	fraction := func() string { return fmt.Sprintf("(%d) NULL", between(t, 0, 6)) }
	dateTime := func(t *rapid.T) string {
		return oneOf(t, "'"+someDate(t)+" "+someClock(t, 23)+"'", fmt.Sprintf("FROM_UNIXTIME(%d.5)", between(t, 1, math.MaxInt32-1)), "0")
	}
	types := []columnType{
		{"YEAR", func(t *rapid.T) string { return fmt.Sprint(between(t, 1900, 2155)) }},
		{fmt.Sprintf("DECIMAL(%d,%d)", precision, scale), func(t *rapid.T) string { return "'" + someDecimal(t, precision, scale) + "'" }},
		{"DOUBLE", someDouble},
		{"DATE", func(t *rapid.T) string { return oneOf(t, "'"+someDate(t)+"'", "'2000-02-29'", "0") }},
		{"DATETIME" + fraction(), dateTime},
		{"TIMESTAMP" + fraction(), dateTime},
		{"TIME" + fraction(), func(t *rapid.T) string { return "'" + oneOf(t, "", "-") + someClock(t, 838) + "'" }},
	}
	for i, name := range []string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"} {
		shift := 64 - []int{8, 16, 24, 32, 64}[i]
		types = append(types, oneOf(t,
			columnType{name, func(t *rapid.T) string {
				return fmt.Sprint(rapid.Int64Range(math.MinInt64>>shift, math.MaxInt64>>shift).Draw(t, "int"))
			}},
			columnType{name + " UNSIGNED", func(t *rapid.T) string {
				return fmt.Sprint(rapid.Uint64Max(math.MaxUint64>>shift).Draw(t, "uint"))
			}}))
	}
	if !b.IsMariaDB() {
		types = append(types, columnType{"JSON", func(t *rapid.T) string { return someJSON(t, 3) }})
	}
	return types
}

// allTypes draws one type of each kind.
func allTypes(t *rapid.T, b dbtest.Build) []columnType {
	text := func(t *rapid.T) string { return utf8Literal(someString(t, 30)) }
	raw := func(t *rapid.T) string { return someBytes(t, 0, 20) }
	charset := func() string {
		return " CHARSET " + oneOf(t, "utf8mb4", "latin1", "utf8", "utf16", "ucs2", "utf32", "utf16le")
	}
	size := func() string { return oneOf(t, "", "TINY", "MEDIUM", "LONG") }
	bits, choices, members := between(t, 1, 64), oneOf(t, 1, 4, 255, 256), between(t, 1, 64)
	types := append(printableTypes(t, b), []columnType{
		{oneOf(t, "FLOAT", "FLOAT(12,3)"), func(t *rapid.T) string {
			return strconv.FormatFloat(float64(rapid.Float32().Draw(t, "float")), 'e', -1, 64)
		}},
		{"DECIMAL(11,2) ZEROFILL", func(t *rapid.T) string { return someDecimal(t, 11, 2) }},
		{fmt.Sprintf("BIT(%d)", bits), func(t *rapid.T) string { return fmt.Sprint(rapid.Uint64Max(math.MaxUint64>>(64-bits)).Draw(t, "bits")) }},
		{fmt.Sprintf("CHAR(%d)", between(t, 0, 255)) + charset(), text},
		{fmt.Sprintf("VARCHAR(%d)", between(t, 0, 300)) + charset(), text},
		{size() + "TEXT" + charset(), text},
		{"ENUM" + labels(choices) + oneOf(t, "", " CHARSET gbk"), func(t *rapid.T) string { return fmt.Sprint(between(t, 0, choices)) }},
		{"SET" + labels(members), func(t *rapid.T) string {
			return fmt.Sprint(rapid.Uint64Max(math.MaxUint64>>(64-members)).Draw(t, "set"))
		}},
		{fmt.Sprintf("BINARY(%d)", between(t, 0, 255)), raw},
		{fmt.Sprintf("VARBINARY(%d)", between(t, 0, 300)), raw},
		{size() + "BLOB", raw},
		{"GEOMETRY", func(t *rapid.T) string {
			shape := oneOf(t, "POINT(%d 7)", "LINESTRING(0 0,%d 4)", "GEOMETRYCOLLECTION(POINT(1 %d))")
			return fmt.Sprintf("ST_GeomFromText('"+shape+"', %d)", between(t, -80, 80), oneOf(t, 0, 4326, 3857))
		}},
	}...)
	if b.IsMariaDB() {
		return append(types,
			columnType{"UUID", func(t *rapid.T) string {
				return oneOf(t, someBytes(t, 16, 16), "'11223344-5566-1788-99aa-bbccddee0000'", "'00000000-0000-4000-8000-000000000000'")
			}},
			columnType{"INET6", func(t *rapid.T) string { return oneOf(t, someBytes(t, 16, 16), "'::'", "'::ffff:192.0.2.0'") }},
			columnType{"INET4", func(t *rapid.T) string { return someBytes(t, 4, 4) }})
	}
	if b.AtLeast("9.0") {
		types = append(types, columnType{"VECTOR(3)", func(t *rapid.T) string {
			return fmt.Sprintf("STRING_TO_VECTOR('[%g, 0.1%s]')", rapid.Float32Range(1e-30, 1e30).Draw(t, "float"), oneOf(t, "", ", -3"))
		}})
	}
	return types
}

// randomTable makes the table with a column of each type, and returns the events that filled it.
func (s *server) randomTable(t *rapid.T, types []columnType) (*table, []event) {
	columns := []string{"id INT PRIMARY KEY"}
	for i, c := range types {
		columns = append(columns, fmt.Sprintf("c%d %s", i+1, c.sql))
	}
	var rows []string
	for id := range 8 {
		values := []string{fmt.Sprint(id)}
		for _, c := range types {
			if between(t, 0, 9) == 5 {
				values = append(values, "NULL")
			} else {
				values = append(values, c.value(t))
			}
		}
		rows = append(rows, "("+strings.Join(values, ", ")+")")
	}
	s.Exec(t, "SET sql_mode = 'ALLOW_INVALID_DATES'")
	tb := s.create(t, "("+strings.Join(columns, ", ")+")")
	return tb, s.logged(t, "INSERT INTO t VALUES "+strings.Join(rows, ", "))
}
