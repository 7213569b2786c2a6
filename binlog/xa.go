package binlog

import (
	"context"
	"errors"
	"slices"

	"github.com/plumline/plumline/internal/source"
)

// A waitingRoom holds XA transactions between their prepare and their end. It is not stored: after a
// restart they are found in the binlog again.
type waitingRoom struct {
	byXID  map[string]*transaction
	memory int
}

// hold takes over a prepared transaction's events.
func (w *waitingRoom) hold(t *transaction) error {
	w.drop(t.xid)
	if w.memory+len(t.events.memory) > spoolMemory {
		if err := t.events.spill(); err != nil {
			return err
		}
	}
	held := &transaction{events: t.events, undone: slices.Clone(t.undone), doubt: t.doubt}
	held.events.memory, t.events.file = slices.Clone(t.events.memory), nil
	if w.byXID == nil {
		w.byXID = map[string]*transaction{}
	}
	w.byXID[t.xid] = held
	w.memory += len(held.events.memory)
	return nil
}

func (w *waitingRoom) drop(xid string) {
	if t := w.byXID[xid]; t != nil {
		w.memory -= len(t.events.memory)
		t.events.reset()
		delete(w.byXID, xid)
	}
}

func (w *waitingRoom) close() {
	for xid := range w.byXID {
		w.drop(xid)
	}
}

func (r *reader) commitXA(ctx context.Context, xid string) error {
	defer r.waiting.drop(xid)
	if r.waiting.byXID[xid] == nil {
		if err := r.findPrepare(ctx, xid); err != nil && !errors.Is(err, ErrPurged) {
			return err
		}
	}
	t := r.waiting.byXID[xid]
	if t == nil {
		t = &transaction{doubt: "an XA transaction was committed whose changes are no longer in the binlog"}
	}
	return r.decode(ctx, t)
}

// findPrepare goes back file by file to the last use of xid, and holds it if that is a prepare.
func (r *reader) findPrepare(ctx context.Context, xid string) error {
	r.Log.Info("looking back through the binlog for a prepared XA transaction", "committed_at", r.dump.String())
	files, err := connected(ctx, r.Server, func(conn *source.Conn) ([]place, error) { return listFiles(ctx, conn) })
	if err != nil {
		return err
	}
	for _, end := range slices.Backward(files) {
		from := place{end.file, firstOffset}
		if end.file == r.at.File {
			end = placeOf(r.at)
		} else if from.order() > r.at.Order {
			continue
		}
		used := false
		_, err := scanTransactions(ctx, r.Server, from, end, newAssembler(r.SpoolDir, noTables), func(t *transaction) error {
			if t.xid != xid {
				return nil
			}
			if used = true; t.ending == prepared {
				return r.waiting.hold(t)
			}
			r.waiting.drop(xid)
			return nil
		})
		if err != nil {
			r.waiting.drop(xid) // it may be an earlier transaction of that name
		}
		if used || err != nil {
			return err
		}
	}
	return nil
}
