package target

import "context"

// Load queues adding whole rows to a table whose columns have the rows' own types. The size, in
// bytes, only guides the choice of a way.
func (c *Conn) Load(ctx context.Context, t Table, size int64, rows Rows) error {
	return c.CopyIn(ctx, t.Quoted(), t.Names(), rows)
}
