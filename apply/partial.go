package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

// fetchBudget bounds the bytes of stored rows that are in memory at once.
const fetchBudget = 8 << 20

// fillPartial completes partial rows from the stored rows that they change. Those may be far larger
// than the changes: if they outgrow the budget, the filled rows move to the returned relation.
func (w *writer) fillPartial(ctx context.Context, c *target.Conn) (relation string, err error) {
	// sizes holds, for each entry that is still partial, its stored row's size once that is known.
	sizes := map[*entry]int{}
	for i := range w.entries {
		if e := &w.entries[i]; e.base != nil {
			sizes[e] = 0
		}
	}
	var stage target.Staged
	stamps := w.Stamped()
	for len(sizes) > 0 {
		filled, err := w.fillSome(ctx, c, sizes)
		if err != nil || relation == "" && len(sizes) == 0 {
			return "", err
		}
		if relation == "" {
			stage = c.Stage(w.StagedTypes(), w.Spread())
			relation = stage.Relation()
		}
		err = c.Fill(ctx, stage, func(write func([]byte) error) error {
			for _, e := range filled {
				if err := write(w.staged(e, stamps)); err != nil {
					return err
				}
				e.row, e.staged = nil, true
			}
			return nil
		})
		if err != nil {
			return "", err
		}
	}
	return relation, nil
}

// fillSome fills as many entries as fit the budget, and takes them out of sizes.
func (w *writer) fillSome(ctx context.Context, c *target.Conn, sizes map[*entry]int) (filled []*entry, err error) {
	asked, total := map[string]*entry{}, 0
	for e, size := range sizes {
		if total > fetchBudget {
			break
		}
		asked[string(e.base)], total = e, total+size
	}
	bases, err := w.stageKeys(ctx, c, func(e *entry) []byte {
		if e.base == nil || asked[string(e.base)] != e {
			return nil
		}
		return e.base
	})
	if err != nil {
		return nil, err
	}
	var (
		memory         slab
		fields, stored []change.Field
		key            []byte
		keyPlaces      = w.All()[:len(w.Key)]
	)
	c.Use(w.plan)
	query := fmt.Sprintf("SELECT s.*, %s FROM %s t JOIN %s s ON %s", target.List(w.Fetched("t", w.All())), w.Quoted(), bases.Relation(), w.keyMatches())
	err = c.CopyOut(ctx, query, func(row change.Row) error {
		stored = row.Fields(stored)
		key = appendTuple(key[:0], stored, keyPlaces)
		e := asked[string(key)]
		if e == nil {
			return target.ErrDuplicate
		}
		delete(asked, string(key))
		if memory.used > fetchBudget {
			sizes[e] = len(row)
			return nil
		}
		fields = e.row.Fields(fields)
		if _, err := memory.overlay(fields, stored[len(w.Key):]); err != nil {
			return err
		}
		e.row, e.base, filled = memory.row(fields), nil, append(filled, e)
		delete(sizes, e)
		return nil
	})
	if err == nil && len(asked) > 0 && w.Shaping.Filter == "" {
		err = diverged("a row that the source updated is missing on the target")
	}
	for _, e := range asked {
		w.passOver(e)
		delete(sizes, e)
	}
	return filled, err
}

// passOver gives up an update of a row that the filter has kept out.
func (w *writer) passOver(e *entry) {
	for place, f := range e.row.Fields(nil) {
		if !f.IsAbsent() && w.FiltersBy(place) {
			w.unseen = append(w.unseen, e.row)
			break
		}
	}
	e.row, e.base, e.operation = nil, nil, copied
}

// withoutOutdated returns an update's old values, less those of the generated columns that the new
// row leaves out although they may have changed. It reports whether there are any.
func withoutOutdated(t *schema.Table, c *rowChange) (was []change.Field, outdated bool) {
	if was = c.was; !slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Generated != "" }) {
		return was, false
	}
	changed := map[int]bool{}
	for place := range t.Columns {
		changed[place] = c.differs([]int{place})
	}
	for place := range t.Columns {
		if t.Columns[place].Generated == "" || !c.is[place].IsAbsent() {
			continue
		}
		// It may also depend on a column that is left out.
		changed[place] = len(t.Columns) < len(t.Plain().Columns)
		for other := range t.Columns {
			changed[place] = changed[place] || changed[other] && t.Columns[place].MayDependOn(t.Columns[other].Name)
		}
		if changed[place] {
			was, outdated = slices.Clone(was), true
			was[place] = c.is[place]
		}
	}
	return was, outdated
}

// withoutMaskedPatches makes the masked columns that an update has patched Absent, in it and in the
// old values that it returns, since only the source has their new values. It reports whether there are any.
func withoutMaskedPatches(t *schema.Table, c *rowChange, was []change.Field) (_ []change.Field, found bool) {
	for place, f := range c.is {
		if f.IsPatch() && t.Columns[place].Masked() {
			c.is[place], was, found = change.AppendMarker(nil, change.Absent), slices.Clone(was), true
			was[place] = c.is[place]
		}
	}
	return was, found
}
