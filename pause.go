package plumline

import (
	"context"
	"sync"
	"time"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/internal/clock"
)

// A pause is the wish that the target's live tables hold still. It outlasts sessions.
type pause struct {
	mu     sync.Mutex
	wanted bool
	// until is zero for a pause without an end.
	until time.Time
	// held says that nothing is being applied.
	held bool
}

// pausePoll is how soon a change of a pause takes effect.
const pausePoll = 50 * time.Millisecond

func (p *pause) set(wanted bool, d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wanted, p.until = wanted, (time.Time{}); d > 0 {
		p.until = time.Now().Add(d)
	}
}

// hold reports whether the pause is wanted. With atRest, the caller applies nothing while it is.
func (p *pause) hold(atRest bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wanted = p.wanted && (p.until.IsZero() || time.Now().Before(p.until))
	p.held = p.wanted && (p.held || atRest)
	return p.wanted
}

func (p *pause) state() (until time.Time, held bool) {
	p.hold(false)
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.until, p.held
}

// sitOut returns once no pause is wanted.
func (p *pause) sitOut(ctx context.Context) error {
	for p.hold(true) {
		if err := clock.Sleep(ctx, pausePoll); err != nil {
			return err
		}
	}
	return nil
}

// begin returns once the target holds.
func (p *pause) begin(ctx context.Context, d time.Duration) error {
	p.set(true, d)
	for p.hold(false) {
		if _, held := p.state(); held {
			break
		}
		if err := clock.Sleep(ctx, pausePoll); err != nil {
			return err
		}
	}
	return nil
}

func (p *pause) end() {
	p.set(false, 0)
	p.hold(false)
}

func (s *session) obeyPause(ctx context.Context) error {
	return every(ctx, 2*pausePoll, func(ctx context.Context) error {
		if !s.pause.hold(false) {
			return nil
		}
		return s.applier.Do(ctx, 0, func(ctx context.Context, _ apply.Hold) error { return s.pause.sitOut(ctx) })
	})
}
