package binlog

import (
	"context"
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// connectFacts gives the catalog its ways to ask the server.
func (r *reader) connectFacts(ctx context.Context) {
	r.facts.Decode = func(charset string, b []byte) (string, error) { return r.Server.Charsets.Decode(ctx, charset, b) }
	r.facts.ToUTC = func(datetime, zone string) (string, error) {
		return connected(ctx, r.Server, func(conn *source.Conn) (string, error) {
			row, err := queryRow(ctx, conn, fmt.Sprintf("SELECT CONVERT_TZ(%s, %s, '+00:00')", source.QuoteString(datetime), source.QuoteString(zone)))
			if err != nil {
				return "", err
			}
			return row[0], nil
		})
	}
	r.facts.Lookup = func(n schema.Name) (*schema.Table, error) {
		return connected(ctx, r.Server, func(conn *source.Conn) (*schema.Table, error) { return r.lookup(ctx, conn, n) })
	}
}

// lookup returns a table's present definition if it has held since the transaction that is being
// decoded, and else nil.
func (r *reader) lookup(ctx context.Context, conn *source.Conn, n schema.Name) (*schema.Table, error) {
	if _, err := WaitVisible(ctx, conn); err != nil {
		return nil, err
	}
	tables, err := conn.Tables(ctx, n.Database, n.Table)
	if err != nil || len(tables) == 0 {
		return nil, unlessChanged(err)
	}
	end, err := conn.End(ctx)
	if err != nil {
		return nil, err
	}
	var z inflater
	named, err := scanTransactions(ctx, r.Server, r.dump.place, placeOf(end), newAssembler(r.SpoolDir, noTables), func(t *transaction) error {
		return t.events.each(func(_ int64, kind eventType, body []byte) error {
			if kind != queryEvent && kind != zippedQueryEvent {
				return nil
			}
			q, err := parseQuery(kind, body, &z)
			if err == nil && slices.Contains(r.catalog.Names(r.facts.statement(q)), n) {
				return errEnough
			}
			return err
		})
	})
	if named || err != nil {
		return nil, err
	}
	return tables[0], nil
}

// unlessChanged drops an error that only says that a table changed while it was read.
func unlessChanged(err error) error {
	if source.DefinitionChanged(err) {
		return nil
	}
	return err
}
