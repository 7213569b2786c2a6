package ddl

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// ghostMigration recognises the names that only gh-ost uses.
func (c *Catalog) ghostMigration(n schema.Name) *schema.Migration {
	if of, ok := c.altered(n, ghostOwn); ok {
		return &schema.Migration{Of: of, Confirmed: true}
	}
	return nil
}

// migrationFor returns the Migration of a table that was just created, or nil for an ordinary one.
func (c *Catalog) migrationFor(t *schema.Table, sentry bool) *schema.Migration {
	m := c.ghostMigration(t.Name)
	if of, ok := c.altered(t.Name, ghostLeftover); ok && sentry {
		m = &schema.Migration{Of: of, Confirmed: true}
	}
	if of, ok := c.altered(t.Name, ptShadow); ok {
		m = &schema.Migration{Of: of}
	}
	if m != nil && isShadow(t.Name, m.Of) {
		if old := c.tables[m.Of].table; old != nil && sameColumns(old, t) {
			m.From = identity(len(t.Columns))
		}
	}
	return m
}

func withoutLineage(m *schema.Migration) *schema.Migration {
	if m == nil {
		return nil
	}
	lost := *m
	lost.From = nil
	return &lost
}

func withMigration(t *schema.Table, m *schema.Migration) *schema.Table {
	if t == nil {
		return nil
	}
	marked := *t
	marked.Migration = m
	return &marked
}

func ordinary(t *schema.Table) *schema.Table { return withMigration(t, nil) }

// setMigration changes a work table's Migration, and announces that if it has a definition.
func (r *run) setMigration(n schema.Name, m *schema.Migration) {
	if e := r.tables[n]; e.table == nil {
		e.migration = m
	} else {
		r.restate(withMigration(e.table, m))
	}
}

func (r *run) loseLineage(n schema.Name) {
	if m := r.tables[n].migration; m != nil && m.From != nil {
		r.setMigration(n, withoutLineage(m))
	}
}

// loseLineages is disturb for callers that have no steps to return.
func (c *Catalog) loseLineages(of schema.Name) { (&run{Catalog: c}).disturb(of) }

// disturb records that a table changed in a way that no tool passes on to its shadow.
func (r *run) disturb(of schema.Name) {
	for _, n := range r.workTables.of(of) {
		if m := r.tables[n].migration; m.From != nil || m.Vacated {
			r.setMigration(n, &schema.Migration{Of: of, Confirmed: m.Confirmed})
		}
	}
}

func (r *run) rowsSeen(n schema.Name) {
	if e := r.tables[n]; e != nil && e.migration != nil && !e.migration.Confirmed {
		t := ordinary(e.table)
		r.remove(n)
		r.recopy(n, t, "it has the name of an online schema change's work table, but is an ordinary one")
	}
}

// lineage returns the Migration of t after an ALTER TABLE. The tools copy rows with INSERT IGNORE,
// so a new constraint drops rows, and they take RENAME COLUMN for a drop and an addition.
func (d *draft) lineage(t *schema.Table, exact bool) *schema.Migration {
	m := withoutLineage(d.old.Migration)
	if m == nil || d.old.Migration.From == nil || !exact || d.constrains() ||
		slices.ContainsFunc(d.clauses, func(cl clause) bool { return cl.op == ast.AlterTableRenameColumn }) {
		return m
	}
	from := d.from()
	for i, at := range from {
		if at < 0 {
			continue
		}
		from[i] = d.old.Migration.From[at]
		// Rows that were copied already hold the new column's earlier default.
		if was, c := &d.old.Columns[at], &t.Columns[i]; from[i] < 0 &&
			(!reflect.DeepEqual(was.Default, c.Default) || was.Nullable != c.Nullable || !sameType(was, c)) {
			return m
		}
	}
	m.From = from
	return m
}

// confirmByTrigger reads a trigger of pt-online-schema-change, which names the shadow. The one for
// inserts also says which column is copied to which.
func (r *run) confirmByTrigger(c cursor) {
	c.take("IF", "NOT", "EXISTS")
	if !strings.HasPrefix(r.tableName(&c).Table, "pt_osc_") || c.find("ON") < 0 {
		return
	}
	inserts := c.at("AFTER", "INSERT")
	c = c[c.find("ON")+1:]
	of := r.tableName(&c)
	for !c.done() {
		if !c.next().is("INTO", "FROM") {
			continue
		}
		n := r.tableName(&c)
		e := r.tables[n]
		if e == nil || e.migration == nil || e.migration.Of != of {
			continue
		}
		m := schema.Migration{Of: of, From: e.migration.From, Confirmed: true}
		if old, _ := r.Table(of); inserts && m.From != nil && !copiesAlong(c, old, e.table) {
			m.From = nil
		}
		if !reflect.DeepEqual(&m, e.migration) {
			r.setMigration(n, &m)
		}
		return
	}
}

