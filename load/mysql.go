package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/mysqltarget"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/status"
)

// MySQL is a target that is MySQL or MariaDB.
type MySQL struct {
	*mysqltarget.Server
	address  source.Address
	instance string
}

// OpenMySQL learns what the target is.
func OpenMySQL(ctx context.Context, a source.Address) (*MySQL, error) {
	server, err := mysqltarget.Open(ctx, a)
	if err != nil {
		return nil, err
	}
	instance, err := server.Instance(ctx)
	return &MySQL{server, a, instance}, err
}

// KeepsBooks reports whether a table on MySQL is one that loads have made for their own use.
func KeepsBooks(table string) bool {
	return table == mysqltarget.MarksTable || table == mysqltarget.RejectsTable || strings.HasPrefix(table, mysqltarget.WorkPrefix)
}

func (m *MySQL) holds(in *Input, read, name schema.Name) bool {
	return in.Server == m.instance && (read == name || m.LowerCaseNames != 0 && strings.EqualFold(read.String(), name.String()))
}

// Close is part of Target.
func (m *MySQL) Close() {}

// Status describes the server.
func (m *MySQL) Status() status.Target {
	s := status.Target{Name: m.address.String(), Product: m.Version, Loader: "load data"}
	if !m.LoadData {
		s.Loader, s.LoaderReason = "insert", "local_infile is off on the target"
	}
	return s
}

func (m *MySQL) segments() int64 { return 1 }

// Place is part of Target.
func (m *MySQL) Place(in *Input, into string, _ func(schema.Name) bool) (Place, error) {
	own := in.Definition.Name
	rules := in.Config.For(own)
	if rules.Filter != "" || rules.OriginColumn != "" || rules.Computed != nil {
		return Place{}, fmt.Errorf("a rule gives %s a filter, an origin or a computed column, which need PostgreSQL as the target; use where and select instead", in.Label)
	}
	name, _ := config.ParseName(cmp.Or(into, rules.Into))
	if name[1] == (config.Identifier{Text: "*"}) {
		name[1].Text = ""
	}
	to := schema.Name{Database: cmp.Or(name[0].Text, in.Config.TargetSchema, m.address.Database, own.Database), Table: cmp.Or(name[1].Text, own.Table)}
	if to.Database == "" {
		return Place{}, errors.New("the target names no database; add one to its URL, or set target_schema")
	}
	if m.LowerCaseNames == 1 {
		to.Database, to.Table = strings.ToLower(to.Database), strings.ToLower(to.Table)
	}
	return Place{Name: to}, nil
}

// A mysqlSink is a job's session on MySQL. DDL commits there, so a new table is filled under another
// name first.
type mysqlSink struct {
	*MySQL
	job *Job
	c   *mysqltarget.Conn

	existing *mysqltarget.Existing
	// filled is the table that takes the rows. While it is unfinished, a failure drops it.
	filled     schema.Name
	made       bool
	unfinished bool
	published  bool
	old        map[string]string
}

func (m *MySQL) connect(ctx context.Context, j *Job) (sink, books, error) {
	c, err := m.Connect(ctx, cmp.Or(m.address.Database, j.Place.Database), j.Transfer.TargetSession)
	if err != nil {
		return nil, nil, err
	}
	if err := c.Begin(ctx); err != nil {
		c.Close()
		return nil, nil, err
	}
	s := &mysqlSink{MySQL: m, job: j, c: c, filled: j.Place.Name}
	return s, s, nil
}

// aside runs work that commits apart from the job.
func (s *mysqlSink) aside(ctx context.Context, work func(*mysqltarget.Conn) error) error {
	c, err := s.Connect(ctx, s.filled.Database, nil)
	if err != nil {
		return err
	}
	defer c.Close()
	return work(c)
}

