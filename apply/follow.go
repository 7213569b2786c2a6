package apply

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

// followRows bounds the child rows that one query returns.
const followRows = 50_000

// followNext passes on the first pending edge's moves. The child rows are read from the target and
// then changed as if the source had logged them, so that chains, keys and layouts need no code of
// their own. All tables must be merged.
func (a *Applier) followNext(ctx context.Context) error {
	e := a.cascades.pending[0]
	moves := e.moves
	a.cascades.pending, e.moves, e.arrived, e.alike = a.cascades.pending[1:], nil, nil, nil
	var deletes, updates, rewrites bool
	for _, next := range moves {
		deletes, updates = deletes || next == nil, updates || next != nil
		rewrites = rewrites || next != nil || e.key.OnDelete == schema.SetNull
	}
	child := e.child
	if child.Phase == change.Live && rewrites && e.hidesOutcome() {
		if err := a.setAside(ctx, child, change.Copying, "a cascade changed rows, which are being read from the source"); err != nil {
			return err
		}
	}
	why := fmt.Sprintf("a cascade reached it through %s, which was not live", child.Name)
	if child.Phase == change.Tracked {
		why = fmt.Sprintf("a cascade reaches it through %s, whose rows the target does not have; replicate that table too", child.Name)
	}
	if child.Phase == change.Live && (child.Destination.Shaping.Filter != "" || child.ignoresDeletes()) {
		why = fmt.Sprintf("a cascade reaches it through %s, whose rule keeps the target from having just the source's rows", child.Name)
		if !child.ignoresDeletes() {
			if err := a.followLive(ctx, e, moves, rewrites); err != nil {
				return err
			}
		}
	} else if child.Phase == change.Live {
		return a.followLive(ctx, e, moves, rewrites)
	}
	if child.Copy != nil {
		for old, next := range moves {
			a.collectReference(child, e.number, []byte(old))
			if next != nil {
				a.collectReference(child, e.number, moved([]byte(old), next))
			}
		}
	}

	if deletes {
		if err := a.doubtReach(ctx, e, true, false, why); err != nil {
			return err
		}
	}
	if updates {
		return a.doubtReach(ctx, e, false, false, why)
	}
	return nil
}

func (a *Applier) followLive(ctx context.Context, e *edge, moves map[string][]byte, rewrites bool) error {
	a.Conn.Blame(e.child.ID)
	defer a.Conn.Blame(0)
	child := e.child.target()
	plan, err := a.Conn.PlanFor(ctx, child, e.to)
	if err != nil {
		return err
	}
	olds := slices.Collect(maps.Keys(moves))
	values, err := stageReferences(ctx, a.Conn, child, e.to, olds)
	if err != nil {
		return err
	}
	if e.collated {
		if err := a.addSpellings(ctx, e, values, plan, olds, moves); err != nil {
			return err
		}
		if len(moves) > len(olds) {
			olds = slices.Collect(maps.Keys(moves))
			if values, err = stageReferences(ctx, a.Conn, child, e.to, olds); err != nil {
				return err
			}
		}
	}
	places := child.All()
	if !rewrites && child.Key != nil {
		places = slices.DeleteFunc(places, func(place int) bool {
			return !slices.Contains(child.Key, place) && !slices.ContainsFunc(e.child.edges, func(next *edge) bool { return slices.Contains(next.from, place) })
		})
	}
	own, staged := referenceColumns(child, e.to)
	query := fmt.Sprintf("SELECT s.c%d, %s FROM %s t JOIN %s s ON %s LIMIT %d", len(e.to), target.List(child.Fetched("t", places)),
		child.Quoted(), values.Relation(), target.And([]string{child.Reference(e.key).Matches(own, staged), child.MineJoined(), child.Unmarked()}), followRows)
	var (
		memory slab
		rows   []change.Row
		more   bool
	)
	a.Conn.Use(plan)
	err = a.Conn.CopyOut(ctx, query, func(row change.Row) error {
		if more = memory.used > fetchBudget || len(rows) == followRows-1; !more {
			rows = append(rows, memory.keep(row))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if more {
		// The rows at hand will match no longer, so the same query finds the rest.
		for old, next := range moves {
			a.cascades.add(e, []byte(old), next)
		}
	}
	return a.act(ctx, e, rows, places, func(i int) []byte { return moves[olds[i]] })
}

// act changes child rows, each given as the number of its move and its columns at places.
func (a *Applier) act(ctx context.Context, e *edge, rows []change.Row, places []int, move func(int) []byte) error {
	var (
		c             rowChange
		fetched, next []change.Field
		memory        slab
		columns       = e.child.Definition.Columns
		null, absent  = change.Field(change.AppendMarker(nil, change.Null)), change.Field(change.AppendMarker(nil, change.Absent))
	)
	c.was, c.at = slices.Repeat([]change.Field{absent}, len(columns)), a.change.at
	for _, row := range rows {
		fetched = row.Fields(fetched)
		for i, place := range places {
			c.was[place] = fetched[1+i]
		}
		to := move(integerOf(fetched[0]))
		c.old, c.new = memory.row(c.was), nil
		if action := e.action(to == nil); to != nil || action == schema.SetNull {
			c.is, next = append(c.is[:0], c.was...), splitTuple(to, next)
			for i, place := range e.to {
				switch {
				case action == schema.SetNull || next[i].IsNull():
					c.is[place] = null
				case next[i].IsAbsent():
				case columns[place].Kind == schema.Char:
					c.is[place] = change.AppendValue(nil, bytes.TrimRight(next[i].Value(), " "))
				default:
					c.is[place] = next[i]
				}
			}
			c.new = memory.row(c.is)
		}
		if err := a.put(ctx, e.child, &c); err != nil {
			return err
		}
		if err := a.note(ctx, e.child, &c); err != nil {
			return err
		}
	}
	return nil
}
