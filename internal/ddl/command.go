package ddl

import (
	"slices"

	"github.com/plumline/plumline/internal/schema"
)

type verb uint8

const (
	verbUnknown verb = iota
	verbNone         // it changes neither tables nor rows
	verbRows
	verbCreateTable
	verbAlterTable
	verbRenameTable
	verbDropTable
	verbTruncate
	verbRepair
	verbCreateTemporary
	verbDropTemporary
	verbCreateTrigger
	verbDropTrigger
	verbCreateDatabase
	verbAlterDatabase
	verbDropDatabase
)

// A command is a statement with its head read.
type command struct {
	verb verb
	// names are the tables. For a RENAME they are pairs, and for an ALTER the first is its own.
	names       []schema.Name
	database    string
	conditional bool // IF [NOT] EXISTS
	replace     bool // OR REPLACE
	ignore      bool
	body        cursor
}

var (
	harmlessVerbs = []string{
		"GRANT", "REVOKE", "ANALYZE", "OPTIMIZE", "FLUSH", "CHECK", "CHECKSUM", "INSTALL", "UNINSTALL", "CACHE",
		"RESET", "PURGE", "USE", "LOCK", "UNLOCK",
	}
	harmlessObjects = []string{
		"USER", "ROLE", "VIEW", "PROCEDURE", "FUNCTION", "AGGREGATE", "PACKAGE", "LIBRARY", "EVENT", "SEQUENCE",
		"SERVER", "TABLESPACE", "UNDO", "LOGFILE", "RESOURCE", "INSTANCE", "JSON", "MASKING",
	}
	rowVerbs = []string{"INSERT", "UPDATE", "DELETE", "REPLACE", "LOAD", "SELECT", "DO", "CALL", "WITH"}
)

// command classes the statement by its leading keywords.
func (r *run) command() command {
	c := r.tokens()
	for c.at("SET", "STATEMENT") && c.find("FOR") >= 0 {
		c = c[c.find("FOR")+1:]
	}
	whole := c
	cmd := r.head(&c)
	if slices.ContainsFunc(cmd.names, func(n schema.Name) bool { return n.Table == "" }) {
		cmd = command{}
	}
	if cmd.verb == verbUnknown || cmd.verb == verbRows {
		cmd.body = whole
	}
	return cmd
}

// tokens splits the statement and converts its names to UTF-8.
func (r *run) tokens() cursor {
	r.stmt.ClientCharset = spellCharset(r.stmt.ClientCharset)
	if r.doubtfulText = perhapsRewritten(r.stmt.SQL, r.stmt.ClientCharset); r.doubtfulText {
		r.stmt.ClientCharset = "utf8mb4"
	}
	tokens := lex(r.stmt.SQL, r.stmt.SQLMode, r.stmt.ClientCharset, &r.server)
	for i, t := range tokens {
		if t.isName() && r.stmt.ClientCharset != "binary" {
			name, err := r.decode(r.stmt.ClientCharset, t.text)
			if !r.failed(err) {
				tokens[i].text = name
			}
		}
	}
	return tokens
}

func (r *run) head(c *cursor) command {
	switch {
	case c.at("ANALYZE") && (c.peek(1).is(rowVerbs...) || c.peek(1).is("FORMAT")):
		return command{verb: verbRows} // MariaDB runs the statement that it analyses
	case c.done(), c.takeAny(harmlessVerbs...), c.at("SET", "PASSWORD"), c.at("SET", "DEFAULT", "ROLE"),
		c.at("RENAME", "USER"), c.at("LOAD", "INDEX"):
		return command{verb: verbNone}
	case c.takeAny(rowVerbs...):
		return command{verb: verbRows}
	case c.take("CREATE"):
		return r.createHead(c)
	case c.take("ALTER"):
		return r.alterHead(c)
	case c.take("DROP"):
		return r.dropHead(c)
	case c.take("RENAME", "TABLE"), c.take("RENAME", "TABLES"):
		return r.renameHead(c)
	case c.take("TRUNCATE"):
		c.take("TABLE")
		return command{verb: verbTruncate, names: []schema.Name{r.tableName(c)}}
	case c.take("REPAIR"):
		if c.takeAny("NO_WRITE_TO_BINLOG", "LOCAL"); c.takeAny("TABLE", "TABLES") {
			return command{verb: verbRepair, names: r.tableNames(*c)}
		}
		return command{verb: verbNone}
	}
	return command{}
}

// skipAttributes passes what may stand between the verb and VIEW, TRIGGER or a routine.
func skipAttributes(c *cursor) {
	for {
		switch {
		case c.take("ALGORITHM", "="), c.take("SQL", "SECURITY"):
			c.next()
		case c.take("DEFINER", "="):
			c.next()
			c.group()
			if c.take("@") {
				c.next()
			}
		default:
			return
		}
	}
}

func skipWait(c *cursor) {
	if c.at("WAIT") && c.peek(1).kind == tokenNumber {
		*c = (*c)[2:]
	}
	c.take("NOWAIT")
}

