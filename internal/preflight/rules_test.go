package preflight_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/preflight"
)

func admit(t *testing.T, cfg config.Config, purpose preflight.Purpose) error {
	return preflight.Admit(t.Context(), cfg, purpose, slog.New(slog.DiscardHandler))
}

func hiding(match string, excluded []string, masks ...config.Mask) config.Rule {
	return config.Rule{Match: match, ColumnRules: config.ColumnRules{ExcludeColumns: excluded, Mask: masks}}
}

func forRows(match string, rows config.RowRules) config.Rule {
	return config.Rule{Match: match, RowRules: rows}
}

func TestPlanShowsTheRules(t *testing.T) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, `CREATE TABLE o_1 (id INT PRIMARY KEY, v INT); CREATE TABLE o_2 (id BIGINT PRIMARY KEY, v DECIMAL(5,2), own TEXT);
			CREATE TABLE users (id INT PRIMARY KEY, mail TEXT, card TEXT, age INT); CREATE TABLE tmp (id INT)`)
		cfg := settings(src, dst)
		cfg.MaskKey, cfg.Exclude, cfg.Grant = "sixteen or more characters", []string{"*.tmp"}, []string{"public", dst.User}
		cfg.Tables = []config.Rule{
			forRows("*.o_*", config.RowRules{Into: "sales.orders", OriginColumn: "shard", OnDelete: "mark"}),
			forRows("*.users", config.RowRules{Filter: "age > 17", Computed: []config.Computed{{Name: "decade", SQL: "age / 10"}}}),
			hiding("*.users", []string{"card"}, config.Mask{Column: "mail", With: "hash"}),
		}
		r := preflight.Check(t.Context(), cfg)
		printed := requirePrinted(t, r, "No problems", `o_1 +sales.orders`, `o_2 +sales.orders`, "Skipped.*tmp",
			"users: mail is masked with hash; card is left out; decade is added; only rows where age > 17",
			`"orders" \(\s+"id" bigint,\s+"v" numeric\(12,2\),\s+"own" text,\s+"shard" text.*\s+"_deleted_at" timestamp`, `"age" integer,\s+"decade" integer`)
		if strings.Count(printed, "CREATE TABLE") != 2 || strings.Contains(printed, `"card"`) || strings.Contains(printed, "Renamed") {
			t.Errorf("it shows too much:\n%s", printed)
		}
		dst.Exec(t, "CREATE SCHEMA sales; CREATE SCHEMA "+src.Name)
		for _, table := range r.Tables {
			dst.Exec(t, table.DDL+";")
		}
	})
}

func TestMistakesInRules(t *testing.T) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, `CREATE TABLE a (id INT PRIMARY KEY, v INT); CREATE TABLE b (id CHAR(9) PRIMARY KEY, v INT); CREATE TABLE c (v INT PRIMARY KEY)`)
		shared := config.RowRules{Into: "s.t", OriginColumn: "shard"}
		for _, c := range []struct {
			want    string
			refuses bool
			rule    config.Rule
		}{
			{`Problems\n.*tables\[0\].*matches no table`, true, hiding("*.typo", []string{"v"})},
			{`Problems\n.*names the column w,`, true, hiding("*.a", []string{"w"})},
			{`Problems\n.*a: .*leave out or redact id`, false, hiding("*.a", []string{"id"})},
			{`Problems\n.*a: .*leave out or redact id`, false, hiding("*.a", nil, config.Mask{Column: "id", With: "redact"})},
			{`Problems\n.*a: the target refuses.*"w" does not exist`, false, forRows("*.a", config.RowRules{Filter: "w > 1"})},
			{`Problems\n.*a: the target refuses.*aggregate`, false, forRows("*.a", config.RowRules{Computed: []config.Computed{{Name: "n", SQL: "count(*)"}}})},
			{`Problems\n.*b: .*a goes into s.t too; give both an origin_column`, true, forRows("*.[ab]", config.RowRules{Into: "s.t"})},
			{`Problems\n.*b: the key column id of s.t is character varying\(9\) here and integer in`, true, forRows("*.[ab]", shared)},
			{`Problems\n.*CREATE ROLE "no body"`, true, config.Rule{Match: "*.a", Grant: []string{"no body"}}},
			{`Warnings\n.*c: its key is \("v"\), and that of .*a, .* is \("id"\)`, false, forRows("*.[ac]", shared)},
			{`Warnings\n.*a: its filter depends on the time`, false, forRows("*.a", config.RowRules{Filter: "v > extract(year FROM now())"})},
		} {
			cfg := settings(src, dst)
			cfg.Gpfdist.Mode, cfg.Tables = "off", []config.Rule{c.rule}
			requirePrinted(t, preflight.Check(t.Context(), cfg), c.want)
			if err := admit(t, cfg, preflight.Follow); (err != nil) != c.refuses {
				t.Errorf("%s: admission gave %v", c.want, err)
			}
		}
	})
}

