package load

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// Postgres is a target that is PostgreSQL or Greenplum.
type Postgres struct {
	*target.Server
	pipeline string
	loader   *target.Loader
	// aside lends the connections for what commits apart from a job.
	aside        target.Pool
	segmentCount int64
	instance     string
}

// OpenPostgres learns what the target is, and how rows best reach it.
func OpenPostgres(ctx context.Context, a target.Address, pipeline string, g config.Gpfdist) (*Postgres, error) {
	server, err := target.Open(ctx, a, "plumline load")
	if err != nil {
		return nil, err
	}
	p := &Postgres{Server: server, pipeline: pipeline, aside: target.Pool{Server: server}}
	return p, p.aside.With(ctx, func(c *target.Conn) error {
		row, err := c.Row(ctx, PostgresInstance)
		if err != nil {
			return err
		}
		p.instance = row[0]
		if p.segmentCount, err = c.Segments(ctx); err == nil {
			p.loader, err = server.ChooseLoader(ctx, c, target.LoaderOptions(g))
		}
		return err
	})
}

// PostgresInstance is a query for what tells a database of a running server from all others.
const PostgresInstance = "SELECT extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_setting('port') || ' ' || current_database()"

func (p *Postgres) holds(in *Input, read, name schema.Name) bool {
	return in.Server == p.instance && read == name
}

// Close ends the idle connections.
func (p *Postgres) Close() {
	p.loader.Close()
	p.aside.Drain()
}

// Status describes the server.
func (p *Postgres) Status() status.Target {
	return status.Target{Name: p.String(), Product: p.Product, Loader: p.loader.Way, LoaderReason: p.loader.Reason}
}

func (p *Postgres) segments() int64 { return p.segmentCount }

// Place is part of Target.
func (p *Postgres) Place(in *Input, into string, taken func(schema.Name) bool) (Place, error) {
	name, given := config.ParseName(into)
	if !given {
		return Place{Name: target.Place(in.Config, in.Definition.Name, taken)}, nil
	}
	return Place{
		Name: schema.Name{
			Database: cmp.Or(folded(in.Config, name[0]), target.SchemaFor(in.Config, in.Definition.Name.Database), "public"),
			Table:    folded(in.Config, name[1]),
		},
		Searched: name[0].Text == "" && in.Config.TargetSchema == "",
	}, nil
}

func folded(cfg *config.Config, name config.Identifier) string {
	return schema.TargetName(name.Text, name.Quoted || cfg.KeepCase, func(string) bool { return false })
}

// A postgresSink is a job's transaction on PostgreSQL or Greenplum.
type postgresSink struct {
	*Postgres
	job *Job
	c   *target.Conn

	name     schema.Name
	existing *target.Existing
	// filled is the table that takes the rows. If it is made, it has the name only once it is full.
	filled target.Table
	made   bool
	// works holds the temporary tables by their definitions.
	works map[string]string
	// adding holds until the first row comes to an existing table, if rows are only added.
	adding bool
	// dropped is built again after the last row.
	dropped []target.Dropped
	analyze bool
	// afterwards runs after the commit.
	afterwards []string
}

func (p *Postgres) connect(ctx context.Context, j *Job) (sink, books, error) {
	c, err := p.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := c.Customary(ctx, j.Transfer.TargetSession); err != nil {
		c.Close()
		return nil, nil, fmt.Errorf("target_session: %w", err)
	}
	c.Begin()
	s := &postgresSink{Postgres: p, job: j, c: c, works: map[string]string{}}
	return s, s, nil
}

func (s *postgresSink) close() { s.c.Close() }

func (s *postgresSink) lock(ctx context.Context) error { return s.c.LockLoads(ctx, s.job.Place.Table) }

func named(n schema.Name) target.Table {
	return target.Table{Destination: &schema.Destination{Schema: n.Database, Table: n.Table}}
}

