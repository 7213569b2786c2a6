package value_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/value"
)

func requireAltered(t *testing.T, altered []change.Alteration, want ...string) {
	t.Helper()
	if got := describe(altered); got != strings.Join(want, "; ") {
		t.Fatalf("alterations:\ngot  %s\nwant %s", got, strings.Join(want, "; "))
	}
}

func TestAlteredValues(t *testing.T) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		s := connect(t, src)
		tb := s.create(t, "(id DATE PRIMARY KEY, d DATE, dt DATETIME(2), ts TIMESTAMP NULL, s VARCHAR(3), u CHAR(2) CHARSET ucs2)")
		rows, altered := tb.insert(t, `(0, 0, 0, 0, 'a\0b', X'D8000041'),
			('0000-03-01', '1987-00-09', '0000-01-01 10:00:00.5', 0, '\\N', ''),
			('2020-02-29', '2021-02-31', '1900-02-29 00:00:01', '1970-01-01 00:00:01', '', NULL)`)
		tb.requireText(t, rows,
			"-infinity|\\N|\\N|\\N|a\uFFFDb|\uFFFDA",
			`0001-03-01 BC|\N|0001-01-01 10:00:00.500000 BC|\N|\\N|`,
			`2020-02-29|\N|\N|1970-01-01 00:00:01+00||\N`)
		requireAltered(t, altered,
			`text column=4 count=1 key=-infinity "a\x00b"`, `text column=5 count=1 key=-infinity "\xd8\x00\x00A"`,
			`impossible column=1 count=1 key=0001-03-01 BC "1987-00-09"`,
			`impossible column=1 count=1 key=2020-02-29 "2021-02-31"`, `impossible column=2 count=1 key=2020-02-29 "1900-02-29 00:00:01.00"`,
			`zero column=0 count=1 key= ""`, `zero column=1 count=1 key= ""`, `zero column=2 count=1 key= ""`, `zero column=3 count=2 key= ""`)
		tb.load(t, dst.Conn(t), rows)
		tb.requireFound(t, rows, func(_, column int) bool { return column >= 4 })
	})
}

func TestMinimalImages(t *testing.T) {
	eachServer(t, func(t *testing.T, s *server) {
		tb := s.create(t, "(id INT PRIMARY KEY, a TEXT, b TEXT)")
		tb.insert(t, `(7, 'x\0', 'y')`)
		e := s.logged(t, "DELETE FROM t")[0]
		images, err := tb.codec.Bind(e.types, e.metadata)
		check(t, err)
		row, rest, partial, err := images.AppendOld(nil, e.data, e.ColumnBitmap1, []bool{true, true, false})
		check(t, err)
		tb.requireText(t, []change.Row{row}, "7|x\uFFFD|\\N")
		if partial || len(rest) > 0 || !change.Row(row).Fields(nil)[2].IsAbsent() {
			t.Errorf("full old image: %q, partial %v, rest %q", row, partial, rest)
		}
		requireAltered(t, tb.codec.TakeAltered())

		e = s.logged(t, `INSERT INTO t VALUES (7, 'x', 'y'); SET binlog_row_image = MINIMAL; UPDATE t SET b = '\0'`)[1]
		row, rest, partial, err = images.AppendOld(nil, e.data, e.ColumnBitmap1, []bool{true, true, false})
		if err != nil || !partial {
			t.Errorf("minimal old image: %q, partial %v, %v", row, partial, err)
		}
		row, rest, partial, err = images.AppendNew(nil, rest, e.ColumnBitmap2, false)
		check(t, err)
		if f := change.Row(row).Fields(nil); !partial || len(rest) > 0 || !f[0].IsAbsent() || !f[1].IsAbsent() {
			t.Errorf("minimal new image: %q, partial %v, rest %q", row, partial, rest)
		}
		requireAltered(t, tb.codec.TakeAltered(), `text column=2 count=1 key=7 "\x00"`)
	})
}

