package e2e_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestAPauseHoldsAtACommitAndEndsByItself(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, `CREATE TABLE a (id INT PRIMARY KEY, n INT); CREATE TABLE b LIKE a;
			INSERT INTO a VALUES (1, 0); INSERT INTO b VALUES (1, 0)`, "")
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var writer errgroup.Group
		conn := src.Conn(t)
		writer.Go(func() (err error) {
			for ; ctx.Err() == nil && err == nil; time.Sleep(2 * time.Millisecond) {
				err = conn.Run("BEGIN; UPDATE a SET n = n + 1; UPDATE b SET n = n + 1; COMMIT")
			}
			return err
		})
		p.until("changes flow", func() bool { return p.changes() > 0 })

		p.command(0, "pause", "--for", "1h")
		held := dst.Value(t, "SELECT n FROM a")
		p.until("the source is well ahead", func() bool {
			return p.gauges().Lag > 0.5 && src.Value(t, "SELECT n > 20 + "+held+" FROM a") == "1"
		})
		p.shows("SELECT a.n, b.n FROM a, b", held+"|"+held)
		p.awaitState("paused")
		p.command(1, "wait", "--timeout", "100ms")

		p.command(0, "pause", "--for", "300ms")
		p.awaitState("streaming")
		stop()
		check(t, writer.Wait())
		p.requireEqual()
	})
}

// reload replaces the settings, and waits for the daemon's answer in its log.
func (p *pipeline) reload(yaml, answer string) {
	p.t.Helper()
	before := len(p.Log())
	check(p.t, os.WriteFile(p.Config, []byte(yaml), 0o600))
	p.Process.Signal(syscall.SIGHUP)
	p.until("the log says "+answer, func() bool { return strings.Contains(p.Log()[before:], answer) })
}

func TestAReloadAddsAndRemovesTables(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		const skip = "tables: [{match: '*.%s', skip: true}]"
		p := running(t, src, dst, twoRows+`; CREATE TABLE old LIKE a; CREATE TABLE new LIKE a;
			INSERT INTO old SELECT * FROM a; INSERT INTO new SELECT * FROM a`, fmt.Sprintf(skip, "new"))
		const live = "SELECT target_table FROM plumline.tables WHERE state = 'live' ORDER BY 1"
		p.shows(live, "a; old")

		p.reload("tabels: []", "did you mean tables")
		p.reload("tables: [{match: '*.a', types: [{column: id, as: bytea}]}]", "settings are refused")
		src.Exec(t, "UPDATE old SET v = 'followed'")
		p.wait()
		p.shows(live, "a; old")
		dbtest.RequireEqual(t, src, dst, "a", "old")

		p.reload(fmt.Sprintf(skip, "old"), "reloading")
		p.await("new", "live")
		src.Exec(t, "UPDATE a SET v = 'x'; UPDATE new SET v = 'x'; UPDATE old SET v = 'x'")
		p.wait()
		p.shows(live, "a; new")
		p.shows("SELECT DISTINCT a.v, new.v, old.v FROM a, new, old", "x|x|followed")
		p.requireCopiesAtMost(1)

		p.reload("tables: []", "reloading")
		p.await("old", "live")
		p.requireEqual()
	})
}

func TestBackgroundVerificationRepairs(t *testing.T) {
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, twoRows+"; CREATE TABLE b LIKE a; INSERT INTO b SELECT * FROM a", "verify: {rows_per_second: 1000, every: 200ms}")
		dst.Exec(t, "UPDATE a SET v = 'edited' WHERE id = 1")
		src.Exec(t, "SET sql_log_bin = 0; INSERT INTO b VALUES (3, 'unlogged'); SET sql_log_bin = 1")
		p.until("both tables are copied again", func() bool { return p.table("a").Copies > 1 && p.table("b").Copies > 1 })
		p.awaitMention("verification found")
		p.requireEqual()
		p.until("both are verified again", func() bool {
			for _, table := range p.gauges().Tables {
				if table.Differences > 0 || table.Verified.Before(table.Ended) {
					return false
				}
			}
			return true
		})
		p.requireCopiesAtMost(2)
	})
}
