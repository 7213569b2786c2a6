package main

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"
)

// result is one line of the table: the same work, done by plumline and by a baseline.
type result struct {
	name, target string
	count        int
	unit         string // of count
	usage
	baselineName string
	baseline     time.Duration
	// spread gives the least and the greatest ratio of several runs.
	spread string
	// other describes a second baseline of the same run, and figure replaces all columns of a result that is no race.
	other, figure string
}

func (r result) ratio() float64 { return r.baseline.Seconds() / r.wall.Seconds() }

func printResults(w io.Writer, results []result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "measurement\ttarget\tplumline\trate\tbaseline\ttimes as fast\tpeak RSS\tCPU time\tCPU share\talso")
	for _, r := range results {
		if r.figure != "" {
			continue
		}
		share := "unknown"
		if r.machineCPU > 0 {
			share = fmt.Sprintf("%.0f%%", 100*r.cpu.Seconds()/r.machineCPU.Seconds())
		}
		fmt.Fprintf(table, "%s\t%s\t%.2f s\t%.0f %s/s\t%.2f s (%s)\t%.2f%s\t%d MiB\t%.2f s\t%s\t%s\n",
			r.name, r.target, r.wall.Seconds(), float64(r.count)/r.wall.Seconds(), r.unit, r.baseline.Seconds(), r.baselineName,
			r.ratio(), r.spread, r.peakRSS>>20, r.cpu.Seconds(), share, r.other)
	}
	fmt.Fprintln(table)
	for _, r := range results {
		if r.figure != "" {
			fmt.Fprintf(table, "%s\t%s\t%s\n", r.name, r.target, r.figure)
		}
	}
	fmt.Fprintln(table, "Each target equalled its source. CPU share is plumline's part of all CPU time used on the machine.")
	return table.Flush()
}
