package e2e_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

// A database is either end of a load.
type database interface {
	Exec(t dbtest.Failer, script string)
	Query(t dbtest.Failer, query string) [][]string
}

// loads runs one-time loads between two URLs.
type loads struct {
	t *testing.T
	*e2e.Daemon
}

func newLoads(t *testing.T, source, target string) *loads {
	t.Helper()
	d, err := e2e.NewDaemon(source, target)
	check(t, err)
	t.Cleanup(d.Close)
	return &loads{t, d}
}

// loadsInto also lets the target's account make tables in the schema public, through owned.
func loadsInto(t *testing.T, source string, dst *dbtest.Target) (l *loads, owned func(script string)) {
	t.Helper()
	dst.Exec(t, "GRANT ALL ON SCHEMA public TO "+dst.User)
	return newLoads(t, source, dst.URL), func(script string) {
		t.Helper()
		dst.Exec(t, "SET ROLE "+dst.User+"; "+script+"; RESET ROLE")
	}
}

func (l *loads) configure(yaml string) {
	l.t.Helper()
	l.Config = filepath.Join(l.t.TempDir(), "plumline.yaml")
	check(l.t, os.WriteFile(l.Config, []byte(yaml), 0o600))
}

func (l *loads) run(name string, args ...string) (stdout, stderr string, code int) {
	l.t.Helper()
	var out, log bytes.Buffer
	cmd := l.Command(name, args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	check(l.t, cmd.Start())
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	_ = cmd.Wait()
	return out.String(), log.String(), cmd.ProcessState.ExitCode()
}

type loadStatus struct {
	State        string
	RowsRead     int64 `json:"rows_read"`
	RowsWritten  int64 `json:"rows_written"`
	RowsRejected int64 `json:"rows_rejected"`
	Altered      int64 `json:"altered_values"`
}

// load requires success, and returns the status of the first table.
func (l *loads) load(args ...string) loadStatus {
	l.t.Helper()
	out, log, code := l.run("snapshot", append(args, "--json")...)
	if code != 0 {
		l.t.Fatalf("snapshot %q exited with %d:\n%s", args, code, log)
	}
	var s struct{ Loads []loadStatus }
	check(l.t, json.Unmarshal([]byte(out), &s))
	return s.Loads[0]
}

// fails requires a failure whose message has the text, and returns that message.
func (l *loads) fails(text string, args ...string) string {
	l.t.Helper()
	_, log, code := l.run("snapshot", args...)
	if code == 0 || !strings.Contains(log, text) {
		l.t.Fatalf("snapshot %q exited with %d, want a failure with %q:\n%s", args, code, text, log)
	}
	return log
}

func printed(rows [][]string) string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.Join(row, " ")
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

// holds requires a query's rows, sorted as text, with spaces between values and semicolons between rows.
func holds(t *testing.T, db database, query, want string) {
	t.Helper()
	if got := printed(db.Query(t, query)); got != want {
		t.Fatalf("%s\n got: %.2000s\nwant: %.2000s", query, got, want)
	}
}

func agree(t *testing.T, from database, query string, to database, other string) {
	t.Helper()
	holds(t, to, other, printed(from.Query(t, query)))
}

// eachLoadTarget is eachPair with only the first source, for what does not depend on that.
func eachLoadTarget(t *testing.T, fn func(t *testing.T, src *dbtest.Source, dst *dbtest.Target)) {
	t.Helper()
	t.Parallel()
	sources, err := dbtest.SourceBuilds()
	check(t, err)
	dbtest.EachTarget(t, func(t *testing.T, dst *dbtest.Target) { fn(t, dbtest.SharedSource(t, sources[0], quiet), dst) })
}

const loadPeople = `CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(20), age INT); INSERT INTO people VALUES (1, 'ann', 30), (2, 'bob', 40), (3, 'cy', NULL)`

func TestLoadCopiesWholeTablesExactly(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		createPaddedTable(t, src)
		src.Exec(t, loadEveryType+"; CREATE TABLE keyless SELECT name FROM (SELECT 'a' AS name UNION ALL SELECT 'a') q")
		l := newLoads(t, src.URL, dst.URL)
		for range 2 { // it makes the tables, and then overwrites them
			l.load("--table", "*", "--chunk-size", "2MiB")
			for _, table := range []string{"padded", "keyless"} {
				agree(t, src, "SELECT count(*) FROM "+table, dst, "SELECT count(*) FROM "+src.Name+"."+table)
			}
		}
		holds(t, dst, "SELECT source_column FROM plumline.altered_values", "dt; tx")

		// A query is described by its result alone, and replication is the measure for both.
		l.load("--query", "SELECT * FROM every", "--into", "queried")
		p := newPipeline(t, src, dst, "--target-schema", "mirror", "--include", src.Name+".every")
		p.snapshot()
		for _, table := range []string{"every", "queried"} {
			agree(t, dst, "SELECT * FROM mirror.every", dst, "SELECT * FROM "+src.Name+"."+table)
		}
		l.fails("keeps this table an exact copy", "--table", "every", "--into", "mirror.every", "--mode", "append")
	})
}

