# Scrape each daemon's /metrics in a job named plumline. docs/operations.md has an entry for each alert.
groups:
  - name: plumline
    rules:
      - alert: PlumlineDown
        expr: up{job="plumline"} == 0 or absent(up{job="plumline"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The daemon {{ $labels.instance }} does not answer; its log says why it ended."
      - alert: PlumlineRetrying
        # A daemon that fails again soon after each reconnect is not retrying at every scrape.
        expr: avg_over_time(plumline_state{state="retrying"}[5m]) > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} keeps failing; `plumline status` shows the last error."
      - alert: PlumlineLagHigh
        expr: plumline_lag_seconds > 300 unless ignoring (state) plumline_state{state=~"paused|standby"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind."
      - alert: PlumlineTableStopped
        expr: plumline_table_not_live{state=~"stale|failed"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} is {{ $labels.state }}; `plumline status` shows the cause and the remedy."
      - alert: PlumlineBinlogExpiring
        # The lag has used up half of the time for which the source keeps its binlog.
        expr: plumline_binlog_retention_seconds < ignoring (source) group_left plumline_lag_seconds
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "In {{ $value | humanizeDuration }} the source may purge binlog that {{ $labels.instance }} has not applied."
      - alert: PlumlineWALRetained
        # With a limit, half of it is used up. Without one, the slot holds 10 GiB.
        expr: plumline_wal_retained_bytes > plumline_wal_room_bytes or (plumline_wal_retained_bytes > 10 * 2^30 unless plumline_wal_room_bytes)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.source }} keeps {{ $value | humanize1024 }}B of WAL for {{ $labels.instance }}."
      - alert: PlumlinePausedLong
        expr: plumline_state{state="paused"} == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has been paused for six hours; run `plumline resume`."
      - alert: PlumlineTableDiffers
        expr: plumline_table_differences > 0
        labels: {severity: warning}
        annotations:
          summary: "Verification found {{ $value }} rows of {{ $labels.table }} that differ from the source."
      - alert: PlumlineValuesAltered
        expr: increase(plumline_table_altered_values_total[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.table }} has values that the target cannot hold; see plumline.altered_values."
