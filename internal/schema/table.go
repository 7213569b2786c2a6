// Package schema describes source tables and names their counterparts on the target.
//
// A Table is never changed once it is shared: a schema change makes a new one, so that rows in
// flight keep the definition that they were decoded with.
package schema

import (
	"slices"
	"strings"
)

// Name is a source table's name, as the source stores it.
type Name struct {
	Database string `json:"database"`
	Table    string `json:"table"`
}

func (n Name) String() string { return n.Database + "." + n.Table }

// Compare orders names by database, then by table.
func (n Name) Compare(o Name) int {
	if c := strings.Compare(n.Database, o.Database); c != 0 {
		return c
	}
	return strings.Compare(n.Table, o.Table)
}

// Table is a source table's definition as of one position.
type Table struct {
	Name    Name     `json:"name"`
	Columns []Column `json:"columns"`
	// Indexes are in the server's order: the first unique one that can serve as a key is the one
	// by which the server identifies rows.
	Indexes     []Index      `json:"indexes,omitempty"`
	ForeignKeys []ForeignKey `json:"foreign_keys,omitempty"`
	Collation   string       `json:"collation,omitempty"` // the default for new columns
	Engine      string       `json:"engine,omitempty"`    // in lower case
	// Partitioning is nil for a table without partitions.
	Partitioning *Partitioning `json:"partitioning,omitempty"`
	// Unsupported says why the table cannot be replicated, and what to do about it.
	Unsupported string `json:"unsupported,omitempty"`
	// Migration marks a work table of an online schema change tool, which is not replicated.
	Migration *Migration `json:"migration,omitempty"`
	// Postgres is set for a table of a PostgreSQL source.
	Postgres *Relation `json:"postgres,omitempty"`
	// Whole is the source's own definition, if rules have masked, renamed or left out columns. Rows
	// have only Columns, and indexes and foreign keys may then name columns that are missing.
	Whole *Table `json:"whole,omitempty"`
	// Lineage is nil unless some rule depends on it. It is stored beside the definition, which it outlasts.
	Lineage *Lineage `json:"-"`
}

// Plain returns the definition with all of the source's columns.
func (t *Table) Plain() *Table {
	if t != nil && t.Whole != nil {
		return t.Whole
	}
	return t
}

// Periodic says why the table is refreshed by copies instead of streamed, or is empty.
func (t *Table) Periodic() string {
	if t.Postgres == nil {
		return ""
	}
	return t.Postgres.Periodic
}

// FormerNames returns those that rules depend on.
func (t *Table) FormerNames() []Name {
	if t.Lineage == nil {
		return nil
	}
	return t.Lineage.Names
}

// MasksKey reports whether the target lacks the values by which the source finds a row.
func (t *Table) MasksKey() bool {
	return slices.ContainsFunc(t.Key(), func(place int) bool { return t.Columns[place].Masked() })
}

// Index is a source index. The primary key has the name PRIMARY.
type Index struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns,omitempty"` // without the expressions
	Unique  bool     `json:"unique,omitempty"`
	Prefix  bool     `json:"prefix,omitempty"` // it covers only the start of some column
	// Expressions counts the parts that are expressions. Hashed marks MariaDB's unique index on a
	// long value. Each adds a hidden column to the end of the binlog's row images.
	Expressions int  `json:"expressions,omitempty"`
	Hashed      bool `json:"hashed,omitempty"`
}

// PrimaryIndex is the name of a primary key.
const PrimaryIndex = "PRIMARY"

// Action is what a foreign key does to child rows when their parent row changes.
type Action string

// The referential actions. Restrict stands for all that change no row.
const (
	Restrict Action = ""
	Cascade  Action = "cascade"
	SetNull  Action = "set null"
)

// ForeignKey is a reference from Columns of its own table to ParentColumns of Parent.
type ForeignKey struct {
	Name          string   `json:"name"`
	Columns       []string `json:"columns"`
	Parent        Name     `json:"parent"`
	ParentColumns []string `json:"parent_columns"`
	OnDelete      Action   `json:"on_delete,omitempty"`
	OnUpdate      Action   `json:"on_update,omitempty"`
}

// Acts reports whether the key can change child rows, which the binlog does not show.
func (f *ForeignKey) Acts() bool { return f.OnDelete != Restrict || f.OnUpdate != Restrict }

// Partitioning is a table's partitioning, in information_schema's words.
type Partitioning struct {
	Method     string      `json:"method"` // RANGE, RANGE COLUMNS, LIST, HASH, ...
	Expression string      `json:"expression,omitempty"`
	Partitions []Partition `json:"partitions,omitempty"` // in order, for the RANGE methods only
}

// Partition is one RANGE partition.
type Partition struct {
	Name     string `json:"name"`
	LessThan string `json:"less_than"` // an SQL constant, or MAXVALUE
}

// Migration ties a work table of gh-ost or pt-online-schema-change to the table that it alters.
type Migration struct {
	Of Name `json:"of"`
	// From gives, for each column, its place in the altered table, or -1 for a new column. It is
	// nil where the cut-over cannot be replayed.
	From []int `json:"from,omitempty"`
	// Confirmed says that the tool is known to be at work. Until then the name may be chance.
	Confirmed bool `json:"confirmed,omitempty"`
	// Vacated says that a cut-over in two statements is half done: Of has left its name on the
	// source, and this table is about to take it.
	Vacated bool `json:"vacated,omitempty"`
}

// Column returns the place of the named column, or -1. Case counts only between columns that
// differ in nothing else.
func (t *Table) Column(name string) int {
	if at := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Places returns the place of each named column, or nil if one is missing.
func (t *Table) Places(names []string) []int {
	places := make([]int, len(names))
	for i, name := range names {
		if places[i] = t.Column(name); places[i] < 0 {
			return nil
		}
	}
	return places
}

// All returns the places of all columns.
func (t *Table) All() []int {
	places := make([]int, len(t.Columns))
	for i := range places {
		places[i] = i
	}
	return places
}

// KeyIndex returns the index that identifies a row: the primary key, else the first unique index
// on whole NOT NULL columns. It is nil for a keyless table.
func (t *Table) KeyIndex() *Index {
	var key *Index
	for i := range t.Indexes {
		index := &t.Indexes[i]
		if index.Name == PrimaryIndex {
			return index
		}
		if key != nil || !index.Unique || index.Prefix || index.Hashed || index.Expressions > 0 {
			continue
		}
		if !slices.ContainsFunc(t.Places(index.Columns), func(c int) bool { return t.Columns[c].Nullable }) {
			key = index
		}
	}
	return key
}

// Key returns the places of KeyIndex's columns, or nil for a keyless table.
func (t *Table) Key() []int {
	if index := t.KeyIndex(); index != nil {
		return t.Places(index.Columns)
	}
	return nil
}

// HiddenColumns counts the columns that only the binlog has. They follow all the others.
func (t *Table) HiddenColumns() int {
	n := 0
	for _, index := range t.Indexes {
		n += index.Expressions
		if index.Hashed {
			n++
		}
	}
	return n
}

// Transactional reports whether the table's engine has read views.
func (t *Table) Transactional() bool {
	return t.Engine == "innodb" || t.Engine == "rocksdb" || t.Engine == "tokudb"
}
