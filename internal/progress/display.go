// Package progress shows a pipeline's status to people: as bars on a terminal, as periodic log lines
// elsewhere, and as a report.
package progress

import (
	"context"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/status"
)

const (
	drawEvery   = 250 * time.Millisecond
	sampleEvery = time.Second
	copyLogGap  = 10 * time.Second
	idleLogGap  = time.Minute
	maxBars     = 8
)

// A Display owns a stream. The log writes through it, so that its lines appear above any bars.
type Display struct {
	out      io.Writer
	terminal bool

	mu   sync.Mutex
	bars *bars // while something is copied
}

// New returns a display on a file, which is usually standard error.
func New(out *os.File) *Display { return &Display{out: out, terminal: IsTerminal(out)} }

// IsTerminal reports whether a file is a terminal that can move its cursor.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

func (d *Display) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bars != nil {
		if n, err := d.bars.Write(p); err == nil {
			return n, nil
		}
	}
	return d.out.Write(p)
}

// Follow shows a pipeline's progress until ctx ends.
func (d *Display) Follow(ctx context.Context, current func() status.Status, log *slog.Logger) {
	defer d.draw(nil)
	f := follower{display: d, log: log, logged: time.Now()}
	for pause := drawEvery; ; {
		select {
		case <-ctx.Done():
			return
		case now := <-time.After(pause):
			s := current()
			if s.Loads != nil {
				s.Tables = asCopies(s.Loads)
			}
			if pause = sampleEvery; f.observe(now, &s) && d.terminal {
				pause = drawEvery
			}
		}
	}
}

func (d *Display) draw(courses []course) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case len(courses) > 0 && d.bars == nil:
		d.bars = newBars(d.out)
		fallthrough
	case len(courses) > 0:
		d.bars.show(courses)
	case d.bars != nil:
		d.bars.close()
		d.bars = nil
	}
}

// A follower remembers what it takes to turn a series of statuses into rates.
type follower struct {
	display *Display
	log     *slog.Logger

	// round holds a meter for each table that has been copied since no table was.
	round   map[string]*meter
	began   time.Time
	total   meter
	logged  time.Time
	changes int64 // as of logged
}

// observe reports whether something is being copied.
func (f *follower) observe(now time.Time, s *status.Status) bool {
	totals := s.Totals()
	gap := idleLogGap
	var courses []course
	if totals.Copying() {
		gap, courses = copyLogGap, f.courses(now, s, totals)
	} else if f.round != nil {
		f.log.Info("copying has ended", "tables", totals.String(), "rows", f.courses(now, s, totals)[0].done, "took", status.Span(now.Sub(f.began)))
		f.round, f.total = nil, meter{}
	}
	if f.display.terminal {
		f.display.draw(courses)
	}
	elapsed := now.Sub(f.logged)
	if elapsed < gap {
		return courses != nil
	}
	switch {
	case courses != nil && !f.display.terminal:
		all := courses[0]
		f.log.Info("copying", "tables", totals.String(), "rows", all.done, "percent", all.percent(),
			"rows_per_second", int64(all.rate), "time_left", all.timeLeft())
	case courses == nil && (totals.Changes != f.changes || s.LagSeconds > 0):
		f.log.Info(string(s.State), "tables", totals.String(), "lag", status.Span(s.Lag()),
			"changes_per_second", int64(float64(max(0, totals.Changes-f.changes))/elapsed.Seconds()), "position", s.Position.String())
	}
	f.logged, f.changes = now, totals.Changes
	return courses != nil
}

// courses returns that of all tables together, and then those of the first few that are being copied.
func (f *follower) courses(now time.Time, s *status.Status, totals status.Totals) []course {
	if f.round == nil {
		f.round, f.began = map[string]*meter{}, now
	}
	courses := []course{{name: "all tables", left: totals.RowsLeft}}
	for i := range s.Tables {
		t := &s.Tables[i]
		m := f.round[t.Name]
		if m == nil && (t.State == change.Pending || t.State == change.Copying) {
			m = &meter{}
			f.round[t.Name] = m
		}
		// A pending table still shows the rows of its last copy.
		if m == nil || t.State == change.Pending {
			continue
		}
		courses[0].done += t.RowsCopied
		if t.State == change.Copying && len(courses) <= maxBars {
			m.observe(now, t.RowsCopied)
			courses = append(courses, course{t.Name, t.RowsCopied, t.RowsLeft(), m.rate()})
		}
	}
	f.total.observe(now, courses[0].done)
	courses[0].rate = f.total.rate()
	return courses
}
