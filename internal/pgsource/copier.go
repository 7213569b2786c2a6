package pgsource

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// A Copier copies tables in chunks, by a bounded number of connections. It is safe for concurrent use.
type Copier struct {
	with       func(context.Context, func(*Conn) error) error
	readers    *semaphore.Weighted
	count      int64
	chunkBytes int64
}

// NewCopier returns a Copier whose chunks hold about chunkBytes. It borrows connections from with.
func NewCopier(with func(context.Context, func(*Conn) error) error, readers int, chunkBytes int64) *Copier {
	return &Copier{with, semaphore.NewWeighted(int64(readers)), int64(readers), chunkBytes}
}

// Load stores the rows, and the record of their chunk, in one transaction.
type Load func(context.Context, *Rows) error

// leastChunk is the size below which a table is not split just to keep all readers busy.
const leastChunk = 4 << 20

// ByKey loads the key ranges that the chunks in done do not cover, each as of its own moment. A row
// keeps its key, so that changes can be replayed onto them. It does not keep its page.
func (c *Copier) ByKey(ctx context.Context, t *schema.Table, size source.Size, done []change.Chunk, load Load) error {
	k := newKey(t)
	spans, err := change.Gaps(done, len(k.names))
	if err != nil {
		return err
	}
	chunks := max(size.Bytes/c.chunkBytes, min(size.Bytes/leastChunk, c.count), 1)
	if k.rows, k.total = max(2, size.Rows/chunks+1), size.Rows; chunks == 1 || size.Rows == 0 {
		k.splits = false
	}
	return c.run(ctx, "", t, load, func(ctx context.Context) (rows *Rows, err error) {
		if len(spans) == 0 {
			return nil, nil
		}
		var end []string
		if k.splits {
			err = c.with(ctx, func(conn *Conn) (err error) {
				end, err = k.next(ctx, conn, spans[0])
				return err
			})
		}
		chunk := spans[0].Take(end)
		if end == nil {
			spans = spans[1:]
		}
		return &Rows{chunk: chunk, selection: Selection{Where: k.within(chunk.From, chunk.To)}}, err
	})
}

// InView loads a whole table as an exported snapshot shows it.
func (c *Copier) InView(ctx context.Context, snapshot string, t *schema.Table, load Load) error {
	var conditions []string
	err := c.with(ctx, func(conn *Conn) (err error) {
		if err = conn.enter(ctx, snapshot, t); err == nil {
			conditions, err = conn.Pages(ctx, t, c.chunkBytes)
		}
		return cmp.Or(err, conn.EndView(ctx))
	})
	if err != nil {
		return err
	}
	taken := 0
	return c.run(ctx, snapshot, t, load, func(context.Context) (*Rows, error) {
		if taken++; taken > len(conditions) {
			return nil, nil
		}
		return &Rows{chunk: change.Chunk{Order: []int{taken}}, selection: Selection{Where: conditions[taken-1]}}, nil
	})
}

// run starts a chunk whenever it gets a reader, until next gives none.
func (c *Copier) run(ctx context.Context, snapshot string, t *schema.Table, load Load, next func(context.Context) (*Rows, error)) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for {
			if err := c.readers.Acquire(ctx, 1); err != nil {
				return err
			}
			rows, err := next(ctx)
			if rows == nil || err != nil {
				c.readers.Release(1)
				return err
			}
			group.Go(func() error {
				defer c.readers.Release(1)
				return c.with(ctx, func(conn *Conn) error {
					rows.conn, rows.table = conn, t
					if err := conn.enter(ctx, snapshot, t); err != nil {
						return err
					}
					err := load(ctx, rows)
					return cmp.Or(err, conn.EndView(ctx))
				})
			})
		}
	})
	return group.Wait()
}

// enter opens a view, or imports one, and makes sure that the table's name has not passed to another.
func (c *Conn) enter(ctx context.Context, snapshot string, t *schema.Table) error {
	begin := beginView
	if snapshot != "" {
		begin = importText(snapshot)
	}
	rows, err := c.Query(ctx, fmt.Sprintf("%s; %s; SELECT %s::regclass::oid", begin, lockText([]*schema.Table{t}, "ACCESS SHARE"), Literal(qualify(t.Name))))
	if err == nil && oid(rows[0][0]) != t.Postgres.OID {
		return &serverError{codeNoTable, "another table has taken the name " + t.Name.String()}
	}
	return err
}

// A key splits a table by the order of its key.
type key struct {
	table  *schema.Table
	names  []string
	splits bool
	// rows is how many a chunk should have, of about total.
	rows, total int64
	// step is the width of a chunk, where the key is one integer that has few gaps, and least and most are its values.
	measured          bool
	step, least, most int64
}