const loadEveryType = `SET sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO', time_zone = '+00:00';
	CREATE TABLE every (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, ti TINYINT, mi MEDIUMINT UNSIGNED, de DECIMAL(65,30), fl FLOAT, db DOUBLE, b1 BIT(1), b9 BIT(9), yr YEAR,
		ch CHAR(3), la VARCHAR(9) CHARACTER SET latin1 DEFAULT 'x', u2 VARCHAR(9) CHARACTER SET utf16, tx TEXT, en ENUM('2', '1', 'é'), st SET('a', 'b'), bi BINARY(3), bl BLOB,
		da DATE, dt DATETIME(6), ts TIMESTAMP(3) NULL, tm TIME(2), js JSON, ge GEOMETRY, twice INT AS (ti * 2), KEY by_text (tx(5)));
	INSERT INTO every (id, ti, mi, de, fl, db, b1, b9, yr, ch, la, u2, tx, en, st, bi, bl, da, dt, ts, tm, js, ge) VALUES
		(0, -128, 16777215, -1e-30, 3.402823466e38, 1e-300, 1, 257, 0, '', 'é\\', '世\t', 'a\0b\n\\N''', '1', 'a,b', X'5C00', X'FF000A095C27', '0000-00-00', '2021-02-31 01:02:03.000004',
			'2024-10-27 00:30:00.125', '-838:59:59', '{"a": [1, 2.5, "é"]}', ST_GeomFromText('POINT(1 2)')),
		(10000000000000000000, 1, 0, 12345678901234567890123456789012345.5, 0.1, 0.1, 0, 0, 2155, 'NUL', 'NULL', '', '😀', 'é', '', '', '', '9999-12-31', '1000-01-01',
			'1970-01-01 00:00:01', '00:00:00.01', 'null', NULL);
	INSERT INTO every (id, la) VALUES (7, NULL);
	SET sql_mode = DEFAULT, time_zone = DEFAULT`

