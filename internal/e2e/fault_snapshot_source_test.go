package e2e_test

import (
	"fmt"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestSnapshotFromAReplicaThatLags(t *testing.T) {
	eachPrimary(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless)
		createPaddedTable(t, src)
		r, p := startReplica(t, src), newPipeline(t, src, dst)
		r.replication("STOP")
		src.Exec(t, "UPDATE padded SET v = 2 WHERE id % 500 = 1;"+changeBoth+"; FLUSH BINARY LOGS")
		sentByReplica := func() (n int) {
			rows, err := r.conn.Rows("SHOW GLOBAL STATUS LIKE 'Bytes_sent'")
			check(t, err)
			_, _ = fmt.Sscan(rows[0][1], &n)
			return n
		}
		p.configure(fmt.Sprintf("snapshot: {source: %q}", r.url))
		p.start()
		p.awaitLeading()
		// Any time will do: this is the daemon's chance to copy rows that are too old.
		p.command(1, "wait", "--timeout", "1s")

		before := sentByReplica()
		r.replication("START")
		src.Exec(t, changeBoth)
		p.requireEqual()
		if sent := sentByReplica() - before; sent < paddedRows*paddedRowSize {
			t.Errorf("the replica sent %d bytes, which is less than the table", sent)
		}

		r.Kill()
		src.Exec(t, changeBoth)
		p.requireEqual()
	})
}
