package plumline

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/plumline/plumline/checkpoint"
	"github.com/plumline/plumline/internal/clock"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// A lane replicates one source. It has a position, a lease and a local checkpoint of its own.
type lane struct {
	config   Config
	name     string
	source   address
	target   target.Address
	throttle *throttle
	log      *slog.Logger
	store    *checkpoint.Store
	board    *board
	pause    pause

	mu sync.Mutex
	// current is nil between sessions.
	current *session
}

func newLane(cfg Config, log *slog.Logger) (*lane, error) {
	if cfg.SourceName != "" {
		log = log.With("source", cfg.SourceName)
	}
	from, err := parseAddress(&cfg)
	if err != nil {
		return nil, err
	}
	to, err := target.ParseURL(cfg.Target, cfg.TargetPassword)
	if err != nil {
		return nil, err
	}
	l := &lane{config: cfg, name: cfg.PipelineName(from.pipeline), source: from, target: to, log: log}
	l.throttle = newThrottle(cfg.Snapshot)
	l.store = checkpoint.New(cfg.StateDir, l.name, to.String())
	l.board = newBoard(l.name, from.String(), to.String(), log)
	return l, nil
}

// A goal is what a run of sessions is for.
type goal uint8

const (
	// follow never ends by itself.
	follow goal = iota
	// complete ends once all tables are live.
	complete
	// refresh is complete, but first has all tables copied again if they are live already.
	refresh
)

// An attempt carries what one session leaves to the next.
type attempt struct {
	goal goal
	// Each of these says that some session got so far: it reached both servers, it began to stream,
	// it saw all tables.
	connected, started, discovered bool
	fault                          error
	// standby is called each second while another daemon has the lease. An error ends the wait.
	standby func() error
}

// errDone ends a session that has reached its goal.
var errDone = errors.New("done")

// A finalError is one that another session would meet again.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// patience is how many sessions in a row may fail before a run that has an end gives up.
const patience = 8

// persist runs sessions until one reaches the goal.
func (l *lane) persist(ctx context.Context, a *attempt) error {
	defer l.board.setState(status.Stopped)
	pauses := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: 5 * time.Second}
	for failures := 1; ; failures++ {
		start, before := time.Now(), l.board.position()
		err := l.runSession(ctx, a)
		if a.started && (time.Since(start) > 2*pauses.MaxInterval || l.board.position() != before) {
			failures = 1
			pauses.Reset()
		}
		switch {
		case errors.Is(err, errDone):
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !a.started && (!a.connected || !transient(err)), errors.As(err, new(finalError)), a.goal != follow && failures > patience:
			return err
		}
		a.fault = err
		l.board.failed(err)
		l.pause.hold(true) // the next session sits it out first, so a dead source need not keep others from pausing
		if err := clock.Sleep(ctx, pauses.NextBackOff()); err != nil {
			return err
		}
	}
}

func transient(err error) bool {
	return source.Transient(err) || target.Classify(err) == target.Transient
}

func (l *lane) status() Status {
	s := l.board.status()
	if until, held := l.pause.state(); held && s.State != status.Stopped {
		s.State, s.PausedUntil = status.Paused, until
	}
	return s
}
