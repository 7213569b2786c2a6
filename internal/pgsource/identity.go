package pgsource

import (
	"fmt"
	"slices"
)

// logsGenerated is the version from which the WAL may carry stored generated columns. From then on the
// server refuses updates of a published table whose replica identity has a column that it does not carry.
const logsGenerated = 180000

// replicaIdentity returns the index whose columns the WAL has of an old row, if there is one.
func (r *relation) replicaIdentity() *index {
	for i := range r.indexes {
		if x := &r.indexes[i]; r.identity == "d" && x.primary || r.identity == "i" && x.identity {
			return x
		}
	}
	return nil
}

// key returns the index by which the target finds a root's rows, or nil.
func (cat *catalog) key(r *relation) *index {
	var key *index
	for i := range r.indexes {
		x := &r.indexes[i]
		generated := slices.ContainsFunc(x.columns, func(name string) bool { return r.attributes[r.named(name)].generated != "" })
		if (key == nil || x == r.replicaIdentity()) && (!generated || cat.server.Version >= logsGenerated) {
			key = x
		}
	}
	return key
}

// obstacle says why the WAL cannot carry a root's changes, with the remedy, or "" if it can.
func (cat *catalog) obstacle(r *relation, insertOnly bool) string {
	key := cat.key(r)
	virtual := slices.ContainsFunc(r.attributes, func(a attribute) bool { return a.generated == "v" })
	for _, leaf := range r.leaves {
		it, name, identity := "it", qualify(leaf.name), leaf.replicaIdentity()
		if leaf != r {
			it = "its partition " + leaf.name.String()
		}
		switch {
		case leaf.kind == "f":
			return it + " is a foreign table, whose changes are not logged"
		case !leaf.logged:
			return fmt.Sprintf("%s is unlogged; to stream it, run ALTER TABLE %s SET LOGGED", it, name)
		case insertOnly, leaf.identity == "f" && !virtual:
		case identity != nil && key != nil && !slices.ContainsFunc(key.columns, func(c string) bool { return !slices.Contains(identity.columns, c) }):
		case key != nil && key.primary:
			return fmt.Sprintf("the replica identity of %s is not its key; to stream it, run ALTER TABLE %s REPLICA IDENTITY DEFAULT", it, name)
		case key != nil && leaf == r:
			return fmt.Sprintf("it has no usable replica identity; to stream it, run ALTER TABLE %s REPLICA IDENTITY USING INDEX %s", name, Quote(key.name))
		case virtual:
			return "it has a virtual column and no primary key; to stream it, add a primary key"
		default:
			return fmt.Sprintf("%s has no usable replica identity; to stream it, add a primary key, or run ALTER TABLE %s REPLICA IDENTITY FULL", it, name)
		}
	}
	return ""
}

// entries returns the relations that a publication names for a root's sake. Naming a partitioned
// table takes in partitions from the moment they are made, which is safe only if they inherit an identity.
func (cat *catalog) entries(r *relation, insertOnly bool) []*relation {
	if key := cat.key(r); r.kind == "p" && cat.server.Version >= 130000 && (insertOnly || key != nil && key.primary) {
		return []*relation{r}
	}
	return r.leaves
}
