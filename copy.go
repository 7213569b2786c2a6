package plumline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/binlog"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/value"
	"github.com/plumline/plumline/snapshot"
)

// prepare takes a copy as far as it goes without publishing.
func (s *session) prepare(ctx context.Context, job *apply.Job, size source.Size) error {
	if job.NeedsRows() {
		s.board.copyBegan(job, size)
		if err := s.load(ctx, job, size); err != nil {
			return err
		}
	}
	if err := job.Index(ctx); err != nil {
		return err
	}
	if job.State.Copy.InPlace {
		if err := job.Shape(ctx); err != nil {
			return err
		}
	}
	return s.catchUp(ctx, job)
}

// publishAlone ends a prepared copy, with all long work done apart from the stream.
func (s *session) publishAlone(ctx context.Context, job *apply.Job) error {
	if !job.State.Copy.InPlace {
		if err := job.Shape(ctx); err != nil {
			return err
		}
		if job.Progress.InPlace {
			if err := s.catchUp(ctx, job); err != nil {
				return err
			}
		}
	}
	at, err := s.readBy(ctx, job)
	if err != nil {
		return err
	}
	return job.Do(ctx, at, func(ctx context.Context, h apply.Hold) error { return s.publish(ctx, h, job) })
}

// load fills a job's shadow.
func (s *session) load(ctx context.Context, job *apply.Job, size source.Size) error {
	t := job.State.Definition
	load := func(ctx context.Context, rows *snapshot.Rows) error {
		chunked := s.logged && t.Key() != nil
		guess := size.Bytes
		if chunked {
			guess = min(guess, int64(s.config.Snapshot.ChunkSize))
			if err := s.readers.Acquire(ctx, 1); err != nil {
				return err
			}
			defer s.readers.Release(1)
			if err := s.awaitCalm(ctx, job); err != nil {
				return err
			}
		}
		var loaded apply.Loaded
		read := func(write func([]byte) error) error {
			return rows.Each(ctx, func(b []byte) error {
				n := rows.Count() - loaded.Rows
				s.board.copying(job.State.ID, n, int64(len(b)))
				loaded.Rows += n
				if err := s.throttle.wait(ctx, n, int64(len(b))); err != nil {
					return err
				}
				return write(b)
			})
		}
		err := job.Load(ctx, guess, read, func() apply.Loaded {
			if loaded.Rows, loaded.Altered = rows.Count(), rows.Altered(); chunked {
				loaded.Chunk = new(s.shaper.Seal(t, rows.Chunk()))
			}
			return loaded
		})
		if err == nil {
			s.board.copied(job, loaded)
		}
		return err
	}
	switch {
	case !s.logged:
		return s.feed.(*still).with(func(view *source.Conn) error { return snapshot.ReadView(ctx, view, t, "", load) })
	case t.Key() == nil:
		return s.loadAtOnce(ctx, job, load)
	}
	if err := s.awaitVisible(ctx, job); err != nil {
		return err
	}
	done, err := s.shaper.Unseal(t, job.Progress.Chunks)
	if err != nil {
		return err
	}
	return s.copier.Copy(ctx, t, size, done, load)
}

// awaitVisible returns once chunks would show all that the source has logged so far.
func (s *session) awaitVisible(ctx context.Context, job *apply.Job) error {
	var at change.Position
	err := s.sources.with(ctx, func(c *source.Conn) (err error) {
		if s.replica != nil {
			at, err = binlog.Start(ctx, c)
		} else {
			_, err = binlog.WaitVisible(ctx, c)
		}
		return err
	})
	if err != nil || s.replica == nil {
		return err
	}
	defer s.board.waits(job, "")
	return s.chunks.with(ctx, func(c *source.Conn) error {
		for {
			if applied, err := c.HasApplied(ctx, at.GTID); err != nil || applied {
				return err
			}
			s.board.waits(job, "waiting for the replica "+s.replica.String()+" to catch up")
		}
	})
}

