package wal

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/clock"
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/shape"
)

// Options say which slot to read, from where, and for which tables. Their functions must be safe for concurrent use.
type Options struct {
	Server    *pgsource.Server
	Publisher *pgsource.Publisher
	// With lends a connection for a short question.
	With func(context.Context, func(*pgsource.Conn) error) error

	// From is a stored position, or one from Publisher.Start.
	From change.Position
	// Tables are the shaped definitions as of From. A nil one is unknown.
	Tables map[schema.Name]*schema.Table
	// Tracked says whether a table's definition is followed, and Wanted whether its rows are.
	Tracked, Wanted func(schema.Name) bool
	Shaper          *shape.Shaper

	// Committed returns the position up to which the target has committed, which the slot may then forget.
	Committed func() change.Position
	// Retained hears every second how the slot stands.
	Retained func(pgsource.Slot)
}

// A Head says how far reading has come.
type Head struct {
	Order change.Order
	// Time is when the source stood there, by the daemon's clock.
	Time time.Time
	// Idle says that this was the end of the WAL at Time.
	Idle bool
}

// A Stream follows one slot. It runs once. Its methods are safe for concurrent use.
type Stream struct {
	Options
	link *pgsource.Link
	// head is how far the stream has been read, and end how far it could have been a moment ago.
	head, end atomic.Pointer[Head]
	// views counts those who need the stream to stop at a position of their choice.
	views atomic.Int32

	// surveying keeps surveys in the order in which they were read.
	surveying sync.Mutex
	surveys   chan *survey
}

// Open connects, and takes the slot over from any earlier daemon.
func Open(ctx context.Context, o Options) (*Stream, error) {
	if err := o.With(ctx, func(c *pgsource.Conn) error { return c.Evict(ctx, o.From.File) }); err != nil {
		return nil, err
	}
	link, err := o.Server.Follow(ctx, o.From, o.Publisher.Names())
	if err != nil {
		return nil, err
	}
	s := &Stream{Options: o, link: link, surveys: make(chan *survey, 64)}
	s.From.Order = change.Order(s.From.Offset)
	s.head.Store(&Head{Order: s.From.Order, Time: s.From.Time})
	return s, nil
}

// Close ends the connection, and with it Run.
func (s *Stream) Close() { s.link.Close() }

// Head returns how far reading has come.
func (s *Stream) Head() Head { return *s.head.Load() }

// Exact has a Commit precede each transaction, at the last position before it, until done is called.
// The applier can then hold at any position that is read from the server meanwhile.
func (s *Stream) Exact() (done func()) {
	s.views.Add(1)
	return func() { s.views.Add(-1) }
}

// Run puts the events in q until ctx ends or something fails. It never reconnects.
func (s *Stream) Run(ctx context.Context, q *change.Queue) error {
	g, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, s.Close)()
	full, empty := make(chan *batch, 1), make(chan *batch, 2)
	empty <- new(batch)
	empty <- new(batch)
	g.Go(func() error { return s.receive(ctx, empty, full) })
	g.Go(func() error { return newDecoder(s, q).run(ctx, full, empty) })
	g.Go(func() error { return s.confirm(ctx) })
	g.Go(func() error { return s.watch(ctx) })
	return g.Wait()
}

// A batch holds messages back to back, each as a change.Field.
type batch struct {
	messages []byte
	arrived  time.Time
}

const (
	batchSize = 256 << 10
	// gather is the pause after all that had arrived was read. The server writes each message by
	// itself, which costs it more than decoding does unless they pile up into few packets. A stream
	// that is behind can afford a longer pause.
	gather, gatherBehind = time.Millisecond, 25 * time.Millisecond
)

func (s *Stream) receive(ctx context.Context, empty <-chan *batch, full chan<- *batch) error {
	for {
		var b *batch
		select {
		case b = <-empty:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if b.messages = b.messages[:0]; cap(b.messages) > 4*batchSize {
			b.messages = nil
		}
		for more := true; more; more = s.link.Buffered() && len(b.messages) < batchSize {
			message, err := s.link.Receive(ctx)
			if err != nil {
				return err
			}
			b.messages = change.AppendValue(b.messages, message)
		}
		b.arrived = time.Now()
		drained := len(b.messages) < batchSize/16
		select {
		case full <- b:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if head := s.Head(); drained && !head.Idle && time.Since(head.Time) > time.Second {
			time.Sleep(gatherBehind)
		} else if drained {
			time.Sleep(gather)
		}
	}
}

// confirm also keeps the server from giving up on a stream that waits for the applier.
func (s *Stream) confirm(ctx context.Context) error {
	for {
		err := s.With(ctx, func(c *pgsource.Conn) (err error) {
			end := &Head{Time: time.Now()}
			if end.Order, err = c.Flushed(ctx); err != nil {
				return err
			}
			s.end.Store(end)
			slot, err := c.Slot(ctx, s.From.File)
			if slot != nil {
				s.Retained(*slot)
			}
			return err
		})
		if err == nil {
			err = s.link.Confirm(ctx, s.Committed().Offset)
		}
		if err == nil {
			err = clock.Sleep(ctx, time.Second)
		}
		if err != nil {
			return err
		}
	}
}
