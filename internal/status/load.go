package status

import "time"

// LoadState is how far a one-time load has come with a table.
type LoadState string

// The states of a load.
const (
	LoadPending LoadState = "pending"
	LoadRunning LoadState = "loading"
	LoadDone    LoadState = "done"
	// LoadSkipped is a table that was left alone because it exists.
	LoadSkipped LoadState = "skipped"
	LoadFailed  LoadState = "failed"
)

// Load describes what a one-time load does to one table of the target.
type Load struct {
	// Index is the load's place in the config's list.
	Index  int       `json:"index"`
	Target string    `json:"target"`
	State  LoadState `json:"state"`
	Error  string    `json:"error,omitempty"`

	RowsEstimated  int64 `json:"rows_estimated,omitempty"`
	BytesEstimated int64 `json:"bytes_estimated,omitempty"`
	RowsRead       int64 `json:"rows_read"`
	BytesRead      int64 `json:"bytes_read"`
	// RowsWritten stays 0 until the load commits.
	RowsWritten  int64 `json:"rows_written"`
	RowsRejected int64 `json:"rows_rejected"`
	// RejectsKeptIn names the table that holds the rejected rows, once it has some.
	RejectsKeptIn string `json:"rejects_kept_in,omitempty"`
	// Altered counts the values that the target cannot hold as they are.
	Altered int64 `json:"altered_values"`
	// Rounded counts those of them that have more digits than their column keeps.
	Rounded int64 `json:"rounded_values"`

	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}
