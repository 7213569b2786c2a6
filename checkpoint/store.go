// Package checkpoint keeps a local copy of where a pipeline stands, in a bbolt file.
//
// The record on the target decides, since it commits with the rows. This copy answers `status` while
// the daemon or the target is down, saves planning chunks again, and shows when a target was restored
// or swapped. Losing it loses nothing.
package checkpoint

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/plumline/plumline/internal/change"
)

// A Record is a pipeline's checkpoint with what only this machine keeps.
type Record struct {
	change.Checkpoint
	// Pipeline is the name given to New. Save ignores it.
	Pipeline string `json:"pipeline"`
	// Chunks holds the plan of each copy that is under way, by the copy's number.
	Chunks map[int64][]change.Chunk `json:"-"`
	// Source and Target are addresses for people, without passwords.
	Source string `json:"source"`
	Target string `json:"target"`
	// SavedAt is taken to be now if Save finds it zero.
	SavedAt time.Time `json:"saved_at"`
}

// ErrCorrupt says that a file cannot be read as a checkpoint.
var ErrCorrupt = errors.New("the file is damaged")

// A Store is the file of one pipeline on one target. It is safe for concurrent use. The file is open
// only during a call, because bbolt's lock would otherwise keep `status` and a standby out.
type Store struct {
	path, pipeline string

	mu sync.Mutex
	// last is what this Store wrote last, or nil.
	last *written
}

const suffix = ".checkpoint"

var unsafeInName = regexp.MustCompile(`[^\w-]+`)

// New returns the store of a pipeline, given any text that identifies its target. It touches no file.
func New(dir, pipeline, target string) *Store {
	label := unsafeInName.ReplaceAllString(pipeline, "_")
	sum := sha256.Sum256([]byte(pipeline + "\x00" + target))
	return &Store{path: filepath.Join(dir, fmt.Sprintf("%.64s-%x%s", label, sum[:6], suffix)), pipeline: pipeline}
}

// Load returns the saved record, or nil if there is none. It moves a damaged file aside and returns
// an error that wraps ErrCorrupt; the store is then empty, and usable.
func (s *Store) Load() (*Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = nil
	r, err := read(s.path)
	return r, s.explain(err)
}

// Save replaces the record, durably and at once. It keeps r's tables to compare the next record with,
// so what their pointers and slices refer to must not change. It treats a damaged file as Load does.
func (s *Store) Save(r *Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	head := *r
	if head.Pipeline = s.pipeline; head.SavedAt.IsZero() {
		head.SavedAt = time.Now()
	}
	err := os.MkdirAll(filepath.Dir(s.path), 0o700)
	if err == nil {
		s.last, err = write(s.path, &head, s.last)
	}
	return s.explain(err)
}

func (s *Store) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrCorrupt):
		aside := s.path + ".damaged"
		if failure := os.Rename(s.path, aside); failure != nil {
			return fmt.Errorf("checkpoint %s: %w, and cannot be moved aside: %w", s.path, err, failure)
		}
		return fmt.Errorf("checkpoint %s: %w; it is now %s, and the target's record is used", s.path, err, filepath.Base(aside))
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("checkpoint: %w; choose another directory with --state-dir", err)
	}
	return fmt.Errorf("checkpoint %s: %w", s.path, err)
}

// List returns the records in a directory, and changes nothing there. Files that cannot be read make
// up the error, beside the records of the others.
func List(dir string) ([]*Record, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var records []*Record
	errs := []error{err}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), suffix) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if r, err := read(path); err != nil {
			errs = append(errs, fmt.Errorf("checkpoint %s: %w", path, err))
		} else if r != nil {
			records = append(records, r)
		}
	}
	return records, errors.Join(errs...)
}

// Remove deletes the file, if there is one.
func (s *Store) Remove() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = nil
	if err := os.Remove(s.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
