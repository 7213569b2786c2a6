package e2e_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/dbtest"
)

const shardColumns = "(id INT PRIMARY KEY, n INT NOT NULL, note VARCHAR(10))"

// A shard is one table that goes into shop.orders.
type shard struct {
	src           *dbtest.Source
	origin, table string
}

func requireShards(p *pipeline, shards []shard) {
	p.t.Helper()
	total := 0
	for _, s := range shards {

		want := s.src.Query(p.t, fmt.Sprintf("SELECT id, n, remark, paid FROM %s ORDER BY id", s.table))
		got := p.dst.Query(p.t, fmt.Sprintf("SELECT id, n, remark, paid FROM shop.orders WHERE shard = '%s' ORDER BY id", s.origin))
		if total += len(want); !slices.EqualFunc(got, want, slices.Equal) {
			p.t.Fatalf("%s has %d rows on the target and %d on the source, and they differ:\n%.300q\n%.300q", s.origin, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
		}
	}
	p.shows("SELECT count(*) FROM shop.orders", fmt.Sprint(total))
}

// keepWriting changes a shard's rows until the returned function is called.
func keepWriting(t *testing.T, s shard, seed uint64) (stop func()) {
	conn, r := s.src.Conn(t), rand.New(rand.NewPCG(seed, 0))
	ctx, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			err := conn.Run(fmt.Sprintf("BEGIN; REPLACE INTO %s (id, n) VALUES (%d, %d); UPDATE %[1]s SET n = n + 1 WHERE id = %[4]d; DELETE FROM %[1]s WHERE id = %[5]d; COMMIT",
				s.table, r.IntN(300), r.IntN(1000), r.IntN(300), r.IntN(600)))
			if err != nil && errorCode(err) != mysql.ER_LOCK_DEADLOCK {
				t.Errorf("writing %s: %v", s.origin, err)
				return
			}
		}
	})
	stop = func() { cancel(); writer.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestFourShardsOnTwoServers(t *testing.T) {
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		east, west := dbtest.SharedSource(t, source, quiet), dbtest.PrivateSource(t, source, dbtest.Options{GTID: true})
		var shards []shard
		var stops []func()
		for i, src := range []*dbtest.Source{east, east, west, west} {
			s := shard{src, fmt.Sprintf("%s/%s.orders_%d", []string{"east", "west"}[i/2], src.Name, i), fmt.Sprint("orders_", i)}
			src.Exec(t, fmt.Sprintf("CREATE TABLE %s %s; INSERT INTO %[1]s VALUES (1000, 0, 'first'), (1001, %[3]d, 'second')", s.table, shardColumns, i))
			shards, stops = append(shards, s), append(stops, keepWriting(t, s, uint64(i)))
		}
		p := newPipeline(t, east, dbtest.SharedTarget(t, target, dbtest.Options{}))
		p.Source = ""
		p.configure(fmt.Sprintf("sources: [{name: east, url: '%s'}, {name: west, url: '%s'}]\ntables: [{match: '*.orders_*', into: shop.orders, origin_column: shard}]", east.URL, west.URL))
		p.start()
		p.wait()

		for i, s := range shards {
			s.src.Exec(t, fmt.Sprintf("ALTER TABLE %s ADD paid INT NOT NULL DEFAULT 7, MODIFY n BIGINT NOT NULL, CHANGE note remark VARCHAR(20)", s.table))
			if i%2 == 0 {
				p.kill()
				p.start()
			}
			p.wait()
			if i == 1 {
				p.shows("SELECT count(note), count(remark), sum(paid) FROM shop.orders WHERE id >= 1000", "4|4|28")
			}
		}
		for _, stop := range stops {
			stop()
		}
		p.wait()

		requireShards(p, shards)
		p.shows("SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'shop.orders'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY 1",
			"id|integer; n|bigint; paid|integer; remark|character varying(20); shard|text")
		p.requireCopiesAtMost(1)

		// Each of these touches one shard's rows alone.
		const untouched = "SELECT string_agg(xmin::text, ',' ORDER BY id) FROM shop.orders WHERE shard LIKE '%orders_3'"
		before := p.dst.Value(t, untouched)
		east.Exec(t, "TRUNCATE orders_0; CREATE TABLE orders_4 LIKE orders_1; INSERT INTO orders_4 SELECT * FROM orders_1; DROP TABLE orders_1")

		shards[1] = shard{east, "east/" + east.Name + ".orders_4", "orders_4"}
		p.wait()
		p.command(0, "resync", shards[2].origin)
		p.wait()
		requireShards(p, shards)
		p.shows(untouched, before)
		west.Exec(t, "ALTER TABLE orders_2 MODIFY n VARCHAR(9) NOT NULL; UPDATE orders_2 SET n = 'many' WHERE id = 1000")
		p.wait()
		p.command(0, "verify")

		west.Server.Kill()
		p.stop()
		p.start()
		east.Exec(t, "INSERT INTO orders_0 VALUES (5000, 1, 'alone', 0); ALTER TABLE orders_0 ADD extra INT; UPDATE orders_0 SET n = 2")
		p.comesToShow("SELECT max(n) FROM shop.orders WHERE id = 5000", "2")
		if _, err := p.Get("/readyz", patience); err == nil {
			t.Error("the pipeline is ready although a source is dead")
		}
		p.command(0, "pause")
		p.command(0, "resume")
		check(t, west.Server.Restart())
		p.wait()
		requireShards(p, shards)
	})
}