func TestLoadReadsWhatItIsAskedFor(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, loadPeople+"; CREATE VIEW adults AS SELECT id, UPPER(name) AS name, age FROM people WHERE age > 0 OR age IS NULL")
		l, owned := loadsInto(t, src.URL, dst)
		owned("CREATE TABLE wide (a bigint, b text, c numeric(9,2), d date, note text DEFAULT 'kept')")

		l.load("--table", "people", "--select", "id, concat(name, ', ', 'x'), age / 8, '2024-02-29'", "--where", "id < 3 -- the rest\n;",
			"--into", "wide", "--columns", `a,"b",C,d`, "--mode", "append")
		holds(t, dst, "SELECT * FROM wide", "1 ann, x 3.75 2024-02-29 kept; 2 bob, x 5.00 2024-02-29 kept")
		l.load("--query", "SELECT age IS NULL, max(name), count(*), NULL, NULL FROM people GROUP BY 1 ORDER BY 2;", "--into", "wide", "--columns", "*", "--mode", "overwrite")
		holds(t, dst, "SELECT * FROM wide", "0 bob 2.00 NULL NULL; 1 cy 1.00 NULL NULL")
		l.load("--table", "adults", "--split-by", "age")
		holds(t, dst, "SELECT * FROM "+src.Name+".adults", "1 ANN 30; 2 BOB 40; 3 CY NULL")

		l.fails("gives 3 values, and the table has 5", "--table", "people", "--into", "wide", "--columns", "*", "--mode", "append")
		l.fails("has no column id", "--table", "people", "--into", "wide", "--mode", "append")
		l.fails("nobody", "--table", "nobody")
		l.fails("no such table", "--table", "people", "--into", "absent", "--if-missing", "fail")
		l.fails("ERROR 1054", "--table", "people", "--where", "nothing = 1")
		l.fails("--where is empty", "--table", "people", "--where", "")
		l.fails("--mode must be", "--mode", "merge")

		l.configure("loads: [{table: people}]")
		if _, log, code := l.run("run"); code != 2 || !strings.Contains(log, "plumline snapshot") {
			t.Errorf("run exited with %d:\n%s", code, log)
		}
	})
}

func TestLoadSplitsByAColumnWithNulls(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		createPaddedTable(t, src)
		src.Exec(t, `CREATE TABLE loose (id INT, n INT, s VARCHAR(9), bare BIGINT, pad TEXT, KEY (n), KEY (s))
			SELECT id, IF(id % 7 = 0, NULL, id % 50 * 1000) AS n, IF(id % 5 = 0, NULL, id % 9) AS s, NULLIF(id % 11, 3) - 5 AS bare, pad FROM padded; ANALYZE TABLE loose`)
		l := newLoads(t, src.URL, dst.URL)
		for _, column := range []string{"n", "s", "bare"} {
			l.load("--table", "loose", "--split-by", column, "--where", "id % 100 <> 1 OR id = 1", "--chunk-size", "512KiB")
			agree(t, src, "SELECT count(*), count(*), sum(id) FROM loose WHERE id % 100 <> 1 OR id = 1", dst, "SELECT count(*), count(DISTINCT id), sum(id) FROM "+src.Name+".loose")
		}
		l.load("--table", "padded", "--select", "count(*) AS n", "--into", "counted", "--chunk-size", "512KiB")
		holds(t, dst, "SELECT n FROM "+src.Name+".counted", fmt.Sprint(paddedRows))
	})
}

// requireModes runs each mode against a table t (id, name, age, note) that has a key and a default for note.
func requireModes(t *testing.T, l *loads, dst database) {
	t.Helper()
	for mode, want := range map[string]string{
		"overwrite": "1 ann 30 new; 2 bob 40 new; 3 cy NULL new",
		"upsert":    "1 ann 30 old; 2 bob 40 new; 3 cy NULL new; 9 z 0 old",
		"replace":   "1 ann 30 new; 2 bob 40 new; 3 cy NULL new; 9 z 0 old",
		"update":    "1 ann 30 old; 9 z 0 old",
	} {
		dst.Exec(t, "DELETE FROM t; INSERT INTO t VALUES (1, 'x', 0, 'old'), (9, 'z', 0, 'old')")
		if s := l.load("--table", "people", "--into", "t", "--mode", mode); s.RowsRead != 3 || s.RowsWritten != map[bool]int64{true: 1, false: 3}[mode == "update"] {
			t.Errorf("%s: %+v", mode, s)
		}
		holds(t, dst, "SELECT * FROM t", want)
	}
	const old = "1 x 0 old; 9 z 0 old"
	dst.Exec(t, "DELETE FROM t; INSERT INTO t VALUES (1, 'x', 0, 'old'), (9, 'z', 0, 'old'); CREATE VIEW names AS SELECT name FROM t")
	l.fails("set the mode", "--table", "people", "--into", "t")
	l.fails("the row with key «1»", "--table", "people", "--into", "t", "--mode", "append")
	l.fails("after[0]", "--table", "people", "--into", "t", "--mode", "overwrite", "--after", "SELECT nothing")
	l.fails("rejects", "--query", "SELECT 5 AS id UNION ALL SELECT 5", "--into", "t", "--mode", "append", "--before", "truncate table t")
	if s := l.load("--table", "people", "--into", "t", "--if-exists", "skip", "--before", "DELETE FROM t"); s.State != "skipped" {
		t.Errorf("skip: %+v", s)
	}
	holds(t, dst, "SELECT * FROM t", old)
	l.load("--table", "people", "--into", "t", "--mode", "append", "--before", "TRUNCATE @table", "--after", "UPDATE @table SET note = 'a, b' WHERE id = 2", "--after", "commit")
	holds(t, dst, "SELECT id, note FROM t", "1 new; 2 a, b; 3 new")
}

