package dbtest

import (
	"cmp"
	"strings"
)

type table struct {
	name    string
	columns []column
	// keys of a source table are those that the target may have, nil standing for none.
	// A target table has its primary key here, if any.
	keys [][]string
}

type column struct {
	name     string
	declared string // the full type, such as "int unsigned" or "character varying(5)"

	// The rest is known for source columns only.
	base                     string
	length, precision, scale string
	checkedJSON              bool // MariaDB's JSON, which is LONGTEXT with a check
}

// readSourceTables joins in Go, because joins of information_schema are slow and ignore the case of names.
func readSourceTables(c *MySQLConn, mariadb bool) (map[string]*table, error) {
	rows, err := c.Rows(`SELECT table_name FROM information_schema.tables
		WHERE table_schema = DATABASE() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')`)
	if err != nil {
		return nil, err
	}
	tables := map[string]*table{}
	for _, r := range rows {
		tables[r[0]] = &table{name: r[0]}
	}
	checks := map[[2]string]bool{}
	if mariadb {
		if rows, err = c.Rows("SELECT table_name, check_clause FROM information_schema.check_constraints WHERE constraint_schema = DATABASE()"); err != nil {
			return nil, err
		}
		for _, r := range rows {
			checks[[2]string(r)] = true
		}
	}
	if rows, err = c.Rows(`SELECT table_name, column_name, column_type, data_type, character_maximum_length, numeric_precision, numeric_scale
		FROM information_schema.columns WHERE table_schema = DATABASE() ORDER BY ordinal_position`); err != nil {
		return nil, err
	}
	for _, r := range rows {
		if t := tables[r[0]]; t != nil {
			t.columns = append(t.columns, column{
				name: r[1], declared: r[2], base: r[3], length: r[4], precision: r[5], scale: r[6],
				checkedJSON: checks[[2]string{r[0], "json_valid(" + quoteMySQL(r[1]) + ")"}],
			})
		}
	}
	for _, t := range tables {
		if t.keys, err = readSourceKeys(c, t.name); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// readSourceKeys returns the primary key, or else every unique key of NOT NULL columns.
// Keys over a prefix or a hash may be passed over.
func readSourceKeys(c *MySQLConn, name string) ([][]string, error) {
	const keyName, columnName, subPart, nullable, indexType = 2, 4, 7, 9, 10
	rows, err := c.Rows("SHOW INDEX FROM " + quoteMySQL(name) + " WHERE Non_unique = 0")
	if err != nil {
		return nil, err
	}
	columns, unusable, partial := map[string][]string{}, map[string]bool{}, map[string]bool{}
	for _, r := range rows {
		key := r[keyName]
		columns[key] = append(columns[key], r[columnName])
		unusable[key] = unusable[key] || r[nullable] == "YES" || r[columnName] == Null
		partial[key] = partial[key] || r[subPart] != Null || r[indexType] == "HASH"
	}
	if primary := columns["PRIMARY"]; primary != nil {
		return [][]string{primary}, nil
	}
	var keys [][]string
	required := false
	for key, names := range columns {
		if !unusable[key] {
			keys, required = append(keys, names), required || !partial[key]
		}
	}
	if !required {
		keys = append(keys, nil)
	}
	return keys, nil
}

func readTargetTables(c *PostgresConn, schema string) (map[string]*table, error) {
	rows, err := c.Rows(`SELECT c.relname, a.attname, format_type(a.atttypid, a.atttypmod), a.attnum = ANY (k.conkey)
		FROM pg_class c
		JOIN pg_namespace n ON n.oid = c.relnamespace
		JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
		LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
		WHERE c.relkind IN ('r', 'p') AND c.oid NOT IN (SELECT inhrelid FROM pg_inherits) AND n.nspname = ` + quoteLiteral(schema) + `
		ORDER BY a.attnum`)
	if err != nil {
		return nil, err
	}
	tables := map[string]*table{}
	for _, r := range rows {
		if tables[r[0]] == nil {
			tables[r[0]] = &table{name: r[0], keys: [][]string{nil}}
		}
		t := tables[r[0]]
		t.columns = append(t.columns, column{name: r[1], declared: r[2]})
		if r[3] == "t" {
			t.keys[0] = append(t.keys[0], r[1])
		}
	}
	return tables, nil
}

// nameMap says what the daemon claims to have named things. checkName then judges the claim.
type nameMap struct {
	schema string
	names  map[[2]string]string
}

// of returns the target's name for a column, or for the table if column is empty.
func (m nameMap) of(table, column string) string {
	return cmp.Or(m.names[[2]string{table, column}], strings.ToLower(cmp.Or(column, table)))
}

func readNames(c *PostgresConn, database string) (nameMap, error) {
	m := nameMap{schema: strings.ToLower(database), names: map[[2]string]string{}}
	rows, err := c.Rows("SELECT 1 FROM pg_views WHERE schemaname = 'plumline' AND viewname = 'columns'")
	if err != nil || len(rows) == 0 {
		return m, err
	}
	rows, err = c.Rows(`SELECT source_table, source_column, target_schema, target_table, target_column
		FROM plumline.columns WHERE source_database = ` + quoteLiteral(database))
	for _, r := range rows {
		m.schema, m.names[[2]string{r[0], ""}], m.names[[2]string{r[0], r[1]}] = r[2], r[3], r[4]
	}
	return m, err
}
