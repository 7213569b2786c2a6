package plumline

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/internal/clock"
	"github.com/plumline/plumline/internal/config"
)

// A throttle holds all copies together to the configured rates. A nil limiter is no limit.
type throttle struct{ rows, bytes *rate.Limiter }

func newThrottle(settings config.Snapshot) *throttle {
	limiter := func(perSecond int64) *rate.Limiter {
		if perSecond == 0 {
			return nil
		}
		return rate.NewLimiter(rate.Limit(perSecond), int(max(1, perSecond/10)))
	}
	return &throttle{limiter(int64(settings.RowsPerSecond)), limiter(int64(settings.BytesPerSecond))}
}

func (t *throttle) wait(ctx context.Context, rows, bytes int64) error {
	for limiter, n := range map[*rate.Limiter]int{t.rows: int(rows), t.bytes: int(bytes)} {
		for ; limiter != nil && n > 0; n -= limiter.Burst() {
			if err := limiter.WaitN(ctx, min(n, limiter.Burst())); err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitCalm holds a copy back for as long as the source is overloaded.
func (s *session) awaitCalm(ctx context.Context, job *apply.Job) error {
	limit := int64(s.config.Snapshot.MaxThreadsRunning)
	if limit == 0 {
		return nil
	}
	defer s.board.waits(job, "")
	for {
		running, err := s.from.busy(ctx)
		if err != nil || running <= limit {
			return err
		}
		s.board.waits(job, fmt.Sprintf("waiting while the source is overloaded: it runs %d threads, and snapshot.max_threads_running is %d", running, limit))
		if err := clock.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}
