package e2e_test

import (
	"fmt"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

const paddedRows, paddedRowSize = 8192, 1000

func createPaddedTable(t *testing.T, src *dbtest.Source) {
	t.Helper()
	src.Exec(t, fmt.Sprintf("CREATE TABLE padded (id INT PRIMARY KEY, v INT, pad TEXT); INSERT INTO padded VALUES (1, 1, REPEAT('x', %d))", paddedRowSize))
	for n := 1; n < paddedRows; n *= 2 {
		src.Exec(t, fmt.Sprintf("INSERT INTO padded SELECT id + %d, v, pad FROM padded", n))
	}
	src.Exec(t, "ANALYZE TABLE padded; FLUSH BINARY LOGS")
}

func TestSnapshotResumesAnUnfinishedLoad(t *testing.T) {
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		// The source is private so that no one else's binlog counts among the bytes read.
		src, dst := dbtest.PrivateSource(t, source, dbtest.Options{}), dbtest.SharedTarget(t, target, dbtest.Options{})
		createPaddedTable(t, src)
		const size = paddedRows * paddedRowSize
		p := newPipeline(t, src, dst, "--chunk-size", "64KiB")
		gate := p.gateSource(size * 3 / 4)
		check(t, p.Spawn("snapshot"))
		gate.awaitShut(t, p)
		p.kill()
		before := gate.open()

		src.Exec(t, "UPDATE padded SET v = 2 WHERE id % 500 = 1; DELETE FROM padded WHERE id % 500 = 2")
		p.snapshot()
		p.requireEqual()
		if read := gate.open() - before; read >= size {
			t.Errorf("the second run read %d bytes of a table of %d, so it began again", read, size)
		}
	})
}

func TestSnapshotRefreshesInOneStep(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		createPaddedTable(t, src)
		src.Exec(t, twoRows)
		p := newPipeline(t, src, dst, "--chunk-size", "256KiB")
		p.snapshot()
		p.requireEqual()
		dst.Exec(t, fmt.Sprintf("CREATE VIEW public.totals AS SELECT (SELECT sum(v) FROM %[1]s.padded) || ' ' || (SELECT count(*) FROM %[1]s.a) AS totals", src.Name))
		const read = "SELECT totals FROM public.totals"
		before, after := fmt.Sprint(paddedRows, 2), fmt.Sprint(paddedRows/2*3, 1)

		analyst := dst.Conn(t)
		check(t, analyst.Run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM pg_class"))
		src.Exec(t, "DELETE FROM padded WHERE id % 2 = 0; UPDATE padded SET v = 3; DELETE FROM a WHERE id = 1")
		check(t, p.Spawn("snapshot"))
		eventually(t, "the refresh ends", func() bool {
			if got := dst.Value(t, read); got != before && got != after {
				t.Fatalf("a reader saw %q, which is neither %q nor %q", got, before, after)
			}
			return !p.Running()
		})
		if code := p.exit(); code != 0 {
			t.Fatalf("snapshot exited with %d", code)
		}
		p.requireEqual()
		if got := dst.Value(t, read); got != after {
			t.Errorf("the view shows %q, want %q", got, after)
		}
		if rows, err := analyst.Rows(read); err != nil || rows[0][0] != before {
			t.Errorf("a transaction from before the refresh saw %q (error: %v), want %q", rows, err, before)
		}
	})
}

func TestSnapshotNeedsNoBinlog(t *testing.T) {
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		src, dst := dbtest.SharedSource(t, source, dbtest.Options{NoBinlog: true}), dbtest.SharedTarget(t, target, dbtest.Options{})
		src.Exec(t, twoRows+"; CREATE TABLE keyless SELECT v FROM a")
		p := newPipeline(t, src, dst)
		p.snapshot()
		p.requireEqual()
	})
}

func TestRunFollowsOnFromASnapshot(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, twoRows)
		p := newPipeline(t, src, dst)
		p.snapshot()
		src.Exec(t, "INSERT INTO a VALUES (3, 'three')")
		p.start()
		p.requireEqual()
		p.requireCopiesAtMost(1)
	})
}
