package snapshot

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// A Selection is what a one-time load reads: some rows of a table, a view or a query.
type Selection struct {
	// Table is a base table or a view. It is nil for a query.
	Table *schema.Table
	Query string
	// Items is a select list over Table, in place of its columns.
	Items string
	// Origins names, by their places, the columns of Table that Items shows as they are.
	Origins map[int]string
	// Result describes the rows. Without Items or Query its columns are those of Table.
	Result *schema.Table
	// Conditions must all hold. Each is in parentheses.
	Conditions []string
	// SplitBy names the column by whose ranges the rows are read. Empty stands for the key.
	SplitBy string
	// Zone is that of the session.
	Zone source.Zone
	Size source.Size
}

// NewSelector is NewCopier for Select. Its connections are set up by session.
func NewSelector(server *source.Server, readers int, chunkBytes int64, session func(context.Context, *source.Conn) error) *Copier {
	c := NewCopier(server, readers, chunkBytes)
	c.pool.session = session
	return c
}

// Rest closes the idle connections.
func (c *Copier) Rest() { c.pool.drain(false) }

// With lends one of the copier's connections.
func (c *Copier) With(ctx context.Context, work func(*source.Conn) error) error {
	r, err := c.pool.acquire(ctx)
	if err != nil {
		return err
	}
	defer c.pool.release(r)
	conn, err := r.connect(ctx)
	if err != nil {
		return err
	}
	return work(conn)
}

// From returns what follows the list in a query for the rows that meet further conditions too.
func (s *Selection) From(conditions ...string) string {
	if s.Table == nil {
		return " FROM (\n" + s.Query + "\n) q" + where(slices.Concat(s.Conditions, conditions))
	}
	return " FROM " + source.QuoteTable(s.Table.Name) + where(slices.Concat(s.Conditions, conditions))
}

