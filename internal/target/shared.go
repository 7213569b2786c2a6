package target

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// A shared table has the rows of several source tables, which other daemons may be writing. It has
// every column that one of them has, in a type that holds all their values. Each changes only its
// own rows, so it has no primary key, and an index on origin and key.

// sharedMark is the comment on the origin column of a shared table that the daemon made.
const sharedMark = "The source table of the row. Plumline knows its shared tables by this comment."

// Share keeps others from changing a shared table's shape until the transaction ends.
func (c *Conn) Share(t Table) {
	if !t.Shared() {
		return
	}
	// On Greenplum, writers that insert before they delete, or take tables in another order, would deadlock.
	name := "plumline shared tables"
	if !c.Greenplum {
		name += t.Quoted()
	}
	c.Begin()
	c.Queuef("SELECT pg_advisory_xact_lock(hashtext(%s)::bigint)", Literal(name))
}

// ShareRows comes before a change of a shared table's rows.
func (c *Conn) ShareRows(t Table) {
	if c.Greenplum {
		c.Share(t)
	}
}

// JoinShared makes a shared table unless it exists, and reports whether it is one of the daemon's.
func (c *Conn) JoinShared(ctx context.Context, t Table) (ours bool, err error) {
	c.Begin()
	c.Queue(LockSchemas)
	exists, err := c.Exists(ctx, t.Schema, t.Table)
	if err != nil {
		return false, err
	} else if exists {
		return c.IsShared(ctx, t.Schema, t.Table)
	}
	if err := c.MakeSchema(ctx, t.Schema); err != nil {
		return false, err
	}
	c.Create(t)
	c.Queuef("COMMENT ON COLUMN %s.%s IS %s", t.Quoted(), Quote(t.Shaping.Named(schema.RoleOrigin)), Literal(sharedMark))
	return true, nil
}

// holdsSameTypes reports whether a large load can go straight into a shared table, whose columns
// others may have widened. They cannot from then on, until the transaction ends. On Greenplum that lock
// would hold up their merges too, while the load waits for its source.
func (c *Conn) holdsSameTypes(ctx context.Context, t Table, size int64) (bool, error) {
	if !t.Shared() || t.expressions() != "" || c.Greenplum || size < leastPull {
		return false, nil
	}
	c.Begin()
	c.Queuef("LOCK TABLE %s IN ROW EXCLUSIVE MODE", t.Quoted())
	stored, err := c.StoredColumns(ctx, t)
	return !slices.ContainsFunc(t.Columns, func(column schema.TargetColumn) bool {
		return !slices.ContainsFunc(stored, func(s StoredColumn) bool { return s.Name == column.Name && s.Type == column.Type })
	}), err
}

// LacksRows reports whether a table has no row of its source table.
func (c *Conn) LacksRows(ctx context.Context, t Table) (bool, error) {
	if c.Use(Freely); t.Shared() {
		c.Use(ByIndex) // or each new source table would read all the others
	}
	found, err := c.Count(ctx, fmt.Sprintf("SELECT 1 FROM %s t WHERE %s LIMIT 1", t.Quoted(), t.Mine()))
	return found == 0, err
}

// IsShared reports whether a table, which must exist, is a shared one that the daemon made.
func (c *Conn) IsShared(ctx context.Context, in, name string) (bool, error) {
	rows, err := c.Query(ctx, fmt.Sprintf("SELECT 1 FROM pg_description WHERE classoid = 'pg_class'::regclass AND objoid = %s::regclass AND description = %s",
		Literal(Qualify(in, name)), Literal(sharedMark)))
	return len(rows) > 0, err
}

// Peers returns what the source tables of all pipelines, but for one, make of a shared table.
func (l *Ledger) Peers(ctx context.Context, c *Conn, d *schema.Destination, except int64) (peers []*schema.Destination, err error) {
	name, _ := json.Marshal(d.Table) // text always marshals
	c.Use(Freely)
	err = c.Each(ctx, fmt.Sprintf("SELECT state FROM plumline.table_states WHERE strpos(state, %s) > 0 AND NOT (pipeline = %s AND id = %d)",
		Literal(`"table":`+string(name)), l.name, except), func(values [][]byte) error {
		var state change.TableState
		err := json.Unmarshal(values[0], &state)
		peer := state.Destination
		if state.Copy != nil {
			peer = state.Copy.Destination
		}
		if peer != nil && peer.Schema == d.Schema && peer.Table == d.Table {
			peers = append(peers, peer)
		}
		return err
	})
	return peers, err
}
