package progress

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/status"
)

// asCopies shows one-time loads as the copies of tables, which have the same course.
func asCopies(loads []status.Load) []status.Table {
	phases := map[status.LoadState]change.Phase{
		status.LoadPending: change.Pending, status.LoadRunning: change.Copying, status.LoadFailed: change.Failed,
		status.LoadDone: change.Live, status.LoadSkipped: change.Live,
	}
	tables := make([]status.Table, len(loads))
	for i, l := range loads {
		tables[i] = status.Table{Name: l.Target, State: phases[l.State], RowsCopied: l.RowsRead, RowsEstimated: l.RowsEstimated}
	}
	return tables
}

// loadSummary lists the tables unless there is only one, and that went well.
func loadSummary(w io.Writer, s *status.Status, took time.Duration) {
	var sum status.Load
	done := 0
	grid := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	listed := len(s.Loads) > 1 || s.Loads[0].State != status.LoadDone
	if listed {
		fmt.Fprintln(grid, "TABLE\tSTATE\tREAD\tWRITTEN\tREJECTED")
	}
	for _, l := range s.Loads {
		if listed {
			fmt.Fprintf(grid, "%s\t%s\t%s\t%s\t%s\n", l.Target, l.State, status.Count(l.RowsRead), status.Count(l.RowsWritten), status.Count(l.RowsRejected))
		}
		if sum.RowsRejected += l.RowsRejected; l.State == status.LoadDone {
			sum.RowsWritten, sum.BytesRead, sum.Altered, done = sum.RowsWritten+l.RowsWritten, sum.BytesRead+l.BytesRead, sum.Altered+l.Altered-l.Rounded, done+1
		}
	}
	_ = grid.Flush()
	into := status.Plural(done, "table")
	if !listed {
		into = s.Loads[0].Target
	}
	fmt.Fprintf(w, "Loaded %s into %s (%s) in %s: %s rows/s.\n", status.Plural(sum.RowsWritten, "row"), into,
		config.Bytes(sum.BytesRead), status.Span(took), status.Count(int64(float64(sum.RowsWritten)/took.Seconds())))
	for _, l := range s.Loads {
		if l.RejectsKeptIn != "" {
			fmt.Fprintf(w, "%s: the target rejected %s; see %s.\n", l.Target, status.Plural(l.RowsRejected, "row"), l.RejectsKeptIn)
		}
	}
	noteAltered(w, sum.Altered)
}
