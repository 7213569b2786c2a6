package plumline

import (
	"fmt"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/source"
)

// refusal returns the phase and reason of a table that may not be copied unasked, or else Pending.
func refusal(t *change.TableState, size source.Size, limits config.Recopy) (change.Phase, string) {
	if !t.Automatic || t.Copy != nil {
		return change.Pending, ""
	}
	const remedy = "run plumline resync %s when the source can bear it, or raise %s"
	if recent := len(t.RecentCopies()); recent >= limits.PerDay {
		return change.Failed, fmt.Sprintf("%s; it was copied %d times in the last day, so "+remedy, t.Reason, recent, t.Name, "recopy.per_day")
	}
	if config.Bytes(size.Bytes) > limits.AutoLimit {
		return change.Stale, fmt.Sprintf("%s; it holds %s, so "+remedy, t.Reason, config.Bytes(size.Bytes), t.Name, "recopy.auto_limit")
	}
	return change.Pending, ""
}

// brakes space out a table's attempts.
type brakes struct{ tables map[int64]*rest }

type rest struct {
	// retry is when a failed job may run again, and recopy when an automatic copy may begin.
	retry, recopy time.Time
	failures      int
	took          time.Duration
}

// isNew reports whether some table is due for the first time since its last job.
func (b *brakes) isNew(due []*change.TableState) bool {
	found := false
	if b.tables == nil {
		b.tables = map[int64]*rest{}
	}
	for _, t := range due {
		if b.tables[t.ID] == nil {
			b.tables[t.ID], found = &rest{}, true
		}
	}
	return found
}

func (b *brakes) resting(t *change.TableState) bool {
	r := b.tables[t.ID]
	return r != nil && (t.Copy != nil && time.Now().Before(r.retry) || t.Copy == nil && t.Automatic && time.Now().Before(r.recopy))
}

// took returns how long a table's last job ran.
func (b *brakes) took(t *change.TableState) time.Duration {
	if r := b.tables[t.ID]; r != nil {
		return r.took
	}
	return 0
}

// ended notes a job's end. The rest after an automatic copy grows with their number and their cost.
func (b *brakes) ended(t *change.TableState, took time.Duration, failed bool) {
	r := &rest{took: took}
	if before := b.tables[t.ID]; failed && before != nil {
		r.failures = before.failures
	}
	if failed {
		r.failures++
		r.retry = time.Now().Add(max(4*took, time.Second<<min(r.failures-1, 5)))
	}
	if t.Automatic {
		r.recopy = time.Now().Add(min(time.Hour, took<<min(len(t.RecentCopies()), 2)))
	}
	if b.tables == nil {
		b.tables = map[int64]*rest{}
	}
	b.tables[t.ID] = r
}
