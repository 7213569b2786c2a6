package e2e_test

import (
	"fmt"
	"strings"
	"testing"
)

// A pgType is a source type with its values, which are separated by " | ". Its type on the target is the same unless as says otherwise.
type pgType struct{ declared, as, values string }

var pgTypes = []pgType{
	{"boolean", "", "t | f"},
	{"smallint", "", "-32768 | 32767 | 0"},
	{"integer", "", "-2147483648 | 2147483647"},
	{"bigint", "", "-9223372036854775808 | 9223372036854775807"},
	{"oid", "", "4294967295 | 1"},
	{"real", "", "NaN | -Infinity | -0 | 1.17549435e-38 | 3.4028235e38 | 0.1"},
	{"double precision", "", "NaN | Infinity | -0 | 2.2250738585072014e-308 | 1.7976931348623157e308 | 0.1"},
	{"numeric", "", "NaN | 0 | 0.000 | -0.00001 | 10000 | 1.10 | 123456789012345678901234567890.000000000000000000001 | 1e200"},
	{"numeric(7,2)", "", "-99999.99 | 0.5 | NaN"},
	{"money", "", "-92233720368547758.08 | 1234567.05 | 0"},
	{"text", "", " | a\tb\nc\\d\r | \\N | \\. | 汉字🙂"},
	{"character varying(5)", "", "abcde | é "},
	{"character(4)", "", "a |  | éééé"},
	{"bytea", "", `\x | \x00ff5c0a`},
	{"json", "", `{"b":  1, "a": [1.0], "b": "\u0041\n"} | null`},
	{"jsonb", "", `{"b": 1.50, "a": ["\"\\", null]} | "x"`},
	{"uuid", "", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
	{"macaddr", "", "08:00:2b:01:02:ff"},
	{"inet", "", "10.1.2.3 | 10.1.2.3/8 | ::ffff:1.2.3.4 | ::1.2.3.4 | 2001:db8::1/64"},
	{"cidr", "", "10.0.0.0/8 | 10.1.2.3/32 | ::/0"},
	{"bit(9)", "", "100000001"},
	{"bit varying", "", " | 1 | 00000000"},
	{"date", "", "infinity | -infinity | 4713-01-01 BC | 0001-12-31 BC | 2024-02-29 | 5874897-12-31"},
	{"timestamp without time zone", "", "infinity | -infinity | 0044-03-15 12:00:00.5 BC | 1999-12-31 23:59:59.999999 | 294276-12-31 23:59:59"},
	{"timestamp(3) with time zone", "", "infinity | 1800-01-01 00:00:00+05:53 | 0002-01-01 01:00:00+00 BC | 2024-03-31 02:30:00.123+02"},
	{"time without time zone", "", "24:00:00 | 00:00:00.000001"},
	{"time with time zone", "", "12:00:00-03:30 | 23:59:59.5+15:59:59 | 00:00:00+00"},
	{"interval", "", "0 | -1 year -2 mons +3 days -04:05:06.7 | 1 mon | 100000:00:01 | -0.000001 s | 178000000 years"},
	{"point", "", "(1.5,-0.1) | (1e300,Infinity)"},
	{"lseg", "", "[(0,0),(1,1)]"},
	{"line", "", "{1,-1,0.5}"},
	{"box", "", "(1,1),(0,0)"},
	{"path", "", "[(0,0),(1,1)] | ((0,0),(1,1),(2,0))"},
	{"polygon", "", "((0,0),(1,1),(2,0))"},
	{"circle", "", "<(1,2),3>"},
	{"integer[]", "", "{} | {1,NULL} | {{1,2,3},{4,5,6}} | [-1:0][2:2]={{1},{2}} | {{{1},{2}},{{3},{4}}}"},
	{"text[]", "", `{"","NULL",NULL,"a,b","{}","\"\\"," ",é} | {a}`},
	{"character varying(3)[]", "", `{abc,"a b"}`},
	{"bytea[]", "", `{"\\x00ff","\\x"}`},
	{"jsonb[]", "", `{"{\"a\": \"b\\\\c\"}","null"}`},
	{"timestamp with time zone[]", "", `{"2024-01-01 00:00:00+00",infinity}`},
	{"numeric[]", "", "{NaN,1.50}"},
	{"box[]", "", "{(1,1),(0,0);(2,2),(1,1)}"},
	{"int4range", "", "empty | (,) | [1,5) | (,3)"},
	{"numrange", "", "(1.5,2.50] | [1,)"},
	{"tstzrange", "", `["2024-01-01 00:00:00+00",infinity] | (,"0044-03-15 00:00:00+00 BC")`},
	{"daterange[]", "", `{"[2024-01-01,2024-02-01)",empty}`},
	{"price", "numeric(7,2)", "1.5"},
	{"price[]", "numeric(7,2)[]", "{1.5,NULL}"},
	{"numbers", "integer[]", "{1,2}"},
	{"mood", "text", "sad | so \"so\""},
	{"mood[]", "text[]", `{sad,"so \"so\""}`},
	{"pair", "text", `(1,"a b") | (,)`},
	{"pair[]", "text[]", `{"(1,\"a b\")"}`},
	{"tsvector", "text", "a:1 b:2A"},
	{"pg_lsn", "text", "16/B374D848"},
	{`"char"`, "text", "x"},
	{"name", "text", "x"},
	{"int2vector", "text", "1 2"},
}

func TestPgTypes(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		types := pgTypes
		newer := func(since string, typ pgType) {
			if p.dst.Server.IsGreenplum() || !p.dst.Server.AtLeast(since) {
				typ.as = "text"
			}
			if p.src.Server.AtLeast(since) {
				types = append(types[:len(types):len(types)], typ)
			}
		}
		newer("10", pgType{"macaddr8", "", "08:00:2b:01:02:03:04:05"})
		newer("14", pgType{"tsmultirange", "", `{} | {["2024-01-01","2024-02-01"),["2025-01-01",)}`})

		var columns, rows []string
		for i, typ := range types {
			columns = append(columns, fmt.Sprintf("c%d %s", i, typ.declared))
		}
		for n := range 9 {
			row := []string{fmt.Sprint(n)}
			for _, typ := range types {
				if values := strings.Split(typ.values, " | "); n < len(values) {
					row = append(row, "'"+values[n]+"'")
				} else {
					row = append(row, "NULL")
				}
			}
			rows = append(rows, "("+strings.Join(row, ", ")+")")
		}
		// The large table goes to Greenplum as text. Settings of the database must not change what arrives.
		p.src.Exec(t, fmt.Sprintf(`CREATE DOMAIN price AS numeric(7,2); CREATE DOMAIN numbers AS integer[];
			CREATE TYPE mood AS ENUM ('sad', 'so "so"'); CREATE TYPE pair AS (a integer, b text);
			CREATE TABLE keyed (id integer PRIMARY KEY, %s); INSERT INTO keyed VALUES %s;
			CREATE TABLE keyless (LIKE keyed); ALTER TABLE keyless REPLICA IDENTITY FULL; INSERT INTO keyless TABLE keyed;
			CREATE TABLE large (LIKE keyed, n serial PRIMARY KEY); INSERT INTO large SELECT keyed.* FROM keyed, generate_series(1, 250);
			ALTER ROLE %s SET DateStyle = German; ALTER ROLE %[3]s SET IntervalStyle = sql_standard; ALTER ROLE %[3]s SET TimeZone = 'Asia/Kolkata';
			ALTER ROLE %[3]s SET extra_float_digits = -5; ALTER ROLE %[3]s SET bytea_output = escape`,
			strings.Join(columns, ", "), strings.Join(rows, ", "), p.src.User))
		p.start()
		p.requireEqual()
		for i, typ := range types {
			want := typ.as
			if want == "" {
				want = typ.declared
			}
			got := p.dst.Value(t, fmt.Sprintf("SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'keyed'::regclass AND attname = 'c%d'", i))
			if got != want {
				t.Errorf("%s became %s, want %s", typ.declared, got, want)
			}
		}
		p.step("keyed", 0, "UPDATE keyed SET id = id + 100")
		p.step("keyless", 0, "INSERT INTO keyless TABLE keyless", "UPDATE keyless SET id = -id")
		p.step("keyless", 0, "DELETE FROM keyless WHERE ctid IN (SELECT DISTINCT ON (id) ctid FROM keyless)")
	})
}

