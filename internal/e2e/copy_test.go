package e2e_test

import (
	"fmt"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// TestChangesDuringACopy makes each kind of change while half of the table has been read.
func TestChangesDuringACopy(t *testing.T) {
	t.Parallel()
	const (
		parents = "CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent SELECT DISTINCT id % 50 FROM padded; UPDATE padded SET v = id % 50;"
		refers  = "ALTER TABLE padded ADD FOREIGN KEY (v) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE"
		moves   = "DELETE FROM parent WHERE id IN (3, 4); INSERT INTO parent VALUES (3); UPDATE parent SET id = 100 - id WHERE id > 40; UPDATE parent SET id = -1 WHERE id = 30"
	)
	for name, c := range map[string]struct{ before, during string }{
		"keys move":        {"DO 0", "UPDATE padded SET id = -id WHERE id % 7 = 0; UPDATE padded SET id = id + 100000 WHERE id % 11 = 0"},
		"partial images":   {"DO 0", "SET binlog_row_image = MINIMAL; UPDATE padded SET v = v + 1 WHERE id % 9 = 0; UPDATE padded SET id = -id WHERE id % 13 = 0"},
		"no key":           {"ALTER TABLE padded DROP PRIMARY KEY", "INSERT INTO padded SELECT * FROM padded WHERE id % 99 = 0; DELETE FROM padded WHERE id % 33 = 0 LIMIT 200"},
		"cascades":         {parents + refers, moves},
		"cascades on keys": {parents + "ALTER TABLE padded DROP PRIMARY KEY, ADD PRIMARY KEY (v, id);" + refers, moves},
		"cascades, no key": {parents + "ALTER TABLE padded DROP PRIMARY KEY;" + refers, moves},
		"cascades in itself": {"UPDATE padded SET v = NULLIF(id DIV 4, 0); ALTER TABLE padded ADD FOREIGN KEY (v) REFERENCES padded (id) ON DELETE CASCADE",
			"DELETE FROM padded WHERE id IN (5, 31)"},
	} {
		t.Run(name, func(t *testing.T) {
			eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
				// The source is private so that no one else's binlog counts among the bytes read.
				src := dbtest.PrivateSource(t, source, dbtest.Options{})
				createPaddedTable(t, src)
				src.Exec(t, c.before)
				p := newPipeline(t, src, dbtest.SharedTarget(t, target, dbtest.Options{}), "--chunk-size", "64KiB")
				gate := p.gateSource(paddedRows * paddedRowSize / 2)
				p.start()
				gate.awaitShut(t, p)
				src.Exec(t, c.during)
				gate.open()
				p.requireEqual()
				p.requireCopiesAtMost(1)
			})
		})
	}
}

func TestLargeRowsFillPartialImagesInBoundedSteps(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		sql := "CREATE TABLE big (id INT PRIMARY KEY, v INT, body LONGBLOB)"
		for id := range 24 {
			sql += fmt.Sprintf("; INSERT INTO big VALUES (%d, 0, REPEAT(LPAD(%[1]d, 32, 'x'), 32768))", id)
		}
		p := running(t, src, dst, "SET sql_log_bin = 0; "+sql+"; SET sql_log_bin = 1", "")
		src.Exec(t, "SET binlog_row_image = MINIMAL; UPDATE big SET id = id + 1, v = id ORDER BY id DESC")
		p.requireEqual()
		p.requireCopiesAtMost(1)
	})
}
