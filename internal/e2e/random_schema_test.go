package e2e_test

import (
	"fmt"
	"slices"
	"strings"
)

type randomColumn struct {
	name string
	columnType
	notNull bool
	// former holds the names that it had in this table.
	former []string
}

func (c randomColumn) definition() string {
	if c.notNull {
		return c.name + " " + c.sql + " NOT NULL"
	}
	return c.name + " " + c.sql + " NULL"
}

// randomTable is the generator's idea of a source table. Each also has the column n, by which
// statements choose rows. Only the payload is ever altered.
type randomTable struct {
	name               string
	key, refs, payload []randomColumn
	linked             bool // by a foreign key, as parent or child
	rewritten          bool
}

func (t *randomTable) columns() []randomColumn { return slices.Concat(t.key, t.refs, t.payload) }

func columnNames(columns []randomColumn) string {
	var names []string
	for _, c := range columns {
		names = append(names, c.name)
	}
	return strings.Join(names, ", ")
}

// keyType draws from few values, so that keys collide and foreign keys find parents.
// Strings come in spellings that are equal only under their collation.
func (d *dice) keyType() columnType {
	few := func(sql string, format func(n int) string) columnType {
		return columnType{sql: sql, value: func() string { return format(d.IntN(16)) }}
	}
	return pick(d,
		few("INT", func(n int) string { return fmt.Sprint(n - 3) }),
		few("INT", func(n int) string { return fmt.Sprint(n * n * n) }),
		few("BIGINT UNSIGNED", func(n int) string { return fmt.Sprint(uint64(n) << 60) }),
		few("VARCHAR(9) COLLATE utf8mb4_general_ci", func(n int) string { return quote(pick(d, "e", "e", "E", "é") + fmt.Sprint(n)) }),
		few("VARCHAR(9) CHARACTER SET latin1", func(n int) string { return quote(fmt.Sprint(n*7) + pick(d, "", "", "", " ")) }),
		few("BINARY(3)", func(n int) string { return fmt.Sprintf("x'%02x'", n*17) }),
		few("DECIMAL(6,2)", func(n int) string { return fmt.Sprintf("%d.5", n-8) }),
		few("DATETIME(3)", func(n int) string { return fmt.Sprintf("'2024-02-29 12:00:00.%03d'", n) }),
	)
}

func (g *generator) newName(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) createTable() {
	t := &randomTable{name: g.newName("t")}
	var clauses []string
	for range pick(g.dice, 0, 1, 1, 1, 2) {
		t.key = append(t.key, randomColumn{name: g.newName("k"), columnType: g.keyType(), notNull: true})
	}
	parents := slices.DeleteFunc(append(slices.Clone(g.tables), t), func(p *randomTable) bool { return len(p.key) == 0 || len(p.key) > 2 })
	if len(parents) > 0 && !g.oneIn(3) {
		clauses = append(clauses, g.link(t, pick(g.dice, parents...)))
		// A second key makes diamonds. The table's own key may have grown meanwhile.
		if parent := pick(g.dice, parents...); g.oneIn(3) && parent != t && !strings.Contains(clauses[0], "REFERENCES "+t.name+" ") {
			clauses = append(clauses, g.link(t, parent))
		}
	}
	if len(t.key) > 0 {
		clauses = append(clauses, pick(g.dice, "PRIMARY KEY", "PRIMARY KEY", "UNIQUE KEY")+" ("+columnNames(t.key)+")")
	}
	for range g.IntN(5) {
		t.payload = append(t.payload, randomColumn{name: g.newName("c"), columnType: g.anyType()})
	}
	definitions := []string{"n INT NOT NULL DEFAULT 0"}
	for _, c := range t.columns() {
		definitions = append(definitions, c.definition())
	}
	g.Shuffle(len(definitions), func(i, j int) { definitions[i], definitions[j] = definitions[j], definitions[i] })
	g.must("CREATE TABLE %s (%s)", t.name, strings.Join(append(definitions, clauses...), ", "))
	g.tables = append(g.tables, t)
	g.insert(t, "INSERT IGNORE", 20)
}

// link gives the child a foreign key. Where that is part of the child's own key,
// an update cascades on to the child's children.
func (g *generator) link(child, parent *randomTable) string {
	child.linked, parent.linked = true, true
	identifying := child != parent && len(child.key) == 1 && g.oneIn(2)
	var refs []randomColumn
	for _, c := range parent.key {
		refs = append(refs, randomColumn{name: g.newName("r"), columnType: c.columnType, notNull: identifying})
	}
	actions := []string{"CASCADE", "CASCADE", "SET NULL"}
	if identifying {
		child.key, actions = slices.Concat(refs, child.key), actions[:1]
	} else {
		child.refs = append(child.refs, refs...)
	}
	return fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s",
		columnNames(refs), parent.name, columnNames(parent.key), pick(g.dice, actions...), pick(g.dice, actions...))
}

