package apply

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// A transaction is what the applier has taken in since its last commit.
type transaction struct {
	// since is when the first change came, and oldest when the source committed it.
	since, oldest time.Time
	shown         change.Position
	// size counts the bytes that are not merged yet, and full says to commit at the next boundary.
	size int64
	full bool
	// scanning is the time spent in merges that read a whole table.
	scanning time.Duration

	// unmerged tables have changes in memory, written ones have counts, and restated ones a new state.
	unmerged, written []*table
	restated          map[int64]*table
	removed           []int64
	databases         bool
	events            []status.Event
}

func (a *Applier) begin() {
	if a.open.since.IsZero() {
		a.open.since, a.open.shown = time.Now(), a.position
	}
}

// save records that a table's state has changed.
func (a *Applier) save(t *table) {
	a.begin()
	if a.open.restated == nil {
		a.open.restated = map[int64]*table{}
	}
	a.open.restated[t.ID] = t
}

func (a *Applier) tell(kind status.EventKind, t *table, message string) {
	a.open.events = append(a.open.events, status.Event{Time: time.Now(), Kind: kind, Table: t.Name.String(), Message: message})
}

func (a *Applier) number() int64 {
	a.batch++
	return a.batch
}

// flush merges all that is in memory, with its cascades, into the open target transaction.
func (a *Applier) flush(ctx context.Context) error {
	for {
		for _, t := range a.open.unmerged {
			if err := a.merge(ctx, t); err != nil {
				return err
			}
			t.listed = false
		}
		a.open.unmerged, a.open.size = a.open.unmerged[:0], 0
		a.Conn.TrimStages()
		if len(a.cascades.pending) == 0 {
			a.cascades.settle()
			return nil
		}
		if err := a.followNext(ctx); err != nil {
			return err
		}
	}
}

func (a *Applier) merge(ctx context.Context, t *table) error {
	a.Conn.Blame(t.ID)
	defer a.Conn.Blame(0)
	if t.Copy != nil {
		return a.writeLog(ctx, t)
	}
	w := t.writer
	if w == nil || len(w.entries) == 0 {
		return nil
	}
	t.churn += int64(len(w.entries))
	start := time.Now()
	if err := w.merge(ctx, a.Conn); err != nil {
		return blame(t, err)
	}
	if unseen := w.unseen; unseen != nil {
		a.detach(t, change.Copying, "the binlog left out part of a row that may now pass its filter, which is being read from the source")
		for _, row := range unseen {
			a.record(t, recordUpdate|recordPartial, row, row)
		}
		return a.writeLog(ctx, t)
	}
	if w.plan != target.ByScan {
		return a.Conn.Send(ctx)
	}
	err := a.Conn.Sync(ctx)
	a.open.scanning += time.Since(start)
	return err
}

// blame attributes an error that the applier found itself to a table.
func blame(t *table, err error) error {
	if _, attributed := errors.AsType[*target.StatementError](err); !attributed && contradicts(err) {
		return &target.StatementError{Table: t.ID, Err: err}
	}
	return err
}

// scanPause is how many times as long as its scans took the applier rests after a batch.
const scanPause = 4

// commit ends the target transaction at the position, which must be a commit boundary.
func (a *Applier) commit(ctx context.Context) error {
	if err := a.flush(ctx); err != nil {
		return err
	}
	a.Conn.Begin()
	done := Commit{Removed: a.open.removed, Counts: make(map[int64]Counts, len(a.open.written))}
	for _, t := range a.open.written {
		done.Counts[t.ID], t.counts, t.counted = t.counts, Counts{}, false
		a.noteChurn(t, done.Counts[t.ID])
	}
	for _, t := range a.open.restated {
		if t.Definition != nil {
			t.Lineage = t.Definition.Lineage
		}
		done.Tables = append(done.Tables, t.TableState)
	}
	done.Instance, done.Position, done.Batch, done.Events = a.Ledger.Instance, a.position, a.number(), a.open.events
	if a.open.databases {
		done.Databases = maps.Clone(a.databases)
	}
	if len(done.Tables)+len(done.Removed) > 0 {
		a.Conn.Use(target.Freely)
		a.Ledger.SaveTables(a.Conn, done.Tables, done.Removed)
	}
	if err := a.Ledger.Commit(ctx, a.Conn, a.saved, &done.Checkpoint); err != nil {
		return err
	}
	written := a.open.written
	if len(written) > 0 {
		a.rest = max(a.interval, scanPause*a.open.scanning)
	} else {
		a.rest = 0
	}
	a.saved, a.committedAt, a.open = a.batch, time.Now(), transaction{unmerged: a.open.unmerged}
	a.Observer.Committed(done)
	a.advanced()
	return a.upkeep(ctx, written)
}

// commitChanges commits unless only the position has moved.
func (a *Applier) commitChanges(ctx context.Context) error {
	if a.open.since.IsZero() {
		return nil
	}
	return a.commit(ctx)
}
