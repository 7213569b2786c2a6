package apply

import (
	"context"
	"slices"

	"github.com/plumline/plumline/internal/change"
)

// batchShare is the part of the memory that a batch may take: one in so many.
const batchShare = 8

// rows takes in one event of rows.
func (a *Applier) rows(ctx context.Context, e *change.Event) error {
	a.midway = true
	t := a.tables[e.Table.Name]
	if t == nil || t.Definition == nil {
		return nil
	}
	if a.cascades.stale {
		a.cascades.build(a.tables)
	}
	if !t.receives() && len(t.edges) == 0 {
		return nil
	}
	a.begin()
	if len(e.Altered) > 0 && t.receives() {
		if err := a.noteAltered(ctx, t, e.Altered); err != nil {
			return err
		}
	}
	c := &a.change
	c.at = e.CommittedAt
	for rows := e.Rows; len(rows) > 0; {
		rows = c.next(e.Kind, rows, e.Partial)
		var err error
		if len(t.edges) > 0 || t.reached {
			err = a.putRelated(ctx, t, c, e.NoCascade)
		} else {
			err = a.put(ctx, t, c)
		}
		if err != nil {
			return err
		}
		if a.open.size >= int64(a.Config.Memory)/batchShare {
			a.open.full = true
			if err := a.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// put reduces a change of a live table, or collects one of a table that is being copied.
func (a *Applier) put(ctx context.Context, t *table, c *rowChange) error {
	if !t.receives() {
		return nil
	}
	a.count(t, c)
	if t.Copy != nil {
		a.collect(t, c)
		return nil
	}
	w := t.liveWriter()
	before := w.size()
	var err error
	if c.partial {
		if err = w.prepare(ctx, c, a.Source); err == nil && c.unknown {
			if err := a.setAside(ctx, t, change.Copying, "the binlog left out a value, which is being read from the source"); err != nil {
				return err
			}
			a.collect(t, c)
			return nil
		}
	}
	if err == nil {
		err = w.put(c, t.reached)
	}
	a.open.size += w.size() - before
	if contradicts(err) {
		return a.recopy(ctx, t, err.Error())
	}
	return err
}

func (a *Applier) count(t *table, c *rowChange) {
	a.list(t)
	switch {
	case c.old == nil:
		t.counts.Inserts++
	case c.new == nil:
		t.counts.Deletes++
	default:
		t.counts.Updates++
	}
}

// maxTables ends a batch before its locks could exhaust the target's.
const maxTables = 250

// list notes that a table has something to merge and to report.
func (a *Applier) list(t *table) {
	if !t.listed {
		t.listed, a.open.unmerged = true, append(a.open.unmerged, t)
	}
	if !t.counted {
		t.counted, a.open.written = true, append(a.open.written, t)
		a.open.full = a.open.full || len(a.open.written) >= maxTables
	}
}

// noteAltered keeps the originals of altered values. An altered key may equal another row's, which
// only a plain insert into a table that enforces its key would show.
func (a *Applier) noteAltered(ctx context.Context, t *table, altered []change.Alteration) error {
	a.list(t)
	t.counts.Altered = CountAltered(t.counts.Altered, t.Definition, altered)
	key, inKey := t.Definition.Key(), false
	for _, alteration := range altered {
		inKey = inKey || alteration.Kind != change.ZeroDate && slices.Contains(key, alteration.Column)
	}
	a.Conn.Begin()
	a.Ledger.KeepOriginals(a.Conn, &t.TableState, altered)
	switch {
	case !inKey:
		return a.Conn.Send(ctx)
	case t.Copy == nil && t.target().Unique():
		return a.flush(ctx)
	}
	return a.doubtAll(ctx, t, "a key holds a value that the target cannot store")
}
