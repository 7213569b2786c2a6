package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

// A backlog is work that the source does while the daemon is down.
type backlog struct {
	name string
	// before is loaded, and work is timed. Both may use the table numbers, which holds 0 to @n - 1,
	// and CALL repeat_step(), which calls their procedure step(i) @n times.
	before, work string
	n, changes   int
}

const backlogTools = `SET @n = %d;
CREATE TABLE digits (d INT PRIMARY KEY); INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE thousand (d INT PRIMARY KEY) SELECT a.d * 100 + b.d * 10 + c.d AS d FROM digits a, digits b, digits c;
CREATE TEMPORARY TABLE numbers SELECT a.d * 10000 + b.d * 10 + c.d AS i FROM thousand a, thousand b, digits c WHERE a.d * 10000 < @n HAVING i < @n ORDER BY i;
DROP TABLE digits, thousand;
CREATE PROCEDURE repeat_step() BEGIN
	DECLARE i INT DEFAULT 0;
	WHILE i < @n DO START TRANSACTION; CALL step(i); COMMIT; SET i = i + 1; END WHILE;
END;`

// turnover adds an order with an item, and removes an old one, item first.
const turnover = `CREATE TABLE orders (id CHAR(32) PRIMARY KEY, total INT);
CREATE TABLE items (id INT PRIMARY KEY, order_id CHAR(32), FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE %s);
INSERT INTO orders SELECT MD5(i), i FROM numbers; INSERT INTO items SELECT i, MD5(i) FROM numbers;
CREATE PROCEDURE step(i INT) BEGIN
	INSERT INTO orders VALUES (MD5(i + @n), i); INSERT INTO items VALUES (i + @n, MD5(i + @n));
	DELETE FROM items WHERE id = i; DELETE FROM orders WHERE id = MD5(i);
END`

const plainRows = "CREATE TABLE t (id INT PRIMARY KEY, v INT, s VARCHAR(40)); INSERT INTO t SELECT i, 0, MD5(i) FROM numbers"

var backlogs = []backlog{
	{"one large transaction", "CREATE TABLE t (id INT PRIMARY KEY, v INT, s VARCHAR(40))", "INSERT INTO t SELECT i, 0, MD5(i) FROM numbers", 1_000_000, 1},
	{"updates as MINIMAL images", plainRows, "SET binlog_row_image = MINIMAL; UPDATE t SET v = 1; SET binlog_row_image = FULL", 200_000, 1},
	{"deletes without a key", "CREATE TABLE t (v INT, s VARCHAR(40)); INSERT INTO t SELECT i % 1000, MD5(i DIV 3000) FROM numbers; " +
		"INSERT INTO t SELECT -1 - i, '' FROM numbers",
		"DELETE FROM t WHERE v >= 0", 200_000, 1},
	{"deletes under RESTRICT", fmt.Sprintf(turnover, "RESTRICT"), "CALL repeat_step()", 20_000, 4},
	{"the same under CASCADE", fmt.Sprintf(turnover, "CASCADE"), "CALL repeat_step()", 20_000, 4},
	{"deletes that cascade", fmt.Sprintf(turnover, "CASCADE"), "DELETE FROM orders", 100_000, 2},
}

// measureBacklogs drains kinds of work that sysbench does not make.
func measureBacklogs(b *bench) (results []result, err error) {
	for _, l := range backlogs {
		progress("backlog of %s to %s", l.name, b.target.Build)
		l.n = int(float64(l.n) * b.scale)
		r, err := b.withPipeline("backlog", func(p pipeline) (result, error) {
			r, err := p.drain(result{name: l.name, count: l.n * l.changes, unit: "changes", baselineName: "the source writing it"},
				func() error { return p.src.Run(fmt.Sprintf(backlogTools, l.n) + l.before) },
				func() error { return p.src.Run(l.work) })
			return r, errors.Join(err, p.src.Run("DROP DATABASE backlog"))
		})
		if err != nil {
			return results, err
		}
		results = append(results, r)
	}
	return results, nil
}

// drain loads what prepare makes, lets work run while the daemon is down, and times the daemon from
// its start until it has caught up.
func (p pipeline) drain(r result, prepare, work func() error) (_ result, err error) {
	if err := errors.Join(prepare(), p.settle()); err != nil {
		return r, err
	}
	if _, err := measure(p.daemon, p.catchUp); err != nil {
		return r, err
	}
	start := time.Now()
	if err := work(); err != nil {
		return r, err
	}
	r.baseline = time.Since(start)
	if err := p.settle(); err != nil {
		return r, err
	}
	if r.usage, err = measure(p.daemon, p.catchUp); err != nil {
		return r, err
	}
	return r, dbtest.Compare(p.src, p.dst)
}

func (p pipeline) catchUp() error {
	if err := p.daemon.Start(); err != nil {
		return err
	}
	return p.daemon.Wait(time.Hour)
}
