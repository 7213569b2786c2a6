package value_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/value"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later.
	for name, v := range map[string]string{"rapid.seed": "1", "rapid.checks": "40", "rapid.nofailfile": "true", "rapid.shrinktime": "3s"} {
		if err := flag.Set(name, v); err != nil {
			panic(err)
		}
	}
	dbtest.Main(m)
}

func check(t dbtest.Failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// A server is a source database with a connection of the kind that the product uses.
type server struct {
	*dbtest.Source
	ctx  context.Context
	conn *source.Conn
}

func connect(t *testing.T, src *dbtest.Source) *server {
	address, err := source.ParseURL(src.URL)
	check(t, err)
	found, err := source.Open(t.Context(), address)
	check(t, err)
	conn, err := found.Connect(t.Context())
	check(t, err)
	t.Cleanup(conn.Close)
	src.Exec(t, "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'")
	return &server{src, t.Context(), conn}
}

func eachServer(t *testing.T, fn func(t *testing.T, s *server)) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) { fn(t, connect(t, src)) })
}

// A table is the table t on a server.
type table struct {
	*schema.Table
	server *server
	codec  *value.Codec
}

func (s *server) create(t dbtest.Failer, columns string) *table {
	t.Helper()
	s.Exec(t, "DROP TABLE IF EXISTS t; CREATE TABLE t "+columns)
	return s.describe(t)
}

func (s *server) describe(t dbtest.Failer) *table {
	t.Helper()
	tables, err := s.conn.Tables(s.ctx, s.Name, "t")
	check(t, err)
	return (&table{Table: tables[0], server: s}).as(t, "")
}

// as returns the table with an override on every column but the first.
func (tb *table) as(t dbtest.Failer, override string) *table {
	t.Helper()
	definition := *tb.Table
	definition.Columns = slices.Clone(tb.Columns)
	for i := range definition.Columns[1:] {
		definition.Columns[i+1].As = override
	}
	codec, err := value.NewCodec(tb.server.ctx, &definition, tb.server.conn.Server().Charsets)
	check(t, err)
	return &table{&definition, tb.server, codec}
}

func (tb *table) packets(t dbtest.Failer) (packets [][]byte) {
	t.Helper()
	query := "SELECT " + tb.codec.SelectList() + " FROM " + source.QuoteTable(tb.Name) + " ORDER BY 1"
	check(t, tb.server.conn.Rows(tb.server.ctx, query, func(packet []byte) error {
		packets = append(packets, bytes.Clone(packet))
		return nil
	}))
	return packets
}

func (tb *table) selected(t dbtest.Failer) (rows []change.Row) {
	t.Helper()
	for _, packet := range tb.packets(t) {
		row, err := tb.codec.AppendResultRow(nil, packet)
		check(t, err)
		rows = append(rows, row)
	}
	return rows
}

// An event is one rows event, both raw and as go-mysql decodes it.
type event struct {
	*replication.RowsEvent
	kind                  replication.EventType
	types, metadata, data []byte
}

// logged runs a script and returns the rows events that it left in the binlog.
func (s *server) logged(t dbtest.Failer, script string) (events []event) {
	t.Helper()
	start, err := s.conn.End(s.ctx)
	check(t, err)
	s.Exec(t, script)

	var next event
	parser := replication.NewBinlogParser()
	parser.SetFlavor(string(s.Server.Flavor))
	parser.SetTableMapOptionalMetaDecodeFunc(func([]byte) error { return nil })
	parser.SetRowsEventDecodeFunc(func(e *replication.RowsEvent, body []byte) error {
		at, err := e.DecodeHeader(body)
		next.RowsEvent, next.data = e, bytes.Clone(body[at:])
		return err
	})
	check(t, parser.ParseFile(filepath.Join(s.Server.DataDir, start.File), int64(start.Offset), func(e *replication.BinlogEvent) error {
		switch m := e.Event.(type) {
		case *replication.TableMapEvent:
			rest := e.RawData[replication.EventHeaderSize+8+len(m.Schema)+2+len(m.Table)+2:]
			next.types, _, _, _ = mysql.LengthEncodedString(rest)
			_, _, n := mysql.LengthEncodedInt(rest)
			next.metadata, _, _, _ = mysql.LengthEncodedString(rest[n+len(next.types):])
			next.types, next.metadata = bytes.Clone(next.types), bytes.Clone(next.metadata)
		case *replication.RowsEvent:
			next.kind = e.Header.EventType
			events = append(events, next)
		}
		return nil
	}))
	return events
}

