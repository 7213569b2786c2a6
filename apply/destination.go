package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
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
	n := schema.Name{Database: a.Config.TargetSchema}
	if n.Database == "" {
		n.Database = schema.TargetName(t.Name.Database, a.Config.KeepCase, func(name string) bool {
			return name == "plumline" || name == droppedSchema || name == "information_schema"
		})
	}
	n.Table = schema.TargetName(t.Name.Table, a.Config.KeepCase, func(name string) bool {
		return a.takenFrom(t, schema.Name{Database: n.Database, Table: name})
	})
	return n
}

// plan returns the destination for a definition of a table. from gives the place of each column in
// the present destination, or is nil if columns correspond by name.
func (a *Applier) plan(t *table, definition *schema.Table, from []int) (*schema.Destination, error) {
	if definition.Unsupported != "" {
		return nil, fmt.Errorf("%s", definition.Unsupported)
	}
	old := t.Destination
	if old == nil {
		n := a.place(t)
		old = &schema.Destination{Schema: n.Database, Table: n.Table}
	}
	d := &schema.Destination{Schema: old.Schema, Table: old.Table, Key: definition.Key(), Adopted: old.Adopted}
	slot := 0
	for _, column := range old.Columns {
		slot = max(slot, column.Slot)
	}
	taken := map[string]bool{}
	for i := range definition.Columns {
		source := &definition.Columns[i]
		if source.As != "" {
			if err := value.CheckOverride(source); err != nil {
				return nil, err
			}
		}
		column := schema.TargetColumn{Source: source.Name, Type: value.TargetType(source)}
		column.Name = schema.ColumnName(source.Name, a.Config.KeepCase, func(name string) bool { return taken[name] })
		at := old.Column(source.Name)
		if from != nil {
			at = from[i]
		}
		if at < 0 {
			slot++
			column.Slot = slot
		} else {
			was := old.Columns[at]
			if column.Slot, column.Stored = was.Slot, was.Stored; old.Adopted && was.Source == source.Name {
				column.Name = was.Name
			}
		}
		taken[column.Name], d.Columns = true, append(d.Columns, column)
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
		return d, nil
	}
	var err error
	d.Layout, err = a.Conn.FitLayout(target.Table{Destination: d, Source: definition}, a.Config.For(t.Name).Layout)
	return d, err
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