func TestLoadModes(t *testing.T) {
	eachLoadTarget(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, loadPeople)
		l, owned := loadsInto(t, src.URL, dst)
		owned("CREATE TABLE t (id bigint PRIMARY KEY, name text, age numeric, note text DEFAULT 'new'); GRANT SELECT ON t TO PUBLIC")
		requireModes(t, l, dst)

		analyst := dst.Conn(t)
		check(t, analyst.Run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM names"))
		l.load("--table", "people", "--where", "id = 1", "--into", "t", "--mode", "overwrite", "--after", "VACUUM ANALYZE t")
		if rows, err := analyst.Rows("SELECT * FROM names"); err != nil || printed(rows) != "ann; bob; cy" {
			t.Errorf("a transaction from before the overwrite saw %q (error: %v)", rows, err)
		}
		check(t, analyst.Run("COMMIT; ALTER VIEW names OWNER TO "+dst.User))

		l.load("--table", "people", "--into", "t", "--if-exists", "drop")
		holds(t, dst, "SELECT * FROM t", "1 ann 30; 2 bob 40; 3 cy NULL")
		holds(t, dst, "SELECT count(*), has_table_privilege('public', 't', 'SELECT') FROM names", "3 t")

		// The last row of a key wins, and the key need have no index.
		owned("CREATE TABLE loose (k text, v int)")
		for range 2 {
			l.load("--query", "SELECT 'a' AS k, id AS v FROM people ORDER BY id", "--into", "loose", "--mode", "upsert", "--key", "k")
		}
		holds(t, dst, "SELECT * FROM loose", "a 3")
		if !dst.Server.IsGreenplum() {
			owned("CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE)")
			l.fails("foreign key cascades", "--table", "people", "--into", "t", "--mode", "overwrite")
		}
	})
}

// loadPadded has 3000 rows, and is just large enough for gpfdist and for several INSERTs.
var loadPadded = "CREATE TABLE padded (id INT PRIMARY KEY, pad TEXT); INSERT INTO padded VALUES (1, REPEAT('x', 400))" +
	strings.Repeat("; INSERT INTO padded SELECT id + n, pad FROM padded, (SELECT max(id) AS n FROM padded) m WHERE id + n <= 3000", 12)

const loadDirty = `CREATE TABLE dirty (id INT PRIMARY KEY, n BIGINT, price DECIMAL(9,3), at DATETIME(6), code VARCHAR(20), pad TEXT)
		SELECT id, id AS n, 1.5 AS price, '2024-01-01 10:00:00' AS at, 'abc' AS code, pad FROM padded;
	UPDATE dirty SET n = 1 << 40 WHERE id = 1; UPDATE dirty SET price = 9999 WHERE id = 700; UPDATE dirty SET code = 'longer' WHERE id = 701;
	UPDATE dirty SET price = 1.504, at = '2024-01-01 10:00:00.4' WHERE id = 702;
	UPDATE dirty SET code = 'hush-hush' WHERE id = 1500; UPDATE dirty SET code = 'abc   ' WHERE id = 1501; UPDATE dirty SET n = NULL WHERE id = 2999; UPDATE dirty SET n = 2 WHERE id = 3000`

