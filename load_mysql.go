package plumline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/plumline/plumline/internal/clock"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/load"
	"github.com/plumline/plumline/snapshot"
)

// A mysqlLoadSource is MySQL or MariaDB as loads read it.
type mysqlLoadSource struct {
	config   *Config
	log      *slog.Logger
	address  source.Address
	server   *source.Server
	instance string
	// toMySQL says that new tables are made from the source's own statements.
	toMySQL  bool
	sessions map[*Transfer]*mysqlSession
	sizes    map[string]map[schema.Name]source.Size
}

// A mysqlSession is the connections of one load.
type mysqlSession struct {
	*snapshot.Copier
	// zone holds their source.Zone.
	zone atomic.Int32
}

func mysqlLoadAddress(own *Config, url string) (loadAddress, error) {
	address, err := sourceAddress(url, own.SourcePassword)
	return loadAddress{address.Database, func(ctx context.Context, to load.Target, log *slog.Logger) (loadSource, error) {
		server, err := source.Open(ctx, address)
		if err != nil {
			return nil, err
		}
		s := &mysqlLoadSource{
			config: own, log: log, address: address, server: server,
			sessions: map[*Transfer]*mysqlSession{}, sizes: map[string]map[schema.Name]source.Size{},
		}
		if _, s.toMySQL = to.(*load.MySQL); s.toMySQL {
			s.instance, err = server.Instance(ctx)
		}
		return s, err
	}}, err
}

func (s *mysqlLoadSource) describe() status.Source {
	return status.Source{Name: s.address.String(), Version: s.server.Version}
}

func (s *mysqlLoadSource) rest() {
	for _, session := range s.sessions {
		session.Rest()
	}
}

func (s *mysqlLoadSource) session(t *Transfer) *mysqlSession {
	if s.sessions[t] == nil {
		session := &mysqlSession{}
		session.Copier = snapshot.NewSelector(s.server, s.config.Snapshot.Readers, int64(s.config.Snapshot.ChunkSize), func(ctx context.Context, c *source.Conn) error {
			zone, err := c.Customary(ctx, t.SourceSession)
			if err == nil {
				session.zone.Store(int32(zone))
			}
			return err
		})
		s.sessions[t] = session
	}
	return s.sessions[t]
}

func (s *mysqlLoadSource) find(ctx context.Context, t *Transfer, name [2]config.Identifier) (found []relation, err error) {
	if s.server.LowerCaseNames == 1 {
		name[0].Text, name[1].Text = strings.ToLower(name[0].Text), strings.ToLower(name[1].Text)
	}
	err = s.session(t).With(ctx, func(c *source.Conn) error {
		databases, err := s.databases(ctx, c, name[0])
		if err != nil {
			return err
		}
		for _, database := range databases {
			more, err := findIn(ctx, c, database, name[1], len(databases) == 1)
			if found = append(found, more...); err != nil {
				return err
			}
		}
		return nil
	})
	return found, err
}

// databases returns those that a name stands for. No name stands for those of the settings.
func (s *mysqlLoadSource) databases(ctx context.Context, c *source.Conn, name config.Identifier) ([]string, error) {
	switch {
	case name.Text != "" && !name.IsPattern():
		return []string{name.Text}, nil
	case name.Text == "" && s.config.Databases == nil && s.address.Database == "":
		return nil, errors.New("the source names no database; add one to its URL, or write the table as database.table")
	case name.Text == "" && s.config.Databases == nil:
		return []string{s.address.Database}, nil
	}
	all, err := c.Databases(ctx)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(database string) bool {
		return !name.Matches(database) && (name.Text != "" || database != s.address.Database && !s.config.ListsDatabase(database))
	}), err
}

// findIn tries a name that is no table's as a view's, if it must exist.
func findIn(ctx context.Context, c *source.Conn, database string, name config.Identifier, must bool) (found []relation, err error) {
	names := []string{name.Text}
	if name.IsPattern() {
		names = nil
	}
	tables, err := c.Tables(ctx, database, names...)
	for _, t := range tables {
		if name.Matches(t.Name.Table) && (!name.IsPattern() || !load.KeepsBooks(t.Name.Table)) {
			found = append(found, relation{Table: source.Readable(t)})
		}
	}
	if err != nil || found != nil || name.IsPattern() || !must {
		return found, err
	}
	view := &schema.Table{Name: schema.Name{Database: database, Table: name.Text}}
	columns, err := c.Describe(ctx, "SELECT * FROM "+source.QuoteTable(view.Name))
	if err != nil {
		return nil, fmt.Errorf("%s: %w; check the name, and that the account may read it", view.Name, err)
	}
	for _, column := range columns {
		view.Columns = append(view.Columns, column.Column)
	}
	// A server that ignores case has found a table that the rules would know by another spelling.
	if isView, err := c.IsView(ctx, view.Name); err != nil || !isView {
		return nil, err
	}
	return []relation{{view, true}}, nil
}

