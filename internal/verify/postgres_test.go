package verify

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

// A postgresFixture has its tables in the schema app.
type postgresFixture struct {
	*fixture
	src  *dbtest.PostgresSource
	from *pgsource.Conn
}

func eachPostgresPair(t *testing.T, test func(f postgresFixture)) {
	t.Parallel()
	dbtest.EachPostgresPair(t, func(t *testing.T, src *dbtest.PostgresSource, dst *dbtest.Target) {
		f := postgresFixture{fixture: newFixture(t, dst, "app"), src: src}
		from, err := pgsource.ParseURL(src.URL, "")
		check(t, err)
		f.Postgres, err = pgsource.Open(t.Context(), from, f.Target.Version)
		check(t, err)
		f.from, err = f.Postgres.Connect(t.Context())
		check(t, err)
		defer f.from.Close()
		f.end = f.from.End
		src.Exec(t, "CREATE SCHEMA app; SET search_path = app")
		test(f)
	})
}

func (f postgresFixture) load(name string, edit func(*schema.Table)) {
	f.Helper()
	t, err := f.from.Table(f.Context(), "app."+name)
	if check(f, err); edit != nil {
		edit(t)
	}
	check(f, f.create(f.Context(), t))
	check(f, f.refill(name))
}

func (f postgresFixture) refill(name string) error {
	ctx, state := f.Context(), f.states[name]
	mirror := target.Table{Destination: state.Destination, Source: state.Definition}
	f.to.Begin()
	f.to.Queue("DELETE FROM " + mirror.Quoted())
	err := f.to.Load(ctx, mirror, 0, func(write func([]byte) error) error {
		_, err := f.from.Read(ctx, state.Definition, pgsource.Selection{}, write)
		return err
	})
	return errors.Join(err, f.commit(ctx, state))
}

// advance moves the position as a daemon does, since a server writes WAL of its own accord.
func (f postgresFixture) advance() (stop func()) {
	f.announce()
	return f.repeat(10*time.Millisecond, func() error { return f.commit(f.Context()) })
}

func TestPostgresKeys(t *testing.T) {
	cases := []struct{ name, columns, key, values string }{
		{"dense", "a int", "a", "n - 500"},
		{"sparse", "a bigint", "a", "-9223372036854775808 + n::bigint * n * 1000000007"},
		{"random", "a uuid", "a", "md5(n::text)::uuid"},
		{"composite", "a smallint, b bytea", "a, b", "n % 3, decode(md5(n::text), 'hex')"},
		{"collated", "a text", "a", `(ARRAY['a', 'B', 'é', 'X''\'])[1 + n % 4] || n`},
		{"timed", "a timestamptz, b numeric", "a, b", "timestamptz '2020-01-01' + n % 9 * interval '1.5 s', n / 10.0"},
		{"labelled", "a mood, b float8", "a, b", "(enum_range(NULL::mood))[1 + n % 2], n / 7.0"},
		{"bounded", "a natural_number", "a", "n"},
	}
	eachPostgresPair(t, func(f postgresFixture) {
		f.src.Exec(f, "CREATE TYPE mood AS ENUM ('z', 'y'); CREATE DOMAIN natural_number AS int CHECK (VALUE >= 0)")
		for _, c := range cases {
			f.src.Exec(f, fmt.Sprintf(`CREATE TABLE %s (%s, v int, w int, PRIMARY KEY (%s));
				INSERT INTO %[1]s SELECT %[4]s, n, 0 FROM generate_series(0, 999) n; ANALYZE %[1]s`, c.name, c.columns, c.key, c.values))
			f.load(c.name, nil)
		}
		defer f.advance()()
		for name, got := range f.requireEqual(len(cases)) {
			if got.Rows != 1000 {
				f.Errorf("%s: %d rows were compared", name, got.Rows)
			}
		}
		for _, c := range cases {
			f.src.Exec(f, "DELETE FROM "+c.name+" WHERE v = 0")
			f.dst.Exec(f, fmt.Sprintf("DELETE FROM %s WHERE v = 999; UPDATE %[1]s SET w = NULL WHERE v = 500", c.name))
		}
		for name, got := range f.verify() {
			examples := summary(got) + ";"
			if got.Differences != 3 || got.Unverified != "" ||
				!strings.Contains(examples, " 0/1;") || !strings.Contains(examples, " 1/0;") || !strings.Contains(examples, " 1/1 w;") {
				f.Errorf("%s: %+v", name, got)
			}
		}
	})
}

