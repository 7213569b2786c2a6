package snapshot

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/plumline/plumline/internal/source"
)

// readerSession lets a bound be a date such as 2021-02-31, which a key may hold.
const readerSession = "SET sql_mode = 'ALLOW_INVALID_DATES'"

var errClosed = errors.New("the copier is closed")

// A pool lends a fixed number of readers, first come, first served.
type pool struct {
	server   *source.Server
	turns    *semaphore.Weighted
	idleTime time.Duration
	// session sets up a new connection, if it is not nil.
	session func(context.Context, *source.Conn) error

	mu     sync.Mutex
	idle   []*reader
	closed bool
}

// A reader is the right to one connection.
type reader struct {
	pool   *pool
	conn   *source.Conn
	expiry *time.Timer
}

func (p *pool) acquire(ctx context.Context) (*reader, error) {
	if err := p.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		p.turns.Release(1)
		return nil, errClosed
	}
	r := &reader{pool: p}
	if n := len(p.idle); n > 0 {
		last := p.idle[n-1]
		p.idle = p.idle[:n-1]
		last.expiry.Stop()
		r.conn, last.conn = last.conn, nil
	}
	return r, nil
}

func (p *pool) release(r *reader) {
	defer p.turns.Release(1)
	if r.conn == nil || r.conn.Closed() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		r.conn.Close()
		return
	}
	p.idle = append(p.idle, r)
	r.expiry = time.AfterFunc(p.idleTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		// If it is still idle, those before it have been idle for longer.
		for r.conn != nil {
			p.dropOldest()
		}
	})
}

func (p *pool) dropOldest() {
	r := p.idle[0]
	r.expiry.Stop()
	r.conn.Close()
	r.conn, p.idle = nil, p.idle[1:]
}

// drain closes the idle connections, and if final is set, each of the others as it comes back.
func (p *pool) drain(final bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = p.closed || final
	for len(p.idle) > 0 {
		p.dropOldest()
	}
}

// connect returns the reader's connection, which it opens if need be.
func (r *reader) connect(ctx context.Context) (*source.Conn, error) {
	if r.conn != nil && !r.conn.Closed() {
		return r.conn, nil
	}
	conn, err := r.pool.server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err = conn.Exec(ctx, readerSession); err == nil && r.pool.session != nil {
		err = r.pool.session(ctx, conn)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	r.conn = conn
	return conn, nil
}
