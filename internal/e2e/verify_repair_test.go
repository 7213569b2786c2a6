package e2e_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

// eachPrivatePair gives each test a source of its own, so that the target never lags behind other tests' writes.
func eachPrivatePair(t *testing.T, fn func(t *testing.T, src *dbtest.Source, dst *dbtest.Target)) {
	t.Helper()
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		fn(t, dbtest.PrivateSource(t, source, dbtest.Options{}), dbtest.SharedTarget(t, target, dbtest.Options{}))
	})
}

func requireLines(t *testing.T, out string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(out, line) {
			t.Errorf("%q is not in:\n%s", line, out)
		}
	}
}

func TestVerifyRepairs(t *testing.T) {
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, `CREATE TABLE keyed (id INT PRIMARY KEY, v TEXT); INSERT INTO keyed VALUES (1, 'a'), (2, 'b'), (3, 'c');
			CREATE TABLE keyless (v TEXT); INSERT INTO keyless VALUES ('x'), ('x'), (NULL); CREATE TABLE sound (id INT PRIMARY KEY)`)
		dst.Exec(t, "SET search_path = "+src.Name)
		p := newPipeline(t, src, dst)
		p.start()
		p.requireEqual()

		for round, daemon := range []bool{true, false} {
			if !daemon {
				p.stop()
			}
			dst.Exec(t, "UPDATE keyed SET v = 'edited' WHERE id = 1; INSERT INTO keyed VALUES (9, 'extra'); INSERT INTO keyless VALUES ('x')")
			src.Exec(t, fmt.Sprintf("SET sql_log_bin = 0; INSERT INTO keyed VALUES (%d, 'unlogged'); SET sql_log_bin = 1", 100+round))
			requireLines(t, p.command(1, "verify"), `id=1: v is "a" on the source, "edited" on the target`, "id=9: only on the target",
				fmt.Sprintf("id=%d: missing on the target", 100+round), `v="x": 2 rows on the source, 3 on the target`, "sound: equal")
			p.command(0, "verify", "sound")

			out, err := p.Command("verify", "--repair", "--json", "--state-dir", p.StateDir).Output()
			var report struct {
				Equal            bool
				Tables, Repaired []struct{ Differences int }
			}
			if err != nil || json.Unmarshal(out, &report) != nil || !report.Equal || len(report.Tables) != 3 || fmt.Sprint(report.Repaired) != "[{3} {1}]" {
				t.Fatalf("repair with daemon=%v: %v\n%s", daemon, err, out)
			}
			p.requireEqual()
		}

		src.Exec(t, "INSERT INTO sound VALUES (1)")
		requireLines(t, p.command(1, "verify", "sound", "misspelt"), "no daemon is running and the source has moved on", "misspelt: not verified")
	})
}

func TestVerifyRepairsTheShape(t *testing.T) {
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, `CREATE TABLE a (id INT PRIMARY KEY, v TEXT); INSERT INTO a VALUES (1, 'a'); CREATE TABLE b LIKE a; INSERT INTO b VALUES (1, 'b');
			CREATE TABLE c LIKE a; INSERT INTO c VALUES (1, 'c')`)
		p := newPipeline(t, src, dst)
		p.start()
		p.requireEqual()
		dst.Exec(t, fmt.Sprintf("DROP TABLE %s.a; ALTER TABLE %[1]s.b DROP v", src.Name))
		src.Exec(t, "SET sql_log_bin = 0; ALTER TABLE c ADD w INT DEFAULT 7; CREATE TABLE d LIKE a; SET sql_log_bin = 1")
		out := p.command(0, "verify", "--repair", "--state-dir", p.StateDir)
		requireLines(t, out, ".a is missing on the target", "column v is missing", "source column w is missing", "d: not verified")
		p.requireEqual()
	})
}

func TestVerifyUnderLoad(t *testing.T) {
	needTool(t, "sysbench")
	const tables, rows = 2, 2000
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		runTool(t, e2e.Sysbench(src, tables, rows, "prepare"))
		src.Exec(t, `CREATE TABLE trail (id INT); CREATE TABLE hot (name CHAR(3) PRIMARY KEY, n INT); INSERT INTO hot VALUES ('all', 0);
			CREATE TRIGGER keep_trail AFTER DELETE ON sbtest2 FOR EACH ROW INSERT INTO trail VALUES (OLD.id);
			CREATE TRIGGER keep_count AFTER INSERT ON sbtest2 FOR EACH ROW UPDATE hot SET n = n + 1`)
		p := newPipeline(t, src, dst)
		p.interval = "200ms"
		p.start()
		p.requireEqual()
		writer, err := dbtest.Spawn(e2e.Sysbench(src, tables, rows, "--threads=2", "--rate=100", "--time=0", "run"), filepath.Join(t.TempDir(), "log"))
		check(t, err)
		t.Cleanup(writer.Kill)
		eventually(t, "sysbench's changes show", func() bool { return p.changes() > 100 })
		p.command(0, "verify")

		for _, statement := range []string{"ALTER TABLE sbtest1 ADD extra INT DEFAULT 5", "ALTER TABLE sbtest1 MODIFY extra CHAR(1)"} {
			altered := make(chan error)
			go func() { altered <- src.Run(statement) }()
			p.command(0, "verify", "sbtest1")
			check(t, <-altered)
		}

		// The trail only grows, so no change mends this.
		dst.Exec(t, "INSERT INTO "+src.Name+".trail VALUES (-1)")
		requireLines(t, p.command(1, "verify", "trail"), "1 difference in", "id=-1: only on the target")
		if writer.Ended() {
			t.Fatalf("sysbench ended early:\n%s", writer.Log())
		}
	})
}
