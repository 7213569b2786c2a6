package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

// pgAudit finds whether all of pgbench's tables are live, and whether their sums agree, in one snapshot.
const pgAudit = `SELECT (SELECT count(*) = 4 FROM plumline.tables WHERE state = 'live'),
	(SELECT sum(abalance) FROM pgbench_accounts), (SELECT sum(tbalance) FROM pgbench_tellers),
	(SELECT sum(bbalance) FROM pgbench_branches), (SELECT coalesce(sum(delta), 0) FROM pgbench_history)`

// Pgbench is a bank: each of its transactions adds one amount to an account, a teller, a branch and a
// history without a key. A torn, lost or doubled transaction upsets one of the four sums.
func TestPgbenchWithKills(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		runTool(t, p.src.Pgbench("--initialize", "--quiet"))
		p.src.Exec(t, `ALTER TABLE pgbench_history REPLICA IDENTITY FULL; ALTER TABLE pgbench_tellers ADD note text;
			UPDATE pgbench_tellers SET note = `+toasted+`; DELETE FROM pgbench_accounts WHERE aid > 20000`)
		p.src.Exec(t, "VACUUM ANALYZE pgbench_accounts")
		script := filepath.Join(t.TempDir(), "transfer.sql")
		check(t, os.WriteFile(script, []byte(`\set aid random(1, 20000)
\set tid random(1, 10)
\set delta random(-3, 3)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
UPDATE pgbench_branches SET bbalance = bbalance + :delta;
INSERT INTO pgbench_history (tid, delta) VALUES (:tid, :delta);
END;
`), 0o600))
		bench, err := dbtest.Spawn(p.src.Pgbench("--no-vacuum", "--client=3", "--rate=200", "--time=3600", "--file="+script), script+".log")
		check(t, err)
		defer bench.Kill()

		var audits atomic.Int64
		ctx, cancel := context.WithCancel(t.Context())
		var auditor sync.WaitGroup
		defer auditor.Wait()
		defer cancel()
		reader := p.dst.Conn(t)
		if p.dst.Server.IsGreenplum() {
			check(t, reader.Run("SET optimizer = off"))
		}
		auditor.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				// A read fails while some table is missing.
				if rows, err := reader.Rows(pgAudit); err == nil && rows[0][0] == "t" {
					if sums := rows[0][1:]; strings.Join(sums[1:], " ") != strings.Join(sums[:3], " ") {
						t.Errorf("a reader saw the sums %v", sums)
					}
					audits.Add(1)
				}
			}
		})
		audit := func() {
			before := audits.Load()
			eventually(t, "a reader finds all tables live", func() bool { return audits.Load() > before+2 && p.changes() > 0 })
		}

		p.Flags = append(p.Flags, "--chunk-size", "200KiB")
		p.start()
		eventually(t, "some chunks are loaded", func() bool {
			accounts, _ := p.status().Table("public.pgbench_accounts")
			return accounts.RowsCopied > 5000
		})
		for round := range 4 {
			p.kill()
			p.start()
			audit()
			if round == 1 {
				p.command(0, "resync", "pgbench_history", "pgbench_tellers", "pgbench_accounts")
			}
		}
		if bench.Ended() {
			t.Fatalf("pgbench has failed:\n%s", bench.Log())
		}
		bench.Kill()
		eventually(t, "pgbench's sessions have ended", func() bool {
			return p.src.Value(t, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pgbench'") == "0"
		})
		p.requireEqual()
		p.requireCopiesAtMost(2)
	})
}

// Chunks from two views would double or lose the rows that moved between them.
func TestPgKeylessCopyStartsOverAfterAKill(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		p.src.Exec(t, `CREATE TABLE a AS SELECT i % 100 AS n FROM generate_series(1, 20000) i; ALTER TABLE a REPLICA IDENTITY FULL;
			CREATE TABLE bare AS TABLE a`)
		p.configure("snapshot: {chunk_size: 64KiB, readers: 1, rows_per_second: 10000}")
		p.start()
		eventually(t, "some chunks are loaded", func() bool {
			a, _ := p.status().Table("public.a")
			return a.RowsCopied > 6000
		})
		p.src.Exec(t, "UPDATE a SET n = -n WHERE n < 10")
		p.kill()
		p.configure("snapshot: {chunk_size: 64KiB, rows_per_second: 40000}")
		p.start()
		for range 20 {
			p.src.Exec(t, "UPDATE a SET n = n + 1 WHERE ctid IN (SELECT ctid FROM a ORDER BY random() LIMIT 20)")
		}
		p.requireEqual()
		if a := p.table("a"); a.Copies != 1 || a.RowsCopied != 20000 {
			t.Errorf("a has had %d copies, the last of %d rows", a.Copies, a.RowsCopied)
		}
	})
}
