package wal

import (
	"bytes"
	"context"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/pgsource"
)

// A deferred change lacks generated columns, as all do before version 18. The source works those
// out for a whole block at once. Until then an event without rows keeps its place.
type deferred struct {
	rowChange
	route *route
	event int
}

func (d *decoder) postpone(r *route, kind change.Kind, old, next []cell) {
	keep := func(cells []cell) []cell {
		cells = slices.Clone(cells)
		for i := range cells {
			cells[i].text = bytes.Clone(cells[i].text)
		}
		return cells
	}
	d.deferred = append(d.deferred, deferred{rowChange{kind, keep(old), keep(next), d.open.committedAt}, r, len(d.events)})
	d.events = append(d.events, change.Event{})
}

// generate completes the deferred changes, and puts them in their places.
func (d *decoder) generate(ctx context.Context) error {
	changes, events := d.deferred, d.events
	if changes == nil {
		return nil
	}
	d.deferred, d.events = nil, nil
	tuples := map[*route][][]cell{}
	for _, c := range changes {
		if c.new != nil {
			tuples[c.route] = append(tuples[c.route], c.new)
		}
		if c.old != nil && !c.route.keyed {
			tuples[c.route] = append(tuples[c.route], c.old)
		}
	}
	for r, tuples := range tuples {
		for _, place := range r.generated {
			if err := d.generateColumn(ctx, r, place, tuples); err != nil {
				return err
			}
		}
	}
	done := 0
	for _, c := range changes {
		d.events, done = append(d.events, events[done:c.event]...), c.event+1
		// In an update a lacking value would count as unchanged. In an insert it is read from the source.
		if c.kind == change.Update && slices.ContainsFunc(c.route.generated, func(place int) bool { return c.new[place].kind == unknown }) {
			if err := d.emit(ctx, c.route, rowChange{change.Delete, c.old, nil, c.committedAt}); err != nil {
				return err
			}
			c.kind = change.Insert
		}
		if err := d.emit(ctx, c.route, c.rowChange); err != nil {
			return err
		}
	}
	d.events = append(d.events, events[done:]...)
	return nil
}

// generateColumn fills in one column of the tuples that have all of its inputs, or none that changed.
func (d *decoder) generateColumn(ctx context.Context, r *route, place int, tuples [][]cell) error {
	var (
		inputs = r.shaped.Postgres.Attributes[place].Inputs
		asked  []*cell
		rows   [][][]byte
	)
	for _, cells := range tuples {
		var row [][]byte
		for _, input := range inputs {
			if cells[input].kind != unchanged {
				row = append(row, cells[input].text)
			}
		}
		if len(row) == len(inputs) {
			asked, rows = append(asked, &cells[place]), append(rows, row)
		} else if row == nil {
			cells[place].kind = unchanged
		}
	}
	if rows == nil {
		return nil
	}
	return d.With(ctx, func(c *pgsource.Conn) error {
		values, err := c.Generate(ctx, r.shaped.Plain(), place, rows)
		for i, text := range values {
			if *asked[i] = (cell{printed, text}); text == nil {
				asked[i].kind = null
			}
		}
		return err
	})
}
