package verify

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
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
	if index == nil || index.Prefix || !slices.Equal(c.state.Definition.Places(index.Columns), c.key) {
		return s, nil
	}
	return s, c.sources.with(ctx, func(conn *source.Conn) (err error) {
		var descending []string
		if len(c.key) > 1 {
			if descending, err = conn.Descending(ctx, c.name, index.Name); err != nil {
				return err
			}
		}
		s.choose(descending)
		if len(c.key) == 1 && len(s.by) == 1 && s.by[0].integer() {
			return s.measure(ctx, conn)
		}
		return nil
	})
}

// choose takes the leading columns that the source can walk in one direction.
func (s *splitter) choose(descending []string) {
	for _, place := range s.key {
		col, lead := &s.columns[place], &s.columns[s.key[0]]
		if s.aligned = s.mirror.Unique() && lead.sortsAlike(); s.aligned && !col.sortsAlike() || !col.splits() ||
			slices.Contains(descending, col.Name) != slices.Contains(descending, lead.Name) {
			return
		}
		s.by = append(s.by, col)
	}
}

func (c *column) sortsAlike() bool {
	return c.native() && (c.integer() || c.Kind == schema.Binary || c.Kind == schema.VarBinary)
}

// splits reports whether comparing the column with a literal follows the order of its index.
func (c *column) splits() bool {
	switch c.Kind {
	case schema.Enum, schema.Set, schema.Bit, schema.UUID, schema.Inet4, schema.Inet6, schema.Geometry:
		return false
	}
	return true
}

// measure spares a dense integer key the walks that find bounds.
func (s *splitter) measure(ctx context.Context, conn *source.Conn) error {
	const sparsest = 4
	rows, err := conn.Query(ctx, fmt.Sprintf("SELECT MIN(%s) + 0, MAX(%[1]s) + 0 FROM %s", s.by[0].names[onSource], source.QuoteTable(s.name)))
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
	query := fmt.Sprintf("SELECT %s FROM %s", list, source.QuoteTable(s.name))
	if from != nil {
		query += " WHERE " + s.compare(onSource, from, ">", ">")
	}
	query += fmt.Sprintf(" ORDER BY %s LIMIT %d OFFSET %d", list, candidates, s.rows-1)
	var to bound
	err := s.sources.with(ctx, func(conn *source.Conn) error {
		return conn.Rows(ctx, query, func(packet []byte) error {
			cells, err := conn.Cells(packet)
			if err == nil && to == nil {
				to = s.boundOf(cells)
			}
			return err
		})
	})
	return to, err
}

func (s *splitter) names(on side) []string {
	names := make([]string, len(s.by))
	for i, col := range s.by {
		names[i] = col.names[on]
	}
	return names
}

// boundOf is nil if the source would refuse a literal.
func (s *splitter) boundOf(cells []source.Cell) bound {
	b := make(bound, len(cells))
	for i, cell := range cells {
		switch kind, charset := s.by[i].Kind, s.by[i].Charset; {
		case (kind == schema.Date || kind == schema.DateTime) && !inCalendar([]byte(strings.Trim(cell.Literal, "'"))):
			return nil
		case cell.Literal != "":
			b[i] = cell.Literal
		case charset == "":
			b[i] = fmt.Sprintf("X'%x'", cell.Bytes)
		case strings.HasPrefix(charset, "utf8") && !utf8.Valid(cell.Bytes),
			charset == "ascii" && slices.ContainsFunc(cell.Bytes, func(b byte) bool { return b >= utf8.RuneSelf }):
			return nil
		default:
			b[i] = fmt.Sprintf("_%s X'%x'", charset, cell.Bytes)
		}
	}
	return b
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
	if on == onTarget {
		return "(" + strings.Join(names, ", ") + ") " + last + " (" + strings.ReplaceAll(strings.Join(b, ", "), "X'", `'\x`) + ")"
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
