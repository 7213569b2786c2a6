package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

func onGreenplum(t *testing.T, fn func(t *testing.T, source, target dbtest.Build)) {
	t.Helper()
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		if !target.IsGreenplum() {
			t.Skip("needs Greenplum")
		}
		fn(t, source, target)
	})
}

func TestLayoutsFollowTheRules(t *testing.T) {
	onGreenplum(t, func(t *testing.T, source, target dbtest.Build) {
		src, dst := dbtest.SharedSource(t, source, quiet), dbtest.SharedTarget(t, target, dbtest.Options{})
		dst.KeysOptional = true
		var sql, changes string
		for _, name := range []string{"plain", "small", "spread", "facts"} {
			sql += fmt.Sprintf("CREATE TABLE %s (id INT PRIMARY KEY, shop INT, day DATE); INSERT INTO %[1]s VALUES (1, 1, '2024-01-05'), (2, 2, '2024-02-05');", name)
			changes += fmt.Sprintf("UPDATE %s SET shop = 9, day = '2024-03-05' WHERE id = 1; ALTER TABLE %[1]s MODIFY shop BIGINT, MODIFY id BIGINT; DELETE FROM %[1]s WHERE id = 2;", name)
		}
		p := running(t, src, dst, sql+"DO 0", `tables:
  - {match: '*.small', distribution: replicated}
  - {match: '*.spread', distributed_by: [shop], storage: row}
  - {match: '*.facts', distribution: random, storage: column, compression: zlib, partition_by: day, partition_every: month}`)
		const layouts = `SELECT relname, policytype, distkey, relstorage FROM pg_class JOIN gp_distribution_policy ON localoid = pg_class.oid
			WHERE relname IN ('plain', 'small', 'spread', 'facts') ORDER BY 1`
		const want = "facts|p||c; plain|p|1|h; small|r||h; spread|p|2|a"
		p.shows(layouts, want)
		src.Exec(t, changes+"INSERT INTO facts VALUES (3, 3, '2024-03-06')")
		p.requireEqual()
		p.shows(layouts, want)
		p.requireCopiesAtMost(1)
		p.comesToShow("SELECT count(*) FROM pg_inherits WHERE inhparent = 'facts'::regclass", "4")
		// A partition made after a column was dropped numbers its columns otherwise than its table.
		src.Exec(t, "ALTER TABLE facts DROP shop, ADD note TEXT; INSERT INTO facts VALUES (4, '2024-04-01', 'first')")
		p.comesToShow("SELECT count(*) FROM pg_inherits WHERE inhparent = 'facts'::regclass", "5")
		src.Exec(t, "INSERT INTO facts VALUES (5, '2024-04-02', 'second'), (6, '2024-01-02', NULL)")
		p.requireEqual()

		p.stop()
		p.configure("layout: {storage: column}")
		p.start()
		p.requireEqual()
		p.shows(layouts, "facts|p|1|c; plain|p|1|c; small|p|1|c; spread|p|1|c")
	})
}

