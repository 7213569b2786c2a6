package apply

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/target"
)

// A Reader passes on the source's rows of a job's table that a Match chooses.
// What it reads is no older than any change that was collected before the call.
type Reader func(ctx context.Context, j *Job, rows change.Match, write func(rows []byte) error) ([]change.Alteration, error)

// replayBudget bounds the bytes of collected changes that are reduced at once.
const replayBudget = 8 << 20

// errDoubtsAll ends a replay that cannot give the right rows.
var errDoubtsAll = errors.New("any row may have changed")

// ReadsSource reports whether the job's rows may be ahead of the changes that were replayed on them.
func (j *Job) ReadsSource() bool { return !j.State.Copy.InPlace || j.Progress.Loaded }

// CatchUp waits for the stream to reach at, replays what has been collected, and returns its size.
func (j *Job) CatchUp(ctx context.Context, at change.Order, read Reader) (size int64, err error) {
	if err := j.Do(ctx, at, func(context.Context, Hold) error { j.look(); return nil }); err != nil {
		return 0, err
	}
	if j.doubtsAll || j.limit <= j.Progress.Merged {
		return 0, nil
	}
	err = j.step(ctx, func(c *target.Conn) (change.Step, error) {
		r := j.newReplay(c, read)
		err := r.run(ctx)
		size = r.replayed
		return change.Step{Merged: j.limit, Loaded: r.read}, err
	})
	if j.doubtsAll = errors.Is(err, errDoubtsAll); j.doubtsAll {
		return 0, nil
	}
	return size, err
}

// look learns, on the applier's goroutine, how far changes have been collected.
func (j *Job) look() {
	if j.table.Copy.Collecting {
		j.limit = j.a.batch
	}
}

// A replay applies collected changes to a job's shadow or table, within one transaction.
type replay struct {
	*Job
	*writer
	conn     *target.Conn
	source   Reader
	doubts   doubts
	replayed int64
	// read says that rows were read from the source.
	read bool
}

func (j *Job) newReplay(c *target.Conn, read Reader) *replay {
	r := &replay{Job: j, writer: newWriter(j.shadow), conn: c, source: read}
	if j.State.Copy.InPlace || j.Progress.InPlace {
		r.writer = newWriter(j.final)
		r.careful = j
	}
	return r
}

func (r *replay) run(ctx context.Context) error {
	log := r.a.logName(r.State.Copy)
	for after := r.Progress.Merged; after < r.limit; {
		// Sizes come first, since pieces differ a millionfold.
		r.conn.Use(target.Freely)
		upTo, size := r.limit, int64(0)
		rows := 0
		const most = 8192
		err := r.conn.Each(ctx, fmt.Sprintf("SELECT batch, octet_length(piece) FROM %s WHERE batch > %d AND batch <= %d ORDER BY batch LIMIT %d", log, after, r.limit, most),
			func(values [][]byte) error {
				if size >= replayBudget {
					return nil
				}
				n, _ := strconv.ParseInt(string(values[1]), 10, 64)
				if rows, size = rows+1, size+n; rows == most || size >= replayBudget {
					upTo, _ = strconv.ParseInt(string(values[0]), 10, 64)
				}
				return nil
			})
		if err != nil || size == 0 {
			return err
		}
		var pieces [][]byte
		var fields []change.Field
		err = r.conn.CopyOut(ctx, fmt.Sprintf("SELECT piece FROM %s WHERE batch > %d AND batch <= %d ORDER BY batch", log, after, upTo), func(row change.Row) error {
			fields = row.Fields(fields)
			pieces = append(pieces, append([]byte(nil), fields[0].Value()...))
			return nil
		})
		if err != nil {
			return err
		}
		for _, piece := range pieces {
			if err := r.take(ctx, piece); err != nil {
				return err
			}
		}
		if err := r.merge(ctx, r.conn); err != nil {
			return err
		}
		if err := r.settle(ctx); err != nil {
			return err
		}
		r.conn.TrimStages()
		after = upTo
		r.replayed += size
	}
	return nil
}

// take reduces the records of a piece. A row may already show a later change, so a partial image
// cannot be laid over it.
func (r *replay) take(ctx context.Context, piece []byte) error {
	var c rowChange
	for len(piece) > 0 {
		kind, partial, timed := piece[0]&^(recordPartial|recordTimed), piece[0]&recordPartial != 0, piece[0]&recordTimed != 0
		if piece, c.at = piece[1:], 0; timed {
			piece, c.at = piece[8:], int64(binary.BigEndian.Uint64(piece))
		}
		switch {
		case kind == recordAll, kind == recordReference && r.Key == nil:
			return errDoubtsAll
		case kind == recordReference:
			key := change.Row(piece).Count()
			c.old, c.was, piece = change.NextRow(piece[2:], c.was)
			r.doubts.addReference(key, c.old[2:])
			continue
		}
		piece = c.next([...]change.Kind{change.Insert, change.Update, change.Delete}[kind], piece, partial)
		if partial {
			if err := r.prepare(ctx, &c, r.a.Source); errors.As(err, new(diverged)) {
				return errDoubtsAll
			} else if err != nil {
				return err
			}
		}
		if c.partial && c.new != nil {
			r.doubts.addKey(r.tuple(c.is, r.Key))
			if c.new, c.partial = nil, false; c.old == nil {
				continue
			}
		}
		if err := r.put(&c, true); err != nil {
			return err
		}
	}
	return nil
}