func TestOddColumns(t *testing.T) {
	maria := dbtest.Build.IsMariaDB
	mysql := func(b dbtest.Build) bool { return !b.IsMariaDB() }
	mysql8 := func(b dbtest.Build) bool { return mysql(b) && b.AtLeast("8.0.17") }
	cases := []struct {
		name                  string
		on                    func(dbtest.Build) bool
		columns, values, want string
	}{
		{"empty labels", nil, "e ENUM('', 'a'), s SET('', 'a', 'b'), r SET('a', '', 'b'))", "1, 7, 7", "|a,b|a,,b"},
		{"wide labels", nil, "e ENUM('x', 'é') CHARSET utf16, s SET('a', 'é') CHARSET ucs2, b ENUM('q') CHARSET binary)", "2, 3, 1", "é|a,é|q"},
		{"MyISAM", nil, "a BIT(1), b BIT(12), c CHAR(3)) ENGINE MyISAM", "1, 0xA01, 'a '", "1|101000000001|a"},
		{"floats", nil, "a FLOAT, b FLOAT, c FLOAT, d DOUBLE)", "16777215, 7.03853069e-26, 1e-45, 5e-324", "16777215|7.03853069e-26|1e-45|4.9406564584124654e-324"},
		{"generated", nil, "a INT AS (id + 1) VIRTUAL, b INT AS (id + 2) STORED)", "DEFAULT, DEFAULT", "2|3"},
		{"long value", nil, "a LONGTEXT)", "REPEAT('é', 40000)", strings.Repeat("é", 40000)},
		{"NUL in JSON", mysql, "j JSON)", `'{"\\u0000":"a\\u0000b","k":"\\\\u0000"}'`, "{\"\uFFFD\": \"a\uFFFDb\", \"k\": \"\\\\\\\\u0000\"}"},
		{"deep JSON", mysql, "j JSON)", "CONCAT(REPEAT('[', 99), REPEAT(']', 99))", strings.Repeat("[", 99) + strings.Repeat("]", 99)},
		{"opaque JSON", mysql, "j JSON)", "JSON_ARRAY(CAST('a' AS BINARY), b'101', UNHEX('CAFE'), CAST(0 AS DECIMAL(3,2)), -0.00, @bytes, BINARY 'a', CAST(0 AS DATE))", ""},
		{"hidden", mysql8, "s VARCHAR(9), KEY ((LOWER(s))), KEY ((id + 1.5)))", "'Q'", "Q"},
		{"multi-valued", mysql8, `j JSON, KEY ((CAST(j->'$' AS UNSIGNED ARRAY))), KEY ((CAST(j->'$.a' AS CHAR(9) ARRAY))),
			KEY ((CAST(j->'$' AS DECIMAL(9,2) ARRAY))), KEY ((CAST(j->'$.a' AS DATETIME ARRAY))), KEY ((CAST(j->'$.a' AS DATE ARRAY))))`, "'[1, 2]'", "[1, 2]"},
		{"long unique", maria, "s TEXT, UNIQUE (s))", "'Q'", "Q"},
		{"compressed", maria, "a TEXT COMPRESSED, b VARCHAR(255) CHARSET latin1 COMPRESSED, c TINYBLOB COMPRESSED, d VARBINARY(9) COMPRESSED)",
			"REPEAT('é', 900), REPEAT('é', 255), 'a', ''", strings.Repeat("é", 900) + "|" + strings.Repeat("é", 255) + `|\\x61|\\x`},
	}
	eachServer(t, func(t *testing.T, s *server) {
		s.Exec(t, "SET @bytes = X'CAFE'")
		for _, c := range cases {
			if c.on == nil || c.on(s.Server.Build) {
				t.Run(c.name, func(t *testing.T) {
					tb := s.create(t, "(id INT PRIMARY KEY, "+c.columns)
					if rows, _ := tb.insert(t, "(1, "+c.values+")"); c.want != "" {
						tb.requireText(t, rows, "1|"+c.want)
					}
				})
			}
		}
	})
}

