package target

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/value"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// A fixture is a database with the schema shop, and a connection to it as the daemon's role.
type fixture struct {
	testing.TB
	ctx   context.Context
	admin *dbtest.Target
	c     *Conn
}

func onTargets(t *testing.T, test func(f fixture)) {
	dbtest.EachTarget(t, func(t *testing.T, dst *dbtest.Target) { test(newFixture(t, dst)) })
}

func onGreenplum(t *testing.T, test func(f fixture)) {
	dbtest.EachTargetBuild(t, func(t *testing.T, b dbtest.Build) {
		if !b.IsGreenplum() {
			t.Skip("needs Greenplum")
		}
		test(newFixture(t, dbtest.SharedTarget(t, b, dbtest.Options{})))
	})
}

func newFixture(t testing.TB, dst *dbtest.Target) fixture {
	f := fixture{TB: t, ctx: t.Context(), admin: dst}
	address, err := ParseURL(dst.URL, "")
	f.ok(err)
	server, err := Open(f.ctx, address, Application("test"))
	f.ok(err)
	f.c = f.connect(server)
	f.exec("CREATE SCHEMA shop")
	return f
}

func (f fixture) connect(s *Server) *Conn {
	f.Helper()
	c, err := s.Connect(f.ctx)
	f.ok(err)
	f.Cleanup(c.Close)
	return c
}

// another returns the fixture with a connection of its own.
func (f fixture) another() fixture {
	f.c = f.connect(f.c.Server)
	return f
}

// run runs a subtest on the same connection, and rolls back what it leaves open.
func (f fixture) run(name string, test func(f fixture)) {
	f.TB.(*testing.T).Run(name, func(t *testing.T) {
		f.TB = t
		defer func() { f.ok(f.c.Rollback(f.ctx)) }()
		test(f)
	})
}

func (f fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) fails(err error, class Class, part string) {
	f.Helper()
	if err == nil || Classify(err) != class || !strings.Contains(err.Error(), part) {
		f.Fatalf("got %v (class %d), want class %d with %q", err, Classify(err), class, part)
	}
}

func (f fixture) exec(sql string) {
	f.Helper()
	if err := f.c.Exec(f.ctx, sql); err != nil {
		f.Fatalf("%v\nin: %s", err, sql)
	}
}

func (f fixture) commit() {
	f.Helper()
	f.ok(f.c.Commit(f.ctx))
}

// get returns a query's result with spaces between values and semicolons between rows.
func (f fixture) get(query string) string {
	f.Helper()
	rows, err := f.c.Query(f.ctx, query)
	if err != nil {
		f.Fatalf("%v\nin: %s", err, query)
	}
	joined := make([]string, len(rows))
	for i, row := range rows {
		joined[i] = strings.Join(row, " ")
	}
	return strings.Join(joined, "; ")
}

func (f fixture) want(query, want string) {
	f.Helper()
	if got := f.get(query); got != want {
		f.Fatalf("got %q, want %q\nin: %s", got, want, query)
	}
}

// create makes the table with its indexes, in a transaction that it leaves open.
func (f fixture) create(t Table) {
	f.Helper()
	f.c.Begin()
	f.c.Create(t)
	f.ok(f.c.BuildIndexes(f.ctx, t))
	f.ok(f.c.Sync(f.ctx))
}

// role makes a role that lasts as long as the test.
func (f fixture) role(purpose string) string {
	name := purpose + randomSuffix()
	f.admin.Exec(f, "CREATE ROLE "+name)
	f.Cleanup(func() {
		f.c.Close()
		f.admin.Exec(f, "DROP OWNED BY "+name+" CASCADE; DROP ROLE "+name)
	})
	return name
}

func integer(name string) schema.Column { return schema.Column{Name: name, Kind: schema.Int} }

func date(name string) schema.Column { return schema.Column{Name: name, Kind: schema.Date} }

func text(name string) schema.Column {
	return schema.Column{Name: name, Kind: schema.Text, Charset: "utf8mb4", Collation: "utf8mb4_general_ci"}
}

