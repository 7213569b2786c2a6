package progress

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/status"
)

func copying(rows int64) *status.Status {
	return &status.Status{State: status.Snapshot, Tables: []status.Table{
		{Name: "shop.done", State: change.Live, RowsCopied: 1e9},
		{Name: "shop.big", State: change.Copying, RowsCopied: rows, RowsEstimated: 100_000},
		{Name: "shop.next", State: change.Pending, RowsCopied: 77, RowsEstimated: 20_000},
	}}
}

func TestARateLeavesOutRowsOfEarlierRuns(t *testing.T) {
	var log strings.Builder
	start := time.Now()
	f := follower{display: &Display{out: io.Discard}, log: slog.New(slog.NewTextHandler(&log, nil)), logged: start}
	for second := range int64(11) {
		f.observe(start.Add(time.Duration(second)*time.Second), copying(50_000+1000*second))
	}
	if want := "rows=60000 percent=50 rows_per_second=1000 time_left=1m01s\n"; !strings.HasSuffix(log.String(), want) || strings.Count(log.String(), "\n") != 1 {
		t.Errorf("got %s", &log)
	}
}

func TestAnIdlePipelineLogsNothing(t *testing.T) {
	var log strings.Builder
	f := follower{display: &Display{out: io.Discard}, log: slog.New(slog.NewTextHandler(&log, nil))}
	if f.observe(time.Now(), &status.Status{State: status.Streaming}); log.Len() > 0 {
		t.Errorf("got %s", &log)
	}
}

func TestAReportPutsUrgentTablesFirst(t *testing.T) {
	now, s := time.Now(), copying(25_000)
	s.Tables[1].CopyStartedAt = now.Add(-time.Minute)
	s.Tables = append(s.Tables, status.Table{Name: "shop.z", State: change.Failed, AsOf: new(now.Add(-26 * time.Hour)), Reason: "it\nbroke"})
	var text strings.Builder
	Report(&text, s, now, 2)
	want := `
TABLE     STATE    COPIED  INSERTS  UPDATES  DELETES  NOTE
shop.z    failed   0       0        0        0        rows are 1d02h old; it broke
shop.big  copying  25,000  0        0        0        25%; 3m01s left
... and 2 more
`
	if !strings.HasSuffix(text.String(), want) {
		t.Errorf("got:\n%s", &text)
	}
}
