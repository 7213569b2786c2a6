package target

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// A Table is a table on the target with the source table that it mirrors, column for column.
type Table struct {
	*schema.Destination
	Source *schema.Table
}

// Quoted returns the table's name for use in SQL.
func (t Table) Quoted() string { return Qualify(t.Schema, t.Table) }

func (t Table) regclass() string { return Literal(t.Quoted()) + "::regclass" }

// Names returns the quoted names of the mirrored columns.
func (t Table) Names() []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = Quote(c.Name)
	}
	return names
}

// Types returns the types of the values in the table's rows.
func (t Table) Types() []string {
	types := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		types[i] = c.Type
	}
	return types
}

// Stored turns expressions for the values of the columns at places into the types that the table stores.
func (t Table) Stored(values []string, places []int) []string {
	stored := slices.Clone(values)
	for i, place := range places {
		if typ := t.Columns[place].Stored; typ != "" {
			stored[i] += "::text::" + typ
		}
	}
	return stored
}

// Own returns the columns at places in the types of Stored. Other source tables may have widened
// those of a shared table.
func (t Table) Own(alias string, places []int) []string {
	values := Prefixed(alias, Pick(t.Names(), places))
	for i, place := range places {
		if c := t.Columns[place]; t.Shared() && c.Stored == "" {
			values[i] += "::" + c.Type
		}
	}
	return values
}

// Fetched returns expressions for the columns at places in the types of a row's values.
func (t Table) Fetched(alias string, places []int) []string {
	values := t.Own(alias, places)
	for i, place := range places {
		if c := t.Columns[place]; c.Stored != "" {
			values[i] = back(values[i], c) + "::" + c.Type
		}
	}
	return values
}

// back converts a value of an adopted column's type to one that compares with the source's value.
func back(value string, c schema.TargetColumn) string {
	switch {
	case isInteger(c.Type) && c.Stored == "boolean":
		return value + "::integer"
	case isInteger(c.Type):
		return value + "::text::numeric"
	}
	return value + "::text::" + Unbounded(c.Type)
}

// Misfit returns the condition that a value would change if it were stored in the column at place,
// or "" if none can.
func (t Table) Misfit(value string, place int) string {
	c := t.Columns[place]
	if c.Stored == "" || c.Stored == "json" || c.Stored == "jsonb" {
		return ""
	}
	return back(value+"::text::"+c.Stored, c) + " <> " + value
}

// Same returns the condition that two rows, both in stored types, agree in the columns at places.
func (t Table) Same(left, right []string, places []int) string {
	conditions := []string{"true"}
	for i, place := range places {
		form := "%s"
		switch c := t.Columns[place]; {
		case c.Stored == "" && (c.Type == "real" || c.Type == "double precision"): // 0 and -0 are equal, and not the same
			form = "float8send(%s)"
		case c.Stored != "", c.Type == "real[]", t.Source.Columns[place].Kind == schema.Native && !equalIsSame(c.Type):
			form = "%s::text"
		}
		conditions = append(conditions, fmt.Sprintf(form+" IS NOT DISTINCT FROM "+form, left[i], right[i]))
	}
	return strings.Join(conditions, " AND ")
}

// equalIsSame reports whether a type has =, and no two spellings of one value, as 1.0 and 1.00 are.
func equalIsSame(typ string) bool {
	return isInteger(typ) || isText(typ) || isMoment(typ) && !strings.HasSuffix(typ, "]") || typ == "boolean" || typ == "uuid" || typ == "bytea"
}

// All returns the places of all columns.
func (t Table) All() []int {
	places := make([]int, len(t.Columns))
	for i := range places {
		places[i] = i
	}
	return places
}

// Unbounded returns a text or number type without its length or precision.
func Unbounded(typ string) string {
	if base, _, _ := strings.Cut(typ, "("); (base == "character varying" || base == "numeric") && !strings.HasSuffix(typ, "]") {
		return base
	}
	return typ
}

func isInteger(typ string) bool { return typ == "smallint" || typ == "integer" || typ == "bigint" }

func isText(typ string) bool { return typ == "text" || Unbounded(typ) == "character varying" }

// Spread returns the places of the columns by which Greenplum distributes the table, if any.
func (t Table) Spread() []int {
	switch t.Layout.Distribution {
	case "":
		return t.Key
	case "columns":
		places := make([]int, len(t.Layout.DistributedBy))
		for i, name := range t.Layout.DistributedBy {
			places[i] = t.Column(name)
		}
		return places
	}
	return nil
}

// Unique reports whether the table enforces its key, which not every layout allows.
func (t Table) Unique() bool {
	covered := t.Spread()
	if t.Layout.PartitionBy != "" {
		covered = append(slices.Clone(covered), t.Column(t.Layout.PartitionBy))
	}
	return t.Key != nil && !t.Adopted && !t.Shared() && t.Layout.Storage == "" && t.Layout.Distribution != "random" &&
		!slices.ContainsFunc(covered, func(place int) bool { return !slices.Contains(t.Key, place) })
}

