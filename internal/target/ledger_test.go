package target

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

func (f fixture) ledger() (*Ledger, *change.Checkpoint) {
	f.Helper()
	l, cp, err := OpenLedger(f.ctx, f.c, "test")
	f.ok(err)
	return l, cp
}

func TestLedgerKeepsStates(t *testing.T) {
	onTargets(t, func(f fixture) {
		l, cp := f.ledger()
		if _, err := ReadCheckpoint(f.ctx, f.c, "other"); !errors.Is(err, ErrNoPipeline) {
			f.Errorf("got %v", err)
		}
		table := newTable("orders", 1, integer("id"), text("é'\"\\"))
		table.Source.Columns[1].Labels = []string{"\x00", `\u0000`, "😀<"}
		then := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
		name := func(table string) schema.Name { return schema.Name{Database: "db", Table: table} }
		cp.Batch, cp.Position.Time, cp.Databases = 1, then.Add(time.Hour), map[string]string{"db": "utf8mb4_bin"}
		cp.Tables = []change.TableState{
			{ID: 1, Name: name("Orders"), Definition: table.Source, Destination: table.Destination, Phase: change.Live},
			{ID: 2, Name: name("old"), Phase: change.Stale, AsOf: then, Reason: "too large"},
			{ID: 3, Name: name("tracked")},
		}
		f.c.Begin()
		l.SaveTables(f.c, append(cp.Tables[:3:3], change.TableState{ID: 4}), nil)
		l.SaveTables(f.c, cp.Tables[:1], []int64{4})
		altered := []change.Alteration{{Kind: change.BadText, Column: 1, Key: "1", Original: []byte{0, 255}}, {Kind: change.ZeroDate}}
		l.KeepOriginals(f.c, &cp.Tables[0], append(altered, altered...))
		l.KeepOriginals(f.c, &cp.Tables[0], altered)
		f.ok(l.Commit(f.ctx, f.c, 0, cp))
		f.ok(l.Vacuum(f.ctx, f.c))

		if _, read := f.another().ledger(); !reflect.DeepEqual(read, cp) {
			f.Errorf("got  %+v\nwant %+v", read, cp)
		}
		f.want("SELECT name, target_table, state, as_of, reason FROM plumline.tables ORDER BY state",
			"db.Orders orders live 2020-01-02 04:04:05+00 ; db.old  stale 2020-01-02 03:04:05+00 too large")
		f.want("SELECT source_table, target_column FROM plumline.columns ORDER BY 2", "Orders id; Orders é'\"\\")
		f.want("SELECT source_table, row_key, original FROM plumline.altered_values", `db.Orders 1 \x00ff`)
		if columns, err := l.AlteredColumns(f.ctx, f.c, 1); err != nil || len(columns) != 1 {
			f.Errorf("got %q, %v", columns, err)
		}
		f.admin.Exec(f, "BEGIN; SET LOCAL ROLE "+f.role("analyst")+"; SELECT * FROM plumline.tables; COMMIT")

		f.exec("UPDATE plumline.format SET version = version + 1")
		_, _, err := OpenLedger(f.ctx, f.c, "test")
		f.fails(err, Other, "upgrade Plumline")
	})
}

func TestLedgerFences(t *testing.T) {
	onTargets(t, func(f fixture) {
		f.exec("CREATE TABLE shop.t (id integer)")
		old, _ := f.ledger()
		current, _ := f.another().ledger()
		for name, commit := range map[string]func() error{
			"earlier epoch":         func() error { return old.Commit(f.ctx, f.c, 0, &change.Checkpoint{Batch: 1}) },
			"step of earlier epoch": func() error { return old.CommitStep(f.ctx, f.c, 1, change.Step{Rows: 1}) },
			"other batch":           func() error { return current.Commit(f.ctx, f.c, 7, &change.Checkpoint{Batch: 8}) },
		} {
			f.run(name, func(f fixture) {
				f.c.Begin()
				f.c.Queue("INSERT INTO shop.t VALUES (1)")
				if err := commit(); !errors.Is(err, ErrFenced) {
					f.Errorf("got %v", err)
				}
			})
		}
		f.want("SELECT count(*) FROM shop.t", "0")

		for _, number := range []int64{1, 2, 2, 3} {
			f.c.Begin()
			f.ok(current.CommitStep(f.ctx, f.c, number, change.Step{Rows: 5, Chunk: &change.Chunk{From: []string{`'a\''`}}}))
		}
		current.ForgetSteps(f.c, 2, []int64{2})
		for number, want := range map[int64]int64{1: 0, 2: 10, 3: 5} {
			if progress, err := current.Progress(f.ctx, f.c, number); err != nil || progress.Rows != want {
				f.Errorf("copy %d: got %+v, %v", number, progress, err)
			}
		}

		f.exec("DELETE FROM plumline.pipelines")
		f.c.Begin()
		f.c.Queue("INSERT INTO shop.t VALUES (1)")
		if err := current.Commit(f.ctx, f.c, 0, &change.Checkpoint{Batch: 1}); !errors.Is(err, ErrFenced) {
			f.Errorf("with the pipeline's record gone, got %v", err)
		}
		f.ok(f.c.Rollback(f.ctx))
		f.want("SELECT count(*) FROM shop.t", "0")
	})
}

func TestLease(t *testing.T) {
	t.Parallel()
	onTargets(t, func(f fixture) {
		acquire := func(pipeline string, waiting error) *Lease {
			lease, err := f.c.Acquire(f.ctx, pipeline, func() error { return waiting })
			f.ok(err)
			f.Cleanup(lease.Release)
			return lease
		}
		errHeld := errors.New("held")
		acquire("other", errHeld)
		acquire("test", errHeld).Release()
		holder := acquire("test", errHeld)
		if _, err := f.c.Acquire(f.ctx, "test", func() error { return errHeld }); !errors.Is(err, errHeld) {
			f.Fatalf("beside a living holder, got %v", err)
		}
		f.ok(holder.Renew(f.ctx))
		silentSince := time.Now()

		writer := f.another()
		writer.exec("CREATE TABLE shop.t (id integer)")
		writer.c.Begin()
		writer.exec("INSERT INTO shop.t VALUES (1)")
		f.ok(acquire("test", nil).Renew(f.ctx))
		if waited := time.Since(silentSince); waited < leaseTerm-time.Second {
			f.Errorf("took over after %s", waited)
		}
		f.fails(holder.Renew(f.ctx), Transient, "connection lost")
		f.fails(writer.c.Commit(f.ctx), Transient, "connection lost")
		f.another().want("SELECT count(*) FROM shop.t", "0")
	})
}