func (s *postgresSink) find(ctx context.Context) (*table, error) {
	if s.name = s.job.Place.Name; s.job.Place.Searched {
		found, err := s.c.Searched(ctx, s.name.Table)
		if err != nil {
			return nil, err
		}
		s.name.Database = cmp.Or(found, s.name.Database)
	}
	s.filled = named(s.name)
	var err error
	t := &table{name: s.name, quoted: s.filled.Quoted()}
	if s.existing, err = s.c.Inspect(ctx, s.filled); err != nil || s.existing == nil {
		return t, err
	}
	if s.existing.Pipeline != "" && s.job.Transfer.IfExists != "skip" {
		return nil, fmt.Errorf("pipeline %s keeps this table an exact copy of its source, which a load would undo; load into another table", s.existing.Pipeline)
	}
	t.columns, t.keys = s.existing.Columns, s.existing.Keys
	if s.job.guarded() {
		rows, err := s.c.Query(ctx, "SELECT 1 FROM "+t.quoted+" LIMIT 1")
		t.empty = rows == nil
		return t, err
	}
	return t, nil
}

var (
	// A load is one transaction as it is.
	bracket = regexp.MustCompile(`(?i)^\s*(begin|start\s+transaction|commit|end)(\s+work|\s+transaction)?[\s;]*$`)
	// These run in no transaction, and change no row.
	upkeep = regexp.MustCompile(`(?i)^\s*(vacuum|(create\s+(unique\s+)?index|reindex\s+\w+)\s+concurrently)\b`)
)

func (s *postgresSink) run(ctx context.Context, sql string) error {
	switch {
	case bracket.MatchString(sql):
		return nil
	case upkeep.MatchString(sql):
		s.afterwards = append(s.afterwards, sql)
		return nil
	}
	return s.c.ExecOwn(ctx, sql)
}

// design returns a table for rows whose columns have the given names there. An empty name is the usual one.
func (s *postgresSink) design(ctx context.Context, in *Input, rows *schema.Table, names []string) (target.Table, error) {
	definition := *rows
	definition.Columns, definition.ForeignKeys = slices.Clone(rows.Columns), nil
	for i, name := range names {
		definition.Columns[i].Alias = cmp.Or(name, rows.Columns[i].Alias)
	}
	d, err := target.Design(in.Config, &definition, s.filled.Destination, nil)
	if err != nil {
		return target.Table{}, err
	}
	t := target.Table{Destination: d, Source: &definition}
	return t, s.c.FitShaping(ctx, t)
}

func (s *postgresSink) create(ctx context.Context, in *Input, names []string, key []int) (*table, error) {
	chosen := make([]string, len(names))
	for i, column := range in.Definition.Columns {
		if names[i] != cmp.Or(column.Alias, column.Name) {
			chosen[i] = folded(in.Config, config.Unquote(names[i]))
		}
	}
	t, err := s.design(ctx, in, in.Definition, chosen)
	if err != nil {
		return nil, err
	}
	t.Key = key
	if t.Layout, err = s.FitLayout(t, in.Config.For(in.Definition.Name).Layout); err != nil {
		return nil, err
	}
	if s.existing != nil {
		t.Table = target.WorkName()
	} else if err := s.provideSchema(ctx); err != nil {
		return nil, err
	}
	s.c.Create(t)
	made, err := s.c.Inspect(ctx, t)
	if err != nil {
		return nil, err
	}
	s.filled, s.made = t, true
	found := &table{name: s.name, quoted: named(s.name).Quoted(), columns: made.Columns, empty: true}
	if key != nil {
		found.keys = [][]string{target.Pick(namesOf(made.Columns), key)}
	}
	return found, nil
}

// provideSchema commits apart, since loads into one new schema would otherwise wait for each other.
func (s *postgresSink) provideSchema(ctx context.Context) error {
	if rows, err := s.c.Query(ctx, "SELECT 1 FROM pg_namespace WHERE nspname = "+target.Literal(s.name.Database)); err != nil || rows != nil {
		return err
	}
	return s.aside.With(ctx, func(c *target.Conn) error { return c.ProvideSchema(ctx, s.name.Database) })
}

func (s *postgresSink) prepare(ctx context.Context, feeds []*feed) error {
	mode := feeds[0].mode
	switch {
	case s.made && feeds[0].merges():
		return s.buildKey(ctx)
	case s.made:
		return nil
	case mode == config.Overwrite:
		// After TRUNCATE, readers would wait for the whole load, and older snapshots see no rows at all.
		if s.existing.Cascades != "" {
			return fmt.Errorf("an overwrite would delete or change rows of %s, whose foreign key cascades; use upsert", s.existing.Cascades)
		}
		s.c.Queue("DELETE FROM " + s.filled.Quoted() + ownRows(feeds))
	}
	if mode != config.Append && s.Greenplum {
		s.afterwards = append(s.afterwards, "VACUUM "+s.filled.Quoted())
	}
	s.adding, s.analyze = !feeds[0].merges(), mode == config.Overwrite
	return nil
}

