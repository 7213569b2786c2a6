package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestCheckGoesOnFromTheLastRun(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, "CREATE TABLE users (id INT PRIMARY KEY, card TEXT); CREATE TABLE o_1 (id INT PRIMARY KEY)")
		p := newPipeline(t, src, dst)
		p.configure(`
new_tables: ignore
tables:
  - {match: "*.users", exclude_columns: [card]}
  - {match: "*.o_*", into: sales.orders, origin_column: shard}
  - {match: ` + src.Name + `.o_2, skip: false}`)
		p.start()
		check(t, p.Wait(patience))
		src.Exec(t, "ALTER TABLE users CHANGE card paid_by TEXT; RENAME TABLE users TO people")
		check(t, p.Wait(patience))
		p.stop()

		src.Exec(t, "CREATE TABLE o_2 LIKE o_1; CREATE TABLE later (id INT)")
		out := p.command(0, "check", "--ddl")
		requireLines(t, out, "people: paid_by is left out", "o_2: shard is added", "Skipped by the rules: "+src.Name+".later")
		if strings.Contains(out, "CREATE TABLE") {
			t.Errorf("it would make a table that exists:\n%s", out)
		}
	})
}

func TestCheckLooksAtEveryDatabase(t *testing.T) {
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		src := dbtest.PrivateSource(t, source, dbtest.Options{Settings: []string{"binlog-ignore-db=db_unlogged", "binlog-row-image=MINIMAL"}})
		src.Exec(t, fmt.Sprintf(`CREATE DATABASE db_fine; CREATE DATABASE db_unlogged; CREATE DATABASE db_unread;
			CREATE TABLE db_fine.t (v INT); CREATE TABLE db_unread.t (v INT);
			GRANT SELECT ON db_fine.* TO %s; GRANT SELECT ON db_unlogged.* TO %[1]s; GRANT INSERT ON db_unread.* TO %[1]s`, src.User))
		p := newPipeline(t, src, dbtest.SharedTarget(t, target, dbtest.Options{}))
		p.configure(`{databases: ["db_*", "typo*"], tables: [{match: db_fine.t, filter: v > 0}]}`)
		requireLines(t, p.command(1, "check"), "remove binlog-ignore-db=db_unlogged", "GRANT SELECT ON `db_unread`.*", "GRANT LOCK TABLES ON `db_fine`.*",
			"typo* in `databases` matches nothing", "binlog_row_image is MINIMAL")
	})
}

func TestCheckPlansLoads(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY)")
		p := newPipeline(t, src, dst)
		p.configure("loads: [{table: t, into: sales.copied}]")
		requireLines(t, p.command(0, "check"), "sales.copied", "No problems")
		p.configure("loads: [{table: misspelt}]")
		requireLines(t, p.command(1, "check"), "Problems", "misspelt")

		p.Config, p.Target = "", src.AdminURL+"_copy"
		requireLines(t, p.command(0, "check"), src.Name+"_copy.t")
	})
}
