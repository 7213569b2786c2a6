package apply

import (
	"slices"
	"strings"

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
func (a *Applier) plan(t *table, definition *schema.Table, from []int) (*schema.Destination, error) {
	old := t.Destination
	if old == nil {
		n := a.place(t)
		old = &schema.Destination{Schema: n.Database, Table: n.Table}
	}
	d, err := target.Design(a.Config, definition, old, from)
	if err == nil && !d.Adopted {
		d.Layout, err = a.Conn.FitLayout(target.Table{Destination: d, Source: definition}, a.Config.For(t.Name).Layout)
	}
	return d, err
}

// fits reports whether a table's destination serves its definition as it is.
func (a *Applier) fits(t *table) bool {
	d, err := a.plan(t, t.Definition, nil)
	if err != nil {
		return false
	}
	r := target.Reshaping{Old: t.Destination, New: target.Table{Destination: d, Source: t.Definition}}
	return r.Empty() && !r.Replaces() && slices.Equal(d.Key, t.Destination.Key) &&
		slices.EqualFunc(d.Columns, t.Destination.Columns, func(a, b schema.TargetColumn) bool { return strings.EqualFold(a.Source, b.Source) })
}
