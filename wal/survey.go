package wal

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/clock"
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
)

// A survey is what the catalog showed. It holds from end on, as far as no Relation message says otherwise.
type survey struct {
	began  time.Time
	end    change.Order
	tables []*schema.Table
	// asked are announced even if they have not changed.
	asked []schema.Name
	// whole delivers, once the steps are in the queue, whether no table had to be left out.
	whole chan bool
}

// Observe brings all definitions up to date, and puts Observe steps for the named tables in the
// stream. It returns once all steps are in the queue, which needs Run to reach the present.
func (s *Stream) Observe(ctx context.Context, names ...schema.Name) error {
	for {
		v, err := s.survey(ctx, names, func([]*schema.Table) bool { return true })
		if err != nil {
			return err
		}
		select {
		case whole := <-v.whole:
			if whole {
				return nil
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// survey reads the catalog and, if the result is of use, hands it to the decoder.
func (s *Stream) survey(ctx context.Context, asked []schema.Name, useful func([]*schema.Table) bool) (v *survey, err error) {
	s.surveying.Lock()
	defer s.surveying.Unlock()
	err = s.With(ctx, func(c *pgsource.Conn) error {
		began := time.Now()
		tables, err := s.Publisher.Survey(ctx, c)
		if tables = slices.DeleteFunc(tables, func(t *schema.Table) bool { return !s.Tracked(t.Name) }); err != nil || !useful(tables) {
			return err
		}
		end, err := c.End(ctx)
		v = &survey{began, end.Order, tables, asked, make(chan bool, 1)}
		return err
	})
	if v == nil || err != nil {
		return nil, err
	}
	select {
	case s.surveys <- v:
		return v, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

const (
	// surveyShare is the part of the time that surveys may take: one in so many.
	surveyShare = 20
	// idleSurvey is the time between surveys while the source writes nothing.
	idleSurvey = 10 * time.Second
)

// watch surveys for as long as the stream runs. It keeps the publications right also while the stream
// is behind or held, when no new survey would be taken in.
func (s *Stream) watch(ctx context.Context) error {
	var (
		last  *survey
		taken = true
		seen  change.Order
		at    time.Time
	)
	for rest := time.Duration(0); ; {
		if err := clock.Sleep(ctx, rest); err != nil {
			return err
		}
		if !taken && len(last.whole) > 0 {
			if taken, seen = true, 0; !<-last.whole {
				last = nil
			}
		}
		if end := s.end.Load(); end != nil {
			if end.Order == seen && time.Since(at) < idleSurvey {
				rest = time.Second
				continue
			}
			seen = end.Order
		}
		at = time.Now()
		v, err := s.survey(ctx, nil, func(tables []*schema.Table) bool {
			return taken && (last == nil || !reflect.DeepEqual(tables, last.tables))
		})
		if err != nil {
			return err
		} else if v != nil {
			last, taken = v, false
		}
		rest = min(max(time.Second, surveyShare*time.Since(at)), idleSurvey)
	}
}

// serveSurveys takes in those that are due.
func (d *decoder) serveSurveys(ctx context.Context) error {
	for len(d.waiting) > 0 && d.open.xid == 0 && d.waiting[0].end <= d.at.Order {
		v := d.waiting[0]
		d.waiting = d.waiting[1:]
		whole, err := d.takeIn(ctx, v)
		if d.commit(); err == nil {
			err = d.flush(ctx)
		}
		if err != nil {
			return err
		}
		v.whole <- whole
	}
	return nil
}

func (d *decoder) takeIn(ctx context.Context, v *survey) (whole bool, err error) {
	if err := d.announceAll(ctx, d.moves(v)); err != nil {
		return false, err
	}
	asked := maps.Clone(d.unknown)
	for _, name := range v.asked {
		asked[name] = true
	}
	whole = true
	for _, now := range v.tables {
		steps := []change.Schema{{Op: change.Observe, Name: now.Name, Table: now}}
		switch t := d.tables[now.Postgres.OID]; {
		case t == nil:
		case t.changed.After(v.began):
			steps, whole = nil, false
		case same(t.plain(), now):
			if !asked[now.Name] {
				steps = nil
			}
		case !d.Wanted(now.Name) || t.shaped.Postgres.Ahead:
			steps[0].ColumnRenames = renames(t.plain(), now)
		default:
			if steps, err = d.differences(ctx, t.plain(), now); err != nil {
				return false, err
			}
		}
		if delete(asked, now.Name); steps != nil {
			if err := d.announceAll(ctx, steps); err != nil {
				return false, err
			}
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(asked), schema.Name.Compare) {
		if err := d.announce(ctx, change.Schema{Op: change.Observe, Name: name}); err != nil {
			return false, err
		}
	}
	return whole, nil
}

// moves returns the steps for the tables that are gone, or have another name.
func (d *decoder) moves(v *survey) (steps []change.Schema) {
	names := map[uint32]schema.Name{}
	for _, t := range v.tables {
		names[t.Postgres.OID] = t.Name
	}
	rename := change.Schema{Op: change.Rename}
	for _, oid := range slices.Sorted(maps.Keys(d.tables)) {
		t := d.tables[oid]
		if name, exists := names[oid]; !exists {
			d.forget(t)
			steps = append(steps, change.Schema{Op: change.Drop, Name: t.shaped.Name})
		} else if name != t.shaped.Name {
			moved := clone(t.plain())
			moved.Name = name
			rename.Renames = append(rename.Renames, change.Renamed{From: t.shaped.Name, To: name, Table: moved})
		}
	}
	if rename.Renames != nil {
		steps = append(steps, rename)
	}
	return steps
}

func (d *decoder) differences(ctx context.Context, old, now *schema.Table) (steps []change.Schema, err error) {
	var reason string
	err = d.With(ctx, func(c *pgsource.Conn) (err error) {
		steps, reason, err = compare(ctx, c, old, now)
		return err
	})
	if reason != "" {
		steps = []change.Schema{
			{Op: change.Recopy, Name: now.Name, Table: now, ColumnRenames: renames(old, now), Reason: reason},
			{Op: change.Observe, Name: now.Name, Table: now},
		}
	}
	return steps, err
}

func (d *decoder) announceAll(ctx context.Context, steps []change.Schema) error {
	for _, step := range steps {
		if err := d.announce(ctx, step); err != nil {
			return err
		}
	}
	return nil
}
