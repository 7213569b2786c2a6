package pgsource

import "github.com/plumline/plumline/internal/schema"

// Select returns the rows that Read would pass on.
func (c *Conn) Select(t *schema.Table, s Selection) *Rows {
	return &Rows{conn: c, table: t, selection: s}
}
