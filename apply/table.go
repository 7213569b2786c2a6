package apply

import (
	"context"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// A table is a stored state with what the applier holds for it in memory.
type table struct {
	change.TableState
	// writer is made when a live table first needs it, and goes with its shape.
	writer *writer
	log    changeLog
	job    *Job

	counts          Counts
	listed, counted bool
	upkeepState

	// edges are the foreign keys by which a change of this table acts on others.
	edges []*edge
	// reached says that a pending cascade may change this table.
	reached bool
}

func (t *table) target() target.Table {
	return target.Table{Destination: t.Destination, Source: t.Definition}
}

// receives reports whether the table's changes are merged or collected.
func (t *table) receives() bool { return t.Phase == change.Live || t.Copy != nil }

// shaping is that of the table as it is about to be.
func (t *table) shaping() target.Table {
	if t.Copy != nil {
		return target.Table{Destination: t.Copy.Destination, Source: t.Definition}
	}
	return t.target()
}

func (t *table) ignoresDeletes() bool {
	return t.receives() && t.shaping().Shaping.OnDelete == schema.Ignore
}

func (t *table) liveWriter() *writer {
	if t.writer == nil {
		t.writer = newWriter(t.target())
	}
	return t.writer
}

// table returns the named table, which it adds if it is new.
func (a *Applier) table(n schema.Name) *table {
	t := a.tables[n]
	if t == nil {
		t = &table{TableState: change.TableState{ID: a.number(), Name: n}}
		a.tables[n], a.byID[t.ID] = t, t
	}
	return t
}

func (a *Applier) wants(t *table) bool {
	return a.Wanted(t.Name) && (t.Definition == nil || t.Definition.Migration == nil)
}

func (a *Applier) setPhase(t *table, phase change.Phase, reason string) {
	if t.Phase == change.Live {
		t.AsOf = a.position.Time
	}
	if phase == change.Live {
		t.AsOf, t.Automatic, t.Observed = time.Time{}, false, false
	}
	if (t.Phase == change.Tracked) != (phase == change.Tracked) {
		a.cascades.stale = true
	}
	t.Phase, t.Reason, t.writer = phase, reason, nil
	a.save(t)
}

// recopy takes a table out of the stream until a copy that nobody asked for has put it right.
func (a *Applier) recopy(ctx context.Context, t *table, reason string) error {
	asked := !t.Automatic && (t.Phase == change.Pending || t.Copy != nil && !t.Copy.InPlace)
	return a.needCopy(ctx, t, reason, !asked && t.Phase != change.Tracked)
}

func (a *Applier) needCopy(ctx context.Context, t *table, reason string, automatic bool) error {
	if err := a.abandon(ctx, t); err != nil {
		return err
	}
	if !a.wants(t) {
		if t.Phase != change.Tracked && t.Destination != nil {
			a.tell(status.SchemaEvent, t, "no longer replicated; "+t.Destination.String()+" keeps the rows that it has")
		}
		a.setPhase(t, change.Tracked, "")
		return nil
	}
	switch {
	case t.Phase == change.Pending && (t.Reason != "" || t.Destination == nil):
		reason = t.Reason
	case t.Phase == change.Tracked && t.Destination == nil:
		reason = "" // a first load needs no excuse
	case reason != "":
		a.tell(status.CopyEvent, t, "needs a copy: "+reason)
	}
	a.setPhase(t, change.Pending, reason)
	t.Automatic, t.Observed = automatic, false
	return nil
}

// costlyCopy is how long a copy must have run for the brakes to count it although it did not end.
const costlyCopy = time.Minute

// abandon gives up a table's copy, if it has one.
func (a *Applier) abandon(ctx context.Context, t *table) error {
	if t.Copy == nil {
		return nil
	}
	if t.job != nil {
		t.job.cancel(ErrAbandoned)
		if !t.Copy.InPlace && time.Since(t.job.started) > costlyCopy {
			t.countCopy()
		}
	}
	progress, err := a.finalProgress(ctx, t.Copy)
	if err != nil {
		return err
	}
	if progress.InPlace || t.Copy.Joins && (progress.Loaded || len(progress.Chunks) > 0) {
		t.Destination = t.Copy.Destination
	}
	if renames(t.Copy) {
		// This shadow stands among the user's tables. Sweep takes the other work tables in its own time.
		a.Conn.Queue("DROP TABLE IF EXISTS " + target.Qualify(t.Copy.Destination.Schema, a.workName(t.Copy, "")))
	}
	t.Copy, t.job, t.log = nil, nil, changeLog{}
	a.save(t)
	return nil
}

// finalProgress reads how far a copy has come, once no step of an ended job is still committing.
func (a *Applier) finalProgress(ctx context.Context, c *change.Copy) (change.Progress, error) {
	a.Conn.Begin()
	a.Conn.Queue(a.lockCopy(c, ""))
	a.Conn.Use(target.Freely)
	return a.Ledger.Progress(ctx, a.Conn, c.Number)
}

// countCopy tells the brakes of an automatic copy.
func (t *table) countCopy() {
	if t.Automatic {
		t.AutomaticCopies = append(t.RecentCopies(), time.Now())
	}
}

// setAside lets a live table whose rows are right catch up apart from the others, under a job.
func (a *Applier) setAside(ctx context.Context, t *table, phase change.Phase, reason string) error {
	err := a.merge(ctx, t)
	if err == nil {
		a.detach(t, phase, reason)
	}
	return err
}

// detach is setAside for a table that is merged.
func (a *Applier) detach(t *table, phase change.Phase, reason string) {
	if t.Copy == nil {
		t.Copy = &change.Copy{Number: a.number(), Destination: t.Destination, InPlace: true}
	}
	a.setPhase(t, phase, reason)
}

// Recopy asks for a new copy of the tables for which choose is true. The brakes apply if it is automatic.
func (h Hold) Recopy(ctx context.Context, reason string, automatic bool, choose func(*change.TableState) bool) error {
	for _, t := range h.a.tables {
		if !choose(&t.TableState) {
			continue
		}
		if !automatic {
			t.AutomaticCopies = nil
		}
		if err := h.a.needCopy(ctx, t, reason, automatic && t.Destination != nil); err != nil {
			return h.fail(err)
		}
	}
	return nil
}

// Refuse says why a table that awaits a copy gets none.
func (h Hold) Refuse(id int64, phase change.Phase, reason string) {
	if t := h.a.byID[id]; t != nil && t.AwaitsCopy() && (t.Phase != phase || t.Reason != reason) {
		h.a.setPhase(t, phase, reason)
		h.a.tell(status.ErrorEvent, t, reason)
	}
}