func where(conditions []string) string {
	if conditions = slices.DeleteFunc(conditions, func(c string) bool { return c == "" }); len(conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(conditions, " AND ")
}

// rows returns the rows of a FROM clause. The user's SQL runs as it is unless it has to be wrapped,
// since a derived table needs distinct names, and may make the server store all its rows first.
func (s *Selection) rows(r *reader, from string) *Rows {
	instants := s.Zone != source.UTC && slices.ContainsFunc(s.Result.Columns, func(c schema.Column) bool { return c.Kind == schema.Timestamp })
	return &Rows{table: s.Result, connect: r.connect, loose: true, query: func(list string) string {
		var more string
		if instants {
			list, more = s.inUTC(list)
		}
		switch {
		case s.Query != "" && !instants && strings.HasSuffix(from, s.Query+"\n) q"):
			return s.Query
		case s.Items == "":
			return "SELECT " + list + from
		case instants:
			return "SELECT " + list + " FROM (SELECT " + s.Items + "\n" + more + from + ") q"
		}
		return "SELECT " + s.Items + "\n" + from
	}}
}

// inUTC makes a codec's list give each TIMESTAMP in UTC, with the help of more items.
//
// The server knows the instant only of a table's own column. Of any other it knows the local time,
// which stands for two instants in the hour when the clocks go back. Such a value fails the query.
func (s *Selection) inUTC(list string) (changed, more string) {
	const utc = "IF(UNIX_TIMESTAMP(%[1]s) = 0, %[1]s, TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP(%[1]s) * 1000000 MICROSECOND)"
	const unambiguous = "IF(%[1]s IN (FROM_UNIXTIME(UNIX_TIMESTAMP(%[1]s) - 3600), FROM_UNIXTIME(UNIX_TIMESTAMP(%[1]s) + 3600)), " +
		"(SELECT %[1]s UNION ALL SELECT %[1]s), " + utc + ")"
	list = ", " + list + ", "
	for i, c := range s.Result.Columns {
		if c.Kind != schema.Timestamp {
			continue
		}
		name, base := source.QuoteName(c.Name), s.Table != nil && s.Table.Engine != ""
		item := fmt.Sprintf(utc, name)
		switch {
		case base && s.Origins[i] != "":
			item = fmt.Sprintf("plumline_instant_%d", i)
			more += ", " + fmt.Sprintf(utc, source.QuoteName(s.Origins[i])) + " AS " + item
		case s.Zone == source.Shifting && (!base || s.Items != ""):
			item = fmt.Sprintf(unambiguous, name)
		}
		list = strings.Replace(list, ", "+name+", ", ", "+item+", ", 1)
	}
	return list[2 : len(list)-2], more
}

// Select loads the rows of a selection, in ranges side by side where that pays. Each range has a
// read view of its own. With one reader there is one statement, and so one view.
func (c *Copier) Select(ctx context.Context, s Selection, load Load) error {
	var k *key
	ranges := []string{""}
	err := c.With(ctx, func(conn *source.Conn) (err error) {
		if c.readers == 1 || config.AcrossRows(s.Items) {
			return nil
		}
		if k = s.key(); k == nil {
			ranges, err = s.evenRanges(ctx, conn, c.readers)
			return err
		}
		if s.Conditions != nil {
			// Ranges of the key would read the whole table, where another index finds the few rows.
			if rows, err := conn.Estimate(ctx, "SELECT 1"+s.From()); err != nil || rows < s.Size.Rows/8 {
				k = nil
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if k != nil {
		if ranges = nil; k.filter != "" && k.parts[0].Nullable {
			ranges = []string{"NOT " + k.filter}
		}
		k.selected = &s
		p := &planner{key: k, size: s.Size, readers: int64(c.readers), chunkBytes: c.chunkBytes, spans: []*span{{Span: &change.Span{}}}}
		group.Go(func() error { return c.dispatch(ctx, group, p, load) })
	}
	for _, condition := range ranges {
		group.Go(func() error {
			r, err := c.pool.acquire(ctx)
			if err != nil {
				return err
			}
			defer c.pool.release(r)
			return s.rows(r, s.From(condition)).feed(ctx, load)
		})
	}
	if err = group.Wait(); s.Zone == source.Shifting && source.SeveralRows(err) {
		return fmt.Errorf("%w; if no subquery is at fault, a TIMESTAMP lies in the hour when the clocks go back, and the source cannot tell its instant: "+
			"add SET time_zone = '+00:00' to source_session", err)
	}
	return err
}

// key returns the index by which the table is split: one that starts with SplitBy, or else its key.
func (s *Selection) key() *key {
	if s.Table == nil {
		return nil
	}
	own, _ := newKey(s.Table)
	place := s.Table.Column(s.SplitBy)
	if place < 0 || own != nil && own.parts[0].place == place {
		return own
	}
	column := &s.Table.Columns[place]
	for i, index := range s.Table.Indexes {
		ordered := !index.Prefix && !index.Hashed && index.Expressions == 0 && column.Kind != schema.Geometry && column.Kind != schema.Text
		if ordered && len(index.Columns) > 0 && index.Columns[0] == column.Name {
			return &key{
				table: s.Table, index: &s.Table.Indexes[i], parts: []part{{Column: column, place: place}},
				filter: "(" + source.QuoteName(column.Name) + " IS NOT NULL)",
			}
		}
	}
	return own
}

// evenRanges splits what has no index into ranges of equal width, if SplitBy is an integer. The first
// takes the NULLs, and the outer ones are open.
func (s *Selection) evenRanges(ctx context.Context, conn *source.Conn, n int) ([]string, error) {
	of := s.Table
	if of == nil {
		of = s.Result
	}
	place := of.Column(s.SplitBy)
	if place < 0 || !isInteger(of.Columns[place].Kind) {
		return []string{""}, nil
	}
	name := source.QuoteName(s.SplitBy)
	rows, err := conn.Query(ctx, "SELECT MIN("+name+"), MAX("+name+")"+s.From())
	if err != nil || len(rows) == 0 || rows[0][0] == rows[0][1] {
		return []string{""}, err
	}
	var bound, step big.Int
	bound.SetString(rows[0][0], 10)
	step.SetString(rows[0][1], 10)
	step.Sub(&step, &bound).Div(&step, big.NewInt(int64(n))).Add(&step, big.NewInt(1))
	bound.Add(&bound, &step)
	ranges := []string{fmt.Sprintf("(%s < %s OR %[1]s IS NULL)", name, &bound)}
	for range n - 2 {
		from := bound.String()
		ranges = append(ranges, fmt.Sprintf("%s >= %s AND %[1]s < %[3]s", name, from, bound.Add(&bound, &step)))
	}
	return append(ranges, fmt.Sprintf("%s >= %s", name, &bound)), nil
}
