package e2e_test

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestPtOnlineSchemaChange(t *testing.T) {
	needTool(t, "pt-online-schema-change")
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		createPaddedTable(t, src)
		p := newPipeline(t, src, dst)
		p.start()
		p.requireEqual()

		alterWhileWriting(t, src, "ADD w INT NOT NULL DEFAULT 9 AFTER id, MODIFY v BIGINT")
		src.Exec(t, "INSERT INTO padded (id, w, v) VALUES (-1, 8, 1 << 40)")
		p.requireEqual()
		p.requireCopiesAtMost(1)

		// The tool drops the rows that break a new unique key, and the binlog has no delete for them.
		src.Exec(t, "UPDATE padded SET w = id % 100")
		runTool(t, ptOnlineSchemaChange(src, "ADD UNIQUE KEY (w)"))
		if rows := src.Value(t, "SELECT COUNT(*) FROM padded"); rows != "101" {
			t.Fatalf("the source has %s rows after the unique key was added", rows)
		}
		p.requireEqual()
	})
}

func ptOnlineSchemaChange(src *dbtest.Source, alter string) *exec.Cmd {
	s := src.Server
	return exec.Command("pt-online-schema-change", "--execute", "--alter", alter, "--chunk-size=500",
		"--no-version-check", "--recursion-method=none", "--no-check-unique-key-change", "--max-load=Threads_running=500", "--critical-load=Threads_running=500",
		fmt.Sprintf("S=%s,u=%s,p=%s,D=%s,t=padded", s.Socket(), s.AdminUser, s.AdminPassword, src.Name))
}

func alterWhileWriting(t *testing.T, src *dbtest.Source, alter string) {
	t.Helper()
	tool := ptOnlineSchemaChange(src, alter)
	var out []byte
	var failure error
	done := make(chan struct{})
	go func() {
		defer close(done)
		out, failure = tool.CombinedOutput()
	}()
	id := 0
	eventually(t, "pt-online-schema-change ends", func() bool {
		id += 37
		if err := src.Run(fmt.Sprintf("UPDATE padded SET v = v + 1 WHERE id = %d", id%paddedRows)); err != nil && errorCode(err) != mysql.ER_LOCK_DEADLOCK {
			t.Error(err)
		}
		select {
		case <-done:
			return true
		default:
			return false
		}
	})
	if failure != nil {
		t.Fatalf("pt-online-schema-change: %v\n%s", failure, out)
	}
}
