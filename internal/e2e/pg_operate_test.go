package e2e_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestPgTablesThatCannotStream(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		p.src.Exec(t, `CREATE TABLE bare (n integer); CREATE TABLE timed (n integer); CREATE TABLE events (n integer); CREATE TABLE keyed (n integer PRIMARY KEY);
			CREATE UNLOGGED TABLE cache (n integer PRIMARY KEY); CREATE TABLE deferred (n integer PRIMARY KEY DEFERRABLE);
			INSERT INTO bare VALUES (1); INSERT INTO events VALUES (1); INSERT INTO keyed VALUES (1); INSERT INTO deferred VALUES (1)`)
		p.configure("tables: [{match: public.events, insert_only: true}, {match: public.timed, refresh_every: 1s}]")
		p.start()
		p.requireEqual()
		p.requireState("bare", "periodic", `ALTER TABLE "public"."bare" REPLICA IDENTITY FULL`)
		p.requireState("cache", "periodic", "SET LOGGED")
		if _, err := p.Get("/readyz", patience); err != nil {
			t.Error(err)
		}
		if got := p.dst.Value(t, "SELECT state || ' ' || (age > '0') FROM plumline.tables WHERE name = 'public.bare'"); got != "periodic true" {
			t.Errorf("the target says %s", got)
		}

		// No write fails, and wait covers these tables without wearing out the brakes.
		for range 4 {
			p.src.Exec(t, "UPDATE bare SET n = n + 1; UPDATE deferred SET n = n + 1; INSERT INTO cache SELECT n FROM bare")
			p.requireEqual()
		}
		p.src.Exec(t, "INSERT INTO timed VALUES (1)")
		eventually(t, "the table is refreshed unasked", func() bool { return p.dst.Value(t, "SELECT count(*) FROM timed") == "1" })

		p.step("events", 0, "INSERT INTO events VALUES (2), (2)")
		p.src.Exec(t, "DELETE FROM events")
		p.requireEqual("public.events")
		if p.requireState("events", "live", ""); p.dst.Value(t, "SELECT count(*) FROM events") != "3" {
			t.Error("a delete has reached an insert-only table")
		}
		p.step("events", 0, "TRUNCATE events")

		p.src.Exec(t, "ALTER TABLE bare REPLICA IDENTITY FULL; ALTER TABLE keyed DROP CONSTRAINT keyed_pkey")
		eventually(t, "the source takes updates of the table that lost its key", func() bool { return p.src.Run("UPDATE keyed SET n = 5") == nil })
		p.requireEqual()
		p.requireState("keyed", "periodic", "replica identity")
		p.requireState("bare", "live", "")
		p.step("bare", 0, "UPDATE bare SET n = 0")

		p.src.Exec(t, "ALTER TABLE bare ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
		if err := p.Wait(patience); err == nil {
			t.Error("wait succeeded")
		}
		p.requireState("bare", "failed", "BYPASSRLS")
	})
}

func TestPgSlot(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		p.src.Exec(t, "CREATE TABLE a (id integer PRIMARY KEY); CREATE TABLE other (id integer PRIMARY KEY)")
		p.configure("exclude: [public.other]\nrecopy: {per_day: 100}")
		p.start()
		p.requireEqual("public.other")
		slot := p.slots("slot_name")[0]
		eventually(t, "the status shows the slot", func() bool {
			status, err := p.Get("/status", patience)
			return err == nil && strings.Contains(string(status), `"retained_bytes"`)
		})
		p.src.Exec(t, "INSERT INTO other VALUES (1)")
		end := p.src.Value(t, "SELECT pg_current_wal_lsn()")
		eventually(t, "the slot moves although the table is idle", func() bool { return p.slots("confirmed_flush_lsn >= '" + end + "'")[0] == "t" })

		for i, harm := range []string{
			"SELECT pg_replication_slot_advance('" + slot + "', pg_current_wal_lsn())",
			"SELECT pg_drop_replication_slot('" + slot + "')",
			"DROP PUBLICATION " + slot,
		} {
			p.stop()
			eventually(t, "the slot is free", func() bool { return p.slots("active")[0] == "f" })
			p.src.Exec(t, "INSERT INTO a SELECT count(*) FROM a")
			p.src.Exec(t, harm)
			p.start()
			p.requireEqual("public.other")
			if copies := p.table("a").Copies; copies != i+2 {
				t.Fatalf("after %s the table has had %d copies", harm, copies)
			}
		}

		detach := func(want int, args ...string) string {
			return p.command(want, "detach", args...)
		}
		if out := detach(1, "--yes"); !strings.Contains(out, "stop it first") {
			t.Errorf("beside a daemon, detach said: %s", out)
		}
		p.stop()
		if detach(1); len(p.slots("slot_name")) != 1 {
			t.Fatal("detach went ahead without an answer")
		}
		detach(0, "--yes")
		left := p.src.Value(t, "SELECT count(*) FROM pg_publication") + p.dst.Value(t, "SELECT count(*) FROM plumline.tables") + p.dst.Value(t, "SELECT count(*) FROM plumline.pipelines")
		if slots := p.slots("slot_name"); len(slots) > 0 || left != "000" {
			t.Errorf("detach left the slots %q, and publications, table states and pipelines: %s", slots, left)
		}
		p.requireEqual("public.other")
	})
}

