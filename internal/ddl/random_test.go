package ddl_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
)

var (
	seed       = flag.Uint64("ddl.seed", 1, "seed of the random statements")
	statements = flag.Int("ddl.statements", 150, "number of random statements")
)

// A generator writes statements without regard to whether they are valid: the server sorts them out.
type generator struct {
	*rand.Rand
	table *schema.Table
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) name() string { return fmt.Sprint("c", g.IntN(30)) }

func (g *generator) column() string { return g.table.Columns[g.IntN(len(g.table.Columns))].Name }

// families hold types that are near one another, and then the values that they take.
var families = [][2][]string{
	{{"TINYINT", "INT", "INT UNSIGNED", "BIGINT", "DECIMAL(6,2)", "DECIMAL(12,3)", "DOUBLE"}, {"0", "'5'", "1.5", "100"}},
	{{"CHAR(4)", "VARCHAR(4)", "VARCHAR(20)", "VARCHAR(20) CHARSET latin1", "VARCHAR(30) COLLATE utf8mb4_bin", "TEXT", "VARBINARY(20)"}, {"''", "'é '", "'Ab'", "7"}},
	{{"ENUM('a','b')", "ENUM('c','b','a')", "ENUM('A','b')", "SET('a','b')", "SET('a','c','b')", "SET('b','a')"}, {"'a'", "'B'"}},
	{{"DATE", "DATETIME", "DATETIME(3)", "TIMESTAMP", "TIMESTAMP(3)"}, {"'2024-01-02'", "'2024-01-02 03:04:05'", "CURRENT_TIMESTAMP"}},
}

func familyOf(c *schema.Column) int {
	switch c.Kind {
	case schema.Char, schema.VarChar, schema.Text, schema.VarBinary:
		return 1
	case schema.Enum, schema.Set:
		return 2
	case schema.Date, schema.DateTime, schema.Timestamp:
		return 3
	default:
		return 0
	}
}

func (g *generator) definition(family int) string {
	f := families[family]
	return g.pick(f[0]...) + g.pick("", "", " NULL", " NOT NULL") + g.pick("", " DEFAULT "+g.pick(f[1]...)) +
		g.pick("", "", "", "", "", " UNIQUE") + g.pick("", "", " FIRST", " AFTER "+g.column())
}

func (g *generator) clause() string {
	c := &g.table.Columns[g.IntN(len(g.table.Columns))]
	parts := "(" + g.pick(c.Name, c.Name, c.Name+"(2)", c.Name+", "+g.column()) + ")"
	index, key := "none", "none"
	if n := len(g.table.Indexes); n > 0 {
		index = "`" + g.table.Indexes[g.IntN(n)].Name + "`"
	}
	if n := len(g.table.ForeignKeys); n > 0 {
		key = g.table.ForeignKeys[g.IntN(n)].Name
	}
	add := "ADD " + g.name() + " " + g.definition(g.IntN(len(families)))
	return g.pick(add, add, add, "DROP "+c.Name, "DROP "+c.Name,
		"MODIFY "+c.Name+" "+g.definition(familyOf(c)), "MODIFY "+c.Name+" "+g.definition(familyOf(c)),
		"CHANGE "+c.Name+" "+g.name()+" "+g.definition(familyOf(c)), "RENAME COLUMN "+c.Name+" TO "+g.name(),
		"ALTER "+c.Name+g.pick(" DROP DEFAULT", " SET DEFAULT "+g.pick(families[familyOf(c)][1]...)),
		"ADD "+g.pick("KEY ", "UNIQUE ", "PRIMARY KEY ", "UNIQUE i"+g.name())+parts, "DROP INDEX "+index,
		g.pick("RENAME INDEX "+index+" TO i"+g.name(), "DROP FOREIGN KEY "+key),
		"ADD "+g.pick("", "CONSTRAINT f"+g.name())+" FOREIGN KEY ("+c.Name+") REFERENCES p (id) ON DELETE CASCADE",
		g.pick("CONVERT TO CHARACTER SET ", "DEFAULT CHARSET ")+g.pick("utf8mb4", "latin1", "utf8"))
}

func (g *generator) insert() string {
	var values []string
	for i := range g.table.Columns {
		values = append(values, g.pick(g.pick(families[familyOf(&g.table.Columns[i])][1]...), "DEFAULT"))
	}
	return "INSERT IGNORE INTO t VALUES (" + strings.Join(values, ", ") + ")"
}

func (g *generator) statement() string {
	switch g.IntN(12) {
	case 0:
		return "SET sql_mode = " + g.pick("''", "'STRICT_TRANS_TABLES'", "'STRICT_TRANS_TABLES'") + ", explicit_defaults_for_timestamp = " + g.pick("0", "1", "1")
	case 1, 2:
		return g.insert()
	}
	clauses := []string{g.clause()}
	for g.IntN(3) == 0 {
		clauses = append(clauses, g.clause())
	}
	return "ALTER TABLE t " + strings.Join(clauses, ", ")
}

func TestRandomStatements(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		o := newOracle(t, src)
		g := generator{Rand: rand.New(rand.NewPCG(*seed, 0))}
		counts := map[string]int{}
		var history []string
		run := func(sql string) {
			if src.Run(sql) != nil {
				return
			}
			history = append(history, sql)
			for _, kind := range o.follow(true) {
				counts[kind]++
			}
			if o.check(sql); t.Failed() {
				t.Fatalf("seed %d:\n%s;", *seed, strings.Join(history, ";\n"))
			}
		}
		run("CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (0), (2), (5), (100)")
		for i := range *statements {
			if i%30 == 0 {
				history = slices.DeleteFunc(history, func(sql string) bool { return !strings.HasPrefix(sql, "SET") })
				run("DROP TABLE IF EXISTS t; CREATE TABLE t (c0 INT NOT NULL, c1 INT, c2 VARCHAR(4), c3 ENUM('a','b'), c4 DATETIME);" +
					"INSERT INTO t VALUES (0, 5, 'é ', 'b', '2024-01-02 03:04:05'), (2, NULL, NULL, NULL, NULL)")
			}
			g.table, _ = o.catalog.Table(schema.Name{Database: src.Name, Table: "t"})
			run(g.statement())
		}
		if t.Log(counts); counts["Alter"] < *statements/10 || counts["Recopy?"] > *statements/20 {
			t.Errorf("too few statements were followed: %v", counts)
		}
	})
}
