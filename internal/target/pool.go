package target

import (
	"context"
	"sync"
)

// A Pool lends connections, and keeps returned ones until Drain. Its users bound their own number.
type Pool struct {
	Server *Server

	mu   sync.Mutex
	idle []*Conn
}

// With runs work on a connection. If work fails, the connection is closed, which rolls it back.
func (p *Pool) With(ctx context.Context, work func(*Conn) error) error {
	var c *Conn
	p.mu.Lock()
	if n := len(p.idle); n > 0 {
		c, p.idle = p.idle[n-1], p.idle[:n-1]
	}
	p.mu.Unlock()
	if c == nil {
		var err error
		if c, err = p.Server.Connect(ctx); err != nil {
			return err
		}
	}
	// A context that ended may have broken the connection even though the work was done.
	if err := work(c); err != nil || ctx.Err() != nil {
		c.Close()
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
	return nil
}

// Drain closes the idle connections.
func (p *Pool) Drain() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, c := range idle {
		c.Close()
	}
}
