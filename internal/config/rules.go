package config

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// A Rule changes how the tables that it matches are replicated. What it leaves unset stays as it was.
type Rule struct {
	// Match is a pattern for "database.table", with *, ? and [a-z].
	Match string `key:"match"`
	// Source limits the rule to one of several sources.
	Source string `key:"source"`
	Skip   *bool  `key:"skip"`
	Adopt  *bool  `key:"adopt"`
	Layout
	Types []ColumnType `key:"types"`
	ColumnRules
	RowRules
	PostgresRule
	// Grant adds roles that may read the table.
	Grant []string `key:"grant"`
}

// ColumnRules choose, hide and name columns. They stay with a column or table that is renamed.
type ColumnRules struct {
	// Columns, unless empty, and ExcludeColumns hold patterns.
	Columns        []string     `key:"columns"`
	ExcludeColumns []string     `key:"exclude_columns"`
	Mask           []Mask       `key:"mask"`
	Rename         []ColumnName `key:"rename_columns"`
}

// RowRules say where rows go, and what the target makes of them.
type RowRules struct {
	// Into is "schema.table", or "schema.*" to keep the table's name.
	Into string `key:"into"`
	// OriginColumn lets several tables share Into, and tells their rows apart.
	OriginColumn string     `key:"origin_column"`
	Filter       string     `key:"filter"`
	Computed     []Computed `key:"computed"`
	// OnDelete is "delete", "mark" or "ignore".
	OnDelete         string `key:"on_delete"`
	CommitTimeColumn string `key:"commit_time_column"`
	OperationColumn  string `key:"operation_column"`
}

// A ColumnType gives a source column, or all of a source type, another type on the target than the usual one.
type ColumnType struct {
	Column string `key:"column"`
	Type   string `key:"type"`
	As     string `key:"as"`
}

// A Mask hides the columns that match a pattern, With "hash" or "redact".
type Mask struct {
	Column string `key:"column"`
	With   string `key:"with"`
}

// Computed is a column that the target works out. Without a Type it has that of its expression.
type Computed struct {
	Name string `key:"name"`
	SQL  string `key:"sql"`
	Type string `key:"type"`
}

// Layout is schema.Layout in the user's words. Here empty means unset, so each default has a word too.
type Layout struct {
	// Distribution is "key", "columns", "replicated" or "random". DistributedBy implies "columns".
	Distribution  string   `key:"distribution"`
	DistributedBy []string `key:"distributed_by"`
	// Storage is "heap", "row" or "column". Compression does not apply to heap tables.
	Storage          string `key:"storage"`
	Compression      string `key:"compression"`
	CompressionLevel int    `key:"compression_level"`
	PartitionBy      string `key:"partition_by"`
	// PartitionEvery is "day", "month", "year", a whole number, or "none" for no partitions.
	PartitionEvery string `key:"partition_every"`
}

// Table is what the settings say about one source table.
type Table struct {
	Skip, Adopt bool
	Layout      schema.Layout
	// Types holds target types by source column, whose names are in lower case.
	Types map[string]string
	// TypesByKind holds them by source type, for the columns that Types does not name.
	TypesByKind map[schema.Kind]string
	RowRules
	Grant []string
	// Named says that a rule has the table's very name.
	Named bool
}

// For lays every rule that matches a table over the defaults, in order, so that the last one wins.
// What rules say of rows, but for where they go, also holds through the table's former names.
func (c *Config) For(n schema.Name, former ...schema.Name) Table {
	t := Table{Adopt: c.Adopt, Grant: slices.Clip(c.Grant), Named: slices.Contains(c.Include, n.String())}
	t.Skip = len(c.Include) > 0 && !matchesAny(c.Include, n.String()) || matchesAny(c.Exclude, n.String())
	c.Layout.layOver(&t.Layout)
	for _, r := range c.Tables {
		if !c.Applies(&r, n) {
			if c.Concerns(&r) && slices.ContainsFunc(former, r.Matches) {
				r.Into, r.OriginColumn = "", ""
				r.RowRules.layOver(&t.RowRules)
			}
			continue
		}
		t.Skip, t.Adopt = *cmp.Or(r.Skip, &t.Skip), *cmp.Or(r.Adopt, &t.Adopt)
		t.Grant, t.Named = append(t.Grant, r.Grant...), t.Named || r.Match == n.String()
		r.Layout.layOver(&t.Layout)
		r.RowRules.layOver(&t.RowRules)
		for _, override := range r.Types {
			if t.Types == nil {
				t.Types, t.TypesByKind = map[string]string{}, map[schema.Kind]string{}
			}
			if as := strings.ToLower(override.As); override.Column != "" {
				t.Types[strings.ToLower(override.Column)] = as
			} else {
				t.TypesByKind[schema.Kind(strings.ToLower(override.Type))] = as
			}
		}
	}
	if t.Layout.Storage == "" {
		t.Layout.Compression, t.Layout.CompressionLevel = "", 0
	}
	return t
}