// newTable describes a table in the schema shop whose key is its first keyed columns.
func newTable(name string, keyed int, columns ...schema.Column) Table {
	t := Table{&schema.Destination{Schema: "shop", Table: name}, &schema.Table{Columns: columns}}
	for i, c := range columns {
		t.Columns = append(t.Columns, schema.TargetColumn{Source: c.Name, Name: c.Name, Type: value.TargetType(&c), Slot: i + 1})
		if i < keyed {
			t.Key = append(t.Key, i)
		}
	}
	return t
}

// edited returns a copy of the table with some changes.
func edited(t Table, edit func(d *schema.Destination)) Table {
	d := *t.Destination
	d.Columns = slices.Clone(d.Columns)
	edit(&d)
	return Table{&d, t.Source}
}

// rowOf builds a row from values as the source prints them.
func (f fixture) rowOf(t Table, values ...string) []byte {
	f.Helper()
	row := change.AppendCount(nil, len(values))
	for i, v := range values {
		if v == dbtest.Null {
			row = change.AppendMarker(row, change.Null)
			continue
		}
		var err error
		row, err = value.AppendParsed(row, &t.Source.Columns[i], []byte(v))
		f.ok(err)
	}
	return row
}

func pieces(pieces ...[]byte) Rows {
	return func(write func([]byte) error) error {
		for _, piece := range pieces {
			if err := write(piece); err != nil {
				return err
			}
		}
		return nil
	}
}

// everyType lists a column of each target type, with a value in the target's input text.
var everyType = []struct {
	column schema.Column
	sample string
}{
	{schema.Column{Kind: schema.SmallInt}, "-32768"},
	{schema.Column{Kind: schema.Int}, "-2147483648"},
	{schema.Column{Kind: schema.BigInt}, "9223372036854775807"},
	{schema.Column{Kind: schema.BigInt, Unsigned: true}, "18446744073709551615"},
	{schema.Column{Kind: schema.TinyInt, As: "boolean"}, "t"},
	{schema.Column{Kind: schema.Decimal, Length: 30, Scale: 10}, "-12345678901234567890.0000000001"},
	{schema.Column{Kind: schema.Float}, "1.17549435e-38"},
	{schema.Column{Kind: schema.Double}, "0.30000000000000004"},
	{schema.Column{Kind: schema.Bit, Length: 10}, "1000000001"},
	{schema.Column{Kind: schema.VarChar, Length: 20, Charset: "utf8mb4"}, `\N`},
	{schema.Column{Kind: schema.Text, Charset: "utf8mb4"}, "a\tb\r\n\\.\n\\ '😀"},
	{schema.Column{Kind: schema.Blob}, `\x005c0a0dff`},
	{schema.Column{Kind: schema.Date}, "9999-12-31"},
	{schema.Column{Kind: schema.DateTime, Scale: 6}, "1000-01-01 00:00:00.000001"},
	{schema.Column{Kind: schema.Timestamp, Scale: 6}, "2038-01-19 03:14:07.999999+00"},
	{schema.Column{Kind: schema.Time, Scale: 6}, "-838:59:58.5"},
	{schema.Column{Kind: schema.JSON}, `{"a": [1.50, "\n\\"]}`},
	{schema.Column{Kind: schema.Vector, Length: 2}, "{1.5,-2}"},
	{schema.Column{Kind: schema.UUID}, "123e4567-e89b-12d3-a456-426614174000"},
	{schema.Column{Kind: schema.Inet6}, "2001:db8::1"},
}

// tableOfEveryType returns a keyless table, and a VALUES list of one row of samples and one of NULLs.
func tableOfEveryType(name string) (Table, string) {
	var columns []schema.Column
	var samples, nulls []string
	for i, column := range Numbered(len(everyType)) {
		c := everyType[i].column
		c.Name = column
		columns, nulls = append(columns, c), append(nulls, "NULL")
		samples = append(samples, Literal(everyType[i].sample)+"::"+value.TargetType(&c))
	}
	return newTable(name, 0, columns...), "VALUES (" + List(samples) + "), (" + List(nulls) + ")"
}
