package e2e_test

import (
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestJobGraphWithTwoTargets(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		mirror := src.Server.NewSource(t)
		r := jobsFrom(t, src).into(dst).intoMySQL(mirror, "mirror")
		r.variables += " -Ddatabase=" + src.Name
		src.Exec(t, `CREATE TABLE events (id INT PRIMARY KEY, what TEXT, at DATETIME); CREATE TABLE keyless (n INT); CREATE TABLE events_tmp (n INT);
			INSERT INTO events VALUES (1, 'a', '2024-01-01'), (2, 'future', '2999-01-01'); INSERT INTO keyless VALUES (1), (1)`)
		mirror.Exec(t, "CREATE TABLE keyless (other TEXT)")

		r.run(0, `读出记录总数 : +5\n`, "graph.json")
		src.Exec(t, "INSERT INTO events VALUES (3, 'b', '2024-01-02'); DELETE FROM events WHERE id = 1")
		r.run(0, "", "graph.json")
		wantJobRows(t, mirror, "SHOW TABLES", "[[events] [keyless]]")
		wantJobRows(t, mirror, "SELECT what FROM events UNION ALL SELECT sum(n) FROM keyless ORDER BY 1", "[[2] [b] [future]]")
		wantJobRows(t, dst, "SELECT id, kind FROM ods.log ORDER BY id", "[[1 a] [3 b]]")

		// A branch that fails does not stop the other.
		src.Exec(t, "INSERT INTO events VALUES (4, 'c', '2024-01-03')")
		r.run(1, "branch 1: ", "graph.json", "-Dmirror_password=wrong")
		wantJobRows(t, dst, "SELECT count(*) FROM ods.log", "[[3]]")
	})
}

func TestJobGraphFromPostgres(t *testing.T) {
	t.Parallel()
	dbtest.EachPostgresPair(t, func(t *testing.T, src *dbtest.PostgresSource, dst *dbtest.Target) {
		b, err := dbtest.AnySource()
		check(t, err)
		mirror := dbtest.SharedSource(t, b, quiet)
		r := jobRunner{t: t}.into(src.Target).with("from", "jdbc:postgresql://"+src.Server.Addr+"/"+src.Name, src.User, src.Password)
		createFor(t, src.Target, `CREATE TABLE events (id int PRIMARY KEY, what text, at timestamp); CREATE TABLE events_tmp (n int);
			CREATE SCHEMA other; CREATE TABLE other.unasked (n int); INSERT INTO events VALUES (1, 'a', '2024-01-01'), (2, 'future', '2999-01-01')`)

		r.into(dst).intoMySQL(mirror, "mirror").run(0, "", "graph.json", "-Ddatabase=public")
		wantJobRows(t, mirror, "SHOW TABLES", "[[events]]")
		wantJobRows(t, mirror, "SELECT what FROM events ORDER BY id", "[[a] [future]]")
		wantJobRows(t, dst, "SELECT id, kind FROM ods.log", "[[1 a]]")
	})
}