func newKey(t *schema.Table) *key {
	k := &key{table: t, splits: t.Key() != nil}
	for _, place := range t.Key() {
		k.names, k.splits = append(k.names, Quote(t.Columns[place].Name)), k.splits && builtIn(t, &t.Columns[place])
	}
	return k
}

// within returns the condition for a range, whose bounds hold literals.
func (k *key) within(from, to []string) string {
	terms, names := []string{"true"}, strings.Join(k.names, ", ")
	if len(from) > 0 {
		terms = append(terms, fmt.Sprintf("(%s) >= (%s)", names, strings.Join(from, ", ")))
	}
	if len(to) > 0 {
		terms = append(terms, fmt.Sprintf("(%s) < (%s)", names, strings.Join(to, ", ")))
	}
	return strings.Join(terms, " AND ")
}

// next returns the end of a span's first chunk, or nil if that is all of it.
func (k *key) next(ctx context.Context, c *Conn, s *change.Span) ([]string, error) {
	if err := k.measure(ctx, c); err != nil {
		return nil, err
	}
	if k.step > 0 {
		from, to := k.least, k.most
		if len(s.From) > 0 {
			from = number(strings.Trim(s.From[0], "'"))
		}
		if len(s.To) > 0 {
			to = number(strings.Trim(s.To[0], "'"))
		}
		if to <= from || uint64(to-from) <= uint64(k.step) {
			return nil, nil
		}
		return []string{fmt.Sprintf("'%d'", from+k.step)}, nil
	}
	names := strings.Join(k.names, ", ")
	rows, err := c.Query(ctx, fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY %[1]s OFFSET %[4]d LIMIT 1", names, Relation(k.table), k.within(s.From, s.To), k.rows))
	if len(rows) == 0 {
		return nil, err
	}
	for i, text := range rows[0] {
		rows[0][i] = Literal(text)
	}
	return rows[0], err
}

// measure finds out whether bounds can be worked out, which saves walking the index.
func (k *key) measure(ctx context.Context, c *Conn) error {
	if k.measured || len(k.names) > 1 || !slices.Contains([]string{"integer", "bigint"}, k.table.Columns[k.table.Key()[0]].Type) {
		return nil
	}
	rows, err := c.Query(ctx, fmt.Sprintf("SELECT min(%s), max(%[1]s) FROM %s", k.names[0], Relation(k.table)))
	if k.measured = true; err != nil {
		return err
	}
	k.least, k.most = number(rows[0][0]), number(rows[0][1])
	// With few gaps, no range of that width has many more rows than a chunk should.
	if width := uint64(k.most - k.least); width/4 < uint64(k.total) {
		k.step = max(2, int64(float64(k.rows)*float64(width+1)/float64(k.total)))
	}
	return nil
}

// scansPages is the version from which the server reads a range of pages without the rest of the table.
const scansPages = 140000

// Pages returns conditions that split a table into parts of about chunkBytes. They cover each row
// once only within one snapshot.
func (c *Conn) Pages(ctx context.Context, t *schema.Table, chunkBytes int64) ([]string, error) {
	p := t.Postgres
	if p.OID == 0 || p.Derived {
		return []string{""}, nil
	}
	rows, err := c.Query(ctx, fmt.Sprintf(`SELECT sum(bytes), max(pg_relation_size(oid)) / current_setting('block_size')::int, sum(greatest(reltuples, 0))::bigint
		FROM (SELECT oid, reltuples, pg_table_size(oid) FROM pg_class WHERE relkind = 'r' AND (oid = %d OR oid IN (SELECT relid FROM pg_partition_tree(%[1]d::oid)))) s (oid, reltuples, bytes)`, p.OID))
	if err != nil {
		return nil, err
	}
	chunks, pages, total := number(rows[0][0])/chunkBytes+1, number(rows[0][1]), number(rows[0][2])
	k, span := newKey(t), &change.Span{}
	next := func() ([]string, error) { return k.next(ctx, c, span) }
	if k.rows, k.total = max(2, total/chunks+1), total; c.Version >= scansPages {
		k.names = []string{"ctid"}
		step, page := pages/chunks+1, int64(0)
		next = func() ([]string, error) {
			if page += step; page >= pages {
				return nil, nil
			}
			return []string{fmt.Sprintf("'(%d,0)'", page)}, nil
		}
	} else if !k.splits || total == 0 {
		chunks = 1
	}
	if chunks == 1 {
		return []string{""}, nil
	}
	var conditions []string
	for {
		end, err := next()
		chunk := span.Take(end)
		if conditions = append(conditions, k.within(chunk.From, chunk.To)); end == nil || err != nil {
			return conditions, err
		}
	}
}
