package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
)

// A Loader runs jobs, several at once if need be, within one budget of readers and memory.
type Loader struct {
	config *config.Config
	target Target
	// pace holds a reader back after so many rows and bytes.
	pace func(ctx context.Context, rows, bytes int64) error
	// buffers has one for each reader.
	buffers    chan []byte
	batchBytes int
}

// New returns a Loader that writes to a target.
func New(cfg *config.Config, to Target, pace func(ctx context.Context, rows, bytes int64) error) *Loader {
	readers := cfg.Snapshot.Readers
	l := &Loader{config: cfg, target: to, pace: pace, buffers: make(chan []byte, readers)}
	l.batchBytes = int(max(1, min(cfg.Snapshot.ChunkSize, cfg.Memory/4/config.Bytes(readers))))
	for range readers {
		l.buffers <- nil
	}
	return l
}

// A Job fills one table of the target.
type Job struct {
	// Index is the place of Transfer among the loads.
	Index    int
	Transfer *config.Transfer
	Place    Place
	Inputs   []*Input

	mu       sync.Mutex
	progress status.Load
}

// Status describes the job as it is now.
func (j *Job) Status() status.Load {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.progress
	s.Index, s.Target, s.State = j.Index, cmp.Or(s.Target, j.Place.String()), cmp.Or(s.State, status.LoadPending)
	for _, in := range j.Inputs {
		s.RowsEstimated, s.BytesEstimated = s.RowsEstimated+in.Rows, s.BytesEstimated+in.Bytes
	}
	return s
}

func (j *Job) note(change func(*status.Load)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.progress)
}

// A run is one attempt at a job.
type run struct {
	*Loader
	*Job
	sink  sink
	books books
	table *table
	// made says that the table is new.
	made  bool
	mode  string
	feeds []*feed

	// turn is held while a batch is written, and guards written.
	turn    sync.Mutex
	written int64
}

var (
	errSkipped = errors.New("the table exists")
	// errCommitted starts an error that came too late to undo the load.
	errCommitted = errors.New("the rows are committed")
)

// Run carries a job out. If it fails, the table is as it was.
func (l *Loader) Run(ctx context.Context, j *Job) error {
	j.note(func(s *status.Load) { s.State, s.StartedAt = status.LoadRunning, time.Now() })
	r := &run{Loader: l, Job: j}
	err, state := r.with(ctx, r.load), status.LoadDone
	j.note(func(s *status.Load) {
		switch {
		case errors.Is(err, errSkipped):
			state, err = status.LoadSkipped, nil
		case err != nil:
			state, s.Error = status.LoadFailed, err.Error()
		}
		if err == nil || errors.Is(err, errCommitted) {
			s.RowsWritten = r.written
		}
		s.State, s.EndedAt = state, time.Now()
	})
	return err
}

// Check finds what would stop a job before its first row, and writes nothing. It cannot tell what
// the SQL before would do to the table, and so passes a missing one then.
func (l *Loader) Check(ctx context.Context, j *Job) error {
	r := &run{Loader: l, Job: j}
	return r.with(ctx, func(ctx context.Context) error {
		switch err := r.find(ctx); {
		case err != nil:
			return err
		case r.table.exists() && cmp.Or(j.Transfer.IfExists, "keep") == "keep":
			return r.matchInputs()
		case !r.table.exists() && j.Transfer.IfMissing == "fail" && len(j.Transfer.Before) == 0:
			return errMissing
		}
		return nil
	})
}

func (r *run) with(ctx context.Context, work func(context.Context) error) (err error) {
	if r.sink, r.books, err = r.target.connect(ctx, r.Job); err == nil {
		defer r.sink.close()
		err = work(ctx)
	}
	if err != nil {
		return fmt.Errorf("loading %s: %w", r.Status().Target, err)
	}
	return nil
}

func (r *run) load(ctx context.Context) error {
	if err := r.sink.lock(ctx); err != nil {
		return err
	}
	if err := r.find(ctx); err != nil {
		return err
	}
	if r.table.exists() && r.Transfer.IfExists == "skip" {
		return errSkipped
	}
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return r.runAll(ctx, "before", r.Transfer.Before) },
		r.provide, r.prepare, r.copy, r.checkShare, r.finish, r.checkShare,
		func(ctx context.Context) error { return r.runAll(ctx, "after", r.Transfer.After) },
		r.keepMarks,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return r.sink.commit(ctx)
}

func (r *run) find(ctx context.Context) (err error) {
	if r.table, err = r.sink.find(ctx); err != nil {
		return err
	}
	r.note(func(s *status.Load) { s.Target = r.table.name.String() })
	for _, in := range r.Inputs {
		if slices.ContainsFunc(in.Reads, func(read schema.Name) bool { return r.target.holds(in, read, r.table.name) }) {
			return errors.New("the table is its own source; name another database or table as the target")
		}
	}
	return nil
}

