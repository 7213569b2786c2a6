package plumline

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/plumline/plumline/binlog"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// A feed gives the applier its events: a binlog.Stream, or a still.
type feed interface {
	Run(context.Context, *change.Queue) error
	Discover(ctx context.Context, databases ...string) error
	Observe(context.Context, ...schema.Name) error
	Head() binlog.Head
	Close()
}

// A still stands in for the binlog of a source that has none: one read view, in which nothing changes.
type still struct {
	s  *session
	cp *change.Checkpoint

	mu   sync.Mutex
	view *source.Conn
}

func openStill(ctx context.Context, s *session, cp *change.Checkpoint) (*still, error) {
	view, err := s.from.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := view.Exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"); err != nil {
		view.Close()
		return nil, err
	}
	return &still{s: s, cp: cp, view: view}, nil
}

func (*still) Run(context.Context, *change.Queue) error { return nil }

func (*still) Head() binlog.Head { return binlog.Head{Time: time.Now(), Idle: true} }

func (f *still) Close() { f.view.Close() }

// with lends the view to one reader at a time.
func (f *still) with(work func(*source.Conn) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return work(f.view)
}

func (f *still) Discover(ctx context.Context, databases ...string) error {
	var known []schema.Name
	for _, t := range f.cp.Tables {
		if t.Phase != change.Dropped {
			known = append(known, t.Name)
		}
	}
	return f.emit(ctx, known, databases)
}

func (f *still) Observe(ctx context.Context, names ...schema.Name) error {
	return f.emit(ctx, names, nil)
}

// emit announces the definitions of the named tables, and of all in the whole databases.
func (f *still) emit(ctx context.Context, names []schema.Name, whole []string) error {
	found, databases := map[schema.Name]*schema.Table{}, slices.Clone(whole)
	for _, n := range names {
		databases = append(databases, n.Database)
	}
	slices.Sort(databases)
	err := f.s.sources.with(ctx, func(c *source.Conn) error {
		for _, database := range slices.Compact(databases) {
			tables, err := c.Tables(ctx, database)
			if err != nil {
				return err
			}
			for _, t := range tables {
				if found[t.Name] = t; slices.Contains(whole, database) {
					names = append(names, t.Name)
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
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
