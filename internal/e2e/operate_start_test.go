package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestAStartNamesAllProblemsAtOnce(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, twoRows+"; CREATE TABLE b LIKE a; SET sql_log_bin = 0; REVOKE REPLICATION SLAVE ON *.* FROM "+src.User)
		dst.Exec(t, fmt.Sprintf("CREATE SCHEMA %s AUTHORIZATION %s; CREATE TABLE %[1]s.a (v int); REVOKE TEMP ON DATABASE %[3]s FROM PUBLIC",
			src.Name, dst.User, dst.Name))
		p := newPipeline(t, src, dst)
		p.configure("tables: [{match: '*.b', types: [{column: id, as: bytea}]}]")
		for _, command := range []string{"check", "run", "snapshot"} {
			out := p.command(1, command)
			for problem, want := range map[string]bool{
				"GRANT REPLICATION SLAVE": command != "snapshot", "GRANT TEMPORARY": true, "in the way": true, "column id": true,
			} {
				if strings.Contains(out, problem) != want {
					t.Errorf("%s should mention %q: %t\n%s", command, problem, want, out)
				}
			}
		}
		p.shows("SELECT count(*) FROM pg_namespace WHERE nspname = 'plumline'", "0")
	})
}

func TestOneTablesProblemLetsTheOthersStart(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		const mistyped = "tables: [{match: '*.%s', types: [{column: id, as: bytea}]}]"
		src.Exec(t, twoRows+"; CREATE TABLE b LIKE a; CREATE TABLE c LIKE a")
		p := newPipeline(t, src, dst)
		// First a table that was never made has the problem, and then one that is replicated.
		for _, bad := range []string{"b", "[bc]"} {
			p.configure(fmt.Sprintf(mistyped, bad))
			p.command(1, "check")
			p.start()
			p.await("b", "failed", "bytea")
			p.await("a", "live")
			src.Exec(t, "UPDATE a SET v = '"+bad+"' WHERE id = 1")
			p.comesToShow("SELECT v FROM "+src.Name+".a WHERE id = 1", bad)
			if bad == "b" {
				p.await("c", "live")
			}
			p.stop()
		}
	})
}
