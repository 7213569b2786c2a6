package verify

import (
	"context"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// A reader is all that differs between a MySQL and a PostgreSQL source. It is safe for concurrent use.
type reader interface {
	catalog
	changeLog
	rowReader
	close()
}

type catalog interface {
	// tables returns the chosen tables of the given databases, and of those that the settings add.
	tables(ctx context.Context, databases []string, chosen func(schema.Name) bool) ([]*schema.Table, map[schema.Name]source.Size, error)
	// table returns nil if there is none.
	table(ctx context.Context, name schema.Name) (*schema.Table, error)
}

type changeLog interface {
	// logs reports whether the source keeps a log of its changes, which end needs.
	logs() bool
	end(ctx context.Context) (change.Order, error)
	// order returns 0 for a position of another server.
	order(at change.Position) change.Order
	// awaitVisible returns true once a SELECT of the table sees all that the log holds now, or false if it cannot tell.
	awaitVisible(ctx context.Context, t *schema.Table) (bool, error)
}

type rowReader interface {
	// relation is how a query names a table.
	relation(t *schema.Table) string
	query(ctx context.Context, sql string) ([][]string, error)
	// descending names those columns of an index.
	descending(ctx context.Context, t *schema.Table, index string) ([]string, error)
	// bound returns the first row of a query for the splitter's columns that can be one, or nil.
	bound(ctx context.Context, s *splitter, query string) (bound, error)
	// rows gives the builder the rows that meet the condition, or all if it is empty.
	rows(ctx context.Context, b *rowBuilder, condition string) error
}
