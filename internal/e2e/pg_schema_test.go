package e2e_test

import (
	"fmt"
	"testing"
)

// toasted is too long and too random to be stored in its row.
const toasted = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 300))"

func TestPgRows(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		p.src.Exec(t, `CREATE SCHEMA "other one"; CREATE TABLE "other one"."it's ""x""" ("a b" text PRIMARY KEY);
			CREATE TABLE doc (id integer PRIMARY KEY, n integer, body text); INSERT INTO doc SELECT i, 0, `+toasted+` FROM generate_series(1, 4) i;
			CREATE TABLE child (id integer PRIMARY KEY, doc integer REFERENCES doc ON UPDATE CASCADE ON DELETE CASCADE); INSERT INTO child VALUES (1, 1), (2, 2);
			CREATE TABLE whole (LIKE doc INCLUDING ALL); ALTER TABLE whole REPLICA IDENTITY FULL; INSERT INTO whole TABLE doc;
			CREATE TABLE indexed (id integer PRIMARY KEY, code text NOT NULL UNIQUE); ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_code_key;
			INSERT INTO indexed VALUES (1, 'a'), (2, 'b');
			CREATE TABLE deferred (id integer PRIMARY KEY DEFERRABLE); ALTER TABLE deferred REPLICA IDENTITY FULL; INSERT INTO deferred VALUES (1), (2), (3);
			CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (indexed); INSERT INTO heir VALUES (1, 'a');
			CREATE TABLE made (id integer PRIMARY KEY, title text, twice bigint GENERATED ALWAYS AS (id * 2) STORED, body text,
				size integer GENERATED ALWAYS AS (length(body)) STORED, "both" text GENERATED ALWAYS AS (md5(title || body)) STORED);
			INSERT INTO made (id, title, body) VALUES (1, 'a', `+toasted+`)`)
		p.start()
		p.requireEqual()
		p.step("doc", 0, "UPDATE doc SET n = 1; UPDATE doc SET id = id + 10 WHERE id < 3; UPDATE doc SET n = 2; UPDATE doc SET id = 1 WHERE id = 3")
		p.step("child", 0, "DELETE FROM doc WHERE id = 12")
		p.step("whole", 0, "UPDATE whole SET n = 1; UPDATE whole SET id = -id; DELETE FROM whole WHERE id = -2")
		p.step("indexed", 0, "UPDATE ONLY indexed SET id = id + 10; UPDATE indexed SET code = 'c' WHERE code = 'a'; DELETE FROM indexed WHERE code = 'b'")
		p.step("deferred", 0, "UPDATE deferred SET id = id + 1")
		p.step("made", 0, "INSERT INTO made (id, title, body) VALUES (2, '', ''), (3, NULL, 'x\"\\'); UPDATE made SET id = 4 WHERE id = 2")
		p.step("made", 0, "UPDATE made SET title = 'b'")
		p.step("doc", 0, "BEGIN; INSERT INTO doc VALUES (50); TRUNCATE doc, child; INSERT INTO doc VALUES (51); SAVEPOINT s; INSERT INTO doc VALUES (52); ROLLBACK TO s; COMMIT")
		if p.src.Server.AtLeast("18") {
			p.step("made", 1, "ALTER TABLE made ADD loud text GENERATED ALWAYS AS (upper(title)) VIRTUAL")
			p.step("made", 0, "UPDATE made SET title = 'c'")
		}
		p.step("loose", 1, "CREATE TABLE loose (n integer, half numeric(4,1) GENERATED ALWAYS AS (n / 3.0) STORED); ALTER TABLE loose REPLICA IDENTITY FULL; INSERT INTO loose VALUES (1), (1)")
		p.step("loose", 0, "UPDATE loose SET n = 2 WHERE ctid = '(0,1)'")
		p.step("doc", 0, "INSERT INTO doc SELECT i, i, repeat('x', 100) FROM generate_series(100, 30000) i")
	})
}