func TestPostgresTypes(t *testing.T) {
	// The two values of a type are as near as can be, and some even compare as equal.
	types := [][3]string{
		{"boolean", "true", "false"}, {"smallint", "-32768", "-32767"}, {"numeric", "1.0", "1.00"}, {"numeric(5,2)", "NaN", "0"},
		{"real", "0", "-0"}, {"float8", "NaN", "Infinity"}, {"money", "1.01", "1.02"}, {"char(3)", "a", "b"}, {"text", "", " "}, {"bytea", `\x`, `\x00`},
		{"date", "infinity", "0001-01-01 BC"}, {"timestamptz", "2020-01-01 00:00:00.000001Z", "2020-01-01Z"}, {"timetz", "01:00+01", "00:00+00"},
		{"interval", "1 day", "24 hours"}, {"json", `{"a":1}`, `{"a": 1}`}, {"jsonb", "1.0", "1"}, {"inet", "10.0.0.1", "10.0.0.1/8"}, {"varbit", "1", "10"},
		{"int[]", "[0:1]={1,NULL}", "{1,NULL}"}, {"float8[]", "{0.1}", "{0.10000000000000002}"}, {"int4range", "[1,2)", "empty"}, {"point", "(1,2)", "(1,3)"},
		{"mood", "z", "y"}, {"mood[]", "{z}", "{z,z}"}, {"pair", "(,)", "(1,)"}, {"tsvector", "a", "a:1"},
	}
	eachPostgresPair(t, func(f postgresFixture) {
		var columns, first, second []string
		want := "1 1/1"
		for i, typ := range types {
			columns, want = append(columns, fmt.Sprintf("c%d %s", i, typ[0])), want+fmt.Sprint(" c", i)
			first, second = append(first, target.Literal(typ[1])), append(second, fmt.Sprintf("c%d = %s", i, target.Literal(typ[2])))
		}
		f.src.Exec(f, fmt.Sprintf(`CREATE TYPE mood AS ENUM ('z', 'y'); CREATE TYPE pair AS (a int, b int); CREATE TABLE t (id int PRIMARY KEY, %s);
			INSERT INTO t VALUES (1, %s); INSERT INTO t VALUES (2); INSERT INTO t (id, c5, c18) VALUES (3, 'Infinity'::float8 - 'Infinity', '{1,NULL}');
			UPDATE t SET c18[2] = 2 WHERE id = 3`, target.List(columns), target.List(first)))
		f.rule(config.ColumnRules{Mask: []config.Mask{{Column: "c*", With: "hash"}}}, config.RowRules{})
		f.load("t", nil)
		f.requireEqual(1)

		f.Config = nil
		f.load("t", nil)
		// The stream gives these two other bytes than a copy does.
		f.dst.Exec(f, "UPDATE t SET c5 = 'NaN', c18 = '{1,2}' WHERE id = 3")
		defer f.advance()()
		f.requireEqual(1)
		f.src.Exec(f, "UPDATE t SET "+target.List(second)+" WHERE id = 1")
		got := f.requireFound("t", want)
		if shown := fmt.Sprint(got.Examples); !strings.Contains(shown, "c11 is 2020-01-01 00:00:00+00 on the source, 2020-01-01 00:00:00.000001+00 on the target") {
			f.Errorf("%s", shown)
		}
	})
}

