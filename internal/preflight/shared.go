package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

// A claim says that a source table goes into a target table.
type claim struct {
	target.Table
	// name is the source table's for people, and plan the place of its plan in the report.
	name string
	plan int
}

// claim holds the table that is being planned against an earlier one with the same target, and
// reports whether it can go there.
func (c *checker) claim(t target.Table) bool {
	if c.claims == nil {
		c.claims = map[schema.Name][]claim{}
	}
	earlier, subject := c.claims[targetName(t)], t.Source.Name.String()
	if len(earlier) > 0 {
		if err := conflict(earlier[0], t); err != nil {
			c.refuseFirstRun(subject, err)
			return false
		}
		c.compareShards(earlier[0], t)
	}
	c.claims[targetName(t)] = append(earlier, claim{t, c.cfg.Qualified(subject), len(c.Tables)})
	return true
}

func conflict(first claim, t target.Table) error {
	own, other := t.Shaping.Named(schema.RoleOrigin), first.Shaping.Named(schema.RoleOrigin)
	if own == "" || other == "" {
		return fmt.Errorf("%s goes into %s too; give both an origin_column, or another `into`", first.name, t)
	} else if own != other {
		return fmt.Errorf("%s goes into %s too, with the origin_column %s and not %s; give both the same", first.name, t, other, own)
	}
	for place, column := range t.Columns {
		at := columnNamed(first.Destination, column.Name)
		if at < 0 || !slices.Contains(t.Key, place) && !slices.Contains(first.Key, at) {
			continue
		}
		if _, servesKey := target.SharedType(column.Type, first.Columns[at].Type); !servesKey {
			return fmt.Errorf("the key column %s of %s is %s here and %s in %s; make them agree, on the source or with `types`", column.Name, t, column.Type, first.Columns[at].Type, first.name)
		}
	}
	return nil
}

// compareShards warns of what works, and is hardly meant.
func (c *checker) compareShards(first claim, t target.Table) {
	key := func(t target.Table) string {
		return "(" + strings.Join(target.Pick(t.Names(), t.Key), ", ") + ")"
	}
	subject := t.Source.Name.String()
	if key(t) != key(first.Table) {
		c.warn(subject, "its key is %s, and that of %s, which shares %s, is %s; each finds its own rows by its own key", key(t), first.name, t, key(first.Table))
	}
	for _, column := range t.Columns {
		if at := columnNamed(first.Destination, column.Name); at >= 0 && first.Columns[at].Mask != column.Mask {
			c.warn(subject, "column %s is masked otherwise than in %s, which shares %s; give both the same rule", column.Source, first.name, t)
		}
	}
}

func columnNamed(d *schema.Destination, name string) int {
	return slices.IndexFunc(d.Columns, func(c schema.TargetColumn) bool { return c.Name == name })
}

// planShared gives each shared table one definition, with the columns of all its source tables.
func (s *survey) planShared() {
	for _, claims := range s.claims {
		first := &s.Tables[claims[0].plan]
		d := *claims[0].Destination
		d.Columns, d.Shaping.Added = slices.Clone(d.Columns), slices.Clone(d.Shaping.Added)
		for _, other := range claims[1:] {
			s.Tables[other.plan].DDL = ""
			for _, column := range other.Columns {
				if at := columnNamed(&d, column.Name); at >= 0 {
					d.Columns[at].Type, _ = target.SharedType(d.Columns[at].Type, column.Type)
				} else {
					d.Columns = append(d.Columns, column)
				}
			}
			for _, added := range other.Shaping.Added {
				if !filledColumns(&d)[added.Name] {
					d.Shaping.Added = append(d.Shaping.Added, added)
				}
			}
		}
		if len(claims) > 1 && first.DDL != "" {
			first.DDL = ddl(s.target.Server, target.Table{Destination: &d, Source: claims[0].Source})
		}
	}
}
