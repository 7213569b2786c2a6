package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

// running returns a pipeline whose first load of the source, as the SQL leaves it, is done.
func running(t *testing.T, src *dbtest.Source, dst *dbtest.Target, sql, config string) *pipeline {
	t.Helper()
	src.Exec(t, sql)
	p := newPipeline(t, src, dst)
	if config != "" {
		p.configure(config)
	}
	dst.Exec(t, "SET search_path = "+src.Name+", public")
	p.start()
	p.wait()
	return p
}

func (p *pipeline) wait() {
	p.t.Helper()
	check(p.t, p.Wait(patience))
}

// await waits for a table's state, and requires that its reason says all the words.
func (p *pipeline) await(table, state string, words ...string) {
	p.t.Helper()
	var got e2e.TableStatus
	eventually(p.t, table+" is "+state, func() bool {
		got, _ = p.status().Table(p.src.Name + "." + table)
		return got.State == state
	})
	for _, word := range words {
		if !strings.Contains(got.Reason, word) {
			p.t.Errorf("the reason of %s lacks %q: %s", table, word, got.Reason)
		}
	}
}

// shows requires a query's rows on the target, written as in the case files.
func (p *pipeline) shows(query, want string) {
	p.t.Helper()
	var rows []string
	for _, row := range p.dst.Query(p.t, query) {
		rows = append(rows, strings.Join(row, "|"))
	}
	if got := strings.Join(rows, "; "); got != want {
		p.t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

func (p *pipeline) comesToShow(query, want string) {
	p.t.Helper()
	eventually(p.t, query+" gives "+want, func() bool { return p.dst.Value(p.t, query) == want })
}

const twoTables = `CREATE TABLE a (id INT PRIMARY KEY, v SMALLINT, w INT); INSERT INTO a VALUES (1, 300, 5), (2, 2, 6);
	CREATE TABLE other (id INT PRIMARY KEY)`

func TestViewsAndGrantsSurvive(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, twoTables, "")
		analyst := dst.User + "_analyst"
		dst.Exec(t, fmt.Sprintf(`CREATE ROLE %[1]s; GRANT %[1]s TO %[2]s; GRANT CREATE ON SCHEMA public TO %[1]s; GRANT SELECT ON a TO %[1]s;
			CREATE VIEW public.inner_view AS SELECT id, v, w FROM a; ALTER VIEW inner_view OWNER TO %[1]s;
			CREATE VIEW public.outer_view AS SELECT sum(v) AS v, count(w) AS w FROM inner_view; ALTER VIEW outer_view OWNER TO %[1]s;
			GRANT SELECT ON outer_view TO PUBLIC`, analyst, dst.User))
		for _, step := range []struct {
			sql, want string
			copies    int
		}{
			{"ALTER TABLE a MODIFY v INT; UPDATE a SET v = 70000 WHERE id = 2", "70300|2", 1},
			{"ALTER TABLE a DROP w", "70300|0", 1},
			{"SET sql_mode = ''; ALTER TABLE a MODIFY v TINYINT", "254|0", 2},
		} {
			src.Exec(t, step.sql)
			p.wait()
			p.shows("SELECT * FROM outer_view", step.want)
			p.shows(fmt.Sprintf(`SELECT pg_get_userbyid(relowner), has_table_privilege('public', oid, 'SELECT'), has_table_privilege('%s', 'a', 'SELECT')
				FROM pg_class WHERE relname = 'outer_view'`, analyst), analyst+"|t|t")
			if got := p.table("a").Copies; got != step.copies {
				t.Errorf("after %s: %d copies, want %d", step.sql, got, step.copies)
			}
		}
	})
}

