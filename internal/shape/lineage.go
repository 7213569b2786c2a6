package shape

import (
	"maps"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

func present(c schema.ColumnLineage) string { return c.Names[len(c.Names)-1] }

func called(c schema.ColumnLineage, name string) schema.ColumnLineage {
	name = strings.ToLower(name)
	c.Names = append(slices.DeleteFunc(slices.Clone(c.Names), func(other string) bool { return other == name }), name)
	return c
}

func renamed(columns []schema.ColumnLineage, renames map[string]string) []schema.ColumnLineage {
	columns = slices.Clone(columns)
	for i, c := range columns {
		if to, ok := renames[present(c)]; ok {
			columns[i] = called(c, to)
		}
	}
	return columns
}

// inherited returns the lineage of a table that was called from, once it has taken the place of another.
func inherited(place, own schema.Lineage, from schema.Name) schema.Lineage {
	heir := schema.Lineage{Names: slices.Concat(place.Names, own.Names, []schema.Name{from}), Columns: slices.Clone(own.Columns), Gone: own.Gone}
	if heir.Columns == nil {
		heir.Columns = place.Columns
	}
	slices.SortFunc(heir.Names, schema.Name.Compare)
	heir.Names = slices.Compact(heir.Names)
	for i, c := range heir.Columns {
		if at := slices.IndexFunc(place.Columns, func(o schema.ColumnLineage) bool { return present(o) == present(c) }); at >= 0 {
			heir.Columns[i] = merged(place.Columns[at], c)
		}
	}
	return heir
}

// merged gives a column the names of another before its own.
func merged(other, c schema.ColumnLineage) schema.ColumnLineage {
	for _, name := range c.Names {
		other = called(other, name)
	}
	return other
}

// follow returns the lineage of a new definition. from is as in change.Schema, or nil if only
// names relate the two. A column that has come while a hidden one went may then be that one, and
// is taken for it.
func follow(l schema.Lineage, t *schema.Table, from []int, late bool, hidden func(schema.ColumnLineage) bool) schema.Lineage {
	places, left := make(map[string]int, len(l.Columns)), make(map[int]bool, len(l.Columns))
	for at, c := range l.Columns {
		places[present(c)], left[at] = at, true
	}
	columns := make([]schema.ColumnLineage, len(t.Columns))
	var fresh []int
	for i := range t.Columns {
		at, known := places[strings.ToLower(t.Columns[i].Name)]
		if from != nil {
			at, known = from[i], from[i] >= 0
		}
		if known {
			columns[i] = l.Columns[at]
			delete(left, at)
		} else {
			columns[i].Late, fresh = late && l.Columns != nil, append(fresh, i)
		}
		columns[i] = called(columns[i], t.Columns[i].Name)
	}
	for _, at := range slices.Sorted(maps.Keys(left)) {
		gone := l.Columns[at]
		l.Gone = slices.Compact(slices.Sorted(slices.Values(slices.Concat(l.Gone, gone.Names))))
		if from == nil && hidden(gone) {
			for _, i := range fresh {
				gone.Late = gone.Late || columns[i].Late
				columns[i] = merged(gone, columns[i])
			}
		}
	}
	l.Columns = columns
	return l
}
