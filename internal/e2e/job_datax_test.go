package e2e_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

const jobOrders = "CREATE TABLE orders (id INT PRIMARY KEY, bucket INT, `order` VARCHAR(20), at DATETIME(6), body LONGTEXT);" + `
	INSERT INTO orders VALUES (1, 1, 'old', '2024-02-29 23:59:59.999999', ''), (3, 7, 'c', '2024-03-02 10:00:00.5', NULL),
		(2, NULL, '订单', '2024-03-01 00:00:00.000001', REPEAT('x', LEAST(5000000, @@max_allowed_packet DIV 2)))`

func TestJobNightlyLoad(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		r := jobsFrom(t, src).into(dst)
		r.variables += " -Dwriter=gpdbwriter -Dday='2024-03-01 00:00:00'"
		src.Exec(t, jobOrders)
		createFor(t, dst, `CREATE TABLE facts (body text, no bigint, placed timestamp, channel text, label varchar(8), source text DEFAULT 'job');
			CREATE TABLE runs (n int); INSERT INTO facts (no) VALUES (99)`)
		const facts = "SELECT no, channel, label, placed::text, coalesce(length(body), -1), source FROM facts ORDER BY no"
		size := src.Value(t, "SELECT length(body) FROM orders WHERE id = 2")
		loaded := "[[2 web 订单,2 2024-03-01 00:00:00.000001 " + size + " job] [3 web c,3 2024-03-02 10:00:00.5 -1 job]]"

		r.run(0, "Nothing was written", "nightly.json", "--dry-run")
		wantJobRows(t, dst, "SELECT no FROM facts", "[[99]]")
		r.run(0, `Records read +读出记录总数 : +2\nRecords failed +读写失败总数 : +0\n`, "nightly.json")
		wantJobRows(t, dst, facts, loaded)

		// The limit allows one row that does not fit. With two, the old rows stay and postSql does not run.
		src.Exec(t, "INSERT INTO orders VALUES (4, 1, 'far too long', '2024-03-03', '')")
		r.run(0, `"rows_read": 3,.*"rows_written": 2,\s+"rows_rejected": 1`, "nightly.json", "--json")
		src.Exec(t, "INSERT INTO orders VALUES (5, 1, 'also too long', '2024-03-03', ''), (6, 1, 'fits', '2024-03-03', '')")
		r.run(1, "limit", "nightly.json")
		wantJobRows(t, dst, facts, loaded)
		wantJobRows(t, dst, "SELECT n FROM runs", "[[2] [2]]")

		// The printed config does what the job does.
		src.Exec(t, "DELETE FROM orders WHERE id IN (2, 4, 5)")
		text, err := r.command("nightly.json", "--print-config").Output()
		check(t, err)
		file := filepath.Join(t.TempDir(), "plumline.yaml")
		check(t, os.WriteFile(file, text, 0o600))
		snapshot := r.plumline("snapshot", "--config", file)
		snapshot.Env = append(snapshot.Env, "PLUMLINE_SOURCE_PASSWORD="+src.Password, "PLUMLINE_TARGET_PASSWORD="+dst.Password)
		runTool(t, snapshot)
		wantJobRows(t, dst, "SELECT label FROM facts ORDER BY no", "[[c,3] [fits,6]]")
	})
}

func TestJobShardsAndSpeed(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		r, other := jobsFrom(t, src).into(dst), src.Server.NewSource(t)
		r.variables += " -Dother=jdbc:mysql://" + other.Server.Addr + "/" + other.Name
		other.Exec(t, fmt.Sprintf("GRANT SELECT ON %s.* TO %s; CREATE TABLE part_02 (id INT, v TEXT); INSERT INTO part_02 VALUES (-1, 'c')", other.Name, src.User))
		src.Exec(t, "CREATE TABLE part_00 (id INT PRIMARY KEY, v TEXT); CREATE TABLE part_01 LIKE part_00; INSERT INTO part_01 VALUES (-2, 'b'); INSERT INTO part_00 VALUES (1, 'a')")
		for n := 1; n < 2048; n *= 2 {
			src.Exec(t, fmt.Sprintf("INSERT INTO part_00 SELECT id + %d, v FROM part_00", n))
		}
		createFor(t, dst, "CREATE TABLE whole (a int, b text); INSERT INTO whole VALUES (0, 'old')")
		const counts = "SELECT b, count(*) FROM whole GROUP BY b ORDER BY b"

		// At one record a second the job is still running when it has named its limit.
		slow := r.command("shards.json", "-Drate=1")
		log, err := slow.StderrPipe()
		check(t, err)
		check(t, slow.Start())
		told := false
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if strings.Contains(lines.Text(), "limits its speed to 1 records/s, so about") {
				told = true
				check(t, slow.Process.Signal(syscall.SIGTERM))
			}
		}
		if _ = slow.Wait(); !told || slow.ProcessState.ExitCode() != 143 {
			t.Errorf("the limit was named: %t; the job ended with %s", told, slow.ProcessState)
		}
		wantJobRows(t, dst, counts, "[[old 1]]")

		r.run(0, `读出记录总数 : +2050\n`, "shards.json", "-Drate=1", "--ignore-speed")
		wantJobRows(t, dst, counts, "[[a 2048] [b 1] [c 1]]")
	})
}

