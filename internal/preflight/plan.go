package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
)

// A Table is the plan for one source table.
type Table struct {
	// Name comes after that of the source, if that has one.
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
	// Rules says what the rules do to the table's columns and rows.
	Rules []string `json:"rules,omitempty"`
	// Retyped lists the columns of a table to be adopted that have another type than the daemon would give them.
	Retyped []TypeDifference `json:"retyped,omitempty"`
	// DDL makes the table with its key. It is empty if the table exists or cannot be made, and for
	// all but the first of several that share one.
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
	if c.target != nil {
		c.problem(aboutTarget, c.checkRoles(ctx))
	}
}

// planTable designs without the rules' types where those cannot hold, so that the other checks still run.
func (c *checker) planTable(ctx context.Context, definition *schema.Table, old *schema.Destination) Table {
	name, size, subject := definition.Name, c.sizes[definition.Name], definition.Name.String()
	plan := Table{
		Name: c.cfg.Qualified(subject), Target: old.String(), Key: []string{}, Rows: size.Rows, Bytes: size.Bytes,
		TargetBytes: size.Bytes + size.Rows*(rowOverhead+keyOverhead), Exists: c.placed[name] != nil,
	}
	mistyped := checkTypes(definition)
	if mistyped != nil {
		definition = withUsualTypes(definition)
	}
	d, err := target.Design(&c.cfg, definition, old, nil)
	if c.tableProblem(subject, errors.Join(mistyped, err)); err != nil {
		return plan
	}
	t := target.Table{Destination: d, Source: definition}
	plan.Renamed, plan.Rules = renames(t), describeRules(t)
	for _, place := range t.Key {
		plan.Key = append(plan.Key, t.Columns[place].Source)
	}
	c.checkGenerated(definition)
	if target.Unrepeatable(t.Shaping.Filter) {
		c.warn(subject, "its filter depends on the time or on chance, but is evaluated only when a row changes or is copied; verify will report the other rows as differences")
	}
	if c.target != nil {
		err = errors.Join(c.target.FitShaping(ctx, t), c.endTransaction(ctx))
		c.tableProblem(subject, err)
	}
	if c.claim(t) && c.target != nil && !t.Adopted {
		c.planMaking(ctx, &plan, t, err == nil && mistyped == nil)
	}
	return plan
}

// planMaking looks at how the table comes to be on the target. sound says that its types hold.
func (c *checker) planMaking(ctx context.Context, plan *Table, t target.Table, sound bool) {
	subject, rules := t.Source.Name.String(), c.cfg.For(t.Source.Name)
	found, occupied := c.relations[targetName(t)]
	if occupied && !plan.Exists && t.Shared() && found.table {
		var err error
		plan.Exists, err = c.target.IsShared(ctx, t.Schema, t.Table)
		c.problem(aboutTarget, err)
	}
	switch {
	case occupied && !plan.Exists && !rules.Adopt:
		plan.Exists = true
		c.refuseFirstRun(subject, fmt.Errorf("the target's %s is in the way, and is not this pipeline's; rename or drop it, "+
			"set target_schema, or set adopt: true to have its rows replaced", t))
	case occupied && !plan.Exists:
		plan.Exists = true
		c.tableProblem(subject, c.checkAdoption(ctx, plan, t))
	default:
		var err error
		t.Layout, err = c.target.FitLayout(t, rules.Layout)
		if c.tableProblem(subject, err); err == nil && sound && !plan.Exists {
			plan.DDL = ddl(c.target.Server, t)
		}
	}
}

func (c *checker) endTransaction(ctx context.Context) error {
	if !c.target.InTransaction() {
		return nil
	}
	return c.target.Rollback(ctx)
}

func targetName(t target.Table) schema.Name { return schema.Name{Database: t.Schema, Table: t.Table} }

func withUsualTypes(t *schema.Table) *schema.Table {
	usual := *t
	usual.Columns = slices.Clone(t.Columns)
	for i := range usual.Columns {
		usual.Columns[i].As = ""
	}
	return &usual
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

// renames leaves out the names that rules have chosen.
func renames(t target.Table) (found []Rename) {
	name := t.Source.Name
	if t.Into == "" && !strings.EqualFold(t.Table, name.Table) {
		found = append(found, Rename{name.String(), t.String()})
	}
	for i, column := range t.Columns {
		if t.Source.Columns[i].Alias == "" && !strings.EqualFold(column.Name, column.Source) {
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
