package ddl

import (
	"errors"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/plumline/plumline/internal/schema"
)

var (
	errMismatch = errors.New("it does not fit the known definition")
	errDoubt    = errors.New("its outcome depends on details that only the server has")
)

// A draft is a definition under way. As in the server, the clauses of one statement apply together
// rather than in turn: those that drop or change something go by the old names, the rest by the new.
type draft struct {
	*run
	old     *schema.Table // without columns for CREATE TABLE
	table   schema.Table
	clauses []clause
	options tableOptions
	columns []draftColumn
	indexes []draftIndex
}

type draftColumn struct {
	schema.Column
	from    int // its place in the old definition, or -1
	clause  *clause
	altered bool // some clause has taken it
}

// build returns the definition that the clauses make of old.
func (d *draft) build() (*schema.Table, error) {
	d.table = *d.old
	d.dropIdleClauses()
	for _, step := range []func() error{d.applyOptions, d.keepColumns, d.placeColumns, d.setDefaults, d.buildIndexes, d.buildForeignKeys} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	d.implyTimestampDefaults()
	renamed := d.renamedColumns()
	d.table.Columns = make([]schema.Column, len(d.columns))
	for i, c := range d.columns {
		if c.Generated != "" && c.clause == nil {
			c.Generated = withColumnsRenamed(c.Generated, renamed)
		}
		d.table.Columns[i] = c.Column
	}
	if p := d.table.Partitioning; p != nil && len(renamed) > 0 {
		d.table.Partitioning = &schema.Partitioning{Method: p.Method, Expression: withColumnsRenamed(p.Expression, renamed), Partitions: p.Partitions}
	}
	table := d.table
	return &table, nil
}

func (d *draft) from() []int {
	from := make([]int, len(d.columns))
	for i, c := range d.columns {
		from[i] = c.from
	}
	return from
}

// renamedColumns maps old names, in lower case, to new ones.
func (d *draft) renamedColumns() map[string]string {
	renamed := map[string]string{}
	for _, c := range d.columns {
		if c.from >= 0 && d.old.Columns[c.from].Name != c.Name {
			renamed[strings.ToLower(d.old.Columns[c.from].Name)] = c.Name
		}
	}
	return renamed
}

func (d *draft) place(name string) int {
	return slices.IndexFunc(d.columns, func(c draftColumn) bool { return strings.EqualFold(c.Name, name) })
}

// find returns the first clause of a kind that names name.
func (d *draft) find(op ast.AlterTableType, name string) *clause {
	for i := range d.clauses {
		if cl := &d.clauses[i]; cl.op == op && strings.EqualFold(cl.name, name) {
			return cl
		}
	}
	return nil
}

// dropIdleClauses removes the column clauses that IF [NOT] EXISTS turns off.
func (d *draft) dropIdleClauses() {
	var kept []clause
	for _, cl := range d.clauses {
		idle := false
		switch cl.op {
		case ast.AlterTableAddColumns:
			idle = d.old.Column(cl.column.Name) >= 0 || slices.ContainsFunc(kept, func(k clause) bool {
				return k.column != nil && strings.EqualFold(k.column.Name, cl.column.Name)
			})
		case ast.AlterTableChangeColumn, ast.AlterTableDropColumn, ast.AlterTableRenameColumn, ast.AlterTableAlterColumn:
			idle = d.old.Column(cl.name) < 0
		default:
		}
		if cl.conditional && len(cl.keys) > 0 { // the column's own keys take on its condition
			cl.keys = slices.Clone(cl.keys)
			for i := range cl.keys {
				cl.keys[i].optional = true
			}
		}
		if cl.conditional && idle {
			cl = clause{op: ast.AlterTableAddConstraint, keys: cl.keys}
		}
		kept = append(kept, cl)
	}
	d.clauses = kept
}

func (d *draft) applyOptions() (err error) {
	if d.options.engine != "" {
		d.table.Engine = d.options.engine
	}
	e := d.options.encoding
	if d.options.convert != nil && e == (encoding{}) {
		e = *d.options.convert
	}
	if e != (encoding{}) || d.old.Columns == nil {
		d.table.Collation, err = d.collation(e, d.old.Collation, d.databases[d.old.Name.Database])
	}
	return err
}

