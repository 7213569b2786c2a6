package verify

import "context"

// A pool lends at most so many connections. Nobody who holds one to the target waits for another.
type pool[C interface{ Close() }] struct {
	connect func(context.Context) (C, error)
	turns   chan struct{}
	idle    chan C
}

func newPool[C interface{ Close() }](size int, connect func(context.Context) (C, error)) *pool[C] {
	return &pool[C]{connect, make(chan struct{}, size), make(chan C, size)}
}

// with runs work on a connection. If work fails, the idle ones are closed too, since they have
// often gone the same way.
func (p *pool[C]) with(ctx context.Context, work func(C) error) (err error) {
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	var conn C
	select {
	case conn = <-p.idle:
	default:
		if conn, err = p.connect(ctx); err != nil {
			return err
		}
	}
	if err = work(conn); err == nil && ctx.Err() == nil {
		p.idle <- conn
		return nil
	}
	conn.Close()
	p.close()
	return err
}

// close closes the idle connections.
func (p *pool[C]) close() {
	for {
		select {
		case conn := <-p.idle:
			conn.Close()
		default:
			return
		}
	}
}