const longestTriggerStem = 60

var notInTriggerName = regexp.MustCompile(`\W`)

// abandonByTrigger notes that a shadow falls behind once a trigger that feeds it is dropped.
func (r *run) abandonByTrigger(trigger schema.Name) {
	stem := trigger.Table[:max(strings.LastIndexByte(trigger.Table, '_'), 0)]
	if !strings.HasPrefix(stem, "pt_osc_") {
		return
	}
	for _, of := range slices.SortedFunc(maps.Keys(r.workTables), schema.Name.Compare) {
		// A name that the tool cut or mangled is taken to match.
		name := "pt_osc_" + of.Database + "_" + of.Table
		matches := notInTriggerName.ReplaceAllString(name, "_") == stem || len(stem) == longestTriggerStem || !isASCII(name)
		if n := r.shadowOf(of, ptShadow); n != nil && of.Database == trigger.Database && matches && !r.vacated(of) {
			r.setMigration(*n, &schema.Migration{Of: of})
		}
	}
}

// copiesAlong reports whether "(a, b) VALUES (NEW.a, NEW.b)" agrees with the shadow's lineage.
func copiesAlong(c cursor, old, shadow *schema.Table) bool {
	columns := items(c.group())
	c.take("VALUES")
	values := items(c.group())
	if old == nil || len(columns) != len(values) {
		return false
	}
	from := slices.Repeat([]int{-1}, len(shadow.Columns))
	for i := range columns {
		at := shadow.Column(takeName(&columns[i])[0].text)
		if at < 0 {
			return false
		}
		from[at] = old.Column(takeName(&values[i])[0].text)
	}
	for i, at := range shadow.Migration.From {
		if at != from[i] && shadow.Columns[i].Generated == "" {
			return false
		}
	}
	return true
}

// shadowOf returns the name of a table's confirmed shadow of one tool, or nil.
func (c *Catalog) shadowOf(of schema.Name, pattern namePattern) *schema.Name {
	for _, n := range slices.Backward(c.workTables.of(of)) {
		if c.tables[n].migration.Confirmed && pattern(n.Table, of.Table) {
			return &n
		}
	}
	return nil
}

// vacate takes a table's going for the first half of a cut-over, if it has a shadow of the tool that
// works that way. The table stays until the shadow takes its name or goes too.
func (r *run) vacate(of schema.Name, pattern namePattern) bool {
	n := r.shadowOf(of, pattern)
	if n == nil || r.tables[of] == nil || r.vacated(of) {
		return false
	}
	m := *r.tables[*n].migration
	m.Vacated = true
	r.setMigration(*n, &m)
	return true
}

func (c *Catalog) vacated(of schema.Name) bool {
	return slices.ContainsFunc(c.workTables.of(of), func(n schema.Name) bool { return c.tables[n].migration.Vacated })
}

// cutOver returns the step by which the table n takes on its shadow's definition t.
func (r *run) cutOver(n schema.Name, t *schema.Table, m *schema.Migration) change.Schema {
	step := change.Schema{Op: change.Recopy, Name: n, Table: ordinary(t)}
	old := r.tables[n].table
	switch {
	case old == nil || t == nil || len(m.From) != len(t.Columns) || slices.Max(m.From) >= len(old.Columns):
		step.Reason = "its effect on the rows is not known exactly"
	case !uniquesFollow(old, t, m.From):
		step.Reason = "a new unique key may have dropped rows"
	case refillsColumn(old, t, m.From):
		step.Reason = "a new column has the name of an old one"
	default:
		step.Reason = r.inexact(old, t, m.From, false)
	}
	if step.Reason != "" {
		step.Reason = "an online schema change replaced it: " + step.Reason
		return step
	}
	step.Op, step.From = change.Alter, m.From
	return step
}

// refillsColumn reports whether a tool that matches columns by name may have filled a new one.
func refillsColumn(old, t *schema.Table, from []int) bool {
	for i, at := range from {
		if at < 0 && old.Column(t.Columns[i].Name) >= 0 {
			return true
		}
	}
	return false
}
