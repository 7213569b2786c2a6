package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// EqualRows returns the pairs of places in left and right of the rows that are equal under the
// collations of columns. A row has one SQL literal for each column.
func (s *Server) EqualRows(ctx context.Context, columns []schema.Column, left, right [][]string) (pairs [][2]int, err error) {
	c, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	table := func(rows [][]string) string {
		selects := make([]string, len(rows))
		for i, row := range rows {
			selects[i] = fmt.Sprintf("SELECT %d AS n", i)
			for j, literal := range row {
				if column := &columns[j]; column.Collated() {
					literal = fmt.Sprintf("CONVERT(%s USING %s) COLLATE %s", literal, s.spell(column.Charset), s.spell(column.Collation))
				}
				selects[i] += fmt.Sprintf(", %s AS c%d", literal, j)
			}
		}
		return "(" + strings.Join(selects, " UNION ALL ") + ")"
	}
	var names []string
	for j := range columns {
		names = append(names, fmt.Sprintf("c%d", j))
	}
	const most = 1000
	for i, a := range slices.Collect(slices.Chunk(left, most)) {
		for j, b := range slices.Collect(slices.Chunk(right, most)) {
			rows, err := c.Query(ctx, fmt.Sprintf("SELECT a.n, b.n FROM %s a JOIN %s b USING (%s)", table(a), table(b), strings.Join(names, ", ")))
			if err != nil {
				return nil, err
			}
			for _, row := range rows {
				pairs = append(pairs, [2]int{i*most + int(number(row[0])), j*most + int(number(row[1]))})
			}
		}
	}
	return pairs, nil
}

// spell returns a character set or collation under the name that every version knows.
func (s *Server) spell(name string) string {
	return QuoteName(strings.Replace(name, "utf8mb3", "utf8", 1))
}
