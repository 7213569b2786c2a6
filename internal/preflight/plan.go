package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
)

// A Table is the plan for one source table.
type Table struct {
	Name   string   `json:"name"`
	Target string   `json:"target"`
	Key    []string `json:"key"`
	// Rows and Bytes are the source's estimates. TargetBytes is a guess from them, before compression.
	Rows        int64 `json:"rows"`
	Bytes       int64 `json:"bytes"`
	TargetBytes int64 `json:"target_bytes"`
	// Exists says that an earlier run has made the table, or that it will be adopted.
	Exists bool `json:"exists"`
	// Renamed lists the names that change by more than their case.
	Renamed []Rename `json:"renamed,omitempty"`
	// DDL makes the table with its key. It is empty if the table exists or cannot be made.
	DDL string `json:"ddl,omitempty"`
}

// A Rename is a table or column whose name the target cannot take.
type Rename struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// The bytes that the target spends on a row beyond what InnoDB does: a larger header, and an entry in
// the key's index, which in InnoDB is the table itself.
const rowOverhead, keyOverhead = 10, 22

func (c *checker) targetSchema() string {
	if c.cfg.TargetSchema != "" {
		return c.cfg.TargetSchema
	}
	return schema.TargetName(c.database, c.cfg.KeepCase, func(name string) bool {
		return name == "plumline" || name == "plumline_dropped" || name == "information_schema"
	})
}

func (c *checker) plan(ctx context.Context) {
	taken := map[string]bool{}
	for _, d := range c.placed {
		taken[d.Table] = taken[d.Table] || d.Schema == c.targetSchema()
	}
	for _, definition := range c.definitions {
		d := &schema.Destination{Schema: c.targetSchema(), Key: definition.Key()}
		if old := c.placed[definition.Name]; old != nil {
			d.Schema, d.Table = old.Schema, old.Table
		} else {
			d.Table = schema.TargetName(definition.Name.Table, c.cfg.KeepCase, func(name string) bool { return taken[name] })
			taken[d.Table] = true
		}
		c.Tables = append(c.Tables, c.planTable(ctx, target.Table{Destination: d, Source: definition}))
	}
}

func (c *checker) planTable(ctx context.Context, t target.Table) Table {
	name, size := t.Source.Name, c.sizes[t.Source.Name]
	plan := Table{
		Name: name.String(), Target: t.String(), Key: []string{}, Rows: size.Rows, Bytes: size.Bytes,
		TargetBytes: size.Bytes + size.Rows*(rowOverhead+keyOverhead), Exists: c.placed[name] != nil,
	}
	if t.Source.Unsupported != "" {
		c.problem(plan.Name, errors.New(t.Source.Unsupported))
		return plan
	}
	err := c.planColumns(t)
	if !strings.EqualFold(t.Table, name.Table) {
		plan.Renamed = append(plan.Renamed, Rename{plan.Name, plan.Target})
	}
	for i, column := range t.Columns {
		if !strings.EqualFold(column.Name, column.Source) {
			plan.Renamed = append(plan.Renamed, Rename{plan.Name + "." + t.Source.Columns[i].Name, column.Name})
		}
	}
	for _, place := range t.Key {
		plan.Key = append(plan.Key, t.Columns[place].Source)
	}
	c.checkLock(t.Source)

	_, occupied := c.relations[t.Table]
	switch old := c.placed[name]; {
	case c.target == nil || old != nil && old.Adopted:
	case occupied && old == nil:
		plan.Exists, err = true, errors.Join(err, c.checkAdoption(ctx, t))
	default:
		var misfit error
		t.Layout, misfit = c.target.FitLayout(t, c.cfg.For(name).Layout)
		if err = errors.Join(err, misfit); err == nil && old == nil {
			plan.DDL = ddl(c.target.Server, t)
		}
	}
	c.problem(plan.Name, err)
	return plan
}

// planColumns fills in t's columns, and returns the type overrides that cannot hold.
func (c *checker) planColumns(t target.Table) error {
	var errs []error
	types, taken := c.cfg.For(t.Source.Name).Types, map[string]bool{}
	for i, column := range t.Source.Columns {
		column.As = types[strings.ToLower(column.Name)]
		if err := value.CheckOverride(&column); err != nil {
			errs, column.As = append(errs, fmt.Errorf("column %s: %w", column.Name, err)), ""
		}
		name := schema.ColumnName(column.Name, c.cfg.KeepCase, func(name string) bool { return taken[name] })
		taken[name] = true
		t.Columns = append(t.Columns, schema.TargetColumn{Source: column.Name, Name: name, Type: value.TargetType(&column), Slot: i + 1})
	}
	return errors.Join(errs...)
}

func (c *checker) checkLock(t *schema.Table) {
	if t.Key() == nil && !c.mayLock {
		c.warn(t.Name.String(), "it has no key, so copying it while it is written needs a brief lock; add a primary key, or run: "+
			"GRANT LOCK TABLES ON %s.* TO %s", source.QuoteName(c.database), c.source.Server().Account)
	}
}

func (c *checker) checkAdoption(ctx context.Context, t target.Table) error {
	switch found := c.relations[t.Table]; {
	case !found.table:
		return fmt.Errorf("the target has a view or the like named %s; rename it, or set target_schema", t)
	case !c.cfg.For(t.Source.Name).Adopt:
		return fmt.Errorf("the target has a table %s that is not this pipeline's; drop it, set target_schema, "+
			"or set adopt: true to have its rows replaced", t)
	case !found.owned:
		return fmt.Errorf("the target account does not own %s; run: ALTER TABLE %s OWNER TO %s", t, t.Quoted(), c.role)
	}
	stored, err := c.target.StoredColumns(ctx, t)
	if err != nil {
		return err
	}
	adopted, err := c.target.Adopt(ctx, t)
	if err != nil {
		return err
	}
	effect := "its rows will be replaced"
	for _, column := range adopted.Columns {
		if !slices.ContainsFunc(stored, func(s target.StoredColumn) bool { return s.Name == column.Name }) {
			effect += "; column " + column.Name + " will be added"
		}
	}
	c.warn(t.Source.Name.String(), "the target's %s will be adopted: %s", t, effect)
	return nil
}
