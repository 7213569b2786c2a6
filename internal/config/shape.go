package config

import (
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// Shape gives a definition the target types that the rules choose.
func (c *Config) Shape(t *schema.Table) *schema.Table {
	types, shaped := c.For(t.Name).Types, t
	for i, column := range t.Columns {
		if as := types[strings.ToLower(column.Name)]; as != column.As {
			if shaped == t {
				clone := *t
				clone.Columns, shaped = slices.Clone(t.Columns), &clone
			}
			shaped.Columns[i].As = as
		}
	}
	return shaped
}
