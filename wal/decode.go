package wal

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

var (
	be           = binary.BigEndian
	errMalformed = errors.New("the source sent a malformed pgoutput message")
)

// microsToServer separates the epoch of Unix from the server's.
const microsToServer = 946684800_000000

// A decoder turns messages and surveys into events. It is one goroutine.
type decoder struct {
	*Stream
	queue *change.Queue

	// at is the position of the last Commit, and idle says that it was the end of the WAL.
	at   change.Position
	idle bool
	// open is the transaction that is being read, if any.
	open struct {
		xid         uint32
		commit      change.Order
		committedAt int64
	}

	// tables holds the announced definitions by OID, and parts the same by the OIDs of their parts.
	tables, parts map[uint32]*table
	// unknown holds the names that were announced without a definition.
	unknown   map[schema.Name]bool
	relations map[uint32]*relation
	// epoch counts the steps, each of which may change any relation's route.
	epoch   int
	waiting []*survey

	output
	old, new []cell
}

// A table is what the stream has announced of one.
type table struct {
	shaped *schema.Table
	// changed is when it was last announced outside a survey, and checked how far the WAL had come
	// when its catalog entry was last found to agree.
	changed time.Time
	checked change.Order
}

func (t *table) plain() *schema.Table { return t.shaped.Plain() }

func newDecoder(s *Stream, q *change.Queue) *decoder {
	d := &decoder{
		Stream: s, queue: q, at: s.From, epoch: 1,
		tables: map[uint32]*table{}, parts: map[uint32]*table{}, unknown: map[schema.Name]bool{}, relations: map[uint32]*relation{},
	}
	for name, t := range s.Tables {
		if t == nil || t.Postgres == nil {
			d.unknown[name] = true
		} else {
			d.remember(t)
		}
	}
	return d
}

