package ddl

import (
	"errors"
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/plumline/plumline/internal/schema"
)

// errSyntax stands for the parser's own errors, which quote the statement.
var errSyntax = errors.New("it has a clause that is not understood")

// A clause is one item of CREATE or ALTER TABLE that concerns a column, an index or a constraint.
// The items of CREATE TABLE are read as those of ALTER TABLE ... ADD.
type clause struct {
	op          ast.AlterTableType
	conditional bool   // IF [NOT] EXISTS
	name        string // what is dropped, changed or renamed
	newName     string
	column      *columnSpec
	first       bool
	after       string
	value       literal   // of SET DEFAULT
	keys        []keySpec // in the order written
	check       bool      // it adds a CHECK constraint
}

// A keySpec is an index as it was written, or a foreign key with the index that it may need.
type keySpec struct {
	name     string
	parts    []keyPart
	primary  bool
	unique   bool
	special  bool // FULLTEXT, SPATIAL or VECTOR
	hash     bool
	foreign  *schema.ForeignKey
	optional bool // IF NOT EXISTS
}

type keyPart struct {
	column string // empty for an expression
	length int64
}

// parse gives one clause to the TiDB parser.
func (r *run) parse(parts ...cursor) (*ast.AlterTableSpec, error) {
	node, err := r.parser.ParseOneStmt("ALTER TABLE t "+render(slices.Concat(parts...)), "", "")
	if err != nil {
		return nil, errSyntax
	}
	alter, ok := node.(*ast.AlterTableStmt)
	if !ok || len(alter.Specs) != 1 {
		return nil, errSyntax
	}
	return alter.Specs[0], nil
}

// takeName consumes a name and quotes it, since TiDB reserves words that the servers do not.
func takeName(c *cursor) cursor {
	t := c.next()
	for c.take(".") { // MySQL 5.7 and MariaDB allow table.column
		t = c.next()
	}
	return cursor{{tokenQuoted, t.text}}
}

// readClauses reads one item of ALTER TABLE.
func (r *run) readClauses(c cursor) ([]clause, error) {
	if c.take("ADD") {
		return r.additions(c)
	}
	var cl clause
	var err error
	switch {
	case c.peek(0).is("CHANGE", "MODIFY"):
		renames := c.next().is("CHANGE")
		c.take("COLUMN")
		conditional, old := c.take("IF", "EXISTS"), c
		if renames {
			takeName(&c)
		}
		cl, err = r.columnClause(c)
		cl.op, cl.name, cl.conditional = ast.AlterTableChangeColumn, takeName(&old)[0].text, conditional
	case c.at("ALTER") && !c.peek(1).is("INDEX", "KEY", "CHECK", "CONSTRAINT"):
		c.next()
		c.take("COLUMN")
		cl = clause{op: ast.AlterTableAlterColumn, conditional: c.take("IF", "EXISTS"), name: takeName(&c)[0].text}
		switch {
		case c.take("SET", "DEFAULT"):
			cl.value = r.literal(&c)
		case c.take("DROP", "DEFAULT"):
		case c.take("SET", "VISIBLE"), c.take("SET", "INVISIBLE"):
			return nil, nil
		}
		if !c.done() {
			err = errSyntax
		}
	case c.at("ALTER"): // an index is hidden or shown, or a check is switched on or off
		cl = clause{op: ast.AlterTableAlterCheck, check: c.peek(1).is("CHECK", "CONSTRAINT")}
	default:
		cl, err = r.namingClause(c)
	}
	return []clause{cl}, err
}

// namingClause reads DROP or RENAME.
func (r *run) namingClause(c cursor) (clause, error) {
	head := cursor{c.next()}
	for c.peek(0).is("COLUMN", "INDEX", "KEY", "PRIMARY", "FOREIGN", "CHECK", "CONSTRAINT") {
		head = append(head, c.next())
	}
	cl := clause{conditional: c.take("IF", "EXISTS")}
	if !c.done() {
		head = append(head, takeName(&c)...)
	}
	if c.take("TO") {
		head = slices.Concat(head, words("TO"), takeName(&c))
	}
	spec, err := r.parse(head, c)
	if err != nil {
		return cl, err
	}
	switch cl.op = spec.Tp; spec.Tp {
	case ast.AlterTableDropColumn:
		cl.name = spec.OldColumnName.Name.O
	case ast.AlterTableRenameColumn:
		cl.name, cl.newName = spec.OldColumnName.Name.O, spec.NewColumnName.Name.O
	case ast.AlterTableDropPrimaryKey:
		cl.op, cl.name = ast.AlterTableDropIndex, schema.PrimaryIndex
	case ast.AlterTableDropIndex, ast.AlterTableDropForeignKey:
		cl.name = spec.Name
	case ast.AlterTableRenameIndex:
		cl.name, cl.newName = spec.FromKey.O, spec.ToKey.O
	case ast.AlterTableDropCheck:
		if head[1].is("CONSTRAINT") { // it may be a unique or a foreign key
			cl.name = spec.Constraint.Name
		}
	default:
		return cl, errSyntax
	}
	return cl, nil
}

