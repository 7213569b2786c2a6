package pgsource_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/value"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t *testing.T, src *dbtest.PostgresSource) *pgsource.Conn {
	c := must(must(pgsource.Open(t.Context(), must(pgsource.ParseURL(src.URL, "")), 0)).Connect(t.Context()))
	t.Cleanup(c.Close)
	return c
}

// The stream's text must give the very bytes that COPY does, and the text made of those must read back.
func TestTextAndBinaryAgree(t *testing.T) {
	const (
		instant = "(timestamp '2000-01-01' + (random() - 0.5) * interval '13000 years')"
		decimal = "round(((random() - 0.5) * 10 ^ (random() * 60 - 30))::numeric, (random() * 40)::int)"
		word    = `translate(left(md5(random()::text), (random() * 6)::int), '0123456789', E'"\\,{} \t\né;')`
	)
	dbtest.EachPostgresSource(t, func(t *testing.T, src *dbtest.PostgresSource) {
		c := open(t, src)
		expressions := []string{
			instant, instant + "::date", instant + "::timestamptz", instant + "::time", decimal, word,
			instant + "::time::timetz AT TIME ZONE make_interval(secs => ((random() - 0.5) * 1e5)::int)",
			"make_interval(months => (random() * 60 - 30)::int, days => (random() * 4 - 2)::int, secs => ((random() - 0.5) * 10 ^ (random() * 9))::int / 8.0)",
			"(random() - 0.5) * 10 ^ (random() * 600 - 300)", "((random() - 0.5) * 10 ^ (random() * 60 - 30))::real", "((random() - 0.5) * 1e15)::numeric::money",
			"substring((random() * 1e9)::int::bit(32) FOR (random() * 32)::int)::varbit", "set_masklen('::'::inet + (random() * 1e15)::bigint, (random() * 128)::int)",
			"ARRAY[[" + word + ", NULL], [" + word + ", 'NULL']]", "ARRAY[convert_to(" + word + ", 'UTF8')]", "ARRAY[to_jsonb(" + word + ")]",
			"ARRAY[tsrange(" + instant + ", NULL, '(]'), 'empty']", "numrange(NULL, " + decimal + ", '(]')", "ARRAY[box(point(random(), 1), point(2, random()))]",
			"polygon(3, circle(point(random(), 0), 1))", "popen(path(polygon(box(point(random(), 1), point(2, 3)))))",
		}
		for _, expression := range expressions {
			src.Exec(t, "DROP TABLE IF EXISTS a; SELECT setseed(0.5); CREATE TABLE a AS SELECT "+expression+" AS v FROM generate_series(1, 300)")
			table := must(c.Table(t.Context(), "public.a"))
			read := func(from string) (fields []change.Field) {
				must(c.Read(t.Context(), table, pgsource.Selection{From: from}, func(rows []byte) error {
					for rows = slices.Clone(rows); len(rows) > 0; {
						var row []change.Field
						_, row, rows = change.NextRow(rows, nil)
						fields = append(fields, row[0])
					}
					return nil
				}))
				return fields
			}
			column, fields, texts := &table.Columns[0], read(""), must(c.Query(t.Context(), "TABLE public.a"))
			if table.Postgres.Attributes[0].Printed || len(fields) != 300 {
				t.Fatalf("%s gives %d rows of %s", expression, len(fields), column.Type)
			}
			var written []string
			for i, f := range fields {
				if got, err := value.NativeOf(column).AppendField(nil, []byte(texts[i][0])); err != nil || !bytes.Equal(got, f) {
					t.Fatalf("%s %q gives %x (error: %v), and the server has %x", column.Type, texts[i][0], got, err, f)
				}
				written = append(written, "("+pgsource.Literal(string(value.AppendText(nil, column, f)))+"::"+column.Type+")")
			}
			for i, back := range read("(VALUES " + strings.Join(written, ", ") + ") q (v)") {
				if !bytes.Equal(back, fields[i]) {
					t.Fatalf("%q was written as %s, which reads back differently", texts[i][0], written[i])
				}
			}
		}
	})
}

func TestChunksCoverEachRowOnceAcrossAStop(t *testing.T) {
	dbtest.EachPostgresSource(t, func(t *testing.T, src *dbtest.PostgresSource) {
		c, errStop := open(t, src), errors.New("stopped")
		with := func(ctx context.Context, work func(*pgsource.Conn) error) error {
			own, err := c.Connect(ctx)
			if err != nil {
				return err
			}
			defer own.Close()
			return work(own)
		}
		for _, key := range []string{"i - 1000 AS a, 0 AS b", "(i - 1000) * 9000000000000000 AS a, 0 AS b", "(i % 3) || '''' AS a, md5(i::text)::uuid AS b"} {
			names := "a"
			if strings.Contains(key, "uuid") {
				names = "a, b"
			}
			src.Exec(t, fmt.Sprintf("DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT %s FROM generate_series(1, 2000) i; ALTER TABLE t ADD PRIMARY KEY (%s)", key, names))
			var (
				mu      sync.Mutex
				done    []change.Chunk
				seen    = map[string]int{}
				started int
			)
			load := func(ctx context.Context, rows *pgsource.Rows) error {
				mu.Lock()
				defer mu.Unlock()
				// The second chunk is left out as if it had not committed, and the fourth ends the first run.
				if started++; started == 2 {
					return nil
				} else if started == 4 {
					return errStop
				}
				var read []string
				err := rows.Each(ctx, func(b []byte) error {
					for len(b) > 0 {
						var row change.Row
						row, _, b = change.NextRow(b, nil)
						read = append(read, string(row))
					}
					return nil
				})
				if err == nil {
					done = append(done, rows.Chunk())
					for _, row := range read {
						seen[row]++
					}
				}
				return err
			}
			table, size := must(c.Table(t.Context(), "public.t")), source.Size{Rows: 2000, Bytes: 8000}
			if err := pgsource.NewCopier(with, 2, 1000).ByKey(t.Context(), table, size, nil, load); !errors.Is(err, errStop) {
				t.Fatalf("%s: the first run ended with %v", key, err)
			}
			if err := pgsource.NewCopier(with, 2, 700).ByKey(t.Context(), table, size, slices.Clone(done), load); err != nil {
				t.Fatal(err)
			}
			for row, n := range seen {
				if n != 1 {
					t.Fatalf("%s: the row %x was read %d times", key, row, n)
				}
			}
			if len(seen) != 2000 || len(done) < 8 {
				t.Errorf("%s: %d rows were read, in %d chunks", key, len(seen), len(done))
			}
		}
	})
}
