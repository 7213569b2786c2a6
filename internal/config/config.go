// Package config holds a pipeline's settings, and reads them from flags, the environment and a file.
package config

import (
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Config is all that a pipeline can be told. Start from Default.
type Config struct {
	Source string `key:"source"`
	Target string `key:"target"`
	// Sources takes the place of Source where there are several servers.
	Sources []Source `key:"sources"`
	// Databases are patterns for the databases to replicate beside the one in the URL.
	Databases []string `key:"databases"`
	// SourceName is that of the one source in a result of PerSource, if it has a name.
	SourceName string
	// SourcePassword and TargetPassword replace those in the URLs, unless they are empty.
	SourcePassword string `key:"source_password,secret"`
	TargetPassword string `key:"target_password,secret"`

	// Name tells pipelines on one target apart. Empty stands for the source database's name.
	Name     string `key:"name"`
	StateDir string `key:"state_dir"`
	Listen   string `key:"listen"`
	// ControlToken admits control calls over TCP. Without it there are none.
	ControlToken string `key:"control_token,secret"`
	// MaxLag is the lag above which the pipeline is not ready.
	MaxLag time.Duration `key:"max_lag"`
	// Memory is what the process may take. Batches and queues are shares of it.
	Memory Bytes `key:"memory"`
	// ServerID is the replica ID shown to the source. With 0 the daemon picks one.
	ServerID uint32 `key:"server_id"`
	// NewSource accepts a source that does not continue the stored position, and copies all tables
	// from it. It has no key, because it must not stay in force.
	NewSource bool

	// TargetSchema is empty for a schema named after the source database.
	TargetSchema string `key:"target_schema"`
	KeepCase     bool   `key:"keep_case"`
	// Adopt and Layout hold for the tables whose rules say nothing else. Read them through For.
	Adopt  bool   `key:"adopt"`
	Layout Layout `key:"layout"`
	Tables []Rule `key:"tables"`
	// Include and Exclude are patterns for tables. Rules come after them.
	Include []string `key:"include"`
	Exclude []string `key:"exclude"`
	// NewTables and NewColumns are "add" or "ignore".
	NewTables  string `key:"new_tables"`
	NewColumns string `key:"new_columns"`
	// Grant lists the roles that may read every table.
	Grant   []string `key:"grant"`
	MaskKey string   `key:"mask_key,secret"`

	Loads    []Transfer `key:"loads"`
	Postgres Postgres   `key:"postgres"`

	Apply    Apply    `key:"apply"`
	Snapshot Snapshot `key:"snapshot"`
	Recopy   Recopy   `key:"recopy"`
	Rejects  Rejects  `key:"rejects"`
	Verify   Verify   `key:"verify"`
	Gpfdist  Gpfdist  `key:"gpfdist"`
}

// Apply shapes the batches of changes.
type Apply struct {
	// Interval is the least time between commits when caught up. With nil it depends on the target.
	Interval *time.Duration `key:"interval"`
}

// Snapshot shapes the copies of tables.
type Snapshot struct {
	Readers   int   `key:"readers"`
	ChunkSize Bytes `key:"chunk_size"`
	// CollectLimit caps the changes that are kept on the target for a table while it is copied.
	CollectLimit Bytes `key:"collect_limit"`
	// Source is a replica of the source, from which chunks are read instead.
	Source string `key:"source"`
	// These three limit the load on the source, unless they are 0.
	RowsPerSecond     int   `key:"rows_per_second"`
	BytesPerSecond    Bytes `key:"bytes_per_second"`
	MaxThreadsRunning int   `key:"max_threads_running"`
}

// Rejects says how many rows of each table may be set aside because the target refuses them.
type Rejects struct {
	Limit int `key:"limit"`
}

// Recopy holds the brakes on copies that nobody asked for.
type Recopy struct {
	PerDay    int   `key:"per_day"`
	AutoLimit Bytes `key:"auto_limit"`
}

// Verify sets up background verification, which is off while RowsPerSecond is 0.
type Verify struct {
	RowsPerSecond int           `key:"rows_per_second"`
	Every         time.Duration `key:"every"`
	Repair        bool          `key:"repair"`
}

// Gpfdist sets up the server from which Greenplum's segments pull large loads.
type Gpfdist struct {
	// Mode is "auto", "on" or "off".
	Mode      string `key:"mode"`
	Listen    string `key:"listen"`
	Advertise string `key:"advertise"`
	CertFile  string `key:"cert_file"`
	KeyFile   string `key:"key_file"`
	CAFile    string `key:"ca_file"`
}

// Default returns the settings that hold unless the user gives others. It lacks Source and Target.
func Default() Config {
	return Config{
		StateDir:   defaultStateDir(),
		Listen:     "127.0.0.1:7586",
		MaxLag:     time.Minute,
		NewTables:  "add",
		NewColumns: "add",
		Memory:     256 * MiB,
		Snapshot:   Snapshot{Readers: 4, ChunkSize: 32 * MiB, CollectLimit: 50 * GiB, MaxThreadsRunning: 100},
		Recopy:     Recopy{PerDay: 3, AutoLimit: 50 * GiB},
		Verify:     Verify{Every: 24 * time.Hour, Repair: true},
		Gpfdist:    Gpfdist{Mode: "auto"},
	}
}

func defaultStateDir() string {
	// systemd joins several directories with colons.
	if dir, _, _ := strings.Cut(os.Getenv("STATE_DIRECTORY"), ":"); dir != "" {
		return dir
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "plumline")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "state", "plumline")
	}
	return ".plumline"
}
