package source

import (
	"context"
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/schema"
)

// Size is the server's estimate for a table. It can be a day old, and wrong by any amount.
type Size struct{ Rows, Bytes int64 }

// Sizes returns the size of each table in a database.
func (c *Conn) Sizes(ctx context.Context, database string) (map[schema.Name]Size, error) {
	sizes := map[schema.Name]Size{}
	err := c.scan(ctx, "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_ROWS, DATA_LENGTH FROM information_schema.TABLES "+
		"WHERE TABLE_TYPE <> 'VIEW' AND TABLE_SCHEMA = "+QuoteString(database), func(row []string) {
		if row[0] == database {
			sizes[schema.Name{Database: row[0], Table: row[1]}] = Size{Rows: number(row[2]), Bytes: number(row[3])}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("reading the table sizes of %s: %w", database, err)
	}
	return sizes, nil
}

// Estimate returns how many rows the optimizer expects a query on one table to read. For a range of
// an index that costs two descents, and InnoDB's answer is usually within a factor of two.
func (c *Conn) Estimate(ctx context.Context, query string) (int64, error) {
	// A number reads the same in any character set, which saves switching back and forth between chunks.
	var row []string
	err := c.scanAs(ctx, c.unconverted, "EXPLAIN FORMAT=TRADITIONAL "+query, func(values []string) {
		if row == nil {
			row = slices.Clone(values)
		}
	})
	if err != nil {
		return 0, err
	}
	if len(row) <= c.server.dialect.estimateColumn {
		return 0, errMalformed
	}
	return number(row[c.server.dialect.estimateColumn]), nil
}
