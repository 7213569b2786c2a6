package progress

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/status"
)

// Report writes a status with up to limit tables, the most urgent first. A limit of 0 is none.
func Report(w io.Writer, s *status.Status, now time.Time, limit int) {
	overview(w, s, now)
	tables := slices.Clone(s.Tables)
	slices.SortFunc(tables, func(a, b status.Table) int {
		return cmp.Or(slices.Index(status.Phases, a.State)-slices.Index(status.Phases, b.State), strings.Compare(a.Name, b.Name))
	})
	if limit > 0 && len(tables) > limit {
		defer fmt.Fprintf(w, "... and %s more\n", status.Count(len(tables)-limit))
		tables = tables[:limit]
	}
	if len(tables) == 0 {
		return
	}
	grid := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(grid, "\nTABLE\tSTATE\tCOPIED\tINSERTS\tUPDATES\tDELETES\tNOTE")
	for _, t := range tables {
		fmt.Fprintf(grid, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", t.Name, t.State, status.Count(t.RowsCopied),
			status.Count(t.Inserts), status.Count(t.Updates), status.Count(t.Deletes), note(&t, now))
	}
	_ = grid.Flush()
}

func overview(w io.Writer, s *status.Status, now time.Time) {
	line := func(label, text string) {
		if text != "" {
			fmt.Fprintf(w, "%-11s %s\n", label, text)
		}
	}
	state := string(s.State)
	if s.State == status.Paused && !s.PausedUntil.IsZero() {
		state += " for another " + status.Span(s.PausedUntil.Sub(now))
	}
	line("Pipeline", s.Pipeline)
	line("State", state)
	line("Lag", fmt.Sprintf("%s (reading %s, applying %s)", seconds(s.LagSeconds), seconds(s.ReadLagSeconds), seconds(s.ApplyLagSeconds)))
	for _, source := range s.Sources {
		line("Source", strings.TrimSpace(source.Name+"  "+source.Version))
		if source.Slot != nil {
			line("WAL", config.Bytes(source.Slot.RetainedBytes).String()+" retained by slot "+source.Slot.Name)
		}
		if source.RetentionSeconds != nil {
			line("Binlog", "kept for another "+seconds(*source.RetentionSeconds))
		}
	}
	line("Target", strings.TrimSpace(s.Target.Name+"  "+s.Target.Product))
	line("Position", s.Position.String())
	line("Tables", s.Totals().String())
	if s.LastError != "" && !s.LastErrorAt.IsZero() {
		line("Last error", status.Span(now.Sub(s.LastErrorAt))+" ago: "+s.LastError)
	} else {
		line("Last error", s.LastError)
	}
}

func seconds(s float64) string { return status.Span(time.Duration(s * float64(time.Second))) }

func note(t *status.Table, now time.Time) string {
	var notes []string
	if t.State == change.Copying && t.RowsEstimated > 0 {
		c := course{done: t.RowsCopied, left: t.RowsLeft()}
		notes = append(notes, fmt.Sprintf("%d%%", c.percent()))
		if !t.CopyStartedAt.IsZero() && c.done > 0 && c.left > 0 {
			c.rate = float64(c.done) / now.Sub(t.CopyStartedAt).Seconds()
			notes = append(notes, c.timeLeft()+" left")
		}
	}
	if t.State != change.Live && t.AsOf != nil && !t.AsOf.IsZero() {
		notes = append(notes, "rows are "+status.Span(now.Sub(*t.AsOf))+" old")
	}
	if t.Altered > 0 {
		notes = append(notes, status.Plural(t.Altered, "altered value"))
	}
	if t.Differences > 0 {
		notes = append(notes, status.Plural(t.Differences, "difference"))
	}
	if t.Reason != "" {
		notes = append(notes, strings.Join(strings.Fields(t.Reason), " "))
	}
	return strings.Join(notes, "; ")
}

// Summary writes the outcome of a snapshot that took the given time.
func Summary(w io.Writer, s *status.Status, took time.Duration) {
	if len(s.Loads) > 0 {
		loadSummary(w, s, took)
		return
	}
	totals := s.Totals()
	fmt.Fprintf(w, "Copied %s of %s (%s) in %s: %s rows/s.\n", status.Plural(totals.RowsCopied, "row"),
		status.Plural(len(s.Tables)-totals.Tables[change.Dropped], "table"), config.Bytes(totals.BytesCopied),
		status.Span(took), status.Count(int64(float64(totals.RowsCopied)/took.Seconds())))
	noteAltered(w, totals.Altered)
}

func noteAltered(w io.Writer, altered int64) {
	if altered > 0 {
		fmt.Fprintf(w, "The target cannot hold %s unchanged; see plumline.altered_values.\n", status.Plural(altered, "value"))
	}
}