func (g *generator) changeSchema() {
	t := pick(g.dice, g.tables...)
	switch g.IntN(12) {
	case 0:
		if len(g.tables) < 8 {
			g.createTable()
		}
	case 1:
		g.try("TRUNCATE %s", t.name)
	case 2:
		name := g.newName("t")
		g.must("RENAME TABLE %s TO %s", t.name, name)
		t.name = name
	case 3:
		if other := pick(g.dice, g.tables...); other != t {
			g.must("RENAME TABLE %[1]s TO spare, %[2]s TO %[1]s, spare TO %[2]s", t.name, other.name)
			t.name, other.name = other.name, t.name
		}
	case 4:
		if !t.linked && len(g.tables) > 3 {
			g.must("DROP TABLE %s", t.name)
			g.tables = slices.DeleteFunc(g.tables, func(other *randomTable) bool { return other == t })
		}
	case 5:
		if t.rewritten {
			return // it may have a generated column, which takes no value
		}
		twin := &randomTable{name: g.newName("t"), key: t.key, refs: t.refs, payload: slices.Clone(t.payload)}
		g.must("CREATE TABLE %[1]s LIKE %[2]s; INSERT INTO %[1]s SELECT * FROM %[2]s", twin.name, t.name)
		for i := range twin.payload {
			twin.payload[i].former = nil
		}
		g.tables = append(g.tables, twin)
	case 6:
		if !t.linked && !t.rewritten {
			g.cutOver(t)
		}
	default:
		g.alter(t)
	}
}

// cutOver adds a column as gh-ost does.
func (g *generator) cutOver(t *randomTable) {
	kept := columnNames(append(t.columns(), randomColumn{name: "n"}))
	g.must("CREATE TABLE _%[1]s_gho LIKE %[1]s; ALTER TABLE _%[1]s_gho %[2]s", t.name, g.addColumn(t))
	g.must("INSERT INTO _%[1]s_gho (%[2]s) SELECT %[2]s FROM %[1]s", t.name, kept)
	g.must("RENAME TABLE %[1]s TO _%[1]s_del, _%[1]s_gho TO %[1]s; DROP TABLE _%[1]s_del", t.name)
}

func (g *generator) place() string { return pick(g.dice, "", " FIRST", " AFTER n") }

func (g *generator) addColumn(t *randomTable) string {
	c := randomColumn{name: g.newName("c"), columnType: g.anyType()}
	c.notNull = c.defaultable && g.oneIn(2)
	clause := "ADD " + c.definition()
	if c.defaultable && g.oneIn(2) {
		clause += " DEFAULT " + c.value()
	}
	t.payload = append(t.payload, c)
	return clause + g.place()
}

func (g *generator) alter(t *randomTable) {
	if len(t.payload) == 0 || g.oneIn(3) {
		g.must("ALTER TABLE %s %s", t.name, g.addColumn(t))
		return
	}
	i := g.IntN(len(t.payload))
	c := &t.payload[i]
	var clause string
	switch choice := g.IntN(7); {
	case choice == 0:
		clause = "DROP " + c.name
		t.payload = slices.Delete(t.payload, i, i+1)
	case choice == 1:
		old := c.name
		c.name, c.former = g.newName("c"), append(slices.Clip(c.former), old)
		clause = "CHANGE " + old + " " + c.definition()
	case choice <= 3 && c.wider != nil:
		c.columnType = c.wider()
		clause = "MODIFY " + c.definition()
	case choice == 4 && !t.rewritten:
		// Once for each table, since the daemon gives up on one that it must keep copying.
		t.rewritten = true
		clause = pick(g.dice, "MODIFY n TINYINT UNSIGNED NOT NULL DEFAULT 0", "ADD "+g.newName("c")+" INT AS (n * 2) VIRTUAL",
			"ADD "+g.newName("c")+" DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6)")
	case choice == 5:
		clause = pick(g.dice, "ADD INDEX "+g.newName("i")+" (n)", "COMMENT 'drop table'", "ENGINE = InnoDB")
	default:
		clause = "MODIFY " + c.definition() + g.place()
	}
	g.must("ALTER TABLE %s %s", t.name, clause)
}
