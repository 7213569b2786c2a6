package plumline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/plumline/plumline/apply"
	"github.com/plumline/plumline/binlog"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
	"github.com/plumline/plumline/internal/verify"
	"github.com/plumline/plumline/wal"
)

// A postgresServer is a session's PostgreSQL source.
type postgresServer struct {
	*pgsource.Server
	s      *session
	conns  sourcePool[*pgsource.Conn]
	copier *pgsource.Copier

	// own names the publication and slot that the daemon makes, and made says that this session did.
	own       string
	made      bool
	publisher *pgsource.Publisher
	stream    *wal.Stream
	// snapshot is the view of a session that is not logged.
	snapshot string
}

func postgresAddress(cfg *Config) (address, error) {
	from, err := pgsource.ParseURL(cfg.Source, cfg.SourcePassword)
	if err != nil {
		return address{}, err
	} else if cfg.Snapshot.Source != "" {
		return address{}, pgsource.ErrReplica
	}
	return address{
		name: from.String(), pipeline: from.Database, Database: "public",
		open: func(ctx context.Context, s *session) (server, error) { return openPostgres(ctx, s, from) },
		detach: func(ctx context.Context, pipeline string, cp *change.Checkpoint) error {
			server, err := pgsource.Open(ctx, from, 0)
			if err != nil {
				return err
			} else if other := otherServer(cp.Position, server.ID); other != nil {
				return fmt.Errorf("%w; point it at the right server", other)
			}
			c, err := server.Connect(ctx)
			if err != nil {
				return err
			}
			defer c.Close()
			return c.Detach(ctx, pgsource.ObjectName(pipeline, cp.Instance))
		},
	}, nil
}

func openPostgres(ctx context.Context, s *session, from pgsource.Address) (_ server, err error) {
	p := &postgresServer{s: s}
	if p.Server, err = pgsource.Open(ctx, from, 0); err != nil {
		return nil, err
	}
	p.conns.connect = p.Connect
	p.copier = pgsource.NewCopier(p.conns.with, s.config.Snapshot.Readers, int64(s.config.Snapshot.ChunkSize))
	if s.goal == follow && !s.started {
		err = p.conns.with(ctx, func(c *pgsource.Conn) error { return c.CheckWAL(ctx) })
	} else if name := s.board.committed().File; name != "" {
		// WAL piles up just while no session gets as far as the stream.
		err = p.conns.with(ctx, func(c *pgsource.Conn) error {
			slot, err := c.Slot(ctx, name)
			if slot != nil {
				p.retained(*slot)
			}
			return err
		})
	}
	return p, err
}

// close takes back a slot that a refused first start has made, which nobody would think of.
func (p *postgresServer) close(cause error) {
	defer p.conns.close()
	if !p.made || p.s.started && !errors.As(cause, new(finalError)) || hasTables(&p.s.board.record().Checkpoint) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if err := p.conns.with(ctx, func(c *pgsource.Conn) error { return c.Detach(ctx, p.own) }); err != nil {
		p.s.log.Error("the slot stays on the source; run plumline detach unless you start the pipeline again", "cause", err)
	}
}

func (p *postgresServer) product() string        { return p.Product }
func (p *postgresServer) lend(o *verify.Options) { o.Postgres = p.Server }

func (p *postgresServer) tracked(n schema.Name) bool {
	return len(p.s.config.Databases) == 0 || p.s.config.ListsDatabase(n.Database)
}

func (p *postgresServer) sizes(ctx context.Context) (sizes map[schema.Name]source.Size, err error) {
	err = p.conns.with(ctx, func(c *pgsource.Conn) (err error) {
		sizes, err = c.Sizes(ctx)
		return err
	})
	maps.DeleteFunc(sizes, func(n schema.Name, _ source.Size) bool { return !p.tracked(n) })
	return sizes, err
}

func (p *postgresServer) Defaults(_ context.Context, t *schema.Table) ([]change.Field, error) {
	return value.NativeDefaults(t, p.Version, p.Target)
}

// Alike is never asked: the WAL shows what foreign keys do, so definitions have none.
func (*postgresServer) Alike(context.Context, []schema.Column, [][]change.Field, [][]change.Field) ([][2]int, error) {
	return nil, errors.ErrUnsupported
}

func (*postgresServer) OmitsVirtualColumns() bool { return false }

// gap has a one-time snapshot use a slot only if a daemon has left one, which must stay in step.
func (p *postgresServer) gap(ctx context.Context, cp *change.Checkpoint) (found *gap, err error) {
	s, stored := p.s, cp.Position
	p.Target, p.own = s.to.Version, pgsource.ObjectName(s.name, cp.Instance)
	p.publisher, s.logged = pgsource.NewPublisher(&s.config, p.own, s.wanted), s.goal == follow || stored.File != "" && stored.Server == p.ID
	err = p.conns.with(ctx, func(c *pgsource.Conn) error {
		if err := p.checkApart(ctx, c); err != nil {
			return err
		}
		if found = otherServer(stored, p.ID); found != nil || !s.logged || stored.File == "" {
			return nil
		}
		err := p.publisher.Continues(ctx, c, p.publisher.SlotFor(p.own), stored)
		if errors.Is(err, pgsource.ErrLost) {
			found, err = &gap{err, true}, nil
		}
		return err
	})
	return found, err
}

// checkApart refuses a pipeline that would replicate its own tables.
func (p *postgresServer) checkApart(ctx context.Context, c *pgsource.Conn) error {
	s := p.s
	if into := s.config.TargetSchema; s.started || into != "" && !p.tracked(schema.Name{Database: into}) {
		return nil
	}
	return s.targets.With(ctx, func(to *target.Conn) error {
		pid, err := to.Number(ctx, "SELECT pg_backend_pid()")
		if err != nil {
			return err
		}
		same, err := c.Hosts(ctx, pid, target.Application(s.name))
		if same {
			return errors.New("the source and the target are one database; set target_schema, and list the other schemas in `databases`")
		}
		return err
	})
}