// additions reads what follows ADD.
func (r *run) additions(c cursor) ([]clause, error) {
	c.take("COLUMN")
	conditional := c.take("IF", "NOT", "EXISTS")
	list := []cursor{c}
	if inside := c.group(); inside != nil {
		if list = items(inside); !c.done() {
			return nil, errSyntax
		}
	}
	var all []clause
	for _, item := range list {
		read := r.columnClause
		if item.peek(0).is("CONSTRAINT", "PRIMARY", "UNIQUE", "INDEX", "KEY", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK") ||
			item.at("VECTOR", "INDEX") || item.at("VECTOR", "KEY") {
			read = r.keyClause
		}
		cl, err := read(item)
		if err != nil {
			return nil, err
		}
		cl.conditional = conditional
		all = append(all, cl)
	}
	return all, nil
}

// columnClause reads a column's definition and position.
func (r *run) columnClause(c cursor) (clause, error) {
	name := takeName(&c)
	spec := &columnSpec{Column: schema.Column{Name: name[0].text}}
	cl := clause{op: ast.AlterTableAddColumns, column: spec}
	if err := r.columnType(&c, spec); err != nil {
		return cl, err
	}
	var rest cursor
	var symbol string
	for !c.done() {
		switch {
		case r.liftAttribute(&c, spec):
		case c.at("CONSTRAINT"):
			symbol = takeSymbol(&c)
		case c.take("CHECK"):
			cl.check, symbol = c.group() != nil, ""
		case c.take("AFTER"):
			rest = slices.Concat(rest, words("AFTER"), takeName(&c))
		case c.at("REFERENCES"):
			rest = append(rest, takeReferences(&c)...)
		default:
			rest = append(rest, c.next())
		}
	}
	parsed, err := r.parse(words("ADD", "COLUMN"), name, words("INT"), rest)
	if err != nil {
		return cl, err
	}
	if p := parsed.Position; p != nil && p.Tp == ast.ColumnPositionAfter {
		cl.after = p.RelativeColumn.Name.O
	} else {
		cl.first = p != nil && p.Tp == ast.ColumnPositionFirst
	}
	return cl, r.columnOptions(&cl, parsed.NewColumns[0].Options, symbol)
}

func (r *run) columnOptions(cl *clause, options []*ast.ColumnOption, symbol string) error {
	spec := cl.column
	parts := []keyPart{{column: spec.Name}}
	var primary bool
	var foreign []keySpec
	for _, o := range options {
		switch o.Tp {
		case ast.ColumnOptionNotNull:
			spec.null, spec.notNull = false, true
		case ast.ColumnOptionNull:
			spec.null, spec.notNull = true, false
		case ast.ColumnOptionAutoIncrement:
			spec.AutoIncrement, spec.null, spec.notNull = true, false, true
		case ast.ColumnOptionPrimaryKey:
			primary, spec.notNull = true, true
		case ast.ColumnOptionUniqKey:
			spec.unique = true
		case ast.ColumnOptionReference:
			if r.server.honoursInlineReferences() {
				foreign = append(foreign, keySpec{name: symbol, parts: parts, foreign: foreignKey(symbol, o.Refer)})
			}
		default:
			return errSyntax
		}
	}
	if primary {
		cl.keys = append(cl.keys, keySpec{parts: parts, primary: true, unique: true})
	}
	if spec.unique && (!primary || !r.server.MariaDB) {
		cl.keys = append(cl.keys, keySpec{parts: parts, unique: true})
	}
	cl.keys = append(cl.keys, foreign...)
	return nil
}

// takeSymbol reads CONSTRAINT and the name that may follow it.
func takeSymbol(c *cursor) string {
	if !c.take("CONSTRAINT") {
		return ""
	}
	c.take("IF", "NOT", "EXISTS")
	if c.peek(0).is("PRIMARY", "UNIQUE", "FOREIGN", "CHECK", "REFERENCES") {
		return ""
	}
	return c.next().text
}

// takeReferences consumes REFERENCES with its actions, and quotes the names.
func takeReferences(c *cursor) cursor {
	out := cursor{c.next(), {tokenQuoted, c.next().text}}
	if c.at(".") {
		out = append(out, c.next(), token{tokenQuoted, c.next().text})
	}
	if c.at("(") {
		out = append(out, quotedParts(c.group())...)
	}
	for c.peek(0).is("MATCH", "ON") {
		if out = append(out, c.next()); out[len(out)-1].is("ON") {
			out = append(out, c.next())
		}
		if c.peek(0).is("SET", "NO") {
			out = append(out, c.next())
		}
		out = append(out, c.next())
	}
	return out
}

// quotedParts respells the parts of a key with their names quoted and their expressions blank.
func quotedParts(list cursor) cursor {
	out := cursor{{tokenSign, "("}}
	for i, part := range items(list) {
		if i > 0 {
			out = append(out, token{tokenSign, ","})
		}
		if part.group() != nil {
			out = append(out, lexStored("(0)")...)
		} else {
			out = append(out, takeName(&part)...)
		}
		out = append(out, part...)
	}
	return append(out, token{tokenSign, ")"})
}

// keyClause reads an index or a constraint.
func (r *run) keyClause(c cursor) (clause, error) {
	cl := clause{op: ast.AlterTableAddConstraint}
	symbol := takeSymbol(&c)
	if cl.check = c.at("CHECK"); cl.check {
		return cl, nil
	}
	key := keySpec{special: c.takeAny("FULLTEXT", "SPATIAL", "VECTOR"), hash: c.find("USING", "HASH") >= 0 || c.find("TYPE", "HASH") >= 0}
	var head cursor
	if c.peek(0).is("PRIMARY", "UNIQUE", "FOREIGN") {
		head = cursor{c.next()}
	}
	c.takeAny("KEY", "INDEX")
	key.optional = c.take("IF", "NOT", "EXISTS")
	if !c.at("(") && !c.at("USING") {
		key.name = takeName(&c)[0].text
	}
	if c.takeAny("USING", "TYPE") {
		c.next()
	}
	head = slices.Concat(words("ADD"), head, words("KEY"), quotedParts(c.group()))
	if c.at("REFERENCES") { // the options of an index change nothing that is tracked
		head = append(head, takeReferences(&c)...)
	}
	parsed, err := r.parse(head)
	if err != nil || parsed.Constraint == nil {
		return cl, errSyntax
	}
	for _, part := range parsed.Constraint.Keys {
		p := keyPart{length: int64(max(part.Length, 0))}
		if part.Column != nil {
			p.column = part.Column.Name.O
		}
		key.parts = append(key.parts, p)
	}
	switch parsed.Constraint.Tp {
	case ast.ConstraintPrimaryKey:
		key.primary, key.unique = true, true
	case ast.ConstraintUniq, ast.ConstraintUniqKey, ast.ConstraintUniqIndex:
		key.unique = true
	case ast.ConstraintForeignKey:
		if symbol == "" && r.server.MariaDB {
			symbol = key.name
		}
		key.foreign = foreignKey(symbol, parsed.Constraint.Refer)
	default:
	}
	if symbol != "" && (key.name == "" || key.foreign != nil) {
		key.name = symbol
	}
	cl.keys = []keySpec{key}
	return cl, nil
}

var actions = map[ast.ReferOptionType]schema.Action{ast.ReferOptionCascade: schema.Cascade, ast.ReferOptionSetNull: schema.SetNull}

func foreignKey(name string, ref *ast.ReferenceDef) *schema.ForeignKey {
	f := &schema.ForeignKey{
		Name:     name,
		Parent:   schema.Name{Database: ref.Table.Schema.O, Table: ref.Table.Name.O},
		OnDelete: actions[ref.OnDelete.ReferOpt],
		OnUpdate: actions[ref.OnUpdate.ReferOpt],
	}
	for _, part := range ref.IndexPartSpecifications {
		if part.Column != nil {
			f.ParentColumns = append(f.ParentColumns, part.Column.Name.O)
		}
	}
	return f
}
