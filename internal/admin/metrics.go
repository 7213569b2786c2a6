package admin

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/status"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("plumline_"+name, help, labels, nil)
}

var (
	infoMetric      = describe("info", "Always 1; the labels describe the pipeline.", "pipeline", "version", "loader")
	stateMetric     = describe("state", "1 for the state that the pipeline is in, 0 for the others.", "state")
	readyMetric     = describe("ready", "1 if every table is live and the lag is within max_lag.")
	lagMetric       = describe("lag_seconds", "Age of the oldest source commit that the target does not show.")
	readLagMetric   = describe("read_lag_seconds", "Part of the lag that arises in reading the binlog.")
	applyLagMetric  = describe("apply_lag_seconds", "Part of the lag that arises in writing to the target.")
	retentionMetric = describe("binlog_retention_seconds", "Time until the source may purge the binlog at the checkpoint.", "source")
	retainedMetric  = describe("wal_retained_bytes", "WAL that a PostgreSQL source keeps for the pipeline's slot.", "source")
	roomMetric      = describe("wal_room_bytes", "WAL that the source will still keep before it gives the slot up.", "source")
	batchesMetric   = describe("batches_total", "Batches committed on the target.")
	errorMetric     = describe("last_error_timestamp_seconds", "Time of the latest error.")
	tablesMetric    = describe("tables", "Number of tables in each state.", "state")
	changesMetric   = describe("changes_total", "Source row changes applied.", "operation")
	rowsLeftMetric  = describe("copy_rows_left", "Estimate of the rows that pending and running copies have yet to read.")

	notLiveMetric      = describe("table_not_live", "1 for each table that is not live.", "table", "state")
	asOfMetric         = describe("table_as_of_timestamp_seconds", "Time from which the rows of a periodic table date.", "table")
	tableChangesMetric = describe("table_changes_total", "Source row changes applied to a table.", "table")
	copiesMetric       = describe("table_copies_total", "Finished copies of a table.", "table")
	rowsCopiedMetric   = describe("table_copied_rows_total", "Rows read by a table's current or last copy.", "table")
	alteredMetric      = describe("table_altered_values_total", "Values that the target cannot hold as they are.", "table")
	verifiedMetric     = describe("table_verified_timestamp_seconds", "Time when background verification last finished a table.", "table")
	differencesMetric  = describe("table_differences", "Rows that differed at a table's last verification.", "table")
)

var states = []status.State{
	status.Starting, status.Standby, status.Snapshot, status.Streaming, status.Paused, status.Retrying, status.Stopped,
}

func metrics(p Pipeline, options Options) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{p, options}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// A collector turns the status into metrics at each scrape, so that the two cannot disagree.
type collector struct {
	pipeline Pipeline
	options  Options
}

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(to chan<- prometheus.Metric) {
	s, out := c.pipeline.Status(), sink(to)
	out.gauge(infoMetric, 1, s.Pipeline, c.options.Version, s.Target.Loader)
	for _, state := range states {
		out.gauge(stateMetric, bit(s.State == state), string(state))
	}
	out.gauge(readyMetric, bit(s.Unready(c.options.MaxLag) == ""))
	out.gauge(lagMetric, s.LagSeconds)
	out.gauge(readLagMetric, s.ReadLagSeconds)
	out.gauge(applyLagMetric, s.ApplyLagSeconds)
	out.counter(batchesMetric, s.Batches)
	if !s.LastErrorAt.IsZero() {
		out.gauge(errorMetric, float64(s.LastErrorAt.Unix()))
	}
	for _, source := range s.Sources {
		if source.RetentionSeconds != nil {
			out.gauge(retentionMetric, *source.RetentionSeconds, source.Name)
		}
		if slot := source.Slot; slot != nil {
			if out.gauge(retainedMetric, float64(slot.RetainedBytes), source.Name); slot.RoomBytes != nil {
				out.gauge(roomMetric, float64(*slot.RoomBytes), source.Name)
			}
		}
	}

	totals := s.Totals()
	for _, phase := range status.Phases {
		out.gauge(tablesMetric, float64(totals.Tables[phase]), string(phase))
	}
	out.gauge(rowsLeftMetric, float64(totals.RowsLeft))
	var inserts, updates, deletes int64
	for i := range s.Tables {
		t := &s.Tables[i]
		inserts, updates, deletes = inserts+t.Inserts, updates+t.Updates, deletes+t.Deletes
		// A dropped table may share its name with a new one.
		if t.State != change.Dropped {
			out.table(t)
		}
	}
	out.counter(changesMetric, inserts, "insert")
	out.counter(changesMetric, updates, "update")
	out.counter(changesMetric, deletes, "delete")
}

type sink chan<- prometheus.Metric

// table keeps the series of a healthy table few, as there may be thousands of tables.
func (out sink) table(t *status.Table) {
	out.counter(tableChangesMetric, t.Inserts+t.Updates+t.Deletes, t.Name)
	out.counter(copiesMetric, int64(t.Copies), t.Name)
	out.counter(rowsCopiedMetric, t.RowsCopied, t.Name)
	out.counter(alteredMetric, t.Altered, t.Name)
	if t.State != change.Live {
		out.gauge(notLiveMetric, 1, t.Name, string(t.State))
	}
	if t.State == change.Periodic && t.AsOf != nil {
		out.gauge(asOfMetric, float64(t.AsOf.Unix()), t.Name)
	}
	if !t.VerifiedAt.IsZero() {
		out.gauge(verifiedMetric, float64(t.VerifiedAt.Unix()), t.Name)
		out.gauge(differencesMetric, float64(t.Differences), t.Name)
	}
}

func (out sink) gauge(d *prometheus.Desc, value float64, labels ...string) {
	out.send(d, prometheus.GaugeValue, value, labels)
}

func (out sink) counter(d *prometheus.Desc, value int64, labels ...string) {
	out.send(d, prometheus.CounterValue, float64(value), labels)
}

func (out sink) send(d *prometheus.Desc, kind prometheus.ValueType, value float64, labels []string) {
	// A name that is not UTF-8 costs its own series and no others.
	if m, err := prometheus.NewConstMetric(d, kind, value, labels...); err == nil {
		out <- m
	}
}

func bit(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
