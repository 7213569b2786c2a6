package load

import (
	"context"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
)

// An Input is one table, view or query of one source.
type Input struct {
	Reader
	// Config is the settings as the input's source sees them.
	Config *config.Config
	// Label names the input for people, and Identity for its watermark.
	Label, Identity string
	// Definition describes the rows, as the table rules have shaped them.
	Definition *schema.Table
	// Stored holds the places of the columns that are no expressions. Only they are sure to read the same twice.
	Stored []int
	// Reads names the tables that the rows are known to come from. Server is equal to the target's
	// instance if they are there.
	Reads  []schema.Name
	Server string
	// Rows and Bytes are estimates, or 0.
	Rows, Bytes int64
	// MySQL says that the source is MySQL or MariaDB. Statement then has the lines of its CREATE TABLE,
	// if the rows are those of a whole table and the target is of that family too.
	MySQL     bool
	Statement []string
}

// A Reader reads an input.
type Reader interface {
	// Read calls each for the streams that make up a part, perhaps side by side. The definition is the
	// input's own, but for the forms in which the target wants some columns.
	Read(ctx context.Context, as *schema.Table, part Part, each func(context.Context, Stream) error) error
	// Watermark returns the value of the incremental column from which the next run must read, given
	// that from which this one does. Either is empty for the very start.
	Watermark(ctx context.Context, last string) (string, error)
}

// A Part is the rows whose incremental column is at least From and less than Before. An empty bound
// is open. The rows with NULL there belong to the part that has no Before.
type Part struct{ From, Before string }

// A Stream is the result of one statement, not yet read.
type Stream interface {
	// Each calls write with whole change.Row tuples, in a buffer that it then reuses.
	Each(ctx context.Context, write func(rows []byte) error) error
	// Count returns the number of rows so far.
	Count() int64
	Altered() []change.Alteration
}
