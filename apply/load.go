package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/target"
)

// NeedsRows reports whether the shadow has yet to be loaded.
func (j *Job) NeedsRows() bool { return !j.State.Copy.InPlace && !j.Progress.Loaded }

// Join gives a shared table the columns and indexes that the job's rows need, if they go straight into it.
func (j *Job) Join(ctx context.Context) error {
	if !j.State.Copy.Joins {
		return nil
	}
	return j.step(ctx, func(c *target.Conn) (change.Step, error) {
		c.Share(j.final)
		return change.Step{}, c.Politely(ctx, target.Forever, func() error {
			return reshape(ctx, c, j.a.reshaping(j.State.ID, j.final.Destination, j.final))
		})
	})
}

// A Loaded is what a load put into the shadow.
type Loaded struct {
	// Chunk is nil for a whole table.
	Chunk   *change.Chunk
	Rows    int64
	Altered []change.Alteration
}

// Load commits rows to the shadow, together with the record that loaded gives once they are read.
// It is safe for concurrent use.
func (j *Job) Load(ctx context.Context, size int64, rows target.Rows, loaded func() Loaded) error {
	return j.a.Pool.With(ctx, func(c *target.Conn) error {
		c.Begin()
		// A crash loses a chunk only together with its record, and the commit that publishes flushes all before it.
		c.Queue("SET LOCAL synchronous_commit = off; " + j.a.lockCopy(j.State.Copy, "_shared"))
		if err := c.Load(ctx, j.shadow, size, rows); err != nil {
			return err
		}
		if j.State.Copy.Joins {
			// With the lock in hand, a copy that was abandoned before must leave no rows among the live ones.
			if err := cmp.Or(c.Sync(ctx), context.Cause(ctx)); err != nil {
				return err
			}
		}
		l := loaded()
		j.a.Ledger.KeepOriginals(c, &j.State, l.Altered)
		step := change.Step{Chunk: l.Chunk, Rows: l.Rows}
		if l.Chunk == nil {
			step.Loaded, step.Merged = true, j.Progress.Merged
		}
		if err := j.a.Ledger.CommitStep(ctx, c, j.State.Copy.Number, step); err != nil {
			return err
		}
		j.rows.Add(l.Rows)
		return nil
	})
}

// SkipCollected says that the rows about to be loaded show all changes up to where the applier holds.
func (h Hold) SkipCollected(j *Job) error {
	if !j.current() {
		return ErrAbandoned
	}
	j.Progress.Merged = h.a.batch
	return nil
}

// Index builds the loaded shadow's key, and sees to its statistics.
func (j *Job) Index(ctx context.Context) error {
	if j.State.Copy.InPlace || j.Progress.Indexed {
		return nil
	}
	return j.step(ctx, func(c *target.Conn) (change.Step, error) {
		if !j.State.Copy.Joins {
			if err := c.BuildIndexes(ctx, j.shadow); err != nil {
				return change.Step{}, err
			}
		}
		c.Analyze(j.shadow)
		return change.Step{Loaded: true, Indexed: true}, j.checkKeys(ctx, c)
	})
}

// checkKeys looks for altered keys that collide, where no unique index would.
func (j *Job) checkKeys(ctx context.Context, c *target.Conn) error {
	if j.shadow.Key == nil || j.shadow.Unique() {
		return nil
	}
	altered, err := j.alteredAmong(ctx, c, j.shadow.Key)
	if altered != "" {
		c.Use(target.Freely)
		c.QueueRefusal(fmt.Sprintf("SELECT 1 FROM %s t WHERE %s GROUP BY %s HAVING count(*) > 1 LIMIT 1", j.shadow.Quoted(), j.shadow.Mine(), target.List(target.Pick(j.shadow.Names(), j.shadow.Key))),
			func([]string) error { return target.ErrDuplicate })
	}
	return err
}

// alteredAmong names one of the columns at places that has had a value altered, if any has.
func (j *Job) alteredAmong(ctx context.Context, c *target.Conn, places []int) (string, error) {
	altered, err := j.a.Ledger.AlteredColumns(ctx, c, j.State.ID)
	for _, place := range places {
		if name := j.final.Source.Columns[place].Name; slices.Contains(altered, name) {
			return name, err
		}
	}
	return "", err
}
