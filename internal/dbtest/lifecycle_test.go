package dbtest_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestPrivateSourceKeepsOptionsAndDataAcrossACrash(t *testing.T) {
	dbtest.EachSourceBuild(t, func(t *testing.T, b dbtest.Build) {
		src := dbtest.PrivateSource(t, b, dbtest.Options{GTID: true, TLS: true, TimeZone: "Asia/Tokyo", LowerCaseTableNames: true})
		src.Exec(t, "CREATE TABLE Upper (id INT); INSERT INTO upper VALUES (7)")
		src.Server.Kill()
		if err := src.Server.Restart("max_connections=77"); err != nil {
			t.Fatal(err)
		}
		if got, want := src.Value(t, "SELECT CONCAT_WS(' ', id, @@max_connections, FROM_UNIXTIME(0)) FROM UPPER"), "7 77 1970-01-01 09:00:00"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if !b.IsMariaDB() && src.Value(t, "SELECT @@global.gtid_executed") == "" {
			t.Error("no GTIDs")
		}
		if c, err := client.Connect(src.Server.Addr, src.User, src.Password, src.Name); err == nil {
			c.Close()
			t.Error("logged in without TLS")
		}
	})
}

func TestPrivateTargetKeepsOptionsAndDataAcrossACrash(t *testing.T) {
	dbtest.EachTargetBuild(t, func(t *testing.T, b dbtest.Build) {
		dst := dbtest.PrivateTarget(t, b, dbtest.Options{TLS: true})
		dst.Exec(t, "CREATE TABLE a AS SELECT generate_series(1, 100) AS id")
		dst.Server.Kill()
		if err := dst.Server.Restart("work_mem=7MB"); err != nil {
			t.Fatal(err)
		}
		if got, want := dst.Value(t, "SELECT count(*) || ' ' || current_setting('work_mem') FROM a"), "100 7MB"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if c, err := dbtest.ConnectPostgres(strings.Replace(dst.URL, "verify-full", "disable", 1)); err == nil {
			c.Close()
			t.Error("logged in without TLS")
		}
		if !b.IsGreenplum() {
			return
		}
		segment := dst.Server.Segments[1]
		segment.Kill()
		if dst.Run("SELECT count(*) FROM a") == nil {
			t.Error("read a table while a segment was down")
		}
		if err := segment.Restart(); err != nil {
			t.Fatal(err)
		}
		dst.Disconnect()
		if got := dst.Value(t, "SELECT count(DISTINCT gp_segment_id) FROM a"); got != "2" {
			t.Errorf("rows are on %s segments", got)
		}
	})
}

// The test runs itself as the parent that gets killed.
func TestNothingOutlivesAKilledParent(t *testing.T) {
	if os.Getenv("DBTEST_VICTIM") != "" {
		sources, _ := dbtest.SourceBuilds()
		targets, _ := dbtest.TargetBuilds()
		src, dst := dbtest.SharedSource(t, sources[0], dbtest.Options{}), dbtest.PrivateTarget(t, targets[0], dbtest.Options{})
		fmt.Println(src.Server.DataDir, src.Server.Addr, dst.Server.Addr)
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "DBTEST_VICTIM=1", "PLUMLINE_TEST_TARGETS=postgres")
	if _, err := parent.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	out, err := parent.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(out).ReadString('\n')
	started := strings.Fields(line)
	left := func() (found []string) {
		if _, err := os.Stat(started[0]); err == nil {
			found = append(found, started[0])
		}
		for _, addr := range started[1:] {
			if c, err := net.Dial("tcp", addr); err == nil {
				c.Close()
				found = append(found, addr)
			}
		}
		return found
	}
	ready := len(started) == 3 && len(left()) == 3
	_ = parent.Process.Kill()
	_ = parent.Wait()
	if !ready {
		t.Fatalf("the parent did not start its servers: %s", line)
	}
	for deadline := time.Now().Add(time.Minute); len(left()) > 0; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("left behind: %v", left())
		}
	}
}