func (s *mysqlSink) close() {
	if s.c.Close(); !s.unfinished {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_ = s.aside(ctx, func(c *mysqltarget.Conn) error {
		return c.Exec(ctx, "DROP TABLE IF EXISTS "+source.QuoteTable(s.filled))
	})
}

func (s *mysqlSink) lock(ctx context.Context) error { return s.c.Lock(ctx, s.job.Place.Name) }

func (s *mysqlSink) find(ctx context.Context) (t *table, err error) {
	t = &table{name: s.job.Place.Name, quoted: source.QuoteTable(s.job.Place.Name)}
	if s.existing, err = s.c.Inspect(ctx, t.name); err != nil || s.existing == nil {
		return t, err
	}
	switch way := cmp.Or(s.job.Transfer.IfExists, "keep"); {
	case way == "skip":
	case s.existing.Engine == "":
		return nil, errors.New("it is a view; load into the table beneath it")
	case way == "keep" && !s.existing.Transactional:
		return nil, fmt.Errorf("its engine, %s, could not undo a load that fails; run ALTER TABLE %s ENGINE=InnoDB, or set if_exists to drop", s.existing.Engine, t.quoted)
	}
	t.columns, t.keys = s.existing.Columns, s.existing.Keys
	if s.job.guarded() {
		rows, err := s.c.Query(ctx, "SELECT 1 FROM "+t.quoted+" LIMIT 1")
		t.empty = rows == nil
		return t, err
	}
	return t, nil
}

func (s *mysqlSink) run(ctx context.Context, sql string) error {
	return s.late(s.c.ExecOwn(ctx, sql))
}

// late marks an error that comes after a new table has taken its name.
func (s *mysqlSink) late(err error) error {
	if err != nil && s.published {
		return fmt.Errorf("%w, but then: %w", errCommitted, err)
	}
	return err
}

func (s *mysqlSink) create(ctx context.Context, in *Input, names []string, key []int) (*table, error) {
	final := s.job.Place.Name
	if err := s.c.ProvideDatabase(ctx, final.Database); err != nil {
		return nil, err
	}
	name := mysqltarget.WorkName(final)
	if s.job.Transfer.Incremental != "" {
		// The rows must commit together with their watermark, and so under the table's own name.
		name = final
	}
	same := in.Statement != nil && slices.Equal(key, in.Definition.Key()) && (key != nil || s.job.Transfer.Mode != config.Append)
	names = slices.Clone(names)
	for i := range names {
		names[i] = config.Unquote(names[i]).Text
		same = same && names[i] == in.Definition.Columns[i].Name
	}
	s.made = true
	if s.job.guarded() || s.job.Transfer.Incremental != "" {
		if _, err := s.marks(ctx); err != nil {
			return nil, err
		}
	}
	var err error
	if same {
		same, err = s.c.CreateLike(ctx, name, in.Statement)
	}
	if !same && err == nil {
		err = s.c.Create(ctx, name, in.Definition, names, key)
	}
	if err != nil {
		return nil, err
	}
	s.filled, s.unfinished = name, true
	made, err := s.c.Inspect(ctx, name)
	if err != nil {
		return nil, err
	}
	return &table{name: final, quoted: source.QuoteTable(final), columns: made.Columns, keys: made.Keys, empty: true}, nil
}

func (s *mysqlSink) prepare(ctx context.Context, feeds []*feed) error {
	if feeds[0].mode == config.Overwrite {
		return s.c.Empty(ctx, source.QuoteTable(s.filled))
	}
	return nil
}

func (s *mysqlSink) finish(ctx context.Context, _ func(change.Reject) error) error {
	if final := s.job.Place.Name; s.filled != final {
		err := s.c.Supersede(ctx, final, s.filled, s.existing != nil)
		s.published = err == nil
		s.unfinished = err != nil && !errors.Is(err, mysqltarget.ErrHalfDone)
		return err
	}
	return nil
}

func (s *mysqlSink) commit(ctx context.Context) error {
	s.unfinished = false // the server may commit although its answer is lost
	return s.late(s.c.Exec(ctx, "COMMIT"))
}

func (s *mysqlSink) marks(ctx context.Context) (map[string]string, error) {
	err := s.aside(ctx, func(c *mysqltarget.Conn) (err error) {
		if s.old, err = c.Marks(ctx, s.job.Place.Name); err != nil || s.existing != nil || len(s.old) == 0 {
			return err
		}
		s.old = nil // they speak of a table that is gone
		return c.ForgetMarks(ctx, s.job.Place.Name)
	})
	return s.old, err
}

func (s *mysqlSink) keepMarks(ctx context.Context, marks map[string]string) error {
	for name, mark := range marks {
		if err := s.c.KeepMark(ctx, s.job.Place.Name, name, mark, s.old[name]); err != nil {
			return s.late(err)
		}
	}
	return nil
}

func (s *mysqlSink) keepRejects(ctx context.Context, in *Input, rejects []change.Reject) error {
	return s.aside(ctx, func(c *mysqltarget.Conn) error { return c.KeepRejects(ctx, s.job.Place.Name, in.Label, rejects) })
}

// keepOriginals has none to keep, since values come to MySQL as they are.
func (s *mysqlSink) keepOriginals(context.Context, *Input, []change.Alteration) error { return nil }

func (s *mysqlSink) rejectsTable() string { return s.filled.Database + "." + mysqltarget.RejectsTable }
