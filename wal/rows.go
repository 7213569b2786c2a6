package wal

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/plumline/plumline/internal/change"
)

// A cell is one column of a tuple.
type cell struct {
	kind byte
	text []byte
}

// The kinds of cell.
const (
	null      = pglogrepl.TupleDataTypeNull
	printed   = pglogrepl.TupleDataTypeText
	unchanged = pglogrepl.TupleDataTypeToast
	// unknown is a generated column whose value the stream lacks.
	unknown = 0
)

// An output gathers events into a block.
type output struct {
	events []change.Event
	// memory holds the rows of events. Those of the last one are at its end.
	memory, scratch []byte
	deferred        []deferred
}

const memorySize = 256 << 10

// row takes an Insert, Update or Delete message.
func (d *decoder) row(ctx context.Context, kind change.Kind, message []byte) error {
	r, err := d.route(ctx, be.Uint32(message))
	if r == nil || err != nil || kind != change.Insert && r.shaped.Postgres.InsertOnly {
		return err
	}
	var old, next []cell
	ok, rest := true, message[4:]
	if part := rest[0]; part != 'N' {
		d.old, rest, ok = r.split(d.old, rest)
		if old = d.old; kind == change.Delete {
			ok = ok && len(rest) == 0
		}
	}
	if ok && kind != change.Delete {
		d.new, rest, ok = r.split(d.new, rest)
		next, ok = d.new, ok && len(rest) == 0
	}
	if !ok || old == nil && kind == change.Delete {
		return errMalformed
	}
	// The old row has the values that were left out of the new one, if it has the column at all.
	for i := range old {
		if next != nil && next[i].kind == unchanged && old[i].kind == printed {
			next[i] = old[i]
		}
	}
	if kind == change.Update && old == nil {
		old = next
	}
	if r.generated != nil {
		d.postpone(r, kind, old, next)
		return nil
	}
	return d.emit(ctx, r, rowChange{kind, old, next, d.open.committedAt})
}

// A rowChange has cells by their places in the plain definition.
type rowChange struct {
	kind        change.Kind
	old, new    []cell
	committedAt int64
}

// split reads a tuple, with the letter before it, into cells[:0].
func (r *route) split(cells []cell, tuple []byte) (_ []cell, rest []byte, ok bool) {
	if len(tuple) < 3 || int(be.Uint16(tuple[1:])) != len(r.places) {
		return cells, nil, false
	}
	cells, rest = append(cells[:0], make([]cell, len(r.shaped.Postgres.Attributes))...), tuple[3:]
	for _, place := range r.places {
		if len(rest) == 0 {
			return cells, nil, false
		}
		c := &cells[place]
		if c.kind, rest = rest[0], rest[1:]; c.kind != printed {
			continue
		}
		if len(rest) < 4 || uint64(len(rest)-4) < uint64(be.Uint32(rest)) {
			return cells, nil, false
		}
		end := 4 + be.Uint32(rest)
		c.text, rest = rest[4:end], rest[end:]
	}
	return cells, rest, true
}

// emit adds a change to the events. A value that cannot be passed on is left to a copy, which says why.
func (d *decoder) emit(ctx context.Context, r *route, c rowChange) (err error) {
	if r.table.shaped.Postgres.Ahead {
		return nil
	}
	rows, partial := d.scratch[:0], false
	if c.kind != change.Insert {
		rows, partial, err = r.appendRow(rows, c.old, r.keyed)
	}
	if c.kind != change.Delete && err == nil {
		var lacks bool
		rows, lacks, err = r.appendRow(rows, c.new, false)
		partial = partial || lacks
	}
	if plain := len(rows); r.screen != nil && err == nil {
		if rows, err = r.screen.Append(rows, rows); err == nil {
			rows = append(rows[:0], rows[plain:]...)
		}
	}
	if err != nil {
		return d.abandon(ctx, r.table, r.table.plain(), err.Error())
	}
	d.add(change.Event{Kind: c.kind, Table: r.shaped, Partial: partial, CommittedAt: c.committedAt}, rows)
	return nil
}

// appendRow reports whether the row lacks a value that it should have.
func (r *route) appendRow(dst []byte, cells []cell, keyOnly bool) (_ []byte, lacks bool, err error) {
	dst = change.AppendCount(dst, len(r.columns))
	for i := range r.columns {
		switch column, c := &r.columns[i], &cells[r.columns[i].place]; {
		case keyOnly && !column.inKey:
			dst = change.AppendMarker(dst, change.Absent)
		case c.kind == null:
			dst = change.AppendMarker(dst, change.Null)
		case c.kind == printed:
			if dst, err = column.native.AppendField(dst, c.text); err != nil {
				return dst, false, fmt.Errorf("column %s: %w", r.shaped.Columns[i].Name, err)
			}
		default:
			dst, lacks = change.AppendMarker(dst, change.Absent), true
		}
	}
	return dst, lacks, nil
}

// add gives an event its rows, or adds them to the last one if that is alike. They may be the scratch.
func (o *output) add(e change.Event, rows []byte) {
	if len(rows) > memorySize/4 {
		e.Rows, o.scratch = slices.Clip(rows), nil
		o.events = append(o.events, e)
		return
	}
	if o.scratch = rows; cap(o.memory)-len(o.memory) < len(rows) {
		o.memory = make([]byte, 0, memorySize)
	}
	start := len(o.memory)
	o.memory = append(o.memory, rows...)
	if n := len(o.events) - 1; n >= 0 && start > 0 {
		last := &o.events[n]
		if last.Table == e.Table && last.Kind == e.Kind && last.Partial == e.Partial && len(last.Rows) > 0 && &last.Rows[len(last.Rows)-1] == &o.memory[start-1] {
			last.Rows = slices.Clip(o.memory[start-len(last.Rows):])
			return
		}
	}
	e.Rows = slices.Clip(o.memory[start:])
	o.events = append(o.events, e)
}