func TestPgColumnChanges(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		p.src.Exec(t, `CREATE TYPE mood AS ENUM ('sad');
			CREATE TABLE a (id integer PRIMARY KEY, x varchar(5), y varchar(5), m mood, n integer); INSERT INTO a VALUES (1, 'x', 'y', 'sad', 1), (2, 'p', 'q', NULL, 2)`)
		p.configure("recopy: {per_day: 100}")
		p.start()
		p.requireEqual()
		const write = "UPDATE a SET n = n + 1 WHERE id = 1"
		p.step("a", 0, "VACUUM FULL a", write)
		p.step("a", 0, `ALTER TABLE a ADD d text[] DEFAULT '{"a b"}'`, write, "ALTER TABLE a ADD e timestamptz DEFAULT now()", write)
		p.step("a", 0, "ALTER TABLE a ADD f integer DEFAULT 7; ALTER TABLE a ALTER f SET DEFAULT 8")
		p.step("a", 0, "ALTER TABLE a RENAME x TO z; ALTER TABLE a RENAME y TO x; ALTER TABLE a RENAME z TO y", write)
		p.step("a", 0, "ALTER TABLE a ALTER x TYPE text, ALTER y TYPE varchar(9), DROP e", "UPDATE a SET y = 'ninechars'")
		p.step("a", 0, "ALTER TYPE mood ADD VALUE 'glad'", "UPDATE a SET m = 'glad' WHERE id = 2")
		p.step("a", 0, "ALTER TABLE a ALTER n SET NOT NULL", write)

		// None of these leaves a trace in the stream, and no row follows them.
		p.step("a", 1, "ALTER TABLE a ALTER n TYPE integer USING n * 100")
		p.step("a", 1, "ALTER TABLE a ADD r float8 DEFAULT random()")
		p.step("a", 1, "ALTER TABLE a DROP r, ADD r float8 DEFAULT 1")
		p.step("a", 1, "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'")
		p.step("a", 1, "ALTER TABLE a DROP CONSTRAINT a_pkey, ADD PRIMARY KEY (id, n)")

		// The stream meets these when the catalog is far ahead.
		copies := p.table("a").Copies
		p.stop()
		for _, sql := range []string{"ALTER TABLE a ADD g integer DEFAULT 1", write, "ALTER TABLE a ADD h integer DEFAULT 2", write} {
			p.src.Exec(t, sql)
		}
		p.start()
		if p.requireEqual(); p.table("a").Copies != copies {
			t.Error("columns that were added one by one have led to a copy")
		}
		p.stop()
		for _, sql := range []string{"UPDATE a SET h = 5", "ALTER TABLE a RENAME h TO i", "UPDATE a SET i = 6 WHERE id = 1", "ALTER TABLE a DROP i, ADD i integer"} {
			p.src.Exec(t, sql)
		}
		p.start()
		p.requireEqual()
	})
}

func TestPgTablesComeAndGo(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		p.src.Exec(t, "CREATE TABLE a (id integer PRIMARY KEY); INSERT INTO a VALUES (1)")
		p.start()
		p.requireEqual()
		p.step("b", 1, "CREATE TABLE b (id integer PRIMARY KEY, v text); INSERT INTO b VALUES (1, 'before it was published')")
		p.src.Exec(t, "ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b; INSERT INTO a VALUES (2, 'x'); INSERT INTO b VALUES (3)")
		p.requireEqual()
		p.requireCopiesAtMost(1)
		p.src.Exec(t, "DROP TABLE a, b; CREATE TABLE a (id integer PRIMARY KEY, v text); INSERT INTO a VALUES (9, 'new')")
		p.requireEqual()

		// No stream has this row, and no query sees it when the table is published.
		p.stop()
		p.src.Exec(t, "CREATE TABLE late (id integer PRIMARY KEY)")
		writer := p.src.Conn(t)
		check(t, writer.Run("BEGIN; INSERT INTO late VALUES (1)"))
		p.start()
		eventually(t, "the copy waits for the writer", func() bool {
			late, _ := p.status().Table("public.late")
			return late.Reason != ""
		})
		check(t, writer.Run("COMMIT"))
		p.requireEqual()
		p.step("late", 0, "INSERT INTO late VALUES (2)")
	})
}

