package verify

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

func TestKeys(t *testing.T) {
	cases := []struct{ name, columns, key, values string }{
		{"dense", "a INT", "a", "n - 500"},
		{"sparse", "a BIGINT UNSIGNED", "a", "18446744073709551615 - n * n * 1000000007"},
		{"composite", "a TINYINT, b VARBINARY(9)", "a, b", "n % 3, UNHEX(LEFT(SHA2(n, 256), 12))"},
		{"collated", "a VARCHAR(9)", "a", "CONCAT(ELT(1 + n % 4, 'a', 'B', 'é', '_'), n)"},
		{"mixed", "a INT, b CHAR(9) CHARSET latin1", "a, b", "n % 7, CONCAT('É', n)"},
		{"descending", "a DATETIME(1), b DECIMAL(5,1)", "a, b DESC", "'2020-01-01' + INTERVAL n % 9 DAY, n / 10"},
		{"labelled", "a ENUM('z', 'y'), b DOUBLE", "a, b", "1 + n % 2, n / 7"},
		{"prefixed", "a TEXT CHARSET sjis", "a(9)", "CONCAT('本', n)"},
		{"altered", "a VARCHAR(9), b DATE", "a, b", `CONCAT('\0', n), '2021-02-31'`},
	}
	eachPair(t, func(f *fixture) {
		for _, c := range cases {
			f.src.Exec(f, fmt.Sprintf(`CREATE TABLE %s (%s, v INT, w INT, PRIMARY KEY (%s));
				INSERT INTO %[1]s SELECT %[4]s, n, 0 FROM %[5]s; ANALYZE TABLE %[1]s`, c.name, c.columns, c.key, c.values, numbers))
			f.load(c.name, nil)
		}
		for name, got := range f.requireEqual(len(cases)) {
			if got.Rows != 1000 {
				f.Errorf("%s: %d rows were compared", name, got.Rows)
			}
		}
		for _, c := range cases {
			f.src.Exec(f, "SET sql_log_bin = 0; DELETE FROM "+c.name+" WHERE v = 0")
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

func TestKeylessTablesAreMultisets(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, "CREATE TABLE t (a INT, b TEXT); INSERT INTO t SELECT n % 100, NULL FROM "+numbers)
		f.load("t", nil)
		f.requireEqual(1)
		f.dst.Exec(f, "INSERT INTO t VALUES (7, NULL), (7, NULL)")
		if got := summary(f.verify()["t"]); got != "7 NULL 10/12" {
			f.Errorf("got %s", got)
		}
	})
}

func TestAdoptedTable(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, `CREATE TABLE t (id INT PRIMARY KEY, n INT, flag TINYINT, d DATE, p DECIMAL(5,2), s VARCHAR(2));
			INSERT INTO t VALUES (1, 5, 1, '2020-01-02', 1.5, 'ab'), (2, 6, 0, 0, 2, 'c')`)
		f.load("t", nil)
		f.dst.Exec(f, `ALTER TABLE t RENAME TO made; CREATE TABLE t AS SELECT id::bigint, n::numeric(9,2), flag = 1 AS flag,
			d::timestamp, p::numeric(12,6), s::text, 'own'::text AS note FROM made; ALTER TABLE t OWNER TO `+f.dst.User)
		state := f.states["t"]
		var err error
		state.Destination, err = f.to.Adopt(f.Context(), target.Table{Destination: state.Destination, Source: state.Definition})
		check(f, errors.Join(err, f.commit(f.Context(), state)))
		f.requireEqual(1)

		// A cast back to the usual types would undo each of these edits.
		f.dst.Exec(f, `UPDATE t SET n = 5.2, d = d + '1 hour', p = 1.501, s = 'abc' WHERE id = 1; INSERT INTO t SELECT * FROM t WHERE id = 2`)
		if got := summary(f.verify()["t"]); got != "1 1/1 n d p s; 2 1/2" {
			f.Errorf("got %s", got)
		}
	})
}

func TestNothingIsPassedOver(t *testing.T) {
	cases := map[string]string{
		"dropped": "is missing on the target", "narrower": "column v is missing on the target", "wider": "column extra is only on the target",
		"retyped": "column v is text on the target", "stale": "it is stale, not live: a view is in the way", "unknown": "does not replicate it",
		"grown": "source column extra is missing on the target", "gone": "the source has no such table", "denied": "permission denied",
	}
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, "CREATE TABLE skipped (id INT)")
		f.Tables = func(name schema.Name) bool { return name.Table != "skipped" }
		for name := range cases {
			if f.src.Exec(f, "CREATE TABLE "+name+" (id INT PRIMARY KEY, v INT)"); name != "unknown" {
				f.load(name, nil)
			}
		}
		f.src.Exec(f, "ALTER TABLE grown ADD extra INT; DROP TABLE gone")
		f.dst.Exec(f, `DROP TABLE dropped; ALTER TABLE narrower DROP v; ALTER TABLE wider ADD extra int;
			ALTER TABLE retyped ALTER v TYPE text; REVOKE ALL ON denied FROM `+f.dst.User)
		stale := f.states["stale"]
		stale.Phase, stale.Reason = change.Stale, "a view is in the way"
		check(f, f.commit(f.Context(), stale))

		reports := f.verify()
		for name, want := range cases {
			if got := reports[name].Unverified; !strings.Contains(got, want) {
				f.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
		if len(reports) != len(cases) {
			f.Errorf("%d tables were reported", len(reports))
		}
		f.Pipeline = "other"
		if _, err := Run(f.Context(), f.Options); !errors.Is(err, target.ErrNoPipeline) {
			f.Errorf("another pipeline: %v", err)
		}
	})
}

func TestStopsCountingAtALimit(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, "CREATE TABLE t (id CHAR(9) PRIMARY KEY); INSERT INTO t SELECT n FROM "+numbers)
		f.load("t", nil)
		f.dst.Exec(f, "DELETE FROM t")
		f.suspects = 300
		if got := f.verify()["t"]; !got.Partial || got.Differences != 300 || len(got.Examples) != maxExamples {
			f.Errorf("%+v", got)
		}
	})
}

func TestBalanceSplitsLargeBuckets(t *testing.T) {
	b := newBalance(64)
	defer b.reset()
	const rows = 20000
	for n := range uint64(rows) {
		key := fmt.Append(nil, n)
		check(t, errors.Join(b[onSource].add(key, nil, n+1), b[onTarget].add(key, nil, n+1+n%2)))
	}
	found := map[string]int{}
	check(t, b.unequalKeys(10, func(a account) bool { return a.sums[onSource] == a.sums[onTarget] }, func(key string) error { found[key]++; return nil }))
	if len(found) != rows/2 || found["1"] != 1 || found["2"] != 0 {
		t.Errorf("%d keys were found", len(found))
	}
}

func TestRate(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT n FROM "+numbers)
		f.load("t", nil)
		f.RowsPerSecond = 800 // of which one second's worth is free
		start := time.Now()
		if f.requireEqual(1); time.Since(start) < 250*time.Millisecond {
			f.Errorf("it took %s", time.Since(start))
		}
	})
}
