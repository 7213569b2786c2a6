package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// ProvideSchema makes a schema unless it exists, and commits.
func (c *Conn) ProvideSchema(ctx context.Context, name string) error {
	c.Begin()
	c.Queue(LockSchemas)
	if err := c.MakeSchema(ctx, name); err != nil {
		return err
	}
	return c.Commit(ctx)
}

// ProvideMarks makes plumline.loads unless it exists, and commits.
func (c *Conn) ProvideMarks(ctx context.Context) error {
	if exists, err := c.Exists(ctx, "plumline", "loads"); err != nil || exists {
		return err
	}
	if err := c.ProvideSchema(ctx, "plumline"); err != nil {
		return err
	}
	c.Begin()
	c.Queue(LockSchemas)
	c.Queue(`CREATE TABLE IF NOT EXISTS plumline.loads (target_table text NOT NULL, name text NOT NULL, part integer NOT NULL,
		mark text NOT NULL, loaded_at timestamptz NOT NULL DEFAULT now())` + c.heap() + c.Distributed("target_table"))
	return c.Commit(ctx)
}

// Marks returns what loads into a table have kept, by name.
func (c *Conn) Marks(ctx context.Context, table schema.Name) (map[string]string, error) {
	rows, err := c.Query(ctx, "SELECT name, string_agg(mark, '' ORDER BY part) FROM plumline.loads WHERE target_table = "+Literal(table.String())+" GROUP BY 1")
	marks := map[string]string{}
	for _, row := range rows {
		marks[row[0]] = row[1]
	}
	return marks, err
}

// KeepMarks queues storing marks in place of those with their names, or with alone of all the table's.
func (c *Conn) KeepMarks(table schema.Name, marks map[string]string, alone bool) {
	of := Literal(table.String())
	if alone {
		c.Queue("DELETE FROM plumline.loads WHERE target_table = " + of)
	}
	for name, mark := range marks {
		c.Queuef("DELETE FROM plumline.loads WHERE target_table = %s AND name = %s", of, Literal(name))
		for i, part := range change.MarkParts(mark) {
			c.Queuef("INSERT INTO plumline.loads VALUES (%s, %s, %d, %s)", of, Literal(name), i, Literal(part))
		}
	}
}

// KeepLoadRejects adds to plumline.rejects, and commits. A load's rows have the table ID 0.
func (c *Conn) KeepLoadRejects(ctx context.Context, pipeline, from string, rejects []change.Reject) error {
	if err := c.setUpLedger(ctx); err != nil {
		return err
	}
	for part := range slices.Chunk(rejects, insertsPerStatement) {
		rows := make([]string, len(part))
		for i, r := range part {
			rows[i] = fmt.Sprintf("(%s, 0, %s, %s, %s, %s, %s)", Literal(pipeline), Literal(from), Literal(r.Key), Literal(r.Column), Literal(r.Cause), Literal(r.Row))
		}
		c.Queue("INSERT INTO plumline.rejects (pipeline, table_id, source_table, row_key, target_column, cause, rejected_row) VALUES " + strings.Join(rows, ", "))
	}
	return c.Sync(ctx)
}

// KeepLoadOriginals adds to plumline.altered_values, and commits.
func (c *Conn) KeepLoadOriginals(ctx context.Context, pipeline string, from *schema.Table, altered []change.Alteration) error {
	if err := c.setUpLedger(ctx); err != nil {
		return err
	}
	l := &Ledger{Instance: pipeline + " " + from.Name.String(), name: Literal(pipeline)}
	l.KeepOriginals(c, &change.TableState{Name: from.Name, Definition: from}, altered)
	return c.Sync(ctx)
}
