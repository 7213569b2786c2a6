package change

import "github.com/plumline/plumline/internal/schema"

// SchemaOp says what a Schema step does.
type SchemaOp uint8

// The steps that a statement on the source comes down to.
const (
	// Create makes an empty table.
	Create SchemaOp = iota
	// Alter gives a table the definition Table and keeps every value of the columns in From.
	Alter
	// Rename moves all of Renames at once.
	Rename
	// Drop removes a table.
	Drop
	// Truncate removes all rows.
	Truncate
	// DeleteRange removes the rows in Range.
	DeleteRange
	// Recopy says that the table exists and that its rows changed in a way that the stream does
	// not show. Table is nil if its definition is unknown too.
	Recopy
	// Observe gives the definition of a table as it was read from the source, at a position
	// where it is known to hold. Table is nil if there is no such table.
	Observe
	// DatabaseDefault sets the default Collation of Name.Database. It is empty after a drop.
	DatabaseDefault
)

// A Schema is one step of a change to the source's tables. Every change to a tracked definition is
// announced by a step, whether or not that table is replicated.
type Schema struct {
	Op   SchemaOp
	Name schema.Name
	// Table is the definition after a Create, Alter, Recopy or Observe.
	Table *schema.Table
	// From gives, for each column of an Alter's Table, its place in the old definition, or -1 for a
	// new column, which holds its default in every row. The key stays the same.
	From []int
	// ColumnRenames maps old names, in lower case, to new ones, for a Recopy whose statement renamed columns.
	ColumnRenames map[string]string
	// RowsOf names the table whose rows this one has taken over, if it is not a Rename that did so.
	RowsOf    *schema.Name
	Renames   []Renamed
	Range     *Range
	Collation string
	// Reason says, for people, what made a Recopy necessary. It holds no row data.
	Reason string
}

// Renamed is one table's move. Table is its definition under the new name, or nil if unknown.
type Renamed struct {
	From, To schema.Name
	Table    *schema.Table
}

// A Range is the rows with From <= Column < To. An open end is nil, and an open start takes in
// NULL and zero dates too.
type Range struct {
	Column   int
	From, To Field
}