func TestPgSourceInTrouble(t *testing.T) {
	t.Parallel()
	dbtest.EachPostgresSourceBuild(t, func(t *testing.T, source dbtest.Build) {
		dbtest.EachTargetBuild(t, func(t *testing.T, target dbtest.Build) {
			// Only sessions that ask for it wait for this standby, which never comes.
			server, err := dbtest.StartPostgres(source, dbtest.Options{Settings: []string{"wal_level=logical", "synchronous_standby_names=ghost", "synchronous_commit=local"}})
			check(t, err)
			t.Cleanup(server.Close)
			p := newPgPipeline(t, server.NewSource(t), dbtest.Mirror(t, target))
			p.src.Exec(t, "CREATE TABLE a (id integer PRIMARY KEY); CREATE TABLE b (id integer PRIMARY KEY)")
			p.start()
			p.requireEqual()
			p.step("a", 0, "INSERT INTO a VALUES (0)")

			// The stream has passed this commit, and no chunk can see it yet.
			writer, committed := p.src.Conn(t), make(chan error, 1)
			go func() { committed <- writer.Run("SET synchronous_commit = on; INSERT INTO a VALUES (1)") }()
			eventually(t, "the row arrives", func() bool { return p.dst.Value(t, "SELECT count(*) FROM a") == "2" })
			p.command(0, "resync", "a")
			eventually(t, "the copy waits", func() bool { return strings.Contains(p.table("a").Reason, "waiting for a transaction") })
			p.src.Exec(t, "RESET ROLE; SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
			check(t, <-committed)
			p.requireEqual()

			server.Kill()
			check(t, server.Restart())
			p.step("b", 0, "INSERT INTO b VALUES (1)")
			if !source.AtLeast("13") {
				return
			}
			p.stop()
			check(t, server.Restart("max_slot_wal_keep_size=0"))
			p.src.Exec(t, "RESET ROLE")
			eventually(t, "the source gives the slot up", func() bool {
				p.src.Exec(t, "INSERT INTO b SELECT max(id) + 1 FROM b; SELECT pg_switch_wal(); CHECKPOINT")
				return p.slots("wal_status")[0] == "lost"
			})
			check(t, server.Restart("max_slot_wal_keep_size=1GB"))
			p.start()
			if p.requireEqual(); !strings.Contains(p.Log(), "was invalidated") {
				t.Error("the log does not say why the tables were copied")
			}
		})
	})
}

func TestPgRetainedWALShowsWhileTheTargetIsAway(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		p.src.Exec(t, "CREATE TABLE a (id integer PRIMARY KEY)")
		p.start()
		p.requireEqual()
		p.dst.Exec(t, "ALTER ROLE "+p.dst.User+" NOLOGIN")
		p.dst.Exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '"+p.dst.User+"'")
		eventually(t, "the daemon retries", func() bool { return p.status().State == "retrying" })
		retained := func() float64 {
			metrics, err := p.Get("/metrics", patience)
			check(t, err)
			var n float64
			if m := regexp.MustCompile(`plumline_wal_retained_bytes\{.*\} (\S+)`).FindSubmatch(metrics); m != nil {
				n, _ = strconv.ParseFloat(string(m[1]), 64)
			}
			return n
		}
		before := retained()
		p.src.Exec(t, "INSERT INTO a SELECT generate_series(1, 20000)")
		eventually(t, "the metric grows", func() bool { return retained() > before+1e6 })
		p.dst.Exec(t, "ALTER ROLE "+p.dst.User+" LOGIN")
		p.step("a", 0)
	})
}

