package e2e_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestBoundedByManyTables(t *testing.T) {
	const fewConnections = 24
	tables := sizeFromEnv(t, "PLUMLINE_TEST_TABLES", 500)
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		// The target is private so that running it out of locks fails no other test.
		src, dst := dbtest.PrivateSource(t, source, dbtest.Options{}), dbtest.PrivateTarget(t, target, dbtest.Options{})
		each := func(format string) {
			for i := range tables {
				src.Exec(t, fmt.Sprintf(format, i))
			}
		}
		each("CREATE TABLE t%d (id INT PRIMARY KEY, v INT, note TEXT); INSERT INTO t%[1]d VALUES (1, 0, '')")
		p := newPipeline(t, src, dst)

		var toSource, toTarget int
		count := func(most *int, text string) {
			n, _ := strconv.Atoi(text)
			*most = max(*most, n)
		}
		catchUp := func(what string, began time.Time) {
			t.Helper()
			done := make(chan error, 1)
			go func() { done <- p.Wait(patience * time.Duration(1+tables/250)) }()
			for {
				count(&toSource, src.Value(t, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE user = '"+src.User+"'"))
				count(&toTarget, dst.Value(t, "SELECT count(*) FROM pg_stat_activity WHERE usename = '"+dst.User+"'"))
				select {
				case err := <-done:
					check(t, err)
					t.Logf("%d tables, %s: %s", tables, what, time.Since(began).Round(time.Millisecond))
					return
				case <-time.After(100 * time.Millisecond):
				}
			}
		}
		began := time.Now()
		p.start()
		catchUp("first load", began)
		p.requirePeakUnder(defaultMemoryMiB)
		p.stop()

		began = time.Now()
		p.start()
		catchUp("start-up", began)
		src.Exec(t, "UPDATE t0 SET note = 'alone'")
		catchUp("a batch that touches one", time.Now())
		src.Exec(t, "BEGIN")
		each("UPDATE t%d SET v = 1; INSERT INTO t%[1]d VALUES (2, 1, '')")
		src.Exec(t, "COMMIT")
		catchUp("a batch that touches all", time.Now())

		for i := range tables {
			p.shows(fmt.Sprintf("SELECT sum(id * v) FROM %s.t%d", src.Name, i), "3")
		}
		p.requireCopiesAtMost(1)
		p.requirePeakUnder(defaultMemoryMiB)
		t.Logf("at most %d connections to the source and %d to the target", toSource, toTarget)
		if max(toSource, toTarget) > fewConnections {
			t.Errorf("want at most %d connections to either", fewConnections)
		}
	})
}
