package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/plumline/plumline/internal/change"
)

// Phases lists the states that a table can show, the most urgent first.
var Phases = []change.Phase{change.Failed, change.Stale, change.Copying, change.Pending, change.Periodic, change.Live, change.Dropped}

// Totals sums up a pipeline's tables.
type Totals struct {
	Tables map[change.Phase]int
	// RowsLeft estimates what the pending and copying tables have yet to copy.
	RowsCopied, RowsLeft, BytesCopied int64
	Changes, Altered                  int64
}

// Totals sums up the tables.
func (s *Status) Totals() Totals {
	sum := Totals{Tables: map[change.Phase]int{}}
	for i := range s.Tables {
		t := &s.Tables[i]
		sum.Tables[t.State]++
		sum.RowsCopied += t.RowsCopied
		sum.RowsLeft += t.RowsLeft()
		sum.BytesCopied += t.BytesCopied
		sum.Changes += t.Inserts + t.Updates + t.Deletes
		sum.Altered += t.Altered
	}
	return sum
}

// Copying reports whether any table is being copied or waits to be.
func (t Totals) Copying() bool { return t.Tables[change.Pending]+t.Tables[change.Copying] > 0 }

// String counts the tables by state, as in "1 copying, 15 live".
func (t Totals) String() string {
	var parts []string
	for _, phase := range Phases {
		if n := t.Tables[phase]; n > 0 {
			parts = append(parts, Count(n)+" "+string(phase))
		}
	}
	if parts == nil {
		return "none"
	}
	return strings.Join(parts, ", ")
}

// RowsLeft estimates how many rows the table has yet to copy.
func (t *Table) RowsLeft() int64 {
	switch t.State {
	case change.Pending:
		return t.RowsEstimated
	case change.Copying:
		return max(0, t.RowsEstimated-t.RowsCopied)
	}
	return 0
}

// Lag returns LagSeconds as a duration.
func (p Progress) Lag() time.Duration { return time.Duration(p.LagSeconds * float64(time.Second)) }

// PositionOf returns what people are shown of a position.
func PositionOf(p change.Position) Position {
	shown := Position{GTID: p.GTID, File: p.File, Offset: p.Offset}
	if p.File != "" && strings.HasPrefix(p.Server, change.PostgresServer) {
		shown.LSN = fmt.Sprintf("%X/%X", p.Offset>>32, uint32(p.Offset))
	}
	return shown
}

func (p Position) String() string {
	switch {
	case p.LSN != "":
		return p.LSN + " (slot " + p.File + ")"
	case p.File == "":
		return p.GTID
	case p.GTID == "":
		return fmt.Sprintf("%s:%d", p.File, p.Offset)
	}
	return fmt.Sprintf("%s:%d (GTID %s)", p.File, p.Offset, p.GTID)
}

// Unready says why readers should not rely on the target just now, or "" if they can. A pause or a
// retry counts only by the lag that it causes.
func (s *Status) Unready(maxLag time.Duration) string {
	if s.State == Starting || s.State == Standby || s.State == Stopped {
		return "the pipeline's state is " + string(s.State)
	}
	for _, source := range s.Sources {
		if source.State == Retrying && source.Position == (Position{}) {
			return "source " + source.Name + " has not been reached yet"
		}
	}
	totals := s.Totals()
	switch {
	case totals.Tables[change.Live]+totals.Tables[change.Periodic]+totals.Tables[change.Dropped] < len(s.Tables):
		return "not every table is live: " + totals.String()
	case s.Lag() > maxLag:
		return fmt.Sprintf("the lag is %s, and max_lag is %s", Span(s.Lag()), maxLag)
	case len(s.Tables) == 0 && s.State != Streaming && s.State != Paused:
		return "the pipeline has not found its tables yet"
	}
	return ""
}