func TestRulesThatCostOrReveal(t *testing.T) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		child := func(name, parent string) string {
			return fmt.Sprintf("CREATE TABLE %s (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES %s (id) ON DELETE CASCADE);", name, parent)
		}
		src.Exec(t, "CREATE TABLE top (id INT PRIMARY KEY, mail VARCHAR(9), loud VARCHAR(9) AS (UPPER(mail)));"+
			child("blind", "top")+child("masked", "top")+child("middle", "top")+child("low", "middle"))
		cfg := settings(src, dst)
		cfg.MaskKey, cfg.Exclude = "sixteen or more characters", []string{"*.typo"}
		cfg.Tables = []config.Rule{
			hiding("*.top", []string{"mail"}), hiding("*.blind", []string{"up"}), hiding("*.masked", nil, config.Mask{Column: "up", With: "hash"}),
			forRows("*.middle", config.RowRules{OnDelete: "ignore"}),
		}
		printed := requirePrinted(t, preflight.Check(t.Context(), cfg), "No problems", "top: the generated column loud may reveal mail", `\*.typo in .* matches no table`,
			"blind: a cascade .* up is left out", `masked: a cascade .* up is not masked as \w+.top.id is`, `low: a cascade .*middle, which is in the middle`)
		if n := strings.Count(printed, "a cascade"); n != 3 {
			t.Errorf("%d cascades in:\n%s", n, printed)
		}
	})
}

func TestAdoptionListsTypesFirst(t *testing.T) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20), price DECIMAL(9,2), day DATE, note TEXT)")
		dst.Exec(t, fmt.Sprintf(`CREATE SCHEMA %s AUTHORIZATION %s; CREATE TABLE %[1]s.t (id bigint, name varchar(9), price numeric(12,4), day date NOT NULL,
			note text, batch int NOT NULL, n serial); ALTER TABLE %[1]s.t OWNER TO %[2]s`, src.Name, dst.User))
		cfg := settings(src, dst)
		cfg.Adopt = true
		r := preflight.Check(t.Context(), cfg)
		requirePrinted(t, r, `(?s)t.name: is character varying\(9\), where \w+.t has character varying\(20\); rows that do not fit.*TABLE +TARGET`,
			"do not fit its columns name, day; its rows will be replaced; its own column batch is NOT NULL without a default, and so rejects every new row\n")
		const want = "[{name character varying(9) character varying(20) true} {day date NOT NULL date true} {id bigint integer false} {price numeric(12,4) numeric(9,2) false}]"
		if got := fmt.Sprint(r.Tables[0].Retyped); got != want {
			t.Errorf("got %s", got)
		}
	})
}

func TestSeveralSources(t *testing.T) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY)")
		port, err := dbtest.FreePort()
		if err != nil {
			t.Fatal(err)
		}
		cfg := settings(src, dst)
		cfg.Source, cfg.Sources = "", []config.Source{{Name: "up", URL: src.URL}, {Name: "down", URL: fmt.Sprintf("mysql://u@127.0.0.1:%d/db", port)}}
		requirePrinted(t, preflight.Check(t.Context(), cfg), `Source  down .*no connection`, `up/\w+\.t +\w+\.t`, `Problems\n  - down/source: .*\n$`)
		if err := admit(t, cfg, preflight.Follow); err != nil {
			t.Errorf("with one source down: %v", err)
		}

		cfg.Sources[1] = config.Source{Name: "twin", URL: src.URL, Password: "wrong"}
		if err := admit(t, cfg, preflight.Follow); err == nil || !strings.Contains(err.Error(), "twin/source") {
			t.Errorf("with a wrong password: %v", err)
		}
		cfg.Sources[1].Password = ""
		requirePrinted(t, preflight.Check(t.Context(), cfg), `twin/\w+\.t: up/\w+\.t goes into \w+\.t too`)
	})
}

func TestPostgresSource(t *testing.T) {
	dbtest.EachPostgresPair(t, func(t *testing.T, src *dbtest.PostgresSource, dst *dbtest.Target) {
		src.Exec(t, `CREATE SCHEMA app; CREATE TYPE mood AS ENUM ('a'); CREATE TABLE app.t (id uuid PRIMARY KEY, m mood, card text, tags int[]);
			CREATE TABLE keyless (v int); RESET ROLE; CREATE TABLE foreign_owned (id int PRIMARY KEY)`)
		cfg := config.Default()
		cfg.Source, cfg.Target, cfg.Tables = src.URL, dst.URL, []config.Rule{hiding("app.t", []string{"card"})}
		r := preflight.Check(t.Context(), cfg)
		requirePrinted(t, r, `Source .* PostgreSQL`, `"id" uuid NOT NULL,\s+"m" text,\s+"tags" integer\[\]`, "wal: nothing limits the WAL",
			"public.keyless: it is refreshed by copy.*REPLICA IDENTITY", "public.foreign_owned: .*GRANT SELECT")
		if r.ForSnapshot(); strings.Contains(requirePrinted(t, r, "GRANT SELECT"), "refreshed") {
			t.Error("a snapshot is warned of streaming")
		}

		cfg.Databases = []string{"app", "nothing*"}
		if printed := requirePrinted(t, preflight.Check(t.Context(), cfg), "No problems", `nothing\* in .databases. matches nothing`); strings.Contains(printed, "public.") {
			t.Errorf("it goes beyond the listed schemas:\n%s", printed)
		}
		src.Exec(t, "ALTER ROLE "+src.User+" NOREPLICATION")
		if err := admit(t, cfg, preflight.Follow); err == nil || !strings.Contains(err.Error(), "REPLICATION") {
			t.Errorf("following: %v", err)
		}
		if err := admit(t, cfg, preflight.LoadOnce); err != nil {
			t.Errorf("a snapshot: %v", err)
		}
	})
}
