package plumline

import (
	"context"
	"errors"
	"fmt"

	"github.com/plumline/plumline/internal/target"
)

// Detach retires the pipeline. It removes the slot and publication that it made on a PostgreSQL
// source, its bookkeeping on the target and its local checkpoint. The replicated tables stay.
func (p *Pipeline) Detach(ctx context.Context) error {
	if len(p.lanes) == 0 {
		return errors.New("one-time loads leave nothing to detach")
	}
	return p.each(ctx, func(ctx context.Context, l *lane) error { return l.detach(ctx) })
}

func (l *lane) detach(ctx context.Context) error {
	server, err := target.Open(ctx, l.target, target.Application(l.name))
	if err != nil {
		return err
	}
	lease, err := server.Acquire(ctx, l.name, func() error {
		return errors.New("a daemon is running pipeline " + l.name + " on this target; stop it first")
	})
	if err != nil {
		return err
	}
	defer lease.Release()
	conn, err := server.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if exists, err := conn.HasLedger(ctx); err != nil {
		return err
	} else if !exists {
		return fmt.Errorf("%s: %w", l.name, target.ErrNoPipeline)
	}
	cp, err := target.ReadCheckpoint(ctx, conn, l.name)
	if err != nil {
		return fmt.Errorf("%s: %w", l.name, err)
	}
	// The source comes first, since only the target's record names what is there.
	if l.source.detach != nil {
		if err := l.source.detach(ctx, l.name, cp); err != nil {
			return err
		}
	}
	if err := conn.Forget(ctx, l.name, cp.Instance); err != nil {
		return err
	}
	return l.store.Remove()
}
