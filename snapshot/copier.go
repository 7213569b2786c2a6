package snapshot

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

const (
	defaultChunkBytes = 32 << 20
	idleTime          = 30 * time.Second
)

// A Copier copies keyed tables in chunks. It is safe for concurrent use.
type Copier struct {
	pool       *pool
	readers    int
	chunkBytes int64
}

// NewCopier returns a Copier that has at most so many connections, and so many calls of Load under
// way. Its chunks hold about chunkBytes, or 32 MiB if that is 0, and at least two rows.
func NewCopier(server *source.Server, readers int, chunkBytes int64) *Copier {
	readers = max(1, readers)
	if chunkBytes <= 0 {
		chunkBytes = defaultChunkBytes
	}
	return &Copier{
		pool:    &pool{server: server, turns: semaphore.NewWeighted(int64(readers)), idleTime: idleTime},
		readers: readers, chunkBytes: chunkBytes,
	}
}

// Close closes the connections. One that is in use closes when its chunk ends.
func (c *Copier) Close() { c.pool.drain(true) }

// Copy loads every key range of the table that the chunks in done do not cover. It returns once all
// its calls of load have, and the first error cancels the others. The size only guides the planning.
func (c *Copier) Copy(ctx context.Context, t *schema.Table, size source.Size, done []change.Chunk, load Load) error {
	k, err := newKey(t)
	if err != nil {
		return err
	}
	p := &planner{key: k, size: size, readers: int64(c.readers), chunkBytes: c.chunkBytes}
	gaps, err := change.Gaps(done, len(k.parts))
	if err != nil {
		return fmt.Errorf("copying %s: %w", t.Name, err)
	}
	for _, gap := range gaps {
		p.spans = append(p.spans, &span{Span: gap})
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.dispatch(ctx, group, p, load) })
	if err := group.Wait(); err != nil {
		if source.Transient(err) {
			c.pool.drain(false) // the idle connections have probably gone the same way
		}
		return fmt.Errorf("copying %s: %w", t.Name, err)
	}
	return nil
}

// dispatch starts a chunk whenever it gets a reader. It waits for one reader at a time, so that
// concurrent copies take turns.
func (c *Copier) dispatch(ctx context.Context, group *errgroup.Group, p *planner, load Load) error {
	// Each chunk reports before it gives up its reader, and the reports are taken before each start.
	loaded := make(chan *Rows, c.readers)
	for running := 0; running > 0 || len(p.spans) > 0; {
		if len(p.spans) == 0 {
			select {
			case rows := <-loaded:
				p.finished(rows)
				running--
				continue
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		r, err := c.pool.acquire(ctx)
		if err != nil {
			return err
		}
		for ; len(loaded) > 0; running-- {
			p.finished(<-loaded)
		}
		rows, err := c.nextRows(ctx, r, p)
		if err != nil {
			c.pool.release(r)
			return err
		}
		running++
		group.Go(func() error {
			defer c.pool.release(r)
			if err := rows.feed(ctx, load); err != nil {
				return err
			}
			loaded <- rows
			return nil
		})
	}
	return nil
}

func (c *Copier) nextRows(ctx context.Context, r *reader, p *planner) (*Rows, error) {
	conn, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	chunk, err := p.next(ctx, conn)
	if err != nil {
		return nil, err
	}
	k := p.key
	if s := k.selected; s != nil {
		rows := s.rows(r, k.clause("FORCE", slices.Concat(s.Conditions, []string{k.from(chunk.From), k.before(chunk.To)})))
		rows.planned = chunk
		return rows, nil
	}
	rows := &Rows{
		table: k.table, planned: chunk, connect: r.connect,
		query: func(list string) string { return k.query(list, k.from(chunk.From), k.before(chunk.To)) },
	}
	if k.cuttable() {
		rows.key, rows.maxBytes = k, 3*c.chunkBytes
	}
	return rows, nil
}
