package verify

import (
	"slices"

	"github.com/plumline/plumline/internal/schema"
)

// A Report is the result of one Run.
type Report struct {
	// Tables are sorted by name.
	Tables []TableReport `json:"tables"`
}

// Equal reports whether every table was judged, and found equal.
func (r *Report) Equal() bool {
	return !slices.ContainsFunc(r.Tables, func(t TableReport) bool { return !t.Equal() })
}

// A TableReport is the result for one source table.
type TableReport struct {
	Name schema.Name `json:"name"`
	// Rows counts the source's rows that were compared.
	Rows int64 `json:"rows"`
	// Differences counts the rows that differ, for certain.
	Differences int64 `json:"differences"`
	// Unconfirmed counts rows that differ, but may only await a change. Unverified says why.
	Unconfirmed int64 `json:"unconfirmed,omitempty"`
	// Changing counts rows with a column that never held still. Their other columns are equal.
	Changing int64 `json:"changing,omitempty"`
	// Partial says that so many rows differ that the rest was not read.
	Partial bool `json:"partial,omitempty"`
	// Unverified says why the table could not be judged. It holds no row data.
	Unverified string `json:"unverified,omitempty"`
	// Examples are some of the rows that Differences and Unconfirmed count.
	Examples []Difference `json:"examples,omitempty"`
}

// Equal reports whether the table was judged, and found equal.
func (t *TableReport) Equal() bool { return t.Differences == 0 && t.Unverified == "" }

// A Difference is one key that the two sides disagree on.
type Difference struct {
	// Key identifies the row. In a table with no key, it is the whole row.
	Key []Value `json:"key"`
	// SourceRows and TargetRows count the rows with this key.
	SourceRows int `json:"source_rows"`
	TargetRows int `json:"target_rows"`
	// Columns are those that differ, where each side has one such row.
	Columns []ColumnDifference `json:"columns,omitempty"`
}

// A Value is a column's value for people to read: text in quotes, bytes in hexadecimal, and a long
// value cut short.
type Value struct {
	Column string `json:"column"`
	Value  string `json:"value"`
}

// A ColumnDifference holds both values of a column, spelled as in Value.
type ColumnDifference struct {
	Column string `json:"column"`
	Source string `json:"source"`
	Target string `json:"target"`
}
