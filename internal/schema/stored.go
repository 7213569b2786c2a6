package schema

// A StoredColumn is a column of a table that a one-time load finds on the target.
type StoredColumn struct {
	// Type is as the target's catalog prints it. For a domain it is the type beneath.
	Name, Type string
	// Charset is that of text on MySQL.
	Charset string
	// Generated columns take no values.
	Generated bool
	// Counted marks MySQL's AUTO_INCREMENT.
	Counted bool
}
