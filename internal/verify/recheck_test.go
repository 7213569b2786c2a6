package verify

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/change"
)

// follow copies a table as of one position again and again, with a pause between.
func (f *fixture) follow(name string, lag time.Duration) (stop func()) {
	f.announce()
	ctx := f.Context()
	return f.repeat(lag, func() error {
		if err := f.from.Exec(ctx, "LOCK TABLES "+f.src.Name+"."+name+" READ"); err != nil {
			return err
		}
		return errors.Join(f.refill(ctx, name), f.from.Exec(ctx, "UNLOCK TABLES"))
	})
}

func TestChangesInFlightAreNoDifference(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, "CREATE TABLE t (id INT PRIMARY KEY, n INT, fixed INT); INSERT INTO t VALUES (1, 0, 0), (2, 0, 0), (3, 0, 0)")
		f.load("t", nil)
		writer := f.src.Conn(f.T)
		// A counter, a switch, and a row that comes and goes.
		defer f.repeat(time.Millisecond, func() error {
			return writer.Run(`UPDATE t SET n = n + 1 WHERE id = 1; UPDATE t SET n = 1 - n WHERE id = 2;
				INSERT INTO t VALUES (4, 0, 0); DELETE FROM t WHERE id = 4`)
		})()
		stop := f.follow("t", 60*time.Millisecond)
		for range 4 {
			if got := f.verify()["t"]; !got.Equal() {
				f.Errorf("%+v", got)
			}
		}
		stop()

		// A fault still shows, also in the column of a hot row that does not change.
		f.garble = func(rows []byte) []byte {
			for rest := rows; len(rest) > 0; {
				var fields []change.Field
				if _, fields, rest = change.NextRow(rest, nil); fields[0][7]%2 == 1 {
					fields[2][7] = 9
				}
			}
			return rows
		}
		check(f, f.refill(f.Context(), "t"))
		defer f.follow("t", 60*time.Millisecond)()
		if got := f.verify()["t"]; summary(got) != "1 1/1 fixed; 3 1/1 fixed" && summary(got) != "3 1/1 fixed; 1 1/1 fixed" || got.Differences != 2 {
			f.Errorf("%+v", got)
		}
	})
}

func TestSchemaChangeInFlightIsNoDifference(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, "CREATE TABLE t (id INT PRIMARY KEY, old INT); INSERT INTO t VALUES (1, 1)")
		f.load("t", nil)
		f.announce()
		f.src.Exec(f, "ALTER TABLE t DROP old, ADD new TEXT; CREATE TABLE u (id INT)")
		done := make(chan error)
		time.AfterFunc(200*time.Millisecond, func() {
			ctx := f.Context()
			err := errors.Join(f.define(ctx, "u", nil), f.define(ctx, "t", nil))
			f.ledger.SaveTables(f.to, []change.TableState{f.states["u"]}, nil)
			done <- errors.Join(err, f.refill(ctx, "t"))
		})
		defer func() { check(f, <-done) }()
		f.requireEqual(2)
	})
}

func TestTargetThatDoesNotCatchUp(t *testing.T) {
	eachPair(t, func(f *fixture) {
		f.src.Exec(f, "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE same (id INT)")
		f.load("t", nil)
		f.load("same", nil)
		f.src.Exec(f, "INSERT INTO t VALUES (1)")
		f.patience = 0
		for _, want := range []string{"no daemon is running and the source has moved on", "has not moved"} {
			reports := f.verify()
			got, same := reports["t"], reports["same"]
			if !strings.Contains(got.Unverified, want) || got.Differences != 0 || got.Unconfirmed != 1 || summary(got) != "1 1/0" || !same.Equal() {
				f.Errorf("%+v", reports)
			}
			f.announce()
		}
	})
}
