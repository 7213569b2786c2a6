package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// startPicky starts a pipeline whose target refuses negative amounts, and returns what ends that.
func startPicky(t *testing.T, src *dbtest.Source, dst *dbtest.Target, config string) (p *pipeline, mend func()) {
	t.Helper()
	src.Exec(t, twoRows+"; CREATE TABLE orders (id INT PRIMARY KEY, amount INT, note TEXT); INSERT INTO orders VALUES (1, 1, '')")
	p = newPipeline(t, src, dst)
	p.configure(config)
	p.start()
	p.requireEqual()
	dst.Exec(t, "ALTER TABLE "+src.Name+".orders ADD CONSTRAINT positive CHECK (amount > 0)")
	return p, func() { dst.Exec(t, "ALTER TABLE "+src.Name+".orders DROP CONSTRAINT positive") }
}

// awaitRow waits for a query's one value, for when `wait` would fail on a failed table.
func (p *pipeline) awaitRow(query, want string) {
	p.t.Helper()
	p.until(query+" gives "+want, func() bool { return p.dst.Value(p.t, query) == want })
}

func TestARejectedRowFailsItsTableAlone(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p, mend := startPicky(t, src, dst, "{}")
		src.Exec(t, "BEGIN; INSERT INTO orders VALUES (2, 2, ''), (424242, -1, ''), (3, 3, ''); INSERT INTO a VALUES (3, ''); COMMIT")
		p.await("orders", "failed", "424242", "amount", "positive")
		if out := p.command(1, "wait", "--timeout", "60s"); !strings.Contains(out, "orders") {
			t.Errorf("wait does not name the table:\n%s", out)
		}
		p.shows("SELECT target_table FROM plumline.tables WHERE state <> 'live'", "orders")

		p.kill()
		src.Exec(t, "UPDATE orders SET amount = amount * 2; DELETE FROM orders WHERE id = 2; INSERT INTO a VALUES (4, '')")
		p.start()
		p.awaitRow("SELECT count(*) FROM "+src.Name+".a", "4")
		p.shows("SELECT sum(amount) FROM "+src.Name+".orders", "1")

		mend()
		p.await("orders", "live")
		p.requireEqual()
		p.requireCopiesAtMost(1)
	})
}

func TestARejectedRowIsMendedOnTheSource(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p, _ := startPicky(t, src, dst, "{}")
		src.Exec(t, "INSERT INTO orders VALUES (2, -1, '')")
		p.await("orders", "failed")
		src.Exec(t, "UPDATE orders SET amount = 5 WHERE id = 2")
		p.await("orders", "live")
		p.requireEqual()
	})
}

func TestAValueThatAnAdoptedColumnRejectsIsNamed(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, "CREATE TABLE orders (id INT PRIMARY KEY, amount BIGINT)")
		p := newPipeline(t, src, dst)
		p.configure("adopt: true")
		dst.Exec(t, fmt.Sprintf(`SET ROLE %s; CREATE SCHEMA %s;
			CREATE TABLE %[2]s.orders (id integer PRIMARY KEY, amount smallint); RESET ROLE`, dst.User, src.Name))
		p.start()
		p.wait()
		src.Exec(t, "INSERT INTO orders VALUES (1, 1), (424242, 7000000000), (2, 2)")
		p.await("orders", "failed", "424242", "amount", "range")
		src.Exec(t, "UPDATE orders SET amount = 7 WHERE id = 424242")
		p.await("orders", "live")
		p.wait()
		p.shows("SELECT sum(amount) FROM "+src.Name+".orders", "10")
	})
}

func TestAFailedTablePastItsCapIsCopiedAgain(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p, mend := startPicky(t, src, dst, "snapshot: {collect_limit: 1MiB}")
		src.Exec(t, "INSERT INTO orders VALUES (2, -1, '')")
		p.await("orders", "failed")
		for i := range 40 {
			src.Exec(t, fmt.Sprintf("INSERT INTO orders VALUES (%d, 1, REPEAT('x', 60000))", 10+i))
		}
		src.Exec(t, "INSERT INTO a VALUES (3, '')")
		p.awaitRow("SELECT count(*) FROM "+src.Name+".a", "3")

		mend()
		p.await("orders", "live")
		p.requireEqual()
		if copies := p.table("orders").Copies; copies != 2 {
			t.Errorf("the table was copied %d times, want 2", copies)
		}
	})
}

func TestRejectedRowsAreSetAsideUpToALimit(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p, _ := startPicky(t, src, dst, "rejects: {limit: 2}")
		src.Exec(t, "INSERT INTO orders VALUES (2, 2, ''), (424242, -1, ''), (3, 3, ''), (434343, -1, '')")
		p.wait()
		p.kill()
		p.start()
		p.wait()
		p.shows("SELECT sum(amount) FROM "+src.Name+".orders", "6")
		for _, key := range []string{"424242", "434343"} {
			p.shows("SELECT count(*) FROM plumline.rejects r WHERE r::text ~ 'positive' AND r::text ~ '"+key+"'", "1")
		}

		src.Exec(t, "INSERT INTO orders VALUES (4, -1, '')")
		p.await("orders", "failed", "positive")
		p.shows("SELECT count(*) FROM plumline.rejects", "2")
	})
}