// keepColumns carries over the old columns, dropped, changed or renamed as the clauses say.
func (d *draft) keepColumns() error {
	for _, cl := range d.clauses {
		named := cl.op == ast.AlterTableChangeColumn || cl.op == ast.AlterTableDropColumn || cl.op == ast.AlterTableRenameColumn
		if named && d.old.Column(cl.name) < 0 {
			return errMismatch
		}
	}
	for i, old := range d.old.Columns {
		c := draftColumn{Column: old, from: i, clause: d.find(ast.AlterTableChangeColumn, old.Name)}
		var err error
		switch rename := d.find(ast.AlterTableRenameColumn, old.Name); {
		case d.find(ast.AlterTableDropColumn, old.Name) != nil:
			if c.clause != nil {
				return errDoubt
			}
			continue
		case c.clause != nil:
			c.Column, err = d.define(c.clause.column)
			c.As = old.As
		default:
			if rename != nil {
				c.Name = rename.newName
			}
			err = d.convert(&c.Column)
		}
		if err != nil {
			return err
		}
		d.columns = append(d.columns, c)
	}
	return nil
}

func (d *draft) define(spec *columnSpec) (schema.Column, error) {
	c, err := d.column(spec, d.table.Collation)
	if err == nil && d.options.convert != nil && c.Charset != "" &&
		(spec.encoding != encoding{} || d.options.encoding != encoding{}) {
		err = errDoubt
	}
	return c, err
}

// convert applies CONVERT TO CHARACTER SET, which keeps the number of characters that a column holds.
func (d *draft) convert(c *schema.Column) error {
	if d.options.convert == nil || c.Charset == "" || c.Charset == "binary" {
		return nil
	}
	collation, err := d.collation(*d.options.convert, d.old.Collation, d.databases[d.old.Name.Database])
	if err != nil {
		return err
	}
	charset := charsetOf(collation)
	if charset != c.Charset {
		// Servers differ in whether they convert labels or only read their bytes anew.
		sameBytes := strings.HasPrefix(charset, "utf8") && strings.HasPrefix(c.Charset, "utf8")
		labels := strings.Join(c.Labels, "")
		if charset == "binary" || d.charBytes(c.Charset) == 0 || !d.holds(charset, labels) ||
			labels != "" && !sameBytes && (!isASCII(labels) || isWide(charset) || isWide(c.Charset)) {
			return errDoubt
		}
		if !d.holds(charset, string(c.Default.Value)) {
			c.Default = schema.Default{Kind: schema.Unknown}
		}
		if c.Kind == schema.Text {
			c.Length = max(c.Length, sizeFor(c.Length/d.charBytes(c.Charset)*d.charBytes(charset)))
		}
	}
	setCollation(c, collation)
	overflowVariable(c, d.charBytes(charset))
	return nil
}

// placeColumns adds and moves columns in the order of the clauses.
func (d *draft) placeColumns() error {
	for i := range d.clauses {
		cl := &d.clauses[i]
		c := draftColumn{from: -1, clause: cl}
		switch cl.op {
		case ast.AlterTableAddColumns:
			var err error
			if c.Column, err = d.define(cl.column); err != nil {
				return err
			}
		case ast.AlterTableChangeColumn:
			at := slices.IndexFunc(d.columns, func(c draftColumn) bool { return c.clause == cl })
			if at < 0 {
				return errDoubt
			}
			if !cl.first && cl.after == "" {
				continue
			}
			c = d.columns[at]
			d.columns = slices.Delete(d.columns, at, at+1)
		default:
			continue
		}
		at := len(d.columns)
		if cl.first {
			at = 0
		} else if cl.after != "" {
			if at = d.place(cl.after) + 1; at == 0 {
				return errMismatch
			}
		}
		d.columns = slices.Insert(d.columns, at, c)
	}
	seen := make(map[string]bool, len(d.columns))
	for _, c := range d.columns {
		seen[strings.ToLower(c.Name)] = true
	}
	if len(seen) < len(d.columns) || len(seen) == 0 {
		return errMismatch
	}
	return nil
}

func (d *draft) setDefaults() error {
	for _, cl := range d.clauses {
		if cl.op != ast.AlterTableAlterColumn {
			continue
		}
		at := d.place(cl.name)
		if at < 0 {
			return errMismatch
		}
		c := &d.columns[at]
		if c.altered || c.from >= 0 && (c.clause != nil || c.from != d.old.Column(cl.name)) {
			return errDoubt
		}
		c.Default, c.altered = d.defaultOf(&c.Column, cl.value), true
	}
	return nil
}

// implyTimestampDefaults does what the server does with explicit_defaults_for_timestamp off: the
// first TIMESTAMP column defaults to the current time, and the others to zero.
func (d *draft) implyTimestampDefaults() {
	first := true
	for i := range d.columns {
		c := &d.columns[i]
		if c.Kind != schema.Timestamp {
			continue
		}
		if d.oldTimestamp(&c.Column) && !c.Nullable && c.Default.Kind == schema.Implicit {
			switch {
			case first && (c.clause == nil || !c.clause.column.onUpdate):
				c.Default.Kind = schema.Unknown
			case c.clause != nil:
				c.Default = d.defaultOf(&c.Column, literal{kind: literalNumber, text: "0"})
			}
		}
		first = false
	}
}
