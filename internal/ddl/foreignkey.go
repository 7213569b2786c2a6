package ddl

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/plumline/plumline/internal/schema"
)

func foreignKeyPlace(keys []schema.ForeignKey, name string) int {
	return slices.IndexFunc(keys, func(f schema.ForeignKey) bool { return strings.EqualFold(f.Name, name) })
}

// foreignKeyStem is how the names begin that the server gives to a table's foreign keys.
func (s *Server) foreignKeyStem(table string) string {
	if s.MariaDB && s.Version >= 120100 {
		return ""
	}
	return table + "_ibfk_"
}

func (d *draft) buildForeignKeys() error {
	for _, cl := range d.clauses {
		if cl.op == ast.AlterTableDropForeignKey && !cl.conditional && d.old.Engine == "innodb" && foreignKeyPlace(d.old.ForeignKeys, cl.name) < 0 {
			return errMismatch
		}
	}
	d.table.ForeignKeys = nil
	if d.table.Engine != "innodb" { // the other engines parse foreign keys and keep none
		return nil
	}
	renamed, stem, number := d.renamedColumns(), d.server.foreignKeyStem(d.old.Name.Table), 0
	for _, f := range d.old.ForeignKeys {
		if digits, ok := strings.CutPrefix(f.Name, stem); ok {
			n, _ := strconv.Atoi(digits)
			number = max(number, n)
		}
		if d.find(ast.AlterTableDropForeignKey, f.Name) != nil || d.find(ast.AlterTableDropCheck, f.Name) != nil {
			continue
		}
		f.Columns = renameAll(f.Columns, renamed)
		if f.Parent == d.old.Name {
			f.ParentColumns = renameAll(f.ParentColumns, renamed)
		}
		d.table.ForeignKeys = append(d.table.ForeignKeys, f)
	}
	for _, cl := range d.clauses {
		for _, key := range cl.keys {
			if key.foreign == nil || key.optional && d.hasKey(key, key.name) {
				continue
			}
			f, err := d.completeForeignKey(key)
			if err != nil {
				return err
			}
			if f.Name == "" {
				number++
				f.Name = stem + strconv.Itoa(number)
			}
			d.table.ForeignKeys = append(d.table.ForeignKeys, f)
		}
	}
	return nil
}

func (d *draft) completeForeignKey(key keySpec) (schema.ForeignKey, error) {
	f := *key.foreign
	for _, part := range key.parts {
		at := d.place(part.column)
		if at < 0 {
			return f, errMismatch
		}
		f.Columns = append(f.Columns, d.columns[at].Name)
	}
	if f.Parent.Database == "" {
		f.Parent.Database = d.old.Name.Database
	}
	f.Parent = d.stored(f.Parent)
	parent, _ := d.Table(f.Parent)
	if f.Parent == d.old.Name {
		parent = &schema.Table{Indexes: d.table.Indexes}
		for _, c := range d.columns {
			parent.Columns = append(parent.Columns, c.Column)
		}
	}
	switch {
	case f.ParentColumns != nil:
	case d.server.MariaDB:
		f.ParentColumns = f.Columns
	case parent != nil && indexPlace(parent, schema.PrimaryIndex) >= 0:
		f.ParentColumns = parent.KeyIndex().Columns
	default:
		return f, errDoubt
	}
	f.ParentColumns = slices.Clone(f.ParentColumns)
	for i, name := range f.ParentColumns {
		if parent != nil && parent.Column(name) >= 0 {
			f.ParentColumns[i] = parent.Columns[parent.Column(name)].Name
		}
	}
	return f, nil
}

func renameAll(names []string, renamed map[string]string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		if to, ok := renamed[strings.ToLower(name)]; ok {
			names[i] = to
		}
	}
	return names
}

// followColumnRenames updates the foreign keys by which other tables refer to parent.
func (r *run) followColumnRenames(parent schema.Name, renamed map[string]string) {
	for _, n := range r.referrers.of(parent) {
		if n == parent {
			continue
		}
		child, changed := *r.tables[n].table, false
		child.ForeignKeys = slices.Clone(child.ForeignKeys)
		for i := range child.ForeignKeys {
			f := &child.ForeignKeys[i]
			if columns := renameAll(f.ParentColumns, renamed); f.Parent == parent && !slices.Equal(columns, f.ParentColumns) {
				f.ParentColumns, changed = columns, true
			}
		}
		if changed {
			r.restate(&child)
		}
	}
}

// moved returns t under the name to, with its foreign keys following their parents' moves.
func (r *run) moved(t *schema.Table, to schema.Name, moves map[schema.Name]schema.Name) *schema.Table {
	if t == nil {
		return nil
	}
	moved := *t
	moved.Name, moved.ForeignKeys = to, slices.Clone(t.ForeignKeys)
	for i := range moved.ForeignKeys {
		f := &moved.ForeignKeys[i]
		if suffix, ok := strings.CutPrefix(f.Name, r.server.foreignKeyStem(t.Name.Table)); ok {
			f.Name = r.server.foreignKeyStem(to.Table) + suffix
		}
		if parent, ok := moves[f.Parent]; ok {
			f.Parent = parent
		}
	}
	return &moved
}