// decoded returns the new rows of inserts and updates.
func (tb *table) decoded(t dbtest.Failer, events []event) (rows []change.Row) {
	t.Helper()
	for _, e := range events {
		images, err := tb.codec.Bind(e.types, e.metadata)
		check(t, err)
		for data := e.data; len(data) > 0; {
			present := e.ColumnBitmap1
			if e.ColumnBitmap2 != nil {
				_, data, _, err = images.AppendOld(nil, data, present, make([]bool, len(tb.Columns)))
				check(t, err)
				present = e.ColumnBitmap2
			}
			var row []byte
			row, data, _, err = images.AppendNew(nil, data, present, e.kind == replication.PARTIAL_UPDATE_ROWS_EVENT)
			check(t, err)
			rows = append(rows, row)
		}
	}
	return rows
}

// insert fills the empty table, and requires both readers to agree on rows and alterations.
func (tb *table) insert(t dbtest.Failer, values string) ([]change.Row, []change.Alteration) {
	t.Helper()
	return tb.agree(t, tb.server.logged(t, "INSERT INTO t VALUES "+values))
}

func (tb *table) agree(t dbtest.Failer, events []event) ([]change.Row, []change.Alteration) {
	t.Helper()
	streamed, streamAltered := tb.decoded(t, events), tb.codec.TakeAltered()
	rows, altered := tb.selected(t), tb.codec.TakeAltered()
	if len(streamed) != len(rows) || len(rows) == 0 {
		t.Fatalf("%d rows in the binlog, %d in the table", len(streamed), len(rows))
	}
	for r, row := range rows {
		want := row.Fields(nil)
		for i, f := range streamed[r].Fields(nil) {
			if !bytes.Equal(f, want[i]) {
				t.Fatalf("row %d of %+v:\nbinlog %.900q\nselect %.900q", r, tb.Columns[i], f, want[i])
			}
		}
	}
	// MySQL 5.7.20 does not escape the line breaks of base64 in the JSON that it prints.
	escaped := strings.NewReplacer(`\\n`, `\n`)
	if a, b := describe(streamAltered), describe(altered); escaped.Replace(a) != escaped.Replace(b) {
		t.Fatalf("alterations:\nbinlog %s\nselect %s", a, b)
	}
	return rows, altered
}

func describe(altered []change.Alteration) string {
	var parts []string
	for _, a := range altered {
		kind := [...]string{"zero", "impossible", "text"}[a.Kind]
		parts = append(parts, fmt.Sprintf("%s column=%d count=%d key=%s %q", kind, a.Column, a.Count, a.Key, a.Original))
	}
	return strings.Join(parts, "; ")
}

func (tb *table) requireText(t dbtest.Failer, rows []change.Row, lines ...string) {
	t.Helper()
	var got []byte
	for _, row := range rows {
		got = value.AppendTextRow(got, tb.Columns, row)
	}
	if want := strings.Join(lines, "\n") + "\n"; strings.ReplaceAll(string(got), "\t", "|") != want {
		t.Fatalf("got\n%swant\n%s", got, want)
	}
}

// requireFound checks that each value's literal finds its row, in a lax and in a strict session.
func (tb *table) requireFound(t dbtest.Failer, rows []change.Row, skip func(row, column int) bool) {
	t.Helper()
	for _, mode := range []string{"TRADITIONAL,ANSI,NO_BACKSLASH_ESCAPES", "ALLOW_INVALID_DATES"} {
		tb.server.Exec(t, "SET sql_mode = '"+mode+"'")
		for i := 1; i < len(tb.Columns); i++ {
			var conditions []string
			for r, row := range rows {
				if f := row.Fields(nil); !f[i].IsNull() && value.HasSourceLiteral(&tb.Columns[i], f[i]) && (skip == nil || !skip(r, i)) {
					conditions = append(conditions, fmt.Sprintf("id = %s AND %s = %s",
						value.AppendSourceLiteral(nil, &tb.Columns[0], f[0]), tb.Columns[i].Name, value.AppendSourceLiteral(nil, &tb.Columns[i], f[i])))
				}
			}
			query := "SELECT COUNT(*) FROM t WHERE " + strings.Join(append(conditions, "FALSE"), " OR ")
			if got := tb.server.Value(t, query); got != fmt.Sprint(len(conditions)) {
				t.Fatalf("%+v in mode %s: %s of %d rows found by %.2000s", tb.Columns[i], mode, got, len(conditions), query)
			}
		}
	}
}
