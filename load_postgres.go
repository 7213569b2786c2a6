package plumline

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/load"
)

// A postgresLoadSource is PostgreSQL as loads read it. All readers of an input share one snapshot.
type postgresLoadSource struct {
	config   *Config
	log      *slog.Logger
	server   *pgsource.Server
	readers  *semaphore.Weighted
	instance string
	sizes    map[schema.Name]source.Size
	// planning serves the load that is being planned.
	planning *pgsource.Conn
}

func postgresLoadAddress(own *Config, url string) (loadAddress, error) {
	address, err := pgsource.ParseURL(url, own.SourcePassword)
	return loadAddress{address.Database, func(ctx context.Context, to load.Target, log *slog.Logger) (loadSource, error) {
		version := 0
		if p, ok := to.(*load.Postgres); ok {
			version = p.Version
		}
		server, err := pgsource.Open(ctx, address, version)
		return &postgresLoadSource{config: own, log: log, server: server, readers: semaphore.NewWeighted(int64(own.Snapshot.Readers))}, err
	}}, err
}

func (s *postgresLoadSource) describe() status.Source {
	return status.Source{Name: s.server.String(), Version: s.server.Product}
}

func (s *postgresLoadSource) rest() {
	if s.planning != nil {
		s.planning.Close()
		s.planning = nil
	}
}

func (s *postgresLoadSource) connect(ctx context.Context, t *Transfer) (*pgsource.Conn, error) {
	c, err := s.server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	err = c.AsUser(ctx)
	for _, sql := range slices.Concat([]string{"SET default_transaction_read_only = on"}, t.SourceSession, []string{"SET client_encoding = 'UTF8'; SET standard_conforming_strings = on"}) {
		if err == nil {
			err = c.Exec(ctx, sql)
		}
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("setting up the source's session: %w", err)
	}
	return c, nil
}

func (s *postgresLoadSource) plan(ctx context.Context, t *Transfer) (_ *pgsource.Conn, err error) {
	if s.planning == nil {
		if s.planning, err = s.connect(ctx, t); err != nil {
			return nil, err
		}
	}
	if s.sizes == nil {
		rows, err := s.planning.Query(ctx, load.PostgresInstance)
		if err != nil {
			return nil, err
		}
		s.instance = rows[0][0]
		if s.sizes, err = s.planning.Sizes(ctx); err != nil {
			return nil, err
		}
	}
	return s.planning, nil
}

func (s *postgresLoadSource) find(ctx context.Context, t *Transfer, name [2]config.Identifier) (found []relation, err error) {
	c, err := s.plan(ctx, t)
	if err != nil {
		return nil, err
	}
	var spelled []string
	for i := range name {
		if !name[i].Quoted {
			name[i].Text = strings.ToLower(name[i].Text)
		}
		if name[i].Text != "" {
			spelled = append(spelled, pgsource.Quote(name[i].Text))
		}
	}
	if !name[0].IsPattern() && !name[1].IsPattern() {
		one, err := c.Table(ctx, strings.Join(spelled, "."))
		if one == nil {
			return nil, err
		}
		return []relation{{one, one.Postgres.Derived}}, nil
	}
	all, err := c.Tables(ctx)
	for _, table := range all {
		listed := name[0].Text == "" && (s.config.Databases == nil || s.config.ListsDatabase(table.Name.Database))
		if (listed || name[0].Matches(table.Name.Database)) && name[1].Matches(table.Name.Table) {
			found = append(found, relation{Table: table})
		}
	}
	return found, err
}

func (r *reading) postgresQuery(conditions ...string) string {
	sql := "SELECT * FROM (\n" + r.query + "\n) q"
	if r.query == "" {
		sql = "SELECT " + cmp.Or(r.items, "*") + "\nFROM " + pgsource.Relation(r.from.Table)
	}
	return sql + r.postgresWhere(conditions...)
}

func (r *reading) postgresWhere(conditions ...string) string {
	sql := " WHERE true"
	for _, condition := range append(conditions, r.where) {
		if condition != "" {
			sql += " AND (" + condition + "\n)"
		}
	}
	return sql
}

func (s *postgresLoadSource) result(ctx context.Context, r *reading) error {
	c, err := s.plan(ctx, r.Transfer)
	if err != nil {
		return err
	}
	if r.rows, err = c.Describe(ctx, r.postgresQuery()); err != nil {
		return err
	}
	if r.rows.Name.Database = "public"; r.query == "" {
		r.rows.Name = r.from.Name
	}
	for i := range r.rows.Columns {
		// Rows are read by name, and the server calls every bare expression ?column?.
		column := &r.rows.Columns[i]
		if column.Nullable = true; slices.ContainsFunc(r.rows.Columns[:i], func(c schema.Column) bool { return c.Name == column.Name }) {
			column.Name = schema.Suffixed(column.Name, fmt.Sprintf("_%d", i+1))
		}
		if r.query == "" && r.from.Column(column.Name) >= 0 {
			r.stored = append(r.stored, i)
		}
	}
	return nil
}

// A postgresReader reads one input.
type postgresReader struct {
	*postgresLoadSource
	*reading
	// watermark is the expression for the next one.
	watermark string
}

func (s *postgresLoadSource) input(ctx context.Context, r *reading) (*load.Input, error) {
	c, err := s.plan(ctx, r.Transfer)
	if err != nil {
		return nil, err
	}
	// Planning a query locks all that it reads, also through views.
	rows, err := c.Query(ctx, "BEGIN; EXPLAIN "+r.postgresQuery()+`; SELECT nspname, relname FROM pg_catalog.pg_locks
		JOIN pg_catalog.pg_class c ON c.oid = relation JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE pid = pg_backend_pid(); ROLLBACK`)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if len(row) == 2 {
			r.reads = append(r.reads, schema.Name{Database: row[0], Table: row[1]})
		}
	}
	reader := &postgresReader{postgresLoadSource: s, reading: r}
	in := &load.Input{Reader: reader, Server: s.instance}
	if r.query == "" {
		in.Rows, in.Bytes = s.sizes[r.from.Name].Rows, s.sizes[r.from.Name].Bytes
	}
	if r.grows != nil {
		err = reader.follow()
	}
	return in, err
}

