package plumline

import (
	"context"
	"sync"
	"time"

	"github.com/plumline/plumline/internal/source"
)

// A sourcePool lends connections for short questions, and keeps one between them.
type sourcePool struct {
	server *source.Server

	mu    sync.Mutex
	idle  *source.Conn
	since time.Time
}

// maxIdle stays below any sane wait_timeout, after which the server would have hung up.
const maxIdle = 10 * time.Second

func (p *sourcePool) with(ctx context.Context, work func(*source.Conn) error) (err error) {
	c, since := p.swap(nil)
	if c != nil && time.Since(since) > maxIdle {
		c.Close()
	}
	if c == nil || c.Closed() {
		if c, err = p.server.Connect(ctx); err != nil {
			return err
		}
	}
	if err = work(c); err == nil {
		c, _ = p.swap(c)
	}
	if c != nil {
		c.Close()
	}
	return err
}

func (p *sourcePool) swap(c *source.Conn) (old *source.Conn, since time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old, since, p.idle, p.since = p.idle, p.since, c, time.Now()
	return old, since
}

func (p *sourcePool) close() {
	if c, _ := p.swap(nil); c != nil {
		c.Close()
	}
}
