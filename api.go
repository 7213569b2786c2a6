package plumline

import (
	"context"
	"log/slog"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/preflight"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
)

// LoadConfig reads a YAML, TOML or JSON file as the command does: over the defaults, and under the
// PLUMLINE_ variables. With "" it reads the variables alone. Each mistake is a *ConfigError.
func LoadConfig(file string) (Config, error) { return config.Load(file) }

// Check makes the checks that `plumline run` makes before it starts, and writes nothing. It returns
// the problems if one would stop the whole pipeline, and otherwise logs what it found.
func Check(ctx context.Context, cfg Config, log *slog.Logger) error {
	if _, err := New(cfg, log); err != nil {
		return err
	}
	if log == nil {
		log = slog.Default()
	}
	return preflight.Admit(ctx, cfg, preflight.Follow, log)
}

// The parts of a Config. Each field stands for the key in its tag, which docs/configuration.md explains.
type (
	// A Source is one of several servers.
	Source = config.Source
	// A Rule changes how the tables that it matches are replicated.
	Rule = config.Rule
	// ColumnRules are the part of a Rule that chooses, hides and names columns.
	ColumnRules = config.ColumnRules
	// RowRules are the part of a Rule that says where rows go.
	RowRules = config.RowRules
	// PostgresRule is the part of a Rule that is for a PostgreSQL source.
	PostgresRule = config.PostgresRule
	// Layout says how the target stores a table.
	Layout = config.Layout
	// A ColumnType gives columns another type on the target.
	ColumnType = config.ColumnType
	// A ColumnName gives a column another name on the target.
	ColumnName = config.ColumnName
	// A Mask hides the values of columns.
	Mask = config.Mask
	// Computed is a column that the target works out.
	Computed = config.Computed

	// A Transfer is a one-time load.
	Transfer = config.Transfer
	// An Input is what a Transfer reads.
	Input = config.Input
	// ErrorLimit says how many rows of a Transfer the target may refuse.
	ErrorLimit = config.ErrorLimit

	// ApplyConfig is the section `apply`.
	ApplyConfig = config.Apply
	// SnapshotConfig is the section `snapshot`.
	SnapshotConfig = config.Snapshot
	// RecopyConfig is the section `recopy`.
	RecopyConfig = config.Recopy
	// RejectsConfig is the section `rejects`.
	RejectsConfig = config.Rejects
	// VerifyConfig is the section `verify`.
	VerifyConfig = config.Verify
	// GpfdistConfig is the section `gpfdist`.
	GpfdistConfig = config.Gpfdist
	// PostgresConfig is the section `postgres`.
	PostgresConfig = config.Postgres

	// Bytes is a size.
	Bytes = config.Bytes
	// A ConfigError is a mistake in one setting.
	ConfigError = config.Error
)

// The units of Bytes.
const (
	KiB = config.KiB
	MiB = config.MiB
	GiB = config.GiB
	TiB = config.TiB
)

// The modes of a Transfer.
const (
	Overwrite = config.Overwrite
	Append    = config.Append
	Upsert    = config.Upsert
	Replace   = config.Replace
	Update    = config.Update
)

// The parts of a Status.
type (
	// State is what a pipeline is doing.
	State = status.State
	// Progress says how far the target has followed a source.
	Progress = status.Progress
	// Position is the last source commit that the target shows.
	Position = status.Position
	// SourceStatus describes one source server.
	SourceStatus = status.Source
	// SlotStatus describes the replication slot of a PostgreSQL source.
	SlotStatus = status.Slot
	// TargetStatus describes the target server.
	TargetStatus = status.Target
	// TableStatus describes one replicated table.
	TableStatus = status.Table
	// TableState is how far a table can be trusted.
	TableState = change.Phase
	// LoadStatus describes what a one-time load does to one table.
	LoadStatus = status.Load
	// LoadState is how far a one-time load has come.
	LoadState = status.LoadState
	// An Event is a schema change, a copy or an error.
	Event = status.Event
	// EventKind sorts events.
	EventKind = status.EventKind
	// Totals adds up the tables.
	Totals = status.Totals

	// TableName is a source table's name, as Repair takes it.
	TableName = schema.Name
)

// The states of a pipeline.
const (
	StateStarting  = status.Starting
	StateStandby   = status.Standby
	StateSnapshot  = status.Snapshot
	StateStreaming = status.Streaming
	StatePaused    = status.Paused
	StateRetrying  = status.Retrying
	StateStopped   = status.Stopped
)

// The states of a table.
const (
	TablePending  = change.Pending
	TableCopying  = change.Copying
	TableLive     = change.Live
	TablePeriodic = change.Periodic
	TableStale    = change.Stale
	TableFailed   = change.Failed
	TableDropped  = change.Dropped
)

// The states of a load.
const (
	LoadPending = status.LoadPending
	LoadRunning = status.LoadRunning
	LoadDone    = status.LoadDone
	LoadSkipped = status.LoadSkipped
	LoadFailed  = status.LoadFailed
)

// The kinds of event.
const (
	SchemaEvent  = status.SchemaEvent
	CopyEvent    = status.CopyEvent
	AlteredEvent = status.AlteredEvent
	ErrorEvent   = status.ErrorEvent
)
