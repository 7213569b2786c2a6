package preflight

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

// A TypeDifference is a column whose type on the target is not the one that its source column would get.
type TypeDifference struct {
	Column   string `json:"column"`
	Existing string `json:"existing"`
	Source   string `json:"source"`
	// MayReject says that the source column can hold values which this one cannot.
	MayReject bool `json:"may_reject"`
}

func (c *checker) checkAdoption(ctx context.Context, plan *Table, t target.Table) error {
	switch found := c.relations[targetName(t)]; {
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
	required, err := c.requiredColumns(ctx, t)
	if err != nil {
		return err
	}
	plan.Retyped = typeDifferences(target.Table{Destination: adopted, Source: t.Source}, required)

	var effects, rejecting []string
	for _, d := range plan.Retyped {
		if d.MayReject {
			rejecting = append(rejecting, d.Column)
		}
	}
	if rejecting != nil {
		effects = append(effects, "it rejects rows that do not fit its columns "+strings.Join(rejecting, ", "))
	}
	effects = append(effects, "its rows will be replaced")
	filled := filledColumns(adopted)
	for _, column := range stored {
		if filled[column.Name] {
			delete(filled, column.Name)
		} else if needsValue := required[column.Name]; needsValue && !column.Generated {
			effects = append(effects, "its own column "+column.Name+" is NOT NULL without a default, and so rejects every new row")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(filled)) {
		effects = append(effects, "column "+name+" will be added")
	}
	c.warn(t.Source.Name.String(), "the target's %s will be adopted: %s", t, strings.Join(effects, "; "))
	return nil
}

// requiredColumns holds those that are NOT NULL, with true for the ones that have no default either.
func (c *checker) requiredColumns(ctx context.Context, t target.Table) (map[string]bool, error) {
	rows, err := c.target.Query(ctx, `SELECT attname, NOT atthasdef AND coalesce(row_to_json(a) ->> 'attidentity', '') = '' FROM pg_attribute a
		WHERE attnum > 0 AND attnotnull AND NOT attisdropped AND attrelid = `+target.Literal(t.Quoted())+"::regclass")
	required := map[string]bool{}
	for _, row := range rows {
		required[row[0]] = row[1] == "t"
	}
	return required, err
}

func filledColumns(d *schema.Destination) map[string]bool {
	names := map[string]bool{}
	for _, column := range d.Columns {
		names[column.Name] = true
	}
	for _, column := range d.Shaping.Added {
		names[column.Name] = true
	}
	return names
}

// typeDifferences puts those first that can reject rows.
func typeDifferences(t target.Table, required map[string]bool) []TypeDifference {
	var rejecting, others []TypeDifference
	for i, column := range t.Columns {
		d := TypeDifference{Column: column.Name, Existing: cmp.Or(column.Stored, column.Type), Source: column.Type}
		d.MayReject = !target.Holds(d.Existing, d.Source)
		if _, notNull := required[column.Name]; notNull && t.Source.Columns[i].Nullable {
			d.Existing, d.MayReject = d.Existing+" NOT NULL", true
		}
		if d.MayReject {
			rejecting = append(rejecting, d)
		} else if d.Existing != d.Source {
			others = append(others, d)
		}
	}
	return append(rejecting, others...)
}