func (p *postgresServer) start(ctx context.Context, _ *change.Checkpoint) (from change.Position, err error) {
	if !p.s.logged {
		return change.Position{Server: p.ID, Time: time.Now()}, nil
	}
	slot := p.publisher.SlotFor(p.own)
	p.s.log.Info("preparing the replication slot, which waits for the transactions that are open on the source", "slot", slot)
	err = p.conns.with(ctx, func(c *pgsource.Conn) (err error) {
		p.made = true
		if from, err = p.publisher.Start(ctx, c, slot); err != nil {
			return err
		}
		strays, err := c.Strays(ctx, p.s.name, slot)
		for _, message := range strays {
			p.s.board.note(status.ErrorEvent, "", message)
		}
		return err
	})
	return from, err
}

func (p *postgresServer) follow(ctx context.Context, cp *change.Checkpoint) (_ feed, err error) {
	s := p.s
	if !s.logged {
		return p.openStill(ctx, cp)
	}
	p.stream, err = wal.Open(ctx, wal.Options{
		Server: p.Server, Publisher: p.publisher, With: p.conns.with, From: cp.Position, Tables: definitions(cp),
		Tracked: p.tracked, Wanted: s.wanted, Shaper: s.shaper, Committed: s.board.committed, Retained: p.retained,
	})
	return walFeed{p.stream}, err
}

func (p *postgresServer) retained(slot pgsource.Slot) {
	p.s.board.retains(status.Slot{Name: slot.Name, RetainedBytes: slot.Retained, RoomBytes: slot.Room})
}

func (p *postgresServer) openStill(ctx context.Context, cp *change.Checkpoint) (feed, error) {
	c, err := p.Connect(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := c.Tables(ctx)
	if err == nil {
		p.snapshot, err = c.Export(ctx, slices.DeleteFunc(tables, func(t *schema.Table) bool { return !p.s.wanted(t.Name) })...)
	}
	if err == nil {
		tables, err = c.Tables(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	tables = slices.DeleteFunc(tables, func(t *schema.Table) bool { return !p.tracked(t.Name) })
	return &still{p.s, cp, func(context.Context) ([]*schema.Table, error) { return tables, nil }, c.Close}, nil
}

func (p *postgresServer) end(ctx context.Context) (order change.Order, err error) {
	err = p.conns.with(ctx, func(c *pgsource.Conn) error {
		end, err := c.End(ctx)
		order = end.Order
		return err
	})
	return order, err
}

type walFeed struct{ *wal.Stream }

func (f walFeed) Discover(ctx context.Context) error { return f.Observe(ctx) }
func (f walFeed) Head() binlog.Head                  { return binlog.Head(f.Stream.Head()) }

func (p *postgresServer) settle(ctx context.Context, job *apply.Job) error {
	defer p.s.board.waits(job, "")
	return p.conns.with(ctx, func(c *pgsource.Conn) error {
		return p.publisher.Settle(ctx, c, job.State.Definition, func() {
			p.s.board.waits(job, "waiting for a transaction on the source that has written to it")
		})
	})
}

func (l loader) postgres(ctx context.Context, r *pgsource.Rows) error { return l(ctx, r) }

func (p *postgresServer) readChunks(ctx context.Context, t *schema.Table, size source.Size, done []change.Chunk, load loader) error {
	return p.copier.ByKey(ctx, t, size, done, load.postgres)
}

func (p *postgresServer) readStill(ctx context.Context, t *schema.Table, _, chunk loader) error {
	return p.copier.InView(ctx, p.snapshot, t, chunk.postgres)
}

func (p *postgresServer) checkRead(ctx context.Context, t *schema.Table) error {
	if !p.s.logged {
		return nil
	}
	return p.stream.Unchanged(ctx, t)
}

func (*postgresServer) changed(err error) bool {
	return pgsource.DefinitionChanged(err) || errors.Is(err, wal.ErrChanged)
}

func (p *postgresServer) busy(ctx context.Context) (running int64, err error) {
	err = p.conns.with(ctx, func(c *pgsource.Conn) (err error) {
		running, err = c.Active(ctx)
		return err
	})
	return running, err
}

func (p *postgresServer) withView(ctx context.Context, work func(view) error) error {
	return p.conns.with(ctx, func(c *pgsource.Conn) error {
		err := work(postgresView{c, p})
		return cmp.Or(err, c.EndView(ctx))
	})
}

type postgresView struct {
	conn *pgsource.Conn
	*postgresServer
}

func (v postgresView) hold(ctx context.Context, h apply.Hold, tables []*schema.Table) error {
	defer v.stream.Exact()()
	at, err := v.conn.OpenView(ctx, tables)
	if err != nil {
		return err
	}
	return h.Reach(ctx, at.Order)
}

func (v postgresView) readChunks(ctx context.Context, t *schema.Table, load loader) error {
	snapshot, err := v.conn.Export(ctx, t)
	if err != nil {
		return err
	}
	return v.copier.InView(ctx, snapshot, t, load.postgres)
}

func (v postgresView) catchUp(ctx context.Context, t *schema.Table) error {
	return v.conn.AwaitWriters(ctx, t, nil)
}

func (v postgresView) read(ctx context.Context, t *schema.Table, match change.Match, load loader) error {
	rows, err := v.conn.Rows(t, match)
	if err != nil {
		return err
	}
	return load(ctx, rows)
}
