package plumline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/load"
)

// ErrLoads is what Run and the controls of a running pipeline return if the settings have one-time loads.
var ErrLoads = errors.New("the settings ask for one-time loads, by `loads` or by a MySQL target, and those follow no source; " +
	"run plumline snapshot, or replicate to PostgreSQL or Greenplum without `loads`")

// A loadBoard holds what the status shows of one-time loads.
type loadBoard struct {
	mu    sync.Mutex
	shown Status
	jobs  []*load.Job
}

func (b *loadBoard) update(change func(*Status)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.shown)
}

func (b *loadBoard) status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.shown
	s.State = cmp.Or(s.State, status.Starting)
	s.Sources, s.Tables, s.Events = append([]status.Source{}, s.Sources...), []status.Table{}, []status.Event{}
	for _, j := range b.jobs {
		s.Loads = append(s.Loads, j.Status())
	}
	return s
}

// checkLoadURLs reads the addresses that loads will use.
func checkLoadURLs(cfg *Config) error {
	_, err := loadTargetOpener(cfg)
	for _, own := range cfg.PerSource() {
		_, sourceErr := loadSourceOpener(&own)
		err = errors.Join(own.Blame(sourceErr), err)
	}
	return err
}

func loadTargetOpener(cfg *Config) (func(ctx context.Context, pipeline string) (load.Target, error), error) {
	if !cfg.MySQLTarget() {
		a, err := target.ParseURL(cfg.Target, cfg.TargetPassword)
		return func(ctx context.Context, pipeline string) (load.Target, error) {
			return load.OpenPostgres(ctx, a, pipeline, cfg.Gpfdist)
		}, err
	}
	a, err := source.ParseTargetURL(cfg.Target)
	if cfg.TargetPassword != "" {
		a = a.WithPassword(cfg.TargetPassword)
	}
	return func(ctx context.Context, _ string) (load.Target, error) { return load.OpenMySQL(ctx, a) }, err
}

// PlanLoads finds what would stop the one-time loads before their first row, and writes nothing.
// Status then lists their tables, with estimated sizes.
func (p *Pipeline) PlanLoads(ctx context.Context) error {
	if p.lanes != nil {
		return errors.New("the settings have no loads")
	}
	return p.withLoads(ctx, (*load.Loader).Check)
}

func (p *Pipeline) runLoads(ctx context.Context) error {
	return p.withLoads(ctx, func(l *load.Loader, ctx context.Context, j *load.Job) error {
		err := l.Run(ctx, j)
		s := j.Status()
		if err == nil && s.Rounded > 0 {
			p.log.Warn("values were rounded to fit their columns; widen the columns to keep all digits", "table", s.Target, "values", s.Rounded)
		}
		if err == nil && s.RowsRejected > 0 {
			p.log.Warn("rows were rejected", "table", s.Target, "rows", s.RowsRejected)
		}
		return err
	})
}

// withLoads resolves all inputs, so that a mistake in any stops the loads before anything is written,
// and then does work on each job. The first failure ends it; the tables that are done stay done.
func (p *Pipeline) withLoads(ctx context.Context, work func(*load.Loader, context.Context, *load.Job) error) (err error) {
	board := &p.loads
	board.update(func(s *Status) { *s, board.jobs = Status{StartedAt: time.Now()}, nil })
	defer board.update(func(s *Status) {
		if s.State = status.Stopped; err != nil {
			s.LastError, s.LastErrorAt = err.Error(), time.Now()
		}
	})
	plan, err := p.planLoads(ctx)
	if err != nil {
		return err
	}
	defer plan.close()
	board.update(func(s *Status) {
		s.Pipeline, s.State, s.Target, board.jobs = plan.name, status.Snapshot, plan.target.Status(), slices.Concat(plan.jobs...)
		for _, from := range plan.sources {
			s.Sources = append(s.Sources, from.describe())
		}
	})
	loader := load.New(&p.config, plan.target, newThrottle(p.config.Snapshot).wait)
	for _, jobs := range plan.jobs {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(p.config.Snapshot.Readers)
		for _, j := range jobs {
			group.Go(func() error {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				return work(loader, ctx, j)
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		plan.rest()
	}
	return nil
}
