package binlog

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/ddl"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/shape"
)

// A reader is the state of a Stream. It keeps the position, and decides where Commits go.
type reader struct {
	decoder
	dump      *dump
	assembler *assembler
	waiting   waitingRoom
	// observations are those that callers are waiting for.
	observations []*observation
	running      bool

	// at is the last boundary between transactions. Its GTID is brought up to date for each Commit.
	at change.Position
	// history is nil while GTIDs do not cover all transactions.
	history history
	// exactFrom is, after a resume by GTID, the point beyond which no transaction was applied before.
	// Until then a resume by file could repeat one.
	exactFrom change.Order
	// owed says that at has changed since the last Commit, and emitting that other events followed it.
	owed, emitting bool

	// arrived is when the server last sent something. The events that are being handled are older.
	arrived time.Time
	// quiet is the last time at which the source is known to have stood at or before at.
	quiet time.Time
	idle  bool
	// committedAt is the time of the last transaction, as the source has logged it.
	committedAt int64
}

func newReader(o *Options, f *facts) *reader {
	if o.Shaper == nil {
		o.Shaper = shape.New(&config.Config{}, nil)
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	r := &reader{at: change.Position{Server: o.Server.ID, Time: o.From.Time}, arrived: time.Now()}
	r.decoder = decoder{
		Options: o, facts: f, emit: r.emit, touched: r.touch, revision: 1, round: 1,
		tables: map[string]*table{}, shapes: map[schema.Name]shaped{}, mappings: map[uint64]mapping{},
	}
	r.assembler = newAssembler(o.SpoolDir, func(m *tableMap) bool { return r.tableOf(m).matters() })
	// The catalog copies the caller's maps now, and reaches the server only once start has run.
	server := f.Server
	server.Decode = func(charset string, b []byte) (string, error) { return f.Decode(charset, b) }
	server.ToUTC = func(datetime, zone string) (string, error) { return f.ToUTC(datetime, zone) }
	server.Lookup = func(n schema.Name) (*schema.Table, error) { return f.Lookup(n) }
	r.catalog = ddl.NewCatalog(server, o.Tracked, o.Tables, o.Databases)
	return r
}

func (r *reader) start(ctx context.Context, put func([]change.Event) error) {
	r.connectFacts(ctx)
	r.out, r.running = &output{put: put}, true
	r.commit()
}

func (r *reader) stop() {
	r.running = false
	r.assembler.close()
	r.waiting.close()
}

func (r *reader) head() *Head { return &Head{Order: r.at.Order, Time: r.at.Time, Idle: r.idle} }

func (r *reader) handle(ctx context.Context, e *event) error {
	t, err := r.assembler.add(e)
	switch {
	case err != nil:
	case t != nil:
		err = r.finish(ctx, t)
	case r.assembler.open:
		r.idle = false
		return nil
	default:
		err = r.pass(e)
	}
	if err == nil && len(r.observations) > 0 {
		err = r.serveObservations()
	}
	if err != nil {
		return fmt.Errorf("in the binlog before %s: %w", r.dump.place, err)
	}
	return r.out.flushIfFull()
}

func (r *reader) finish(ctx context.Context, t *transaction) (err error) {
	r.idle, r.committedAt = false, cmp.Or(t.micros, int64(t.seconds)*1e6)
	switch t.ending {
	case prepared:
		err = r.waiting.hold(t)
	case xaCommitted:
		err = r.commitXA(ctx, t.xid)
	case xaRolledBack:
		r.waiting.drop(t.xid)
	default:
		err = r.decode(ctx, t)
	}
	if err != nil {
		return err
	}
	if t.anonymous {
		r.history = nil
	} else if r.history != nil && t.gtid.number != 0 {
		r.history.add(&t.gtid)
	}
	r.move()
	r.at.Time = r.timeOf(t)
	if r.emitting {
		r.commit()
	}
	return nil
}

// timeOf bounds a commit's time by what was seen, since a session can set its own clock. Of a time in
// whole seconds it takes the end, so that a reader that keeps up shows no lag.
func (r *reader) timeOf(t *transaction) time.Time {
	at := time.Unix(int64(t.seconds)+1, 0)
	if t.micros != 0 {
		at = time.UnixMicro(t.micros)
	}
	switch at = at.Add(-r.Server.ClockAhead); {
	case at.After(r.arrived):
		return r.arrived
	case at.Before(r.quiet):
		return r.quiet
	}
	return at
}

// pass handles an event between transactions.
func (r *reader) pass(e *event) error {
	switch {
	case e.kind == rotateEvent: // the new file is known only by its format event
		return nil
	case e.kind == heartbeatEvent && r.dump.order() == r.at.Order && !r.dump.Buffered():
		// A heartbeat that moves stands for skipped events, and one with more behind it may be old.
		r.idle, r.quiet, r.at.Time, r.owed = true, r.arrived, r.arrived, true
	case e.kind == previousGTIDsEvent && r.Server.GTID:
		previous, err := mysql.DecodeMysqlGTIDSet(e.body)
		if err != nil {
			return fmt.Errorf("%w: %w", errMalformed, err)
		}
		if known, ok := r.history.(*intervals); ok {
			known.merge(previous)
		} else {
			r.history = newIntervals(previous)
		}
	}
	r.move()
	return nil
}

// move takes the dump's place for the position.
func (r *reader) move() {
	d := r.dump
	if d.order() == r.at.Order {
		return
	}
	r.at.File, r.at.Offset, r.at.Order, r.at.FileCreated, r.owed = d.file, d.offset, d.order(), 0, true
	if r.at.Order >= r.exactFrom {
		r.at.FileCreated, d.patience = d.created, silence
	}
}

func (r *reader) emit(e *change.Event) {
	if r.owed {
		r.commit()
	}
	r.emitting, e.CommittedAt = true, r.committedAt
	r.out.add(e)
}

func (r *reader) commit() {
	if r.at.GTID, r.at.ByGTID = "", r.history != nil; r.at.ByGTID {
		r.at.GTID = r.history.String()
	}
	r.out.add(&change.Event{Kind: change.Commit, Position: r.at})
	r.owed, r.emitting = false, false
}

// settle hands over everything up to the last boundary.
func (r *reader) settle() error {
	if r.owed {
		r.commit()
	}
	return r.out.flush()
}
