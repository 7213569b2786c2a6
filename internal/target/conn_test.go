package target

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/change"
)

var errSource = errors.New("the source failed")

func TestStatements(t *testing.T) {
	onTargets(t, func(f fixture) {
		c := f.c
		f.exec("CREATE TABLE shop.t (id integer PRIMARY KEY)")
		f.run("the first error is blamed and the rest is undone", func(f fixture) {
			c.Begin()
			for table := range int64(3) {
				c.Blame(table + 1)
				c.Queue("INSERT INTO shop.t VALUES (1)")
			}
			err := c.Commit(f.ctx)
			var failed *StatementError
			if !errors.As(err, &failed) || failed.Table != 2 || Classify(err) != Duplicate {
				f.Fatalf("got %#v", err)
			}
			f.ok(c.Rollback(f.ctx))
			f.want("SELECT count(*) FROM shop.t", "0")
		})
		f.run("a failed check prevents the commit", func(f fixture) {
			for _, check := range []func(){
				func() { c.QueueCounted("DELETE FROM shop.t WHERE id = 2", func(int64) error { return ErrMisfit }) },
				func() { c.QueueRefusal("SELECT id FROM shop.t", func([]string) error { return ErrMisfit }) },
			} {
				c.Begin()
				c.Queue("INSERT INTO shop.t VALUES (1)")
				check()
				f.fails(c.Commit(f.ctx), Rejected, "does not fit")
				f.ok(c.Rollback(f.ctx))
				f.want("SELECT count(*) FROM shop.t", "0")
			}
		})
		f.run("a transaction that failed earlier does not seem to commit", func(f fixture) {
			c.Begin()
			f.fails(c.Exec(f.ctx, "SELECT * FROM shop.absent"), Missing, "absent")
			f.fails(c.Commit(f.ctx), Other, "rolled back")
		})
		f.run("many statements", func(f fixture) {
			c.Begin()
			for i := range 3 * maxAwaiting {
				c.Queuef("INSERT INTO shop.t VALUES (%d)", i)
				f.ok(c.Send(f.ctx))
			}
			f.want("SELECT count(*) FROM shop.t", strconv.Itoa(3*maxAwaiting))
		})
		f.run("a long queue does not wait for its own answers", func(f fixture) {
			ctx, cancel := context.WithTimeout(f.ctx, 20*time.Second)
			defer cancel()
			for range 300 {
				c.Queue("SELECT " + Literal(strings.Repeat("x", 100_000)))
			}
			f.ok(c.Sync(ctx))
		})
		f.run("an attempt is undone alone", func(f fixture) {
			c.Begin()
			c.Queue("INSERT INTO shop.t VALUES (1)")
			f.fails(c.Attempt(f.ctx, func() error {
				c.Stage([]string{"date"}, nil)
				c.Use(ByScan)
				c.Queue("INSERT INTO shop.t VALUES (2); INSERT INTO shop.t VALUES (1)")
				return nil
			}), Duplicate, "duplicate")
			f.want("SELECT count(*) FROM "+c.Stage([]string{"date"}, nil).Relation()+" s", "0")
			f.want("SELECT id FROM shop.t", "1")
		})
		f.run("the cause shows no row data", func(f fixture) {
			if cause := Cause(c.Exec(f.ctx, "SELECT 'secret'::text::integer")); strings.Contains(cause, "secret") {
				f.Error(cause)
			}
		})
	})
}

func TestBrokenConnections(t *testing.T) {
	onTargets(t, func(f fixture) {
		killed := f.another()
		f.admin.Exec(f, "SELECT pg_terminate_backend("+killed.get("SELECT pg_backend_pid()")+")")
		f.fails(killed.c.Exec(f.ctx, "SELECT pg_sleep(60)"), Transient, "connection lost")

		ctx, cancel := context.WithTimeoutCause(f.ctx, 50*time.Millisecond, errSource)
		defer cancel()
		if err := f.another().c.Exec(ctx, "SELECT pg_sleep(60)"); !errors.Is(err, errSource) {
			f.Errorf("got %v", err)
		}

		wrong, err := ParseURL(f.admin.URL, "wrong")
		f.ok(err)
		_, err = Open(f.ctx, wrong, "test")
		f.fails(err, Other, "refused the password")
	})
}

func (f fixture) copyOut(query string) (rows [][]byte) {
	f.Helper()
	f.ok(f.c.CopyOut(f.ctx, query, func(row change.Row) error {
		rows = append(rows, slices.Clone(row))
		return nil
	}))
	slices.SortFunc(rows, bytes.Compare)
	return rows
}

