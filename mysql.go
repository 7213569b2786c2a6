package plumline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/binlog"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/value"
	"github.com/plumline/plumline/internal/verify"
	"github.com/plumline/plumline/snapshot"
)

// A mysqlServer is a session's MySQL or MariaDB source.
type mysqlServer struct {
	*source.Server
	s *session
	// replica is nil unless chunks are read from another server than the binlog, to which chunks then leads.
	replica       *source.Address
	conns, chunks sourcePool[*source.Conn]
	copier        *snapshot.Copier

	// still is the view of a session that is not logged. It serves one reader at a time.
	still   *source.Conn
	stillMu sync.Mutex
}

func mysqlAddress(cfg *Config) (address, error) {
	from, err := sourceAddress(cfg.Source, cfg.SourcePassword)
	if err != nil {
		return address{}, err
	}
	var replica *source.Address
	if cfg.Snapshot.Source != "" {
		parsed, err := sourceAddress(cfg.Snapshot.Source, cfg.SourcePassword)
		if err != nil {
			return address{}, fmt.Errorf("snapshot.source: %w", err)
		}
		replica = &parsed
	}
	return address{name: from.String(), pipeline: from.Database, Database: from.Database, open: func(ctx context.Context, s *session) (server, error) {
		m := &mysqlServer{s: s, replica: replica}
		if err := m.open(ctx, from); err != nil {
			m.close(err)
			return nil, err
		}
		return m, nil
	}}, nil
}

// sourceAddress reads a URL. A password that is not empty replaces the URL's.
func sourceAddress(url, password string) (source.Address, error) {
	address, err := source.ParseURL(url)
	if password != "" {
		address = address.WithPassword(password)
	}
	return address, err
}

func (m *mysqlServer) open(ctx context.Context, from source.Address) (err error) {
	s := m.s
	if m.Server, err = source.Open(ctx, from); err != nil {
		return err
	}
	if m.LowerCaseNames == 1 {
		s.source.Database = strings.ToLower(s.source.Database)
	}
	chunks := m.Server
	if m.replica != nil {
		if chunks, err = source.Open(ctx, *m.replica); err != nil {
			return fmt.Errorf("snapshot.source: %w", err)
		}
		if !m.GTID || !chunks.GTID || chunks.MariaDB != m.MariaDB {
			return errors.New("snapshot.source must be a replica of the source, and both need GTIDs, which show how far it has come; set gtid_mode = ON")
		}
	}
	m.conns.connect, m.chunks.connect = m.Connect, chunks.Connect
	m.copier = snapshot.NewCopier(chunks, s.config.Snapshot.Readers, int64(s.config.Snapshot.ChunkSize))
	return m.conns.with(ctx, func(c *source.Conn) error {
		if !s.started && (s.source.Database != "" || len(s.config.Databases) == 0) {
			if err := c.CheckDatabase(ctx, s.source.Database); err != nil {
				return err
			}
		}
		err := c.CheckBinlog(ctx)
		if s.logged = err == nil; s.goal == follow || source.Transient(err) || ctx.Err() != nil {
			return err
		} else if err != nil {
			s.log.Info("reading one consistent view, by one connection, since the binlog cannot be followed", "cause", err)
		}
		return nil
	})
}

func (m *mysqlServer) close(error) {
	if m.copier != nil {
		m.copier.Close()
	}
	m.conns.close()
	m.chunks.close()
}

func (m *mysqlServer) product() string        { return m.Version }
func (m *mysqlServer) lend(o *verify.Options) { o.Source = m.Server }

func (m *mysqlServer) tracked(n schema.Name) bool {
	own := m.s.source.Database
	return n.Database == own || m.LowerCaseNames != 0 && strings.EqualFold(n.Database, own) ||
		m.s.config.ListsDatabase(n.Database) && !source.IsSystemDatabase(n.Database)
}

