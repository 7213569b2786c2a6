package e2e_test

import (
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

const loadNative = `CREATE TYPE mood AS ENUM ('fine');
	CREATE TABLE native (id int PRIMARY KEY, n numeric(9,2), ok boolean, b bytea, at timestamptz, j jsonb, a int[], m mood, s text);
	INSERT INTO native VALUES (1, 1.5, true, '\x00ff', '2024-01-01 10:00:00.25+00', '{"a": 1}', '{1,2}', 'fine', E'é\t\\'), (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`

func TestLoadFromPostgres(t *testing.T) {
	t.Parallel()
	dbtest.EachPostgresPair(t, func(t *testing.T, src *dbtest.PostgresSource, dst *dbtest.Target) {
		src.Exec(t, loadNative+"; "+loadPeople+`; CREATE VIEW adults AS SELECT * FROM people WHERE age > 30;
			CREATE TABLE many AS SELECT i, repeat('x', 200) AS pad FROM generate_series(1, 20000) i`)
		l, owned := loadsInto(t, src.AdminURL, dst)
		l.load("--table", "*", "--chunk-size", "1MiB")
		for _, query := range []string{"SELECT id, n, ok, b, extract(epoch FROM at)::float8, j, a, m, s FROM native", "SELECT count(*), sum(i) FROM many"} {
			agree(t, src, query, dst, query)
		}
		owned("CREATE TABLE t (id bigint PRIMARY KEY, name text, age numeric, note text DEFAULT 'new')")
		requireModes(t, l, dst)
		l.load("--table", "adults", "--select", "id, name || '!', age + 1, 'x'", "--into", "t", "--columns", "*", "--mode", "overwrite")
		holds(t, dst, "SELECT * FROM t", "2 bob! 41 x")
		l.load("--query", "SELECT name, id FROM people;", "--where", "id = 1", "--into", "t", "--mode", "overwrite")
		holds(t, dst, "SELECT * FROM t", "1 ann NULL new")

		l.configure("mask_key: '0123456789abcdef'\ntables: [{match: public.people, mask: [{column: name, with: redact}], exclude_columns: [age]}]")
		l.load("--table", "people", "--select", "name, id", "--into", "t", "--mode", "overwrite")
		holds(t, dst, "SELECT id, name FROM t", "1 ***; 2 ***; 3 ***")
		requireIncrements(t, l, src, dst, "", "timestamp")

		newLoads(t, src.AdminURL, src.AdminURL).fails("its own source", "--table", "adults", "--into", "people", "--mode", "append", "--before", "TRUNCATE people")
	})
}

func TestLoadFromPostgresToMySQL(t *testing.T) {
	t.Parallel()
	dbtest.EachPostgresSource(t, func(t *testing.T, src *dbtest.PostgresSource) {
		src.Exec(t, loadNative)
		dbtest.EachSourceBuild(t, func(t *testing.T, build dbtest.Build) {
			dst := dbtest.SharedSource(t, build, berlin)
			newLoads(t, src.AdminURL, dst.AdminURL).load()
			holds(t, dst, "SELECT id, n, ok, HEX(b), at, j, a, m, s FROM native",
				`1 1.50 1 00FF 2024-01-01 10:00:00.250000 {"a": 1} {"1","2"} fine é`+"\t"+`\; 2 NULL NULL NULL NULL NULL NULL NULL NULL`)
		})
	})
}
