package verify

import (
	"cmp"
	"slices"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
)

// A Report is the result of one Run.
type Report struct {
	// Tables are sorted by name.
	Tables []TableReport `json:"tables"`
	// OtherRules says that some table of the pipeline was copied under other rules than those given.
	OtherRules bool `json:"-"`
}

// Sort puts the tables in order.
func (r *Report) Sort() {
	slices.SortFunc(r.Tables, func(a, b TableReport) int { return cmp.Or(cmp.Compare(a.Source, b.Source), a.Name.Compare(b.Name)) })
}

// Equal reports whether every table was judged, and found equal.
func (r *Report) Equal() bool {
	return !slices.ContainsFunc(r.Tables, func(t TableReport) bool { return !t.Equal() })
}

// A TableReport is the result for one source table.
type TableReport struct {
	// Source is empty unless the pipeline's sources have names.
	Source string      `json:"source,omitempty"`
	Name   schema.Name `json:"name"`
	// Rows counts the source's rows that were compared, which are those that pass the filter.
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
	// Unreachable says that the reason is the table's source, not the table.
	Unreachable bool `json:"unreachable,omitempty"`
	// Notes say what the comparison had to leave out.
	Notes []string `json:"notes,omitempty"`
	// Examples are some of the rows that Differences and Unconfirmed count.
	Examples []Difference `json:"examples,omitempty"`
}

// Qualified returns the table's name, after that of its source if that has one.
func (t *TableReport) Qualified() string {
	return (&config.Config{SourceName: t.Source}).Qualified(t.Name.String())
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
	// Marked says that the target has the row, as a deleted one.
	Marked bool `json:"marked,omitempty"`
	// Filtered says that the source has the row, and that the filter keeps it out.
	Filtered bool `json:"filtered,omitempty"`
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
