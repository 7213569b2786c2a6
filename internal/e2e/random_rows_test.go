package e2e_test

import (
	"fmt"
	"strings"
)

func (g *generator) valueFor(c randomColumn) string {
	if c.notNull {
		return c.value()
	}
	return g.orNull(c.columnType)
}

func (g *generator) insert(t *randomTable, verb string, count int) {
	columns := t.columns()
	rows := g.list(count, ", ", func() string {
		var values []string
		for _, c := range columns {
			values = append(values, g.valueFor(c))
		}
		row := "(" + strings.Join(append(values, fmt.Sprint(g.IntN(1000))), ", ") + ")"
		if len(t.key) == 0 && g.oneIn(3) {
			return row + ", " + row
		}
		return row
	})
	suffix := ""
	if verb == "INSERT" {
		suffix = " ON DUPLICATE KEY UPDATE n = n + 1"
	}
	g.try("%s INTO %s (%s) VALUES %s%s", verb, t.name, columnNames(append(columns, randomColumn{name: "n"})), rows, suffix)
}

func (g *generator) someRows(t *randomTable) string {
	if len(t.key) > 0 && g.oneIn(3) {
		return t.key[0].name + " = " + t.key[0].value()
	}
	return fmt.Sprintf("n %% 5 = %d LIMIT %d", g.IntN(5), pick(g.dice, 1, 1, 2, 100))
}

func (g *generator) changeRows() {
	t := pick(g.dice, g.tables...)
	switch choice := g.IntN(10); {
	case choice < 3:
		g.insert(t, "INSERT IGNORE", 1+g.IntN(6))
	case choice == 3:
		g.insert(t, pick(g.dice, "INSERT", "REPLACE"), 1)
	case choice < 6:
		g.try("DELETE FROM %s WHERE %s", t.name, g.someRows(t))
	case choice < 8 && len(t.key) > 0:
		c := pick(g.dice, t.key...)
		g.try("UPDATE IGNORE %s SET %s = %s WHERE %s", t.name, c.name, c.value(), g.someRows(t))
	default:
		assignments := fmt.Sprint("n = ", g.IntN(1000))
		for _, c := range t.columns()[len(t.key):] {
			switch {
			case g.oneIn(2):
			case c.sql == "JSON" && g.oneIn(2):
				assignments += fmt.Sprintf(", %[1]s = JSON_REMOVE(JSON_REPLACE(%[1]s, '$.a', 1, '$[0]', 2), '$.b')", c.name)
			default:
				assignments += ", " + c.name + " = " + g.valueFor(c)
			}
		}
		g.try("UPDATE %s SET %s WHERE %s", t.name, assignments, g.someRows(t))
	}
}

func (g *generator) severalChanges() {
	for range 1 + g.IntN(4) {
		g.changeRows()
	}
}

func (g *generator) transaction() {
	g.must("BEGIN")
	g.severalChanges()
	savepoints := g.IntN(3)
	for i := range savepoints {
		g.must("SAVEPOINT s%d", i)
		g.severalChanges()
	}
	if savepoints > 0 {
		g.must("%s s%d", pick(g.dice, "ROLLBACK TO", "ROLLBACK TO", "RELEASE SAVEPOINT"), g.IntN(savepoints))
		g.severalChanges()
	}
	g.must("%s", pick(g.dice, "COMMIT", "COMMIT", "COMMIT", "ROLLBACK"))
}

// xa calls whilePrepared between the two phases.
func (g *generator) xa(whilePrepared func()) {
	id := quote(g.newName("x"))
	g.must("XA START %s", id)
	g.severalChanges()
	g.must("XA END %s", id)
	if g.oneIn(4) {
		g.must("XA COMMIT %s ONE PHASE", id)
		return
	}
	g.must("XA PREPARE %s", id)
	whilePrepared()
	g.try("XA %s %s", pick(g.dice, "COMMIT", "COMMIT", "ROLLBACK"), id)
}

// changeLogging sets what a single connection may set, and so what the daemon cannot know beforehand.
func (g *generator) changeLogging() {
	settings := []string{"binlog_row_image = " + pick(g.dice, "FULL", "FULL", "MINIMAL", "NOBLOB")}
	if satisfies([]string{"mysql>=8.0.20"}, g.build) {
		settings = append(settings, "binlog_transaction_compression = "+pick(g.dice, "ON", "OFF"),
			"binlog_row_value_options = "+pick(g.dice, "''", "'PARTIAL_JSON'"))
	}
	g.must("SET %s", strings.Join(settings, ", "))
}
