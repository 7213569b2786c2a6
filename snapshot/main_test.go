package snapshot

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a source whose tables number their rows from 0 in a first column, n.
type fixture struct {
	*dbtest.Source
	server *source.Server
	conn   *source.Conn
}

func eachFixture(t *testing.T, fn func(t *testing.T, f *fixture)) {
	t.Helper()
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		address, err := source.ParseURL(src.URL)
		must(t, err)
		f := &fixture{Source: src}
		f.server, err = source.Open(t.Context(), address)
		must(t, err)
		f.conn, err = f.server.Connect(t.Context())
		must(t, err)
		defer f.conn.Close()
		src.Exec(t, "SET sql_mode = 'ALLOW_INVALID_DATES', sql_log_bin = 0; CREATE TABLE numbers (n INT PRIMARY KEY); INSERT INTO numbers VALUES (0)")
		for size := 1; size < 1<<15; size *= 2 {
			src.Exec(t, fmt.Sprintf("INSERT INTO numbers SELECT n + %d FROM numbers", size))
		}
		fn(t, f)
	})
}

// table makes the table a from what follows its first column, and fills it with expressions of n.
func (f *fixture) table(t *testing.T, definition, values string, rows int) *schema.Table {
	t.Helper()
	f.Exec(t, fmt.Sprintf(`DROP TABLE IF EXISTS a; CREATE TABLE a (n INT NOT NULL, %s;
		INSERT INTO a SELECT n, %s FROM numbers WHERE n < %d; ANALYZE TABLE a`, definition, values, rows))
	tables, err := f.conn.Tables(t.Context(), f.Name, "a")
	must(t, err)
	return tables[0]
}

func (f *fixture) copier(t *testing.T, readers int, chunkBytes int64) *Copier {
	c := NewCopier(f.server, readers, chunkBytes)
	t.Cleanup(c.Close)
	return c
}

// A sink keeps the numbers of the rows of each chunk.
type sink struct {
	mu     sync.Mutex
	chunks []stored
}

type stored struct {
	change.Chunk
	numbers []int
}

func (s *sink) load(ctx context.Context, rows *Rows) error {
	var chunk stored
	var size int
	err := rows.Each(ctx, func(b []byte) error {
		size += len(b)
		for fields := []change.Field(nil); len(b) > 0; {
			_, fields, b = change.NextRow(b, fields)
			chunk.numbers = append(chunk.numbers, int(binary.BigEndian.Uint32(fields[0].Value())))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if rows.Count() != int64(len(chunk.numbers)) || rows.Bytes() != int64(size) {
		return fmt.Errorf("%d rows of %d bytes are counted as %d of %d", len(chunk.numbers), size, rows.Count(), rows.Bytes())
	}
	record, err := json.Marshal(rows.Chunk())
	if err != nil {
		return err
	}
	if err := json.Unmarshal(record, &chunk.Chunk); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chunks = append(s.chunks, chunk)
	return nil
}

func (s *sink) done() (chunks []change.Chunk) {
	for _, chunk := range s.chunks {
		chunks = append(chunks, chunk.Chunk)
	}
	return chunks
}

// sizes sorts the chunks, and returns how many rows each has.
func (s *sink) sizes() (sizes []int) {
	slices.SortFunc(s.chunks, func(a, b stored) int { return slices.Compare(a.Order, b.Order) })
	for _, chunk := range s.chunks {
		sizes = append(sizes, len(chunk.numbers))
	}
	return sizes
}

// wantExact checks that each row came once, and that the chunks join up from one open end to the other.
func (s *sink) wantExact(t *testing.T, rows int) {
	t.Helper()
	sizes := s.sizes()
	var numbers []int
	var end []string
	for i, chunk := range s.chunks {
		if !slices.Equal(chunk.From, end) || (chunk.To == nil) != (i == len(s.chunks)-1) {
			t.Fatalf("chunk %+v follows the end %v", chunk.Chunk, end)
		}
		end, numbers = chunk.To, append(numbers, chunk.numbers...)
	}
	slices.Sort(numbers)
	if got, distinct := len(numbers), len(slices.Compact(numbers)); got != rows || distinct != rows {
		t.Fatalf("got %d rows, %d distinct, want %d; chunks hold %v", got, distinct, rows, sizes)
	}
}

// rowsRead counts the rows that the server's engines have stepped over.
func (f *fixture) rowsRead(t *testing.T) (total int) {
	t.Helper()
	for _, row := range f.Query(t, "SHOW GLOBAL STATUS LIKE 'Handler_read%'") {
		var n int
		if _, err := fmt.Sscan(row[1], &n); err == nil && (strings.HasSuffix(row[0], "next") || strings.HasSuffix(row[0], "prev")) {
			total += n
		}
	}
	return total
}