// FitLayout returns the part of a layout that applies to this server, or why it does not fit the table.
func (s *Server) FitLayout(t Table, layout schema.Layout) (schema.Layout, error) {
	if !s.Greenplum {
		layout = schema.Layout{PartitionBy: layout.PartitionBy, PartitionEvery: layout.PartitionEvery}
	}
	for _, name := range append(slices.Clone(layout.DistributedBy), layout.PartitionBy) {
		if name != "" && t.Column(name) < 0 {
			return layout, fmt.Errorf("its rule names the column %s, which it does not have; correct the config", name)
		}
	}
	if layout.Distribution == "replicated" && (t.Key == nil || layout.PartitionBy != "") {
		return layout, fmt.Errorf("a replicated table needs a key and cannot have partitions; choose another distribution")
	}
	if layout.PartitionBy == "" {
		return layout, nil
	}
	if !s.Greenplum && !s.declarative() {
		return layout, fmt.Errorf("partitions need PostgreSQL 11 or later; remove the setting")
	}
	typ := t.Columns[t.Column(layout.PartitionBy)].Type
	if _, err := strconv.Atoi(layout.PartitionEvery); (err == nil) != isNumber(typ) || !isNumber(typ) && !isMoment(typ) {
		return layout, fmt.Errorf("column %s is %s, and cannot be partitioned every %s; use day, month or year for a date, and a whole number for a number",
			layout.PartitionBy, typ, layout.PartitionEvery)
	}
	return layout, nil
}

func (s *Server) heap() string { return s.storage(schema.Layout{}) }

// storage always says what is meant, since a database may have another default.
func (s *Server) storage(layout schema.Layout) string {
	switch {
	case !s.Greenplum:
		return ""
	case layout.Storage == "":
		return " WITH (appendonly = false)"
	}
	options := "appendonly = true, orientation = " + layout.Storage
	if layout.Compression != "" {
		options += ", compresstype = " + layout.Compression
	}
	if layout.CompressionLevel != 0 {
		options += ", compresslevel = " + strconv.Itoa(layout.CompressionLevel)
	}
	return " WITH (" + options + ")"
}

func (s *Server) distribution(t Table) string {
	if t.Layout.Distribution == "replicated" {
		return " DISTRIBUTED REPLICATED"
	}
	return s.Distributed(Pick(t.Names(), t.Spread())...)
}

// CreateWork queues the creation of a plain table for the daemon's own use.
func (c *Conn) CreateWork(name string, columns, types []string, spread []int) {
	c.Queuef("CREATE TABLE %s (%s)%s%s", name, Define(columns, types), c.heap(), c.Distributed(Pick(columns, spread)...))
}

// Create queues the creation of the table, empty and without indexes.
func (c *Conn) Create(t Table) {
	if t.Layout.PartitionBy != "" {
		c.createPartitioned(t)
		return
	}
	c.Queue(c.CreateText(t))
}

// CreateText returns the statement that makes the table, with any constraints and without partitions.
func (s *Server) CreateText(t Table, constraints ...string) string {
	parts := append([]string{t.definition()}, constraints...)
	return "CREATE TABLE " + t.Quoted() + " (\n  " + strings.Join(parts, ",\n  ") + "\n)" + s.storage(t.Layout) + s.distribution(t)
}

// definition declares key columns NOT NULL from the start, which saves a scan when the key is built.
func (t Table) definition() string {
	types := t.Types()
	for _, place := range t.Key {
		if !t.Shared() {
			types[place] += " NOT NULL"
		}
	}
	columns := []string{Pairwise(t.Names(), " ", types, ",\n  ")}
	for _, added := range t.Shaping.Added {
		columns = append(columns, addedDefinition(added))
	}
	return strings.Join(columns, ",\n  ")
}

func randomSuffix() string { return "_" + strings.ToLower(rand.Text()[:6]) }

// Move queues giving a table another schema and name.
func (c *Conn) Move(from, to *schema.Destination) {
	name := from.Table
	if from.Schema != to.Schema {
		name = "_plumline_moving" + randomSuffix()
		c.Queuef("ALTER TABLE %s RENAME TO %s", Qualify(from.Schema, from.Table), Quote(name))
		c.Queuef("ALTER TABLE %s SET SCHEMA %s", Qualify(from.Schema, name), Quote(to.Schema))
	}
	if from.Layout.PartitionBy != "" {
		c.movePartitions(Qualify(to.Schema, name), to)
	}
	if name != to.Table {
		c.Queuef("ALTER TABLE %s RENAME TO %s", Qualify(to.Schema, name), Quote(to.Table))
	}
}

// Size returns the bytes that a table's rows take, with its partitions.
func (c *Conn) Size(ctx context.Context, t Table) (int64, error) {
	parts, err := c.Query(ctx, "SELECT inhrelid FROM pg_inherits WHERE inhparent = "+t.regclass())
	if err != nil {
		return 0, err
	}
	sizes := []string{"pg_table_size(" + t.regclass() + ")"}
	for _, part := range parts {
		sizes = append(sizes, "pg_table_size("+part[0]+"::regclass)")
	}
	row, err := c.Row(ctx, "SELECT "+strings.Join(sizes, " + "))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(row[0], 10, 64)
}

// A StoredColumn is a column as the target's catalog has it.
type StoredColumn struct {
	Number     string
	Name, Type string
	// Generated columns take no values.
	Generated bool
}

// StoredColumns reads a table's columns from the catalog.
func (c *Conn) StoredColumns(ctx context.Context, t Table) ([]StoredColumn, error) {
	generated := "false"
	if c.Version >= 120000 {
		generated = "attgenerated <> ''"
	}
	rows, err := c.Query(ctx, `SELECT attnum, attname, format_type(atttypid, atttypmod), `+generated+` FROM pg_attribute
		WHERE attrelid = `+t.regclass()+` AND attnum > 0 AND NOT attisdropped ORDER BY attnum`)
	columns := make([]StoredColumn, len(rows))
	for i, row := range rows {
		columns[i] = StoredColumn{row[0], row[1], row[2], row[3] == "t"}
	}
	return columns, err
}
