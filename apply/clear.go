package apply

import (
	"context"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/target"
)

// Clear forgets the chunks that an earlier job has loaded, for a table whose rows must all come from one view.
func (j *Job) Clear(ctx context.Context) error {
	if len(j.Progress.Chunks) == 0 {
		return nil
	}
	j.Progress = change.Progress{}
	return j.step(ctx, func(c *target.Conn) (change.Step, error) {
		c.Queue(j.a.lockCopy(j.State.Copy, "_shared"))
		if j.State.Copy.Joins {
			c.ShareRows(j.final)
			c.Use(target.Freely)
			c.Queuef("DELETE FROM %s t WHERE %s", j.final.Quoted(), j.final.Mine())
		} else {
			c.Queue("TRUNCATE " + j.shadow.Quoted())
		}
		j.a.Ledger.ForgetCopy(c, j.State.Copy.Number)
		return change.Step{}, nil
	})
}
