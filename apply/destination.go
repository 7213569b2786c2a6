package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

func targetName(d *schema.Destination) schema.Name {
	return schema.Name{Database: d.Schema, Table: d.Table}
}

// claim reserves the target names that a table has or is about to have.
func (a *Applier) claim(t *table) {
	if t.Destination != nil {
		a.names[targetName(t.Destination)] = t
	}
	if t.Copy != nil {
		a.names[targetName(t.Copy.Destination)] = t
	}
}

func (a *Applier) takenFrom(t *table, n schema.Name) bool {
	other := a.names[n]
	return other != nil && other != t && (other.Destination != nil && targetName(other.Destination) == n ||
		other.Copy != nil && targetName(other.Copy.Destination) == n)
}

// place returns the target name for a table's source name.
func (a *Applier) place(t *table) schema.Name {
	return target.Place(a.Config, t.Name, func(n schema.Name) bool { return a.takenFrom(t, n) })
}

// plan returns the destination for a definition of a table. from is as for target.Design.
func (a *Applier) plan(ctx context.Context, t *table, definition *schema.Table, from []int) (*schema.Destination, error) {
	old := t.Destination
	if old == nil {
		n := a.place(t)
		old = &schema.Destination{Schema: n.Database, Table: n.Table}
		if other := a.names[n]; a.takenFrom(t, n) && (a.Config.For(t.Name).OriginColumn == "" || !other.shaping().Shared()) {
			return nil, fmt.Errorf("%s goes into %s too; give both an origin_column, or another `into`", other.Name, n)
		}
	}
	d, err := target.Design(a.Config, definition, old, from)
	if err == nil && !d.Adopted {
		d.Layout, err = a.Conn.FitLayout(target.Table{Destination: d, Source: definition}, a.Config.For(t.Name).Layout)
	}
	if err == nil {
		err = a.Conn.FitShaping(ctx, target.Table{Destination: d, Source: definition})
	}
	return d, err
}

// fits reports whether a destination serves a table's definition and rules as it is.
func (a *Applier) fits(ctx context.Context, t *table, have *schema.Destination) bool {
	d, err := a.plan(ctx, &table{TableState: change.TableState{Name: t.Name, Destination: have}}, t.Definition, nil)
	if err != nil {
		return false
	}
	r := target.Reshaping{Old: have, New: target.Table{Destination: d, Source: t.Definition}}
	return r.Empty() && !r.Replaces() && !r.Reevaluates() && slices.Equal(d.Key, have.Key) &&
		slices.EqualFunc(d.Columns, have.Columns, func(a, b schema.TargetColumn) bool { return strings.EqualFold(a.Source, b.Source) })
}

// misplaced reports whether the rules have come to send a table's rows elsewhere.
func (a *Applier) misplaced(t *table, d *schema.Destination) bool {
	rules := a.Config.For(t.Name)
	return d != nil && (d.Shaping.Named(schema.RoleOrigin) != rules.OriginColumn || d.Into != rules.Into && a.place(t) != targetName(d))
}

// reshaping takes a table from its destination to another.
func (a *Applier) reshaping(id int64, old *schema.Destination, to target.Table) target.Reshaping {
	return target.Reshaping{Old: old, New: to, Peers: func(ctx context.Context, c *target.Conn) ([]*schema.Destination, error) {
		return a.Ledger.Peers(ctx, c, to.Destination, id)
	}}
}

func (a *Applier) grant(ctx context.Context, t *table, d *schema.Destination) error {
	return a.Conn.Grant(ctx, d, a.Config.For(t.Name).Grant)
}