// databases returns the replicated databases that the source has, or that the target has tables of.
func (m *mysqlServer) databases(ctx context.Context) ([]string, error) {
	s := m.s
	names := s.board.databases()
	if s.source.Database != "" {
		names[s.source.Database] = ""
	}
	if len(s.config.Databases) > 0 {
		err := m.conns.with(ctx, func(c *source.Conn) error {
			present, err := c.Databases(ctx)
			maps.Copy(names, present)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(names, func(name, _ string) bool { return !m.tracked(schema.Name{Database: name}) })
	if len(names) == 0 {
		return nil, finalError{fmt.Errorf("source %s shows no database that matches `databases`; check that setting and the account's grants", s.source)}
	}
	return slices.Sorted(maps.Keys(names)), nil
}

func (m *mysqlServer) eachDatabase(ctx context.Context, ask func(c *source.Conn, database string) error) error {
	databases, err := m.databases(ctx)
	if err != nil {
		return err
	}
	return m.conns.with(ctx, func(c *source.Conn) error {
		for _, database := range databases {
			if err := ask(c, database); err != nil {
				return err
			}
		}
		return nil
	})
}

func (m *mysqlServer) sizes(ctx context.Context) (map[schema.Name]source.Size, error) {
	all := map[schema.Name]source.Size{}
	return all, m.eachDatabase(ctx, func(c *source.Conn, database string) error {
		sizes, err := c.Sizes(ctx, database)
		maps.Copy(all, sizes)
		return err
	})
}

func (m *mysqlServer) tables(ctx context.Context) (all []*schema.Table, err error) {
	err = m.eachDatabase(ctx, func(c *source.Conn, database string) error {
		tables, err := c.Tables(ctx, database)
		all = append(all, tables...)
		return err
	})
	return all, err
}

func (m *mysqlServer) gap(ctx context.Context, cp *change.Checkpoint) (*gap, error) {
	if stored := cp.Position; !m.s.logged || stored.File == "" {
		return otherServer(stored, m.ID), nil
	}
	stream, err := m.openStream(ctx, cp)
	if purged := errors.Is(err, binlog.ErrPurged); purged || errors.Is(err, binlog.ErrDiverged) {
		return &gap{err, purged}, nil
	} else if err == nil {
		stream.Close()
	}
	return nil, err
}

func (m *mysqlServer) start(ctx context.Context, _ *change.Checkpoint) (from change.Position, err error) {
	if !m.s.logged {
		return change.Position{Server: m.ID, Time: time.Now()}, nil
	}
	err = m.conns.with(ctx, func(c *source.Conn) (err error) {
		from, err = binlog.Start(ctx, c)
		return err
	})
	return from, err
}

func (m *mysqlServer) follow(ctx context.Context, cp *change.Checkpoint) (_ feed, err error) {
	if m.s.logged {
		stream, err := m.openStream(ctx, cp)
		return binlogFeed{stream, m}, err
	}
	if m.still, err = m.Connect(ctx); err != nil {
		return nil, err
	}
	if err := m.still.Exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"); err != nil {
		m.still.Close()
		return nil, err
	}
	return &still{m.s, cp, m.tables, m.still.Close}, nil
}

func (m *mysqlServer) openStream(ctx context.Context, cp *change.Checkpoint) (*binlog.Stream, error) {
	s, tables := m.s, definitions(cp)
	for name, t := range tables {
		tables[name] = t.Plain()
	}
	return binlog.Open(ctx, binlog.Options{
		Server: m.Server, Pipeline: s.name + " " + cp.Instance, ServerID: s.config.ServerID, SpoolDir: s.config.StateDir,
		From: cp.Position, Tables: tables, Databases: cp.Databases, Tracked: m.tracked, Wanted: s.wanted, Shaper: s.shaper, Log: s.log,
	})
}

func (m *mysqlServer) end(ctx context.Context) (order change.Order, err error) {
	err = m.conns.with(ctx, func(c *source.Conn) error {
		end, err := c.End(ctx)
		order = end.Order
		return err
	})
	return order, err
}

type binlogFeed struct {
	*binlog.Stream
	m *mysqlServer
}

func (f binlogFeed) Run(ctx context.Context, q *change.Queue) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return f.Stream.Run(ctx, q) })
	if f.m.s.goal == follow {
		g.Go(func() error { return f.m.watchRetention(ctx) })
	}
	return g.Wait()
}