func TestCopy(t *testing.T) {
	onTargets(t, func(f fixture) {
		table := newTable("t", 1, integer("id"), text("name"))
		f.create(table)
		f.commit()
		rows := [][]byte{f.rowOf(table, "1", ""), f.rowOf(table, "2", strings.Repeat("x", 3*copyBuffer)), f.rowOf(table, "3", "NULL")}
		copyIn := func(rows Rows) error { f.c.Begin(); return f.c.CopyIn(f.ctx, table.Quoted(), table.Names(), rows) }

		f.run("in and out", func(f fixture) {
			if got := f.copyOut("SELECT * FROM shop.t"); got != nil {
				f.Errorf("an empty table gave %q", got)
			}
			f.ok(copyIn(pieces()))
			f.ok(copyIn(pieces(rows...)))
			if got := f.copyOut("SELECT * FROM shop.t"); !slices.EqualFunc(got, rows, bytes.Equal) {
				f.Errorf("got %.40q", got)
			}
		})
		f.run("a producer that fails leaves nothing", func(f fixture) {
			f.fails(copyIn(func(write func([]byte) error) error { return errors.Join(pieces(rows...)(write), errSource) }), Other, "source failed")
			if f.c.Commit(f.ctx) == nil {
				f.Error("committed")
			}
			f.ok(f.c.Rollback(f.ctx))
			f.want("SELECT count(*) FROM shop.t", "0")
		})
		f.run("after a failed statement", func(f fixture) {
			f.c.Begin()
			f.c.Queue("SELECT * FROM shop.absent")
			f.ok(copyIn(pieces(rows...)))
			f.fails(f.c.Sync(f.ctx), Missing, "absent")
		})
		f.run("a refused row", func(f fixture) {
			f.ok(copyIn(pieces(rows[0], rows[0], rows[1])))
			f.fails(f.c.Sync(f.ctx), Duplicate, "duplicate")
		})
	})
}

func TestStages(t *testing.T) {
	onTargets(t, func(f fixture) {
		table := newTable("t", 1, integer("id"), text("name"))
		fill := func(id string) string {
			staged := f.c.Stage(table.Types(), table.Key)
			f.ok(f.c.Fill(f.ctx, staged, pieces(f.rowOf(table, id, "a"))))
			return "SELECT * FROM " + staged.Relation() + " s"
		}
		first, second := fill("1"), fill("2")
		f.want(first, "1 a")
		f.want(second, "2 a")
		f.commit()
		f.want(first, "")

		const catalog = "SELECT oid, relfilenode, xmin FROM pg_class WHERE relnamespace = pg_my_temp_schema() ORDER BY 1"
		before := f.get(catalog)
		f.want(fill("3"), "3 a")
		f.commit()
		f.want(catalog, before)

		fill("4")
		f.ok(f.c.Rollback(f.ctx))
		f.want(fill("5"), "5 a")
		for i := range maxStages + 3 {
			f.c.Stage([]string{fmt.Sprintf("bit(%d)", i+1)}, nil)
		}
		f.c.TrimStages()
		f.commit()
		f.want("SELECT count(*) FROM pg_class WHERE relkind = 'r' AND relnamespace = pg_my_temp_schema()", strconv.Itoa(maxStages))
	})
}

func TestPolitely(t *testing.T) {
	onTargets(t, func(f fixture) {
		f.exec("CREATE TABLE shop.t (id integer)")
		analyst, reader := f.another(), f.another()
		analyst.exec("BEGIN; SELECT * FROM shop.t")
		alter := func() error { f.c.Queue("ALTER TABLE shop.t ADD n integer"); return nil }
		f.fails(f.c.Politely(f.ctx, 0, alter), LockTimeout, "lock timeout")

		done := make(chan error)
		go func() { done <- f.c.Politely(f.ctx, Forever, alter) }()
		reader.exec("SET statement_timeout = '10s'")
		for range 10 {
			time.Sleep(20 * time.Millisecond)
			reader.want("SELECT count(*) FROM shop.t", "0")
		}
		analyst.exec("COMMIT")
		f.ok(<-done)
		f.want("SHOW lock_timeout", "0")
		f.commit()
		f.want("SELECT count(n) FROM shop.t", "0")
	})
}

func TestProductName(t *testing.T) {
	for version, want := range map[string]string{
		"PostgreSQL 15.8 (Debian 15.8-0+deb12u1) on x86_64-pc-linux-gnu":            "PostgreSQL 15.8",
		"PostgreSQL 9.4.26 (Greenplum Database 6.24.3 build dev) on x86_64":         "Greenplum Database 6.24.3",
		"PostgreSQL 14.4 (Apache Cloudberry 2.0.0-incubating build 1) on x86_64-pc": "Apache Cloudberry 2.0.0-incubating",
	} {
		if got := productName(version); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
