package binlog

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/shape"
)

const tableA = "CREATE TABLE a (id INT PRIMARY KEY, v TEXT);"

func TestRows(t *testing.T) {
	eachMode(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, tableA+"CREATE TABLE bag (x INT, y INT); CREATE TABLE skip (id INT); CREATE TABLE isam (id INT PRIMARY KEY) ENGINE=MyISAM")
		f.expect("INSERT INTO a VALUES (1, 'x'), (2, NULL); INSERT INTO skip VALUES (1); UPDATE a SET id = 3 WHERE id = 1; DELETE FROM a WHERE id = 2",
			"+a(1,x)(2,NULL)", "~a(1,_)(3,x)", "-a(2,_)")
		f.expect("BEGIN; INSERT INTO bag VALUES (1, 2); INSERT INTO skip VALUES (2); UPDATE bag SET y = 3; DELETE FROM bag; COMMIT",
			"+bag(1,2) ~bag(1,2)(1,3) -bag(1,3)")
		f.expect("UPDATE a, skip SET a.v = 'y', skip.id = 7", "~a(3,_)(3,y)")
		f.expect("SET binlog_row_image = MINIMAL; UPDATE a SET v = 'z'; SET binlog_row_image = FULL", "~a?(3,_)(_,z)")
		if f.options.From.ByGTID && !src.Server.IsMariaDB() {
			return // MySQL refuses to mix engines
		}
		f.expect("FLUSH BINARY LOGS; BEGIN; INSERT INTO a VALUES (4, ''); INSERT INTO isam VALUES (1); ROLLBACK", "+isam(1)")
		// Savepoints reach the binlog only beside a table without transactions.
		f.expect("BEGIN; INSERT INTO a VALUES (5, 'kept'); SAVEPOINT `s``1`; INSERT INTO a VALUES (6, ''); SAVEPOINT two;"+
			"INSERT INTO isam VALUES (2); INSERT INTO a VALUES (7, ''); ROLLBACK TO two; INSERT INTO a VALUES (8, '');"+
			"ROLLBACK TO `S``1`; INSERT INTO a VALUES (9, 'kept'); COMMIT",
			"+isam(2)", "+a(5,kept) +a(9,kept)")
		f.expect("BEGIN; SAVEPOINT first; INSERT INTO a VALUES (10, ''); INSERT INTO isam VALUES (3); ROLLBACK TO first; INSERT INTO a VALUES (11, ''); COMMIT",
			"+isam(3)", "+a(11,)")
		f.expect("FLUSH BINARY LOGS")
	})
}

func TestCascades(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, `CREATE TABLE skip (id INT PRIMARY KEY, code INT UNIQUE, v INT);
			CREATE TABLE child (id INT PRIMARY KEY, code INT, FOREIGN KEY (code) REFERENCES skip (code) ON DELETE CASCADE)`)
		f.expect("INSERT INTO skip VALUES (1, 10, 0), (2, 20, 0); DELETE FROM skip WHERE id = 1", "-skip"+mark(logsCascades(src), "!")+"(1,10,_)")
		f.expect("SET foreign_key_checks = 0; DELETE FROM skip; SET foreign_key_checks = 1", "-skip!(2,20,_)")
		f.expect("DROP TABLE child; INSERT INTO skip VALUES (1, 10, 0); DELETE FROM skip", "Drop:child")
	})
}

func TestCompression(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, tableA)
		switch {
		case src.Server.IsMariaDB():
			src.Exec(t, "SET GLOBAL log_bin_compress = 1, GLOBAL log_bin_compress_min_len = 10")
			defer src.Exec(t, "SET GLOBAL log_bin_compress = 0")
		case src.Server.AtLeast("8.0.20"):
			src.Exec(t, "SET binlog_transaction_compression = 1")
		}
		long := strings.Repeat("ab", 500)
		f.expect("BEGIN; INSERT INTO a VALUES (1, REPEAT('ab', 500)); UPDATE a SET id = 2; DELETE FROM a; COMMIT",
			fmt.Sprintf("+a(1,%s) ~a(1,_)(2,%[1]s) -a(2,_)", long))
		f.expect("ALTER TABLE a COMMENT '"+long+"', ADD w INT", "Alter:a")
		f.expect("XA START 'z'; INSERT INTO a VALUES (1, REPEAT('ab', 500), 1); XA END 'z'; XA PREPARE 'z'; XA COMMIT 'z'", "+a(1,"+long+",1)")
	})
}