// requireLimits loads loadDirty into a table t that has one row, and refuses seven of the new ones.
func requireLimits(t *testing.T, l *loads, dst database, rejects string) {
	t.Helper()
	flags := func(more ...string) []string {
		return append([]string{"--table", "dirty", "--into", "t", "--mode", "overwrite", "--readers", "1"}, more...)
	}
	if log := l.fails("the row with key «1500», in column code", flags("--where", "id = 1500")...); strings.Contains(log, "hush") {
		t.Errorf("a value shows in:\n%s", log)
	}
	l.fails("than the 1 that the error limit allows", flags("--error-limit", "1")...)
	holds(t, dst, "SELECT row_key FROM "+rejects, "1; 700")
	l.fails("rejects 2 of 10 rows", flags("--error-share", "0.1", "--where", "id BETWEEN 695 AND 704")...)
	holds(t, dst, "SELECT id FROM t", "0")
	dst.Exec(t, "DELETE FROM "+rejects)

	if s := l.load(flags("--error-limit", "7", "--error-share", "0.01")...); s.RowsRead != 3000 || s.RowsWritten != 2993 || s.RowsRejected != 7 || s.Altered != 2 {
		t.Errorf("%+v", s)
	}
	holds(t, dst, "SELECT count(*), sum(price) FROM t", "2993 4489.50")
	holds(t, dst, "SELECT row_key, target_column FROM "+rejects+" WHERE cause <> ''", "1 n; 1500 code; 1501 code; 2999 n; 3000 ; 700 price; 701 code")
	var row map[string]string
	check(t, json.Unmarshal([]byte(dst.Query(t, "SELECT rejected_row FROM "+rejects+" WHERE row_key = '1500'")[0][0]), &row))
	if row["code"] != "hush-hush" || row["price"] != "1.500" || row["at"][:19] != "2024-01-01 10:00:00" {
		t.Errorf("the rejected row is %.200v", row)
	}
}

func TestLoadSetsRejectedRowsAside(t *testing.T) {
	eachLoadTarget(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, loadPadded+"; "+loadDirty)
		l, owned := loadsInto(t, src.URL, dst)
		owned("CREATE TABLE t (n int NOT NULL UNIQUE, id int, price numeric(5,2), at timestamp(0), code varchar(4), pad text); INSERT INTO t (id, n) VALUES (0, 0)")
		l.Flags = []string{"--key", "id"}
		requireLimits(t, l, dst, "plumline.rejects")
	})
}

func TestLoadRebuildsTheIndexesOfAnEmptiedTable(t *testing.T) {
	eachLoadTarget(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		createPaddedTable(t, src)
		l, owned := loadsInto(t, src.URL, dst)
		owned("CREATE TABLE t (id bigint CONSTRAINT own PRIMARY KEY, v real, pad varchar); CREATE INDEX by_v ON t (v DESC) WHERE v > 0; CREATE INDEX noted ON t (v); COMMENT ON INDEX noted IS 'why'")
		const indexes = "SELECT pg_get_indexdef(indexrelid), indisprimary, obj_description(indexrelid) FROM pg_index WHERE indrelid = 't'::regclass"
		before, oid := printed(dst.Query(t, indexes)), dst.Value(t, "SELECT 'own'::regclass::oid")
		l.load("--table", "padded", "--into", "t", "--mode", "append", "--before", "truncate t", "--error-limit", "2")
		holds(t, dst, indexes, before)
		holds(t, dst, "SELECT count(*), 'own'::regclass::oid <> "+oid+" FROM t", fmt.Sprint(paddedRows, " t"))

		twice := []string{"--query", "SELECT * FROM padded UNION ALL SELECT 7, 2, '' UNION ALL SELECT 7, 3, ''", "--into", "t", "--mode", "append", "--before", "truncate t"}
		l.fails("the row with key «7»", twice...)
		if s := l.load(append(twice, "--error-limit", "2")...); s.RowsWritten != paddedRows || s.RowsRejected != 2 {
			t.Errorf("%+v", s)
		}
		holds(t, dst, indexes, before)
		holds(t, dst, "SELECT count(*), max(v) FROM t", fmt.Sprint(paddedRows, " 1"))
		holds(t, dst, "SELECT row_key, rejected_row->>'v' FROM plumline.rejects", "7 2; 7 3")
	})
}

