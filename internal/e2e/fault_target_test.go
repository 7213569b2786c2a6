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

func TestATargetNodeCrashesWithinALoadAndAMerge(t *testing.T) {
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		// The source is private so that no one else's binlog counts among the bytes read.
		server, cluster := dbtest.PrivateSource(t, source, dbtest.Options{}).Server, dbtest.PrivateTarget(t, target, dbtest.Options{}).Server
		nodes := map[string]*dbtest.Node{"coordinator": cluster.Coordinator}
		if len(cluster.Segments) > 0 {
			nodes["segment"] = cluster.Segments[0]
		}
		for name, node := range nodes {
			t.Run(name, func(t *testing.T) {
				src, dst := server.NewSource(t), cluster.NewTarget(t)
				src.Exec(t, keyedAndKeyless)
				createPaddedTable(t, src)
				p := newPipeline(t, src, dst)
				gate := p.gateSource(paddedRows * paddedRowSize * 3 / 4)
				p.start()
				gate.awaitShut(t, p)
				p.crashNode(node)
				gate.open()
				p.requireEqual()

				// A batch writes its position last, so its rows are merged when it waits for this lock.
				blocker := dst.Conn(t)
				check(t, blocker.Run("BEGIN; LOCK plumline.pipelines IN EXCLUSIVE MODE"))
				src.Exec(t, changeBoth+"; UPDATE padded SET v = 2")
				p.awaitBlockedOn("plumline.pipelines")
				node.Kill()
				blocker.Close()
				check(t, node.Restart())
				p.awaitTarget()
				p.requireEqual()
				p.requireCopiesAtMost(1)
			})
		}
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
