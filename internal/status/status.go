// Package status holds the one description of a pipeline that feeds the log, the command line, the
// JSON, the metrics and the page.
package status

import (
	"time"

	"github.com/plumline/plumline/internal/change"
)

// State is what a pipeline is doing.
type State string

// The states of a pipeline.
const (
	Starting State = "starting"
	// Standby waits for another daemon of the same pipeline to end.
	Standby State = "standby"
	// Snapshot lasts while some table awaits its first copy.
	Snapshot  State = "snapshot"
	Streaming State = "streaming"
	Paused    State = "paused"
	Retrying  State = "retrying"
	Stopped   State = "stopped"
)

// Status describes a pipeline at one moment. Counts start with the process unless they say otherwise.
type Status struct {
	Pipeline  string    `json:"pipeline"`
	State     State     `json:"state"`
	StartedAt time.Time `json:"started_at"`
	// Progress is that of the source furthest behind.
	Progress
	LastError   string    `json:"last_error"`
	LastErrorAt time.Time `json:"last_error_at,omitzero"`
	PausedUntil time.Time `json:"paused_until,omitzero"`
	Batches     int64     `json:"batches"`
	Sources     []Source  `json:"sources"`
	Target      Target    `json:"target"`
	Tables      []Table   `json:"tables"`
	// Loads takes the place of Tables in a pipeline of one-time loads.
	Loads []Load `json:"loads,omitempty"`
	// Events holds the latest schema changes, copies and errors, oldest first.
	Events []Event `json:"events"`
}

// Progress says how far the target has followed a source.
type Progress struct {
	// LagSeconds is the age of the oldest source commit that the target does not show. It is the
	// sum of the other two.
	LagSeconds      float64  `json:"lag_seconds"`
	ReadLagSeconds  float64  `json:"read_lag_seconds"`
	ApplyLagSeconds float64  `json:"apply_lag_seconds"`
	Position        Position `json:"position"`
}

// Position is the last source commit that the target shows.
type Position struct {
	GTID   string `json:"gtid"`
	File   string `json:"file"`
	Offset uint64 `json:"offset"`
	// LSN is Offset as PostgreSQL prints it. File is then the slot.
	LSN string `json:"lsn,omitempty"`
}

// Source describes one source server.
type Source struct {
	// Name is the source's address, without its password. One that the settings name has that in Address, and its own State.
	Name    string `json:"name"`
	Address string `json:"address,omitempty"`
	State   State  `json:"state,omitempty"`
	Version string `json:"version"`
	Progress
	// RetentionSeconds is the time until the source may purge the binlog at Position, if it ever does.
	RetentionSeconds *float64 `json:"retention_seconds,omitempty"`
	// Slot is set for a PostgreSQL source that is followed.
	Slot *Slot `json:"slot,omitempty"`
}

// Slot describes a replication slot.
type Slot struct {
	Name string `json:"name"`
	// RetainedBytes is the WAL that the source keeps for the slot. RoomBytes is how much more it will
	// keep before it gives the slot up, if anything limits that.
	RetainedBytes int64  `json:"retained_bytes"`
	RoomBytes     *int64 `json:"room_bytes,omitempty"`
}

// Target describes the target server.
type Target struct {
	Name    string `json:"name"`
	Product string `json:"product"`
	// Loader is how large loads travel, "copy" or "gpfdist", and LoaderReason why.
	Loader       string `json:"loader"`
	LoaderReason string `json:"loader_reason,omitempty"`
}

// Table describes one replicated table.
type Table struct {
	Name   string       `json:"name"`
	Target string       `json:"target"`
	State  change.Phase `json:"state"`
	// Reason says why the table is not live, and what to do if anything.
	Reason string     `json:"reason,omitempty"`
	AsOf   *time.Time `json:"as_of"`

	// Copies counts the finished copies ever. The rest describe the current copy, or else the last.
	Copies        int       `json:"copies"`
	RowsCopied    int64     `json:"rows_copied"`
	RowsEstimated int64     `json:"rows_estimated,omitempty"`
	BytesCopied   int64     `json:"bytes_copied,omitempty"`
	CopyStartedAt time.Time `json:"copy_started_at,omitzero"`
	CopyEndedAt   time.Time `json:"copy_ended_at,omitzero"`

	Inserts int64 `json:"inserts"`
	Updates int64 `json:"updates"`
	Deletes int64 `json:"deletes"`
	// Altered counts the values that the target cannot hold as they are.
	Altered         int64            `json:"altered_values"`
	AlteredByColumn map[string]int64 `json:"altered_by_column,omitempty"`

	// VerifiedAt is when background verification last finished the table, and Differences what it found.
	VerifiedAt  time.Time `json:"verified_at,omitzero"`
	Differences int64     `json:"differences,omitempty"`
}

// EventKind sorts events for display.
type EventKind string

// The kinds of event.
const (
	SchemaEvent  EventKind = "schema"
	CopyEvent    EventKind = "copy"
	AlteredEvent EventKind = "altered"
	ErrorEvent   EventKind = "error"
)

// An Event is something that an operator may want to know of. It holds no row data.
type Event struct {
	Time    time.Time `json:"time"`
	Kind    EventKind `json:"kind"`
	Table   string    `json:"table,omitempty"`
	Message string    `json:"message"`
}
