package plumline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// prepare takes a copy as far as it goes without publishing.
func (s *session) prepare(ctx context.Context, job *apply.Job, size source.Size) error {
	if job.NeedsRows() {
		if err := job.Join(ctx); err != nil {
			return err
		}
		s.board.copyBegan(job, size)
		if err := s.load(ctx, job, size); err != nil {
			return err
		}
	}
	if !job.State.Copy.InPlace {
		if err := s.from.checkRead(ctx, job.State.Definition); err != nil {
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
	t, chunk := job.State.Definition, s.loader(job, size, true)
	if !s.logged {
		return s.from.readStill(ctx, t, s.loader(job, size, false), chunk)
	}
	if t.Periodic() != "" {
		return s.loadAtOnce(ctx, job, size)
	}
	if err := s.from.settle(ctx, job); err != nil {
		return err
	}
	if t.Key() == nil {
		return s.loadAtOnce(ctx, job, size)
	}
	done, err := s.shaper.Unseal(t, job.Progress.Chunks)
	if err != nil {
		return err
	}
	return s.from.readChunks(ctx, t, size, done, chunk)
}

// loader returns what puts a chunk of a job's table, or else all of it, into the shadow.
func (s *session) loader(job *apply.Job, size source.Size, chunked bool) loader {
	return func(ctx context.Context, rows rows) error {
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
				loaded.Chunk = new(s.shaper.Seal(job.State.Definition, rows.Chunk()))
			}
			return loaded
		})
		if err == nil {
			s.board.copied(job, loaded)
		}
		return err
	}
}

// loadAtOnce reads a table without a key. Changes cannot be replayed onto rows that may show them
// already, so it is read in one view, at a position where the stream holds for a moment. A table
// whose changes are not streamed needs only the one view.
func (s *session) loadAtOnce(ctx context.Context, job *apply.Job, size source.Size) error {
	if err := job.Clear(ctx); err != nil {
		return err
	}
	if err := s.readers.Acquire(ctx, 1); err != nil {
		return err
	}
	release := sync.OnceFunc(func() { s.readers.Release(1) })
	defer release()
	s.board.copyBegan(job, size)
	if err := s.awaitCalm(ctx, job); err != nil {
		return err
	}
	end, err := s.end(ctx)
	if err != nil {
		return err
	}
	t := job.State.Definition
	return s.from.withView(ctx, func(v view) error {
		if t.Periodic() == "" {
			err := job.Do(ctx, end, func(ctx context.Context, h apply.Hold) error {
				if err := v.hold(ctx, h, []*schema.Table{t}); err != nil {
					return err
				}
				return h.SkipCollected(job)
			})
			if err != nil {
				return err
			}
		}
		whole := s.loader(job, size, false)
		shared, ok := v.(sharedView)
		if !ok || size.Bytes <= int64(s.config.Snapshot.ChunkSize) {
			return v.read(ctx, t, change.Match{}, whole)
		}
		release()
		if err := shared.readChunks(ctx, t, s.loader(job, size, true)); err != nil {
			return err
		}
		// The record of a whole table says that it is complete, and which changes it shows.
		return whole(ctx, noRows{})
	})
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
		err = s.from.withView(ctx, func(v view) error {
			if err := v.catchUp(ctx, job.State.Definition); err != nil {
				return err
			}
			altered, err = readerOn(v)(ctx, job, rows, write)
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

func readerOn(v view) apply.Reader {
	return func(ctx context.Context, job *apply.Job, match change.Match, write func([]byte) error) (altered []change.Alteration, err error) {
		err = v.read(ctx, job.State.Definition, match, func(ctx context.Context, rows rows) error {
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
	tables := make([]*schema.Table, len(jobs))
	for i, job := range jobs {
		tables[i] = job.State.Definition
	}
	return s.from.withView(ctx, func(v view) error {
		if err := v.hold(ctx, h, tables); err != nil {
			return err
		}
		return h.Publish(ctx, readerOn(v), jobs...)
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
		err = job.Fail(ctx, at, cause, s.from.changed(cause))
	}
	if errors.Is(err, apply.ErrAbandoned) {
		return nil
	}
	return err
}
