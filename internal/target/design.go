package target

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/value"
)

// DroppedSchema is where the tables go that the source no longer has.
const DroppedSchema = "plumline_dropped"

// SchemaFor returns the schema for a source database's tables.
func SchemaFor(cfg *config.Config, database string) string {
	if cfg.TargetSchema != "" {
		return cfg.TargetSchema
	}
	return schema.TargetName(database, cfg.KeepCase, func(name string) bool {
		return name == "plumline" || name == DroppedSchema || name == "information_schema"
	})
}

// Place returns the schema and name for a source table, avoiding those that other source tables have taken.
func Place(cfg *config.Config, table schema.Name, taken func(schema.Name) bool) schema.Name {
	rules := cfg.For(table)
	in, name, _ := strings.Cut(rules.Into, ".")
	if in = cmp.Or(in, SchemaFor(cfg, table.Database)); name != "" && name != "*" {
		return schema.Name{Database: in, Table: name}
	}
	return schema.Name{Database: in, Table: schema.TargetName(table.Table, cfg.KeepCase, func(name string) bool {
		return rules.OriginColumn == "" && taken(schema.Name{Database: in, Table: name})
	})}
}

// Design returns the destination that takes old's place for a definition. A new table's old has only
// its name. from gives the place of each column in old, or is nil if columns correspond by name.
// The layout is left to FitLayout, unless the table is adopted, and the types of computed columns to FitShaping.
func Design(cfg *config.Config, definition *schema.Table, old *schema.Destination, from []int) (*schema.Destination, error) {
	if definition.Unsupported != "" {
		return nil, errors.New(definition.Unsupported)
	}
	d := &schema.Destination{Schema: old.Schema, Table: old.Table, Key: definition.Key(), Adopted: old.Adopted}
	rules := cfg.For(definition.Name, definition.FormerNames()...)
	d.Into, d.Shaping = rules.Into, shapingOf(rules.RowRules, cfg.Qualified(definition.Name.String()))
	slot := 0
	for _, column := range old.Columns {
		slot = max(slot, column.Slot)
	}
	taken := map[string]bool{}
	for i := range definition.Columns {
		source := &definition.Columns[i]
		if source.As != "" {
			if err := value.CheckOverride(source); err != nil {
				return nil, fmt.Errorf("column %s: %w", source.Name, err)
			}
		}
		column := schema.TargetColumn{Source: source.Name, Type: value.TargetType(source), Mask: source.Mask.ID()}
		column.Name = cmp.Or(source.Alias, schema.ColumnName(source.Name, cfg.KeepCase, func(name string) bool { return taken[name] }))
		at := old.Column(source.Name)
		if from != nil {
			at = from[i]
		} else if at >= 0 && definition.Column(old.Columns[at].Source) != i {
			at = -1 // another column has that very spelling
		}
		if at < 0 {
			slot++
			column.Slot = slot
		} else {
			was := old.Columns[at]
			if column.Slot, column.Stored = was.Slot, was.Stored; old.Adopted && was.Source == source.Name && source.Alias == "" {
				column.Name = was.Name
			}
		}
		if taken[column.Name] {
			return nil, nameClash(column.Name)
		}
		taken[column.Name], d.Columns = true, append(d.Columns, column)
	}
	for _, added := range d.Shaping.Added {
		if taken[added.Name] {
			return nil, nameClash(added.Name)
		}
		taken[added.Name] = true
	}
	for _, was := range old.Shaping.Added {
		if !taken[was.Name] {
			d.Former = append(d.Former, was.Name)
		}
	}
	for _, name := range old.Former {
		if !taken[name] {
			d.Former = append(d.Former, name)
		}
	}
	for _, was := range old.Columns {
		if !taken[was.Name] && !slices.ContainsFunc(d.Columns, func(c schema.TargetColumn) bool { return c.Slot == was.Slot }) {
			d.Former = append(d.Former, was.Name)
		}
	}
	if old.Adopted {
		d.Layout = followLayout(old, d)
	}
	return d, nil
}

func nameClash(name string) error {
	return fmt.Errorf("two of its columns would be called %s; choose another name in its rule, or use rename_columns", name)
}

// DeletedAt is the column that marks a row which the source has deleted.
const DeletedAt = "_deleted_at"

func shapingOf(r config.RowRules, origin string) schema.Shaping {
	s := schema.Shaping{Filter: r.Filter}
	add := func(name, typ string, role schema.Role, sql string) {
		if name != "" {
			s.Added = append(s.Added, schema.AddedColumn{Name: name, Type: typ, Role: role, SQL: sql})
		}
	}
	if add(r.OriginColumn, "text", schema.RoleOrigin, ""); r.OriginColumn != "" {
		s.Origin = origin
	}
	for _, column := range r.Computed {
		sql := "(" + column.SQL + ")"
		if column.Type != "" {
			sql = "CAST(" + sql + " AS " + column.Type + ")"
		}
		add(column.Name, "", schema.RoleComputed, sql)
	}
	if r.OnDelete != "delete" {
		s.OnDelete = r.OnDelete
	}
	if r.OnDelete == schema.Mark {
		add(DeletedAt, timestamptz, schema.RoleDeletedAt, "")
	}
	add(r.CommitTimeColumn, timestamptz, schema.RoleCommitTime, "")
	add(r.OperationColumn, "text", schema.RoleOperation, "")
	return s
}

// followLayout returns an adopted table's distribution in the names of its new columns.
func followLayout(old, d *schema.Destination) schema.Layout {
	layout := schema.Layout{Distribution: old.Layout.Distribution}
	for _, name := range old.Layout.DistributedBy {
		slot := old.Columns[old.Column(name)].Slot
		at := slices.IndexFunc(d.Columns, func(c schema.TargetColumn) bool { return c.Slot == slot })
		if at < 0 {
			return schema.Layout{Distribution: "random"}
		}
		layout.DistributedBy = append(layout.DistributedBy, d.Columns[at].Source)
	}
	return layout
}
