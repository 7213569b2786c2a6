package e2e_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// followPostgres returns a pipeline whose comparisons the test makes itself.
func followPostgres(t *testing.T, src *dbtest.PostgresSource, dst *dbtest.Target) *pipeline {
	return newPipeline(t, &dbtest.Source{URL: src.URL, Password: src.Password}, dst)
}

func TestVerifyRepairsFromPostgres(t *testing.T) {
	t.Parallel()
	dbtest.EachPostgresPair(t, func(t *testing.T, src *dbtest.PostgresSource, dst *dbtest.Target) {
		src.Exec(t, `CREATE TYPE mood AS ENUM ('a', 'b'); CREATE TABLE users (id int PRIMARY KEY, mail text, m mood, tags float8[], doc jsonb);
			CREATE TABLE keyless AS SELECT 1 v; CREATE TABLE trail (v int)`)
		p := followPostgres(t, src, dst)
		p.configure(`
mask_key: sixteen or more characters
tables:
  - {match: public.users, mask: [{column: mail, with: hash}], filter: id > 0}
  - {match: public.trail, insert_only: true}`)
		p.command(0, "check")
		p.start()
		check(t, p.Wait(patience))
		src.Exec(t, `INSERT INTO users SELECT n, 'secret', 'a', '{0.1,NaN}', '{"a": 1.0}' FROM generate_series(0, 3) n;
			INSERT INTO trail VALUES (1), (2); DELETE FROM trail WHERE v = 1`)
		requireLines(t, p.command(0, "verify"), "public.users: equal, 3 rows", "public.keyless: equal, 1 row; it is refreshed by copy", "public.trail: equal, 1 row")

		dst.Exec(t, "UPDATE users SET m = 'b' WHERE id = 1; DELETE FROM users WHERE id = 2")
		src.Exec(t, "INSERT INTO keyless VALUES (2)")
		requireLines(t, p.command(0, "verify", "--repair", "users", "public.keyless"), `id=1: m is "a" on the source, "b" on the target`,
			"id=2: missing on the target", "since its last copy", "public.keyless: equal, 2 rows", "public.users: equal, 3 rows")
	})
}

func TestVerifyUnderPgbench(t *testing.T) {
	t.Parallel()
	dbtest.EachPostgresPair(t, func(t *testing.T, src *dbtest.PostgresSource, dst *dbtest.Target) {
		runTool(t, src.Pgbench("--initialize", "--quiet"))
		src.Exec(t, "ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
		p := followPostgres(t, src, dst)
		p.interval = "200ms"
		p.configure("tables: [{match: public.pgbench_accounts, filter: abalance >= 0, computed: [{name: twice, sql: abalance * 2}]}]")
		p.start()
		check(t, p.Wait(patience))
		writer, err := dbtest.Spawn(src.Pgbench("--no-vacuum", "--client=2", "--rate=100", "--time=600"), filepath.Join(t.TempDir(), "log"))
		check(t, err)
		t.Cleanup(writer.Kill)
		eventually(t, "pgbench's changes show", func() bool { return p.changes() > 100 })
		p.command(0, "verify")

		dst.Exec(t, "INSERT INTO pgbench_accounts (aid) VALUES (-1)")
		requireLines(t, p.command(1, "verify", "pgbench_accounts"), "1 difference in", "aid=-1: only on the target")
		if writer.Ended() {
			t.Fatalf("pgbench ended early:\n%s", writer.Log())
		}
	})
}

func TestAuditMendsAMaskedTableFromPostgres(t *testing.T) {
	t.Parallel()
	dbtest.EachPostgresPair(t, func(t *testing.T, src *dbtest.PostgresSource, dst *dbtest.Target) {
		src.Exec(t, "CREATE TABLE users (mail text PRIMARY KEY, v int); INSERT INTO users VALUES ('secret', 1)")
		p := followPostgres(t, src, dst)
		p.configure(`
mask_key: sixteen or more characters
verify: {rows_per_second: 1000, every: 500ms}
tables: [{match: public.users, mask: [{column: mail, with: hash}]}]`)
		p.start()
		check(t, p.Wait(patience))
		dst.Exec(t, "UPDATE users SET v = 2")
		eventually(t, "the row is mended", func() bool { return dst.Value(t, "SELECT v FROM users") == "1" })
		if log := p.Log(); strings.Contains(log, "secret") || strings.Contains(log, "could not be verified") {
			t.Error("the log shows a masked value, or a failure")
		}
	})
}
