package binlog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/value"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachMode runs a test on each source, and on MySQL both with and without GTIDs.
func eachMode(t *testing.T, test func(*testing.T, *dbtest.Source)) {
	dbtest.EachSourceBuild(t, func(t *testing.T, b dbtest.Build) {
		t.Run("default", func(t *testing.T) { test(t, dbtest.SharedSource(t, b, dbtest.Options{})) })
		if !b.IsMariaDB() {
			t.Run("gtid", func(t *testing.T) { test(t, dbtest.SharedSource(t, b, dbtest.Options{GTID: true})) })
		}
	})
}

func connect(t testing.TB, url string) *source.Conn {
	t.Helper()
	address, err := source.ParseURL(url)
	must(t, err)
	server, err := source.Open(t.Context(), address)
	must(t, err)
	conn, err := server.Connect(t.Context())
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// A follower stands in for the pipeline. It replicates all tables of one database but those named skip*.
type follower struct {
	*testing.T
	src     *dbtest.Source
	conn    *source.Conn
	options Options
	stream  *Stream
	queue   *change.Queue
	stop    func() error
	inside  bool // of a transaction
}

func newFollower(t *testing.T, src *dbtest.Source) *follower {
	f := &follower{T: t, src: src, conn: connect(t, src.URL)}
	from, err := Start(t.Context(), f.conn)
	must(t, err)
	f.options = Options{
		Server: f.conn.Server(), Pipeline: t.Name(), SpoolDir: t.TempDir(), From: from,
		Tables: map[schema.Name]*schema.Table{}, Databases: map[string]string{},
		Tracked: func(n schema.Name) bool { return n.Database == src.Name },
		Wanted:  func(n schema.Name) bool { return n.Database == src.Name && !strings.HasPrefix(n.Table, "skip") },
	}
	return f
}

// follow runs a script, and then starts a follower that knows what the script made.
func follow(t *testing.T, src *dbtest.Source, script string) *follower {
	if script != "" {
		src.Exec(t, script)
	}
	f := newFollower(t, src)
	f.run()
	must(t, f.stream.Discover(t.Context(), src.Name))
	f.drain()
	return f
}

func (f *follower) name(table string) schema.Name {
	return schema.Name{Database: f.src.Name, Table: table}
}

// run resumes at the last Commit that was drained, as if that had been stored.
func (f *follower) run() {
	f.Helper()
	f.options.From.Order = 0
	stream, err := Open(f.Context(), f.options)
	must(f, err)
	queue := change.NewQueue(64 << 20)
	ctx, cancel := context.WithCancel(f.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = stream.Run(ctx, queue)
	}()
	f.stream, f.queue, f.stop = stream, queue, func() error { cancel(); <-done; return err }
	f.Cleanup(func() { cancel(); <-done })
}

// reconnect finds the server anew, as the pipeline does after an error.
func (f *follower) reconnect(url string) {
	f.conn = connect(f, url)
	f.options.Server = f.conn.Server()
}

// drain returns the events up to the present end of the binlog, and all that are queued beyond it.
func (f *follower) drain() (events []change.Event) {
	f.Helper()
	end, err := f.conn.End(f.Context())
	must(f, err)
	for f.options.From.Order < end.Order || f.inside || len(f.queue.Blocks()) > 0 {
		select {
		case block := <-f.queue.Blocks():
			for _, e := range f.queue.Open(block) {
				if f.note(e) {
					events = append(events, e)
				}
			}
		case <-f.stream.life.Done():
			f.Fatalf("the stream ended: %v", f.stop())
		case <-time.After(20 * time.Second):
			f.Fatalf("the stream stays at %s, before %s", placeOf(f.options.From), placeOf(end))
		}
	}
	if at := f.options.From; at.Order == end.Order && end.ByGTID && at.GTID != end.GTID {
		f.Fatalf("the stream has the GTIDs %q, and the server %q", at.GTID, end.GTID)
	}
	return events
}

// note checks an event against the contract and keeps the state. It reports false for a bare Commit.
func (f *follower) note(e change.Event) bool {
	f.Helper()
	wasInside, tables := f.inside, f.options.Tables
	switch f.inside = e.Kind != change.Commit; e.Kind {
	case change.Commit:
		p := e.Position
		if p.Order < f.options.From.Order || p.Order != placeOf(p).order() || p.Server != f.options.Server.ID ||
			p.Time.After(time.Now()) || time.Since(p.Time) > time.Minute {
			f.Fatalf("%+v follows %+v", p, f.options.From)
		}
		f.options.From = p
		return wasInside
	case change.SchemaChange:
		switch step := e.Schema; {
		case step.Op == change.DatabaseDefault:
			f.options.Databases[step.Name.Database] = step.Collation
		case step.Op == change.Drop, step.Op == change.Observe && step.Table == nil:
			delete(tables, step.Name)
		case step.Op == change.Rename:
			for _, move := range step.Renames {
				delete(tables, move.From)
			}
			for _, move := range step.Renames {
				tables[move.To] = move.Table
			}
		case step.Op != change.Truncate && step.Op != change.DeleteRange:
			tables[step.Name] = step.Table
		}
	default:
		if e.Table != tables[e.Table.Name] {
			f.Fatalf("rows of %s have another definition than the last one announced", e.Table.Name)
		}
	}
	return true
}

// expect runs a script and compares what follows, with one text for each transaction.
func (f *follower) expect(script string, want ...string) {
	f.Helper()
	if script != "" {
		f.src.Exec(f, script)
	}
	got := show(f.drain())
	if logsCascades(f.src) && !strings.Contains(fmt.Sprint(want), "!") { // it flags all rows
		for i := range got {
			got[i] = strings.ReplaceAll(got[i], "!", "")
		}
	}
	if !slices.Equal(got, want) {
		f.Fatalf("after %s\n got %q\nwant %q", script, got, want)
	}
}

// show writes an insert as +table(1,a), an update as ~table(old)(new) and a delete as -table(old), with
// _ for an absent column. After the name, ? is Partial and ! is NoCascade. After a step, ? is no Table.
func show(events []change.Event) (transactions []string) {
	var parts []string
	for _, e := range events {
		switch e.Kind {
		case change.Commit:
			transactions, parts = append(transactions, strings.Join(parts, " ")), nil
		case change.SchemaChange:
			op := []string{"Create", "Alter", "Rename", "Drop", "Truncate", "DeleteRange", "Recopy", "Observe", "Database"}[e.Schema.Op]
			unknown := e.Schema.Table == nil && (e.Schema.Op == change.Recopy || e.Schema.Op == change.Observe)
			parts = append(parts, op+":"+e.Schema.Name.Table+mark(unknown, "?"))
		default:
			parts = append(parts, string("+~-"[e.Kind])+e.Table.Name.Table+mark(e.Partial, "?")+mark(e.NoCascade, "!")+strings.Join(showRows(e), ""))
		}
	}
	return transactions
}

func showRows(e change.Event) (rows []string) {
	for rest := e.Rows; len(rest) > 0; {
		var fields []change.Field
		_, fields, rest = change.NextRow(rest, nil)
		texts := make([]string, len(fields))
		for i, field := range fields {
			switch {
			case field.IsAbsent():
				texts[i] = "_"
			case field.IsNull():
				texts[i] = "NULL"
			case field.IsPatch():
				texts[i] = "patch"
			default:
				texts[i] = string(value.AppendText(nil, &e.Table.Columns[i], field))
			}
		}
		rows = append(rows, fmt.Sprintf("(%s)", strings.Join(texts, ",")))
	}
	return rows
}

func mark(set bool, text string) string {
	if set {
		return text
	}
	return ""
}

// logsCascades reports whether the server puts the effects of foreign keys in its binlog.
func logsCascades(src *dbtest.Source) bool {
	return !src.Server.IsMariaDB() && src.Server.AtLeast("9.6.0")
}
