package schema

// Kind is a source column type with its synonyms resolved. The values are stored.
type Kind string

// The source types.
const (
	TinyInt   Kind = "tinyint"
	SmallInt  Kind = "smallint"
	MediumInt Kind = "mediumint"
	Int       Kind = "int"
	BigInt    Kind = "bigint"
	Year      Kind = "year"
	Decimal   Kind = "decimal"
	Float     Kind = "float"
	Double    Kind = "double"
	Bit       Kind = "bit"
	Char      Kind = "char"
	VarChar   Kind = "varchar"
	Text      Kind = "text" // TINYTEXT to LONGTEXT
	Enum      Kind = "enum"
	Set       Kind = "set"
	Binary    Kind = "binary"
	VarBinary Kind = "varbinary"
	Blob      Kind = "blob" // TINYBLOB to LONGBLOB
	Date      Kind = "date"
	DateTime  Kind = "datetime"
	Timestamp Kind = "timestamp"
	Time      Kind = "time"
	JSON      Kind = "json"
	Geometry  Kind = "geometry"
	Vector    Kind = "vector"
	UUID      Kind = "uuid"
	Inet4     Kind = "inet4"
	Inet6     Kind = "inet6"
)

// Column is one source column.
type Column struct {
	Name     string `json:"name"`
	Kind     Kind   `json:"kind"`
	Unsigned bool   `json:"unsigned,omitempty"`
	// Length counts characters for Char and VarChar, bytes for Text and the binary kinds, bits for
	// Bit, dimensions for Vector, and digits for Decimal and FLOAT(m,d). Otherwise it is 0.
	Length int64 `json:"length,omitempty"`
	// Scale is the number of digits after the point, of a number or of a time's seconds.
	Scale     int    `json:"scale,omitempty"`
	Charset   string `json:"charset,omitempty"` // "utf8" is spelled utf8mb3, also in Collation
	Collation string `json:"collation,omitempty"`
	// Labels are those of an Enum or Set, in UTF-8.
	Labels []string `json:"labels,omitempty"`
	// LossyLabels says that Labels come from the server's catalog, which shows "?" for some
	// characters, and that at least one of them holds a "?".
	LossyLabels   bool    `json:"lossy_labels,omitempty"`
	Nullable      bool    `json:"nullable,omitempty"`
	Default       Default `json:"default,omitzero"`
	Generated     string  `json:"generated,omitempty"` // the expression, in no fixed spelling
	AutoIncrement bool    `json:"auto_increment,omitempty"`
	// As is the target type that the user chose in place of the usual one.
	As string `json:"as,omitempty"`
}

// DefaultKind says what a column holds when a statement gives it no value.
type DefaultKind string

// The kinds of default.
const (
	// Implicit is NULL for a nullable column, else the type's zero: 0, '' or the first label.
	Implicit DefaultKind = ""
	Constant DefaultKind = "constant"
	// Unknown is an expression, or a constant whose exact value could not be read.
	Unknown DefaultKind = "unknown"
)

// Default is a column's default value.
type Default struct {
	Kind DefaultKind `json:"kind,omitempty"`
	// Value is a Constant as SELECT prints it with time_zone UTC: UTF-8 for text and labels, the
	// bytes themselves for the binary kinds, and decimal digits for Bit.
	Value []byte `json:"value,omitempty"`
}

// Collated reports whether the source may hold two values equal although their bytes differ.
func (c *Column) Collated() bool {
	return (c.Kind == Char || c.Kind == VarChar || c.Kind == Text) && c.Collation != "utf8mb4_0900_bin"
}
