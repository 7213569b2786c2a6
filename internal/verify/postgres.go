package verify

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

type postgresReader struct {
	*pool[*pgsource.Conn]
	server *pgsource.Server
	config *config.Config
}

// tables takes schemas for databases. Settings that list none add all.
func (p *postgresReader) tables(ctx context.Context, schemas []string, chosen func(schema.Name) bool) (tables []*schema.Table, sizes map[schema.Name]source.Size, err error) {
	unwanted := func(n schema.Name) bool {
		listed := p.config == nil || len(p.config.Databases) == 0 || p.config.ListsDatabase(n.Database)
		return !listed && !slices.Contains(schemas, n.Database) || !chosen(n)
	}
	err = p.with(ctx, func(c *pgsource.Conn) error {
		if sizes, err = c.Sizes(ctx); err != nil {
			return err
		}
		switch names := slices.DeleteFunc(slices.Collect(maps.Keys(sizes)), unwanted); len(names) {
		case 0:
		case 1:
			tables, err = lookUp(ctx, c, names[0])
		default:
			tables, err = c.Tables(ctx)
		}
		return err
	})
	return slices.DeleteFunc(tables, func(t *schema.Table) bool { return unwanted(t.Name) }), sizes, err
}

func lookUp(ctx context.Context, c *pgsource.Conn, n schema.Name) ([]*schema.Table, error) {
	t, err := c.Table(ctx, pgsource.Quote(n.Database)+"."+pgsource.Quote(n.Table))
	if err != nil && !source.Transient(err) && ctx.Err() == nil {
		// A table in a schema that the account may not use can only be listed.
		all, err := c.Tables(ctx)
		return slices.DeleteFunc(all, func(t *schema.Table) bool { return t.Name != n }), err
	}
	if t == nil || t.Postgres.Derived {
		return nil, err
	}
	return []*schema.Table{t}, err
}

func (p *postgresReader) table(ctx context.Context, name schema.Name) (t *schema.Table, err error) {
	err = p.with(ctx, func(c *pgsource.Conn) error {
		found, err := lookUp(ctx, c, name)
		if len(found) > 0 {
			t = found[0]
		}
		return err
	})
	return t, err
}

func (p *postgresReader) logs() bool { return true }

func (p *postgresReader) end(ctx context.Context) (change.Order, error) {
	var end change.Position
	err := p.with(ctx, func(c *pgsource.Conn) (err error) {
		end, err = c.End(ctx)
		return err
	})
	return end.Order, err
}

func (p *postgresReader) order(at change.Position) change.Order {
	if at.Server != p.server.ID {
		return 0
	}
	return change.Order(at.Offset)
}

// awaitVisible waits for the table's writers, since nothing tells which of them are in the WAL
// already. It gives up on a transaction that stays open.
func (p *postgresReader) awaitVisible(ctx context.Context, t *schema.Table) (visible bool, err error) {
	err = p.with(ctx, func(c *pgsource.Conn) error {
		limited, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		// The call comes after a quarter of a second, between two queries, so that the connection survives.
		err := c.AwaitWriters(limited, t, func() { cancel(errEnough) })
		if visible = err == nil; errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
	return visible, err
}

func (p *postgresReader) relation(t *schema.Table) string { return pgsource.Relation(t) }

func (p *postgresReader) query(ctx context.Context, sql string) (rows [][]string, err error) {
	err = p.with(ctx, func(c *pgsource.Conn) error {
		rows, err = c.Query(ctx, sql)
		return err
	})
	return rows, ofTable(ctx, err)
}

// descending names none: a comparison of rows is right for any index.
func (p *postgresReader) descending(context.Context, *schema.Table, string) ([]string, error) {
	return nil, nil
}

func (p *postgresReader) bound(ctx context.Context, _ *splitter, query string) (found bound, err error) {
	rows, err := p.query(ctx, query)
	if len(rows) == 0 {
		return nil, err
	}
	for _, text := range rows[0] {
		found = append(found, pgsource.Literal(text))
	}
	return found, err
}

// rows reads values in the server's own binary form, masked where they are to be.
func (p *postgresReader) rows(ctx context.Context, b *rowBuilder, condition string) error {
	var fields []change.Field
	return ofTable(ctx, p.with(ctx, func(c *pgsource.Conn) error {
		_, err := c.Read(ctx, b.definition, pgsource.Selection{Where: condition}, func(rows []byte) error {
			for len(rows) > 0 {
				_, fields, rows = change.NextRow(rows, fields)
				for i, f := range fields {
					b.cells[i] = valueOf(f)
				}
				b.fields = b.fields[:0]
				for _, place := range b.converted {
					b.fields = append(b.fields, fields[place])
				}
				if err := b.end(); err != nil {
					return err
				}
			}
			return nil
		})
		return err
	}))
}

// ofTable blames a table for what a query on it failed of, unless that was the link.
func ofTable(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || source.Transient(err) {
		return err
	}
	return tableError{err}
}
