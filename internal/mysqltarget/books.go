package mysqltarget

import (
	"context"
	"fmt"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// The tables that loads make, when they need them, in the database of the table that they fill.
const (
	MarksTable   = "plumline_loads"
	RejectsTable = "plumline_rejects"
)

func beside(table schema.Name, name string) string {
	return source.QuoteTable(schema.Name{Database: table.Database, Table: name})
}

// provide commits, and so needs a session apart from the load's.
func (c *Conn) provide(ctx context.Context, table schema.Name, name, columns string) error {
	if rows, err := c.Query(ctx, "SELECT 1 FROM information_schema.TABLES"+about(schema.Name{Database: table.Database, Table: name})); err != nil || rows != nil {
		return err
	}
	return c.Exec(ctx, "CREATE TABLE IF NOT EXISTS "+beside(table, name)+" ("+columns+") ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin")
}

// Marks returns what loads into a table have kept, by name. It needs a session apart from the load's.
func (c *Conn) Marks(ctx context.Context, table schema.Name) (map[string]string, error) {
	err := c.provide(ctx, table, MarksTable, `target_table varchar(64) NOT NULL, name_hash char(64) CHARACTER SET ascii NOT NULL, part int NOT NULL,
		name longtext NOT NULL, mark mediumtext NOT NULL, loaded_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (target_table, name_hash, part)`)
	if err != nil {
		return nil, err
	}
	rows, err := c.Query(ctx, "SELECT name, mark FROM "+beside(table, MarksTable)+" WHERE target_table = "+source.QuoteString(table.Table)+" ORDER BY name_hash, part")
	marks := map[string]string{}
	for _, row := range rows {
		marks[row[0]] += row[1]
	}
	return marks, err
}

// ForgetMarks deletes all of a table's marks.
func (c *Conn) ForgetMarks(ctx context.Context, table schema.Name) error {
	return c.Exec(ctx, "DELETE FROM "+beside(table, MarksTable)+" WHERE target_table = "+source.QuoteString(table.Table))
}

// KeepMark stores a mark in place of the old one with its name. It deletes no range, since the gap
// locks of two loads would then deadlock.
func (c *Conn) KeepMark(ctx context.Context, table schema.Name, name, mark, old string) error {
	parts := change.MarkParts(mark)
	for i := range max(len(parts), len(change.MarkParts(old))) {
		part := ""
		if i < len(parts) {
			part = parts[i]
		}
		err := c.Exec(ctx, fmt.Sprintf("INSERT INTO %s VALUES (%s, SHA2(%s, 256), %d, %[3]s, %[5]s, NOW()) ON DUPLICATE KEY UPDATE mark = VALUES(mark), loaded_at = NOW()",
			beside(table, MarksTable), source.QuoteString(table.Table), source.QuoteString(name), i, source.QuoteString(part)))
		if err != nil {
			return err
		}
	}
	return nil
}

// KeepRejects commits rejected rows. It needs a session apart from the load's.
func (c *Conn) KeepRejects(ctx context.Context, table schema.Name, from string, rejects []change.Reject) error {
	err := c.provide(ctx, table, RejectsTable, `id bigint AUTO_INCREMENT PRIMARY KEY, target_table varchar(64) NOT NULL, source_table text NOT NULL, row_key text NOT NULL,
		target_column text NOT NULL, cause text NOT NULL, rejected_row longtext NOT NULL, seen_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP`)
	if err == nil {
		err = c.Exec(ctx, "BEGIN")
	}
	quote := func(text string) string { return source.QuoteString(strings.ToValidUTF8(text, "\uFFFD")) }
	for i := 0; err == nil && i < len(rejects); i++ {
		r := rejects[i]
		err = c.Exec(ctx, fmt.Sprintf("INSERT INTO %s (target_table, source_table, row_key, target_column, cause, rejected_row) VALUES (%s, %s, %s, %s, %s, %s)",
			beside(table, RejectsTable), quote(table.Table), quote(from), quote(r.Key), quote(r.Column), quote(r.Cause), quote(r.Row)))
	}
	if err != nil {
		return err
	}
	return c.Exec(ctx, "COMMIT")
}
