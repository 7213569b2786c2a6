package e2e_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestATargetRestoredFromABackupCatchesUp(t *testing.T) {
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		src, dst := dbtest.SharedSource(t, source, quiet), dbtest.PrivateTarget(t, target, dbtest.Options{})
		admin, err := dbtest.ConnectPostgres(dst.Server.AdminURL)
		check(t, err)
		defer admin.Close()
		// The backends of a daemon that has ended take a moment to leave the database.
		administer := func(format string) {
			t.Helper()
			dst.Disconnect()
			eventually(t, format, func() bool { return admin.Run(fmt.Sprintf(format, dst.Name, dst.User)) == nil })
		}
		src.Exec(t, keyedAndKeyless)
		p := newPipeline(t, src, dst)
		p.snapshot()
		administer("CREATE DATABASE backup TEMPLATE %[1]s")

		p.start()
		src.Exec(t, changeBoth+"; ALTER TABLE a ADD added INT DEFAULT 7; CREATE TABLE b (id INT PRIMARY KEY); INSERT INTO b VALUES (1);"+changeBoth)
		p.requireEqual()
		p.stop()
		administer("DROP DATABASE %[1]s")
		administer("ALTER DATABASE backup RENAME TO %[1]s")
		administer("GRANT CREATE ON DATABASE %s TO %s")

		src.Exec(t, changeBoth)
		p.start()
		p.requireEqual()
		p.awaitMention("as after a restore")
		p.requireCopiesAtMost(1)
	})
}

func TestAFullDiskIsWaitedOut(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless)
		p := newPipeline(t, src, dst)
		p.start()
		p.requireEqual()
		free := fillDisk(t, dst, src.Name+".journal")
		src.Exec(t, changeBoth)
		p.awaitMention("No space left on device")
		p.shows("SELECT v FROM "+src.Name+".a WHERE id = 1", "one")
		free()
		p.requireEqual()
		p.requireCopiesAtMost(1)
	})
}

func TestACommitWhoseAnswerIsLostLandsOnce(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless)
		p := newPipeline(t, src, dst)
		network := p.proxyTarget()
		p.start()
		p.requireEqual()
		// The late COMMIT arrives when the daemon is connected again.
		for _, delay := range []time.Duration{0, time.Second} {
			sprung := network.loseCommitAnswer(delay)
			src.Exec(t, changeBoth)
			p.until("the commit is cut off", sprung)
			p.requireEqual()
		}
		p.requireCopiesAtMost(1)
	})
}

func TestATableDroppedByHandIsCopiedAgain(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless)
		p := newPipeline(t, src, dst)
		p.start()
		p.requireEqual()
		dst.Exec(t, "DROP TABLE "+src.Name+".journal")
		src.Exec(t, changeBoth)
		p.requireEqual()
		if copies := p.table("a").Copies; copies != 1 {
			t.Errorf("the other table was copied %d times", copies)
		}

		t.Log("at a start, a table is missed even if it never changes")
		p.stop()
		dst.Exec(t, "DROP TABLE "+src.Name+".a")
		p.start()
		p.requireEqual()
	})
}
