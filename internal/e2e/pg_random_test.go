package e2e_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// In these, $t is a table, $c and $d are columns, and $n is a number. The source refuses many, which is no matter.
var (
	pgWrites = []string{
		"INSERT INTO $t (id) SELECT i FROM generate_series($n, $n + 3) i WHERE NOT EXISTS (SELECT FROM $t WHERE id = i)",
		"UPDATE $t SET $c = '$n' WHERE id % 3 = $n % 3",
		"UPDATE $t SET body = " + toasted + " WHERE id % 5 = $n % 5",
		"UPDATE $t SET id = $n WHERE id = (SELECT min(id) FROM $t)",
		"DELETE FROM $t WHERE id % 11 = $n % 11",
	}
	pgAlterations = []string{
		"ALTER TABLE $t ADD $c integer DEFAULT $n", "ALTER TABLE $t ADD $c text", "ALTER TABLE $t ADD $c integer DEFAULT random() * 100",
		"ALTER TABLE $t ADD $c integer GENERATED ALWAYS AS (id + $n) STORED",
		"ALTER TABLE $t DROP $c", "ALTER TABLE $t DROP $c; ALTER TABLE $t ADD $c integer DEFAULT $n", "ALTER TABLE $t RENAME $c TO $d",
		"ALTER TABLE $t RENAME $c TO x; ALTER TABLE $t RENAME $d TO $c; ALTER TABLE $t RENAME x TO $d",
		"ALTER TABLE $t ALTER $c DROP DEFAULT, ALTER $c TYPE integer USING id + $n", "ALTER TABLE $t ALTER $c TYPE text", "ALTER TABLE $t ALTER $c SET STATISTICS $n",
		"TRUNCATE $t", "VACUUM FULL $t", "ANALYZE $t", "ALTER TABLE $t REPLICA IDENTITY FULL",
		"ALTER TABLE keyed RENAME TO x; ALTER TABLE keyless RENAME TO keyed; ALTER TABLE x RENAME TO keyless",
		"CREATE TABLE x (LIKE keyed INCLUDING ALL); ALTER TABLE x REPLICA IDENTITY FULL; INSERT INTO x (id) VALUES ($n); DROP TABLE keyed; ALTER TABLE x RENAME TO keyed",
		"TRUNCATE high", "DROP TABLE high", "CREATE TABLE high PARTITION OF parted FOR VALUES FROM (30) TO (100)",
		"ALTER TABLE parted DETACH PARTITION high; DELETE FROM high WHERE id % 2 = 0; ALTER TABLE parted ATTACH PARTITION high FOR VALUES FROM (30) TO (100)",
	}
)

// The catalog is at any distance ahead of the stream, since the daemon is down for some of the history.
func TestPgRandomHistory(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		seed := firstSeed(t)
		r := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...string) string { return from[r.IntN(len(from))] }
		var history []string
		defer func() {
			if t.Failed() {
				t.Logf("seed %d:\n%s", seed, strings.Join(history, "\n"))
			}
		}()
		p.src.Exec(t, `CREATE TABLE keyed (id integer PRIMARY KEY, body text, a integer, b integer);
			CREATE TABLE keyless (LIKE keyed); ALTER TABLE keyless REPLICA IDENTITY FULL;
			CREATE TABLE parted (LIKE keyed INCLUDING ALL) PARTITION BY RANGE (id);
			CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (30); CREATE TABLE high PARTITION OF parted FOR VALUES FROM (30) TO (100)`)
		p.configure("recopy: {per_day: 1000}")
		p.start()
		for range 12 {
			if r.IntN(3) == 0 {
				p.kill()
				history = append(history, "-- killed")
			}
			for range 25 {
				sql := pick(pgWrites...)
				if r.IntN(4) == 0 {
					sql = pick(pgAlterations...)
				}
				sql = strings.NewReplacer("$t", pick("keyed", "keyless", "parted"), "$c", pick("a", "b", "c"), "$d", pick("a", "b", "c"), "$n", strconv.Itoa(r.IntN(60))).Replace(sql)
				if p.src.Run(sql) == nil {
					history = append(history, sql+";")
				}
			}
			if p.down {
				p.start()
			}
			if r.IntN(3) > 0 {
				p.requireEqual()
				history = append(history, "-- equal")
			}
		}
		p.requireEqual()
	})
}
