package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestDeletedRowsAreKept(t *testing.T) {
	for _, onDelete := range []string{"mark", "ignore"} {
		t.Run(onDelete, func(t *testing.T) {
			eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) { testKeeping(t, src, dst, onDelete) })
		})
	}
}

func testKeeping(t *testing.T, src *dbtest.Source, dst *dbtest.Target, onDelete string) {
	settings := rule(src, "*", "on_delete: "+onDelete)
	p := running(t, src, dst, `CREATE TABLE a (id INT PRIMARY KEY, v VARCHAR(9)) PARTITION BY RANGE (id) (PARTITION old VALUES LESS THAN (2), PARTITION new VALUES LESS THAN MAXVALUE);
CREATE TABLE notes (v INT); CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO a VALUES (1, '1'), (2, '2'), (3, '3'), (4, '4'), (5, '5'); INSERT INTO notes VALUES (1), (1), (2);
INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1, 1), (2, 2)`, settings)
	// A star follows a marked row.
	expect := func(table, columns, want string) {
		t.Helper()
		mark := "CASE WHEN _deleted_at IS NULL THEN '' ELSE '*' END"
		if onDelete == "ignore" {
			mark, want = "''", strings.ReplaceAll(want, "*", "")
		}
		p.shows(fmt.Sprintf(`SELECT (%s || %s) COLLATE "C" FROM %s ORDER BY 1`, columns, mark, table), want)
	}
	p.does(`BEGIN; INSERT INTO a VALUES (6, '6'); DELETE FROM a WHERE id = 6; UPDATE a SET v = '20' WHERE id = 2; DELETE FROM a WHERE id IN (2, 3);
DELETE FROM notes WHERE v = 1 LIMIT 1; UPDATE notes SET v = 3 WHERE v = 2; DELETE FROM parent WHERE id = 1; COMMIT;
ALTER TABLE a DROP PARTITION old; INSERT INTO a VALUES (3, '30'); UPDATE parent SET id = 7 WHERE id = 2`)
	all := func() {
		t.Helper()
		expect("a", "id || ':' || v", "1:1*; 2:20*; 3:30; 4:4; 5:5; 6:6*")
		expect("notes", "v::text", "1; 1*; 3")
		expect("child", "id || ':' || parent", "1:1*; 2:7")
	}
	all()
	p.requireCopiesAtMost(1)
	p.command(0, "resync", "a", "notes", "child")
	p.wait()
	all()
	dst.Exec(t, "UPDATE a SET v = 'wrong' WHERE id = 4")
	p.command(0, "verify", "--repair")
	all()

	// A delete that the binlog lacks is found by a copy, and this one also changes a type.
	p.does("SET sql_log_bin = 0; DELETE FROM a WHERE id = 4; SET sql_log_bin = 1; ALTER TABLE a MODIFY v INT")
	expect("a", "id || ':' || (v + 0)", "1:1*; 2:20*; 3:30; 4:4*; 5:5; 6:6*")
	p.does("TRUNCATE a; TRUNCATE notes")
	expect("a", "id::text", "1*; 2*; 3*; 4*; 5*; 6*")
	expect("notes", "v::text", "1*; 1*; 3*")

	p.reconfigure(rule(src, "a", "on_delete: "+onDelete+", filter: 'id > 2', mask: [{column: v, with: redact}], computed: [{name: next, sql: 'id + 1'}]"))
	expect("a", "next || coalesce(v, '')", "4*; 5*; 6*; 7*")
	p.does("INSERT INTO a VALUES (9, 9); ALTER TABLE a ADD k INT NOT NULL, DROP PRIMARY KEY, ADD PRIMARY KEY (id, k)")
	p.awaitMention("its former rows are in plumline_dropped")
	p.shows("SELECT count(*) FROM "+dst.Value(t, "SELECT 'plumline_dropped.' || tablename FROM pg_tables WHERE schemaname = 'plumline_dropped'"), "5")
}

func TestRowsTellTheirLastChange(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, "CREATE TABLE a (id INT PRIMARY KEY, v INT); INSERT INTO a VALUES (1, 1), (2, 2), (3, 3)",
			rule(src, "a", "on_delete: mark, commit_time_column: at, operation_column: op"))
		p.stop()
		from := dst.Value(t, "SELECT date_trunc('second', now())")
		src.Exec(t, "UPDATE a SET v = 0 WHERE id = 2; DELETE FROM a WHERE id = 3; INSERT INTO a VALUES (4, 4)")
		to := dst.Value(t, "SELECT now()")
		p.start()
		p.wait()
		p.command(0, "resync", "a")
		p.wait()
		p.shows(fmt.Sprintf("SELECT op, id = 1 OR at BETWEEN '%s' AND '%s', coalesce(_deleted_at = at, false) FROM a ORDER BY id", from, to),
			"copy|t|f; update|t|f; delete|t|t; insert|t|f")
	})
}
