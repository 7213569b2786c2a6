package verify

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
)

// rule gives all tables these rules.
func (f *fixture) rule(columns config.ColumnRules, rows config.RowRules) {
	f.Config = new(config.Default())
	f.Config.MaskKey, f.Config.Tables = "sixteen or more characters", []config.Rule{{Match: "*", ColumnRules: columns, RowRules: rows}}
}

func (f *fixture) requireFound(table, want string) TableReport {
	f.Helper()
	got := f.verify()[table]
	if summary(got) != want || got.Unverified != "" || got.Differences != int64(len(got.Examples)) {
		f.Errorf("got  %s\nwant %s\n%+v", summary(got), want, got)
	}
	return got
}

func TestEveryTypeBehindAMask(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.createEveryType()
		for _, with := range []string{schema.Hash, schema.Redact} {
			f.rule(config.ColumnRules{Mask: []config.Mask{{Column: "c*", With: with}}}, config.RowRules{Filter: "c0 IS DISTINCT FROM 'x'"})
			f.load("t", nil)
			f.requireEqual(1)
		}
	})
}

func TestEveryTypeInAComputedColumn(t *testing.T) {
	eachPair(t, func(f *fixture) {
		var rows config.RowRules
		for i := range f.createEveryType() {
			rows.Computed = append(rows.Computed, config.Computed{Name: fmt.Sprint("copy", i), SQL: fmt.Sprint("c", i)})
		}
		f.rule(config.ColumnRules{}, rows)
		f.load("t", nil)
		f.requireEqual(1)
	})
}

// A fault in the daemon's conversions cancels out in a converted column, so few may be.
func TestConversionsServeOnlyWhereTheyMust(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, "CREATE TABLE t (id INT PRIMARY KEY, mail TEXT, born DATE, price DECIMAL(5,2), other DOUBLE); INSERT INTO t VALUES (1, 'a', NULL, 2, 3)")
		converted := func() []int {
			f.load("t", nil)
			state := f.states["t"]
			return newComparison(nil, &table{definition: state.Definition}, state.Destination, &TableReport{}).converted
		}
		if got := converted(); got != nil {
			f.Errorf("without rules: %v", got)
		}
		f.rule(config.ColumnRules{Mask: []config.Mask{{Column: "id", With: "hash"}, {Column: "mail", With: "hash"}, {Column: "born", With: "hash"}}},
			config.RowRules{Filter: "price > 1"})
		if got := converted(); !slices.Equal(got, []int{2, 3}) {
			f.Errorf("with rules: %v", got)
		}
	})
}

func TestFilterAndComputedColumns(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.rule(config.ColumnRules{Rename: []config.ColumnName{{Column: "v", To: "amount"}}}, config.RowRules{
			Filter: "amount % 2 = 0", CommitTimeColumn: "at", OperationColumn: "op",
			Computed: []config.Computed{{Name: "twice", SQL: "amount * 2"}, {Name: "loaded", SQL: "now()"}},
		})
		for name, key := range map[string]string{"keyed": "PRIMARY KEY", "keyless": ""} {
			f.src.Exec(f, fmt.Sprintf("CREATE TABLE %s (id INT %s, v INT, note TEXT); INSERT INTO %[1]s SELECT n, n, REPEAT('x', n * 9) FROM %[3]s", name, key, numbers))
			f.load(name, nil)
		}
		for name, got := range f.requireEqual(2) {
			if got.Rows != 500 || len(got.Notes) != 1 || !strings.Contains(got.Notes[0], "column loaded") {
				f.Errorf("%s: %+v", name, got)
			}
			f.dst.Exec(f, fmt.Sprintf(`DELETE FROM %s WHERE id = 2; UPDATE %[1]s SET twice = 0 WHERE id = 4;
				INSERT INTO %[1]s (id, amount, note, twice) VALUES (1, 1, 'xxxxxxxxx', 2)`, name))
		}
		f.requireFound("keyed", "1 0/1 filtered; 2 1/0; 4 1/1 twice")
		if got := summary(f.verify()["keyless"]) + ";"; strings.Count(got, ";") != 3 ||
			!strings.Contains(got, "0/1 filtered;") || !strings.Contains(got, "1/0;") || !strings.Contains(got, "1/1 twice;") {
			f.Errorf("got %s", got)
		}
	})
}