func TestAViewThatBlocksAChangeHoldsUpItsTableAlone(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, twoTables, "")
		dst.Exec(t, "CREATE VIEW public.not_ours AS SELECT v FROM a")
		src.Exec(t, "ALTER TABLE a MODIFY v BIGINT; INSERT INTO a VALUES (3, 1 << 40, 0); INSERT INTO other VALUES (1)")
		p.await("a", "stale", "not_ours", "drop the view")
		p.comesToShow("SELECT count(*) FROM other", "1")
		p.shows("SELECT state, as_of IS NOT NULL FROM plumline.tables WHERE target_table = 'a'", "stale|t")
		if out := p.command(1, "wait"); !strings.Contains(out, "not_ours") {
			t.Errorf("wait said: %s", out)
		}
		dst.Exec(t, "DROP VIEW not_ours")
		p.await("a", "live")
		p.requireEqual()
		p.requireCopiesAtMost(1)
	})
}

func TestALongQueryHoldsUpNeitherOtherTablesNorOtherReaders(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, twoTables, "")
		analyst := dst.Conn(t)
		check(t, analyst.Run("BEGIN; SELECT count(*) FROM "+src.Name+".a"))
		src.Exec(t, "ALTER TABLE a ADD x INT DEFAULT 7; UPDATE a SET x = 8 WHERE id = 1; INSERT INTO other VALUES (1)")
		p.await("a", "copying", "altered")
		p.comesToShow("SELECT count(*) FROM other", "1")
		p.shows("SELECT count(*) FROM a", "2")
		check(t, analyst.Run("SELECT count(*) FROM "+src.Name+".other"))

		p.kill()
		src.Exec(t, "ALTER TABLE a ADD y INT DEFAULT 9; DELETE FROM a WHERE id = 2")
		p.start()
		check(t, analyst.Run("COMMIT"))
		p.requireEqual()
		p.requireCopiesAtMost(1)
	})
}

func TestWhatTheSourceDropsIsMovedAside(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, twoTables+"; INSERT INTO other VALUES (1)", "")
		for _, step := range []struct{ sql, table, rows string }{{"DROP TABLE a", "a", "2"}, {"DROP DATABASE " + src.Name, "other", "1"}} {
			src.Exec(t, step.sql)
			p.await(step.table, "dropped", "plumline_dropped")
			aside := dst.Value(t, fmt.Sprintf("SELECT target_schema || '.' || target_table FROM plumline.tables WHERE name = '%s.%s'", src.Name, step.table))
			p.shows("SELECT count(*) FROM "+aside, step.rows)
		}
		src.Exec(t, fmt.Sprintf("CREATE DATABASE %s CHARACTER SET latin1; USE %[1]s; CREATE TABLE a (s VARCHAR(3)); INSERT INTO a VALUES ('é')", src.Name))
		p.requireEqual()
	})
}

func TestAutomaticCopiesHaveBrakes(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, twoTables, "")
		rewrite := func(i int) { src.Exec(t, fmt.Sprintf("ALTER TABLE a ADD g%d INT AS (id + %[1]d) VIRTUAL", i)) }
		for i := range 3 {
			rewrite(i)
			p.requireEqual()
		}
		rewrite(3)
		p.await("a", "failed", "g3", "3 times", "resync")
		p.command(0, "resync", "a")
		p.requireEqual()

		p.stop()
		p.configure("recopy: {auto_limit: 1B}")
		p.start()
		rewrite(4)
		p.await("a", "stale", "g4", "auto_limit")
		p.command(0, "resync", src.Name+".a")
		p.requireEqual()
	})
}

func TestKeysThatWouldCollideStopTheirTable(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, "SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE days (day DATE PRIMARY KEY); INSERT INTO days VALUES ('2021-02-30')", "")
		src.Exec(t, "INSERT INTO days VALUES ('2021-02-31')")
		p.await("days", "failed", "column: day, as: text")
		p.stop()
		p.configure("tables: [{match: '*.days', types: [{column: day, as: text}]}]")
		p.start()
		p.wait()
		p.shows("SELECT day FROM days ORDER BY 1", "2021-02-30; 2021-02-31")
	})
}

