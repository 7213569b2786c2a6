package ddl_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/ddl"
	"github.com/plumline/plumline/internal/schema"
)

var errCallback = errors.New("the source is away")

func name(table string) schema.Name { return schema.Name{Database: "shop", Table: table} }

// newCatalog tracks the database shop of a server that answers no question.
func newCatalog(lowerCaseNames int, tables map[schema.Name]*schema.Table) *ddl.Catalog {
	return ddl.NewCatalog(ddl.Server{
		Version: 80402, LowerCaseNames: lowerCaseNames,
		DefaultCollations: map[string]string{"utf8mb4": "utf8mb4_0900_ai_ci"}, MaxCharBytes: map[string]int{"utf8mb4": 4},
		Decode: func(string, []byte) (string, error) { return "", errCallback },
		ToUTC:  func(string, string) (string, error) { return "", errCallback },
		Lookup: func(schema.Name) (*schema.Table, error) { return nil, errCallback },
	}, func(n schema.Name) bool { return n.Database == "shop" }, tables, map[string]string{"shop": "utf8mb4_bin"})
}

func statement(sql string) ddl.Statement {
	const strictTransTables = 1 << 21
	return ddl.Statement{SQL: []byte(sql), Database: "shop", ClientCharset: "utf8mb4", SQLMode: strictTransTables, TimeZone: "SYSTEM"}
}

// apply runs the statements of a script and returns the effect of the last.
func apply(t testing.TB, c *ddl.Catalog, script string) (effect ddl.Effect) {
	t.Helper()
	for sql := range strings.SplitSeq(script, ";") {
		var err error
		effect, err = c.Apply(statement(sql))
		must(t, err)
	}
	return effect
}

