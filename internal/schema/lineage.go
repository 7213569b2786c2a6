package schema

// A Lineage is what a table and its columns have been called, so that a rule which hides a column
// stays with it. It is never changed once it is shared.
type Lineage struct {
	// Names are the table's former names.
	Names   []Name          `json:"names,omitempty"`
	Columns []ColumnLineage `json:"columns"`
	// Gone holds all names of the columns that were dropped.
	Gone []string `json:"gone,omitempty"`
}

// A ColumnLineage is the history of one of the source's columns.
type ColumnLineage struct {
	// Names are in lower case, and the present one is last.
	Names []string `json:"names"`
	// Late says that the column came while new columns were ignored.
	Late bool `json:"late,omitempty"`
}