func (s *mysqlLoadSource) result(ctx context.Context, r *reading) error {
	query := r.query
	if r.rows = (&schema.Table{Name: schema.Name{Database: s.address.Database}}); query == "" {
		r.rows.Name, query = r.from.Name, "SELECT "+r.items+"\nFROM "+source.QuoteTable(r.from.Name)
	}
	return s.session(r.Transfer).With(ctx, func(c *source.Conn) error {
		columns, err := c.Describe(ctx, query)
		shown := map[string]string{}
		r.origins = map[int]string{}
		for i, column := range columns {
			if r.rows.Columns = append(r.rows.Columns, column.Column); column.Origin != "" {
				r.stored, r.reads = append(r.stored, i), append(r.reads, column.Table)
			}
			if r.query == "" && column.Table == r.from.Name && r.rows.Column(column.Name) == i {
				shown[column.Origin], r.origins[i] = column.Name, column.Origin
			}
		}
		if r.query == "" && r.from.KeyIndex() != nil && !config.AcrossRows(r.items) {
			key := schema.Index{Name: schema.PrimaryIndex, Unique: true}
			for _, name := range r.from.KeyIndex().Columns {
				key.Columns = append(key.Columns, shown[name])
			}
			if !slices.Contains(key.Columns, "") {
				r.rows.Indexes = []schema.Index{key}
			}
		}
		return err
	})
}

// A mysqlReader reads one input.
type mysqlReader struct {
	*mysqlLoadSource
	session   *mysqlSession
	selection snapshot.Selection
	// watermark is the expression for the next one, and atLeast the condition for the rows from one on.
	watermark, absent string
	atLeast           func(bound string) string
	later             func(expression, bound string) string
}

func (s *mysqlLoadSource) input(ctx context.Context, r *reading) (*load.Input, error) {
	reader := &mysqlReader{mysqlLoadSource: s, session: s.session(r.Transfer)}
	reader.selection = snapshot.Selection{Table: r.from.Table, Query: r.query, Items: r.items, Origins: r.origins, SplitBy: r.SplitBy}
	if r.where != "" {
		reader.selection.Conditions = []string{"(" + r.where + "\n)"}
	}
	if r.grows != nil {
		if err := reader.follow(r); err != nil {
			return nil, err
		}
	}
	in := &load.Input{Reader: reader, MySQL: true, Server: s.instance}
	err := reader.session.With(ctx, func(c *source.Conn) (err error) {
		if r.where != "" || r.grows != nil {
			if _, err := c.Describe(ctx, "SELECT 1"+reader.selection.From()); err != nil {
				return err
			}
		}
		if r.query != "" || r.from.view {
			if s.toMySQL {
				reads, err := c.Reads(ctx, cmp.Or(r.query, "SELECT *"+reader.selection.From()))
				r.reads = append(r.reads, reads...)
				return err
			}
			return nil
		}
		database := r.from.Name.Database
		if s.sizes[database] == nil {
			if s.sizes[database], err = c.Sizes(ctx, database); err != nil {
				return err
			}
		}
		size := s.sizes[database][r.from.Name]
		if reader.selection.Size, in.Rows, in.Bytes = size, size.Rows, size.Bytes; s.toMySQL && slices.EqualFunc(r.rows.Columns, r.from.Columns, unchanged) && r.items == "" {
			in.Statement, err = c.ShowCreate(ctx, r.from.Name)
		}
		return err
	})
	return in, err
}

