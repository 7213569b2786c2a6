package plumline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/status"
)

// update changes a table's figures.
func (b *board) update(id int64, change func(*boardTable)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t := b.tables[id]; t != nil {
		change(t)
	}
}

func (b *board) copyBegan(job *apply.Job, size source.Size) {
	b.update(job.State.ID, func(t *boardTable) {
		t.chunks = slices.Clone(job.Progress.Chunks)
		c := &t.counts
		c.RowsCopied, c.RowsEstimated, c.BytesCopied, c.CopyStartedAt, c.CopyEndedAt = job.Progress.Rows, size.Rows, 0, time.Now(), time.Time{}
	})
}

// waits says what a copy is waiting for, or with "" that it is not.
func (b *board) waits(job *apply.Job, why string) {
	b.update(job.State.ID, func(t *boardTable) {
		if why != "" && t.waits == "" {
			b.tell(status.Event{Time: time.Now(), Kind: status.CopyEvent, Table: t.state.Name.String(), Message: why})
		}
		t.waits = why
	})
}

// copying counts rows on their way, so that a long chunk shows progress.
func (b *board) copying(id, rows, bytes int64) {
	b.update(id, func(t *boardTable) {
		t.counts.RowsCopied += rows
		t.counts.BytesCopied += bytes
	})
}

func (b *board) copied(job *apply.Job, loaded apply.Loaded) {
	b.update(job.State.ID, func(t *boardTable) {
		if loaded.Chunk != nil {
			t.chunks = append(t.chunks, *loaded.Chunk)
		}
		b.countAltered(t, apply.CountAltered(nil, job.State.Definition, loaded.Altered))
	})
}

// silence is how long an idle source may send no heartbeat before its link counts as dead.
const silence = 3 * time.Second

// progress works out the lag. What follows the position that the target shows is no older than it.
func (b *board) progress() status.Progress {
	p := status.Progress{Position: status.PositionOf(b.shown)}
	if b.shown.Time.IsZero() {
		return p
	}
	p.LagSeconds = max(0, min(time.Since(b.shown.Time), time.Since(b.waiting)).Seconds())
	p.ReadLagSeconds = p.LagSeconds
	if b.head != nil {
		head := b.head()
		if p.ReadLagSeconds = min(p.LagSeconds, time.Since(head.Time).Seconds()); head.Idle && time.Since(head.Time) < silence {
			if p.ReadLagSeconds = 0; b.waiting.IsZero() && head.Order <= b.shown.Order {
				p.LagSeconds = 0
			}
		}
	}
	p.ApplyLagSeconds = p.LagSeconds - p.ReadLagSeconds
	return p
}

func (b *board) position() status.Position {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.progress().Position
}

func (b *board) status() status.Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	s, from := b.summary, b.source
	s.Events, s.Tables, s.Progress = append([]status.Event{}, s.Events...), []status.Table{}, b.progress()
	if from.Progress = s.Progress; b.retention > 0 {
		from.RetentionSeconds = new(max(0, b.retention.Seconds()-s.LagSeconds))
	}
	s.Sources = []status.Source{from}
	loading := !b.complete && len(b.tables) == 0
	for _, t := range b.tables {
		if t.state.Phase != change.Tracked {
			s.Tables = append(s.Tables, b.describe(t, s.LagSeconds))
			loading = loading || t.state.Destination == nil && (t.state.Phase == change.Pending || t.state.Phase == change.Copying)
		}
	}
	slices.SortFunc(s.Tables, func(a, b status.Table) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Target, b.Target))
	})
	if s.State == status.Streaming && loading {
		s.State = status.Snapshot
	}
	return s
}

func (b *board) describe(t *boardTable, lag float64) status.Table {
	d, state := t.counts, t.state
	d.AlteredByColumn = maps.Clone(d.AlteredByColumn)
	d.Name, d.State, d.Reason, d.Copies = state.Name.String(), state.Phase, cmp.Or(t.waits, state.Reason), state.Copies
	if state.Copy != nil {
		d.Target = state.Copy.Destination.String()
	} else if d.RowsCopied = state.RowsCopied; state.Destination != nil {
		d.Target = state.Destination.String()
	}
	if state.Phase == change.Live {
		d.AsOf = new(time.Now().Add(-time.Duration(lag * float64(time.Second))))
	} else if !state.AsOf.IsZero() {
		d.AsOf = new(state.AsOf)
	}
	return d
}
