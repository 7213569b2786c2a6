package verify

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/clock"
	"github.com/plumline/plumline/internal/target"
)

const (
	positionPoll = 25 * time.Millisecond
	// absenceGrace covers a daemon that is just reconnecting.
	absenceGrace = 500 * time.Millisecond
)

// A follower remembers for all tables how the target's position has moved, so that a stopped
// daemon is waited for once.
type follower struct {
	mutex sync.Mutex
	last  change.Order
	// behindSince is when the target was first found wanting at the last position.
	behindSince time.Time
	copyWait    time.Duration
}

// targetPosition returns 0 if the position is not one of this source server.
func (r *run) targetPosition(ctx context.Context) (change.Order, error) {
	var at change.Position
	err := r.targets.with(ctx, func(c *target.Conn) error {
		row, err := c.Row(ctx, "SELECT coalesce(position, '{}') FROM plumline.pipelines WHERE name = "+target.Literal(r.Pipeline))
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(row[0]), &at)
	})
	return r.from.order(at), err
}

// unreachable stands for the end of a source without a binlog.
const unreachable = ^change.Order(0)

func (r *run) sourceEnd(ctx context.Context) (change.Order, error) {
	if !r.from.logs() {
		return unreachable, nil
	}
	return r.from.end(ctx)
}

func (r *run) daemonRuns(ctx context.Context) (running bool, err error) {
	err = r.targets.with(ctx, func(c *target.Conn) error {
		rows, err := c.Query(ctx, `SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
			AND application_name = `+target.Literal(target.Application(r.Pipeline)))
		running = len(rows) > 0
		return err
	})
	return running, err
}

// whyStuck says why it is of no use to wait for a target that is behind, or is empty.
func (r *run) whyStuck(ctx context.Context, at change.Order) (string, error) {
	if !r.from.logs() {
		return "the source has no binlog to tell whether it has changed since the load", nil
	}
	r.mutex.Lock()
	if at != r.last || r.behindSince.IsZero() {
		r.last, r.behindSince = at, time.Now()
	}
	still := time.Since(r.behindSince)
	r.mutex.Unlock()
	if still < absenceGrace {
		return "", nil
	}
	running, err := r.daemonRuns(ctx)
	switch {
	case err != nil || running && still < r.patience:
		return "", err
	case at == 0:
		return "the target's position is not one of this source server", nil
	case running:
		return fmt.Sprintf("the target is behind the source and has not moved for %s; see `plumline status`", r.patience), nil
	}
	return "no daemon is running and the source has moved on; start `plumline run` and verify again", nil
}

// await returns once the target has reached the mark, or else why it will not.
func (r *run) await(ctx context.Context, mark change.Order) (stuck string, err error) {
	const announceAfter = 5 * time.Second
	announcement := time.AfterFunc(announceAfter, func() { r.Log.Info("waiting for the target to catch up") })
	defer announcement.Stop()
	for pause := positionPoll; ; pause = min(pause+pause/4, 10*positionPoll) {
		at, err := r.targetPosition(ctx)
		if err != nil || at >= mark {
			return "", err
		}
		if stuck, err := r.whyStuck(ctx, at); err != nil || stuck != "" {
			return stuck, err
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return "", err
		}
	}
}

// catchUp is await for the source's present end.
func (r *run) catchUp(ctx context.Context) (stuck string, err error) {
	end, err := r.sourceEnd(ctx)
	if err != nil {
		return "", err
	}
	return r.await(ctx, end)
}

// spendCopyWait reports whether the run has that much patience left for tables being copied.
func (r *run) spendCopyWait(d time.Duration) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.copyWait += d
	return r.copyWait <= r.patience
}