func TestTablesThatAreNotReplicatedStillCount(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		far := src.Server.NewSource(t)
		far.Exec(t, fmt.Sprintf(`CREATE TABLE parent (id INT PRIMARY KEY, v VARCHAR(3) DEFAULT 'x'); INSERT INTO parent (id) VALUES (1), (2);
			GRANT SELECT ON parent TO %s`, src.User))
		p := running(t, src, dst, fmt.Sprintf(`CREATE TABLE skipped (id INT PRIMARY KEY); INSERT INTO skipped VALUES (1), (2);
			CREATE TABLE child (id INT PRIMARY KEY, near INT, far INT, FOREIGN KEY (near) REFERENCES skipped (id) ON DELETE CASCADE,
				FOREIGN KEY (far) REFERENCES %s.parent (id) ON UPDATE CASCADE);
			INSERT INTO child VALUES (1, 1, 1), (2, 2, 2)`, far.Name), "tables: [{match: '*.skipped', skip: true}]")
		defer src.Exec(t, "DROP TABLE child")
		src.Exec(t, fmt.Sprintf(`DELETE FROM skipped WHERE id = 1; UPDATE %s.parent SET id = 3 WHERE id = 2;
			CREATE TABLE twin LIKE %[1]s.parent; INSERT INTO twin (id) VALUES (1)`, far.Name))
		p.only = []string{"child", "twin"}
		p.requireEqual()
		p.shows("SELECT * FROM child", "2|2|3")
		if child, twin := p.table("child").Copies, p.table("twin").Copies; child != 1 || twin != 0 {
			t.Errorf("child was copied %d times and twin %d, want 1 and 0", child, twin)
		}
	})
}

func TestNamesFoldAsOnTheSource(t *testing.T) {
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		src, dst := dbtest.SharedSource(t, source, dbtest.Options{LowerCaseTableNames: true}), dbtest.SharedTarget(t, target, dbtest.Options{})
		p := running(t, src, dst, twoTables, "")
		src.Exec(t, "ALTER TABLE "+strings.ToUpper(src.Name)+".A ADD x INT DEFAULT 1; RENAME TABLE OTHER TO Mixed; INSERT INTO MIXED VALUES (1)")
		p.requireEqual()
		p.requireCopiesAtMost(1)
	})
}

func TestATableInTheWayIsLeftAlone(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, twoRows)
		dst.Exec(t, fmt.Sprintf("CREATE SCHEMA %s AUTHORIZATION %s; CREATE TABLE %[1]s.a AS SELECT 'mine'::text AS v", src.Name, dst.User))
		p := newPipeline(t, src, dst)
		if out := p.command(1, "run"); !strings.Contains(out, "in the way") || !strings.Contains(out, "adopt") {
			t.Errorf("run said:\n%s", out)
		}
		p.shows("SELECT v FROM "+src.Name+".a", "mine")
	})
}

func TestViewsTurnToTheTableThatTakesTheName(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, twoRows, "")
		dst.Exec(t, fmt.Sprintf("CREATE VIEW public.total AS SELECT sum(id) FROM a; ALTER VIEW total OWNER TO %s; "+
			"GRANT CREATE ON SCHEMA public TO %[1]s; GRANT SELECT ON a TO PUBLIC", dst.User))
		for _, step := range [][2]string{
			{"CREATE TABLE next LIKE a; INSERT INTO next VALUES (10, ''); RENAME TABLE a TO previous, next TO a", "10"},
			{"DROP TABLE a; CREATE TABLE a (extra INT, id INT PRIMARY KEY); INSERT INTO a VALUES (0, 20)", "20"},
			{"DROP TABLE a; RENAME TABLE previous TO a", "3"},
		} {
			src.Exec(t, step[0])
			p.requireEqual()
			p.shows("SELECT sum, has_table_privilege('public', 'a', 'SELECT') FROM total", step[1]+"|t")
		}
	})
}