func (f binlogFeed) Discover(ctx context.Context) error {
	databases, err := f.m.databases(ctx)
	if err != nil {
		return err
	}
	return f.Stream.Discover(ctx, databases...)
}

// watchRetention learns how long the source keeps its binlog.
func (m *mysqlServer) watchRetention(ctx context.Context) error {
	ask := func(ctx context.Context) error {
		return m.conns.with(ctx, func(c *source.Conn) error {
			retention, err := binlog.Retention(ctx, c)
			m.s.board.mu.Lock()
			defer m.s.board.mu.Unlock()
			m.s.board.retention = retention
			return err
		})
	}
	if err := ask(ctx); err != nil {
		return err
	}
	return every(ctx, 10*time.Minute, ask)
}

// settle leaves a table without a key to its view.
func (m *mysqlServer) settle(ctx context.Context, job *apply.Job) error {
	if job.State.Definition.Key() == nil {
		return nil
	}
	var at change.Position
	err := m.conns.with(ctx, func(c *source.Conn) (err error) {
		if m.replica != nil {
			at, err = binlog.Start(ctx, c)
		} else {
			_, err = binlog.WaitVisible(ctx, c)
		}
		return err
	})
	if err != nil || m.replica == nil {
		return err
	}
	defer m.s.board.waits(job, "")
	return m.chunks.with(ctx, func(c *source.Conn) error {
		for {
			if applied, err := c.HasApplied(ctx, at.GTID); err != nil || applied {
				return err
			}
			m.s.board.waits(job, "waiting for the replica "+m.replica.String()+" to catch up")
		}
	})
}

func (l loader) mysql(ctx context.Context, r *snapshot.Rows) error { return l(ctx, r) }

func (m *mysqlServer) readChunks(ctx context.Context, t *schema.Table, size source.Size, done []change.Chunk, load loader) error {
	return m.copier.Copy(ctx, t, size, done, load.mysql)
}

func (m *mysqlServer) readStill(ctx context.Context, t *schema.Table, whole, _ loader) error {
	m.stillMu.Lock()
	defer m.stillMu.Unlock()
	return snapshot.ReadView(ctx, m.still, t, "", whole.mysql)
}

// checkRead has nothing to do, since the binlog shows a schema change before a read can.
func (*mysqlServer) checkRead(context.Context, *schema.Table) error { return nil }

func (*mysqlServer) changed(err error) bool { return source.DefinitionChanged(err) }

func (m *mysqlServer) busy(ctx context.Context) (running int64, err error) {
	err = m.chunks.with(ctx, func(c *source.Conn) (err error) {
		running, err = c.ThreadsRunning(ctx)
		return err
	})
	return running, err
}

func (m *mysqlServer) withView(ctx context.Context, work func(view) error) error {
	return m.conns.with(ctx, func(c *source.Conn) error {
		v := &mysqlView{conn: c}
		err := work(v)
		if v.held {
			err = errors.Join(err, binlog.CloseView(ctx, c))
		}
		return err
	})
}

type mysqlView struct {
	conn *source.Conn
	held bool
}

func (v *mysqlView) hold(ctx context.Context, h apply.Hold, tables []*schema.Table) error {
	v.held = true
	at, err := binlog.OpenView(ctx, v.conn, tables)
	if err != nil {
		return err
	}
	return h.Reach(ctx, at.Order)
}

func (v *mysqlView) catchUp(ctx context.Context, _ *schema.Table) error {
	_, err := binlog.WaitVisible(ctx, v.conn)
	return err
}

func (v *mysqlView) read(ctx context.Context, t *schema.Table, match change.Match, load loader) error {
	where, err := value.SourceCondition(t, match)
	if err != nil {
		return err
	}
	return snapshot.ReadView(ctx, v.conn, t, where, load.mysql)
}
