package config

import (
	"cmp"
	"path"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// A Rule changes how the tables that it matches are replicated. What it leaves unset stays as it was.
type Rule struct {
	// Match is a pattern for "database.table", with *, ? and [a-z].
	Match string `key:"match"`
	Skip  *bool  `key:"skip"`
	Adopt *bool  `key:"adopt"`
	Layout
	Types []ColumnType `key:"types"`
}

// A ColumnType gives a source column another type on the target than the usual one.
type ColumnType struct {
	Column string `key:"column"`
	As     string `key:"as"`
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
}

// For lays every rule that matches a table over the defaults, in order, so that the last one wins.
func (c *Config) For(n schema.Name) Table {
	t := Table{Adopt: c.Adopt}
	c.Layout.layOver(&t.Layout)
	for _, r := range c.Tables {
		if !r.Matches(n) {
			continue
		}
		t.Skip, t.Adopt = *cmp.Or(r.Skip, &t.Skip), *cmp.Or(r.Adopt, &t.Adopt)
		r.layOver(&t.Layout)
		for _, override := range r.Types {
			if t.Types == nil {
				t.Types = map[string]string{}
			}
			t.Types[strings.ToLower(override.Column)] = strings.ToLower(override.As)
		}
	}
	if t.Layout.Storage == "" {
		t.Layout.Compression, t.Layout.CompressionLevel = "", 0
	}
	return t
}

// Matches reports whether the rule applies to a table.
func (r Rule) Matches(n schema.Name) bool {
	// To path.Match a slash ends a name. NUL, which no name holds, stands in for it.
	ok, _ := path.Match(strings.ReplaceAll(r.Match, "/", "\x00"), strings.ReplaceAll(n.String(), "/", "\x00"))
	return ok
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
