package verify

import (
	"context"
	"slices"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/clock"
)

// A sample reads the suspects on both sides. A pass is complete when the
// target's position has reached the source's end as of an earlier sample. A target value that stays
// the same through a pass, and is not the source's, is wrong, unless the row changed and changed
// back; several passes and many samples rule that out.
const (
	steadyPasses  = 3
	steadySamples = 24
	// Where samples are slow, a third of them will do after this long.
	steadyTime = 10 * time.Second
	// movingPasses is in how many passes a column must change to count as changing all the time.
	movingPasses = 3
	// lastPass ends the watch of a row that only the target keeps changing.
	lastPass = 4 * steadySamples
	// samplePause spreads the samples over more than a commit interval.
	samplePause = 40 * time.Millisecond
)

// A moment is how far a recheck has come.
type moment struct {
	pass, sample int
	time         time.Time
}

// A suspect is a key whose rows were seen to differ.
type suspect struct {
	key string
	// plain is a masked key as the source has it, once that is known.
	plain   row
	watches []watch
	seen    [2]sighting
	account account
	// steadySince is when the target last changed a value that is still in question.
	steadySince moment
	moves       int // the passes in which it did
	changing    bool
}

// A watch follows one column of a suspect, or in a keyless table the number of equal rows.
type watch struct {
	// now and before are hashes of the values in the last two samples, and 0 where there is no row.
	now, before [2]uint64
	changed     [2]bool
	cleared     bool
}

const watchBytes = 40

// recheck tells differences from changes in flight, and reports the former.
func (c *comparison) recheck(ctx context.Context, keys []string) error {
	suspects := c.newSuspects(keys)
	var mark change.Order
	var found []*suspect
	for now, sinceMark := (moment{}), 0; len(suspects) > 0; now.sample++ {
		now.time = time.Now()
		at, end, settled, err := c.sample(ctx, suspects)
		if err != nil {
			return err
		}
		if sinceMark++; now.sample == 0 {
			mark = end
		} else if at >= mark {
			now.pass, mark, sinceMark = now.pass+1, end, 0
		}
		suspects = slices.DeleteFunc(suspects, func(s *suspect) bool {
			switch s.learn(now); {
			case c.agree(s.account):
			case s.cleared():
				if s.changing {
					c.report.Changing++
				}
			case settled, s.steady(now), now.pass >= lastPass, c.state.Phase == change.Periodic:
				c.count(s)
				found = append(found, s)
			default:
				return false
			}
			return true
		})
		if len(suspects) == 0 {
			break
		}

		// Cheap samples go on while the target catches up; others wait for it.
		var stuck string
		if time.Since(now.time) < samplePause && sinceMark < steadySamples {
			err = clock.Sleep(ctx, samplePause)
		} else {
			stuck, err = c.await(ctx, mark)
		}
		if err != nil {
			return err
		}
		if stuck != "" {
			c.report.Unconfirmed += int64(len(suspects))
			c.report.Unverified = "rows differ, perhaps by changes that are yet to be applied: " + stuck
			found = append(found, suspects...)
			break
		}
	}
	return c.illustrate(ctx, found)
}

func (c *comparison) newSuspects(keys []string) []*suspect {
	watches := len(c.columns)
	if len(c.key) == 0 {
		watches = 1
	}
	// Shorter numbers are smaller, so this shows examples in a natural order.
	slices.Sort(keys)
	suspects := make([]*suspect, 0, len(keys))
	for _, key := range slices.Compact(keys) {
		suspects = append(suspects, &suspect{key: key, watches: make([]watch, watches)})
	}
	return suspects
}

// sample returns the target's position before the reads and the source's end after them. settled says
// that nothing was in flight.
func (c *comparison) sample(ctx context.Context, suspects []*suspect) (at, end change.Order, settled bool, err error) {
	if at, err = c.targetPosition(ctx); err != nil {
		return 0, 0, false, err
	}
	// The target can show a transaction before the source does.
	visible, err := c.from.awaitVisible(ctx, c.actual)
	if err != nil {
		return 0, 0, false, err
	}
	if err := onBothSides(ctx, func(ctx context.Context, on side) error { return c.observe(ctx, on, suspects) }); err != nil {
		return 0, 0, false, err
	}
	end, err = c.sourceEnd(ctx)
	return at, end, visible && at >= end, err
}

// learn takes in the latest sample.
func (s *suspect) learn(now moment) {
	first, moved := now.sample == 0, false
	for i := range s.watches {
		w := &s.watches[i]
		// A target that lags shows what the source showed before.
		w.cleared = w.cleared || w.now[onTarget] == w.now[onSource] || !first && w.now[onTarget] == w.before[onSource]
		if !first && !w.cleared {
			w.changed[onSource] = w.changed[onSource] || w.now[onSource] != w.before[onSource]
			if w.now[onTarget] != w.before[onTarget] {
				w.changed[onTarget], moved = true, true
			}
		}
		w.before = w.now
	}
	if moved && now.pass >= s.steadySince.pass {
		s.moves++
	}
	if first || moved {
		s.steadySince = now
	}
	if moved {
		s.steadySince.pass++ // the pass under way began before the change
	}
	if s.moves < movingPasses {
		return
	}
	for i := range s.watches {
		if w := &s.watches[i]; !w.cleared && w.changed[onSource] && w.changed[onTarget] {
			w.cleared, s.changing = true, true
		}
	}
}

func (s *suspect) cleared() bool {
	return !slices.ContainsFunc(s.watches, func(w watch) bool { return !w.cleared })
}

func (s *suspect) steady(now moment) bool {
	since := s.steadySince
	samples := now.sample - since.sample
	return now.pass-since.pass >= steadyPasses &&
		(samples >= steadySamples || samples >= steadySamples/3 && now.time.Sub(since.time) >= steadyTime)
}
