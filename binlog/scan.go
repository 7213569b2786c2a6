package binlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plumline/plumline/internal/source"
)

// errEnough is for a visitor to end a scan early.
var errEnough = errors.New("the scan has its answer")

// scan passes on the events between two places, and reports whether visit ended it with errEnough.
func scan(ctx context.Context, server *source.Server, from, to place, visit func(*event) error) (enough bool, err error) {
	for pause := (backoff{time.Millisecond, 8 * time.Second}); from.order() < to.order(); {
		from, err = scanOnce(ctx, server, from, to, visit)
		switch {
		case errors.Is(err, errEnough):
			return true, nil
		case errors.Is(err, errEndOfLog) && pause.next < pause.limit: // events are sent only once they are synced
			err = pause.wait(ctx)
		}
		if err != nil {
			return false, fmt.Errorf("looking through the binlog up to %s: %w", to, err)
		}
	}
	return false, nil
}

func scanOnce(ctx context.Context, server *source.Server, from, to place, visit func(*event) error) (reached place, err error) {
	d, err := dumpFile(ctx, server, 0, from)
	if err != nil {
		return from, err
	}
	defer d.Close()
	defer context.AfterFunc(ctx, d.Close)()
	var e event
	for end := to.order(); err == nil && d.order() < end; {
		if e, err = d.next(); err != nil {
			return d.place, cause(ctx, explain(server, err))
		}
		err = visit(&e)
	}
	return d.place, err
}

// scanTransactions is scan for whole transactions, of which it keeps only the tables that matter.
func scanTransactions(ctx context.Context, server *source.Server, from, to place, a *assembler, visit func(*transaction) error) (bool, error) {
	defer a.close()
	return scan(ctx, server, from, to, func(e *event) error {
		t, err := a.add(e)
		if t == nil {
			return err
		}
		return visit(t)
	})
}

func noTables(*tableMap) bool { return false }