func TestOldTemporalFormats(t *testing.T) {
	eachServer(t, func(t *testing.T, s *server) {
		if !s.Server.IsMariaDB() {
			t.Skip("only MariaDB still makes such columns")
		}
		s.Exec(t, "SET GLOBAL mysql56_temporal_format = OFF")
		defer s.Exec(t, "SET GLOBAL mysql56_temporal_format = DEFAULT")
		for scale := range 7 {
			tb := s.create(t, fmt.Sprintf("(id INT PRIMARY KEY, a DATETIME(%d), b TIMESTAMP(%[1]d) NULL, c TIME(%[1]d))", scale))
			events := s.logged(t, `INSERT INTO t VALUES (1, 0, 0, 0), (2, '9999-12-31 23:59:59.999999', '2038-01-19 03:14:07.987654', '838:59:59.999999'),
				(3, '1987-00-09 01:02:03.123456', '1970-01-01 00:00:01', '-838:59:59.999999'), (4, '1000-01-01', NULL, '-00:00:01.100001')`)
			if !bytes.Equal(events[0].types, []byte{3, 12, 7, 11}) {
				t.Fatalf("the server used the types %v", events[0].types)
			}
			tb.agree(t, events)
			tb.as(t, "text").agree(t, events)
		}
	})
}

func TestPartialJSON(t *testing.T) {
	eachServer(t, func(t *testing.T, s *server) {
		if s.Server.IsMariaDB() || !s.Server.AtLeast("8.0.17") {
			t.Skip("the server has no partial updates")
		}
		// Eight JSON columns fill the bitmap's byte, so that miscounting the hidden one would show.
		usual := s.create(t, `(id INT PRIMARY KEY, a JSON, b JSON, c JSON, d JSON, e JSON, f JSON, g JSON, j JSON, KEY ((CAST(a->'$' AS SIGNED ARRAY))))`)
		s.Exec(t, `SET binlog_row_value_options = PARTIAL_JSON; INSERT INTO t (id, j) VALUES (1, JSON_OBJECT('pad', REPEAT('x', 900),
			'a', 1, 'big', 18446744073709551615, 'o', JSON_OBJECT(), 'l', JSON_ARRAY(1.50, '],"', JSON_ARRAY(2), 4), 'q"\0 é', 1))`)
		for i, update := range []string{
			`JSON_REMOVE(JSON_SET(j, '$.a', 8, '$.l[1]', 9), '$.l[3]')`,
			`JSON_SET(j, '$.new', JSON_OBJECT('k', 1e15), '$.o.z', 0.10, '$.o.aa', NULL, '$.o."b c"', 'long text\0')`,
			`JSON_SET(j, '$.l[9]', 'end', '$.l[last]', 'END', '$.l[last-1][0]', 3)`,
			`JSON_REPLACE(j, '$."q\\"\\u0000 é"', 2, '$.a[0]', 5, '$.o[0].z', 6)`,
			`JSON_SET(j, '$.l[last-9]', 'first', '$.o[0].y', 1)`,
			`JSON_SET(j, '$.a[1]', 'wrapped')`,
			`JSON_REMOVE(j, '$.l[last]', '$.l[0]', '$.o.aa', '$.new.k', '$.missing')`,
		} {
			s.Exec(t, "SET binlog_row_image = "+[]string{"FULL", "MINIMAL"}[i%2])
			tables := []*table{usual, usual.as(t, "text")}
			before := []change.Row{tables[0].selected(t)[0], tables[1].selected(t)[0]}
			events := s.logged(t, "UPDATE t SET j = "+update)
			for n, tb := range tables {
				got, err := value.ApplyPatch(nil, before[n].Fields(nil)[8], tb.decoded(t, events)[0].Fields(nil)[8])
				if want := tb.selected(t)[0].Fields(nil)[8]; err != nil || !bytes.Equal(got, want) {
					t.Fatalf("%s: %v\ngot  %q\nwant %q", update, err, bytes.ReplaceAll(got, []byte("x"), nil), bytes.ReplaceAll(want, []byte("x"), nil))
				}
			}
		}
	})
}

