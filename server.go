package plumline

import (
	"context"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/verify"
)

// An address says how to reach a source.
type address struct {
	// name has no password, and pipeline is the name of a pipeline that is given none.
	name, pipeline string
	// Database is the one that a table's name may leave out.
	Database string
	// open connects, and makes sure that the source can serve the session's goal.
	open func(context.Context, *session) (server, error)
	// detach removes what a pipeline has made on the source. It is nil where that is nothing.
	detach func(ctx context.Context, pipeline string, cp *change.Checkpoint) error
}

func (a address) String() string { return a.name }

func parseAddress(cfg *Config) (address, error) {
	if pgsource.IsURL(cfg.Source) {
		return postgresAddress(cfg)
	}
	return mysqlAddress(cfg)
}

// A server is a session's source: MySQL or PostgreSQL.
type server interface {
	apply.Source
	changeLog
	tableReader

	product() string
	// tracked reports whether a table is in a replicated database or schema.
	tracked(schema.Name) bool
	sizes(context.Context) (map[schema.Name]source.Size, error)
	// lend gives verification its way to the server.
	lend(*verify.Options)
	// close is told why the session has ended.
	close(cause error)
}

// A changeLog is a server's binlog or WAL. Where the session is not logged, one view stands in for it.
type changeLog interface {
	// gap says why the log does not go on from the stored position, or is nil. It settles session.logged.
	gap(context.Context, *change.Checkpoint) (*gap, error)
	// start returns a new position to go on from.
	start(context.Context, *change.Checkpoint) (change.Position, error)
	follow(context.Context, *change.Checkpoint) (feed, error)
	// end returns a position that no query so far has seen beyond.
	end(context.Context) (change.Order, error)
}

// A gap lies between a stored position and what a source can give.
type gap struct {
	error
	// sameSource says that the source is the one that was copied, and has only lost changes.
	sameSource bool
}

func (g *gap) Unwrap() error { return g.error }

// A tableReader reads a server's rows for copies.
type tableReader interface {
	// settle returns once reads of a job's table would show all changes that the stream will not bring.
	settle(context.Context, *apply.Job) error
	// readChunks loads what the chunks in done leave out of a table with a key.
	readChunks(ctx context.Context, t *schema.Table, size source.Size, done []change.Chunk, load loader) error
	// readStill loads a table as the view of a session that is not logged shows it.
	readStill(ctx context.Context, t *schema.Table, whole, chunk loader) error
	withView(context.Context, func(view) error) error
	// checkRead fails if a table that was read may have had another definition meanwhile, which the stream has yet to show.
	checkRead(context.Context, *schema.Table) error
	// changed reports whether a read failed because its table is no longer as it was defined.
	changed(error) bool
	// busy counts the statements that the server is running.
	busy(context.Context) (int64, error)
}

// A view is one connection's sight of the source. It shows the present until it is held.
type view interface {
	// hold fixes what the view shows of the tables, and moves the applier to exactly that position.
	hold(context.Context, apply.Hold, []*schema.Table) error
	// catchUp returns once the view shows all changes of a table that the stream has brought.
	catchUp(context.Context, *schema.Table) error
	read(context.Context, *schema.Table, change.Match, loader) error
}

// A sharedView is one that several connections can read at once.
type sharedView interface {
	readChunks(context.Context, *schema.Table, loader) error
}

// A loader takes one query's rows.
type loader func(context.Context, rows) error

// rows are a query's result. All but Each describe what that has read.
type rows interface {
	Each(ctx context.Context, write func(rows []byte) error) error
	Count() int64
	Chunk() change.Chunk
	Altered() []change.Alteration
}

type noRows struct{}

func (noRows) Each(context.Context, func([]byte) error) error { return nil }
func (noRows) Count() int64                                   { return 0 }
func (noRows) Chunk() change.Chunk                            { return change.Chunk{} }
func (noRows) Altered() []change.Alteration                   { return nil }

func (s *session) wanted(n schema.Name) bool { return s.from.tracked(n) && s.shaper.Wanted(n) }
