package schema

// A Relation is what a PostgreSQL source's catalog says of a table beyond its columns. The WAL shows
// no schema change, so one is found by comparing two of these.
type Relation struct {
	OID uint32 `json:"oid"`
	// Attributes has an entry for each column of the plain definition. Numbers counts dropped ones too.
	Attributes []Attribute `json:"attributes"`
	Numbers    int         `json:"numbers"`
	// Parts are the tables that hold the rows: the table itself, or else the leaves among its partitions.
	Parts       []Part `json:"parts,omitempty"`
	Partitioned bool   `json:"partitioned,omitempty"`
	// Derived marks a view or foreign table.
	Derived bool `json:"derived,omitempty"`
	// Divider is the number of the one column by whose ranges the table is partitioned, if there is one.
	Divider int `json:"divider,omitempty"`

	// Periodic says why the table's changes are not streamed, and what would let them be.
	Periodic   string `json:"periodic,omitempty"`
	InsertOnly bool   `json:"insert_only,omitempty"`
	// Ahead says that the definition may not hold yet, so that the table's changes are passed over until it is observed.
	Ahead bool `json:"ahead,omitempty"`
}

// An Attribute is the source's side of a column.
type Attribute struct {
	Number   int    `json:"number"`
	Type     uint32 `json:"type"`
	Modifier int32  `json:"modifier"`
	// Declared is the type as SQL spells it, and Collation the quoted name of one that is not the type's.
	Declared  string `json:"declared"`
	Collation string `json:"collation,omitempty"`
	// Printed says that the source's binary form is not that of the target's type, so values go by their text.
	Printed bool `json:"printed,omitempty"`
	// Labels identify what that text depends on: the labels of enums, and the fields of composite types.
	Labels []string `json:"labels,omitempty"`
	// Stamp changes with every change of the column.
	Stamp uint32 `json:"stamp"`
	// Inputs are the places of the columns from which this one is generated.
	Inputs []int `json:"inputs,omitempty"`
}

// A Part is a table that holds rows.
type Part struct {
	OID  uint32 `json:"oid"`
	Name Name   `json:"name"`
	// File changes when the part is rewritten or truncated. It is 0 after a truncation in the stream.
	File uint32 `json:"file"`
	// Link changes when a partition is attached, and Born says that it was made as a partition.
	Link string `json:"link,omitempty"`
	Born bool   `json:"born,omitempty"`
	// Bound is a partition's FOR VALUES clause, where the table has a Divider.
	Bound string `json:"bound,omitempty"`
	// Member changes when the part leaves its publication and joins again. Direct says that the
	// publication names the part itself, which keeps it from becoming unlogged.
	Member string `json:"member,omitempty"`
	Direct bool   `json:"direct,omitempty"`
	// Order gives the places of the part's columns, if their order is not the table's.
	Order []int `json:"order,omitempty"`
	// Missing holds, by column number, the text of the value that rows older than the column have.
	Missing map[int]string `json:"missing,omitempty"`
}