func TestLoadMergesSourcesAndHonoursRules(t *testing.T) {
	eachLoadTarget(t, func(t *testing.T, a *dbtest.Source, dst *dbtest.Target) {
		b := a.Server.NewSource(t)
		a.Exec(t, loadPeople+"; CREATE VIEW leak AS SELECT name FROM people")
		b.Exec(t, loadPeople)
		l := newLoads(t, "", dst.URL)
		l.configure(fmt.Sprintf(`
sources: [{name: a, url: %q}, {name: b, url: %q}]
mask_key: "0123456789abcdef"
tables:
  - {match: "*.people", into: hr.people, origin_column: shard, mask: [{column: name, with: redact}], filter: "id < 3", computed: [{name: twice, sql: "id * 2"}], exclude_columns: [age]}
`, a.URL, b.URL))
		for _, mode := range []string{"overwrite", "upsert", "overwrite"} {
			l.load("--table", "people", "--select", "name, id", "--mode", mode)
			holds(t, dst, "SELECT left(shard, 1), id, name, twice FROM hr.people", "a 1 *** 2; a 2 *** 4; b 1 *** 2; b 2 *** 4")
		}
		for _, flags := range [][]string{
			{"--query", "SELECT name FROM people"}, {"--table", "leak"}, {"--table", "people", "--select", "concat(name)"}, {"--table", "people", "--select", "name AS other"},
		} {
			l.fails("could get round the rules", append(flags, "--into", "leak")...)
		}
		l.fails("which a rule leaves out", "--table", "people", "--select", "id, age")
		l.fails("a rule hides the column name", "--table", "people", "--incremental", "name")

		l.configure(fmt.Sprintf("sources: [{name: a, url: %q}, {name: b, url: %q}]", a.URL, b.URL))
		l.load("--table", "people", "--into", "everyone", "--mode", "overwrite")
		holds(t, dst, "SELECT count(*) FROM "+a.Name+".everyone", "6")

		l = newLoads(t, a.URL, dst.URL)
		l.configure("tables: [{match: '*.people', exclude_columns: [surname]}]")
		l.fails("names the column surname", "--table", "people")
		l.configure("loads: [{from: [{table: people}, {query: \"SELECT 4 AS id, 'di' AS name\"}], into: both, rename: [{column: name, to: called}]}]")
		l.load()
		holds(t, dst, "SELECT id, called FROM "+a.Name+`."both"`, "1 ann; 2 bob; 3 cy; 4 di")
	})
}

