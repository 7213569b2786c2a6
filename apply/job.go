package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

// A Job is the target's side of one table's copy. Its methods, but for Load, serve one goroutine,
// which is not the applier's.
type Job struct {
	// State is the table's as of the job's start.
	State    change.TableState
	Progress change.Progress

	a       *Applier
	table   *table
	cancel  context.CancelCauseFunc
	started time.Time
	// final is the table as it will be, and shadow the one that takes the chunks. For a copy that Joins, they are one.
	final, shadow target.Table
	// rows counts those that this job has loaded.
	rows atomic.Int64
	// rejected counts the rows that went to the rejects.
	rejected int
	// leftAside names the table that has the kept rows which did not fit the new shape.
	leftAside string
	// limit is the last batch of collected changes that the job knows of.
	limit int64
	// doubtsAll says that the table must be read whole while the stream holds.
	doubtsAll bool
}

// ErrInTheWay says that the target has a table under a name that the daemon needs.
var ErrInTheWay = errors.New("is in the way, and Plumline did not make it; rename or drop it, or hand it over with `adopt: true`")

// current reports, on the applier's goroutine, whether the job's copy is still the table's.
func (j *Job) current() bool { return j.table.job == j }

// Start begins a table's copy, or resumes the one that it has. It returns nil if the table needs
// none or cannot have one. cancel is called with ErrAbandoned if the copy is given up.
func (a *Applier) Start(ctx context.Context, id int64, cancel context.CancelCauseFunc) (j *Job, err error) {
	err = a.do(ctx, &request{table: id, work: func(ctx context.Context, h Hold) (err error) {
		j, err = h.start(ctx, id, cancel)
		return err
	}})
	return j, err
}

func (h Hold) start(ctx context.Context, id int64, cancel context.CancelCauseFunc) (*Job, error) {
	a := h.a
	t := a.byID[id]
	if t == nil || t.Copy == nil && t.Phase != change.Periodic && (!t.AwaitsCopy() || !t.Observed) {
		return nil, nil
	}
	j := &Job{a: a, table: t, cancel: cancel, started: time.Now()}
	if t.Copy != nil {
		var err error
		if j.Progress, err = a.finalProgress(ctx, t.Copy); err != nil {
			return nil, h.fail(err)
		}
		j.adopt(t.Copy)
	} else {
		err := a.Conn.Attempt(ctx, func() error { return j.begin(ctx) })
		if err != nil && interrupted(ctx, err) {
			return nil, h.fail(err)
		} else if err != nil {
			t.Automatic = false
			a.stop(t, change.Failed, target.Cause(err)+"; then run plumline resync")
			return nil, nil
		}
		t.Copy = j.State.Copy
		a.claim(t)
		if a.save(t); t.Phase != change.Periodic {
			a.setPhase(t, change.Copying, t.Reason)
		}
	}
	t.job, j.State = j, t.TableState
	return j, nil
}

func (j *Job) adopt(c *change.Copy) {
	j.State.Copy = c
	j.final = target.Table{Destination: c.Destination, Source: j.table.Definition}
	if j.shadow = j.final; c.Joins {
		return
	}
	shadow := *c.Destination
	shadow.Table = j.a.workName(c, "")
	if !renames(c) {
		shadow.Schema, shadow.Adopted, shadow.Layout, shadow.Columns = "plumline", false, schema.Layout{}, slices.Clone(shadow.Columns)
		for i := range shadow.Columns {
			shadow.Columns[i].Stored = ""
		}
		shadow.Shaping = plainShaping(j.final)
	}
	j.shadow = target.Table{Destination: &shadow, Source: j.table.Definition}
}

// plainShaping is that of a shadow which has all of the source's rows, with the stamps that its table needs first.
func plainShaping(t target.Table) schema.Shaping {
	s := schema.Shaping{OnDelete: t.Shaping.OnDelete}
	if t.Stamped() {
		s.Added = []schema.AddedColumn{
			{Name: "_plumline_time", Type: "timestamptz", Role: schema.RoleCommitTime},
			{Name: "_plumline_by", Type: "text", Role: schema.RoleOperation},
		}
	}
	if s.OnDelete == schema.Mark {
		s.Added = append(s.Added, schema.AddedColumn{Name: "_plumline_deleted", Type: "timestamptz", Role: schema.RoleDeletedAt})
	}
	return s
}

