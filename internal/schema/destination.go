package schema

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Destination is the target table that mirrors a source table.
type Destination struct {
	Schema string `json:"schema"`
	Table  string `json:"table"`
	// Columns are in the order of the source's columns, whatever their order on the target.
	Columns []TargetColumn `json:"columns"`
	Key     []int          `json:"key,omitempty"`
	// Former names columns that the daemon made, that mirror nothing now, and that may still exist.
	Former []string `json:"former,omitempty"`
	Layout Layout   `json:"layout,omitzero"`
	// Adopted marks a table that the user made. Its layout, key and other columns are left alone.
	Adopted bool `json:"adopted,omitempty"`
	// Into is the rule that chose the table's name, if one did.
	Into    string  `json:"into,omitempty"`
	Shaping Shaping `json:"shaping,omitzero"`
}

// Shaping is what the target does to rows on their way into a table.
type Shaping struct {
	// Origin is what the column with RoleOrigin holds for this source table, where several share the table.
	Origin string `json:"origin,omitempty"`
	// Filter is a condition in the target's SQL, on the target's names of the columns.
	Filter string `json:"filter,omitempty"`
	// OnDelete is "" to delete, Mark or Ignore.
	OnDelete string `json:"on_delete,omitempty"`
	// Added are the columns that mirror nothing.
	Added []AddedColumn `json:"added,omitempty"`
}

// The ways to keep a row that the source has deleted.
const (
	Mark   = "mark"
	Ignore = "ignore"
)

// An AddedColumn is one that the target fills.
type AddedColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Role Role   `json:"role"`
	// SQL is the expression of a computed column.
	SQL string `json:"sql,omitempty"`
}

// Role says what an AddedColumn holds. The values are stored.
type Role string

// The roles.
const (
	RoleOrigin     Role = "origin"
	RoleComputed   Role = "computed"
	RoleDeletedAt  Role = "deleted_at"
	RoleCommitTime Role = "commit_time"
	RoleOperation  Role = "operation"
)

// Named returns the name of the added column that has a role, or "".
func (s *Shaping) Named(role Role) string {
	for _, c := range s.Added {
		if c.Role == role {
			return c.Name
		}
	}
	return ""
}

// Equal reports whether two shapings give the same rows.
func (s *Shaping) Equal(o *Shaping) bool {
	return s.Origin == o.Origin && s.Filter == o.Filter && s.OnDelete == o.OnDelete && slices.Equal(s.Added, o.Added)
}

// Shared reports whether the table has rows of other source tables too.
func (d *Destination) Shared() bool { return d.Shaping.Origin != "" }

// Keeps reports whether the table keeps the rows that the source deletes.
func (d *Destination) Keeps() bool { return d.Shaping.OnDelete != "" }

// A TargetColumn is the counterpart of one source column.
type TargetColumn struct {
	Source string `json:"source"`
	Name   string `json:"name"`
	// Type is that of the column's values in a row.
	Type string `json:"type"`
	// Stored is the type of an adopted table's column, where it is not Type.
	Stored string `json:"stored,omitempty"`
	// Slot stays with a column through renames.
	Slot int `json:"slot"`
	// Mask is the ID of the mask that the values have been through.
	Mask string `json:"mask,omitempty"`
}

// Layout says how a table is stored. All but the partitions is for Greenplum only.
type Layout struct {
	// Distribution is "" for the key, "columns", "replicated" or "random".
	Distribution string `json:"distribution,omitempty"`
	// DistributedBy and PartitionBy name source columns.
	DistributedBy []string `json:"distributed_by,omitempty"`
	// Storage is "" for heap, or "row" or "column" for append-optimized.
	Storage          string `json:"storage,omitempty"`
	Compression      string `json:"compression,omitempty"`
	CompressionLevel int    `json:"compression_level,omitempty"`
	PartitionBy      string `json:"partition_by,omitempty"`
	// PartitionEvery is "day", "month", "year" or a whole number.
	PartitionEvery string `json:"partition_every,omitempty"`
}

func (d *Destination) String() string { return d.Schema + "." + d.Table }

// Column returns the place of the column that mirrors the named source column, or -1.
func (d *Destination) Column(source string) int {
	if at := slices.IndexFunc(d.Columns, func(c TargetColumn) bool { return c.Source == source }); at >= 0 {
		return at
	}
	return slices.IndexFunc(d.Columns, func(c TargetColumn) bool { return strings.EqualFold(c.Source, source) })
}

// maxName is the longest identifier that the target keeps whole, in bytes.
const maxName = 63

var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", "gp_segment_id"}

// TargetName gives a source name's counterpart. It adds a suffix, which depends on the source name
// alone, if the result would be too long or is taken.
func TargetName(source string, keepCase bool, taken func(string) bool) string {
	name := source
	if !keepCase {
		name = strings.ToLower(source)
	}
	for seed := source; len(name) > maxName || taken(name); seed += "+" {
		sum := sha256.Sum256([]byte(seed))
		name = Suffixed(name, "_"+hex.EncodeToString(sum[:3]))
	}
	return name
}

// ColumnName is TargetName for a column, which must not have the name of a system column.
func ColumnName(source string, keepCase bool, taken func(string) bool) string {
	return TargetName(source, keepCase, func(name string) bool {
		return slices.Contains(systemColumns, name) || taken(name)
	})
}

// Suffixed returns name followed by suffix, with as much of name as fits an identifier.
func Suffixed(name, suffix string) string {
	if cut := maxName - len(suffix); len(name) > cut {
		for !utf8.RuneStart(name[cut]) {
			cut--
		}
		name = name[:cut]
	}
	return name + suffix
}
