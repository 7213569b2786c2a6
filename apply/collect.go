package apply

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/target"
)

// A changeLog gathers the changes of a table that is being copied. On the target they are rows of
// a batch number and a piece, which is a run of whole records.
type changeLog struct {
	pieces [][]byte
	// written counts the bytes on the target, once measured says that it includes earlier runs'.
	written  int64
	measured bool
	// doubts says that the pieces hold a record which replay cannot settle alone, and lastDoubt is
	// the last batch on the target that may.
	doubts    bool
	lastDoubt int64
}

// A record is one of these bytes, which are stored, and what its comment says.
const (
	recordInsert = iota // the new row
	recordUpdate        // the old row and the new
	recordDelete        // the old row
	// recordReference is followed by the place of a foreign key, as a row's count is, and a row of
	// values. A cascade may have changed the rows that refer to them.
	recordReference
	// recordAll says that any row may have changed.
	recordAll
	// recordPartial and recordTimed mark one of the first three. The latter puts the time of the commit,
	// in 64 bits, before the rows.
	recordPartial = 0x80
	recordTimed   = 0x40
)

const pieceSize = 1 << 20

// workName names a copy's work tables.
func (a *Applier) workName(c *change.Copy, suffix string) string {
	return fmt.Sprintf("%s%d%s", workPrefix(a.Ledger), c.Number, suffix)
}

func workPrefix(l *target.Ledger) string { return "_plumline_" + l.Instance + "_" }

func (a *Applier) logName(c *change.Copy) string {
	return target.Qualify("plumline", a.workName(c, "_changes"))
}

// lockCopy returns a statement that keeps a copy's job and the applier apart until the commit.
// The job's mode is "_shared".
func (a *Applier) lockCopy(c *change.Copy, mode string) string {
	return fmt.Sprintf("SELECT pg_advisory_xact_lock%s(hashtext(%s)::bigint)", mode, target.Literal(a.workName(c, "")))
}

func (a *Applier) record(t *table, kind byte, parts ...[]byte) {
	a.list(t)
	log := &t.log
	if n := len(log.pieces); n == 0 || len(log.pieces[n-1]) >= pieceSize {
		log.pieces = append(log.pieces, nil)
	}
	piece := &log.pieces[len(log.pieces)-1]
	before := cap(*piece)
	*piece = append(*piece, kind)
	for _, part := range parts {
		*piece = append(*piece, part...)
	}
	a.open.size += int64(cap(*piece) - before)
	log.doubts = log.doubts || kind&^recordTimed > recordDelete
}

func (a *Applier) collect(t *table, c *rowChange) {
	kind := byte(recordUpdate)
	if c.old == nil {
		kind = recordInsert
	} else if c.new == nil {
		kind = recordDelete
	}
	if c.partial {
		kind |= recordPartial
	}
	var at []byte
	if t.shaping().Stamped() {
		kind, at = kind|recordTimed, binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(c.at))
	}
	a.record(t, kind, at, c.old, c.new)
}

func (a *Applier) collectReference(t *table, key int, tuple []byte) {
	a.record(t, recordReference, change.AppendCount(change.AppendCount(nil, key), len(t.Definition.ForeignKeys[key].Columns)), tuple)
}

// doubtAll says that any row of a table may have changed.
func (a *Applier) doubtAll(ctx context.Context, t *table, why string) error {
	switch {
	case t.Copy != nil && !t.Copy.InPlace:
		// A fresh start would meet the same again. The job reads the table while the stream holds.
		a.record(t, recordAll)
	case t.receives():
		return a.recopy(ctx, t, why)
	}
	return nil
}

// writeLog queues the collected changes.
func (a *Applier) writeLog(ctx context.Context, t *table) error {
	log, name := &t.log, a.logName(t.Copy)
	if len(log.pieces) == 0 {
		return nil
	}
	a.Conn.Begin()
	if !t.Copy.Collecting {
		a.Conn.CreateWork(name, []string{"batch", "piece"}, []string{"bigint", "bytea"}, []int{0})
		a.Conn.Queuef("ALTER TABLE %s ALTER piece SET STORAGE EXTERNAL; CREATE INDEX ON %[1]s (batch)", name)
		collecting := *t.Copy
		collecting.Collecting, t.Copy, log.measured = true, &collecting, true
		a.save(t)
	}
	if !log.measured {
		var err error
		if log.written, err = a.Conn.Number(ctx, "SELECT pg_table_size("+target.Literal(name)+"::regclass)"); err != nil {
			return err
		}
		log.measured = true
	}
	err := a.Conn.CopyIn(ctx, name, []string{"batch", "piece"}, func(write func([]byte) error) error {
		for _, piece := range log.pieces {
			head := change.AppendMarker(appendBigint(change.AppendCount(nil, 2), a.number()), int32(len(piece)))
			if err := write(head); err != nil {
				return err
			}
			if err := write(piece); err != nil {
				return err
			}
			log.written += int64(len(piece))
		}
		return nil
	})
	if log.pieces = nil; log.doubts {
		log.doubts, log.lastDoubt = false, a.batch
	}
	if err != nil || log.written <= int64(a.Config.Snapshot.CollectLimit) {
		return err
	}
	if t.Copy.InPlace || t.Phase != change.Copying {
		return a.recopy(ctx, t, "more changes came in than snapshot.collect_limit allows, while "+t.Reason)
	}
	if err := a.abandon(ctx, t); err != nil {
		return err
	}
	t.Automatic = false
	a.stop(t, change.Stale, "more changes came in during its copy than snapshot.collect_limit allows; raise that, and run plumline resync")
	return nil
}
