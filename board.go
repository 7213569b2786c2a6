package plumline

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/binlog"
	"github.com/plumline/plumline/checkpoint"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// A board holds what has been committed, for all who are not the applier. It outlasts sessions.
type board struct {
	log *slog.Logger
	// restated signals that some table's state has changed.
	restated chan struct{}

	mu sync.Mutex
	// summary is the part of the status that needs no working out.
	summary    status.Status
	source     status.Source
	checkpoint change.Checkpoint
	tables     map[int64]*boardTable
	byName     map[schema.Name]*boardTable
	// open holds the tables that are neither live nor left out for good.
	open map[int64]*boardTable
	// periodic holds those that are between two refreshes instead. Small ones must date from freshSince.
	periodic   map[int64]*boardTable
	freshSince time.Time

	shown     change.Position
	waiting   time.Time
	head      func() binlog.Head
	retention time.Duration
	// complete says that all tables are known, and troubled that the last error has had no commit after it.
	complete, troubled bool
}

type boardTable struct {
	// state is replaced, never changed.
	state *change.TableState
	// counts holds the figures of the status.
	counts status.Table
	chunks []change.Chunk
	waits  string
}

const maxEvents = 100

func newBoard(pipeline, from, to string, log *slog.Logger) *board {
	return &board{
		log: log, restated: make(chan struct{}, 1), source: status.Source{Name: from},
		summary: status.Status{Pipeline: pipeline, State: status.Starting, StartedAt: time.Now(), Target: status.Target{Name: to}},
	}
}

// setState reports whether the state is a new one.
func (b *board) setState(state status.State) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	was := b.summary.State
	b.summary.State = state
	return was != state
}

func (b *board) connected(from string, to *target.Server, loader *target.Loader) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.source.Version = from
	b.summary.Target.Product, b.summary.Target.Loader, b.summary.Target.LoaderReason = to.Product, loader.Way, loader.Reason
}

// following sets how to learn how far the source has been read. It is nil between sessions.
func (b *board) following(head func() binlog.Head) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.head = head; head == nil {
		return
	}
	if b.summary.State = status.Streaming; b.troubled {
		b.log.Info("connected again")
	}
}

func (b *board) sawAllTables() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.complete = true
	b.wake()
}

func (b *board) wake() {
	select {
	case b.restated <- struct{}{}:
	default:
	}
}

// failed records the error that ended a session. It logs an error that repeats only once.
func (b *board) failed(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	message := target.Cause(err)
	if t := b.tables[target.Blamed(err)]; t != nil {
		message = t.state.Name.String() + ": " + message
	}
	if !b.troubled || message != b.summary.LastError {
		b.tell(status.Event{Time: time.Now(), Kind: status.ErrorEvent, Message: message + "; trying again"})
	}
	b.summary.State, b.summary.LastError, b.summary.LastErrorAt, b.troubled = status.Retrying, message, time.Now(), true
}

// note records an event that no commit carries.
func (b *board) note(kind status.EventKind, table, message string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tell(status.Event{Time: time.Now(), Kind: kind, Table: table, Message: message})
}

func (b *board) tell(e status.Event) {
	b.summary.Events = append(b.summary.Events[max(0, len(b.summary.Events)-maxEvents+1):], e)
	log := b.log
	if e.Table != "" {
		log = log.With("table", e.Table)
	}
	if e.Kind == status.ErrorEvent {
		log.Error(e.Message)
	} else {
		log.Info(e.Message)
	}
}

// reset takes the target's record for the truth, and keeps the counts.
func (b *board) reset(cp *change.Checkpoint) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.tables
	if cp.Instance != b.checkpoint.Instance {
		old = nil
	}
	b.tables, b.byName, b.open = map[int64]*boardTable{}, map[schema.Name]*boardTable{}, map[int64]*boardTable{}
	b.periodic = map[int64]*boardTable{}
	for _, state := range cp.Tables {
		if t := old[state.ID]; t != nil {
			b.tables[state.ID] = t
		}
		b.restate(state)
	}
	b.checkpoint, b.checkpoint.Tables = *cp, nil
	if b.waiting = (time.Time{}); cp.Position.Time.After(b.shown.Time) || old == nil {
		b.shown = cp.Position
	}
}

