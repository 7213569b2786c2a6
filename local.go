package plumline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/plumline/plumline/checkpoint"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/status"
)

// compareLocal says what the local checkpoint shows about the target's. The target's decides.
func (s *session) compareLocal(cp *change.Checkpoint) error {
	if err := os.MkdirAll(s.config.StateDir, 0o700); err != nil {
		return fmt.Errorf("making the state folder: %w; choose another with --state-dir", err)
	}
	local, err := s.store.Load()
	switch {
	case errors.Is(err, checkpoint.ErrCorrupt):
		s.board.note(status.ErrorEvent, "", err.Error()+"; going on from the target's record")
	case err != nil:
		return err
	case local == nil:
	case local.Instance != cp.Instance:
		s.board.note(status.ErrorEvent, "", "the target is not the one in the local checkpoint, or its plumline schema was dropped; going on from the target's record")
	case local.Batch > cp.Batch:
		s.board.note(status.ErrorEvent, "", "the target is behind the local checkpoint, as after a restore; going on from the target's record")
	}
	return nil
}

// keepLocal writes the local checkpoint, off the commit path.
func (s *session) keepLocal(ctx context.Context) error {
	var saved int64
	return every(ctx, 2*time.Second, func(context.Context) error {
		if newest, underWay := s.board.copiesUnderWay(); newest != saved || underWay != nil {
			saved = newest
			s.saveLocal()
		}
		return nil
	})
}

// saveLocal only logs a failure, since nothing is lost by it.
func (s *session) saveLocal() {
	err := s.store.Save(s.board.record())
	if err != nil && !s.localFails {
		s.board.note(status.ErrorEvent, "", "writing the local checkpoint: "+err.Error())
	}
	s.localFails = err != nil
}