// describe gives each step with its table. A star marks a work table, and two a confirmed one.
func describe(steps []change.Schema) string {
	var parts []string
	for _, step := range steps {
		part := kindOf(step) + " " + step.Name.Table
		if step.Table != nil && step.Table.Migration != nil {
			part += "*"
			if step.Table.Migration.Confirmed {
				part += "*"
			}
		} else if step.Op == change.Alter {
			part += fmt.Sprint(step.From)
		}
		for _, move := range step.Renames {
			part += "(" + move.From.Table + " " + move.To.Table + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func wantSteps(t *testing.T, what string, steps []change.Schema, want string) {
	t.Helper()
	if got := describe(steps); got != want {
		t.Errorf("%s\n got %s\nwant %s", what, got, want)
	}
}

func TestClasses(t *testing.T) {
	c := newCatalog(0, nil)
	apply(t, c, "CREATE TABLE t (id INT)")
	for _, sql := range []string{
		"", "/* only a comment */", "GRANT ALL ON t TO u", "REVOKE ALL ON t FROM u", "CREATE USER u IDENTIFIED BY 'secret'", "RENAME USER t TO u",
		"SET PASSWORD FOR u = 'secret'", "SET DEFAULT ROLE r TO u", "DROP ROLE t", "ALTER USER u ACCOUNT LOCK", "ALTER INSTANCE ROTATE INNODB MASTER KEY",
		"CREATE OR REPLACE ALGORITHM=MERGE DEFINER=`u`@`%` SQL SECURITY INVOKER VIEW v AS SELECT 1", "ALTER DEFINER=CURRENT_USER() EVENT e ENABLE",
		"/*!50003 CREATE*/ /*!50017 DEFINER='u'@'h'*/ /*!50003 TRIGGER g AFTER INSERT ON t FOR EACH ROW DELETE FROM t */",
		"CREATE DEFINER=u@localhost FUNCTION f() RETURNS INT RETURN 1", "DROP TRIGGER IF EXISTS t", "-- c\nflush tables", "analyze table t",
		"DROP /*!40005 TEMPORARY */ TABLE IF EXISTS t", "CREATE SEQUENCE s", "CREATE SPATIAL REFERENCE SYSTEM 5 NAME 'n'",
		"CREATE UNDO TABLESPACE u", "SET STATEMENT a = 1, b = 'x' FOR OPTIMIZE TABLE t", "ALTER TABLE other.t WHATEVER", "CREATE DATABASE other",
	} {
		if effect := apply(t, c, sql); effect.Unbounded || effect.Steps != nil {
			t.Errorf("%s: %+v", sql, effect)
		}
	}
	for _, sql := range []string{
		"INSERT INTO t VALUES ('secret')", "/* c */ update shop.t set id = 1", "DELETE FROM `t`", "REPLACE t SET id = 1", "SELECT f(t)", "DO f(t)",
		"CALL p(t)", "WITH w AS (SELECT 1) DELETE FROM t", "LOAD DATA INFILE 'secret' INTO TABLE t", "CREATE TABLE other.u SELECT f() FROM t",
		"SET STATEMENT a = 1 FOR DELETE FROM t", "ANALYZE DELETE FROM t", "secret t", "CREATE secret t", "RENAME TABLE t 'secret'",
	} {
		effect := apply(t, c, sql)
		if !effect.Unbounded || !slices.Equal(effect.Tables, []schema.Name{name("t")}) || effect.Reason == "" || strings.Contains(effect.Reason, "secret") {
			t.Errorf("%s: %+v", sql, effect)
		}
	}
}

func TestSteps(t *testing.T) {
	const (
		ghost   = "CREATE TABLE _t_gho LIKE t;"
		swap    = ";RENAME TABLE t TO _t_del, _t_gho TO t"
		pt      = "CREATE TABLE _t_new (id INT PRIMARY KEY, v INT); ALTER TABLE _t_new CHANGE v w BIGINT;"
		trigger = "CREATE TRIGGER pt_osc_shop_t_ins AFTER INSERT ON shop.t FOR EACH ROW REPLACE INTO shop._t_new "
		fed     = pt + trigger + "(id, w) VALUES (NEW.id, NEW.v);"
		copied  = "Drop _t_gho, Recopy t, Observe _t_del**"
		child   = "CREATE TABLE c (p INT, FOREIGN KEY (p) REFERENCES t (id) ON DELETE CASCADE);"
	)
	long := strings.Repeat("n", 64)
	for _, test := range [][2]string{
		{"ALTER TABLE t ADD x MYSTERY DEFAULT 'secret'", "Recopy? t"},
		{"ALTER TABLE t ADD x INT 'secret', RENAME u", "Recopy? t, Rename (t u)"},
		{"ALTER TABLE t DROP nothing", "Recopy? t"},
		{"ALTER TABLE t ENGINE BLACKHOLE", "Recopy? t"},
		{"ALTER TABLE t IMPORT TABLESPACE", "Recopy t"},
		{"RENAME TABLE t TO u, u TO t", ""},
		{"RENAME TABLE t TO other.t", "Drop t"},
		{child + "RENAME TABLE t TO other.u", "Rename (t u), Alter c[0]"},
		{child + "RENAME TABLE t TO other.u; ALTER TABLE other.u DROP v", "Alter u[0]"},
		{child + "RENAME TABLE t TO other.u; RENAME TABLE other.u TO t", "Drop u, Recopy t, Alter c[0]"},
		{child + "ALTER TABLE t CHANGE id k MYSTERY", "Recopy? t, Alter c[0]"},

		{"CREATE TABLE _t_ghc (a INT)", "Create _t_ghc**"},
		{"CREATE TABLE _t_del (a INT) COMMENT='ghost-cut-over-sentry'", "Create _t_del**"},
		{"CREATE TABLE _t_del (a INT)", "Create _t_del"},
		{"CREATE TABLE _t_old LIKE t", "Create _t_old"},
		{"CREATE TABLE _u_gho LIKE t", "Create _u_gho"},
		{"RENAME TABLE t TO _t_old", "Rename (t _t_old)"},
		{ghost + "ALTER TABLE _t_gho ADD a INT FIRST; ALTER TABLE _t_gho DROP v" + swap, "Drop _t_gho, Alter t[-1 0], Observe _t_del**"},
		{ghost + "RENAME TABLE t TO _t_20240102030405_del, _t_gho TO t", "Drop _t_gho, Alter t[0 1], Observe _t_20240102030405_del**"},
		{ghost + "RENAME TABLE t TO backup, _t_gho TO t", "Drop _t_gho, Alter t[0 1], Recopy backup"},
		{ghost + "ALTER TABLE t RENAME _t_del", "Observe _t_del**, Alter _t_gho**"},
		{ghost + "ALTER TABLE t RENAME _t_del; ALTER TABLE _t_gho RENAME t", "Drop _t_gho, Alter t[0 1]"},
		{ghost + "ALTER TABLE _t_gho ADD UNIQUE (v)" + swap, copied},
		{ghost + "ALTER TABLE _t_gho ADD CHECK (v > 0)" + swap, copied},
		{ghost + "ALTER TABLE _t_gho MODIFY v TINYINT" + swap, copied},
		{ghost + "ALTER TABLE _t_gho MODIFY v INT NOT NULL" + swap, copied},
		{ghost + "ALTER TABLE _t_gho DROP v, ADD v INT" + swap, copied},
		{ghost + "ALTER TABLE _t_gho RENAME COLUMN v TO w" + swap, copied},
		{ghost + "ALTER TABLE _t_gho ADD a INT DEFAULT 1; ALTER TABLE _t_gho ALTER a SET DEFAULT 2" + swap, copied},
		{ghost + "ALTER TABLE t ADD a INT" + swap, copied},
		{ghost + "TRUNCATE t" + swap, copied},
		{ghost + "CREATE TABLE _t_ghc (a INT); DROP TABLE _t_ghc" + swap, copied},
		{ghost + "ALTER TABLE _t_gho ADD a MYSTERY" + swap, "Drop _t_gho, Recopy? t, Observe _t_del**"},
		{ghost + "ALTER TABLE t ADD a MYSTERY" + swap, "Drop _t_gho, Recopy t, Recopy? _t_del"},
		{ghost + swap + ";RENAME TABLE t TO bad, _t_del TO t", "Drop _t_del, Rename (t bad), Recopy t"},
		{ghost + "DROP TABLE IF EXISTS t", "Drop t, Alter _t_gho**"},
		{"RENAME TABLE t TO " + long + ";CREATE TABLE _" + long[:59] + "_gho LIKE " + long, "Create _" + long[:59] + "_gho**"},

		{"CREATE TABLE __t_new LIKE t", "Create __t_new*"},
		{pt + "RENAME TABLE t TO _t_old, _t_new TO t", "Drop _t_new, Rename (t _t_old), Recopy t"},
		{pt + "INSERT INTO _t_new VALUES (1, 1)", "Recopy _t_new"},
		{fed + "RENAME TABLE t TO __t_old, _t_new TO t", "Drop _t_new, Alter t[0 1], Observe __t_old**"},
		{fed + "DROP TABLE IF EXISTS t", "Alter _t_new**"},
		{fed + "DROP TABLE IF EXISTS t; RENAME TABLE _t_new TO t", "Drop _t_new, Alter t[0 1]"},
		{fed + "DROP TABLE IF EXISTS t; DROP TABLE _t_new", "Drop _t_new, Drop t"},
		{fed + "DROP TABLE IF EXISTS t; CREATE TABLE IF NOT EXISTS t (a INT)", "Drop t, Alter _t_new**, Create t"},
		{fed + "DROP TRIGGER IF EXISTS shop.pt_osc_shop_t_ins; DROP TABLE IF EXISTS t", "Drop t"},
		{pt + trigger + "(id) VALUES (NEW.id); RENAME TABLE t TO _t_old, _t_new TO t", "Drop _t_new, Recopy t, Observe _t_old**"},
	} {
		effect := apply(t, newCatalog(0, nil), "CREATE TABLE t (id INT PRIMARY KEY, v INT);"+test[0])
		wantSteps(t, test[0], effect.Steps, test[1])
		for _, step := range effect.Steps {
			if (step.Op == change.Recopy) != (step.Reason != "") || strings.Contains(step.Reason, "secret") {
				t.Errorf("%s: reason %q", test[0], step.Reason)
			}
		}
	}
}

func TestRowsSeen(t *testing.T) {
	c := newCatalog(0, nil)
	apply(t, c, "CREATE TABLE t (id INT); CREATE TABLE _t_new LIKE t; CREATE TABLE _t_gho LIKE t")
	wantSteps(t, "by chance", c.RowsSeen(name("_t_new")), "Recopy _t_new")
	wantSteps(t, "again", c.RowsSeen(name("_t_new")), "")
	wantSteps(t, "confirmed", c.RowsSeen(name("_t_gho")), "")
}

func TestObserve(t *testing.T) {
	c := newCatalog(0, nil)
	apply(t, c, "CREATE TABLE t (e ENUM('😀', 'a'))")
	read := func(table string, labels ...string) *schema.Table {
		return &schema.Table{Name: name(table), Columns: []schema.Column{{Name: "e", Kind: schema.Enum, Labels: labels, LossyLabels: true}}}
	}
	if got := c.Observe(name("t"), read("t", "?", "a")).Columns[0]; got.LossyLabels || got.Labels[0] != "😀" {
		t.Errorf("true labels were lost: %+v", got)
	}
	if got := c.Observe(name("t"), read("t", "?", "b")).Columns[0]; !got.LossyLabels {
		t.Errorf("other labels were taken for the old ones: %+v", got)
	}
	for table, work := range map[string]bool{"_t_gho": true, "_t_ghc": true, "_t_new": false, "_t_old": false, "_t_del": false, "_u_gho": false} {
		if got := c.Observe(name(table), read(table)).Migration; (got != nil) != work {
			t.Errorf("%s: migration %+v", table, got)
		}
	}
	c.Forget(name("t"))
	if table, exists := c.Table(name("t")); table != nil || !exists {
		t.Errorf("forgotten: %v, %v", table, exists)
	}
	wantSteps(t, "unknown before", apply(t, c, "ALTER TABLE t ADD a INT").Steps, "Recopy? t")
	c.Observe(name("t"), nil)
	if _, exists := c.Table(name("t")); exists {
		t.Error("the table still exists")
	}
}

func TestChildrenAndNames(t *testing.T) {
	c := newCatalog(0, nil)
	apply(t, c, `CREATE TABLE p (id INT KEY); CREATE TABLE a (p INT, FOREIGN KEY (p) REFERENCES p (id) ON UPDATE CASCADE);
		CREATE TABLE b (p INT, FOREIGN KEY (p) REFERENCES p (id))`)
	for sql, want := range map[string]string{
		"ALTER TABLE p ADD x INT": "[shop.p]", "RENAME TABLE p TO other.q": "[other.q shop.a shop.b shop.p]", "INSERT INTO p VALUES (1)": "[]",
		"CREATE INDEX i ON a (p)": "[shop.a]", "DROP DATABASE shop": "[shop.a shop.b shop.p]", "DROP TABLE a, x.y": "[shop.a x.y]",
	} {
		if got := fmt.Sprint(c.Names(statement(sql))); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
	if children := c.Children(name("p")); len(children) != 1 || children[0].Name != name("a") {
		t.Errorf("children %v", children)
	}
	if apply(t, c, "ALTER TABLE a DROP FOREIGN KEY a_ibfk_1"); c.Children(name("p")) != nil {
		t.Error("a dropped key still makes a child")
	}
}

func TestNamesThatKeepTheirCase(t *testing.T) {
	effect := apply(t, newCatalog(2, nil), "CREATE TABLE SHOP.Orders (id INT); ALTER TABLE ORDERS ADD a INT")
	wantSteps(t, "lower_case_table_names=2", effect.Steps, "Alter Orders[0 -1]")
}

func TestFailedCallbackChangesNothing(t *testing.T) {
	c := newCatalog(0, nil)
	before := apply(t, c, "CREATE TABLE t (id INT)").Steps[0].Table
	for _, sql := range []string{"CREATE OR REPLACE TABLE t LIKE other.t", "ALTER TABLE t ADD a TIMESTAMP DEFAULT '2024-01-02', RENAME u", "DROP TABLE t, \xff"} {
		_, err := c.Apply(statement(sql))
		if after, _ := c.Table(name("t")); !errors.Is(err, errCallback) || after != before {
			t.Errorf("%s: error %v, table %+v", sql, err, after)
		}
	}
}

// FuzzApply requires that no statement panics or changes a definition that is shared.
func FuzzApply(f *testing.F) {
	files, err := filepath.Glob("testdata/*.sql")
	must(f, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(f, err)
		for line := range strings.Lines(string(text)) {
			f.Add(scriptLine.FindStringSubmatch(strings.TrimSpace(line))[2])
		}
	}
	f.Fuzz(func(t *testing.T, sql string) {
		c := newCatalog(0, nil)
		shared := apply(t, c, `CREATE TABLE i (id INT) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (1), PARTITION b VALUES LESS THAN (2));
			CREATE TABLE t (id INT KEY, a INT, b TEXT, e ENUM('a'), FOREIGN KEY (a) REFERENCES t (id))`).Steps[0].Table
		before := fmt.Sprint(*shared)
		c.Names(statement(sql))
		effect, _ := c.Apply(statement(sql))
		if fmt.Sprint(*shared) != before {
			t.Error("a shared definition changed")
		}
		for _, step := range effect.Steps {
			if step.Op == change.Alter && len(step.From) != len(step.Table.Columns) {
				t.Errorf("From is %v", step.From)
			}
		}
	})
}

func BenchmarkAlterAmongManyTables(b *testing.B) {
	c := newCatalog(0, nil)
	for i := range 5000 {
		apply(b, c, fmt.Sprintf("CREATE TABLE t%d (id INT PRIMARY KEY, v VARCHAR(9))", i))
	}
	for b.Loop() {
		apply(b, c, "ALTER TABLE t7 MODIFY v VARCHAR(9); RENAME TABLE t8 TO x, t9 TO t8, x TO t9")
	}
}
