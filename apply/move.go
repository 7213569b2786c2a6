package apply

import (
	"context"
	"fmt"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// lockAll takes the locks of several tables together or not at all. To wait for one while holding
// another could deadlock with a reader of both.
func (a *Applier) lockAll(ctx context.Context, tables []*table) error {
	if len(tables) < 2 {
		return nil
	}
	var names []string
	for _, t := range tables {
		// A job may hold its table's lock.
		if t.Copy != nil {
			if err := a.recopy(ctx, t, "it was renamed or dropped during its copy"); err != nil {
				return err
			}
		}
		if d := t.Destination; d != nil && !d.Shared() {
			if exists, err := a.Conn.Exists(ctx, d.Schema, d.Table); err != nil {
				return err
			} else if exists {
				names = append(names, t.target().Quoted())
			}
		}
	}
	if names == nil {
		return nil
	}
	return a.Conn.Politely(ctx, target.Forever, func() error {
		a.Conn.Queue("LOCK TABLE " + target.List(names))
		return nil
	})
}

// drop forgets a table, and moves its destination aside.
func (a *Applier) drop(ctx context.Context, t *table) error {
	if err := a.abandon(ctx, t); err != nil {
		return err
	}
	if err := a.withdraw(ctx, t, "dropped on the source"); err != nil {
		return err
	}
	delete(a.tables, t.Name)
	a.forget(t)
	return nil
}

func (a *Applier) forget(t *table) {
	a.begin()
	delete(a.byID, t.ID)
	delete(a.open.restated, t.ID)
	a.open.removed = append(a.open.removed, t.ID)
	t.Phase, t.Destination, t.writer = change.Tracked, nil, nil
}

// moveAside takes a table's destination from it, and records where that went.
func (a *Applier) moveAside(ctx context.Context, t *table, why string) error {
	if t.Destination == nil {
		return nil
	}
	id := a.number()
	aside := a.asideOf(t.Destination, id)
	a.Conn.Begin()
	a.Conn.Queue(target.LockSchemas)
	if err := a.Conn.MakeSchema(ctx, target.DroppedSchema); err != nil {
		return err
	}
	moved, err := a.leave(ctx, t, aside)
	if t.Destination = nil; err != nil || !moved {
		return err
	}
	reason := why + "; its rows are kept in " + aside.String() + ", which you may drop"
	record := &table{TableState: change.TableState{ID: id, Name: t.Name, Destination: aside, Phase: change.Dropped, Reason: reason, AsOf: t.AsOf, Lineage: t.Lineage}}
	if t.Phase == change.Live {
		record.AsOf = a.position.Time
	}
	a.byID[id], a.dropped[t.Name] = record, record
	a.save(record)
	a.tell(status.SchemaEvent, t, reason)
	return nil
}

// asideOf names a place among the dropped tables. The number is unique in the pipeline.
func (a *Applier) asideOf(d *schema.Destination, number int64) *schema.Destination {
	aside := *d
	aside.Schema = target.DroppedSchema
	aside.Table = schema.Suffixed(d.Schema+"_"+d.Table, fmt.Sprintf("_%s_%s_%d", time.Now().UTC().Format("20060102"), a.Ledger.Instance[:4], number))
	return &aside
}

// leave is move, but takes only a source table's own rows out of a shared table.
func (a *Applier) leave(ctx context.Context, t *table, aside *schema.Destination) (moved bool, err error) {
	d := t.Destination
	if !d.Shared() {
		return a.move(ctx, t, aside)
	}
	if exists, err := a.Conn.Exists(ctx, d.Schema, d.Table); err != nil || !exists {
		return false, err
	}
	aside.Layout = schema.Layout{}
	return true, a.Conn.SetRowsAside(ctx, t.target(), aside)
}

// withdraw deals with the rows of a table that the source no longer has under its name. A shared
// table that keeps deleted rows keeps these too.
func (a *Applier) withdraw(ctx context.Context, t *table, why string) error {
	if d := t.Destination; d == nil || !d.Shared() || !d.Keeps() {
		return a.moveAside(ctx, t, why)
	}
	err := a.Conn.Attempt(ctx, func() error {
		a.Conn.ShareRows(t.target())
		a.Conn.Use(target.Freely)
		a.Conn.Queue(t.target().Purge("", t.target().Mine(), target.Moment(a.change.at)))
		return nil
	})
	a.tell(status.SchemaEvent, t, why+"; "+t.Destination.String()+" keeps its rows")
	if t.Destination = nil; target.Classify(err) == target.Missing {
		return nil
	}
	return err
}

// move gives a table's destination another name. If someone has dropped it, the table has none afterwards.
func (a *Applier) move(ctx context.Context, t *table, to *schema.Destination) (moved bool, err error) {
	err = a.Conn.Politely(ctx, target.Forever, func() error {
		a.Conn.Move(t.Destination, to)
		return nil
	})
	if target.Classify(err) == target.Missing {
		t.Destination = nil
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("moving %s to %s: %w", t.Destination, to, err)
	}
	t.Destination = to
	return true, nil
}

// rename moves all tables out of the way first, since they may swap names.
func (a *Applier) rename(ctx context.Context, moves []change.Renamed) error {
	successions, err := a.successionsIn(ctx, moves)
	if err != nil {
		return err
	}
	tables := make([]*table, len(moves))
	for i, move := range moves {
		t := a.table(move.From)
		if tables[i] = t; t.Copy != nil {
			if err := a.recopy(ctx, t, "it was renamed during its copy"); err != nil {
				return err
			}
		}
		var err error
		if !a.Wanted(move.To) {
			err = a.withdraw(ctx, t, "renamed to "+move.To.String()+", which is not replicated")
		} else if d := t.Destination; d != nil && (d.Shared() || a.Config.For(move.To).OriginColumn != "") {
			err = a.withdraw(ctx, t, "renamed to "+move.To.String()+", which makes it another origin")
		}
		if err != nil {
			return err
		}
		if t.Destination != nil {
			interim := *t.Destination
			interim.Table = fmt.Sprintf("_plumline_moving_%s_%d", a.Ledger.Instance, t.ID)
			if _, err := a.move(ctx, t, &interim); err != nil {
				return err
			}
		}
		delete(a.tables, move.From)
	}
	for i, move := range moves {
		t := tables[i]
		t.Name, t.Definition, t.writer, t.Observed = move.To, move.Table, nil, false
		a.tables[t.Name] = t
		a.save(t)
		if err := a.arrive(ctx, t, move.From); err != nil {
			return err
		}
		if err := a.succeedDropped(ctx, t); err != nil {
			return err
		}
	}
	for _, s := range successions {
		if err := a.succeed(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// settleIn gives a table's destination the name that it is due, or moves it aside if that is taken.
func (a *Applier) settleIn(ctx context.Context, t *table, why string) error {
	to, n := *t.Destination, a.place(t)
	to.Schema, to.Table, to.Into = n.Database, n.Table, a.Config.For(t.Name).Into
	taken, err := a.Conn.Exists(ctx, to.Schema, to.Table)
	if err == nil && taken {
		err = a.moveAside(ctx, t, why+", and "+to.String()+" is in the way")
	} else if err == nil {
		if err = a.Conn.MakeSchema(ctx, to.Schema); err == nil {
			_, err = a.move(ctx, t, &to)
		}
		a.claim(t)
		a.tell(status.SchemaEvent, t, why)
	}
	if err != nil || t.Destination != nil {
		return err
	}
	return a.recopy(ctx, t, why)
}

// arrive puts a renamed table's destination in its place.
func (a *Applier) arrive(ctx context.Context, t *table, from schema.Name) error {
	if t.Destination != nil {
		if err := a.settleIn(ctx, t, "renamed from "+from.String()); err != nil {
			return err
		}
	}
	if t.Phase == change.Live && t.Destination != nil && t.Definition != nil && a.wants(t) && a.fits(ctx, t, t.Destination) {
		return nil
	}
	return a.recopy(ctx, t, "it was renamed from "+from.String())
}
