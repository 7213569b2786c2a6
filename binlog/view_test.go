package binlog

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// keepWriting runs a statement over and over on several connections, until stop is called.
func keepWriting(t *testing.T, src *dbtest.Source, connections int, sql string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for range connections {
		conn := src.Conn(t)
		writers.Go(func() {
			for ctx.Err() == nil {
				if err := conn.Run(sql); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	return func() { cancel(); writers.Wait() }
}

func count(t *testing.T, conn *source.Conn, n schema.Name) int {
	row, err := queryRow(t.Context(), conn, "SELECT COUNT(*) FROM "+source.QuoteTable(n))
	must(t, err)
	return int(number(row[0]))
}

// rowsBefore counts the inserts that were committed up to a position.
func rowsBefore(events []change.Event, order change.Order) (committed int) {
	seen := 0
	for _, e := range events {
		if e.Kind == change.Insert {
			seen++
		} else if e.Position.Order <= order {
			committed = seen
		}
	}
	return committed
}

func TestViewsUnderLoad(t *testing.T) {
	eachMode(t, func(t *testing.T, src *dbtest.Source) {
		for engine, writers := range map[string]int{"InnoDB": 4, "MyISAM": 1} {
			f := follow(t, src, "DROP TABLE IF EXISTS bag; CREATE TABLE bag (x INT) ENGINE = "+engine)
			bag := f.name("bag")
			stop := keepWriting(t, src, writers, "INSERT INTO bag VALUES (1)")
			defer stop()
			exact, atLeast := map[change.Order]int{}, map[change.Order]int{}
			for range 10 {
				p, err := OpenView(t.Context(), f.conn, []*schema.Table{f.options.Tables[bag]})
				must(t, err)
				time.Sleep(2 * time.Millisecond)
				exact[p.Order] = count(t, f.conn, bag)
				must(t, CloseView(t.Context(), f.conn))

				began := time.Now()
				p, err = WaitVisible(t.Context(), f.conn)
				must(t, err)
				if took := time.Since(began); took > 2*time.Second {
					t.Errorf("WaitVisible took %v", took)
				}
				atLeast[p.Order] = count(t, f.conn, bag)
			}
			stop()
			events := f.drain()
			for order, rows := range exact {
				if logged := rowsBefore(events, order); rows != logged {
					t.Errorf("%s: a view showed %d rows, and %d were logged before it", engine, rows, logged)
				}
			}
			for order, rows := range atLeast {
				if logged := rowsBefore(events, order); rows < logged {
					t.Errorf("%s: %d rows were visible, of %d", engine, rows, logged)
				}
			}
			_ = f.stop()
		}
	})
}

func TestLockAmongOverlappingWriters(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		if src.Server.IsMariaDB() {
			t.Skip("its views need no lock")
		}
		src.Exec(t, "CREATE TABLE bag (x INT)")
		conn := connect(t, src.URL)
		tables, err := readTables(t.Context(), conn, []schema.Name{{Database: src.Name}})
		must(t, err)
		defer keepWriting(t, src, 16, "BEGIN; INSERT INTO bag VALUES (1); DO SLEEP(RAND() / 20); COMMIT")()
		defer conn.Close()
		time.Sleep(50 * time.Millisecond)
		must(t, lockTables(t.Context(), conn, tables, "READ", "WRITE"))
	})
}

func TestViewWithoutLocks(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		src.Exec(t, "CREATE TABLE busy (x INT); CREATE TABLE calm (x INT); CREATE TABLE isam (x INT) ENGINE = MyISAM")
		src.Exec(t, fmt.Sprintf("CREATE USER reader; GRANT SELECT ON %s.* TO reader; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader", src.Name))
		defer src.Exec(t, "DROP USER reader")
		conn := connect(t, src.Server.URL("reader", "", src.Name))
		tables, err := conn.Tables(t.Context(), src.Name, "calm", "isam")
		must(t, err)
		defer keepWriting(t, src, 2, "INSERT INTO busy VALUES (1)")()
		for range 5 {
			_, err = OpenView(t.Context(), conn, tables[:1])
			must(t, err)
			must(t, CloseView(t.Context(), conn))
		}
		if _, err = OpenView(t.Context(), conn, tables[1:]); err == nil || !strings.Contains(err.Error(), "GRANT LOCK TABLES ON `"+src.Name+"`.* TO") {
			t.Errorf("got %v", err)
		}
	})
}

// With no replica to answer, semi-synchronous replication holds a commit that is logged already.
func TestWaitVisibleWhileACommitIsHeld(t *testing.T) {
	eachMode(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, tableA)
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
		src.Exec(t, fmt.Sprintf("SET GLOBAL rpl_semi_sync_%s_timeout = 60000, GLOBAL rpl_semi_sync_%[1]s_enabled = 1", role))
		release := func() { src.Exec(t, fmt.Sprintf("SET GLOBAL rpl_semi_sync_%s_enabled = 0", role)) }
		defer release()

		writer, written := src.Conn(t), make(chan error, 1)
		go func() { written <- writer.Run("INSERT INTO a VALUES (1, '')") }()
		for src.Value(t, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE LIKE 'Waiting for semi-sync ACK%'") == "0" {
			time.Sleep(5 * time.Millisecond)
		}
		if count(t, f.conn, f.name("a")) != 0 {
			t.Fatal("the commit is not held")
		}
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if _, err := WaitVisible(ctx, connect(t, src.URL)); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("while the commit was held, WaitVisible gave %v", err)
		}
		release()
		_, err := WaitVisible(t.Context(), f.conn)
		if must(t, err); count(t, f.conn, f.name("a")) != 1 {
			t.Error("the row is not visible")
		}
		must(t, <-written)
		f.expect("", "+a(1,)")
	})
}