// ColumnRulesFor adds up the column rules for a table that has had all of the names.
func (c *Config) ColumnRulesFor(names ...schema.Name) (sum ColumnRules) {
	for i := range c.Tables {
		if r := &c.Tables[i]; slices.ContainsFunc(names, func(n schema.Name) bool { return c.Applies(r, n) }) {
			sum.Columns, sum.ExcludeColumns = append(sum.Columns, r.Columns...), append(sum.ExcludeColumns, r.ExcludeColumns...)
			sum.Mask, sum.Rename = append(sum.Mask, r.Mask...), append(sum.Rename, r.Rename...)
		}
	}
	return sum
}

// Named returns the names and patterns of columns that the rules hold.
func (r *ColumnRules) Named() []string {
	named := slices.Concat(r.Columns, r.ExcludeColumns)
	for _, m := range r.Mask {
		named = append(named, m.Column)
	}
	for _, rename := range r.Rename {
		named = append(named, rename.Column)
	}
	return named
}

// Shapes reports whether the rule changes rows or where they go, so that it must not go unused.
func (r *Rule) Shapes() bool { return len(r.Named()) > 0 || !reflect.ValueOf(r.RowRules).IsZero() }

// Shapes reports whether some such rule holds for a table.
func (c *Config) Shapes(n schema.Name) bool {
	return slices.ContainsFunc(c.Tables, func(r Rule) bool { return c.Applies(&r, n) && r.Shapes() })
}

// Applies reports whether a rule holds for a table of the source whose settings these are.
func (c *Config) Applies(r *Rule, n schema.Name) bool { return c.Concerns(r) && r.Matches(n) }

// Concerns reports whether a rule is for the source whose settings these are.
func (c *Config) Concerns(r *Rule) bool { return r.Source == "" || r.Source == c.SourceName }

// Matches reports whether a table matches the rule's pattern.
func (r *Rule) Matches(n schema.Name) bool { return matches(r.Match, n.String()) }

// layOver replaces single settings. Filters add up, since each may be there to hide rows.
func (r RowRules) layOver(to *RowRules) {
	to.Into, to.OriginColumn, to.OnDelete = cmp.Or(r.Into, to.Into), cmp.Or(r.OriginColumn, to.OriginColumn), cmp.Or(r.OnDelete, to.OnDelete)
	to.CommitTimeColumn, to.OperationColumn = cmp.Or(r.CommitTimeColumn, to.CommitTimeColumn), cmp.Or(r.OperationColumn, to.OperationColumn)
	if to.Filter != "" && r.Filter != "" {
		r.Filter = "(" + to.Filter + ") AND (" + r.Filter + ")"
	}
	to.Filter = cmp.Or(r.Filter, to.Filter)
	for _, column := range r.Computed {
		to.Computed = append(slices.DeleteFunc(to.Computed, func(o Computed) bool { return o.Name == column.Name }), column)
	}
}

// layOver replaces settings in groups, since each half of a group means nothing with another's half.
func (l Layout) layOver(to *schema.Layout) {
	unless := func(word, usual string) string {
		if word == usual {
			return ""
		}
		return word
	}
	if len(l.DistributedBy) > 0 {
		to.Distribution, to.DistributedBy = "columns", l.DistributedBy
	} else if l.Distribution != "" {
		to.Distribution, to.DistributedBy = unless(l.Distribution, "key"), nil
	}
	if l.Storage != "" {
		to.Storage = unless(l.Storage, "heap")
	}
	if l.Compression != "" {
		to.Compression, to.CompressionLevel = unless(l.Compression, "none"), l.CompressionLevel
	}
	if l.PartitionEvery != "" {
		to.PartitionBy, to.PartitionEvery = l.PartitionBy, unless(l.PartitionEvery, "none")
	}
}
