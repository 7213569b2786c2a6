package preflight_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/preflight"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func settings(src *dbtest.Source, dst *dbtest.Target) config.Config {
	cfg := config.Default()
	cfg.Source, cfg.Target = src.URL, dst.URL
	return cfg
}

func requirePrinted(t *testing.T, r *preflight.Report, patterns ...string) string {
	t.Helper()
	var text strings.Builder
	r.Print(&text, true)
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text.String()) {
			t.Errorf("nothing matches %s in:\n%s", pattern, &text)
		}
	}
	return text.String()
}

func TestPlanMirrorsTheSourceAndWritesNothing(t *testing.T) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, `CREATE TABLE Orders (id BIGINT UNSIGNED, line INT, note VARCHAR(9), PRIMARY KEY (id, line));
			CREATE TABLE log (at DATETIME); CREATE TABLE tmp_1 (id INT); CREATE TABLE odd (id INT PRIMARY KEY, xmin INT)`)
		cfg := settings(src, dst)
		cfg.Tables = []config.Rule{{Match: "*.tmp_*", Skip: new(true)}, {Match: "*.nothing"}}
		r := preflight.Check(t.Context(), cfg)
		printed := requirePrinted(t, r, "No problems", `Orders +\w+\.orders .* id, line`, `log .*\(none\)`, "Skipped.*tmp_1",
			`odd.xmin: becomes xmin_\w+`, `tables\[1\].*matches no table`)
		if strings.Contains(printed, "LOCK TABLES") {
			t.Error("it asks for a privilege that the account has")
		}
		if n := dst.Value(t, fmt.Sprintf("SELECT count(*) FROM pg_namespace WHERE nspname IN ('plumline', '%s')", src.Name)); n != "0" {
			t.Errorf("it made %s schemas", n)
		}

		dst.Exec(t, "CREATE SCHEMA "+src.Name)
		for _, table := range r.Tables {
			if len(table.Renamed) == 0 {
				dst.Exec(t, table.DDL)
			}
		}
		dbtest.RequireEqual(t, src, dst, "Orders", "log")
	})
}

func TestAllProblemsComeAtOnceAndTheirFixesWork(t *testing.T) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, fmt.Sprintf(`CREATE TABLE a (id INT PRIMARY KEY, v INT); CREATE TABLE keyless (v INT);
			REVOKE REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM %s; REVOKE LOCK TABLES ON %s.* FROM %[1]s`, src.User, src.Name))
		dst.Exec(t, fmt.Sprintf(`CREATE SCHEMA %s; CREATE TABLE %[1]s.a (id int);
			REVOKE ALL ON DATABASE %s FROM %s; REVOKE TEMP ON DATABASE %[2]s FROM PUBLIC`, src.Name, dst.Name, dst.User))
		cfg := settings(src, dst)
		cfg.Adopt, cfg.Gpfdist.Mode = true, "on"
		r := preflight.Check(t.Context(), cfg)
		requirePrinted(t, r, "GRANT REPLICATION SLAVE", "GRANT LOCK TABLES", "GRANT CREATE ON DATABASE", "GRANT TEMPORARY", "ON SCHEMA", "OWNER TO")
		for _, f := range append(r.Problems, r.Warnings...) {
			if _, fix, _ := strings.Cut(f.Message, "run: "); strings.Contains(f.Message, "target account") {
				dst.Exec(t, fix)
			} else {
				src.Exec(t, fix)
			}
		}
		fixed := preflight.Check(t.Context(), cfg)
		requirePrinted(t, fixed, "No problems", "rows will be replaced; column v will be added")

		cfg.Adopt = false
		cfg.Tables = []config.Rule{{
			Match: "*.keyless", Types: []config.ColumnType{{Column: "V", As: "date"}},
			Layout: config.Layout{PartitionBy: "missing", PartitionEvery: "day"},
		}}
		r = preflight.Check(t.Context(), cfg)
		requirePrinted(t, r, "not this pipeline's", "column v: .*cannot be stored as date", "names the column missing")
		if r.Beyond(fixed) == nil || r.Beyond(r) != nil {
			t.Error("Beyond does not tell new problems from old ones")
		}
	})
}

func TestBothLoginsFail(t *testing.T) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		cfg := settings(src, dst)
		cfg.SourcePassword, cfg.TargetPassword = "hunter2", "hunter2"
		printed := requirePrinted(t, preflight.Check(t.Context(), cfg), "(?i)- source.*password", "(?i)- target.*password")
		if strings.Contains(printed, "hunter2") {
			t.Error("it shows a password")
		}
	})
}