func TestKeptRows(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, `CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE keyless (v INT)`)
		fill := func(onDelete string) {
			f.rule(config.ColumnRules{}, config.RowRules{OnDelete: onDelete, Filter: "v >= 0"})
			f.src.Exec(f, "DELETE FROM t; DELETE FROM keyless; INSERT INTO t SELECT n, n FROM "+numbers+"; INSERT INTO keyless SELECT id % 3 FROM t")
			f.load("t", nil)
			f.load("keyless", nil)
			f.src.Exec(f, "DELETE FROM t WHERE id > 9; DELETE FROM keyless WHERE v = 0; DELETE FROM keyless WHERE v = 1 LIMIT 331")
			check(f, f.commit(f.Context()))
		}
		fill(schema.Ignore)
		f.suspects = 10
		f.requireEqual(2)
		f.src.Exec(f, "SET sql_log_bin = 0; UPDATE t SET v = -1 WHERE id = 3; INSERT INTO keyless VALUES (2); SET sql_log_bin = 1")
		f.dst.Exec(f, "DELETE FROM t WHERE id = 1; UPDATE t SET v = 7 WHERE id = 2")
		f.requireFound("t", "1 1/0; 2 1/1 v; 3 0/1 filtered")
		f.requireFound("keyless", "2 334/333")

		fill(schema.Mark)
		f.Tables = func(n schema.Name) bool { return n.Table == "t" }
		f.dst.Exec(f, "UPDATE t SET _deleted_at = now() WHERE id > 9")
		f.requireEqual(1)
		f.dst.Exec(f, "UPDATE t SET _deleted_at = now() WHERE id = 1; DELETE FROM t WHERE id = 2; UPDATE t SET _deleted_at = NULL WHERE id = 10")
		f.requireFound("t", "1 1/0 marked; 2 1/0; 10 0/1")
	})
}

func TestHiddenValuesStayHidden(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, `CREATE TABLE t (mail VARCHAR(30) PRIMARY KEY, phone TEXT, pin TEXT, card TEXT, v INT);
			INSERT INTO t SELECT CONCAT('secret', n), CONCAT('secret-', n), IF(n = 0, NULL, 'secret'), 'secret', n FROM `+numbers)
		f.rule(config.ColumnRules{
			ExcludeColumns: []string{"card"},
			Mask:           []config.Mask{{Column: "mail", With: "hash"}, {Column: "phone", With: "hash"}, {Column: "pin", With: "redact"}},
		}, config.RowRules{Computed: []config.Computed{{Name: "start", SQL: "left(phone, 6)"}}})
		f.load("t", nil)
		f.requireEqual(1)

		f.dst.Exec(f, "DELETE FROM t WHERE v = 1; UPDATE t SET phone = mail WHERE v = 2; UPDATE t SET pin = '***' WHERE v = 0")
		got := f.verify()["t"]
		text, err := json.Marshal(got)
		check(f, err)
		if examples := summary(got) + ";"; got.Differences != 3 || strings.Contains(string(text), "secret") ||
			!strings.Contains(examples, " 1/0;") || !strings.Contains(examples, " 1/1 phone;") || !strings.Contains(examples, " 1/1 pin;") {
			f.Errorf("%s", text)
		}

		// The target has yet to learn that two columns have traded names.
		f.src.Exec(f, "ALTER TABLE t CHANGE phone card TEXT, CHANGE card phone TEXT")
		if got := f.verify()["t"]; !strings.Contains(got.Unverified, "another order") || got.Examples != nil {
			f.Errorf("%+v", got)
		}
	})
}

