package ddl

import (
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// A Statement is a logged statement with the settings of the connection that ran it.
type Statement struct {
	SQL                       []byte // in ClientCharset
	Database                  string // the default database
	SQLMode                   uint64
	ClientCharset             string
	ServerCollation           string // collation_server, for CREATE DATABASE
	UTF8MB4Collation          string // default_collation_for_utf8mb4, empty if not logged
	TimeZone                  string // empty if not logged
	ExplicitTimestampDefaults bool
}

// The bits of sql_mode that bear on DDL.
const (
	modeRealAsFloat        = 1 << 0
	modeANSIQuotes         = 1 << 2
	modeOracle             = 1 << 9
	modeMaxDB              = 1 << 12
	modeNoBackslashEscapes = 1 << 20
	modeStrictTrans        = 1 << 21
	modeStrictAll          = 1 << 22
	modeEmptyStringIsNull  = 1 << 32 // on MariaDB only
)

// Server describes the source.
type Server struct {
	MariaDB           bool
	Version           int // 80402 for 8.4.2
	LowerCaseNames    int
	DefaultCollations map[string]string // by character set
	MaxCharBytes      map[string]int    // by character set
	// Decode converts text to UTF-8.
	Decode func(charset string, b []byte) (string, error)
	// ToUTC converts a wall-clock time such as "2024-01-31 12:00:00". An empty result means that it
	// has no known equivalent.
	ToUTC func(datetime, zone string) (string, error)
	// Lookup returns an untracked table's definition as of the statement, or nil if it is not known.
	Lookup func(schema.Name) (*schema.Table, error)
}

// honoursInlineReferences reports whether REFERENCES in a column definition makes a foreign key.
func (s *Server) honoursInlineReferences() bool {
	if s.MariaDB {
		return s.Version >= 100500
	}
	return s.Version >= 90000
}

// An Effect is what a statement did.
type Effect struct {
	Steps []change.Schema
	// Unbounded says that the statement may have changed rows of any table. Tables are the tracked
	// ones that it names, and Reason says what kind of statement it was.
	Unbounded bool
	Tables    []schema.Name
	Reason    string
	// Internal says that an Unbounded statement names only tables of the database mysql.
	Internal bool
}

// A run is the work on one statement.
type run struct {
	*Catalog
	stmt   Statement
	effect Effect
	err    error // the first from a callback
	// doubtfulText says that the statement is read as UTF-8 on the evidence of its looks alone.
	doubtfulText bool
}

func (r *run) mode(bits uint64) bool { return r.stmt.SQLMode&bits != 0 }

func (r *run) failed(err error) bool {
	if r.err == nil {
		r.err = err
	}
	return err != nil
}

// announce records a step and, for those that concern one definition, stores its outcome.
func (r *run) announce(step change.Schema) {
	switch step.Op {
	case change.Create, change.Alter, change.Recopy, change.Observe:
		r.put(step.Name, step.Table)
	case change.Drop:
		r.remove(step.Name)
	default:
	}
	r.effect.Steps = append(r.effect.Steps, step)
}

func (r *run) recopy(n schema.Name, t *schema.Table, reason string) {
	r.announce(change.Schema{Op: change.Recopy, Name: n, Table: t, Reason: reason})
}

// restate announces a definition whose columns did not change.
func (r *run) restate(t *schema.Table) {
	r.announce(change.Schema{Op: change.Alter, Name: t.Name, Table: t, From: identity(len(t.Columns))})
}

func identity(n int) []int {
	places := make([]int, n)
	for i := range places {
		places[i] = i
	}
	return places
}
