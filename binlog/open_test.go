package binlog

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/source"
)

func (f *follower) expectRefusal(want error) {
	f.Helper()
	stream, err := Open(f.Context(), f.options)
	if err == nil {
		stream.Close()
	}
	if !errors.Is(err, want) || source.Transient(err) {
		f.Fatalf("Open gave %v, not %v", err, want)
	}
	f.Log(err)
}

// purge removes all files but the last. MariaDB lets go of them a little later.
func purge(t *testing.T, src *dbtest.Source) {
	for files := src.Query(t, "SHOW BINARY LOGS"); len(files) > 1; files = src.Query(t, "SHOW BINARY LOGS") {
		src.Exec(t, "PURGE BINARY LOGS TO '"+files[len(files)-1][0]+"'; DO SLEEP(0.02)")
	}
}

func resetBinlog(t *testing.T, src *dbtest.Source) {
	if !src.Server.IsMariaDB() && src.Server.AtLeast("8.2.0") {
		src.Exec(t, "RESET BINARY LOGS AND GTIDS")
	} else {
		src.Exec(t, "RESET MASTER")
	}
}

func TestResume(t *testing.T) {
	eachMode(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, tableA)
		f.expect("INSERT INTO a VALUES (1, '')", "+a(1,)")
		_ = f.stop()
		src.Exec(t, "INSERT INTO a VALUES (2, ''); FLUSH BINARY LOGS; INSERT INTO a VALUES (3, '')")
		f.run()
		f.expect("", "+a(2,)", "+a(3,)")
		_ = f.stop()

		stored := f.options.From
		f.options.From.Offset, f.options.From.FileCreated = 1<<30, 0
		f.expectRefusal(ErrDiverged)

		f.options.From = stored
		f.options.From.Server, f.options.From.File = "another", "other.000099"
		if !stored.ByGTID {
			f.expectRefusal(ErrDiverged)
			return
		}
		f.run() // at the very end, where only skipping leads
		f.expect("")
		if got := f.options.From; placeOf(got) != placeOf(stored) || got.FileCreated != stored.FileCreated {
			t.Fatalf("resumed at %+v, not %+v", got, stored)
		}
		switch {
		case src.Server.IsMariaDB():
			src.Exec(t, "SET gtid_domain_id = 7")
		case src.Server.AtLeast("8.3.0"):
			src.Exec(t, "SET gtid_next = 'AUTOMATIC:some_tag'")
		}
		f.expect("INSERT INTO a VALUES (4, '')", "+a(4,)")
		_ = f.stop()

		src.Exec(t, "INSERT INTO a VALUES (5, ''); FLUSH BINARY LOGS")
		f.options.From.Server = "another"
		f.run()
		f.expect("", "+a(5,)")
		_ = f.stop()

		f.options.From.Server = "another"
		if src.Server.IsMariaDB() {
			f.options.From.GTID += ",99-1-1"
		} else {
			f.options.From.GTID += ",00000000-0000-0000-0000-000000000099:1"
		}
		f.expectRefusal(ErrDiverged)
	})
}

func TestLostBinlog(t *testing.T) {
	eachMode(t, func(t *testing.T, src *dbtest.Source) {
		resetBinlog(t, src)
		f := follow(t, src, tableA)
		_ = f.stop()
		first := f.options.From
		src.Exec(t, "INSERT INTO a VALUES (1, ''); FLUSH BINARY LOGS")
		f.run()
		f.expect("", "+a(1,)")
		_ = f.stop()
		second := f.options.From
		purge(t, src)
		f.options.From = first
		f.expectRefusal(ErrPurged)

		time.Sleep(time.Until(time.Unix(int64(first.FileCreated)+1, 0))) // files are told apart by the second
		resetBinlog(t, src)
		for i := range 10 {
			src.Exec(t, fmt.Sprintf("INSERT INTO a VALUES (%d, '')", 10+i))
		}
		f.expectRefusal(ErrPurged)
		f.options.From = second
		f.expectRefusal(ErrPurged)
	})
}

func TestInterruptions(t *testing.T) {
	dbtest.EachSourceBuild(t, func(t *testing.T, b dbtest.Build) {
		settings := []string{"binlog_checksum=NONE"}
		if !b.IsMariaDB() {
			settings = append(settings, "gtid_mode=OFF")
		}
		src := dbtest.PrivateSource(t, b, dbtest.Options{Settings: settings})
		f := follow(t, src, tableA)
		interrupted := func(what string) {
			t.Helper()
			<-f.stream.life.Done()
			if err := f.stop(); !source.Transient(err) {
				t.Fatalf("%s gave %v", what, err)
			}
		}
		f.expect("INSERT INTO a VALUES (1, ''); SET GLOBAL binlog_checksum = CRC32; INSERT INTO a VALUES (2, '')", "+a(1,)", "+a(2,)")

		rival, err := Open(t.Context(), f.options)
		must(t, err)
		interrupted("a reader with the same server id")
		rival.Close()

		f.run()
		f.drain()
		src.Exec(t, "INSERT INTO a VALUES (3, '')")
		src.Server.Kill()
		interrupted("a crash")
		src.Disconnect()
		must(t, src.Server.Restart())
		f.reconnect(src.URL)
		f.run()
		f.expect("INSERT INTO a VALUES (4, '')", "+a(3,)", "+a(4,)")
		if b.IsMariaDB() {
			return
		}

		mode := func(modes ...string) {
			_ = f.stop()
			for _, m := range modes {
				src.Exec(t, "SET GLOBAL gtid_mode = "+m)
			}
			f.reconnect(src.URL)
			f.run()
		}
		src.Exec(t, "SET GLOBAL enforce_gtid_consistency = ON")
		mode("OFF_PERMISSIVE", "ON_PERMISSIVE", "ON")
		if f.expect("INSERT INTO a VALUES (5, '')", "+a(5,)"); !f.options.From.ByGTID {
			t.Error("GTIDs are on and not used")
		}
		mode("ON_PERMISSIVE", "OFF_PERMISSIVE")
		if f.expect("INSERT INTO a VALUES (6, '')", "+a(6,)"); f.options.From.ByGTID {
			t.Error("GTIDs are used after a transaction without one")
		}
	})
}

func TestSilence(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, "")
		_ = f.stop()
		stream, err := Open(t.Context(), f.options)
		must(t, err)
		stream.reader.dump.patience = heartbeatPeriod / 10
		ctx, cancel := context.WithTimeout(t.Context(), silence)
		defer cancel()
		if err := stream.Run(ctx, change.NewQueue(1<<20)); !source.Transient(err) {
			t.Errorf("got %v", err)
		}
	})
}

func TestRetention(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		conn, variable, day := connect(t, src.URL), "expire_logs_days", 1
		if !src.Server.IsMariaDB() && src.Server.AtLeast("8.0.0") {
			variable, day = "binlog_expire_logs_seconds", 86400
		}
		for _, days := range []int{3, 0} {
			src.Exec(t, fmt.Sprintf("SET GLOBAL %s = %d", variable, days*day))
			if got, err := Retention(t.Context(), conn); err != nil || got != time.Duration(days)*24*time.Hour {
				t.Errorf("%d days gave %v, %v", days, got, err)
			}
		}
	})
}
