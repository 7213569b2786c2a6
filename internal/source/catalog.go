package source

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

var systemDatabases = map[string]bool{"information_schema": true, "mysql": true, "performance_schema": true, "sys": true}

// indirectEngines keep their rows elsewhere or nowhere, so the binlog does not tell their contents.
var indirectEngines = map[string]bool{"mrg_myisam": true, "federated": true, "connect": true, "blackhole": true}

const versioned = "it is system-versioned, so its binlog mixes history with current rows; skip it, or DROP SYSTEM VERSIONING"

// Databases returns the default collation of each database, but for the server's own.
func (c *Conn) Databases(ctx context.Context) (map[string]string, error) {
	databases := map[string]string{}
	err := c.scan(ctx, "SELECT SCHEMA_NAME, DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA", func(row []string) {
		if !systemDatabases[row[0]] {
			databases[row[0]] = SpellUTF8(row[1])
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing the source's databases: %w", err)
	}
	return databases, nil
}

// Tables returns the named base tables of a database, or all of them, sorted by name. It leaves out
// those that do not exist. DDL that runs meanwhile may show in part.
func (c *Conn) Tables(ctx context.Context, database string, names ...string) ([]*schema.Table, error) {
	k := &catalog{conn: c, dialect: c.server.dialect, database: database, names: names, tables: map[string]*schema.Table{}}
	for _, read := range []func(context.Context) error{
		k.readTables, k.readColumns, k.readIndexes, k.readPartitions, k.readForeignKeys, k.readDefinitions,
	} {
		if err := read(ctx); err != nil {
			return nil, fmt.Errorf("reading the tables of %s: %w", database, err)
		}
		if len(k.tables) == 0 {
			return nil, nil
		}
	}
	return slices.SortedFunc(maps.Values(k.tables), func(a, b *schema.Table) int { return a.Name.Compare(b.Name) }), nil
}

// A catalog gathers table definitions, with one query for each aspect.
type catalog struct {
	conn     *Conn
	dialect  dialect
	database string
	names    []string
	tables   map[string]*schema.Table
	// partitioned names the tables that have partitions.
	partitioned []string
}

// query selects a view's rows about the named tables, or all. Each starts with database and table.
func (k *catalog) query(view, databaseColumn, columns string, names []string) string {
	sql := fmt.Sprintf("SELECT %s, TABLE_NAME, %s FROM information_schema.%s WHERE %[1]s = %[4]s",
		databaseColumn, columns, view, QuoteString(k.database))
	if len(names) == 0 {
		return sql
	}
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = QuoteString(name)
	}
	return sql + " AND TABLE_NAME IN (" + strings.Join(quoted, ", ") + ")"
}

// scan passes each row of such a query to its table. The server may ignore case in names, so they
// are compared again here.
func (k *catalog) scan(ctx context.Context, sql string, each func(t *schema.Table, row []string)) error {
	return k.conn.scan(ctx, sql, func(row []string) {
		if t := k.tables[row[1]]; t != nil && row[0] == k.database {
			each(t, row[2:])
		}
	})
}

func (k *catalog) readTables(ctx context.Context) error {
	wanted := map[string]bool{}
	for _, name := range k.names {
		wanted[name] = true
	}
	sql := k.query("TABLES", "TABLE_SCHEMA", "TABLE_TYPE, ENGINE, TABLE_COLLATION, CREATE_OPTIONS", k.names)
	return k.conn.scan(ctx, sql+" AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')", func(row []string) {
		if row[0] != k.database || len(wanted) > 0 && !wanted[row[1]] {
			return
		}
		t := &schema.Table{
			Name:   schema.Name{Database: row[0], Table: row[1]},
			Engine: strings.ToLower(row[3]), Collation: SpellUTF8(row[4]),
		}
		k.tables[row[1]] = t
		switch {
		case row[2] == "SYSTEM VERSIONED":
			t.Unsupported = versioned
		case t.Engine == "":
			t.Unsupported = "the source cannot open it; run CHECK TABLE there, or skip it"
		case indirectEngines[t.Engine]:
			t.Unsupported = fmt.Sprintf("the binlog does not show what a %s table holds; skip it, or convert it to InnoDB", row[3])
		}
		if strings.Contains(row[5], "partitioned") {
			k.partitioned = append(k.partitioned, row[1])
		}
	})
}

// unsupported keeps the first reason that is found.
func unsupported(t *schema.Table, reason string) { t.Unsupported = cmp.Or(t.Unsupported, reason) }

func (k *catalog) unreadable(t *schema.Table) {
	unsupported(t, fmt.Sprintf("the source account may not read all of its columns; run: GRANT SELECT ON %s TO %s",
		QuoteTable(t.Name), k.conn.server.Account))
}

// put stores an element at its position, counted from 1. Rows thus need no ORDER BY, which is slow
// on these views.
func put[T any](list []T, position string, element T) []T {
	n := max(1, int(number(position)))
	if n > len(list) {
		list = append(list, make([]T, n-len(list))...)
	}
	list[n-1] = element
	return list
}

func (k *catalog) readIndexes(ctx context.Context) error {
	sql := k.query("STATISTICS", "TABLE_SCHEMA", "INDEX_NAME, SEQ_IN_INDEX, COLUMN_NAME, NON_UNIQUE, SUB_PART, INDEX_TYPE", k.names)
	err := k.scan(ctx, sql, func(t *schema.Table, row []string) {
		name, position, column, unique, prefix, method := row[0], row[1], row[2], row[3] == "0", row[4] != "", row[5]
		i := slices.IndexFunc(t.Indexes, func(index schema.Index) bool { return index.Name == name })
		if i < 0 {
			hashed := k.dialect.hashedUniques && unique && method == "HASH" && t.Engine != "memory"
			i, t.Indexes = len(t.Indexes), append(t.Indexes, schema.Index{Name: name, Unique: unique, Hashed: hashed})
		}
		index := &t.Indexes[i]
		index.Prefix = index.Prefix || prefix && method != "SPATIAL"
		if column == "" {
			index.Expressions++
		} else {
			index.Columns = put(index.Columns, position, column)
		}
	})
	for _, t := range k.tables {
		for i := range t.Indexes {
			t.Indexes[i].Columns = slices.DeleteFunc(t.Indexes[i].Columns, func(name string) bool { return name == "" })
		}
		if k.dialect.dictionary {
			slices.SortStableFunc(t.Indexes, func(a, b schema.Index) int { return indexRank(a) - indexRank(b) })
		}
	}
	return err
}

// indexRank is as much of the server's order as follows from the indexes themselves.
func indexRank(index schema.Index) int {
	switch {
	case index.Name == schema.PrimaryIndex:
		return 0
	case index.Unique:
		return 1
	}
	return 2
}

func (k *catalog) readPartitions(ctx context.Context) error {
	if len(k.partitioned) == 0 {
		return nil
	}
	sql := k.query("PARTITIONS", "TABLE_SCHEMA",
		"PARTITION_METHOD, PARTITION_EXPRESSION, PARTITION_ORDINAL_POSITION, PARTITION_NAME, PARTITION_DESCRIPTION", k.partitioned)
	return k.scan(ctx, sql+" AND PARTITION_METHOD IS NOT NULL", func(t *schema.Table, row []string) {
		if t.Partitioning == nil {
			t.Partitioning = &schema.Partitioning{Method: row[0], Expression: row[1]}
		}
		if p := t.Partitioning; strings.HasPrefix(p.Method, "RANGE") {
			p.Partitions = put(p.Partitions, row[2], schema.Partition{Name: row[3], LessThan: row[4]})
		}
	})
}

var actions = map[string]schema.Action{"CASCADE": schema.Cascade, "SET NULL": schema.SetNull}

// readForeignKeys leaves servers without a dictionary to readDefinitions, since they hide foreign
// keys from an account that has only SELECT.
func (k *catalog) readForeignKeys(ctx context.Context) error {
	if !k.dialect.dictionary {
		return nil
	}
	key := func(t *schema.Table, name string) *schema.ForeignKey {
		i := slices.IndexFunc(t.ForeignKeys, func(f schema.ForeignKey) bool { return f.Name == name })
		if i < 0 {
			i, t.ForeignKeys = len(t.ForeignKeys), append(t.ForeignKeys, schema.ForeignKey{Name: name})
		}
		return &t.ForeignKeys[i]
	}
	sql := k.query("KEY_COLUMN_USAGE", "TABLE_SCHEMA",
		"CONSTRAINT_NAME, ORDINAL_POSITION, COLUMN_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME", k.names)
	err := k.scan(ctx, sql+" AND REFERENCED_TABLE_NAME IS NOT NULL", func(t *schema.Table, row []string) {
		f := key(t, row[0])
		f.Parent = schema.Name{Database: row[3], Table: row[4]}
		f.Columns, f.ParentColumns = put(f.Columns, row[1], row[2]), put(f.ParentColumns, row[1], row[5])
	})
	if err != nil {
		return err
	}
	sql = k.query("REFERENTIAL_CONSTRAINTS", "CONSTRAINT_SCHEMA", "CONSTRAINT_NAME, DELETE_RULE, UPDATE_RULE", k.names)
	return k.scan(ctx, sql, func(t *schema.Table, row []string) {
		f := key(t, row[0])
		f.OnDelete, f.OnUpdate = actions[row[1]], actions[row[2]]
	})
}

// Descending returns the columns that one of a table's indexes sorts from high to low.
func (c *Conn) Descending(ctx context.Context, table schema.Name, index string) ([]string, error) {
	var columns []string
	// SHOW INDEX would also fetch statistics, which MySQL then writes to its dictionary.
	k := catalog{database: table.Database}
	sql := k.query("STATISTICS", "TABLE_SCHEMA", "INDEX_NAME, COLUMN_NAME", []string{table.Table})
	err := c.scan(ctx, sql+" AND COLLATION = 'D'", func(row []string) {
		if row[0] == table.Database && row[1] == table.Table && row[2] == index {
			columns = append(columns, row[3])
		}
	})
	return columns, err
}