// leastRebuild is the size of load from which indexes are built faster after the rows.
const leastRebuild = 4 << 20

// expect is told the size of each batch before it is written. The first may show that the load is large.
func (s *postgresSink) expect(ctx context.Context, size int) (err error) {
	if s.adding && max(int64(size), s.job.Status().BytesEstimated) >= leastRebuild {
		s.dropped, err = s.c.DropIndexes(ctx, s.filled)
		s.analyze = s.analyze || s.job.Transfer.Incremental == ""
	}
	s.adding = false
	return err
}

// ownRows limits an overwrite to the rows of its inputs, where an origin column tells them from others.
func ownRows(feeds []*feed) string {
	var origins []string
	for _, f := range feeds {
		column := f.Config.For(f.Definition.Name).OriginColumn
		if column == "" {
			return ""
		}
		origins = append(origins, target.Quote(column)+" = "+target.Literal(f.Config.Qualified(f.Definition.Name.String())))
	}
	return " WHERE " + strings.Join(origins, " OR ")
}

func (s *postgresSink) buildKey(ctx context.Context) error {
	if s.filled.Key == nil {
		return nil
	}
	if err := s.c.BuildIndexes(ctx, s.filled); err != nil {
		return err
	}
	err := s.c.Sync(ctx)
	if target.Classify(err) == target.Duplicate {
		return fmt.Errorf("%w; choose a key that tells the rows apart, or use upsert to keep one of them", target.ErrDuplicate)
	}
	return err
}

func (s *postgresSink) finish(ctx context.Context, reject func(change.Reject) error) error {
	s.c.Use(target.Freely)
	s.c.Queue("SET LOCAL maintenance_work_mem = '256MB'")
	for _, index := range s.dropped {
		if err := s.c.Rebuild(ctx, s.filled, index, reject); err != nil {
			return err
		}
	}
	if s.analyze {
		s.c.Analyze(s.filled)
	}
	if !s.made {
		return s.c.Sync(ctx)
	}
	if err := s.c.Partition(ctx, s.filled, ""); err != nil {
		return err
	}
	if err := s.buildKey(ctx); err != nil {
		return err
	}
	s.c.Analyze(s.filled)
	final, in := named(s.name), s.job.Inputs[0]
	if s.existing != nil {
		if err := s.c.Supersede(ctx, final, s.filled); err != nil {
			return err
		}
	}
	return s.c.Grant(ctx, final.Destination, in.Config.For(in.Definition.Name).Grant)
}

func (s *postgresSink) commit(ctx context.Context) error {
	if err := s.c.Commit(ctx); err != nil {
		return err
	}
	for _, sql := range s.afterwards {
		if err := s.c.Exec(ctx, sql); err != nil {
			return fmt.Errorf("%w, but %s failed: %w", errCommitted, sql, err)
		}
	}
	return nil
}

func (s *postgresSink) marks(ctx context.Context) (map[string]string, error) {
	if err := s.aside.With(ctx, func(c *target.Conn) error { return c.ProvideMarks(ctx) }); err != nil || s.made {
		return nil, err
	}
	return s.c.Marks(ctx, s.name)
}

func (s *postgresSink) keepMarks(ctx context.Context, marks map[string]string) error {
	s.c.KeepMarks(s.name, marks, s.made)
	return s.c.Sync(ctx)
}

func (s *postgresSink) keepRejects(ctx context.Context, in *Input, rejects []change.Reject) error {
	return s.aside.With(ctx, func(c *target.Conn) error { return c.KeepLoadRejects(ctx, s.pipeline, in.Label, rejects) })
}

func (s *postgresSink) keepOriginals(ctx context.Context, in *Input, altered []change.Alteration) error {
	return s.aside.With(ctx, func(c *target.Conn) error { return c.KeepLoadOriginals(ctx, s.pipeline, in.Definition, altered) })
}

func (s *postgresSink) rejectsTable() string { return "plumline.rejects" }
