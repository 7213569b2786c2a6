package ddl

import (
	"maps"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's only stand-alone type for literals

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// A Catalog holds the definitions of the tracked tables. It is for one goroutine.
type Catalog struct {
	server      Server
	inScope     func(schema.Name) bool
	tables      map[schema.Name]*entry
	databases   map[string]string
	folded      map[schema.Name]schema.Name // stored names by their lower case, if lower_case_table_names is 2
	referrers   relation                    // from a parent to the tables with a foreign key to it
	workTables  relation                    // from a table to those whose Migration is of it
	temporary   map[schema.Name]int         // temporary tables, which are logged in statement format only
	repertoires map[string]map[rune]bool
	parser      *parser.Parser
}

type entry struct {
	table *schema.Table // nil if unknown
	// migration outlasts an unknown definition.
	migration *schema.Migration
	// details are known for the indexes that a statement defined, by name in lower case.
	details map[string]indexDetail
}

type relation map[schema.Name]map[schema.Name]struct{}

func (r relation) add(from, to schema.Name) {
	if r[from] == nil {
		r[from] = map[schema.Name]struct{}{}
	}
	r[from][to] = struct{}{}
}

func (r relation) remove(from, to schema.Name) {
	if delete(r[from], to); len(r[from]) == 0 {
		delete(r, from)
	}
}

func (r relation) of(from schema.Name) []schema.Name {
	return slices.SortedFunc(maps.Keys(r[from]), schema.Name.Compare)
}

// NewCatalog starts from the given definitions and default collations of databases, and keeps
// neither map. A nil definition is a table that exists but is unknown.
//
// tracked says whether a name is in a replicated database; for a database itself it is asked with
// an empty Table. Other names in tables are tracked for as long as they exist.
func NewCatalog(s Server, tracked func(schema.Name) bool, tables map[schema.Name]*schema.Table, databases map[string]string) *Catalog {
	c := &Catalog{
		server:      s,
		inScope:     tracked,
		tables:      make(map[schema.Name]*entry, len(tables)),
		databases:   map[string]string{},
		folded:      map[schema.Name]schema.Name{},
		referrers:   relation{},
		workTables:  relation{},
		temporary:   map[schema.Name]int{},
		repertoires: map[string]map[rune]bool{},
		parser:      parser.New(),
	}
	maps.Copy(c.databases, databases)
	for n, t := range tables {
		c.put(n, t)
	}
	return c
}

// Table returns a table's definition, which is nil if it is unknown.
func (c *Catalog) Table(n schema.Name) (t *schema.Table, exists bool) {
	if e := c.tables[c.stored(n)]; e != nil {
		return e.table, true
	}
	return nil, false
}

// Observe sets a definition that was read from the server, or removes the table if t is nil. It
// returns what it stored: t with the labels known from DDL, and with its Migration. A work table of
// gh-ost is recognised if the table that it alters is known already.
func (c *Catalog) Observe(n schema.Name, t *schema.Table) *schema.Table {
	n = c.stored(n)
	if t == nil {
		c.remove(n)
		return nil
	}
	seen := *t
	var old *schema.Table
	if e := c.tables[n]; e != nil {
		old, seen.Migration, e.details = e.table, e.migration, nil
	}
	if old != nil {
		seen.Columns = withTrueLabels(seen.Columns, old)
	}
	if old == nil || !sameColumns(old, &seen) {
		seen.Migration = withoutLineage(seen.Migration)
		c.loseLineages(n)
	}
	if seen.Migration == nil {
		seen.Migration = c.ghostMigration(n)
	}
	c.put(n, &seen)
	return &seen
}

// All returns the names of all tables, in order.
func (c *Catalog) All() []schema.Name {
	return slices.SortedFunc(maps.Keys(c.tables), schema.Name.Compare)
}

// ObserveDatabase sets a default collation that was read from the server. It is empty if there is no
// such database.
func (c *Catalog) ObserveDatabase(database, collation string) {
	(&run{Catalog: c}).setDatabase(database, collation)
}

// Forget records that a table exists and that its definition is unknown.
func (c *Catalog) Forget(n schema.Name) {
	n = c.stored(n)
	c.loseLineages(n)
	c.put(n, nil)
}

// Children returns, in order of name, the tables with a foreign key to parent that acts.
func (c *Catalog) Children(parent schema.Name) []*schema.Table {
	parent = c.stored(parent)
	var children []*schema.Table
	for _, n := range c.referrers.of(parent) {
		t := c.tables[n].table
		if slices.ContainsFunc(t.ForeignKeys, func(f schema.ForeignKey) bool { return f.Parent == parent && f.Acts() }) {
			children = append(children, t)
		}
	}
	return children
}

// RowsSeen reports rows for a table. If it was only taken for a work table because of its name, the
// steps make it an ordinary one.
func (c *Catalog) RowsSeen(n schema.Name) []change.Schema {
	r := run{Catalog: c}
	r.rowsSeen(c.stored(n))
	return r.effect.Steps
}

// Apply updates the catalog and says what the statement did. An error comes from one of Server's
// functions, and leaves the catalog as it was.
func (c *Catalog) Apply(s Statement) (Effect, error) {
	r := run{Catalog: c, stmt: s}
	cmd := r.command()
	if cmd.verb == verbNone {
		return Effect{}, nil
	}
	if r.err == nil {
		r.execute(cmd)
	}
	if r.err != nil {
		return Effect{}, r.err
	}
	return r.effect, nil
}

// Names returns the tables, tracked or not, whose definition the statement may change.
func (c *Catalog) Names(s Statement) []schema.Name {
	r := run{Catalog: c, stmt: s}
	switch cmd := r.command(); cmd.verb {
	case verbCreateTable, verbDropTable, verbAlterTable, verbRenameTable:
		names := slices.Clone(cmd.names)
		if cmd.verb == verbRenameTable || cmd.body.find("RENAME") >= 0 || cmd.body.find("CHANGE") >= 0 {
			for _, n := range cmd.names {
				names = append(names, c.referrers.of(n)...)
			}
		}
		slices.SortFunc(names, schema.Name.Compare)
		return slices.Compact(names)
	case verbDropDatabase, verbCreateDatabase:
		if cmd.verb == verbDropDatabase || cmd.replace {
			return c.tablesIn(cmd.database)
		}
	default:
	}
	return nil
}

func (c *Catalog) tracks(n schema.Name) bool { return c.tables[n] != nil || c.inScope(n) }

func (c *Catalog) tablesIn(database string) []schema.Name {
	var names []schema.Name
	for n := range c.tables {
		if n.Database == database {
			names = append(names, n)
		}
	}
	slices.SortFunc(names, schema.Name.Compare)
	return names
}

func (c *Catalog) put(n schema.Name, t *schema.Table) {
	e := c.tables[n]
	if e == nil {
		e = &entry{}
	}
	c.remove(n)
	c.tables[n], e.table = e, t
	if c.server.LowerCaseNames == 2 {
		c.folded[fold(n)] = n
	}
	if t == nil {
		e.migration, e.details = withoutLineage(e.migration), nil
	} else {
		e.migration = t.Migration
		for _, f := range t.ForeignKeys {
			c.referrers.add(f.Parent, n)
		}
	}
	if e.migration != nil {
		c.workTables.add(e.migration.Of, n)
	}
}

func (c *Catalog) remove(n schema.Name) {
	e := c.tables[n]
	if e == nil {
		return
	}
	delete(c.tables, n)
	delete(c.folded, fold(n))
	if e.table != nil {
		for _, f := range e.table.ForeignKeys {
			c.referrers.remove(f.Parent, n)
		}
	}
	if e.migration != nil {
		c.workTables.remove(e.migration.Of, n)
	}
}

func fold(n schema.Name) schema.Name {
	return schema.Name{Database: strings.ToLower(n.Database), Table: strings.ToLower(n.Table)}
}

// stored returns a name as the server stores it.
func (c *Catalog) stored(n schema.Name) schema.Name {
	switch c.server.LowerCaseNames {
	case 1:
		return fold(n)
	case 2:
		if known, ok := c.folded[fold(n)]; ok {
			return known
		}
		for database := range c.databases {
			if strings.EqualFold(database, n.Database) {
				n.Database = database
			}
		}
	}
	return n
}

// withTrueLabels replaces labels in which the server's catalog shows "?" by those of old.
func withTrueLabels(columns []schema.Column, old *schema.Table) []schema.Column {
	columns = slices.Clone(columns)
	for i := range columns {
		c := &columns[i]
		if !c.LossyLabels {
			continue
		}
		if at := old.Column(c.Name); at >= 0 && !old.Columns[at].LossyLabels && slices.EqualFunc(old.Columns[at].Labels, c.Labels, shownAs) {
			c.Labels, c.LossyLabels = old.Columns[at].Labels, false
			if c.Default.Kind == schema.Unknown {
				c.Default = old.Columns[at].Default
			}
		}
	}
	return columns
}

// shownAs allows a character that utf8mb3 lacks to be shown as one "?", or as one for each byte.
func shownAs(label, shown string) bool {
	var perCharacter, perByte strings.Builder
	for _, r := range label {
		if r > 0xffff {
			perCharacter.WriteString("?")
			perByte.WriteString("????")
		} else {
			perCharacter.WriteRune(r)
			perByte.WriteRune(r)
		}
	}
	return shown == perCharacter.String() || shown == perByte.String()
}
