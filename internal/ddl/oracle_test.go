package ddl_test

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/ddl"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/value"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// An oracle feeds a server's binlog to a catalog, replays the steps on rows held in memory, and
// requires that definitions and rows equal the server's.
type oracle struct {
	*testing.T
	src     *dbtest.Source
	conn    *source.Conn
	catalog *ddl.Catalog
	file    string
	offset  int64
	tables  map[schema.Name]*replica
}

type replica struct {
	table *schema.Table
	rows  [][]string
	stale bool // its rows must be read again
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newOracle(t *testing.T, src *dbtest.Source) *oracle {
	address, err := source.ParseURL(src.AdminURL)
	must(t, err)
	server, err := source.Open(t.Context(), address)
	must(t, err)
	conn, err := server.Connect(t.Context())
	must(t, err)
	t.Cleanup(conn.Close)
	o := &oracle{T: t, src: src, conn: conn, tables: map[schema.Name]*replica{}}

	var major, minor, patch int
	_, err = fmt.Sscanf(server.Version, "%d.%d.%d", &major, &minor, &patch)
	must(t, err)
	s := ddl.Server{
		MariaDB: server.MariaDB, Version: major*10000 + minor*100 + patch, LowerCaseNames: server.LowerCaseNames,
		DefaultCollations: map[string]string{}, MaxCharBytes: map[string]int{},
		Decode: func(charset string, b []byte) (string, error) {
			text, err := hex.DecodeString(o.ask("SELECT HEX(CONVERT(CONVERT(x'%x' USING %s) USING utf8mb4))", b, charset))
			return string(text), err
		},
		ToUTC: func(datetime, zone string) (string, error) {
			return o.ask("SELECT CONVERT_TZ('%s', '%s', '+00:00')", datetime, zone), nil
		},
		Lookup: func(n schema.Name) (*schema.Table, error) { return o.read(n.Database)[n], nil },
	}
	for _, row := range src.Query(t, "SHOW CHARACTER SET") {
		charset := strings.TrimSuffix(strings.Replace(row[0]+"_", "utf8_", "utf8mb3_", 1), "_")
		s.DefaultCollations[charset] = row[2]
		s.MaxCharBytes[charset], _ = strconv.Atoi(row[3])
	}
	databases, err := conn.Databases(t.Context())
	must(t, err)
	o.catalog = ddl.NewCatalog(s, func(n schema.Name) bool { return n.Database == src.Name }, nil, map[string]string{src.Name: databases[src.Name]})
	o.file, o.offset = o.end()
	return o
}

func (o *oracle) ask(format string, args ...any) string {
	rows, err := o.conn.Query(o.Context(), fmt.Sprintf(format, args...))
	must(o, err)
	return rows[0][0]
}

func (o *oracle) end() (string, int64) {
	end, err := o.conn.End(o.Context())
	must(o, err)
	return end.File, int64(end.Offset)
}

func (o *oracle) read(database string) map[schema.Name]*schema.Table {
	list, err := o.conn.Tables(o.Context(), database)
	must(o, err)
	tables := map[schema.Name]*schema.Table{}
	for _, t := range list {
		tables[t.Name] = t
	}
	return tables
}

var modeBits = map[string]uint{
	"REAL_AS_FLOAT": 0, "ANSI_QUOTES": 2, "ORACLE": 9, "NO_BACKSLASH_ESCAPES": 20, "STRICT_TRANS_TABLES": 21, "STRICT_ALL_TABLES": 22,
}

func (o *oracle) session() ddl.Statement {
	row := o.src.Query(o, "SELECT @@sql_mode, @@character_set_client, @@collation_server, @@time_zone, @@explicit_defaults_for_timestamp")[0]
	s := ddl.Statement{ClientCharset: row[1], ServerCollation: row[2], TimeZone: row[3], ExplicitTimestampDefaults: row[4] == "1"}
	for mode := range strings.SplitSeq(row[0], ",") {
		if bit, ok := modeBits[mode]; ok {
			s.SQLMode |= 1 << bit
		}
	}
	return s
}

// follow applies what was logged since the last call, and returns the kinds of the steps.
func (o *oracle) follow(rowsMatter bool) []string {
	var kinds []string
	_, end := o.end()
	if end == o.offset {
		return nil
	}
	statement := o.session()
	parser := replication.NewBinlogParser()
	parser.SetRowsEventDecodeFunc(func(e *replication.RowsEvent, body []byte) error {
		_, err := e.DecodeHeader(body)
		return err
	})
	must(o, parser.ParseFile(filepath.Join(o.src.Server.DataDir, o.file), o.offset, func(e *replication.BinlogEvent) error {
		var steps []change.Schema
		switch e := e.Event.(type) {
		case *replication.TableMapEvent:
			n := schema.Name{Database: string(e.Schema), Table: string(e.Table)}
			steps = o.catalog.RowsSeen(n)
			if r := o.tables[n]; r != nil && rowsMatter {
				r.stale = true
			}
		case *replication.QueryEvent:
			if q := string(e.Query); q == "BEGIN" || q == "COMMIT" {
				return nil
			}
			statement.SQL, statement.Database = e.Query, string(e.Schema)
			effect, err := o.catalog.Apply(statement)
			must(o, err)
			if steps = effect.Steps; effect.Unbounded {
				kinds = append(kinds, "Unbounded")
				for _, r := range o.tables {
					r.stale = true
				}
			}
		}
		for _, step := range steps {
			kinds = append(kinds, kindOf(step))
			if step.Reason != "" {
				o.Logf("%s: %s", step.Name.Table, step.Reason)
			}
			o.replay(step)
		}
		return nil
	}))
	o.offset = end
	return kinds
}

// kindOf names a step. A Recopy without a definition has a question mark.
func kindOf(step change.Schema) string {
	kind := []string{"Create", "Alter", "Rename", "Drop", "Truncate", "DeleteRange", "Recopy", "Observe", "DatabaseDefault"}[step.Op]
	if step.Op == change.Recopy && step.Table == nil {
		kind += "?"
	}
	return kind
}

func (o *oracle) replay(step change.Schema) {
	r := o.tables[step.Name]
	switch step.Op {
	case change.Create:
		o.tables[step.Name] = &replica{table: step.Table}
	case change.Recopy, change.Observe:
		o.tables[step.Name] = &replica{table: step.Table, stale: true}
	case change.Drop:
		delete(o.tables, step.Name)
	case change.Truncate:
		r.rows = nil
	case change.DeleteRange:
		c := &r.table.Columns[step.Range.Column]
		r.rows = slices.DeleteFunc(r.rows, func(row []string) bool { return inRange(c, row[step.Range.Column], step.Range) })
	case change.Rename:
		before := maps.Clone(o.tables)
		for _, move := range step.Renames {
			delete(o.tables, move.From)
		}
		for _, move := range step.Renames {
			o.tables[move.To], before[move.From].table = before[move.From], move.Table
		}
	case change.Alter:
		codec := o.codec(step.Table)
		for i, old := range r.rows {
			r.rows[i] = make([]string, len(step.From))
			for column, from := range step.From {
				if from >= 0 {
					r.rows[i][column] = old[from]
					continue
				}
				field, known := codec.AppendDefault(nil, column)
				if !known {
					o.Fatalf("an Alter adds %+v, whose default cannot be read", step.Table.Columns[column])
				}
				r.rows[i][column] = show(&step.Table.Columns[column], field)
			}
		}
		r.table = step.Table
	case change.DatabaseDefault:
	}
}

func inRange(c *schema.Column, text string, r *change.Range) bool {
	compare := func(bound change.Field) int {
		a, isNumber := new(big.Int).SetString(text, 10)
		if b, _ := new(big.Int).SetString(show(c, bound), 10); isNumber {
			return a.Cmp(b)
		}
		return cmp.Compare(text, show(c, bound))
	}
	if text == null {
		return r.From == nil
	}
	return (r.From == nil || compare(r.From) >= 0) && (r.To == nil || compare(r.To) < 0)
}

const null = `\N`

func show(c *schema.Column, f change.Field) string {
	if f.IsNull() {
		return null
	}
	text := string(value.AppendText(nil, c, f))
	if c.Kind == schema.Decimal && strings.Contains(text, ".") {
		return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}

func (o *oracle) codec(t *schema.Table) *value.Codec {
	codec, err := value.NewCodec(o.Context(), t, o.conn.Server().Charsets)
	must(o, err)
	return codec
}

func (o *oracle) rows(t *schema.Table) (rows [][]string) {
	codec := o.codec(t)
	must(o, o.conn.Rows(o.Context(), "SELECT "+codec.SelectList()+" FROM "+source.QuoteTable(t.Name), func(packet []byte) error {
		encoded, err := codec.AppendResultRow(nil, packet)
		if err != nil {
			return err
		}
		var row []string
		for i, f := range change.Row(encoded).Fields(nil) {
			row = append(row, show(&t.Columns[i], f))
		}
		rows = append(rows, row)
		return nil
	}))
	return rows
}

// check compares everything with the server, and goes on from the server's state where they differ.
func (o *oracle) check(after string) {
	o.Helper()
	want := o.read(o.src.Name)
	for n := range o.tables {
		if want[n] == nil {
			o.Errorf("after %s\n%s is tracked but does not exist", after, n)
			delete(o.tables, n)
		}
	}
	for n, t := range want {
		r := o.tables[n]
		tracked, exists := o.catalog.Table(n)
		if r == nil || !exists || r.table != tracked {
			o.Fatalf("after %s\nthe steps do not add up to the catalog's %s", after, n)
		}
		var differences []string
		if tracked != nil {
			differences = differ(tracked, t)
		}
		if differences != nil {
			o.Errorf("after %s\n%s", after, strings.Join(differences, "\n"))
		}
		if tracked == nil || differences != nil {
			r.table = o.catalog.Observe(n, t)
		}
		if r.table.Migration != nil || r.table.Unsupported != "" {
			continue
		}
		rows := o.rows(r.table)
		slices.SortFunc(rows, slices.Compare)
		slices.SortFunc(r.rows, slices.Compare)
		if !r.stale && !slices.EqualFunc(rows, r.rows, slices.Equal) {
			o.Errorf("after %s\nrows of %s\n got %q\nwant %q", after, n.Table, r.rows, rows)
		}
		r.rows, r.stale = rows, false
	}
}

// differ lists the differences beyond those that the package's documentation allows.
func differ(tracked, read *schema.Table) (differences []string) {
	got, want := plain(tracked), plain(read)
	for i := range min(len(got.Columns), len(want.Columns)) {
		g, w := &got.Columns[i], &want.Columns[i]
		// The catalog prints the default of DOUBLE(m,d) rounded. The rows show whether it is right.
		if w.Default.Kind == schema.Unknown && g.Default.Kind == schema.Constant || g.Default.Kind == schema.Unknown ||
			g.Kind == schema.Double && g.Length > 0 {
			g.Default = w.Default
		}
		if g.Default.Kind == schema.Constant && w.Default.Kind == schema.Constant {
			a, errA := value.AppendParsed(nil, g, g.Default.Value)
			b, errB := value.AppendParsed(nil, g, w.Default.Value)
			if errA == nil && errB == nil && string(a) == string(b) {
				g.Default = w.Default
			}
		}
		if w.LossyLabels && len(g.Labels) == len(w.Labels) {
			g.Labels, g.LossyLabels = w.Labels, true
		}
		if !reflect.DeepEqual(g, w) {
			differences = append(differences, fmt.Sprintf(" got %+v %q\nwant %+v %q", *g, g.Default.Value, *w, w.Default.Value))
		}
	}
	if len(got.Columns) == len(want.Columns) {
		got.Columns, want.Columns = nil, nil
	}
	g, _ := json.Marshal(got)
	w, _ := json.Marshal(want)
	if string(g) != string(w) {
		differences = append(differences, fmt.Sprintf(" got %s\nwant %s", g, w))
	}
	return differences
}

var spelling = strings.NewReplacer("`", "", " ", "", `"`, "")

func plain(shared *schema.Table) schema.Table {
	t := *shared
	t.Migration, t.Columns, t.Indexes, t.ForeignKeys = nil, slices.Clone(t.Columns), slices.Clone(t.Indexes), slices.Clone(t.ForeignKeys)
	for i := range t.Columns {
		if t.Columns[i].Generated != "" {
			t.Columns[i].Generated = "some expression"
		}
	}
	rank := func(index schema.Index) string {
		if index.Unique {
			return ""
		}
		return index.Name
	}
	slices.SortStableFunc(t.Indexes, func(a, b schema.Index) int { return cmp.Compare(rank(a), rank(b)) })
	slices.SortFunc(t.ForeignKeys, func(a, b schema.ForeignKey) int { return cmp.Compare(a.Name, b.Name) })
	if t.Partitioning != nil {
		p := *t.Partitioning
		p.Expression, t.Partitioning = strings.ToLower(spelling.Replace(p.Expression)), &p
	}
	return t
}
