package snapshot

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/source"
)

func TestResume(t *testing.T) {
	const rows = 150
	eachFixture(t, func(t *testing.T, f *fixture) {
		table := f.table(t, "a INT, b VARCHAR(20), PRIMARY KEY (a DESC, b))", "n % 3, "+mixedCase, rows)
		for seed := range uint64(4) {
			t.Log("seed", seed)
			random := rand.New(rand.NewPCG(seed, 0))
			var s sink
			for range 6 {
				size := source.Size{Rows: random.Int64N(2 * rows), Bytes: random.Int64N(2) * rows * 30}
				must(t, f.copier(t, 3, 1+random.Int64N(400)).Copy(t.Context(), table, size, s.done(), s.load))
				s.wantExact(t, rows)
				must(t, f.copier(t, 1, 1).Copy(t.Context(), table, size, s.done(), func(context.Context, *Rows) error {
					return errors.New("a finished table was read again")
				}))
				random.Shuffle(len(s.chunks), func(i, j int) { s.chunks[i], s.chunks[j] = s.chunks[j], s.chunks[i] })
				s.chunks = s.chunks[:random.IntN(len(s.chunks))]
			}
		}
		foreign := []change.Chunk{{Order: []int{0}, To: []string{"1"}}}
		if err := f.copier(t, 1, 0).Copy(t.Context(), table, source.Size{}, foreign, new(sink).load); err == nil {
			t.Error("a chunk of another key was accepted")
		}
	})
}

func TestSmallAndEmptyTablesAreOneChunk(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		for _, c := range []struct {
			rows int
			size source.Size
		}{{5000, source.Size{Rows: 5000, Bytes: 1 << 20}}, {0, source.Size{}}, {0, source.Size{Rows: 1e9, Bytes: 1e11}}} {
			var s sink
			must(t, f.copier(t, 4, 0).Copy(t.Context(), f.table(t, "k INT PRIMARY KEY)", "n", c.rows), c.size, nil, s.load))
			if s.wantExact(t, c.rows); len(s.chunks) != 1 {
				t.Errorf("%+v: chunks hold %v", c, s.sizes())
			}
		}
	})
}

func TestLastChunksShrink(t *testing.T) {
	const rows, rowBytes = 1 << 15, 18
	eachFixture(t, func(t *testing.T, f *fixture) {
		var s sink
		table := f.table(t, "k INT PRIMARY KEY)", "n", rows)
		must(t, f.copier(t, 4, 4000*rowBytes).Copy(t.Context(), table, source.Size{Rows: rows, Bytes: rows * rowBytes}, nil, s.load))
		s.wantExact(t, rows)
		if sizes := s.sizes(); sizes[0] < 3000 || slices.Max(sizes[len(sizes)-3:]) > 1000 {
			t.Errorf("chunks hold %v", sizes)
		}
	})
}

func TestReadersAreSharedAndClosed(t *testing.T) {
	const rows, readers, copies = 40, 2, 5
	eachFixture(t, func(t *testing.T, f *fixture) {
		table := f.table(t, "k INT PRIMARY KEY)", "n", rows)
		c := f.copier(t, readers, 1)
		c.pool.idleTime = 200 * time.Millisecond
		f.conn.Close()
		connections := func() string {
			return f.Value(t, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER = '"+f.User+"'")
		}
		var group errgroup.Group
		var loading, turn atomic.Int32
		var sinks [copies]sink
		var firstTurns [copies]atomic.Int32
		for i := range sinks {
			group.Go(func() error {
				return c.Copy(t.Context(), table, source.Size{Rows: rows, Bytes: 16384}, nil, func(ctx context.Context, r *Rows) error {
					defer loading.Add(-1)
					if loading.Add(1) > readers {
						return errors.New("too many chunks at once")
					}
					firstTurns[i].CompareAndSwap(0, turn.Add(1))
					return sinks[i].load(ctx, r)
				})
			})
		}
		must(t, group.Wait())
		if got := connections(); got > "2" {
			t.Errorf("there are %s connections", got)
		}
		for i := range sinks {
			if sinks[i].wantExact(t, rows); firstTurns[i].Load() > rows/2 {
				t.Errorf("copy %d had to wait for %d chunks", i, firstTurns[i].Load())
			}
		}
		for start := time.Now(); connections() != "0"; time.Sleep(20 * time.Millisecond) {
			if time.Since(start) > 10*time.Second {
				t.Fatal("idle connections stay open")
			}
		}
	})
}

func TestErrors(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		table := f.table(t, "k INT PRIMARY KEY, v INT)", "n, n", 20)
		c := f.copier(t, 1, 1)
		run := func(load Load) error {
			return c.Copy(t.Context(), table, source.Size{Rows: 20, Bytes: 16384}, nil, load)
		}

		full := errors.New("the target is full")
		if err := run(func(ctx context.Context, r *Rows) error { return r.Each(ctx, func([]byte) error { return full }) }); !errors.Is(err, full) {
			t.Errorf("from the sink, got %v", err)
		}
		if err := run(func(context.Context, *Rows) error { return nil }); !errors.Is(err, errUnread) {
			t.Errorf("with rows left unread, got %v", err)
		}
		f.Exec(t, "KILL "+f.Value(t, "SELECT MAX(ID) FROM information_schema.PROCESSLIST WHERE USER = '"+f.User+"'"))
		if err := run(new(sink).load); !source.Transient(err) {
			t.Errorf("on a killed connection, got %v", err)
		}
		var s sink
		must(t, run(s.load))
		s.wantExact(t, 20)
		for _, ddl := range []string{"ALTER TABLE a DROP v", "DROP TABLE a"} {
			f.Exec(t, ddl)
			if err := run(new(sink).load); !source.DefinitionChanged(err) {
				t.Errorf("after %s, got %v", ddl, err)
			}
		}
	})
}

func TestReadView(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		const rows = 1 << 15
		table := f.table(t, "d DATE)", "ELT(1 + (n > 0) + (n > 9), '2021-02-31', '2021-01-01', '0000-00-00')", rows)
		must(t, f.conn.Exec(t.Context(), "START TRANSACTION WITH CONSISTENT SNAPSHOT"))
		f.Exec(t, "DELETE FROM a WHERE n < 5")
		var all, some sink
		must(t, ReadView(t.Context(), f.conn, table, "", func(ctx context.Context, r *Rows) error {
			err := all.load(ctx, r)
			if a := r.Altered(); len(a) != 2 || string(a[0].Original) != "2021-02-31" || a[1].Kind != change.ZeroDate || a[1].Count != rows-10 {
				t.Errorf("altered: %+v", a)
			}
			return err
		}))
		all.wantExact(t, rows)
		must(t, ReadView(t.Context(), f.conn, table, "n < 7", some.load))
		some.wantExact(t, 7)
	})
}