func TestLoadSpeaksTheSourcesTimeZone(t *testing.T) {
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		src, dst := dbtest.SharedSource(t, source, berlin), dbtest.SharedTarget(t, target, dbtest.Options{})
		// The first two are 02:30 in Berlin, before and after the clocks go back.
		src.Exec(t, `SET time_zone = '+00:00'; CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP(1) NULL);
			INSERT INTO t VALUES (1, '2024-10-27 00:30:00.5'), (2, '2024-10-27 01:30:00.5'), (3, '2024-10-26 21:00:00'), (4, NULL)`)
		l, owned := loadsInto(t, src.URL, dst)
		const instants = "1 2024-10-27 00:30:00.5; 2 2024-10-27 01:30:00.5"
		for _, flags := range [][]string{{"--table", "t"}, {"--table", "t", "--select", "id + 0 AS id, at"}} {
			l.load(append(flags, "--into", "public.instants", "--where", "at >= '2024-10-27 02:00:00'")...)
			holds(t, dst, "SELECT id, at AT TIME ZONE 'UTC' FROM instants", instants)
		}
		l.fails("the clocks go back", "--query", "SELECT * FROM t", "--into", "instants")
		l.load("--query", "SELECT * FROM t WHERE id > 2", "--into", "instants")
		holds(t, dst, "SELECT id, at AT TIME ZONE 'UTC' FROM instants", "3 2024-10-26 21:00:00; 4 NULL")
		owned("CREATE TABLE walls (id int, at timestamp)")
		l.load("--table", "t", "--into", "walls")
		holds(t, dst, "SELECT * FROM walls", "1 2024-10-27 02:30:00.5; 2 2024-10-27 02:30:00.5; 3 2024-10-26 23:00:00; 4 NULL")

		src.Exec(t, "DELETE FROM t WHERE id = 2")
		l.load("--table", "t", "--incremental", "at")
		src.Exec(t, "INSERT INTO t VALUES (5, '2024-10-27 01:10:00')") // later, though earlier on the clock
		l.load("--table", "t", "--incremental", "at")
		holds(t, dst, "SELECT id FROM "+src.Name+".t", "1; 3; 4; 5")
	})
}

func TestLoadThatIsKilledLeavesTheOldRows(t *testing.T) {
	eachLoadTarget(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, loadPadded)
		p := newPipeline(t, src, dst, "--table", "padded", "--readers", "1", "--chunk-size", "64KiB")
		p.snapshot()
		src.Exec(t, "UPDATE padded SET pad = REPEAT('y', 400)")
		read := "SELECT count(*), min(left(pad, 1)), max(left(pad, 1)) FROM " + src.Name + ".padded"

		gate := p.gateSource(1 << 20)
		check(t, p.Spawn("snapshot"))
		gate.awaitShut(t, p)
		holds(t, dst, read, "3000 x x")
		p.kill()
		holds(t, dst, read, "3000 x x")
		gate.open()
		p.snapshot()
		holds(t, dst, read, "3000 y y")
	})
}

func TestLoadConvertsToTheTablesTypes(t *testing.T) {
	eachLoadTarget(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, `CREATE TABLE n (u BIGINT UNSIGNED, wide INT, narrow BIGINT, exact BIGINT, day DATE, doc JSON, f DOUBLE);
			INSERT INTO n VALUES (0, -1, -32768, -9223372036854775808, '1999-12-31', '[1]', 0.1), (9223372036854775807, 2147483647, 32767, 0, '9999-12-31', 'null', -2),
				(100000000, 0, 0, 100000000, NULL, NULL, NULL);
			INSERT INTO n (u, narrow, f) VALUES (9223372036854775808, 0, 0), (1, 32768, 0), (2, 0, 0.125)`)
		l, owned := loadsInto(t, src.URL, dst)
		owned("CREATE TABLE n (u bigint, wide bigint, narrow smallint, exact numeric, day timestamp, doc json, f numeric(9,2))")
		// The first goes in binary, and the second, with its float, as text.
		for _, list := range []string{"u, wide, narrow, exact, day, doc", "*"} {
			l.load("--table", "n", "--select", list, "--into", "n", "--mode", "overwrite", "--error-limit", "3")
			holds(t, dst, "SELECT u, wide, narrow, exact, day, doc FROM n WHERE u <> 2", "0 -1 -32768 -9223372036854775808 1999-12-31 00:00:00 [1]; "+
				"100000000 0 0 100000000 NULL NULL; 9223372036854775807 2147483647 32767 0 9999-12-31 00:00:00 null")
		}
		holds(t, dst, "SELECT f FROM n", "-2.00; 0.10; 0.13; NULL")
		holds(t, dst, "SELECT DISTINCT target_column FROM plumline.rejects", "narrow; u")
	})
}
