package verify

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
)

// everyType lists types, each with an ordinary value and then awkward ones.
func everyType(b dbtest.Build) [][]string {
	types := [][]string{
		{"TINYINT", "5", "-128"}, {"TINYINT(3) ZEROFILL", "7", "255"}, {"SMALLINT UNSIGNED", "65535"}, {"MEDIUMINT", "-8388608"},
		{"INT UNSIGNED", "4294967295"}, {"BIGINT", "-9223372036854775808"}, {"BIGINT UNSIGNED", "18446744073709551615", "0"},
		{"YEAR", "2155", "0"}, {"DECIMAL(65,30)", "-12.5", "0", "100", "1e-30"}, {"DECIMAL(6,2) ZEROFILL", "0.5", "10"}, {"DECIMAL(5)", "100"},
		{"FLOAT", "16777215", "1e-45", "-0e0", "0.1"}, {"FLOAT(7,3)", "1.234"}, {"DOUBLE", "0.1", "5e-324", "-1.7976931348623157e308"},
		{"BIT(1)", "1", "0"}, {"BIT(16)", "0x0A01"}, {"BIT(64)", "0xFFFFFFFFFFFFFFFF"},
		{"CHAR(4)", "'a '", "''"}, {"VARCHAR(9)", "'a '", `'a\0b'`, "'订单😀'", "CONVERT(_ucs2 X'D800' USING utf8mb4)"}, {"LONGTEXT", "'x'", "REPEAT('é', 40000)"},
		{"VARCHAR(9) CHARSET latin1", "'b'", "X'80819DE9'"}, {"VARCHAR(9) CHARSET cp1250", "'b'", "X'81E9'", "'?'"},
		{"CHAR(3) CHARSET ucs2", "'b'", "X'D8000041'"}, {"CHAR(3) CHARSET utf32", "'b'", "X'0000D8000001F600'", "''"},
		{"CHAR(3) CHARSET utf16", "'b'", "X'D83DDE000000'"}, {"TEXT CHARSET gbk", "'b'", "'订单'"}, {"VARCHAR(3) CHARSET ascii", "'b'", "X'80'"},
		{"ENUM('a', 'é') CHARSET latin1", "'a'", "'é'", "0"}, {"SET('a', 'b')", "3", "''"},
		{"BINARY(4)", "'a'"}, {"VARBINARY(4)", "X'00FF'", "''"}, {"LONGBLOB", "'a'", "REPEAT('b', 70000)"},
		{"DATE", "'2020-02-28'", "0", "'1987-00-09'", "'2021-02-31'", "'0000-03-01'", "'2020-02-29'"},
		{"DATETIME(6)", "'9999-12-31 23:59:59.999998'", "0", "'2000-01-01 00:00:10.500'", "'0000-01-01 10:00:00'"},
		{"TIMESTAMP(3) NULL", "'2038-01-19 03:14:07.100'", "0"}, {"TIME(2)", "'-838:59:59'", "'-00:00:00.10'", "0", "'100:00:00'"},
		{"GEOMETRY", "POINT(1, 2)", "ST_GeomFromText('LINESTRING(0 0, 1 1)', 3857)"},
		{
			"JSON", "'12'", "'null'", `'{"bb": [1e20, -1.5e-20, 1.0, -0.0, 18446744073709551615], "c": "1e3 \\" \\u0001\\n/é"}'`,
			`'{"\\u0000": "a\\u0000", "zz": "\\\\u0000"}'`, "JSON_ARRAY(1.50, CAST('2020-01-01' AS DATE), CAST(REPEAT('a', 90) AS BINARY))",
		},
	}
	if b.IsMariaDB() {
		return append(types, []string{"UUID", "'123e4567-e89b-12d3-a456-426655440000'"}, []string{"INET6", "'::ffff:1.2.3.4'", "'::'"})
	}
	if b.AtLeast("9.0") {
		types = append(types, []string{"VECTOR(3)", "STRING_TO_VECTOR('[1.5, -2, 3e-9]')"})
	}
	return types
}