func (r *run) createHead(c *cursor) command {
	cmd := command{replace: c.take("OR", "REPLACE")}
	skipAttributes(c)
	temporary := c.take("TEMPORARY")
	switch {
	case c.take("TABLE"):
		cmd.verb, cmd.conditional = verbCreateTable, c.take("IF", "NOT", "EXISTS")
		if temporary {
			cmd.verb = verbCreateTemporary
		}
		cmd.names = []schema.Name{r.tableName(c)}
	case c.takeAny("DATABASE", "SCHEMA"):
		cmd.verb, cmd.conditional = verbCreateDatabase, c.take("IF", "NOT", "EXISTS")
		cmd.database = r.databaseName(c.next().text)
	case c.take("TRIGGER"):
		cmd.verb = verbCreateTrigger
	case c.takeAny(harmlessObjects...), c.at("SPATIAL", "REFERENCE"):
		cmd.verb = verbNone
	case c.at("INDEX") || c.peek(1).is("INDEX") || c.peek(2).is("INDEX"):
		return r.createIndexHead(c, cmd.replace)
	}
	cmd.body = *c
	return cmd
}

func words(list ...string) cursor {
	tokens := make(cursor, len(list))
	for i, w := range list {
		tokens[i] = token{tokenWord, w}
	}
	return tokens
}

// createIndexHead respells CREATE INDEX as ALTER TABLE.
func (r *run) createIndexHead(c *cursor, replace bool) command {
	c.takeAny("ONLINE", "OFFLINE")
	on := c.cut(c.find("ON"))
	on.next()
	cmd := command{verb: verbAlterTable, names: []schema.Name{r.tableName(&on)}}
	if replace {
		name := c.peek(c.find("INDEX") + 1)
		cmd.body = append(words("DROP", "INDEX", "IF", "EXISTS"), name, token{tokenSign, ","})
	}
	cmd.body = slices.Concat(cmd.body, words("ADD"), *c, on)
	return cmd
}

func (r *run) alterHead(c *cursor) command {
	skipAttributes(c)
	var cmd command
	for c.peek(0).is("ONLINE", "OFFLINE", "IGNORE") {
		cmd.ignore = c.next().is("IGNORE") || cmd.ignore
	}
	switch {
	case c.take("TABLE"):
		cmd.verb, cmd.conditional = verbAlterTable, c.take("IF", "EXISTS")
		cmd.names = []schema.Name{r.tableName(c)}
		skipWait(c)
		for _, item := range items(*c) {
			if to, ok := r.renameTarget(item); ok {
				cmd.names = append(cmd.names, to)
			} else if i := item.find("TABLE"); i >= 0 {
				item = item[i+1:]
				cmd.names = append(cmd.names, r.tableName(&item))
			}
		}
	case c.takeAny("DATABASE", "SCHEMA"):
		cmd.verb, cmd.database = verbAlterDatabase, r.databaseName(r.stmt.Database)
		if !c.peek(0).is("DEFAULT", "CHARACTER", "CHAR", "CHARSET", "COLLATE", "READ") {
			cmd.database = r.databaseName(c.next().text)
		}
	case c.takeAny(harmlessObjects...):
		cmd.verb = verbNone
	}
	cmd.body = *c
	return cmd
}

// renameTarget reads the clause of ALTER TABLE that renames the table itself.
func (r *run) renameTarget(item cursor) (schema.Name, bool) {
	if !item.take("RENAME") || item.peek(0).is("COLUMN", "INDEX", "KEY") {
		return schema.Name{}, false
	}
	item.takeAny("TO", "AS", "=")
	return r.tableName(&item), true
}

func (r *run) dropHead(c *cursor) command {
	var cmd command
	temporary := c.take("TEMPORARY")
	switch {
	case c.takeAny("TABLE", "TABLES"):
		cmd.verb, cmd.conditional = verbDropTable, c.take("IF", "EXISTS")
		if temporary {
			cmd.verb = verbDropTemporary
		}
		cmd.names = r.tableNames(*c)
	case c.takeAny("DATABASE", "SCHEMA"):
		c.take("IF", "EXISTS")
		cmd.verb, cmd.database = verbDropDatabase, r.databaseName(c.next().text)
	case c.take("TRIGGER"):
		c.take("IF", "EXISTS")
		cmd.verb, cmd.names = verbDropTrigger, []schema.Name{r.tableName(c)}
	case c.at("INDEX"):
		on := c.cut(c.find("ON"))
		on.next()
		cmd.verb, cmd.names, cmd.body = verbAlterTable, []schema.Name{r.tableName(&on)}, append(words("DROP"), *c...)
	case c.takeAny(harmlessObjects...), c.at("SPATIAL", "REFERENCE"):
		cmd.verb = verbNone
	}
	return cmd
}

func (r *run) renameHead(c *cursor) command {
	cmd := command{verb: verbRenameTable, conditional: c.take("IF", "EXISTS")}
	for _, pair := range items(*c) {
		from := r.tableName(&pair)
		if skipWait(&pair); !pair.take("TO") {
			return command{}
		}
		cmd.names = append(cmd.names, from, r.tableName(&pair))
	}
	return cmd
}

func (r *run) databaseName(name string) string { return r.stored(schema.Name{Database: name}).Database }

// tableName reads a name. Its Table is empty if none comes next.
func (r *run) tableName(c *cursor) schema.Name {
	c.take(".")
	if !c.peek(0).isName() {
		return schema.Name{}
	}
	n := schema.Name{Database: r.stmt.Database, Table: c.next().text}
	if c.at(".") && c.peek(1).isName() {
		c.next()
		n = schema.Name{Database: n.Table, Table: c.next().text}
	}
	return r.stored(n)
}

func (r *run) tableNames(list cursor) []schema.Name {
	var names []schema.Name
	for _, item := range items(list) {
		names = append(names, r.tableName(&item))
	}
	return names
}
