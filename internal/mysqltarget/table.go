package mysqltarget

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// An Existing is a table that a load finds.
type Existing struct {
	Columns []schema.StoredColumn
	// Keys holds the columns of each unique index, the primary key first.
	Keys [][]string
	// Engine is empty for a view.
	Engine        string
	Transactional bool
}

func about(table schema.Name) string {
	return " WHERE TABLE_SCHEMA = " + source.QuoteString(table.Database) + " AND TABLE_NAME = " + source.QuoteString(table.Table)
}

// Inspect reads a table from the catalog. It returns nil if there is none.
func (c *Conn) Inspect(ctx context.Context, table schema.Name) (*Existing, error) {
	rows, err := c.Query(ctx, "SELECT ENGINE, (SELECT TRANSACTIONS FROM information_schema.ENGINES e WHERE BINARY e.ENGINE = t.ENGINE) FROM information_schema.TABLES t"+about(table))
	if err != nil || rows == nil {
		return nil, err
	}
	e := &Existing{Engine: rows[0][0], Transactional: rows[0][1] == "YES"}
	if rows, err = c.Query(ctx, "SELECT COLUMN_NAME, COLUMN_TYPE, CHARACTER_SET_NAME, GENERATION_EXPRESSION, EXTRA FROM information_schema.COLUMNS"+about(table)+" ORDER BY ORDINAL_POSITION"); err != nil {
		return nil, err
	}
	for _, row := range rows {
		typ, _, _ := strings.Cut(row[1], " /*")
		if typ == "datetime" || typ == "timestamp" || typ == "time" {
			typ += "(0)"
		}
		e.Columns = append(e.Columns, schema.StoredColumn{
			Name: row[0], Type: typ, Charset: source.SpellUTF8(row[2]), Generated: row[3] != "", Counted: strings.Contains(row[4], "auto_increment"),
		})
	}
	rows, err = c.Query(ctx, "SELECT SEQ_IN_INDEX, COLUMN_NAME FROM information_schema.STATISTICS"+about(table)+
		" AND NON_UNIQUE = 0 ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX")
	for _, row := range rows {
		if row[0] == "1" || e.Keys == nil {
			e.Keys = append(e.Keys, nil)
		}
		e.Keys[len(e.Keys)-1] = append(e.Keys[len(e.Keys)-1], row[1])
	}
	return e, err
}

// ProvideDatabase makes a database unless it exists, and moves the session there if it is in none.
func (c *Conn) ProvideDatabase(ctx context.Context, name string) error {
	rows, err := c.Query(ctx, "SELECT (SELECT COUNT(*) FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = "+source.QuoteString(name)+"), DATABASE()")
	if err == nil && rows[0][0] == "0" {
		err = c.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+source.QuoteName(name)+" CHARACTER SET utf8mb4")
	}
	if err == nil && rows[0][1] == "" {
		err = c.Exec(ctx, "USE "+source.QuoteName(name))
	}
	return err
}

// WorkPrefix starts every WorkName.
const WorkPrefix = "_plumline_"

// WorkName returns a name for a table that will take another's place, or has left its own.
func WorkName(beside schema.Name) schema.Name {
	return schema.Name{Database: beside.Database, Table: WorkPrefix + strings.ToLower(rand.Text()[:10])}
}

var (
	// The names of checks are unique in a database, which still has the old table.
	checkName = regexp.MustCompile("^  CONSTRAINT `(?:[^`]|``)*` CHECK")
	// These engines cannot undo a batch.
	engine = regexp.MustCompile(`ENGINE=(MyISAM|Aria|MEMORY|CSV|ARCHIVE|FEDERATED|BLACKHOLE|MRG_MyISAM|CONNECT)\b`)
)

// CreateLike makes a table from the lines of another's CREATE TABLE, and reports whether the server took them.
func (c *Conn) CreateLike(ctx context.Context, table schema.Name, lines []string) (bool, error) {
	end := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, ")") })
	if end < 2 {
		return false, nil
	}
	var parts []string
	for _, line := range lines[1:end] {
		parts = append(parts, checkName.ReplaceAllString(strings.TrimSuffix(line, ","), "  CHECK"))
	}
	sql := "CREATE TABLE " + source.QuoteTable(table) + " (\n" + strings.Join(parts, ",\n") + "\n" +
		engine.ReplaceAllString(strings.Join(lines[end:], "\n"), "ENGINE=InnoDB")
	if err := c.forRows(ctx, true, true); err != nil { // defaults were shown in UTC
		return false, err
	}
	err := c.Exec(ctx, collate.ReplaceAllStringFunc(sql, func(clause string) string {
		match := collate.FindStringSubmatch(clause)
		return match[1] + c.server.collation(source.SpellUTF8(match[2]), source.SpellUTF8(match[2]+match[3]))
	}))
	if code(err) != 0 && !source.Transient(err) {
		return false, nil
	}
	return err == nil, err
}

var collate = regexp.MustCompile(`( COLLATE[ =])([a-z0-9]+)(_\w+)`)

// Create makes a table for the rows of a definition, with the given names and key.
func (c *Conn) Create(ctx context.Context, table schema.Name, rows *schema.Table, names []string, key []int) error {
	var parts, keyNames []string
	for i := range rows.Columns {
		column, null := &rows.Columns[i], " NULL"
		if !column.Nullable || slices.Contains(key, i) {
			null = " NOT NULL"
		}
		typ := c.server.typeOf(column, slices.Contains(key, i))
		if strings.HasPrefix(typ, "timestamp") && null == " NOT NULL" {
			null += " DEFAULT 0" // or an old server adds ON UPDATE
		}
		parts = append(parts, source.QuoteName(names[i])+" "+typ+null)
	}
	for _, place := range key {
		keyNames = append(keyNames, source.QuoteName(names[place]))
	}
	if key != nil {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(keyNames, ", ")+")")
	}
	if err := c.forRows(ctx, false, true); err != nil {
		return err
	}
	return c.Exec(ctx, "CREATE TABLE "+source.QuoteTable(table)+" ("+strings.Join(parts, ", ")+") ENGINE=InnoDB DEFAULT CHARSET=utf8mb4")
}

// Supersede gives a full table the name of another, which it drops if it exists. Views and grants go
// by name, and so stay.
func (c *Conn) Supersede(ctx context.Context, old, fresh schema.Name, exists bool) error {
	name, work := source.QuoteTable(old), source.QuoteTable(fresh)
	if !exists {
		return c.Exec(ctx, "RENAME TABLE "+work+" TO "+name)
	}
	if err := c.forRows(ctx, false, false); err != nil {
		return err
	}
	children, err := c.Query(ctx, "SELECT 1 FROM information_schema.KEY_COLUMN_USAGE WHERE REFERENCED_TABLE_SCHEMA = "+source.QuoteString(old.Database)+
		" AND REFERENCED_TABLE_NAME = "+source.QuoteString(old.Table)+" LIMIT 1")
	if err != nil {
		return err
	}
	aside := source.QuoteTable(WorkName(old))
	first, second := "RENAME TABLE "+name+" TO "+aside+", "+work+" TO "+name, "DROP TABLE "+aside
	if children != nil {
		// Their foreign keys would follow the old table to its new name.
		first, second = "DROP TABLE "+name, "RENAME TABLE "+work+" TO "+name
	}
	if err := c.Exec(ctx, first); err != nil {
		return err
	}
	if err := c.Exec(ctx, second); err != nil {
		return fmt.Errorf("%w: %s: %w", ErrHalfDone, second, err)
	}
	return nil
}
