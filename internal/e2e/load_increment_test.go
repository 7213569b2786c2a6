package e2e_test

import (
	"fmt"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// requireIncrements follows three kinds of table. Their names on the target start with prefix.
func requireIncrements(t *testing.T, l *loads, src, dst database, prefix, clock string) {
	t.Helper()
	src.Exec(t, `CREATE TABLE keyed (id INT PRIMARY KEY, v INT, at `+clock+`); CREATE TABLE trail (v INT, at `+clock+`); CREATE TABLE serial (id INT PRIMARY KEY, v INT);
		INSERT INTO keyed VALUES (1, 0, '2024-01-01 09:00:00'), (2, 0, '2024-01-01 10:00:00'), (3, 0, NULL);
		INSERT INTO trail SELECT v, at FROM keyed; INSERT INTO serial VALUES (1, 0), (5000, 0)`)
	l.configure(`loads:
  - {table: keyed, incremental: at}
  - {table: trail, incremental: at}
  - {table: serial, incremental: id, mode: append, select: "id, v, now() AS loaded"}`)
	same := func(written int64) {
		t.Helper()
		if s := l.load(); s.RowsWritten != written {
			t.Errorf("wrote %d rows, want %d", s.RowsWritten, written)
		}
		for _, query := range []string{"SELECT id, v, at FROM %skeyed", "SELECT v, at FROM %strail", "SELECT id, v FROM %sserial"} {
			agree(t, src, fmt.Sprintf(query, ""), dst, fmt.Sprintf(query, prefix))
		}
	}
	same(3)
	same(0)
	// At the same time as the newest, committed late, without a time, and far in the future.
	src.Exec(t, `UPDATE keyed SET v = 1 WHERE id > 1;
		INSERT INTO keyed VALUES (4, 0, '2024-01-01 10:00:00'), (5, 0, '2024-01-01 09:58:00'), (6, 0, NULL), (7, 0, '2037-01-01');
		INSERT INTO trail VALUES (0, '2024-01-01 10:00:00'), (0, '2024-01-01 09:58:00'), (0, NULL), (0, '2024-01-02'); INSERT INTO serial VALUES (4500, 0), (5001, 0)`)
	same(6)
	src.Exec(t, "INSERT INTO keyed VALUES (8, 0, '2036-01-01'); INSERT INTO trail VALUES (0, '2024-01-02')")

	// The watermark moves only together with the rows.
	config := l.Config
	l.Config = ""
	l.fails("after[0]", "--table", "keyed", "--incremental", "at", "--after", "SELECT nothing")
	l.fails("lookback must be a time", "--table", "keyed", "--incremental", "at", "--lookback", "5")
	l.Config = config
	same(1)
	dst.Exec(t, "DROP TABLE "+prefix+"keyed")
	same(8)
	same(0)
}

func TestLoadIncrements(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		requireIncrements(t, newLoads(t, src.URL, dst.URL), src, dst, src.Name+".", "DATETIME")
	})
}
