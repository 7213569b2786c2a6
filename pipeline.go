package plumline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
)

// Config is all that a pipeline can be told. Start from DefaultConfig.
type Config = config.Config

// Status describes a pipeline at one moment.
type Status = status.Status

// DefaultConfig returns the default settings, which lack only Source and Target.
func DefaultConfig() Config { return config.Default() }

// A Pipeline replicates its sources into one target. One call of Run, Snapshot or Repair may be
// under way at a time. The other methods are safe for concurrent use.
type Pipeline struct {
	config Config
	log    *slog.Logger
	// lanes has one for each source, or none if the settings ask for one-time loads.
	lanes []*lane
	loads loadBoard
}

// New checks the settings, and connects to nothing.
func New(cfg Config, log *slog.Logger) (*Pipeline, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if log == nil {
		log = slog.Default()
	}
	p := &Pipeline{config: cfg, log: log}
	if len(cfg.AllLoads()) > 0 {
		if err := checkLoadURLs(&cfg); err != nil {
			return nil, err
		}
		return p, nil
	}
	for _, own := range cfg.PerSource() {
		l, err := newLane(own, log)
		if err != nil {
			return nil, own.Blame(err)
		}
		p.lanes = append(p.lanes, l)
	}
	return p, nil
}

// each does work on all lanes side by side. The first error ends it for the others.
func (p *Pipeline) each(ctx context.Context, work func(context.Context, *lane) error) error {
	if p.lanes == nil {
		return ErrLoads
	}
	g, ctx := errgroup.WithContext(ctx)
	for _, l := range p.lanes {
		g.Go(func() error { return l.config.Blame(work(ctx, l)) })
	}
	return g.Wait()
}

// Run loads the tables and follows the sources until ctx ends, and then returns nil. It fails only
// on what is wrong at the start; later it tries again for as long as it takes. Of several sources,
// one that cannot be reached holds up no other.
func (p *Pipeline) Run(ctx context.Context) error {
	err := p.each(ctx, func(ctx context.Context, l *lane) error {
		return l.persist(ctx, &attempt{goal: follow, connected: len(p.lanes) > 1})
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Snapshot loads the tables, or resumes an unfinished load, or refreshes a finished one. Those of
// one source appear together, as of one commit. If the settings have one-time loads, it runs those instead.
func (p *Pipeline) Snapshot(ctx context.Context) error {
	if p.lanes == nil {
		return p.runLoads(ctx)
	}
	return p.each(ctx, func(ctx context.Context, l *lane) error {
		return l.persist(ctx, &attempt{goal: refresh, standby: func() error {
			return errors.New("a daemon is running pipeline " + l.name + " on this target; stop it, or use plumline resync")
		}})
	})
}

// Wait returns once the target shows all that the sources had committed when it was called. It
// fails at once if a table is stale or failed.
func (p *Pipeline) Wait(ctx context.Context) error {
	return p.each(ctx, func(ctx context.Context, l *lane) error { return l.await(ctx) })
}

// Pause holds the target at a commit boundary for so long, or with 0 until Resume. It returns once
// the target holds.
func (p *Pipeline) Pause(ctx context.Context, d time.Duration) error {
	err := p.each(ctx, func(ctx context.Context, l *lane) error { return l.pause.begin(ctx, d) })
	if err != nil {
		p.Resume()
	}
	return err
}

// Resume ends a pause.
func (p *Pipeline) Resume() {
	for _, l := range p.lanes {
		l.pause.end()
	}
}

// Resync has tables copied again, whatever their state. A name may leave out its source and its database.
func (p *Pipeline) Resync(ctx context.Context, tables ...string) error {
	chosen := map[*lane][]string{}
	for _, table := range tables {
		found := false
		for _, l := range p.lanes {
			own := strings.TrimPrefix(table, l.config.Qualified(""))
			if _, known := l.board.find(l.source.Database, own); known || len(p.lanes) == 1 {
				chosen[l], found = append(chosen[l], own), true
			}
		}
		if !found {
			return fmt.Errorf("%s: %w", table, ErrNoTable)
		}
	}
	return p.each(ctx, func(ctx context.Context, l *lane) error {
		if chosen[l] == nil {
			return nil
		}
		return l.resync(ctx, chosen[l])
	})
}

// Repair has tables of the named source, or of the only one, copied again: by the pipeline's daemon
// wherever that runs, or else by this call. It returns once they are live.
func (p *Pipeline) Repair(ctx context.Context, source string, tables ...schema.Name) error {
	for _, l := range p.lanes {
		if l.config.SourceName == source {
			return l.repair(ctx, tables)
		}
	}
	return errors.New("the pipeline has no source " + source)
}

// Status describes the pipeline as it is now.
func (p *Pipeline) Status() Status {
	if p.lanes == nil {
		return p.loads.status()
	}
	each := make([]Status, len(p.lanes))
	for i, l := range p.lanes {
		each[i] = l.status()
	}
	if len(p.config.Sources) == 0 {
		return each[0]
	}
	var names []string
	for _, s := range p.config.Sources {
		names = append(names, s.Name)
	}
	return status.Combine(p.config.Name, names, each)
}
