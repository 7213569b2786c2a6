package apply

import (
	"context"
	"maps"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// Options are what an Applier works with.
type Options struct {
	Config *config.Config
	// Conn is the applier's own connection. Jobs take theirs from Pool.
	Conn   *target.Conn
	Pool   *target.Pool
	Ledger *target.Ledger
	Source Source
	Queue  *change.Queue
	// Wanted says whether a table is replicated.
	Wanted   func(schema.Name) bool
	Observer Observer
}

// A Source is asked what its definitions mean and how it compares text, never for rows.
type Source interface {
	// Defaults returns the default of each column, which is Absent where it is not known exactly.
	Defaults(ctx context.Context, t *schema.Table) ([]change.Field, error)
	// Alike returns the pairs of places in left and right of the tuples that are equal in the columns.
	// It is asked only about foreign keys that act.
	Alike(ctx context.Context, columns []schema.Column, left, right [][]change.Field) ([][2]int, error)
	// OmitsVirtualColumns says that a partial image may leave out a generated column that has changed.
	OmitsVirtualColumns() bool
}

// An Observer hears what an Applier does, on the Applier's goroutine.
type Observer interface {
	// Committed reports a commit. Its checkpoint holds only the tables whose state changed.
	Committed(Commit)
	// Advanced says that the target shows all of the source up to shown. Unless it is zero, waiting
	// is the time of the first source commit that was taken in since.
	Advanced(shown change.Position, waiting time.Time)
}

// A Commit is what one target transaction changed.
type Commit struct {
	change.Checkpoint
	Removed []int64
	Counts  map[int64]Counts
	Events  []status.Event
}

// Counts are the changes to one table's rows.
type Counts struct {
	Inserts, Updates, Deletes int64
	// Altered counts altered values by source column.
	Altered map[string]int64
}

// CountAltered adds alterations of a table's values to counts by column, which may be nil.
func CountAltered(counts map[string]int64, t *schema.Table, altered []change.Alteration) map[string]int64 {
	for _, a := range altered {
		if counts == nil {
			counts = map[string]int64{}
		}
		counts[t.Columns[a.Column].Name] += max(1, a.Count)
	}
	return counts
}

// An Applier applies one source's events to the target. After an error it is of no more use, and
// the next one starts from the last commit.
type Applier struct {
	Options
	interval time.Duration

	tables    map[schema.Name]*table
	byID      map[int64]*table
	databases map[string]string
	// dropped holds the last table that was dropped under each name.
	dropped map[schema.Name]*table
	// names holds the target names that are in use or promised.
	names map[schema.Name]*table

	// events is what is left of the last of so many blocks.
	events []change.Event
	blocks int64
	// position is that of the last commit event, and midway says that rows have come since.
	position change.Position
	midway   bool
	// batch is the last number given out, and saved the one that the ledger has.
	batch, saved int64
	open         transaction
	cascades     cascades
	change       rowChange

	committedAt time.Time
	// rest is the least time until the next commit.
	rest    time.Duration
	commits int64
	// unsorted holds the tables whose default partition may have rows.
	unsorted map[*table]bool

	requests chan *request
	waiting  []*request
	// stalled is the table whose job a schema change waits for.
	stalled *table
	// broken is an error of the stream that surfaced within a hold.
	broken error
}

// maxBatchAge lets the position move although a backlog never fills a batch.
const maxBatchAge = 2 * time.Second

// idleSave is how often the position is saved while only other tables change.
const idleSave = 10 * time.Second

// New returns an applier that stands at the checkpoint.
func New(o Options, cp *change.Checkpoint) *Applier {
	a := &Applier{
		Options: o, tables: map[schema.Name]*table{}, byID: map[int64]*table{}, names: map[schema.Name]*table{},
		dropped: map[schema.Name]*table{}, databases: map[string]string{}, position: cp.Position, batch: cp.Batch, saved: cp.Batch,
		requests: make(chan *request), unsorted: map[*table]bool{}, committedAt: time.Now(),
	}
	maps.Copy(a.databases, cp.Databases)
	if o.Config.Apply.Interval != nil {
		a.interval = *o.Config.Apply.Interval
	} else if o.Conn.Greenplum {
		a.interval = time.Second
	}
	for _, state := range cp.Tables {
		t := &table{TableState: state}
		if a.byID[t.ID] = t; t.Phase != change.Dropped {
			a.tables[t.Name] = t
		} else {
			a.dropped[t.Name] = t
		}
		if t.Copy != nil && t.Copy.Collecting {
			t.log.lastDoubt = cp.Batch
		}
		a.claim(t)
	}
	a.cascades.stale = true
	return a
}

// Run applies events and serves Do until ctx ends or something fails. An error that wraps a
// target.StatementError with a table belongs in the next applier's Recover.
func (a *Applier) Run(ctx context.Context) error {
	timer := time.NewTimer(idleSave)
	defer timer.Stop()
	for {
		if err := a.serve(ctx); err != nil {
			return err
		}
		if len(a.events) > 0 {
			if err := a.consume(ctx, a.nextRequest()); err != nil {
				return err
			}
			continue
		}
		var alarm <-chan time.Time
		if !a.midway {
			wait := a.untilCommit(len(a.Queue.Blocks()) > 0)
			if wait <= 0 {
				if err := a.commit(ctx); err != nil {
					return err
				}
				continue
			}
			timer.Reset(wait)
			alarm = timer.C
		}
		select {
		case block := <-a.Queue.Blocks():
			a.take(block)
		case r := <-a.requests:
			a.waiting = append(a.waiting, r)
		case <-alarm:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (a *Applier) take(block change.Block) { a.events, a.blocks = a.Queue.Open(block), a.blocks+1 }

// untilCommit returns how long the open batch may still grow.
func (a *Applier) untilCommit(backlog bool) time.Duration {
	switch {
	case a.open.since.IsZero():
		return idleSave - time.Since(a.committedAt)
	case backlog:
		return max(a.rest-time.Since(a.committedAt), maxBatchAge-time.Since(a.open.since))
	}
	return a.rest - time.Since(a.committedAt)
}

// consume applies the events at hand, up to the first commit at or after stop.
func (a *Applier) consume(ctx context.Context, stop change.Order) error {
	defer a.advanced()
	for len(a.events) > 0 {
		e := &a.events[0]
		var err error
		switch e.Kind {
		case change.Commit:
			a.position, a.midway = e.Position, false
			if a.open.oldest.IsZero() && !a.open.since.IsZero() {
				a.open.oldest = e.Position.Time
			}
			if a.open.full {
				err = a.commit(ctx)
			}
		case change.SchemaChange:
			err = a.schemaChange(ctx, e.Schema, e.CommittedAt)
		default:
			err = a.rows(ctx, e)
		}
		if a.events = a.events[1:]; err != nil || e.Kind == change.Commit && e.Position.Order >= stop {
			return err
		}
	}
	a.events = nil
	return nil
}

func (a *Applier) advanced() {
	if a.open.since.IsZero() {
		a.open.shown = a.position
	}
	a.Observer.Advanced(a.open.shown, a.open.oldest)
}
