package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// needsShape reports whether the table has yet to take its new shape, or the shadow's rows.
func (j *Job) needsShape() bool {
	c := j.State.Copy
	return !j.Progress.InPlace && (c.InPlace && c.Reshapes || !c.InPlace && !renames(c) && !c.Joins)
}

// Shape gives the table its new shape and the shadow's rows, in one transaction and apart from the
// stream. The job then goes on in the table itself.
func (j *Job) Shape(ctx context.Context) error {
	if !j.needsShape() || j.doubtsAll {
		return nil
	}
	return j.step(ctx, func(c *target.Conn) (change.Step, error) {
		if err := c.Exec(ctx, j.a.lockCopy(j.State.Copy, "_shared")); err != nil {
			return change.Step{}, err
		}
		return change.Step{InPlace: true}, errors.Join(j.shape(ctx, c, target.Forever), context.Cause(ctx))
	})
}

func (j *Job) shape(ctx context.Context, c *target.Conn, patience time.Duration) error {
	copied, shared := j.State.Copy, j.final.Shared()
	r := j.a.reshaping(j.State.ID, j.State.Destination, j.final)
	r.Defaults, r.Refill = copied.Defaults, !copied.InPlace
	c.Share(j.final)
	if copied.InPlace {
		return c.Politely(ctx, patience, func() error { return reshape(ctx, c, r) })
	}
	if copied.First {
		if r.Old = j.final.Destination; !j.final.Adopted && !shared {
			c.Create(j.final)
		}
	}
	err := c.Politely(ctx, patience, func() error {
		aside := j.a.asideOf(j.final.Destination, copied.Number)
		left, err := c.Refill(ctx, r, aside)
		if j.leftAside = ""; left {
			j.leftAside = aside.String()
		}
		if err != nil || shared || !copied.First && !r.Replaces() {
			return err
		}
		return c.Partition(ctx, j.final, j.shadow.Quoted())
	})
	if err != nil {
		return err
	}
	if err := j.reconcile(ctx, c); err != nil {
		return err
	}
	err = c.Politely(ctx, patience, func() error {
		if shared {
			if err := c.Partition(ctx, j.final, ""); err != nil {
				return err
			}
		}
		return c.BuildIndexes(ctx, j.final)
	})
	if err == nil {
		c.Analyze(j.final)
	}
	return err
}

// NeedsView reports whether publishing would read the source, which must then show exactly the
// position at which the applier holds.
func (h Hold) NeedsView(j *Job) bool {
	return j.doubtsAll || j.table.log.lastDoubt > j.Progress.Merged
}

// publishPatience is how long the stream waits for the locks of a publication.
const publishPatience = 5 * time.Second

// A JobError is the failure of one of several jobs.
type JobError struct {
	Job *Job
	error
}

func (e JobError) Unwrap() error { return e.error }

// Publish makes the jobs' tables live in one transaction. The applier must hold at or after the last
// moment at which their rows were read.
func (h Hold) Publish(ctx context.Context, read Reader, jobs ...*Job) error {
	a := h.a
	for _, j := range jobs {
		if !j.current() {
			return JobError{j, ErrAbandoned}
		}
	}
	// In this order, daemons that share tables lock them alike.
	jobs = slices.Clone(jobs)
	slices.SortStableFunc(jobs, func(x, y *Job) int { return targetName(x.final.Destination).Compare(targetName(y.final.Destination)) })
	a.Conn.Begin()
	for _, j := range jobs {
		if err := j.finish(ctx, read); err != nil {
			if undo := a.Conn.Rollback(ctx); undo != nil {
				return h.fail(undo)
			}
			return JobError{j, err}
		}
	}
	for _, j := range jobs {
		t := j.table
		if !t.Copy.InPlace {
			t.countCopy()
			t.Copies, t.RowsCopied = t.Copies+1, j.Progress.Rows+j.rows.Load()
			t.Rows, t.Analyzed, t.growth = t.RowsCopied, t.RowsCopied, 0
		}
		if j.rejected > 0 {
			a.tell(status.ErrorEvent, t, fmt.Sprintf("it lacks %d rows that the target rejected; they are in plumline.rejects", j.rejected))
		}
		if j.leftAside != "" {
			a.tell(status.ErrorEvent, t, "the deleted rows that it kept do not fit its new key or types; its former rows are in "+j.leftAside)
		}
		if !t.Copy.First {
			if t.Phase != change.Periodic {
				a.tell(status.CopyEvent, t, "live again")
			}
			if !t.Copy.InPlace {
				t.churn += t.Rows
			}
		}
		t.Destination, t.Copy, t.job, t.log = t.Copy.Destination, nil, nil, changeLog{}
		a.setPhase(t, change.Live, "")
		if why := t.Definition.Periodic(); why != "" {
			t.Phase, t.Reason, t.AsOf = change.Periodic, why, j.State.Copy.Began
		}
		if a.list(t); j.State.Copy.First {
			if err := a.succeedDropped(ctx, t); err != nil {
				return h.fail(err)
			}
		}
	}
	return nil
}

func (j *Job) finish(ctx context.Context, read Reader) error {
	c := j.a.Conn
	j.look()
	r := j.newReplay(c, read)
	err := errDoubtsAll
	if !j.doubtsAll {
		err = r.run(ctx)
	}
	if errors.Is(err, errDoubtsAll) {
		if j.State.Copy.InPlace {
			return diverged("changes reached it that the binlog does not show")
		}
		// A failed statement of the replay may still await its answer.
		if err = c.Sync(ctx); err == nil {
			err = r.reload(ctx)
		}
	}
	switch {
	case err != nil:
		return err
	case j.needsShape():
		err = j.shape(ctx, c, publishPatience)
	case renames(j.State.Copy):
		c.Move(j.shadow.Destination, j.final.Destination)
	}
	if err == nil {
		err = j.a.grant(ctx, j.table, j.final.Destination)
	}
	if err != nil {
		return err
	}
	c.TrimStages()
	return c.Sync(ctx)
}