func unchanged(shaped, whole schema.Column) bool {
	return shaped.Name == whole.Name && !shaped.Masked() && shaped.As == ""
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// mysqlBound makes a literal of a watermark, which comes from the target and so is not trusted.
func mysqlBound(text string) string { return fmt.Sprintf("_utf8mb4 X'%X'", text) }

func mysqlNumber(text string) string {
	if plainNumber.MatchString(text) {
		return text
	}
	return mysqlBound(text)
}

// follow writes the SQL for an incremental column. A time in the future does not count as the highest,
// or one stray row would hide all that come after it. A zero date counts as no value.
func (m *mysqlReader) follow(r *reading) error {
	name, literal := source.QuoteName(r.grows.Name), mysqlBound
	m.absent = "(" + name + " <=> NULL)" // IS NULL also finds the zero dates of some columns
	m.atLeast = func(bound string) string { return "(" + name + " >= " + literal(bound) + ")" }
	m.later = func(expression, bound string) string { return expression + " > " + literal(bound) }
	switch kind := r.grows.Kind; kind {
	case schema.TinyInt, schema.SmallInt, schema.MediumInt, schema.Int, schema.BigInt, schema.Decimal:
		n, err := r.lookbackCount()
		m.watermark, literal = fmt.Sprintf("CAST(MAX(%s) AS DECIMAL(65, %d)) - %d", name, r.grows.Scale, n), mysqlNumber
		return err
	case schema.Date, schema.DateTime, schema.Timestamp:
		d, err := r.lookbackTime()
		m.absent = "(" + name + " <=> NULL OR " + name + " = '0000-00-00')"
		m.watermark = fmt.Sprintf("CAST(LEAST(CAST(MAX(%s) AS DATETIME(6)), NOW(6)) - INTERVAL %d MICROSECOND AS %s)",
			name, d.Microseconds(), map[bool]string{true: "DATE", false: "DATETIME(6)"}[kind == schema.Date])
		if kind == schema.Timestamp {
			// In seconds, since local time goes back once a year. The first comparison is for an index.
			m.watermark = fmt.Sprintf("GREATEST(1, LEAST(MAX(UNIX_TIMESTAMP(%s)), UNIX_TIMESTAMP()) - %.6f)", name, d.Seconds())
			m.atLeast, literal = func(bound string) string {
				return fmt.Sprintf("(%s >= FROM_UNIXTIME(GREATEST(1, %s - 7200)) AND UNIX_TIMESTAMP(%[1]s) >= %[2]s)", name, mysqlNumber(bound))
			}, mysqlNumber
		}
		return err
	case schema.Char, schema.VarChar, schema.Text:
		if m.watermark = "MAX(" + name + ")"; r.Lookback == "" {
			return nil
		}
	default:
	}
	return r.errNotGrowing()
}

func (m *mysqlReader) Watermark(ctx context.Context, last string) (next string, err error) {
	sql := "SELECT " + m.watermark + m.selection.From()
	if last != "" {
		sql = "SELECT " + m.watermark + m.selection.From(m.atLeast(last)) + " HAVING " + m.later(m.watermark, last)
	}
	next = last
	err = m.session.With(ctx, func(c *source.Conn) error {
		rows, err := c.Query(ctx, sql)
		if len(rows) > 0 && rows[0][0] != "" {
			next = rows[0][0]
		}
		return err
	})
	return next, err
}

func (m *mysqlReader) Read(ctx context.Context, as *schema.Table, part load.Part, each func(context.Context, load.Stream) error) error {
	s := m.selection
	s.Result, s.Zone = as, source.Zone(m.session.zone.Load())
	if condition := within(part, m.atLeast, m.absent); condition != "" {
		s.Conditions = append(slices.Clip(s.Conditions), condition)
	}
	return m.session.Select(ctx, s, func(ctx context.Context, rows *snapshot.Rows) error {
		c, err := rows.Conn(ctx)
		if err == nil {
			err = awaitQuiet(ctx, m.config, m.log, c.ThreadsRunning)
		}
		if err != nil {
			return err
		}
		return each(ctx, rows)
	})
}

// awaitQuiet holds a load's reader back for as long as the source is overloaded.
func awaitQuiet(ctx context.Context, cfg *Config, log *slog.Logger, busy func(context.Context) (int64, error)) error {
	limit := int64(cfg.Snapshot.MaxThreadsRunning)
	for told := false; limit > 0; told = true {
		running, err := busy(ctx)
		if err != nil || running <= limit {
			return err
		}
		if !told {
			log.Info("waiting while the source is overloaded", "threads", running, "snapshot.max_threads_running", limit)
		}
		if err := clock.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	return nil
}