// loadAtOnce reads a table without a key. Changes cannot be replayed onto rows that may show them
// already, so it is read in one view, at a position where the stream holds for a moment.
func (s *session) loadAtOnce(ctx context.Context, job *apply.Job, load snapshot.Load) error {
	if err := s.readers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.readers.Release(1)
	if err := s.awaitCalm(ctx, job); err != nil {
		return err
	}
	end, err := s.end(ctx)
	if err != nil {
		return err
	}
	return s.sources.with(ctx, func(view *source.Conn) error {
		err := job.Do(ctx, end, func(ctx context.Context, h apply.Hold) error {
			if err := holdAtView(ctx, h, view, job); err != nil {
				return err
			}
			return h.SkipCollected(job)
		})
		if err == nil {
			err = snapshot.ReadView(ctx, view, job.State.Definition, "", load)
		}
		return errors.Join(err, binlog.CloseView(ctx, view))
	})
}

// holdAtView opens a read view of the jobs' tables, and moves the hold to exactly its position.
func holdAtView(ctx context.Context, h apply.Hold, view *source.Conn, jobs ...*apply.Job) error {
	tables := make([]*schema.Table, len(jobs))
	for i, job := range jobs {
		tables[i] = job.State.Definition
	}
	at, err := binlog.OpenView(ctx, view, tables)
	if err != nil {
		return err
	}
	return h.Reach(ctx, at.Order)
}

// readBy returns a position that none of the job's rows is ahead of.
func (s *session) readBy(ctx context.Context, job *apply.Job) (change.Order, error) {
	if !job.ReadsSource() {
		return 0, nil
	}
	return s.end(ctx)
}

// catchUp replays collected changes until few enough are left for the stream to wait for them.
func (s *session) catchUp(ctx context.Context, job *apply.Job) error {
	const few, rounds = 1 << 20, 20
	read := func(ctx context.Context, job *apply.Job, rows change.Match, write func([]byte) error) (altered []change.Alteration, err error) {
		err = s.sources.with(ctx, func(c *source.Conn) error {
			if _, err := binlog.WaitVisible(ctx, c); err != nil {
				return err
			}
			altered, err = readerOn(c)(ctx, job, rows, write)
			return err
		})
		return altered, err
	}
	for range rounds {
		at, err := s.readBy(ctx, job)
		if err != nil {
			return err
		}
		if size, err := job.CatchUp(ctx, at, read); err != nil || size < few {
			return err
		}
	}
	return nil
}

func readerOn(c *source.Conn) apply.Reader {
	return func(ctx context.Context, job *apply.Job, rows change.Match, write func([]byte) error) (altered []change.Alteration, err error) {
		where, err := value.SourceCondition(job.State.Definition, rows)
		if err != nil {
			return nil, err
		}
		err = snapshot.ReadView(ctx, c, job.State.Definition, where, func(ctx context.Context, rows *snapshot.Rows) error {
			err := rows.Each(ctx, write)
			altered = rows.Altered()
			return err
		})
		return altered, err
	}
}

// publish makes tables live at the hold, or at a read view after it if some rows must be read again.
func (s *session) publish(ctx context.Context, h apply.Hold, jobs ...*apply.Job) error {
	if !slices.ContainsFunc(jobs, h.NeedsView) {
		return h.Publish(ctx, nil, jobs...)
	}
	return s.sources.with(ctx, func(view *source.Conn) error {
		err := holdAtView(ctx, h, view, jobs...)
		if err == nil {
			err = h.Publish(ctx, readerOn(view), jobs...)
		}
		return errors.Join(err, binlog.CloseView(ctx, view))
	})
}

// settle deals with a job's error. It returns those that must end the session.
func (s *session) settle(ctx context.Context, job *apply.Job, cause error) error {
	switch {
	case cause == nil, errors.Is(cause, apply.ErrAbandoned):
		return nil
	case ctx.Err() != nil, transient(cause):
		return fmt.Errorf("copying %s: %w", job.State.Name, cause)
	}
	// A schema change that the stream has yet to reach may be the cause, and then restarts the copy.
	at, err := s.readBy(ctx, job)
	if err == nil {
		err = job.Fail(ctx, at, cause, source.DefinitionChanged(cause))
	}
	if errors.Is(err, apply.ErrAbandoned) {
		return nil
	}
	return err
}
