package plumline

import (
	"context"
	"errors"
	"fmt"
)

var errNoSession = errors.New("the pipeline is not connected")

// expose lets calls from outside reach the session, until the returned function is called.
func (s *session) expose(ctx context.Context) (hide func()) {
	s.ctx = ctx
	set := func(to *session) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.current = to
	}
	set(s)
	s.board.following(s.feed.Head)
	return func() {
		set(nil)
		s.board.following(nil)
	}
}

// inSession runs work with a context that ends with the present session.
func (l *lane) inSession(ctx context.Context, work func(context.Context, *session) error) error {
	l.mu.Lock()
	s := l.current
	l.mu.Unlock()
	if s == nil {
		return errNoSession
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	err := work(ctx, s)
	if err != nil && s.ctx.Err() != nil {
		return fmt.Errorf("%w: %w", errNoSession, context.Cause(s.ctx))
	}
	return err
}
