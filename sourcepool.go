package plumline

import (
	"context"
	"sync"
	"time"

	"github.com/plumline/plumline/internal/source"
)

// A sourcePool lends connections for short questions, and keeps them for a moment.
type sourcePool struct {
	server *source.Server

	mu   sync.Mutex
	idle map[*source.Conn]*time.Timer
}

// maxIdle stays below any sane wait_timeout, after which the server would have hung up.
const maxIdle = 5 * time.Second

func (p *sourcePool) with(ctx context.Context, work func(*source.Conn) error) (err error) {
	c := p.take()
	if c == nil {
		if c, err = p.server.Connect(ctx); err != nil {
			return err
		}
	}
	if err := work(c); err != nil || c.Closed() {
		c.Close()
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle == nil {
		p.idle = map[*source.Conn]*time.Timer{}
	}
	p.idle[c] = time.AfterFunc(maxIdle, c.Close)
	return nil
}

// take returns an idle connection, or nil.
func (p *sourcePool) take() *source.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c, expiry := range p.idle {
		if delete(p.idle, c); expiry.Stop() {
			return c
		}
	}
	return nil
}

func (p *sourcePool) close() {
	for c := p.take(); c != nil; c = p.take() {
		c.Close()
	}
}
