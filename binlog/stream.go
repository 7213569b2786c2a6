package binlog

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/shape"
	"github.com/plumline/plumline/internal/source"
)

var errStopped = source.Interrupted(errors.New("the binlog stream has stopped"))

// Options say which binlog to read, from where, and for which tables. The functions are called by Run,
// Observe and Discover, but never at the same time.
type Options struct {
	Server *source.Server
	// Pipeline is unique to a pipeline and its target. It gives the replica's server id, unless
	// ServerID is set.
	Pipeline string
	ServerID uint32
	// SpoolDir takes transactions that outgrow memory.
	SpoolDir string
	// From is a stored position, or one from Start.
	From change.Position
	// Tables and Databases are the definitions and default collations as of From. A nil definition is
	// a table that exists but is unknown.
	Tables    map[schema.Name]*schema.Table
	Databases map[string]string
	// Tracked is as for ddl.NewCatalog.
	Tracked func(schema.Name) bool
	// Wanted says whether a table's rows are replicated. An answer stands until the next schema step.
	Wanted func(schema.Name) bool
	// Shaper sees every step, and gives the definitions that rows are read with. Nil has no rules.
	Shaper *shape.Shaper
	Log    *slog.Logger
}

// A Head says how far reading has come.
type Head struct {
	Order change.Order
	// Time is when the source stood there, by the daemon's clock.
	Time time.Time
	// Idle says that this was the end of the log at Time.
	Idle bool
}

// A Stream follows one server's binlog. It runs once. Its methods are safe for concurrent use.
type Stream struct {
	server *source.Server
	link   link
	head   atomic.Pointer[Head]
	// life ends with Run, or by Close.
	life context.Context
	end  context.CancelFunc

	// turn is a lock on reader that a caller can stop waiting for. Run holds it except while it waits
	// for the server, so that an observation can enter an idle stream at once.
	turn   chan struct{}
	reader *reader
}

// Open connects, and makes sure that the server can continue from o.From. If it cannot, the error is
// an ErrPurged or an ErrDiverged.
func Open(ctx context.Context, o Options) (*Stream, error) {
	return connected(ctx, o.Server, func(conn *source.Conn) (*Stream, error) {
		f, err := readFacts(ctx, conn)
		if err != nil {
			return nil, err
		}
		r := newReader(&o, f)
		if err := r.resume(ctx, conn); err != nil {
			return nil, err
		}
		return newStream(r), nil
	})
}

func newStream(r *reader) *Stream {
	s := &Stream{server: r.Server, link: r.dump.link, turn: make(chan struct{}, 1), reader: r}
	s.life, s.end = context.WithCancel(context.Background())
	r.move()
	s.head.Store(r.head())
	return s
}

// Close ends the connection, and with it Run and all observations.
func (s *Stream) Close() {
	s.end()
	s.link.Close()
}

// Head returns how far reading has come.
func (s *Stream) Head() Head { return *s.head.Load() }

// Run puts the events in q until ctx ends or something fails. It never reconnects: after an error that
// is source.Transient, open a new stream at the last Commit that was applied.
func (s *Stream) Run(ctx context.Context, q *change.Queue) error {
	defer s.Close()
	work, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	defer context.AfterFunc(work, s.link.Close)()

	s.turn <- struct{}{}
	defer s.unlock()
	r := s.reader
	r.start(work, func(events []change.Event) error {
		s.head.Store(r.head())
		return q.Put(work, events)
	})
	defer r.stop()
	err := s.follow(work)
	if s.life.Err() != nil {
		err = errStopped
	}
	return cause(ctx, err)
}

func (s *Stream) follow(ctx context.Context) (err error) {
	r := s.reader
	for e := (event{}); err == nil; {
		if r.dump.Buffered() {
			e, err = r.dump.next()
		} else {
			e, err = s.await()
		}
		if err != nil {
			return explain(s.server, err)
		}
		err = r.handle(ctx, &e)
	}
	return err
}

// await hands over all that was read, and then waits for the server's next event.
func (s *Stream) await() (event, error) {
	r := s.reader
	if err := r.settle(); err != nil {
		return event{}, err
	}
	s.unlock()
	e, err := r.dump.next()
	arrived := time.Now()
	s.turn <- struct{}{}
	r.arrived = arrived
	return e, err
}

func (s *Stream) lock(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
		return nil
	case <-s.life.Done():
		return errStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Stream) unlock() { <-s.turn }
