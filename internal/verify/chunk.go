package verify

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// A bound holds a source literal for each column that a table is split by. An open end is nil.
type bound []string

// A chunk is the rows from one bound, which is included, to the next, which is not.
type chunk struct{ from, to bound }

// A splitter divides a table by the leading columns of its key. It shares nothing with the
// snapshot's planner, so that a range which that one skipped is not skipped again.
type splitter struct {
	*comparison
	by []*column
	// aligned says that the target orders these columns as the source does, and has an index on them.
	aligned bool
	rows    int64 // in a chunk
	// step is the width of a chunk where the key is one dense integer, which ends at last.
	step, first, last int64
}

// chunkBytes shortens the chunks of wide tables, and so their read views.
const chunkBytes = 32 << 20

func (c *comparison) newSplitter(ctx context.Context) (*splitter, error) {
	s := &splitter{comparison: c, rows: c.chunkRows}
	if c.size.Rows > 0 && c.size.Bytes > c.size.Rows {
		s.rows = min(s.rows, max(100, chunkBytes/(c.size.Bytes/c.size.Rows)))
	}
	index := c.actual.KeyIndex()
	if index == nil || index.Prefix || !slices.Equal(c.definition.Places(index.Columns), c.key) {
		return s, nil
	}
	var descending []string
	if len(c.key) > 1 {
		var err error
		if descending, err = c.from.descending(ctx, c.actual, index.Name); err != nil {
			return nil, err
		}
	}
	if s.choose(descending); len(c.key) == 1 && len(s.by) == 1 && s.by[0].integer() {
		return s, s.measure(ctx)
	}
	return s, nil
}

// choose takes the leading columns that the source can walk in one direction.
func (s *splitter) choose(descending []string) {
	for _, place := range s.key {
		col, lead := &s.columns[place], &s.columns[s.key[0]]
		if s.aligned = s.indexed() && lead.sortsAlike(); s.aligned && !col.sortsAlike() || !col.splits() ||
			slices.Contains(descending, col.Name) != slices.Contains(descending, lead.Name) {
			return
		}
		s.by = append(s.by, col)
	}
}

func (c *column) sortsAlike() bool {
	if c.Kind == schema.Native && (c.Type == "uuid" || c.Type == "bytea" || c.notation == asBinary && (c.Type == "date" || strings.HasPrefix(c.Type, "timestamp"))) {
		return c.native() && !c.Masked()
	}
	return c.native() && !c.Masked() && (c.integer() || c.Kind == schema.Binary || c.Kind == schema.VarBinary)
}

// splits reports whether comparing the column with a literal follows the order of its index.
func (c *column) splits() bool {
	switch c.Kind {
	case schema.Enum, schema.Set, schema.Bit, schema.UUID, schema.Inet4, schema.Inet6, schema.Geometry:
		return false
	}
	return !c.cast
}

// measure spares a dense integer key the walks that find bounds.
func (s *splitter) measure(ctx context.Context) error {
	const sparsest = 4
	rows, err := s.from.query(ctx, fmt.Sprintf("SELECT MIN(%s) + 0, MAX(%[1]s) + 0 FROM %s", s.by[0].names[onSource], s.from.relation(s.definition)))
	if err != nil {
		return err
	}
	// Sums of 62-bit numbers cannot overflow.
	first, firstErr := strconv.ParseInt(rows[0][0], 10, 62)
	last, lastErr := strconv.ParseInt(rows[0][1], 10, 62)
	if firstErr == nil && lastErr == nil && (last-first)/sparsest <= max(s.size.Rows, s.rows) {
		s.step, s.first, s.last = s.rows, first, last
	}
	return nil
}

// after returns the end of the chunk that starts at from.
func (s *splitter) after(ctx context.Context, from bound) (bound, error) {
	switch {
	case len(s.by) == 0:
		return nil, nil
	case s.step > 0:
		if s.first += s.step; s.first > s.last {
			return nil, nil
		}
		return bound{strconv.FormatInt(s.first, 10)}, nil
	}
	// Some keys have no literal, so a few rows are fetched.
	const candidates = 4
	list := strings.Join(s.names(onSource), ", ")
	query := fmt.Sprintf("SELECT %s FROM %s", list, s.from.relation(s.definition))
	if from != nil {
		query += " WHERE " + s.compare(onSource, from, ">", ">")
	}
	query += fmt.Sprintf(" ORDER BY %s LIMIT %d OFFSET %d", list, candidates, s.rows-1)
	return s.from.bound(ctx, s, query)
}

func (s *splitter) names(on side) []string {
	names := make([]string, len(s.by))
	for i, col := range s.by {
		names[i] = col.names[on]
	}
	return names
}

// condition selects a chunk's rows. On the target that takes an aligned splitter.
func (s *splitter) condition(on side, c chunk) string {
	var terms []string
	if c.from != nil {
		terms = append(terms, s.compare(on, c.from, ">", ">="))
	}
	if c.to != nil {
		terms = append(terms, s.compare(on, c.to, "<", "<"))
	}
	return strings.Join(terms, " AND ")
}

// compare applies last to the final column and operator to the others. Each server uses an index
// for only one spelling of that.
func (s *splitter) compare(on side, b bound, operator, last string) string {
	names := s.names(on)
	if native := s.by[0].Kind == schema.Native; native || on == onTarget {
		literals := strings.Join(b, ", ")
		if !native {
			literals = strings.ReplaceAll(literals, "X'", `'\x`)
		}
		return "(" + strings.Join(names, ", ") + ") " + last + " (" + literals + ")"
	}
	var terms []string
	var equal string
	for i, name := range names {
		if i == len(names)-1 {
			operator = last
		}
		terms = append(terms, equal+name+" "+operator+" "+b[i])
		equal += name + " = " + b[i] + " AND "
	}
	return "(" + strings.Join(terms, " OR ") + ")"
}
