package plumline

import (
	"context"
	"sync"
	"time"
)

type sourceConn interface {
	comparable
	Close()
	Closed() bool
}

// A sourcePool lends connections for short questions, and keeps them for a moment.
type sourcePool[C sourceConn] struct {
	connect func(context.Context) (C, error)

	mu   sync.Mutex
	idle map[C]*time.Timer
}

// maxIdle stays below any sane wait_timeout, after which the server would have hung up.
const maxIdle = 5 * time.Second

func (p *sourcePool[C]) with(ctx context.Context, work func(C) error) (err error) {
	c, found := p.take()
	if !found {
		if c, err = p.connect(ctx); err != nil {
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
		p.idle = map[C]*time.Timer{}
	}
	p.idle[c] = time.AfterFunc(maxIdle, c.Close)
	return nil
}

// take returns an idle connection, if there is one.
func (p *sourcePool[C]) take() (none C, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c, expiry := range p.idle {
		if delete(p.idle, c); expiry.Stop() {
			return c, true
		}
	}
	return none, false
}

func (p *sourcePool[C]) close() {
	for c, found := p.take(); found; c, found = p.take() {
		c.Close()
	}
}
