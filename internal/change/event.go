// Package change holds what flows between the stages: rows, schema changes, commits and their
// positions, the chunks of a copy, and the state of each table.
package change

import (
	"time"

	"github.com/plumline/plumline/internal/schema"
)

// Kind says what an Event is.
type Kind uint8

// The kinds of event. Savepoints and XA are settled before a source emits any.
const (
	Insert Kind = iota
	Update
	Delete
	SchemaChange
	Commit
)

// An Event is one step of a source's single ordered sequence.
type Event struct {
	Kind Kind

	// Table is the definition that Rows were decoded with.
	Table *schema.Table
	// Rows holds Row images back to back: the new row of an Insert, the old row of a Delete, and
	// the old and then the new row of an Update. An old row of a keyed table holds only the key and
	// the columns that foreign keys refer to.
	Rows []byte
	// Partial says that some image in Rows lacks a column that it would usually have.
	Partial bool
	// NoCascade says that the source had foreign key checks off.
	NoCascade bool
	Altered   []Alteration
	// CommittedAt is when the source committed the transaction, in microseconds since 1970.
	CommittedAt int64

	Schema *Schema

	// Position is where the source stands after a Commit.
	Position Position
}

// A Position is a commit boundary of one source. Only that source interprets GTID to Server.
type Position struct {
	GTID   string `json:"gtid"`
	File   string `json:"file"`
	Offset uint64 `json:"offset"`
	// ByGTID says that GTID is complete, so that the position holds on other servers too.
	ByGTID bool `json:"by_gtid,omitempty"`
	// FileCreated tells File from a later file of the same name.
	FileCreated uint32 `json:"file_created,omitempty"`
	// Server identifies the server that File and Offset belong to.
	Server string `json:"server,omitempty"`

	// Time is when the source stood here, by the daemon's clock.
	Time time.Time `json:"time,omitzero"`
	// Order compares positions read from one running server. It is not stored.
	Order Order `json:"-"`
}

// Order grows along a source's sequence of events.
type Order uint64
