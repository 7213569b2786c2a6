package job

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/status"
)

// A Summary tells how a run went.
type Summary struct {
	StartedAt    time.Time     `json:"started_at"`
	EndedAt      time.Time     `json:"ended_at"`
	RowsRead     int64         `json:"rows_read"`
	BytesRead    int64         `json:"bytes_read"`
	RowsWritten  int64         `json:"rows_written"`
	RowsRejected int64         `json:"rows_rejected"`
	Altered      int64         `json:"altered_values"`
	Loads        []status.Load `json:"loads"`
	Error        string        `json:"error,omitempty"`
}

// Summarize adds up the loads of all branches.
func Summarize(loads []status.Load, start, end time.Time) Summary {
	s := Summary{StartedAt: start, EndedAt: end, Loads: loads}
	for _, l := range loads {
		s.RowsRead += l.RowsRead
		s.BytesRead += l.BytesRead
		s.RowsWritten += l.RowsWritten
		s.RowsRejected += l.RowsRejected
		s.Altered += l.Altered
	}
	return s
}

// Write prints DataX's closing lines. Each keeps its label, which scripts search for.
func (s Summary) Write(w io.Writer) {
	took := s.EndedAt.Sub(s.StartedAt)
	seconds := max(took.Seconds(), 0.001)
	for _, line := range [][3]string{
		{"Started", "任务启动时刻", s.StartedAt.Format(time.DateTime)},
		{"Ended", "任务结束时刻", s.EndedAt.Format(time.DateTime)},
		{"Time taken", "任务总计耗时", fmt.Sprintf("%.0fs", took.Seconds())},
		{"Throughput", "任务平均流量", strings.NewReplacer(" ", "", "i", "").Replace(config.Bytes(float64(s.BytesRead)/seconds).String()) + "/s"},
		{"Record rate", "记录写入速度", fmt.Sprintf("%.0frec/s", float64(s.RowsRead)/seconds)},
		{"Records read", "读出记录总数", fmt.Sprint(s.RowsRead)},
		{"Records failed", "读写失败总数", fmt.Sprint(s.RowsRejected)},
	} {
		fmt.Fprintf(w, "%-15s %s : %19s\n", line[0], line[1], line[2])
	}
}

// Pace describes a branch's speed limit and the time that it implies, or returns "" if it has none.
func Pace(limits config.Snapshot, planned []status.Load) string {
	var rows, bytes int64
	for _, l := range planned {
		rows, bytes = rows+l.RowsEstimated, bytes+l.BytesEstimated
	}
	var rates []string
	var least float64
	if limits.BytesPerSecond > 0 {
		rates, least = append(rates, limits.BytesPerSecond.String()+"/s"), float64(bytes)/float64(limits.BytesPerSecond)
	}
	if limits.RowsPerSecond > 0 {
		rates, least = append(rates, status.Count(limits.RowsPerSecond)+" records/s"), max(least, float64(rows)/float64(limits.RowsPerSecond))
	}
	if rates == nil {
		return ""
	}
	span := func(seconds float64) string {
		return status.Span(time.Duration(min(seconds, 1e9) * float64(time.Second)))
	}
	var implied string
	switch {
	case least > 0:
		implied = fmt.Sprintf("about %s will take at least %s", status.Plural(rows, "record"), span(least))
	case limits.RowsPerSecond > 0:
		implied = "each million records will take at least " + span(1e6/float64(limits.RowsPerSecond))
	default:
		implied = "each GiB will take at least " + span(float64(config.GiB)/float64(limits.BytesPerSecond))
	}
	return fmt.Sprintf("the job limits its speed to %s, so %s; --ignore-speed lifts the limit", strings.Join(rates, " and "), implied)
}