// An older target would take an infinite interval for a very long one.
func TestPgValuesBeyondTheTarget(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		typ, since := "numeric", "14"
		if p.src.Server.AtLeast("17") {
			typ, since = "interval", "17"
		}
		if !p.src.Server.AtLeast(since) || !p.dst.Server.IsGreenplum() && p.dst.Server.AtLeast(since) {
			t.Skip("the target holds all of the source's values")
		}
		p.src.Exec(t, "CREATE TABLE a (id integer PRIMARY KEY, v "+typ+"[])")
		p.start()
		p.requireEqual()
		p.src.Exec(t, "INSERT INTO a VALUES (1, '{infinity}')")
		if err := p.Wait(patience); err == nil {
			t.Fatal("wait succeeded")
		}
		p.requireState("a", "failed", "as: text")
		p.stop()
		p.configure("tables: [{match: public.a, types: [{column: v, as: text}]}]")
		p.start()
		p.requireEqual()
	})
}

func TestPgOtherEncoding(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		admin := p.src.Server.NewTarget(t)
		p.src.Disconnect()
		admin.Exec(t, "DROP DATABASE "+p.src.Name)
		admin.Exec(t, fmt.Sprintf("CREATE DATABASE %s OWNER %s TEMPLATE template0 ENCODING 'WIN1252'", p.src.Name, p.src.User))
		p.src.Exec(t, "SET client_encoding = UTF8")
		p.src.Exec(t, `CREATE TABLE "straße" ("é" text PRIMARY KEY, a text[], j jsonb);
			INSERT INTO "straße" VALUES ('€', '{ü}', '"œ"')`)
		p.start()
		p.requireEqual()
		p.step("straße", 0, `INSERT INTO "straße" VALUES ('Ÿ', '{ß}', '"…"')`)
	})
}
