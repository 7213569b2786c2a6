package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

// cascades holds the foreign-key actions that are due. They wait until after the merges, so that
// many cost one query, unless a later change would not commute with them.
type cascades struct {
	// stale says that the tables' edges must be built again.
	stale   bool
	pending []*edge
	reached []*table
	// moving is the parent whose updates are pending. They never wait together with anything else.
	moving          *table
	tuple, likeness []byte
}

// settle notes that nothing is pending.
func (g *cascades) settle() {
	for _, t := range g.reached {
		t.reached = false
	}
	g.reached, g.moving = g.reached[:0], nil
}

// acts reports whether a change of the parent sets the edge off.
func (e *edge) acts(c *rowChange) bool {
	return c.old != nil && e.action(c.new == nil) != schema.Restrict && (e.blind || (c.new == nil || c.differs(e.from)) &&
		!slices.ContainsFunc(e.from, func(place int) bool { return c.was[place].IsNull() }))
}

// putRelated is put for a table that foreign keys act from or on.
func (a *Applier) putRelated(ctx context.Context, t *table, c *rowChange, unchecked bool) error {
	g := &a.cascades
	acts, atOnce := false, false
	for _, e := range t.edges {
		if !unchecked && e.acts(c) {
			acts, atOnce = true, atOnce || e.tangled || e.collated && c.new != nil || lacksAny(c.was, e.from)
		}
	}
	var moving *table
	if acts && c.new != nil {
		moving = t
	}
	if len(g.pending) > 0 && (acts && g.moving != moving || g.conflicts(t, c, unchecked)) || atOnce {
		if err := a.flush(ctx); err != nil {
			return err
		}
	}
	if acts {
		if err := a.recall(ctx, t, c); err != nil {
			return err
		}
		// The row itself is put before its table counts as reached.
		moves := *c
		moves.is = slices.Clone(c.is)
		if err := a.put(ctx, t, c); err != nil {
			return err
		}
		if err := a.note(ctx, t, &moves); err != nil {
			return err
		}
		if g.moving = moving; atOnce {
			return a.flush(ctx)
		}
		return nil
	}
	return a.put(ctx, t, c)
}

// conflicts reports whether a change must wait for the pending cascades.
func (g *cascades) conflicts(t *table, c *rowChange, unchecked bool) bool {
	if t.reached {
		key := t.Definition.Key()
		switch {
		case unchecked, c.partial, g.moving != nil, key == nil && c.old != nil:
			return true
		case len(t.edges) > 0 && c.new != nil && (c.old == nil || c.differs(key)):
			// The row may replace one whose own children must go first.
			return true
		}
	}
	for _, e := range t.edges {
		changes := c.old == nil || c.new == nil || c.differs(e.from)
		switch {
		case !changes:
		case t.reached && c.new != nil:
			return true
		case len(e.moves) == 0:
		case c.new != nil && (c.partial || g.has(e, c.is)), c.old != nil && e.arrived != nil && g.has(e, c.was):
			return true
		}
	}
	return false
}

// has reports whether a row's values may be among the old or new ones that are pending for an edge.
func (g *cascades) has(e *edge, fields []change.Field) bool {
	g.tuple = appendTuple(g.tuple[:0], fields, e.from)
	if e.collated {
		g.likeness = e.appendLikeness(g.likeness[:0], g.tuple)
		return len(g.likeness) == 0 || e.alike[""] || e.alike[string(g.likeness)]
	}
	_, moves := e.moves[string(g.tuple)]
	return moves || e.arrived[string(g.tuple)]
}

// recall fills in, from the target, the referenced columns that a partial old row lacks.
func (a *Applier) recall(ctx context.Context, t *table, c *rowChange) error {
	if t.Phase != change.Live || !slices.ContainsFunc(t.edges, func(e *edge) bool { return lacksAny(c.was, e.from) }) {
		return nil
	}
	w := t.liveWriter()
	if w.Key == nil || lacksAny(c.was, w.Key) {
		return nil
	}
	a.Conn.Blame(t.ID)
	defer a.Conn.Blame(0)
	key := a.Conn.Stage(target.Pick(w.Types(), w.Key), spreadWithin(w.Table, w.Key))
	row := appendTuple(change.AppendCount(nil, len(w.Key)), c.was, w.Key)
	if err := a.Conn.Fill(ctx, key, func(write func([]byte) error) error { return write(row) }); err != nil {
		return err
	}
	a.Conn.Use(target.ByIndex)
	query := fmt.Sprintf("SELECT %s FROM %s t JOIN %s s ON %s", target.List(w.Fetched("t", w.All())), w.Quoted(), key.Relation(), w.keyMatches()+" AND "+w.Unmarked())
	return a.Conn.CopyOut(ctx, query, func(row change.Row) error {
		c.old = slices.Clone(row)
		c.was = c.old.Fields(c.was)
		return nil
	})
}

// note adds what a parent's change sets off to the pending cascades.
func (a *Applier) note(ctx context.Context, t *table, c *rowChange) error {
	g := &a.cascades
	for _, e := range t.edges {
		if !e.acts(c) {
			continue
		}
		if e.opaque || lacksAny(c.was, e.from) {
			why := fmt.Sprintf("a change in %s cascades to it, and the values that say where are not known", t.Name)
			if err := a.doubtReach(ctx, e, c.new == nil, true, why); err != nil {
				return err
			}
			continue
		}
		old, next := appendTuple(g.tuple[:0], c.was, e.from), []byte(nil)
		if g.tuple = old; c.new != nil {
			for _, place := range e.from {
				if c.differs([]int{place}) {
					next = append(next, c.is[place]...)
				} else {
					next = change.AppendMarker(next, change.Absent)
				}
			}
		}
		g.add(e, old, next)
		a.open.size += int64(len(old)+2*len(next)) + entrySize
	}
	return nil
}

func (g *cascades) add(e *edge, old, next []byte) {
	if len(e.moves) == 0 {
		e.moves, e.alike, g.pending = map[string][]byte{}, map[string]bool{}, append(g.pending, e)
		e.walk(next == nil, func(on *edge) {
			if !on.child.reached {
				on.child.reached, g.reached = true, append(g.reached, on.child)
			}
		})
	}
	if _, earlier := e.moves[string(old)]; !earlier {
		e.moves[string(old)] = next
	}
	if e.collated {
		e.alike[string(e.appendLikeness(nil, old))] = true
	}
	if next != nil {
		if e.arrived == nil {
			e.arrived = map[string]bool{}
		}
		e.arrived[string(moved(old, next))] = true
	}
}

// moved returns the values that a move leaves in place of old.
func moved(old, next []byte) (values []byte) {
	was := splitTuple(old, nil)
	for i, f := range splitTuple(next, nil) {
		if f.IsAbsent() {
			f = was[i]
		}
		values = append(values, f...)
	}
	return values
}

// doubtReach gives up on all rows of the tables that an edge can reach, or those beyond its child.
func (a *Applier) doubtReach(ctx context.Context, e *edge, deleted, withChild bool, why string) (err error) {
	doubt := func(on *edge) {
		// A delete is nothing to a table that ignores it.
		if ignored := deleted && on.child.ignoresDeletes() && e.onlyDeletes(); err == nil && !ignored {
			err = a.doubtAll(ctx, on.child, why)
		}
	}
	if withChild {
		doubt(e)
	}
	e.onward(deleted, func(next *edge, deleted bool) { next.walk(deleted, doubt) })
	return err
}
