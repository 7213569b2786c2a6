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
		if d := t.Destination; d != nil {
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
	if err := a.moveAside(ctx, t, "dropped on the source"); err != nil {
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
	aside, id := *t.Destination, a.number()
	aside.Schema = target.DroppedSchema
	aside.Table = schema.Suffixed(t.Destination.Schema+"_"+t.Destination.Table, fmt.Sprintf("_%s_%s_%d", time.Now().UTC().Format("20060102"), a.Ledger.Instance[:4], id))
	a.Conn.Begin()
	a.Conn.Queue(target.LockSchemas)
	if err := a.Conn.MakeSchema(ctx, target.DroppedSchema); err != nil {
		return err
	}
	moved, err := a.move(ctx, t, &aside)
	if t.Destination = nil; err != nil || !moved {
		return err
	}
	reason := why + "; its rows are kept in " + aside.String() + ", which you may drop"
	record := &table{TableState: change.TableState{ID: id, Name: t.Name, Destination: &aside, Phase: change.Dropped, Reason: reason, AsOf: t.AsOf, Lineage: t.Lineage}}
	if t.Phase == change.Live {
		record.AsOf = a.position.Time
	}
	a.byID[id], a.dropped[t.Name] = record, record
	a.save(record)
	a.tell(status.SchemaEvent, t, reason)
	return nil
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
		if !a.Wanted(move.To) {
			if err := a.moveAside(ctx, t, "renamed to "+move.To.String()+", which is not replicated"); err != nil {
				return err
			}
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

// arrive gives a renamed table's destination its new name.
func (a *Applier) arrive(ctx context.Context, t *table, from schema.Name) error {
	if t.Destination != nil {
		to, n := *t.Destination, a.place(t)
		to.Schema, to.Table = n.Database, n.Table
		taken, err := a.Conn.Exists(ctx, to.Schema, to.Table)
		if err == nil && taken {
			err = a.moveAside(ctx, t, "renamed on the source, and "+to.String()+" is in the way")
		} else if err == nil {
			_, err = a.move(ctx, t, &to)
			a.claim(t)
			a.tell(status.SchemaEvent, t, "renamed from "+from.String())
		}
		if err != nil {
			return err
		}
	}
	if t.Phase == change.Live && t.Destination != nil && t.Definition != nil && a.wants(t) && a.fits(t) {
		return nil
	}
	return a.recopy(ctx, t, "it was renamed from "+from.String())
}