func TestPgRefusedStartLeavesNoSlot(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		p.src.Exec(t, "CREATE TABLE a (id integer PRIMARY KEY)")
		p.dst.Exec(t, "CREATE TABLE a (id integer)")
		own := newPgPipeline(t, p.src, p.src.Target, "--target-schema", "mirror")
		for p, cause := range map[*pgPipeline]string{p: "is in the way", own: "one database"} {
			check(t, p.Spawn("run"))
			if code := p.exit(); code != 1 || !strings.Contains(p.Log(), cause) || len(p.slots("slot_name")) > 0 {
				t.Errorf("run exited with %d and left the slots %q, where the cause is: %s", code, p.slots("slot_name"), cause)
			}
		}
	})
}

func TestPgGivenPublicationAndSlot(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		slot := "given_" + p.src.User
		p.src.Exec(t, `RESET ROLE; CREATE TABLE a (id integer PRIMARY KEY); CREATE TABLE b (id integer PRIMARY KEY); INSERT INTO a VALUES (1);
			GRANT SELECT ON a, b TO `+p.src.User+`; REVOKE CREATE ON DATABASE `+p.src.Name+` FROM `+p.src.User+`; CREATE PUBLICATION "Theirs" FOR TABLE a`)
		p.src.Exec(t, "SELECT pg_create_logical_replication_slot('"+slot+"', 'pgoutput')")
		p.src.Exec(t, "INSERT INTO a VALUES (2)")
		p.configure("postgres: {publication: Theirs, slot: " + slot + "}")
		p.start()
		p.requireEqual()
		p.step("a", 0, "UPDATE a SET id = -id")
		p.requireState("b", "periodic", `ALTER PUBLICATION "Theirs" ADD TABLE`)
		p.step("a", 1, `ALTER PUBLICATION "Theirs" DROP TABLE a; INSERT INTO a VALUES (3); ALTER PUBLICATION "Theirs" ADD TABLE a`)
		if slots := p.slots("slot_name"); len(slots) != 1 {
			t.Errorf("the slots are %q", slots)
		}
	})
}

func TestPgSnapshotNeedsNoSlot(t *testing.T) {
	t.Parallel()
	dbtest.EachPostgresSourceBuild(t, func(t *testing.T, source dbtest.Build) {
		dbtest.EachTargetBuild(t, func(t *testing.T, target dbtest.Build) {
			// This server's WAL cannot be followed, and the account may only read.
			src := &dbtest.PostgresSource{Target: dbtest.SharedTarget(t, source, dbtest.Options{})}
			src.Exec(t, `CREATE TABLE keyed (k text PRIMARY KEY, v text); INSERT INTO keyed SELECT md5(i::text), i FROM generate_series(1, 5000) i;
				CREATE TABLE bare AS TABLE keyed; CREATE TABLE parted (k text, v text) PARTITION BY HASH (k);
				CREATE TABLE p0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0); CREATE TABLE p1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
				INSERT INTO parted TABLE keyed; ANALYZE; GRANT SELECT ON ALL TABLES IN SCHEMA public TO `+src.User)
			p := newPgPipeline(t, src, dbtest.Mirror(t, target), "--chunk-size", "100KiB")
			for range 2 {
				p.snapshot()
				p.requireEqual()
				src.Exec(t, "DELETE FROM keyed WHERE k < '1'; UPDATE bare SET v = 'x' WHERE k < '2'")
			}
			check(t, p.Spawn("run"))
			if code := p.exit(); code != 1 || !strings.Contains(p.Log(), "wal_level = logical") || !strings.Contains(p.Log(), " REPLICATION") {
				t.Errorf("run exited with %d", code)
			}
		})
	})
}