// createEveryType makes the table t with the columns id, c0, c1 and so on. Row 1 has the ordinary values.
func (f *fixture) createEveryType() (columns int) {
	types := everyType(f.src.Server.Build)
	var definitions, rows []string
	for i, typ := range types {
		definitions = append(definitions, fmt.Sprintf("c%d %s", i, typ[0]))
	}
	for n := 1; n <= 7; n++ {
		values := []string{fmt.Sprint(n)}
		for _, typ := range types {
			values = append(values, append(typ, slices.Repeat([]string{"NULL"}, 7)...)[n])
		}
		rows = append(rows, "INSERT INTO t VALUES ("+strings.Join(values, ", ")+")")
	}
	f.src.Exec(f, "CREATE TABLE t (id INT PRIMARY KEY, "+strings.Join(definitions, ", ")+"); "+strings.Join(rows, "; "))
	return len(types)
}

func TestEveryTypeIsEqualToItsCopy(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.createEveryType()
		f.load("t", nil)
		f.requireEqual(1)

		f.load("t", func(t *schema.Table) {
			for i := range t.Columns {
				switch c := &t.Columns[i]; c.Kind {
				case schema.VarChar, schema.Char, schema.Text:
					c.As = "bytea"
				case schema.TinyInt, schema.BigInt, schema.Int, schema.Year, schema.Decimal, schema.Float, schema.Double,
					schema.Date, schema.DateTime, schema.Timestamp, schema.Time, schema.JSON:
					c.As = "text"
				}
			}
		})
		f.requireEqual(1)
	})
}

// The copy is made by conversions that are wrong in every column, by as little as the type allows.
func TestCatchesFaultyConversions(t *testing.T) {
	eachPair(t, func(f *fixture) {
		columns := f.createEveryType()
		f.src.Exec(f, "DELETE FROM t WHERE id > 1")
		f.garble = func(rows []byte) []byte {
			rows = bytes.Clone(rows)
			for i, field := range change.Row(rows).Fields(nil)[1:] {
				last := len(field) - 1
				if f.states["t"].Definition.Columns[i+1].Kind == schema.Time {
					last -= 8 // the days and months
				}
				if field[last] ^= 1; f.states["t"].Definition.Columns[i+1].Kind == schema.Decimal {
					field[last] ^= 0x41 // the target rounds off what is beyond the scale
					field[last-1] ^= 1
				}
			}
			return rows
		}
		f.load("t", nil)
		want := "1 1/1"
		for i := range columns {
			want += fmt.Sprint(" c", i)
		}
		if got := summary(f.verify()["t"]); got != want {
			f.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

// Converting both sides by the pipeline's own definition would find these equal.
func TestCatchesAMisreadDefinition(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, `CREATE TABLE t (id INT PRIMARY KEY, n INT UNSIGNED, s CHAR(1) CHARSET cp1251);
			INSERT INTO t VALUES (1, 4294967295, 'ж')`)
		f.load("t", func(t *schema.Table) { t.Columns[1].Unsigned, t.Columns[2].Charset = false, "latin1" })
		got := f.verify()["t"]
		want := []ColumnDifference{{"n", "4294967295", "-1"}, {"s", `"ж"`, `"æ"`}}
		if got.Differences != 1 || !slices.Equal(got.Examples[0].Columns, want) {
			f.Errorf("%+v", got)
		}
	})
}

func TestCanonicalJSON(t *testing.T) {
	for text, want := range map[string]string{
		`[1e3, 1.5E-3, -1.25e1, 0e0, -0.0, 1.50, 100, true, false]`: `[1000, 0.0015, -12.5, 0, 0, 1.5, 100, true, false]`,
		`["1.0", "a\"1.0", "\\", 1.0]`:                              `["1.0", "a\"1.0", "\\", 1]`,
		`{"b": 1, "\u0000": "\\u0000"}`:                             "{\"b\":1,\"\uFFFD\":\"\\\\u0000\"}",
		"\"a\nb\"":                                                  `"a\nb"`,
		`"open\`:                                                    `"open\`,
	} {
		if got := canonicalJSON(nil, []byte(text)); string(got) != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}
