package plumline

import (
	"context"
	"slices"
	"time"

	"github.com/plumline/plumline/binlog"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// A feed gives the applier its events: a stream of the source's log, or a still.
type feed interface {
	Run(context.Context, *change.Queue) error
	// Discover is Observe for all tables.
	Discover(context.Context) error
	// Observe announces the named tables, and any schema change so far that the log would not show.
	Observe(context.Context, ...schema.Name) error
	Head() binlog.Head
	Close()
}

// A still stands in for a log that is not followed: one read view, in which nothing changes.
type still struct {
	s  *session
	cp *change.Checkpoint
	// tables returns the plain definitions of all that are tracked.
	tables func(context.Context) ([]*schema.Table, error)
	close  func()
}

func (*still) Run(context.Context, *change.Queue) error { return nil }
func (*still) Head() binlog.Head                        { return binlog.Head{Time: time.Now(), Idle: true} }
func (f *still) Close()                                 { f.close() }

func (f *still) Discover(ctx context.Context) error {
	var known []schema.Name
	for _, t := range f.cp.Tables {
		if t.Phase != change.Dropped {
			known = append(known, t.Name)
		}
	}
	return f.emit(ctx, known, true)
}

func (f *still) Observe(ctx context.Context, names ...schema.Name) error {
	if len(names) == 0 {
		return nil
	}
	return f.emit(ctx, names, false)
}

// emit announces the definitions of the named tables, and with all of the others too.
func (f *still) emit(ctx context.Context, names []schema.Name, all bool) error {
	tables, err := f.tables(ctx)
	if err != nil {
		return err
	}
	found := map[schema.Name]*schema.Table{}
	for _, t := range tables {
		if found[t.Name] = t; all {
			names = append(names, t.Name)
		}
	}
	slices.SortFunc(names, schema.Name.Compare)
	var events []change.Event
	for _, n := range slices.Compact(names) {
		step := &change.Schema{Op: change.Observe, Name: n, Table: found[n]}
		f.s.shaper.Step(step)
		events = append(events, change.Event{Kind: change.SchemaChange, Schema: step})
	}
	return f.s.queue.Put(ctx, append(events, change.Event{Kind: change.Commit, Position: f.cp.Position}))
}

// definitions returns those of the tables that the source had at a checkpoint. A nil one is unknown.
func definitions(cp *change.Checkpoint) map[schema.Name]*schema.Table {
	tables := map[schema.Name]*schema.Table{}
	for _, t := range cp.Tables {
		if t.Phase != change.Dropped {
			tables[t.Name] = t.Definition
		}
	}
	return tables
}