func TestTwoTablesShareOneOnlyWithAnOrigin(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		settings := rule(src, "orders_*", "into: shop.orders")
		p := running(t, src, dst, "CREATE TABLE orders_1 "+shardColumns+"; INSERT INTO orders_1 VALUES (1, 1, 'a')", settings)
		src.Exec(t, "CREATE TABLE orders_2 (id INT, n INT); INSERT INTO orders_2 VALUES (1, 2), (1, 2), (2, 2)")
		p.await("orders_2", "failed", "origin_column")
		p.shows("SELECT count(*) FROM shop.orders", "1")
		p.reconfigure(rule(src, "orders_*", "into: shop.orders, origin_column: shard, on_delete: mark"))
		p.does("DELETE FROM orders_2 WHERE id = 1 LIMIT 1; DROP TABLE orders_1")
		p.shows("SELECT right(shard, 1), id, _deleted_at IS NULL FROM shop.orders ORDER BY 1, 2, 3", "1|1|f; 2|1|f; 2|1|t; 2|2|t")
	})
}

func TestShardsChangeTheirKeysInTurn(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, "CREATE TABLE a "+shardColumns+"; INSERT INTO a VALUES (1, 1, 'x'), (2, 2, 'y'); CREATE TABLE b LIKE a; INSERT INTO b SELECT * FROM a",
			rule(src, "*", "into: shop.orders, origin_column: shard"))
		for _, alter := range []string{"CHANGE id number BIGINT", "DROP PRIMARY KEY, ADD PRIMARY KEY (number, n)", "DROP note"} {
			for _, table := range []string{"a", "b"} {
				p.does("ALTER TABLE " + table + " " + alter + "; UPDATE a SET n = n + 1; UPDATE b SET n = n + 10")
			}
		}
		const rows = "SELECT right(shard, 1), number, n FROM shop.orders ORDER BY 1, 2"
		p.shows(rows, "a|1|7; a|2|8; b|1|61; b|2|62")
		src.Exec(t, "ALTER TABLE a MODIFY number VARCHAR(9)")
		p.await("a", "stale", "once all its source tables agree")
		src.Exec(t, "ALTER TABLE b MODIFY number VARCHAR(9); UPDATE a SET number = 'one' WHERE n = 7")
		p.await("a", "live")
		p.wait()
		p.shows(rows, "a|2|8; a|one|7; b|1|61; b|2|62")
	})
}

func TestANewShardThatGoesDuringItsCopyLeavesNoRows(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, "CREATE TABLE a "+shardColumns+"; INSERT INTO a VALUES (0, 0, '')")
		p := newPipeline(t, src, dst, "--chunk-size", "1B")
		p.configure(rule(src, "*", "into: shop.orders, origin_column: shard") + "snapshot: {rows_per_second: 10}")
		p.start()
		p.wait()
		p.stop()
		src.Exec(t, "CREATE TABLE b LIKE a; INSERT INTO b SELECT * FROM a")
		for i := range 8 {
			src.Exec(t, fmt.Sprintf("INSERT INTO b SELECT id + %d, n, note FROM b", 1<<i))
		}
		p.start()
		p.until("some rows are in", func() bool { return dst.Value(t, "SELECT count(*) BETWEEN 3 AND 200 FROM shop.orders") == "t" })
		p.does("DROP TABLE b")
		p.shows("SELECT count(*) FROM shop.orders", "1")
	})
}

func TestLargeLoadsOfShardsWithOtherTypes(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, "CREATE TABLE a (id INT PRIMARY KEY, n INT, filler LONGTEXT); INSERT INTO a VALUES (1, 1, '')", rule(src, "*", "into: shop.orders, origin_column: shard"))
		p.does("INSERT INTO a VALUES (2, 2, REPEAT('x', 2000000))")
		p.does("CREATE TABLE b (id BIGINT PRIMARY KEY, n DOUBLE, filler LONGTEXT); INSERT INTO b VALUES (1, 0.5, '')")
		p.does("INSERT INTO a VALUES (3, 3, REPEAT('x', 2000000)); INSERT INTO b SELECT * FROM a WHERE id = 3")
		p.shows("SELECT right(shard, 1), id, n, length(filler) FROM shop.orders ORDER BY 1, 2", "a|1|1|0; a|2|2|2000000; a|3|3|2000000; b|1|0.5|0; b|3|3|2000000")
	})
}