func TestMaskedKeysAreFoundAgain(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, `CREATE TABLE t (day DATE, shop INT, n DECIMAL(5,1), v INT, w INT, PRIMARY KEY (day, shop, n));
			INSERT INTO t SELECT IF(n = 1, 0, '2020-01-01' + INTERVAL n DAY), n % 3, n / 10, n, 0 FROM `+numbers)
		f.rule(config.ColumnRules{Mask: []config.Mask{{Column: "day", With: "hash"}, {Column: "n", With: "hash"}}}, config.RowRules{})
		f.load("t", nil)
		f.requireEqual(1)
		f.src.Exec(f, "SET sql_log_bin = 0; DELETE FROM t WHERE v = 0")
		// A zero date has no literal to be found by.
		for differences, v := range []int{500, 1} {
			f.dst.Exec(f, fmt.Sprint("UPDATE t SET w = 1 WHERE v = ", v))
			if got := f.verify()["t"]; got.Differences != int64(differences+2) || strings.Count(summary(got), "1/1 w") != differences+1 {
				f.Errorf("%+v", got)
			}
		}
	})
}

func TestOtherRulesAreNamed(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, "CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b TEXT); INSERT INTO t VALUES (1, 'secret', 'secret')")
		restore := func() {
			f.rule(config.ColumnRules{ExcludeColumns: []string{"a"}, Mask: []config.Mask{{Column: "b", With: "hash"}}}, config.RowRules{Filter: "id > 0"})
		}
		restore()
		f.load("t", nil)
		for want, edit := range map[string]func(*config.Rule){
			"column a is replicated": func(r *config.Rule) { r.ExcludeColumns = nil },
			"mask of column b":       func(r *config.Rule) { r.Mask = nil },
			"mask_key":               func(*config.Rule) { f.Config.MaskKey += "!" },
			"the filter":             func(r *config.Rule) { r.Filter = "" },
			"on_delete":              func(r *config.Rule) { r.OnDelete = "ignore" },
			"added columns":          func(r *config.Rule) { r.OperationColumn = "op" },
			"(into)":                 func(r *config.Rule) { r.Into = "other.t" },
		} {
			restore()
			edit(&f.Config.Tables[0])
			report, err := Run(f.Context(), f.Options)
			check(f, err)
			if !report.OtherRules || !strings.Contains(report.Tables[0].Unverified, want) {
				f.Errorf("want %q: %+v", want, report)
			}
		}
	})
}

func TestSharedTableWithWiderColumns(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, `CREATE TABLE t (id INT PRIMARY KEY, n SMALLINT, d DATE, r FLOAT, b BLOB, s VARCHAR(2));
			INSERT INTO t SELECT n, n, '2020-01-02', n / 7, 'b', 'ab' FROM `+numbers)
		f.rule(config.ColumnRules{}, config.RowRules{Into: f.src.Name + ".t", OriginColumn: "shard", Computed: []config.Computed{{Name: "more", SQL: "n + 1"}}})
		f.load("t", nil)
		f.dst.Exec(f, "SET extra_float_digits = 3")
		f.dst.Exec(f, `ALTER TABLE t ALTER n TYPE numeric(9,2), ALTER d TYPE timestamp, ALTER r TYPE text, ALTER b TYPE text, ALTER s TYPE varchar(9),
			ALTER more TYPE bigint, ADD theirs int; INSERT INTO t (id, shard) VALUES (1, 'other'), (5000, 'other')`)
		f.requireEqual(1)
		f.dst.Exec(f, "UPDATE t SET n = 1.2, s = 'abc' WHERE id = 1; UPDATE t SET shard = 'other' WHERE id = 2")
		f.requireFound("t", "1 1/1 n s; 2 1/0")
	})
}

func TestRowsThatCrossAFilterAreNoDifference(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)")
		f.rule(config.ColumnRules{Mask: []config.Mask{{Column: "id", With: "hash"}}},
			config.RowRules{Filter: "n % 2 = 0", Computed: []config.Computed{{Name: "next", SQL: "n + 1"}}})
		f.load("t", nil)
		writer := f.src.Conn(f.T)
		defer f.repeat(time.Millisecond, func() error {
			return writer.Run("UPDATE t SET n = n + 1 WHERE id = 1; UPDATE t SET n = n + 2 WHERE id = 2")
		})()
		defer f.follow("t", 60*time.Millisecond)()
		for range 3 {
			f.requireEqual(1)
		}
	})
}