// follow writes the SQL for an incremental column. A time in the future does not count as the highest.
func (p *postgresReader) follow() error {
	highest := "max(" + pgsource.Quote(p.grows.Name) + ")"
	switch typ := p.grows.Type; {
	case strings.HasSuffix(typ, "]"):
	case typ == "smallint", typ == "integer", typ == "bigint", strings.HasPrefix(typ, "numeric"):
		n, err := p.lookbackCount()
		if p.watermark = fmt.Sprintf("%s::numeric - %d", highest, n); !strings.HasPrefix(typ, "numeric") {
			p.watermark = fmt.Sprintf("greatest(%s, least(%s, -32768))", p.watermark, highest) // which the type can hold
		}
		return err
	case typ == "date", strings.HasPrefix(typ, "timestamp"):
		d, err := p.lookbackTime()
		p.watermark = fmt.Sprintf("(least(%s, now()::%s) - interval '%d microseconds')::%[2]s", highest, typ, d.Microseconds())
		return err
	case (typ == "text" || strings.HasPrefix(typ, "character")) && p.Lookback == "":
		p.watermark = highest
		return nil
	}
	return p.errNotGrowing()
}

func (p *postgresReader) atLeast(bound string) string {
	return "(" + pgsource.Quote(p.grows.Name) + " >= " + pgsource.Literal(bound) + ")"
}

// with lends a new connection, once one of the readers is free.
func (p *postgresReader) with(ctx context.Context, work func(*pgsource.Conn) error) error {
	if err := p.readers.Acquire(ctx, 1); err != nil {
		return err
	}
	return p.withTurn(ctx, work)
}

func (p *postgresReader) withTurn(ctx context.Context, work func(*pgsource.Conn) error) error {
	defer p.readers.Release(1)
	c, err := p.connect(ctx, p.Transfer)
	if err != nil {
		return err
	}
	defer c.Close()
	return work(c)
}

func (p *postgresReader) Watermark(ctx context.Context, last string) (next string, err error) {
	plain := *p.reading
	plain.items = ""
	from, having := plain.postgresQuery(), ""
	if next = last; last != "" {
		from, having = plain.postgresQuery(p.atLeast(last)), " AND "+p.watermark+" > "+pgsource.Literal(last)
	}
	err = p.with(ctx, func(c *pgsource.Conn) error {
		rows, err := c.Query(ctx, fmt.Sprintf("SET DateStyle = ISO; SELECT %s FROM (%s) q HAVING count(%s) > 0%s", p.watermark, from, pgsource.Quote(p.grows.Name), having))
		if len(rows) > 0 {
			next = rows[0][0]
		}
		return err
	})
	return next, err
}

func (p *postgresReader) Read(ctx context.Context, as *schema.Table, part load.Part, each func(context.Context, load.Stream) error) error {
	var condition string
	if p.grows != nil {
		condition = within(part, p.atLeast, "("+pgsource.Quote(p.grows.Name)+" IS NULL)")
	}
	return p.with(ctx, func(first *pgsource.Conn) error {
		pages, snapshot, err := p.split(ctx, first)
		if err != nil {
			return err
		}
		left := make(chan string, len(pages))
		for _, page := range pages {
			left <- page
		}
		close(left)
		group, ctx := errgroup.WithContext(ctx)
		work := func(c *pgsource.Conn) error {
			for page := range left {
				if err := awaitQuiet(ctx, p.config, p.log, c.Active); err != nil {
					return err
				}
				if err := each(ctx, c.Select(as, p.selection(as, condition, page))); err != nil {
					return err
				}
			}
			return nil
		}
		// The first connection holds the snapshot, and so must not wait for readers that others hold.
		for n := 1; n < len(pages) && p.readers.TryAcquire(1); n++ {
			group.Go(func() error {
				return p.withTurn(ctx, func(c *pgsource.Conn) error {
					if err := c.Import(ctx, snapshot); err != nil {
						return err
					}
					return work(c)
				})
			})
		}
		group.Go(func() error { return work(first) })
		return group.Wait()
	})
}

// split returns conditions that cover each row once within the snapshot.
func (p *postgresReader) split(ctx context.Context, c *pgsource.Conn) (pages []string, snapshot string, err error) {
	// An index may well find the few rows of an incremental load.
	if p.query != "" || p.from.view || p.grows != nil || p.config.Snapshot.Readers == 1 || config.AcrossRows(p.items) {
		return []string{""}, "", nil
	}
	if snapshot, err = c.Export(ctx, p.from.Table); err == nil {
		pages, err = c.Pages(ctx, p.from.Table, int64(p.config.Snapshot.ChunkSize))
	}
	return pages, snapshot, err
}

func (p *postgresReader) selection(as *schema.Table, conditions ...string) pgsource.Selection {
	if p.query == "" && p.items == "" {
		return pgsource.Selection{Where: strings.TrimPrefix(p.postgresWhere(conditions...), " WHERE ")}
	}
	var names []string
	for _, column := range as.Columns {
		names = append(names, pgsource.Quote(column.Name))
	}
	return pgsource.Selection{From: "(" + p.postgresQuery(conditions...) + ") q (" + strings.Join(names, ", ") + ")"}
}
