package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestAPurgedBinlogHasTablesCopiedAgain(t *testing.T) {
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless+"; CREATE TABLE gone (id INT PRIMARY KEY)")
		p := newPipeline(t, src, dst)
		p.start()
		p.requireEqual()
		p.stop()
		src.Exec(t, changeBoth+"; ALTER TABLE a ADD unseen INT; DROP TABLE gone; CREATE TABLE fresh (id INT PRIMARY KEY)")
		purgeBinlog(t, src)
		p.start()
		p.requireEqual()
		p.awaitMention("binlog that comes next is gone")
		if copies := p.table("a").Copies; copies != 2 {
			t.Errorf("the table was copied %d times, want 2", copies)
		}
	})
}

func TestAnIdleSelectionOutlivesThePurgeOfABusyServer(t *testing.T) {
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless)
		p := newPipeline(t, src, dst)
		p.start()
		p.requireEqual()

		busy := src.Server.NewSource(t)
		busy.Exec(t, keyedAndKeyless+";"+changeBoth+"; FLUSH BINARY LOGS;"+changeBoth)
		files := src.Query(t, "SHOW BINARY LOGS")
		newest := files[len(files)-1][0]
		p.until("the target's record is in the newest file", func() bool {
			return strings.Contains(dst.Value(t, "SELECT position FROM plumline.pipelines"), newest)
		})
		p.kill()
		purgeBinlogTo(t, src, newest)
		src.Exec(t, changeBoth)
		p.start()
		p.requireEqual()
		p.requireCopiesAtMost(1)
	})
}

// The daemon raises net_write_timeout for itself, so the test ends the connection in the server's stead.
func TestASlowReaderIsDroppedWithinATransaction(t *testing.T) {
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, "SET GLOBAL net_write_timeout = 1; CREATE TABLE journal (id INT, v INT, pad TEXT)")
		createPaddedTable(t, src)
		p := newPipeline(t, src, dst)
		p.configure("tables: [{match: '*.padded', skip: true}]")
		p.only = []string{"journal"}
		gate := p.gateSource(paddedRows * paddedRowSize / 2)
		p.start()
		p.requireEqual()

		src.Exec(t, "INSERT INTO journal SELECT * FROM padded")
		gate.awaitShut(t, p)
		for _, row := range src.Query(t, "SELECT id FROM information_schema.PROCESSLIST WHERE command LIKE 'Binlog Dump%'") {
			_ = src.Run("KILL " + row[0])
		}
		gate.open()
		src.Exec(t, "DELETE FROM journal WHERE id = 1")
		p.requireEqual()
		p.requireCopiesAtMost(1)
	})
}

// A restarted server hands out the old connection IDs again, and an account may kill any of its own.
func TestNoOtherConnectionIsKilledAfterARestart(t *testing.T) {
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless)
		p := newPipeline(t, src, dst)
		network := p.proxySource()
		p.start()
		p.requireEqual()
		var highest uint32
		_, _ = fmt.Sscan(src.Value(t, "SELECT MAX(id) FROM information_schema.PROCESSLIST"), &highest)

		network.stall(true)
		src.Server.Kill()
		check(t, src.Server.Restart())
		var others []*client.Conn
		for len(others) == 0 || others[len(others)-1].GetConnectionID() < highest {
			conn, err := client.Connect(src.Server.Socket(), src.User, src.Password, src.Name)
			check(t, err)
			defer conn.Close()
			others = append(others, conn)
		}
		network.stall(false)
		src.Exec(t, changeBoth)
		p.requireEqual()
		p.stop()
		for _, conn := range others {
			check(t, conn.Ping())
		}
	})
}

// With no replica to answer, semi-synchronous replication holds a commit that is logged but that no
// SELECT sees. A copy made meanwhile would lack it, and the stream would start after it.
func TestACommitHeldBySemiSyncIsNotLost(t *testing.T) {
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless)
		role := "master"
		if src.Server.IsMariaDB() {
			src.Exec(t, "SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC")
		} else {
			if src.Server.AtLeast("8.0.26") {
				role = "source"
			}
			if err := src.Run(fmt.Sprintf("INSTALL PLUGIN rpl_semi_sync_%s SONAME 'semisync_%[1]s.so'", role)); err != nil {
				t.Skip(err)
			}
		}
		src.Exec(t, fmt.Sprintf("SET GLOBAL rpl_semi_sync_%s_timeout = 600000, GLOBAL rpl_semi_sync_%[1]s_enabled = 1", role))
		release := func() { src.Exec(t, fmt.Sprintf("SET GLOBAL rpl_semi_sync_%s_enabled = 0", role)) }
		defer release()
		writer, written := src.Conn(t), make(chan error, 1)
		go func() { written <- writer.Run(changeBoth) }()
		eventually(t, "the commit is held", func() bool {
			return src.Value(t, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE state LIKE 'Waiting for semi-sync ACK%'") != "0"
		})

		p := newPipeline(t, src, dst)
		p.start()
		// Whatever its outcome, this is the daemon's chance to copy too early.
		_ = p.Command("wait", "--timeout", "1s").Run()
		release()
		check(t, <-written)
		p.requireEqual()
	})
}
