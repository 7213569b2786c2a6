package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// TestUpgrade hands a pipeline over from the binary in PLUMLINE_TEST_PREVIOUS, in the middle of a copy.
func TestUpgrade(t *testing.T) {
	previous := os.Getenv("PLUMLINE_TEST_PREVIOUS")
	if previous == "" {
		t.Skip("PLUMLINE_TEST_PREVIOUS names no earlier release")
	}
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, `CREATE TABLE a (id INT PRIMARY KEY, Word VARCHAR(9), at DATETIME); CREATE TABLE keyless (n INT, at TIMESTAMP(3) NULL); CREATE TABLE gone (id INT);
CREATE TABLE child (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE);
INSERT INTO a VALUES (1, 'x', NOW()), (2, 'y', NULL); INSERT INTO child VALUES (1, 1), (2, 2); INSERT INTO keyless VALUES (1, NOW()), (1, NOW())`)
		p := newPipeline(t, src, dst, "--chunk-size", "1B")
		present := p.Binary
		p.Binary = previous
		p.configure("snapshot: {rows_per_second: 10}")
		p.start()
		p.wait()
		p.does("DROP TABLE gone; CREATE TABLE slow (id INT PRIMARY KEY, n INT); INSERT INTO slow SELECT a.id * 8 + b.id * 4 + c.id * 2 + d.id, 0 FROM a, a b, a c, a d")
		p.command(0, "resync", "slow")
		p.until("some chunks are copied", func() bool { return p.table("slow").RowsCopied > 4 })
		src.Exec(t, "UPDATE slow SET n = 1")
		p.stop()

		p.Binary = present
		p.start()
		p.does("DELETE FROM a WHERE id = 1; DELETE FROM keyless LIMIT 1; ALTER TABLE a ADD n INT DEFAULT 3")
		p.requireEqual()
		p.requireCopiesAtMost(1)
		if log := p.Log(); strings.Contains(log, "ERROR") {
			t.Errorf("the log has an error:\n%s", log)
		}
	})
}