func TestJobIntoMySQL(t *testing.T) {
	t.Parallel()
	dbtest.EachSourceBuild(t, func(t *testing.T, b dbtest.Build) {
		src := dbtest.SharedSource(t, b, quiet)
		dst := src.Server.NewSource(t)
		r := jobsFrom(t, src).intoMySQL(dst, "to")
		r.variables += " -Dreader=mysqlreader -Dwriter=mysqlwriter -Dday=2024-03-02 -Dsession=set session sql_mode='ANSI'"
		src.Exec(t, jobOrders+"; CREATE TABLE sales (kind CHAR(1), n INT); INSERT INTO sales VALUES ('a', 1), ('a', 2), ('b', 5)")
		dst.Exec(t, `CREATE TABLE totals (name CHAR(1) PRIMARY KEY, total INT, note TEXT); INSERT INTO totals VALUES ('a', 0, 'kept');
			CREATE TABLE facts (no INT PRIMARY KEY, channel TEXT, label VARCHAR(8), placed DATETIME(6), body LONGTEXT); CREATE TABLE runs (n INT)`)
		const totals = "SELECT name, total, coalesce(note, '-') FROM totals ORDER BY name"

		// With no errorLimit, a duplicate is set aside and counted.
		r.run(0, `读写失败总数 : +1\n`, "query.json", "-Dmode=insert")
		wantJobRows(t, dst, totals, "[[a 0 kept] [b 5 -]]")
		r.run(0, "", "query.json", "-Dmode=update")
		wantJobRows(t, dst, totals, "[[a 3 kept] [b 5 -]]")
		r.run(0, "", "query.json", "-Dmode=replace")
		wantJobRows(t, dst, totals, "[[a 3 -] [b 5 -]]")

		// The TRUNCATE of preSql is taken back with a load that fails.
		r.run(0, "", "nightly.json")
		src.Exec(t, "UPDATE orders SET `order` = 'far too long', at = '2024-04-01', body = ''")
		r.run(1, "limit", "nightly.json")
		wantJobRows(t, dst, "SELECT no, label, placed, (SELECT count(*) FROM runs) FROM facts", "[[3 c,3 2024-03-02 10:00:00.500000 1]]")
	})
}

func TestJobFromPostgres(t *testing.T) {
	t.Parallel()
	dbtest.EachPostgresPair(t, func(t *testing.T, src *dbtest.PostgresSource, dst *dbtest.Target) {
		r := jobRunner{t: t}.into(src.Target).with("from", "jdbc:postgresql://"+src.Server.Addr+"/"+src.Name, src.User, src.Password).into(dst)
		createFor(t, src.Target, "CREATE TABLE sales (kind text, n int, tags text[]); INSERT INTO sales VALUES ('a', 1, NULL), ('a', 2, '{x,y}'), ('b', 5, '{}')")
		createFor(t, dst, "CREATE TABLE totals (name text, total numeric); CREATE TABLE copied (a bigint, b text, c text[])")

		r.run(0, "", "query.json", "-p", "-Dreader=postgresqlreader -Dwriter=postgresqlwriter -Dmode=insert -Dsession=set work_mem='8MB'")
		wantJobRows(t, dst, "SELECT name, total::text FROM totals ORDER BY 1", "[[a 3] [b 5]]")
		r.run(0, "", "table.json")
		wantJobRows(t, dst, "SELECT a, b, c::text FROM copied ORDER BY 1", "[[2 A {x,y}] [5 B {}]]")
	})
}
