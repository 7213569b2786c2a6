package target

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/plumline/plumline/internal/clock"
)

// Attempt runs work within the open transaction, and undoes it alone if it fails.
func (c *Conn) Attempt(ctx context.Context, work func() error) error {
	c.Begin()
	if err := c.Exec(ctx, "SAVEPOINT attempt"); err != nil {
		return err
	}
	stages, externals, plan := maps.Clone(c.stages), maps.Clone(c.externals), c.plan
	err := work()
	if err == nil {
		if err = c.Sync(ctx); err == nil {
			c.Queue("RELEASE attempt")
			return nil
		}
	}
	if errors.Is(err, errLost) || ctx.Err() != nil {
		return err
	}
	var failed *StatementError
	if drained := c.Sync(ctx); drained != nil && !errors.As(drained, &failed) {
		return drained
	}
	c.stages, c.externals, c.plan = stages, externals, plan
	if undo := c.Exec(ctx, "ROLLBACK TO attempt; RELEASE attempt"); undo != nil {
		return undo
	}
	return err
}

// Forever is the patience of work that has no other way to go.
const Forever = time.Duration(1<<63 - 1)

// Politely is Attempt for work that needs exclusive locks. A waiting lock queues all new readers
// behind it, so each wait is brief, and shorter than the server's deadlock timeout. The work is
// tried again after a pause until patience runs out.
func (c *Conn) Politely(ctx context.Context, patience time.Duration, work func() error) error {
	start := time.Now()
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := c.Attempt(ctx, func() error {
			c.Queue("SET LOCAL lock_timeout = '200ms'")
			if err := work(); err != nil {
				return err
			}
			c.Queue("SET LOCAL lock_timeout = 0")
			return nil
		})
		if Classify(err) != LockTimeout || time.Since(start) > patience {
			return err
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
