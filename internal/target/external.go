package target

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/plumline/plumline/internal/gpfdist"
)

// maxExternals bounds a connection's external tables. Unlike stages they cost a commit nothing, so
// there is room for the shapes of all busy tables.
const maxExternals = 256

// lines produces rows in COPY's text format, one for each call of write.
type lines func(write func(line []byte) error) error

// external returns a temporary external table that reads the connection's streams from feed. Loads
// with the same column types share one, so that they leave nothing in the catalog.
func (c *Conn) external(feed *gpfdist.Server, types []string) string {
	definition := fmt.Sprintf("(%s) LOCATION (%s) FORMAT 'TEXT' (NEWLINE 'LF') ENCODING 'UTF8'",
		Define(Numbered(len(types)), types), Literal(feed.URL(c.token)))
	if name, ok := c.externals[definition]; ok {
		return name
	}
	if len(c.externals) >= maxExternals {
		for other, name := range c.externals {
			c.Queue("DROP EXTERNAL TABLE " + name)
			delete(c.externals, other)
			break
		}
	}
	c.stageUses++
	name := fmt.Sprintf("plumline_external_%d", c.stageUses)
	c.Queue("CREATE READABLE EXTERNAL TEMP TABLE " + name + " " + definition)
	c.externals[definition] = "pg_temp." + name
	return "pg_temp." + name
}

// pull makes the segments fetch rows from feed into a table, now, in the open transaction.
func (c *Conn) pull(ctx context.Context, feed *gpfdist.Server, table string, columns, types []string, rows lines) error {
	var served, inserted int64
	c.QueueCounted(fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM %s", table, List(columns), c.external(feed, types)),
		func(n int64) error { inserted = n; return nil })

	// The statement may fail before any segment asks, so its end must release the writer.
	stream, answered := feed.Offer(c.token), make(chan error, 1)
	go func() {
		defer stream.Close()
		answered <- c.Sync(ctx)
	}()
	produced := rows(func(line []byte) error {
		served++
		return stream.Write(line)
	})
	if produced == nil {
		produced = stream.Finish()
	}
	if produced != nil {
		stream.Close()
	}
	err := <-answered

	var pg *pgconn.PgError
	if errors.As(err, &pg) {
		pg.Message = strings.ReplaceAll(pg.Message, string(c.token), "...")
	}
	switch {
	case produced != nil && !errors.Is(produced, gpfdist.ErrBroken) && !errors.Is(err, errLost):
		return produced
	case err != nil:
		return err
	case produced != nil || served != inserted:
		return &StatementError{Table: c.blame, Err: fmt.Errorf("%s: %w: %d were served by gpfdist, and %d inserted", table, errMiscounted, served, inserted)}
	}
	return nil
}
