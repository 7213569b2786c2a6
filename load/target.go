package load

import (
	"context"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
)

// A Target is a server that jobs fill.
type Target interface {
	Status() status.Target
	// Place returns where an input goes, given the load's `into`, which may be empty.
	Place(in *Input, into string, taken func(schema.Name) bool) (Place, error)
	Close()
	// holds reports whether a table of an input's server is the one of the given name here.
	holds(in *Input, read, name schema.Name) bool
	// segments is 1 on any server but Greenplum.
	segments() int64
	// connect opens a job's transaction.
	connect(ctx context.Context, j *Job) (sink, books, error)
}

// A Place is the name of a table on the target.
type Place struct {
	schema.Name
	// Searched says that a table of this name on the search path comes first.
	Searched bool
}

// A sink is one table of the target, within a job's transaction.
type sink interface {
	// lock waits until no other load has the table.
	lock(ctx context.Context) error
	// find looks at the table as it is now.
	find(ctx context.Context) (*table, error)
	// run runs the user's SQL.
	run(ctx context.Context, sql string) error
	// create makes a table for an input's rows, which commit puts in the place of any other.
	create(ctx context.Context, in *Input, names []string, key []int) (*table, error)
	// prepare makes the table ready for rows.
	prepare(ctx context.Context, feeds []*feed) error
	// writer says how the feed's columns are to be read, by setting its `as`, and returns what writes
	// them. That leaves nothing behind when it fails, and returns a refusal if a row is at fault.
	writer(ctx context.Context, f *feed) (writer, error)
	// finish follows the last row. It may find that some have to be rejected after all.
	finish(ctx context.Context, reject func(change.Reject) error) error
	commit(ctx context.Context) error
	close()
}

// A writer returns how many of the rows it has stored.
type writer func(ctx context.Context, rows []byte, count int64) (int64, error)

// books holds what the target keeps about loads into one table.
type books interface {
	// marks and keepMarks work within the job's transaction, and keep one text for each key.
	marks(ctx context.Context) (map[string]string, error)
	keepMarks(ctx context.Context, marks map[string]string) error
	// keepRejects and keepOriginals commit at once, so that their records outlast a load that fails.
	keepRejects(ctx context.Context, in *Input, rejects []change.Reject) error
	keepOriginals(ctx context.Context, in *Input, altered []change.Alteration) error
	// rejectsTable is for messages.
	rejectsTable() string
}

// A table is what a job needs to know of the table that it fills.
type table struct {
	name   schema.Name
	quoted string
	// columns is nil if there is no such table.
	columns []schema.StoredColumn
	// keys holds the names of the columns of each unique key, the primary one first.
	keys  [][]string
	empty bool
}

func (t *table) exists() bool { return t.columns != nil }

// A refusal says that some row cannot be stored. Its cause quotes no value, and its detail may.
type refusal struct{ column, cause, detail string }

func (r *refusal) Error() string { return r.cause }
