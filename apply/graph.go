package apply

import (
	"maps"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
)

// An edge is a foreign key that acts, with the parent changes that it has yet to pass on.
type edge struct {
	parent, child *table
	key           *schema.ForeignKey
	// number is the key's place among the child's.
	number int
	// from and to are the places of the key's columns in the parent and in the child.
	from, to []int
	// collated says that a child may spell its parent's value otherwise.
	collated bool
	// opaque says that the two ends' values do not compare on the target as they do on the source.
	opaque bool
	// blind says that not even the parent's values are known.
	blind bool
	// tangled says that the outcome may depend on the order of single rows.
	tangled bool

	// moves maps a parent's old values to its new ones, or to nil if it was deleted. A value that
	// stays is Absent, since a child then keeps its own spelling of it. arrived holds the results.
	moves   map[string][]byte
	arrived map[string]bool
	// alike holds the likeness of each old value, if the key is collated.
	alike map[string]bool
}

func (e *edge) action(deleted bool) schema.Action {
	if deleted {
		return e.key.OnDelete
	}
	return e.key.OnUpdate
}

// appendLikeness appends what all spellings of a tuple of the key's values share, or nothing at all
// if the tuple could equal any other.
func (e *edge) appendLikeness(dst, tuple []byte) []byte {
	start := len(dst)
	for _, place := range e.to {
		var f change.Field
		f, tuple = change.NextField(tuple)
		if column := &e.child.Definition.Columns[place]; !column.Collated() {
			dst = append(dst, f...)
		} else if bucket, plain := target.AppendBucket(dst, f.Value()); plain && column.As == "" {
			dst = append(bucket, 0)
		} else {
			return dst[:start]
		}
	}
	return dst
}

// onward calls visit for each edge that the action of e can set off, with whether by a delete.
func (e *edge) onward(deleted bool, visit func(next *edge, deleted bool)) {
	deletes := deleted && e.key.OnDelete == schema.Cascade
	for _, next := range e.child.edges {
		if (deletes || overlap(e.to, next.from)) && next.action(deletes) != schema.Restrict {
			visit(next, deletes)
		}
	}
}

// walk calls visit for e and for all that it can set off, however far.
func (e *edge) walk(deleted bool, visit func(*edge)) {
	type step struct {
		e       *edge
		deleted bool
	}
	seen := map[step]bool{}
	var descend func(*edge, bool)
	descend = func(e *edge, deleted bool) {
		if !seen[step{e, deleted}] {
			seen[step{e, deleted}] = true
			visit(e)
			e.onward(deleted, descend)
		}
	}
	descend(e, deleted)
}

func overlap(a, b []int) bool {
	return slices.ContainsFunc(a, func(place int) bool { return slices.Contains(b, place) })
}

// build finds the edges that can reach a replicated table. No cascade may be pending.
func (g *cascades) build(tables map[schema.Name]*table) {
	g.stale = false
	for _, t := range tables {
		t.edges = nil
	}
	var all []*edge
	for _, n := range slices.SortedFunc(maps.Keys(tables), schema.Name.Compare) {
		child := tables[n]
		if child.Definition == nil || child.Definition.Migration != nil {
			continue
		}
		for i := range child.Definition.ForeignKeys {
			key := &child.Definition.ForeignKeys[i]
			if parent := tables[key.Parent]; key.Acts() && parent != nil && parent.Definition != nil {
				if e := newEdge(parent, child, i); e != nil {
					parent.edges, all = append(parent.edges, e), append(all, e)
				}
			}
		}
	}
	idle := map[*edge]bool{}
	for _, e := range all {
		idle[e] = true
		for _, deleted := range []bool{true, false} {
			e.walk(deleted, func(next *edge) { idle[e] = idle[e] && next.child.Phase == change.Tracked })
		}
		e.walk(true, func(next *edge) { e.tangled = e.tangled || next.key.OnDelete == schema.SetNull && next.sharesColumns() })
	}
	for _, t := range tables {
		t.edges = slices.DeleteFunc(t.edges, func(e *edge) bool { return idle[e] })
	}
}

func newEdge(parent, child *table, number int) *edge {
	key := &child.Definition.ForeignKeys[number]
	e := &edge{parent: parent, child: child, key: key, number: number, from: parent.Definition.Places(key.ParentColumns), to: child.Definition.Places(key.Columns)}
	if whole := parent.Definition.Plain().Places(key.ParentColumns); whole == nil || len(whole) != len(child.Definition.Plain().Places(key.Columns)) {
		return nil
	}
	if e.from == nil || e.to == nil {
		// A rule has left out some column of the key, so any may stand for it.
		if e.opaque, e.to = true, child.Definition.All(); e.from == nil {
			e.from, e.blind = parent.Definition.All(), true
		}
		return e
	}
	for i := range e.from {
		from, to := &parent.Definition.Columns[e.from[i]], &child.Definition.Columns[e.to[i]]
		e.collated = e.collated || to.Collated()
		e.opaque = e.opaque || from.Mask != to.Mask || to.Masked() && (to.Collated() || to.Mask.With != schema.Hash || from.Kind != to.Kind)
		a, b := target.Unbounded(value.TargetType(from)), target.Unbounded(value.TargetType(to))
		e.opaque = e.opaque || a != b || (from.Kind == schema.Enum || from.Kind == schema.Set) && !slices.Equal(from.Labels, to.Labels)
	}
	// InnoDB lets a key refer to values that several parents have.
	e.tangled = !slices.ContainsFunc(parent.Definition.Indexes, func(index schema.Index) bool {
		return index.Unique && index.Expressions == 0 &&
			!slices.ContainsFunc(parent.Definition.Places(index.Columns), func(place int) bool { return !slices.Contains(e.from, place) })
	})
	return e
}

// onlyDeletes reports whether a delete in the parent leads to nothing but deletes.
func (e *edge) onlyDeletes() bool {
	only := true
	e.walk(true, func(next *edge) { only = only && next.key.OnDelete == schema.Cascade })
	return only
}

// hidesOutcome reports whether the target cannot work out what a cascade makes of a live child's
// rows: it does not have them all, or has others too, or they have values that the source derives.
func (e *edge) hidesOutcome() bool {
	return e.child.ignoresDeletes() || slices.ContainsFunc(e.to, e.child.target().FiltersBy) || e.feedsGenerated()
}

// sharesColumns reports whether another foreign key starts or ends at the child's columns.
func (e *edge) sharesColumns() bool {
	child := e.child.Definition
	for i := range child.ForeignKeys {
		if i != e.number && child.ForeignKeys[i].Acts() && overlap(e.to, child.Places(child.ForeignKeys[i].Columns)) {
			return true
		}
	}
	return slices.ContainsFunc(e.child.edges, func(next *edge) bool { return overlap(e.to, next.from) })
}

// feedsGenerated reports whether a generated column may depend on the child's columns.
func (e *edge) feedsGenerated() bool {
	return slices.ContainsFunc(e.child.Definition.Columns, func(c schema.Column) bool {
		return slices.ContainsFunc(e.key.Columns, c.MayDependOn)
	})
}