func TestBindRefusesOtherDefinitions(t *testing.T) {
	types := []string{
		"INT", "BIGINT", "DECIMAL(9,2)", "DECIMAL(9,3)", "DECIMAL(10,2)", "FLOAT", "BIT(3)", "BIT(4)", "CHAR(3)", "CHAR(200)", "VARCHAR(3)",
		"VARCHAR(3) CHARSET latin1", "TEXT", "LONGBLOB", "ENUM('a')", "SET('a')", "DATETIME", "DATETIME(1)", "TIME", "INT, b INT",
	}
	eachServer(t, func(t *testing.T, s *server) {
		var tables []*table
		var events []event
		for _, sql := range types {
			tables = append(tables, s.create(t, "(id INT, a "+sql+")"))
			events = append(events, s.logged(t, "INSERT INTO t (id) VALUES (1)")...)
		}
		for i, tb := range tables {
			for n, e := range events {
				if _, err := tb.codec.Bind(e.types, e.metadata); i == n && err != nil || i != n && !errors.Is(err, value.ErrShape) {
					t.Errorf("rows of %s for a table of %s: %v", types[n], types[i], err)
				}
			}
		}
	})
}

func TestDefaultsAreWhatAddColumnStores(t *testing.T) {
	implicit := []string{
		"INT", "BIGINT UNSIGNED", "YEAR", "DECIMAL(9,2)", "FLOAT", "BIT(1)", "BIT(9)", "CHAR(3)", "TEXT", "ENUM('m','n')", "SET('m')",
		"BINARY(3)", "BLOB", "DATE", "DATETIME(3)", "TIME", "JSON",
	}
	eachServer(t, func(t *testing.T, s *server) {
		added := []string{
			"INT", "INT DEFAULT -4", "DECIMAL(9,2) DEFAULT -1.5", "DOUBLE DEFAULT 0.1", "BIT(9) DEFAULT 257", "YEAR DEFAULT 1999",
			"CHAR(3) CHARSET latin1 DEFAULT 'é '", "SET('a','b') DEFAULT 'b,a'", "BINARY(3) DEFAULT 'a'", "TIME(1) DEFAULT '-100:00:00.5'",
			"TIMESTAMP(2) NULL DEFAULT '2001-02-03 04:05:06.07'", "DATE DEFAULT '2001-02-03'",
		}
		for _, sql := range implicit {
			added = append(added, sql+" NOT NULL")
		}
		if s.Server.IsMariaDB() {
			added = append(added, "UUID NOT NULL", "INET4 NOT NULL", "INET6 DEFAULT '2001:db8::'", "UUID DEFAULT '11223344-5566-1788-99aa-bbccddee0000'")
		}
		for i := range added {
			added[i] = fmt.Sprintf("ADD c%d %s", i, added[i])
		}
		for _, algorithm := range []string{"DEFAULT", "COPY"} {
			s.create(t, "(id INT AUTO_INCREMENT PRIMARY KEY, now DATETIME DEFAULT CURRENT_TIMESTAMP, twice INT AS (1 + 1))")
			if s.Server.IsMariaDB() {
				s.Exec(t, "SET check_constraint_checks = OFF")
			}
			s.Exec(t, "INSERT INTO t (id) VALUES (1); ALTER TABLE t "+strings.Join(added, ", ")+", ALGORITHM = "+algorithm)
			tb := s.describe(t)
			for i, want := range tb.selected(t)[0].Fields(nil) {
				// The catalog does not show these defaults exactly, so they must count as unknown.
				c := tb.Columns[i]
				hidden := c.Default.Kind == schema.Unknown && (c.Kind == schema.Binary || c.Kind == schema.Timestamp)
				if got, ok := tb.codec.AppendDefault(nil, i); ok != (i >= 3 && !hidden) || ok && !bytes.Equal(got, want) {
					t.Errorf("%s, %+v: got %q, %v; the server stored %q", algorithm, tb.Columns[i], got, ok, want)
				}
			}
		}
	})
}