// renames reports whether the shadow itself becomes the table, as it does in a plain first load.
func renames(c *change.Copy) bool {
	return c.First && !c.Destination.Adopted && !c.Destination.Shared() && c.Destination.Layout.PartitionBy == ""
}

// begin works out the table's destination, and makes its shadow.
func (j *Job) begin(ctx context.Context) error {
	a, t := j.a, j.table
	if d := t.Destination; d != nil {
		if exists, err := a.Conn.Exists(ctx, d.Schema, d.Table); err != nil {
			return err
		} else if !exists {
			t.Destination = nil
		}
	}
	d, err := a.plan(ctx, t, t.Definition, nil)
	if err != nil {
		return err
	}
	adopts := d.Adopted
	if t.Destination == nil {
		if adopts, err = a.isForeign(ctx, target.Table{Destination: d, Source: t.Definition}); err != nil {
			return err
		} else if adopts && !a.Config.For(t.Name).Adopt {
			return fmt.Errorf("table %s %w", d, ErrInTheWay)
		}
	}
	if adopts {
		if d, err = a.Conn.Adopt(ctx, target.Table{Destination: d, Source: t.Definition}); err != nil {
			return err
		}
	}
	if err := a.Conn.MakeSchema(ctx, d.Schema); err != nil {
		return err
	}
	c := &change.Copy{Number: a.number(), Destination: d, Began: time.Now(), First: t.Destination == nil}
	if c.First && d.Shared() && !d.Adopted {
		// To move a whole shadow into a table with an index would take several times as long as its load.
		if c.Joins, err = a.Conn.LacksRows(ctx, target.Table{Destination: d}); err != nil {
			return err
		}
	}
	if j.adopt(c); !c.Joins {
		a.Conn.Create(j.shadow)
	}
	return nil
}

// isForeign reports whether a table that is new to the target finds one of its name there that is
// not the daemon's to write.
func (a *Applier) isForeign(ctx context.Context, t target.Table) (bool, error) {
	if !t.Shared() {
		return a.Conn.Exists(ctx, t.Schema, t.Table)
	}
	ours, err := a.Conn.JoinShared(ctx, t)
	return !ours, err
}

// CheckWay makes sure that a new pipeline's tables can be made.
func (h Hold) CheckWay(ctx context.Context) error {
	a, checked := h.a, map[string]bool{}
	// Once there are tables to keep fresh, one that cannot be made fails alone.
	for _, t := range a.tables {
		if t.Destination != nil {
			return nil
		}
	}
	for _, t := range a.tables {
		if t.Copy != nil || t.Phase == change.Tracked {
			continue
		}
		n := a.place(t)
		if !checked[n.Database] {
			checked[n.Database] = true
			a.Conn.Begin()
			a.Conn.Queue(target.LockSchemas)
			if err := a.Conn.MakeSchema(ctx, n.Database); err != nil {
				return err
			}
		}
		rules := a.Config.For(t.Name)
		if exists, err := a.Conn.Exists(ctx, n.Database, n.Table); err != nil {
			return err
		} else if exists && !rules.Adopt && rules.OriginColumn == "" {
			return fmt.Errorf("target table %s %w", n, ErrInTheWay)
		}
	}
	a.begin()
	return nil
}

// step commits work as a step of the copy, on a connection of the pool.
func (j *Job) step(ctx context.Context, work func(*target.Conn) (change.Step, error)) error {
	return j.a.Pool.With(ctx, func(c *target.Conn) error {
		c.Begin()
		step, err := work(c)
		if err != nil {
			return err
		}
		if err := j.a.Ledger.CommitStep(ctx, c, j.State.Copy.Number, step); err != nil {
			return err
		}
		j.Progress.Add(step)
		return nil
	})
}

// Do is Applier.Do for the job's own work. It fails with ErrAbandoned if the copy was given up.
func (j *Job) Do(ctx context.Context, at change.Order, work Work) error {
	return j.a.do(ctx, &request{at: at, table: j.State.ID, job: j, work: work})
}