func TestReadersNeverDeadlockWithTheDaemon(t *testing.T) {
	t.Parallel()
	for _, detector := range []string{"off", "on"} {
		t.Run("global detector "+detector, func(t *testing.T) {
			eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
				var options dbtest.Options
				if detector == "on" {
					if options.Settings = []string{"gp_enable_global_deadlock_detector=on"}; !target.IsGreenplum() {
						t.Skip("needs Greenplum")
					}
				}
				src, dst := dbtest.SharedSource(t, source, quiet), dbtest.SharedTarget(t, target, options)
				p := running(t, src, dst, "CREATE TABLE a (id INT PRIMARY KEY, v INT); INSERT INTO a VALUES (1, 0), (2, 0); CREATE TABLE b LIKE a", "")
				var (
					readers sync.WaitGroup
					done    atomic.Bool
				)
				for i, order := range [][2]string{{"a", "b"}, {"b", "a"}} {
					conn, dice := dst.Conn(t), rand.New(rand.NewPCG(1, uint64(i)))
					readers.Go(func() {
						for !done.Load() {
							err := conn.Run(fmt.Sprintf("SELECT count(*) FROM %s.%s; SELECT pg_sleep(0.3); SELECT count(*) FROM %[1]s.%[3]s", src.Name, order[0], order[1]))
							if err != nil {
								t.Errorf("a reader failed: %v", err)
								return
							}
							time.Sleep(time.Duration(dice.IntN(600)) * time.Millisecond)
						}
					})
				}
				defer readers.Wait()
				defer done.Store(true)
				for i := range 3 {
					src.Exec(t, fmt.Sprintf(`REPLACE INTO a (id) VALUES (%d); REPLACE INTO b (id) VALUES (%[1]d); RENAME TABLE a TO c, b TO a, c TO b;
						UPDATE b SET v = id; ALTER TABLE a ADD c%[1]d INT DEFAULT 1; UPDATE a SET v = 1`, i))
					p.wait()
					p.command(0, "resync", "a", "b")
				}
				p.requireEqual()
				if log := p.Log(); strings.Contains(log, "deadlock") {
					t.Errorf("the daemon met a deadlock:\n%s", log)
				}
			})
		})
	}
}

// TestSteadyStreamingLeavesNothingBehind plays 1,500 batches, or as many as PLUMLINE_TEST_BATCHES says.
func TestSteadyStreamingLeavesNothingBehind(t *testing.T) {
	batches := 1500
	if text := os.Getenv("PLUMLINE_TEST_BATCHES"); text != "" {
		var err error
		batches, err = strconv.Atoi(text)
		check(t, err)
	}
	onGreenplum(t, func(t *testing.T, source, target dbtest.Build) {
		// Other databases' transactions would keep dead rows alive.
		src, dst := dbtest.SharedSource(t, source, quiet), dbtest.PrivateTarget(t, target, dbtest.Options{})
		createPaddedTable(t, src)
		p := running(t, src, dst, "UPDATE padded SET pad = ''; CREATE TABLE keyless (v INT); INSERT INTO keyless VALUES (0)", "")
		size := func(condition string) int {
			n, err := strconv.Atoi(dst.Value(t,
				"SELECT (sum(pg_total_relation_size(c.oid)) / 1024)::bigint FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'r' AND "+condition))
			check(t, err)
			return n
		}
		const parts = 5
		var early [3]int
		for part := range parts {
			start := time.Now()
			for i := range batches / parts {
				src.Exec(t, fmt.Sprintf("BEGIN; UPDATE padded SET v = v + 1 WHERE id BETWEEN %d AND %[1]d + 19; UPDATE keyless SET v = v + 1; COMMIT", i*20%8000))
				p.wait()
			}
			each := time.Since(start) / time.Duration(batches/parts)
			sizes := [3]int{size("nspname = 'pg_catalog'"), size("nspname = 'plumline'"), size("nspname = '" + src.Name + "'")}
			t.Logf("after %d batches: %s a batch; KiB of catalog, bookkeeping and tables: %v", (part+1)*batches/parts, each, sizes)
			if part == 1 {
				early = sizes
			} else if part > 1 && (sizes[0] > early[0]+256 || sizes[1] > early[1]+512) {
				t.Errorf("the catalog and the bookkeeping grew from %v to %v KiB", early[:2], sizes[:2])
			}
		}
		p.requireEqual()
	})
}

func TestChangedTablesAreVacuumed(t *testing.T) {
	onGreenplum(t, func(t *testing.T, source, target dbtest.Build) {
		src, dst := dbtest.SharedSource(t, source, quiet), dbtest.SharedTarget(t, target, dbtest.Options{})
		createPaddedTable(t, src)
		p := running(t, src, dst, "UPDATE padded SET pad = ''", "")
		for i := range 8 {
			if i == 4 {
				p.kill()
				p.start()
			}
			src.Exec(t, "UPDATE padded SET v = v + 1")
			p.wait()
		}
		p.comesToShow("SELECT count(*) FROM pg_stat_last_operation WHERE objid = 'padded'::regclass AND staactionname = 'VACUUM'", "1")
	})
}
