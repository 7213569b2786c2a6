package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/shape"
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

func (c *checker) targetSchema() string { return target.SchemaFor(&c.cfg, c.database) }

func (c *checker) plan(ctx context.Context) {
	taken := map[schema.Name]bool{}
	for _, d := range c.placed {
		taken[schema.Name{Database: d.Schema, Table: d.Table}] = true
	}
	for _, definition := range c.definitions {
		old := c.placed[definition.Name]
		if old == nil {
			n := target.Place(&c.cfg, definition.Name, func(n schema.Name) bool { return taken[n] })
			old, taken[n] = &schema.Destination{Schema: n.Database, Table: n.Table}, true
		}
		c.Tables = append(c.Tables, c.planTable(ctx, definition, old))
	}
}

// planTable designs without the rules' types where those cannot hold, so that the other checks still run.
func (c *checker) planTable(ctx context.Context, definition *schema.Table, old *schema.Destination) Table {
	name, size := definition.Name, c.sizes[definition.Name]
	plan := Table{
		Name: name.String(), Target: old.String(), Key: []string{}, Rows: size.Rows, Bytes: size.Bytes,
		TargetBytes: size.Bytes + size.Rows*(rowOverhead+keyOverhead), Exists: c.placed[name] != nil,
	}
	shaped := shape.New(&c.cfg, nil).Table(definition)
	mistyped := checkTypes(shaped)
	if mistyped != nil {
		shaped = definition
	}
	d, err := target.Design(&c.cfg, shaped, old, nil)
	if c.tableProblem(plan.Name, errors.Join(mistyped, err)); err != nil {
		return plan
	}
	t := target.Table{Destination: d, Source: shaped}
	plan.Renamed = renames(t)
	for _, place := range t.Key {
		plan.Key = append(plan.Key, t.Columns[place].Source)
	}
	c.checkLock(definition)

	_, occupied := c.relations[t.Table]
	switch {
	case c.target == nil || t.Adopted:
	case occupied && !plan.Exists && !c.cfg.For(name).Adopt:
		plan.Exists = true
		c.refuseFirstRun(plan.Name, fmt.Errorf("the target's %s is in the way, and is not this pipeline's; rename or drop it, "+
			"set target_schema, or set adopt: true to have its rows replaced", t))
	case occupied && !plan.Exists:
		plan.Exists = true
		c.tableProblem(plan.Name, c.checkAdoption(ctx, t))
	default:
		t.Layout, err = c.target.FitLayout(t, c.cfg.For(name).Layout)
		if c.tableProblem(plan.Name, err); err == nil && mistyped == nil && !plan.Exists {
			plan.DDL = ddl(c.target.Server, t)
		}
	}
	return plan
}

// checkTypes returns each of the rules' types that cannot hold its column.
func checkTypes(t *schema.Table) error {
	var errs []error
	for _, column := range t.Columns {
		if err := value.CheckOverride(&column); err != nil {
			errs = append(errs, fmt.Errorf("column %s: %w", column.Name, err))
		}
	}
	return errors.Join(errs...)
}

func renames(t target.Table) (found []Rename) {
	name := t.Source.Name
	if !strings.EqualFold(t.Table, name.Table) {
		found = append(found, Rename{name.String(), t.String()})
	}
	for _, column := range t.Columns {
		if !strings.EqualFold(column.Name, column.Source) {
			found = append(found, Rename{name.String() + "." + column.Source, column.Name})
		}
	}
	return found
}

// ddl shows the key, which the daemon builds after the load. Partitions depend on the rows, and are left out.
func ddl(s *target.Server, t target.Table) string {
	var key []string
	if t.Unique() {
		key = append(key, "PRIMARY KEY ("+target.List(target.Pick(t.Names(), t.Key))+")")
	}
	text := s.CreateText(t, key...) + ";"
	if t.Layout.PartitionBy != "" {
		text += fmt.Sprintf(" -- and partitioned by %q, every %s", t.Layout.PartitionBy, t.Layout.PartitionEvery)
	}
	return text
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
