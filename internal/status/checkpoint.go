package status

import (
	"time"

	"github.com/plumline/plumline/internal/change"
)

// OfCheckpoint describes a pipeline that is not running. Its lag is the checkpoint's age, which is
// the most that the target can be behind.
func OfCheckpoint(pipeline, source, target string, cp *change.Checkpoint, now time.Time) Status {
	at := cp.Position
	s := Status{Pipeline: pipeline, State: Stopped, Target: Target{Name: target}, Tables: []Table{}, Events: []Event{}}
	s.Position = PositionOf(at)
	if !at.Time.IsZero() {
		s.LagSeconds = max(0, now.Sub(at.Time).Seconds())
		s.ReadLagSeconds = s.LagSeconds
	}
	s.Sources = []Source{{Name: source, Progress: s.Progress}}
	for _, stored := range cp.Tables {
		if stored.Phase == change.Tracked {
			continue
		}
		t := Table{Name: stored.Name.String(), State: stored.Phase, Reason: stored.Reason, Copies: stored.Copies, RowsCopied: stored.RowsCopied}
		if stored.Destination != nil {
			t.Target = stored.Destination.String()
		}
		if stored.Phase == change.Live {
			stored.AsOf = at.Time
		}
		if !stored.AsOf.IsZero() {
			t.AsOf = &stored.AsOf
		}
		s.Tables = append(s.Tables, t)
	}
	return s
}
