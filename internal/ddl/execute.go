package ddl

import (
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

func (r *run) execute(cmd command) {
	switch cmd.verb {
	case verbNone:
	case verbUnknown:
		r.unbounded(cmd.body, "a statement of an unknown kind was logged")
	case verbRows:
		r.unbounded(cmd.body, strings.ToUpper(cmd.body[0].text)+" was logged as a statement, not as rows")
		r.effect.Internal = r.effect.Tables == nil && r.namesOnlyInternal(cmd.body)
	case verbCreateTable:
		r.createTable(cmd)
	case verbAlterTable:
		r.alterTable(cmd)
	case verbRenameTable:
		r.renameTables(cmd.names)
	case verbDropTable:
		r.dropTables(cmd)
	case verbTruncate:
		r.truncate(cmd.names[0])
	case verbRepair:
		r.repair(cmd.names)
	case verbCreateTemporary, verbDropTemporary:
		r.noteTemporary(cmd)
	case verbCreateTrigger:
		r.confirmByTrigger(cmd.body)
	case verbDropTrigger:
		r.abandonByTrigger(cmd.names[0])
	case verbCreateDatabase, verbAlterDatabase:
		r.defineDatabase(cmd)
	case verbDropDatabase:
		r.dropDatabase(cmd.database)
	}
}

// unbounded takes every word that is the name of a tracked table for one.
func (r *run) unbounded(c cursor, reason string) {
	r.effect.Unbounded, r.effect.Reason = true, reason
	for !c.done() {
		if !c.peek(0).isName() {
			c.next()
			continue
		}
		if n := r.tableName(&c); r.tables[n] != nil && !slices.Contains(r.effect.Tables, n) {
			r.effect.Tables = append(r.effect.Tables, n)
			r.rowsSeen(n)
		}
	}
}

// namesOnlyInternal recognises a write to one table of the database mysql, such as the heartbeat of RDS.
func (r *run) namesOnlyInternal(c cursor) bool {
	if !c.takeAny("INSERT", "REPLACE", "UPDATE", "DELETE") || slices.ContainsFunc(c, func(t token) bool { return t.is("SELECT", "TABLE") }) {
		return false
	}
	for c.peek(0).is("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO", "FROM") {
		c.next()
	}
	return r.tableName(&c).Database == "mysql" && (c.done() || c.at("(") || c.peek(0).is("SET", "VALUES", "VALUE", "WHERE", "ORDER", "LIMIT"))
}

func (r *run) noteTemporary(cmd command) {
	for _, n := range cmd.names {
		if cmd.verb == verbCreateTemporary {
			r.temporary[n]++
		} else if r.temporary[n]--; r.temporary[n] <= 0 {
			delete(r.temporary, n)
		}
	}
}

// perhapsTemporary settles a statement on a name that some connection uses for a temporary table.
// The log does not say which of the two tables was meant.
func (r *run) perhapsTemporary(n schema.Name) bool {
	if r.temporary[n] == 0 {
		return false
	}
	if r.tables[n] != nil {
		r.recopy(n, nil, "a statement changed either this table or a temporary table of the same name")
	}
	return true
}

func (r *run) truncate(n schema.Name) {
	if !r.perhapsTemporary(n) && r.tables[n] != nil {
		r.announce(change.Schema{Op: change.Truncate, Name: n})
		r.disturb(n)
	}
}

// repair leaves InnoDB tables alone, as REPAIR TABLE does, unless rows may move between partitions.
func (r *run) repair(names []schema.Name) {
	for _, n := range names {
		if t, exists := r.Table(n); exists && (t == nil || t.Engine != "innodb" || t.Partitioning != nil) {
			r.recopy(n, t, "REPAIR TABLE may remove rows")
			r.disturb(n)
		}
	}
}

func (r *run) dropTables(cmd command) {
	if len(cmd.names) == 1 && cmd.conditional && r.vacate(cmd.names[0], ptShadow) {
		return
	}
	for _, n := range cmd.names {
		r.drop(n)
	}
}

func (r *run) drop(n schema.Name) {
	e := r.tables[n]
	if e == nil {
		return
	}
	r.announce(change.Schema{Op: change.Drop, Name: n})
	r.disturb(n)
	switch m := e.migration; {
	case m != nil && m.Vacated:
		r.drop(m.Of)
	case m != nil && ghostName(n.Table, m.Of.Table, "ghc"): // gh-ost has ended, so its shadow falls behind
		r.disturb(m.Of)
	}
}