func (d *decoder) run(ctx context.Context, full <-chan *batch, empty chan<- *batch) error {
	for d.commit(); ; {
		if err := errors.Join(d.serveSurveys(ctx), d.flush(ctx)); err != nil {
			return err
		}
		select {
		case b := <-full:
			for rest := b.messages; len(rest) > 0; {
				var message change.Field
				message, rest = change.NextField(rest)
				if err := d.handle(ctx, message.Value(), b.arrived); err != nil {
					return err
				}
			}
			empty <- b
		case s := <-d.surveys:
			d.waiting = append(d.waiting, s)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// handle takes a message of the replication protocol. The frequent ones are read in place, since
// pglogrepl allocates for each column.
func (d *decoder) handle(ctx context.Context, message []byte, arrived time.Time) error {
	const header = 25
	if len(message) > 0 && message[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(message[1:])
		if err == nil && d.open.xid == 0 {
			d.passTo(change.Order(keepalive.ServerWALEnd))
		}
		return err
	} else if len(message) < header+6 || message[0] != pglogrepl.XLogDataByteID {
		return errMalformed
	}
	body := message[header+1:]
	switch kind := pglogrepl.MessageType(message[header]); {
	case kind == pglogrepl.MessageTypeInsert:
		return d.row(ctx, change.Insert, body)
	case kind == pglogrepl.MessageTypeUpdate:
		return d.row(ctx, change.Update, body)
	case kind == pglogrepl.MessageTypeDelete:
		return d.row(ctx, change.Delete, body)
	case kind == pglogrepl.MessageTypeBegin && len(body) == 20:
		d.open.commit, d.open.committedAt, d.open.xid = change.Order(be.Uint64(body)), int64(be.Uint64(body[8:]))+microsToServer, be.Uint32(body[16:])
		if d.views.Load() > 0 {
			d.moveTo(d.open.commit, d.at.Time)
		}
		return nil
	case kind == pglogrepl.MessageTypeCommit && len(body) == 25:
		sent := int64(be.Uint64(message[17:])) + microsToServer
		d.open.xid, d.idle = 0, false
		d.moveTo(change.Order(be.Uint64(body[9:])), arrived.Add(-time.Duration(max(0, sent-d.open.committedAt))*time.Microsecond))
		return d.serveSurveys(ctx)
	case kind == pglogrepl.MessageTypeType, kind == pglogrepl.MessageTypeOrigin:
		return nil
	}
	parsed, err := pglogrepl.Parse(message[header:])
	switch m := parsed.(type) {
	case *pglogrepl.RelationMessage:
		d.relations[m.RelationID] = &relation{RelationMessage: m}
		return nil
	case *pglogrepl.TruncateMessage:
		return d.truncate(ctx, m.RelationIDs)
	}
	return errors.Join(errMalformed, err)
}

// passTo moves on over WAL that holds nothing for the stream.
func (d *decoder) passTo(order change.Order) {
	at, end := d.at.Time, d.end.Load()
	if d.idle = end != nil && end.Order <= max(order, d.at.Order); d.idle {
		at = end.Time
	}
	if order > d.at.Order || at.After(d.at.Time) {
		d.moveTo(order, at)
	}
}

func (d *decoder) moveTo(order change.Order, at time.Time) {
	if d.at.Order = max(d.at.Order, order); at.After(d.at.Time) {
		d.at.Time = at
	}
	d.at.Offset = uint64(d.at.Order)
	d.commit()
}

func (d *decoder) commit() {
	if n := len(d.events); n > 0 && d.events[n-1].Kind == change.Commit {
		d.events[n-1].Position = d.at
	} else {
		d.events = append(d.events, change.Event{Kind: change.Commit, Position: d.at})
	}
}

func (d *decoder) flush(ctx context.Context) error {
	if err := d.generate(ctx); err != nil {
		return err
	}
	if d.head.Store(&Head{d.at.Order, d.at.Time, d.idle}); len(d.events) == 0 {
		return nil
	}
	block := slices.Clone(d.events)
	clear(d.events)
	d.events = d.events[:0]
	return d.queue.Put(ctx, block)
}

// announce emits a step, which speaks of plain definitions.
func (d *decoder) announce(ctx context.Context, step change.Schema) error {
	if err := d.generate(ctx); err != nil {
		return err
	}
	d.Shaper.Step(&step)
	d.events = append(d.events, change.Event{Kind: change.SchemaChange, Schema: &step})
	d.epoch++
	delete(d.unknown, step.Name)
	d.remember(step.Table)
	for _, move := range step.Renames {
		delete(d.unknown, move.To)
		d.remember(move.Table)
	}
	return nil
}

func (d *decoder) remember(shaped *schema.Table) {
	if shaped == nil {
		return
	}
	t := d.tables[shaped.Postgres.OID]
	if t == nil {
		t = &table{}
	} else {
		d.forget(t)
	}
	t.shaped, d.tables[shaped.Postgres.OID] = shaped, t
	for _, part := range shaped.Postgres.Parts {
		d.parts[part.OID] = t
	}
}

func (d *decoder) forget(t *table) {
	delete(d.tables, t.shaped.Postgres.OID)
	for _, part := range t.shaped.Postgres.Parts {
		if d.parts[part.OID] == t {
			delete(d.parts, part.OID)
		}
	}
}

// abandon has a table copied again, and passes over its changes until that begins. now is its newest definition.
func (d *decoder) abandon(ctx context.Context, t *table, now *schema.Table, reason string) error {
	ahead := clone(now)
	ahead.Name, ahead.Postgres.Ahead, t.changed = t.shaped.Name, true, time.Now()
	return d.announce(ctx, change.Schema{Op: change.Recopy, Name: ahead.Name, Table: ahead, ColumnRenames: renames(t.plain(), now), Reason: reason})
}

// clone returns a definition whose Relation, columns and parts may be changed.
func clone(t *schema.Table) *schema.Table {
	c, p := *t, *t.Postgres
	c.Postgres, c.Columns, p.Parts = &p, slices.Clone(t.Columns), slices.Clone(p.Parts)
	return &c
}

func (d *decoder) truncate(ctx context.Context, oids []uint32) error {
	var tables []*table
	for _, oid := range oids {
		r, err := d.route(ctx, oid)
		if err != nil {
			return err
		} else if r != nil && !slices.Contains(tables, r.table) {
			tables = append(tables, r.table)
		}
	}
	for _, t := range tables {
		if t.shaped.Postgres.Ahead {
			continue
		}
		for _, step := range truncation(t, oids) {
			if err := d.announce(ctx, step); err != nil {
				return err
			}
		}
	}
	return nil
}

// truncation returns the steps by which a table loses the rows of those of its parts that have the OIDs.
func truncation(t *table, oids []uint32) (steps []change.Schema) {
	after, whole, excused := clone(t.plain()), true, false
	for i := range after.Postgres.Parts {
		part := &after.Postgres.Parts[i]
		if !slices.Contains(oids, part.OID) {
			whole = false
			continue
		}
		if !part.Direct {
			part.File, excused, t.changed = 0, true, time.Now()
		}
		steps = append(steps, change.Schema{Op: change.DeleteRange, Name: after.Name, Range: rangeOf(after, part)})
	}
	if whole {
		steps = []change.Schema{{Op: change.Truncate, Name: after.Name}}
	} else if slices.ContainsFunc(steps, func(s change.Schema) bool { return s.Range == nil }) {
		return []change.Schema{{Op: change.Recopy, Name: after.Name, Table: after, Reason: fmt.Sprintf("%d of its partitions were truncated", len(steps))}}
	}
	if excused {
		steps = append(steps, change.Schema{Op: change.Observe, Name: after.Name, Table: after})
	}
	return steps
}
