package preflight

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/plumline/plumline/internal/status"
)

const aboutLoads = "loads"

// OfLoads returns the report for one-time loads, given the outcome of planning them.
func OfLoads(planned []status.Load, err error) *Report {
	c := checker{survey: &survey{Report: newReport()}}
	c.record(aboutLoads, err, true)
	c.Loads, c.Problems = append([]status.Load{}, planned...), append(c.Problems, c.problems...)
	return c.Report
}

func (r *Report) printLoads(w io.Writer) {
	if len(r.Loads) == 0 {
		return
	}
	grid := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(grid, "LOAD\tTARGET\tROWS")
	for _, l := range r.Loads {
		fmt.Fprintf(grid, "%d\t%s\t%s\n", l.Index, l.Target, status.Count(l.RowsEstimated))
	}
	_ = grid.Flush()
}
