package verify

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/shape"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/snapshot"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func check(t dbtest.Failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// A fixture stands in for a pipeline. It copies tables with the product's conversions, and keeps the ledger.
type fixture struct {
	*testing.T
	src *dbtest.Source
	dst *dbtest.Target
	Options
	limits

	from   *source.Conn
	end    func(context.Context) (change.Position, error)
	to     *target.Conn
	ledger *target.Ledger
	states map[string]change.TableState
	// garble changes the rows on their way to the target.
	garble func(rows []byte) []byte
}

// newFixture has no source yet. The tables go into the named schema.
func newFixture(t *testing.T, dst *dbtest.Target, in string) *fixture {
	f := &fixture{T: t, dst: dst, states: map[string]change.TableState{}}
	f.Pipeline, f.limits = "test", limits{chunkRows: 200, blockBytes: 32, suspects: 1000, patience: 20 * time.Second}
	to, err := target.ParseURL(dst.URL, "")
	check(t, err)
	f.Target, err = target.Open(t.Context(), to, "plumline verify")
	check(t, err)
	f.to, err = f.Target.Connect(t.Context())
	check(t, err)
	t.Cleanup(f.to.Close)
	f.ledger, _, err = target.OpenLedger(t.Context(), f.to, f.Pipeline)
	check(t, err)
	check(t, f.to.Exec(t.Context(), "CREATE SCHEMA "+in))
	dst.Exec(t, "SET search_path = "+in)
	return f
}

func eachPair(t *testing.T, test func(f *fixture)) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		f := newFixture(t, dst, src.Name)
		from, err := source.ParseURL(src.URL)
		check(t, err)
		f.src, f.Database = src, src.Name
		f.Source, err = source.Open(t.Context(), from)
		check(t, err)
		f.from, err = f.Source.Connect(t.Context())
		check(t, err)
		defer f.from.Close()
		f.end = f.from.End
		src.Exec(t, "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'")
		test(f)
	})
}

// numbers is a subquery of the numbers n from 0 to 999.
var numbers = func() string {
	digits := "(SELECT 0 d"
	for d := 1; d < 10; d++ {
		digits += fmt.Sprint(" UNION ALL SELECT ", d)
	}
	return fmt.Sprintf("(SELECT a.d * 100 + b.d * 10 + c.d n FROM %s) a, %[1]s) b, %[1]s) c) numbers", digits)
}()

// define reads a table's definition, which edit may change, and makes the table anew on the target.
func (f *fixture) define(ctx context.Context, name string, edit func(*schema.Table)) error {
	tables, err := f.from.Tables(ctx, f.src.Name, name)
	if err != nil {
		return err
	}
	if edit != nil {
		edit(tables[0])
	}
	return f.create(ctx, tables[0])
}

func (f *fixture) create(ctx context.Context, t *schema.Table) error {
	cfg, name := cmp.Or(f.Config, &config.Config{}), t.Name.Table
	if f.Config != nil {
		t = shape.New(cfg, nil).Table(t)
	}
	d, err := target.Design(cfg, t, &schema.Destination{Schema: t.Name.Database, Table: name}, nil)
	if err != nil {
		return err
	}
	if err := f.to.FitShaping(ctx, target.Table{Destination: d, Source: t}); err != nil {
		return err
	}
	id := f.states[name].ID
	if id == 0 {
		id = int64(len(f.states) + 1)
	}
	f.states[name] = change.TableState{ID: id, Name: t.Name, Definition: t, Lineage: t.Lineage, Destination: d, Phase: change.Live}
	mirror := target.Table{Destination: d, Source: t}
	f.to.Begin()
	f.to.Queue("DROP TABLE IF EXISTS " + mirror.Quoted())
	f.to.Create(mirror)
	return f.to.BuildIndexes(ctx, mirror)
}

// refill replaces a table's rows on the target, and commits them with the source's position.
func (f *fixture) refill(ctx context.Context, name string) error {
	state := f.states[name]
	mirror := target.Table{Destination: state.Destination, Source: state.Definition}
	f.to.Begin()
	f.to.Queue("DELETE FROM " + mirror.Quoted())
	err := snapshot.ReadView(ctx, f.from, state.Definition, "", func(ctx context.Context, rows *snapshot.Rows) error {
		return f.to.Load(ctx, mirror, 0, func(write func([]byte) error) error {
			return rows.Each(ctx, func(b []byte) error {
				if f.garble != nil {
					b = f.garble(b)
				}
				return write(b)
			})
		})
	})
	if err != nil {
		return err
	}
	return f.commit(ctx, state)
}

func (f *fixture) commit(ctx context.Context, states ...change.TableState) error {
	end, err := f.end(ctx)
	if err != nil {
		return err
	}
	f.to.Begin()
	f.ledger.SaveTables(f.to, states, nil)
	return f.ledger.Commit(ctx, f.to, 0, &change.Checkpoint{Position: end})
}

func (f *fixture) load(name string, edit func(*schema.Table)) {
	f.Helper()
	check(f, f.define(f.Context(), name, edit))
	check(f, f.refill(f.Context(), name))
}

// announce makes it look as if a daemon were running.
func (f *fixture) announce() {
	check(f, f.to.Exec(f.Context(), "SET application_name = "+target.Literal(target.Application(f.Pipeline))))
}

// repeat runs step again and again, until the returned function is called.
func (f *fixture) repeat(pause time.Duration, step func() error) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			if err := step(); err != nil {
				f.Error(err)
				return
			}
			select {
			case <-quit:
				return
			case <-time.After(pause):
			}
		}
	}()
	return func() { close(quit); <-done }
}

// verify returns the reports by table.
func (f *fixture) verify() map[string]TableReport {
	f.Helper()
	report, err := runWithin(f.Context(), f.Options, f.limits)
	check(f, err)
	reports := map[string]TableReport{}
	for _, t := range report.Tables {
		reports[t.Name.Table] = t
	}
	return reports
}

func (f *fixture) requireEqual(tables int) map[string]TableReport {
	f.Helper()
	reports := f.verify()
	for _, t := range reports {
		if !t.Equal() {
			f.Errorf("%+v", t)
		}
	}
	if len(reports) != tables {
		f.Errorf("%d tables were verified, want %d", len(reports), tables)
	}
	if f.Failed() {
		f.FailNow()
	}
	return reports
}

// summary gives each example as its key, the rows on both sides, and the columns that differ.
func summary(t TableReport) string {
	var lines []string
	for _, d := range t.Examples {
		var words []string
		for _, v := range d.Key {
			words = append(words, v.Value)
		}
		words = append(words, fmt.Sprint(d.SourceRows, "/", d.TargetRows))
		if d.Marked {
			words = append(words, "marked")
		}
		if d.Filtered {
			words = append(words, "filtered")
		}
		for _, c := range d.Columns {
			words = append(words, c.Column)
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return strings.Join(lines, "; ")
}