var tableMark = regexp.MustCompile(`@table\b`)

func (r *run) runAll(ctx context.Context, key string, statements []string) error {
	for i, sql := range statements {
		if strings.TrimSpace(sql) == "" {
			continue
		}
		if err := r.sink.run(ctx, tableMark.ReplaceAllLiteralString(sql, r.table.quoted)); err != nil {
			return fmt.Errorf("%s[%d]: %w", key, i, err)
		}
	}
	return nil
}

var errMissing = errors.New("the target has no such table; create it, or set if_missing to create")

// provide sees to it that there is a table.
func (r *run) provide(ctx context.Context) error {
	if len(r.Transfer.Before) > 0 {
		if err := r.find(ctx); err != nil {
			return err
		}
	}
	switch exists := r.table.exists(); {
	case exists && r.Transfer.IfExists != "drop":
		return nil
	case !exists && r.Transfer.IfMissing == "fail":
		return errMissing
	}
	first := r.Inputs[0]
	names, err := columnNames(r.Transfer, first)
	if err != nil {
		return err
	}
	key, err := r.newKey(first, names)
	if err != nil {
		return err
	}
	r.made = true
	r.table, err = r.sink.create(ctx, first, names, key)
	return err
}

// newKey chooses the key of a new table. One that rows are appended to gets none unasked, and nor
// does one whose inputs may have the same keys.
func (r *run) newKey(in *Input, names []string) ([]int, error) {
	t := r.Transfer
	if len(t.Key) > 0 {
		return places("key", t.Key, names)
	}
	merges := t.Mode != config.Append && t.Mode != config.Overwrite && (t.Mode != "" || t.Incremental != "")
	if t.Mode == config.Append || len(r.Inputs) > 1 && !merges && in.Config.For(in.Definition.Name).OriginColumn == "" {
		return nil, nil
	}
	return in.Definition.Key(), nil
}

// prepare settles the mode, and sets up a feed for each input.
func (r *run) prepare(ctx context.Context) error {
	if err := r.matchInputs(); err != nil {
		return err
	}
	if err := r.readMarks(ctx); err != nil {
		return err
	}
	// A new table's key is built last, and the rows of one input with its own key cannot collide.
	if first := r.Inputs[0]; r.made && r.mode != config.Update && (!r.merges() || len(r.Inputs) == 1 && len(r.Transfer.Key) == 0 && first.Definition.Key() != nil) {
		for _, f := range r.feeds {
			f.mode = config.Append
		}
	}
	if err := r.sink.prepare(ctx, r.feeds); err != nil {
		return err
	}
	for _, f := range r.feeds {
		var err error
		if f.write, err = r.sink.writer(ctx, f); err != nil {
			return fmt.Errorf("%s: %w", f.Label, err)
		}
	}
	return nil
}

func (r *run) merges() bool { return r.mode != config.Append && r.mode != config.Overwrite }

func (f *feed) merges() bool { return f.mode != config.Append && f.mode != config.Overwrite }

// ownMark is the key of the mark that says that a load without a mode may overwrite a table.
const ownMark = "overwrite"

func (j *Job) guarded() bool { return j.Transfer.Mode == "" && j.Transfer.Incremental == "" }

func (r *run) readMarks(ctx context.Context) error {
	if !r.guarded() && r.Transfer.Incremental == "" {
		return nil
	}
	marks, err := r.books.marks(ctx)
	if err != nil {
		return err
	}
	first := r.Inputs[0]
	if r.guarded() && !r.table.empty && marks[ownMark] == "" && !first.Config.For(first.Definition.Name).Adopt {
		return errors.New("the table has rows that this load did not put there; set the mode to overwrite, append or upsert")
	}
	for _, f := range r.feeds {
		if r.Transfer.Incremental == "" {
			break
		}
		if f.increment, err = newIncrement(f, r.Transfer.Incremental, r.merges(), marks[f.markKey()]); err != nil {
			return fmt.Errorf("%s: %w", f.Label, err)
		}
	}
	return nil
}

func (r *run) keepMarks(ctx context.Context) error {
	marks := map[string]string{}
	if r.guarded() {
		marks[ownMark] = "yes"
	}
	for _, f := range r.feeds {
		if f.increment != nil {
			marks[f.markKey()] = f.increment.mark()
		}
	}
	if len(marks) == 0 {
		return nil
	}
	return r.books.keepMarks(ctx, marks)
}

func (r *run) copy(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.config.Snapshot.Readers)
	for _, f := range r.feeds {
		group.Go(func() error {
			if err := r.read(ctx, f); err != nil {
				return fmt.Errorf("from %s: %w", f.Label, err)
			}
			return nil
		})
	}
	return group.Wait()
}
