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
	Discover(ctx context.Context, database string) error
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

func (f *still) Discover(ctx context.Context, database string) error {
	var known []schema.Name
	for _, t := range f.cp.Tables {
		if t.Phase != change.Dropped {
			known = append(known, t.Name)
		}
	}
	return f.emit(ctx, known, true)
}

func (f *still) Observe(ctx context.Context, names ...schema.Name) error {
	return f.emit(ctx, names, false)
}

// emit announces the definitions of the named tables, and with all of the others too.
func (f *still) emit(ctx context.Context, names []schema.Name, all bool) error {
	found := map[schema.Name]*schema.Table{}
	err := f.s.sources.with(ctx, func(c *source.Conn) error {
		tables, err := c.Tables(ctx, f.s.source.Database)
		for _, t := range tables {
			if found[t.Name] = f.s.config.Shape(t); all {
				names = append(names, t.Name)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	slices.SortFunc(names, schema.Name.Compare)
	var events []change.Event
	for _, n := range slices.Compact(names) {
		events = append(events, change.Event{Kind: change.SchemaChange, Schema: &change.Schema{Op: change.Observe, Name: n, Table: found[n]}})
	}
	return f.s.queue.Put(ctx, append(events, change.Event{Kind: change.Commit, Position: f.cp.Position}))
}