func TestPgPartitions(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		p.src.Exec(t, `CREATE TABLE a (id integer PRIMARY KEY, v text) PARTITION BY RANGE (id);
			CREATE TABLE a0 PARTITION OF a FOR VALUES FROM (-10) TO (10); CREATE TABLE a1 PARTITION OF a FOR VALUES FROM (10) TO (20);
			CREATE TABLE a2 (v text, id integer PRIMARY KEY); ALTER TABLE a ATTACH PARTITION a2 FOR VALUES FROM (20) TO (30);
			INSERT INTO a SELECT i, i FROM generate_series(-5, 25) i;
			CREATE TABLE l (k text PRIMARY KEY) PARTITION BY LIST (k); CREATE TABLE l1 PARTITION OF l FOR VALUES IN ('a'); CREATE TABLE l2 PARTITION OF l DEFAULT;
			INSERT INTO l VALUES ('a'), ('b')`)
		p.configure("recopy: {per_day: 100}")
		p.start()
		p.requireEqual()
		p.step("a", 0, "UPDATE a SET id = 29 WHERE id = 1; UPDATE a SET v = 'new' WHERE id > 15", "ALTER TABLE a ADD w integer DEFAULT 3", "UPDATE a SET w = 4 WHERE id = 22")
		p.step("a", 0, "TRUNCATE a1; INSERT INTO a VALUES (11)")
		p.step("a", 0, "DROP TABLE a0")
		p.step("a", 0, "CREATE TABLE a3 (LIKE a INCLUDING ALL); ALTER TABLE a ATTACH PARTITION a3 FOR VALUES FROM (30) TO (40)")
		p.step("a", 0, "INSERT INTO a VALUES (31)")
		copies := 1
		if p.src.Server.AtLeast("13") {
			copies = 0
		}
		p.step("a", copies, "CREATE TABLE a4 PARTITION OF a FOR VALUES FROM (40) TO (50); INSERT INTO a VALUES (41)")
		p.step("a", 1, "CREATE TABLE a5 (LIKE a INCLUDING ALL); INSERT INTO a5 VALUES (51); ALTER TABLE a ATTACH PARTITION a5 FOR VALUES FROM (50) TO (60)")
		p.step("a", 1, "ALTER TABLE a DETACH PARTITION a5; INSERT INTO a5 VALUES (52); ALTER TABLE a ATTACH PARTITION a5 FOR VALUES FROM (50) TO (60)")
		p.step("a", 0, "ALTER TABLE a DETACH PARTITION a2")
		p.step("a", 0, "TRUNCATE a; INSERT INTO a VALUES (12)")
		p.step("l", 1, "TRUNCATE l1")
	})
}

func TestPgShaping(t *testing.T) {
	eachPgPair(t, func(t *testing.T, p *pgPipeline) {
		p.src.Exec(t, `CREATE TABLE a (id integer PRIMARY KEY, secret text, mail text, ok boolean, size integer GENERATED ALWAYS AS (length(secret)) STORED);
			INSERT INTO a VALUES (1, 'hidden', 'x@example.com', true); CREATE TABLE left_out (id integer PRIMARY KEY)`)
		p.configure(`mask_key: 0123456789abcdef
exclude: [public.left_out]
tables: [{match: public.a, exclude_columns: [secret], mask: [{column: mail, with: hash}], types: [{column: ok, as: text}]}]`)
		p.start()
		check(t, p.Wait(patience))
		p.src.Exec(t, "INSERT INTO a VALUES (2, 'hidden', 'x@example.com', true)")
		const alike = "SELECT concat(count(*), ' ', count(DISTINCT (%s, ok, size)), ' ', min(length(%[1]s)), ' ', min(ok), ' ', min(size)) FROM a"
		for _, column := range []string{"mail", "address"} {
			check(t, p.Wait(patience))
			if got := p.dst.Value(t, fmt.Sprintf(alike, column)); got != "2 1 64 t 6" {
				t.Errorf("rows, distinct rows, length of %s, ok and size are %s", column, got)
			}
			if column == "mail" {
				p.src.Exec(t, "ALTER TABLE a RENAME mail TO address; ALTER TABLE a RENAME secret TO word; ALTER TABLE a ALTER id TYPE bigint")
			}
		}
		if got := p.dst.Value(t, "SELECT count(*) FROM pg_attribute WHERE attrelid = 'a'::regclass AND attname IN ('secret', 'word')"); got != "0" {
			t.Error("the excluded column is on the target")
		}
		if got := p.src.Value(t, "SELECT string_agg(tablename, ' ') FROM pg_publication_tables"); got != "a" {
			t.Errorf("the published tables are %s", got)
		}
	})
}