func TestLossyLabelsAreReadOnce(t *testing.T) {
	eachServer(t, func(t *testing.T, s *server) {
		tb := s.create(t, "(id INT PRIMARY KEY, e ENUM('a', 'b😀'))")
		tb.Columns[1].Labels, tb.Columns[1].LossyLabels = []string{"a", "b?"}, true
		tb = tb.as(t, "")
		events := s.logged(t, "INSERT INTO t VALUES (1, 2), (2, 1), (3, 2)")

		failure := errors.New("no answer")
		tb.codec.TrueLabel = func(int, int) (string, error) { return "", failure }
		images, err := tb.codec.Bind(events[0].types, events[0].metadata)
		check(t, err)
		if _, _, _, err := images.AppendNew(nil, events[0].data, events[0].ColumnBitmap1, false); !errors.Is(err, failure) {
			t.Errorf("got %v", err)
		}

		var asked []string
		tb.codec.TrueLabel = func(column, index int) (string, error) {
			asked = append(asked, fmt.Sprint(column, index))
			return s.Value(t, "SELECT e FROM t WHERE id = 1"), nil
		}
		if tb.agree(t, events); fmt.Sprint(asked) != "[1 1]" {
			t.Errorf("asked for %q", asked)
		}
	})
}

func TestBooleanOverride(t *testing.T) {
	eachServer(t, func(t *testing.T, s *server) {
		tb := s.create(t, "(id INT PRIMARY KEY, flag TINYINT(1))").as(t, "boolean")
		rows, _ := tb.insert(t, "(1, 0), (2, 1)")
		tb.requireText(t, rows, "1|0", "2|1")
		tb.requireFound(t, rows, nil)
		s.Exec(t, "UPDATE t SET flag = -1")
		if _, err := tb.codec.AppendResultRow(nil, tb.packets(t)[0]); err == nil || !strings.Contains(err.Error(), s.Name+".t.flag: ") {
			t.Errorf("got %v", err)
		}
	})
}

func TestLiteralsUseTheIndex(t *testing.T) {
	eachServer(t, func(t *testing.T, s *server) {
		tb := s.create(t, `(id INT PRIMARY KEY, a VARCHAR(9) CHARSET latin1 COLLATE latin1_bin UNIQUE, b CHAR(9) CHARSET utf16 UNIQUE, c FLOAT UNIQUE,
			d DATETIME(3) UNIQUE, e BIT(9) UNIQUE, f BINARY(3) UNIQUE, g ENUM('x', 'y') UNIQUE, h DECIMAL(30,2) UNIQUE, i TIME UNIQUE)`)
		rows, _ := tb.insert(t, "(1, 'é', 'é', 0.1, '2020-01-01', 257, 'a', 'y', -1.5, '-30:00:00'), (2, '', '', 0, 0, 0, '', 'x', 0, 0)")
		for i, f := range rows[0].Fields(nil) {
			name := tb.Columns[i].Name
			plan := fmt.Sprint(s.Query(t, fmt.Sprintf("EXPLAIN FORMAT=TRADITIONAL SELECT * FROM t WHERE %s = %s", name, value.AppendSourceLiteral(nil, &tb.Columns[i], f))))
			if !strings.Contains(plan, " const ") {
				t.Errorf("%s: %s", name, plan)
			}
		}
	})
}

func TestCheckOverride(t *testing.T) {
	for _, c := range []struct {
		kind schema.Kind
		as   string
		ok   bool
	}{
		{schema.Date, "text", true}, {schema.Date, "date", true}, {schema.Date, "bytea", false}, {schema.VarChar, "bytea", true},
		{schema.Enum, "bytea", false}, {schema.Int, "boolean", true}, {schema.Double, "boolean", false}, {schema.Blob, "text", false},
		{schema.Int, "money", false},
	} {
		if err := value.CheckOverride(&schema.Column{Kind: c.kind, As: c.as}); (err == nil) != c.ok {
			t.Errorf("%s as %s: %v", c.kind, c.as, err)
		}
	}
}