func TestPostgresUnderRules(t *testing.T) {
	eachPostgresPair(t, func(f postgresFixture) {
		f.src.Exec(f, `CREATE TABLE t (mail text PRIMARY KEY, card text, n int, price numeric(5,1), day date) PARTITION BY HASH (mail);
			CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0); CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
			INSERT INTO t SELECT 'secret' || n, 'secret', n, n, '2020-01-02' FROM generate_series(0, 999) n`)
		f.rule(config.ColumnRules{ExcludeColumns: []string{"card"}, Mask: []config.Mask{{Column: "mail", With: "hash"}}},
			config.RowRules{Into: "app.t", OriginColumn: "shard", Filter: "n % 2 = 0", Computed: []config.Computed{{Name: "twice", SQL: "n * 2"}}})
		f.load("t", nil)
		f.dst.Exec(f, "ALTER TABLE t ALTER n TYPE bigint, ALTER price TYPE numeric(9,3), ALTER day TYPE timestamp; INSERT INTO t (mail, shard) VALUES ('x', 'other')")
		defer f.advance()()
		f.requireEqual(1)

		f.src.Exec(f, "UPDATE t SET n = 1 WHERE n = 0")
		f.dst.Exec(f, "UPDATE t SET twice = 0, price = price + 0.001 WHERE n = 2")
		got := f.verify()["t"]
		text, err := json.Marshal(got)
		check(f, err)
		if examples := summary(got); got.Differences != 2 || strings.Contains(string(text), "secret") ||
			!strings.Contains(examples, "0/1 filtered") || !strings.Contains(examples, "1/1 price twice") {
			f.Errorf("%s", text)
		}
	})
}

func TestTablesThatAreNotFullyStreamed(t *testing.T) {
	eachPostgresPair(t, func(f postgresFixture) {
		f.src.Exec(f, `CREATE TABLE copied AS SELECT generate_series(1, 5) v;
			CREATE TABLE trail (id int PRIMARY KEY, v int); INSERT INTO trail SELECT v, v FROM copied`)
		f.load("copied", func(t *schema.Table) { t.Postgres.Periodic = "it has no key" })
		f.load("trail", func(t *schema.Table) { t.Postgres.InsertOnly = true })
		state := f.states["copied"]
		state.Phase, state.AsOf = change.Periodic, time.Now()
		check(f, f.commit(f.Context(), state))
		defer f.advance()()
		f.src.Exec(f, "DELETE FROM trail WHERE id = 1")
		if got := f.requireEqual(2); !strings.Contains(got["copied"].Notes[0], "refreshed by copy") || !strings.Contains(got["trail"].Notes[0], "insert_only") {
			f.Errorf("%+v", got)
		}

		f.src.Exec(f, "INSERT INTO copied VALUES (6); UPDATE trail SET v = 0 WHERE id = 2")
		f.dst.Exec(f, "DELETE FROM trail WHERE id = 3")
		got := f.verify()
		if t := got["copied"]; t.Differences != 0 || t.Unconfirmed != 1 || !strings.Contains(t.Unverified, "since its last copy") {
			f.Errorf("%+v", t)
		}
		if t := got["trail"]; t.Differences != 1 || t.Unconfirmed != 1 || !strings.Contains(t.Unverified, "by updates") {
			f.Errorf("%+v", t)
		}
	})
}

func TestPostgresTablesThatCannotBeCompared(t *testing.T) {
	cases := map[string]string{
		"retyped": "column v is bigint on the source, and is replicated as integer", "secured": "row-level security",
		"denied": "permission denied", "gone": "the source has no such table",
	}
	eachPostgresPair(t, func(f postgresFixture) {
		for name := range cases {
			f.src.Exec(f, "CREATE TABLE "+name+" (id int PRIMARY KEY, v int)")
			f.load(name, nil)
		}
		f.src.Exec(f, `ALTER TABLE retyped ALTER v TYPE bigint; ALTER TABLE secured ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
			REVOKE ALL ON denied FROM CURRENT_USER; DROP TABLE gone; CREATE VIEW gone AS SELECT 1 id, 1 v`)
		defer f.advance()()
		reports := f.verify()
		for name, want := range cases {
			if got := reports[name].Unverified; !strings.Contains(got, want) {
				f.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
	})
}

func TestOpenTransactionHoldsNothingUp(t *testing.T) {
	eachPostgresPair(t, func(f postgresFixture) {
		f.src.Exec(f, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
		f.load("t", nil)
		f.dst.Exec(f, "DELETE FROM t")
		f.src.Exec(f, "BEGIN; INSERT INTO t VALUES (2)")
		defer f.advance()()
		f.requireFound("t", "1 1/0")
	})
}
