package target

import "strings"

// SharedType returns the type of a shared table's column for which two source tables need a and b,
// and whether the column can be part of the key.
func SharedType(a, b string) (typ string, servesKey bool) {
	typ = covering(a, b)
	return typ, !isText(typ) || isText(a) && isText(b)
}

// Holds reports whether a column of the type stored takes every value of another type unchanged.
func Holds(stored, typ string) bool {
	const timestamp = "timestamp without time zone"
	switch stored {
	case "character varying":
		return true
	case "double precision":
		return typ == stored || typ == "real" || typ == "smallint" || typ == "integer"
	case "json":
		return typ == stored || typ == "jsonb"
	case timestamp, timestamptz:
		return typ == "date" || strings.HasPrefix(typ, "timestamp")
	}
	return covering(stored, typ) == stored
}