func (b *board) restate(state change.TableState) {
	t := b.tables[state.ID]
	if t == nil {
		t = &boardTable{state: &state}
		b.tables[state.ID] = t
	}
	if state.Copies > t.state.Copies {
		t.counts.CopyEndedAt, t.chunks = time.Now(), nil
	}
	b.unlist(t)
	if t.state = &state; state.Phase == change.Dropped {
		return
	}
	if b.byName[state.Name] = t; state.Phase == change.Periodic && state.Copy == nil {
		b.periodic[state.ID] = t
	} else if state.Phase != change.Live && (state.Phase != change.Tracked || state.Definition == nil) {
		b.open[state.ID] = t
	}
}

func (b *board) unlist(t *boardTable) {
	delete(b.periodic, t.state.ID)
	if delete(b.open, t.state.ID); b.byName[t.state.Name] == t {
		delete(b.byName, t.state.Name)
	}
}

// Committed is part of apply.Observer.
func (b *board) Committed(c apply.Commit) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range c.Removed {
		if t := b.tables[id]; t != nil {
			b.unlist(t)
			delete(b.tables, id)
		}
	}
	for _, state := range c.Tables {
		b.restate(state)
	}
	for id, counts := range c.Counts {
		if t := b.tables[id]; t != nil {
			t.counts.Inserts += counts.Inserts
			t.counts.Updates += counts.Updates
			t.counts.Deletes += counts.Deletes
			b.countAltered(t, counts.Altered)
		}
	}
	for _, e := range c.Events {
		if b.tell(e); e.Kind == status.ErrorEvent {
			b.summary.LastError, b.summary.LastErrorAt = e.Table+": "+e.Message, e.Time
		}
	}
	if b.checkpoint.Position, b.checkpoint.Batch = c.Position, c.Batch; c.Databases != nil {
		b.checkpoint.Databases = c.Databases
	}
	b.summary.Batches++
	if b.troubled = b.troubled && b.head == nil; len(c.Tables)+len(c.Removed) > 0 {
		b.wake()
	}
}

func (b *board) countAltered(t *boardTable, byColumn map[string]int64) {
	for column, n := range byColumn {
		if t.counts.AlteredByColumn == nil {
			t.counts.AlteredByColumn = map[string]int64{}
		}
		if t.counts.AlteredByColumn[column] == 0 {
			b.tell(status.Event{Time: time.Now(), Kind: status.AlteredEvent, Table: t.state.Name.String(),
				Message: "column " + column + " has values that the target cannot hold: zero dates, or those listed in plumline.altered_values"})
		}
		t.counts.Altered += n
		t.counts.AlteredByColumn[column] += n
	}
}

// Advanced is part of apply.Observer.
func (b *board) Advanced(shown change.Position, waiting time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shown, b.waiting = shown, waiting
}

// committed returns the position in the target's record.
func (b *board) committed() change.Position {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.checkpoint.Position
}

func (b *board) retains(slot status.Slot) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.source.Slot = &slot
}

// databases returns those of the known tables, as keys.
func (b *board) databases() map[string]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	names := map[string]string{}
	for n := range b.byName {
		names[n.Database] = ""
	}
	return names
}

// record returns the local checkpoint.
func (b *board) record() *checkpoint.Record {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := &checkpoint.Record{Checkpoint: b.checkpoint, Chunks: map[int64][]change.Chunk{}, Source: b.source.Name, Target: b.summary.Target.Name}
	for _, t := range b.tables {
		if r.Tables = append(r.Tables, *t.state); t.state.Copy != nil && t.chunks != nil {
			r.Chunks[t.state.Copy.Number] = slices.Clone(t.chunks)
		}
	}
	return r
}
