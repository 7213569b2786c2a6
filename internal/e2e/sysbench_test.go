package e2e_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

func TestKilledUnderSysbenchEndsEqual(t *testing.T) {
	needTool(t, "sysbench")
	const tables, rows, rowSize = 2, 20000, 190
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		for _, gtid := range []bool{false, true} {
			if source.IsMariaDB() && !gtid {
				continue // it cannot turn them off
			}
			t.Run(fmt.Sprint("gtid=", gtid), func(t *testing.T) {
				src, dst := dbtest.PrivateSource(t, source, dbtest.Options{GTID: gtid}), dbtest.SharedTarget(t, target, dbtest.Options{})
				runTool(t, e2e.Sysbench(src, tables, rows, "prepare"))
				// Replaying a keyed row twice leaves no trace; replaying a row of this table does.
				src.Exec(t, `CREATE TABLE trail (id INT);
					CREATE TRIGGER keep_trail AFTER DELETE ON sbtest1 FOR EACH ROW INSERT INTO trail VALUES (OLD.id);
					FLUSH BINARY LOGS`)
				p := newPipeline(t, src, dst, "--chunk-size", "128KiB")
				gate := p.gateSource(tables * rows * rowSize / 2)
				writer, err := dbtest.Spawn(e2e.Sysbench(src, tables, rows, "--threads=2", "--rate=150", "--time=0", "run"), filepath.Join(t.TempDir(), "log"))
				check(t, err)
				t.Cleanup(writer.Kill)
				awaitWrites := func(done func() bool) {
					t.Helper()
					eventually(t, "sysbench's changes show", func() bool { return writer.Ended() || done() })
					if writer.Ended() {
						t.Fatalf("sysbench ended early:\n%s", writer.Log())
					}
				}
				awaitWrites(func() bool { return src.Value(t, "SELECT COUNT(*) FROM trail") != "0" })

				p.start()
				gate.awaitShut(t, p)
				if state := p.status().State; state == "streaming" {
					t.Fatalf("the state is %s with half of the rows read", state)
				}
				p.kill()
				gate.open()

				for range 3 {
					p.start()
					check(t, p.Wait(patience))
					before := p.changes()
					awaitWrites(func() bool { return p.changes() > before+200 })
					p.kill()
				}

				writer.Kill()
				eventually(t, "sysbench's last commits are done", func() bool {
					return src.Value(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'admin' AND id <> CONNECTION_ID()") == "0"
				})
				p.start()
				p.requireEqual()
				if got := p.status().Position.GTID; gtid && got == "" {
					t.Error("the position has no GTID")
				}
				p.stop()
			})
		}
	})
}