func TestPartialJSON(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		if src.Server.IsMariaDB() || !src.Server.AtLeast("8.0.3") {
			t.Skip("the server logs whole values")
		}
		f := follow(t, src, "CREATE TABLE j (id INT PRIMARY KEY, v JSON); INSERT INTO j VALUES (1, JSON_OBJECT('a', 1, 'b', REPEAT('x', 200)))")
		f.expect("SET binlog_row_value_options = PARTIAL_JSON; UPDATE j SET v = JSON_SET(v, '$.a', 2)", "~j?(1,_)(1,patch)")
	})
}

func TestLargeTransaction(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, "CREATE TABLE a (id INT PRIMARY KEY, v LONGTEXT)")
		if !src.Server.IsMariaDB() && src.Server.AtLeast("8.0.20") {
			src.Exec(t, "SET binlog_transaction_compression = 1")
		}
		const rows, size = 7, 3 << 20
		src.Exec(t, "BEGIN")
		for i := range rows {
			src.Exec(t, fmt.Sprintf("INSERT INTO a VALUES (%d, REPEAT('%[1]d', %d))", i, size))
		}
		src.Exec(t, "COMMIT")
		events := f.drain()
		if len(events) != rows+1 {
			t.Fatalf("%d events", len(events))
		}
		for i, e := range events[:rows] {
			if showRows(e)[0] != fmt.Sprintf("(%d,%s)", i, strings.Repeat(fmt.Sprint(i), size)) {
				t.Errorf("row %d differs", i)
			}
		}
		if left, _ := os.ReadDir(f.options.SpoolDir); len(left) > 0 {
			t.Errorf("the spool has left %v", left)
		}
	})
}

func TestValuesThatNeedTheServer(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, "CREATE TABLE a (id INT PRIMARY KEY, e ENUM('a', '🙂'), l VARCHAR(9) CHARSET latin1, d DATE)")
		src.Exec(t, "SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT INTO a VALUES (1, '🙂', '€', '2021-02-31')")
		e := f.drain()[0]
		if got := showRows(e)[0]; got != "(1,🙂,€,NULL)" || len(e.Altered) != 1 || e.Altered[0].Kind != change.ImpossibleDate {
			t.Errorf("got %s with %+v", got, e.Altered)
		}
	})
}

func TestShape(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		f := newFollower(t, src)
		f.options.Shaper = shape.New(&config.Config{Tables: []config.Rule{{Match: "*", Types: []config.ColumnType{{Type: "date", As: "text"}}}}}, nil)
		f.run()
		must(t, f.stream.Discover(t.Context(), src.Name))
		f.expect("CREATE TABLE a (d DATE); SET sql_mode = ''; INSERT INTO a VALUES ('0000-00-00'); CREATE TABLE skip (d DATE);"+
			"INSERT INTO a VALUES ('2020-00-01'); RENAME TABLE a TO b; DELETE FROM b LIMIT 1",
			"Database:", "Create:a", "+a(0000-00-00)", "Create:skip", "+a(2020-00-01)", "Rename:", "-b(0000-00-00)")
		f.expect("CREATE TABLE p (d DATE) PARTITION BY RANGE COLUMNS (d) (PARTITION p0 VALUES LESS THAN ('2020-01-01'), PARTITION p1 VALUES LESS THAN (MAXVALUE));"+
			"ALTER TABLE p DROP PARTITION p0", "Create:p", "Recopy:p Alter:p")
	})
}

func TestXA(t *testing.T) {
	eachMode(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, tableA)
		prepare := func(xid string, id int) *dbtest.MySQLConn {
			conn := src.Conn(t)
			must(t, conn.Run(fmt.Sprintf("XA START %s; INSERT INTO a VALUES (%d, ''); XA END %[1]s; XA PREPARE %[1]s", xid, id)))
			return conn
		}
		first, second := prepare("'x', 'J', 7", 1), prepare("'y'", 2)
		f.expect("XA START 'o'; INSERT INTO a VALUES (3, ''); XA END 'o'; XA COMMIT 'o' ONE PHASE", "+a(3,)")
		must(t, second.Run("XA ROLLBACK 'y'"))
		must(t, first.Run("XA COMMIT 'x', 'J', 7"))
		f.expect("", "+a(1,)")

		// The name is used again, and the stream restarts between prepare and commit, in a later file.
		first = prepare("'y'", 4)
		f.expect("FLUSH BINARY LOGS")
		_ = f.stop()
		must(t, first.Run("XA COMMIT 'y'"))
		f.run()
		f.expect("", "+a(4,)")

		if !src.Server.IsMariaDB() { // which keeps the files of prepared transactions only for a while
			first = prepare("'gone'", 5)
			f.expect("FLUSH BINARY LOGS")
			_ = f.stop()
			src.Exec(t, "PURGE BINARY LOGS TO '"+f.options.From.File+"'")
			must(t, first.Run("XA COMMIT 'gone'"))
			f.run()
			f.expect("", "Recopy:a")
		}
	})
}
