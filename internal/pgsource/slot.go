package pgsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/clock"
)

// ErrLost says that the source no longer has the changes that follow a position.
var ErrLost = errors.New("the source no longer has the changes that the target lacks")

var notInSlotNames = regexp.MustCompile(`[^a-z0-9_]`)

// ObjectName names the slot and publication of a pipeline. The instance tells its targets apart.
func ObjectName(pipeline, instance string) string {
	return fmt.Sprintf("plumline_%.30s_%s", notInSlotNames.ReplaceAllString(strings.ToLower(pipeline), "_"), instance)
}

// A Slot is a row of pg_replication_slots.
type Slot struct {
	Name      string
	Confirmed change.Order
	// Retained is the WAL that the source keeps for it, in bytes. Room is how much more it will, or nil for no limit.
	Retained int64
	Room     *int64
	// reader is the process that uses it, if any.
	reader     int64
	ours, lost bool
}

// slots reads those that meet a condition. Its columns differ between versions, and so go through JSON.
func (c *Conn) slots(ctx context.Context, condition string) (slots []Slot, err error) {
	rows, err := c.Query(ctx, `SELECT slot_name, confirmed_flush_lsn - '0/0', pg_current_wal_lsn() - restart_lsn, j->>'safe_wal_size', active_pid,
			plugin = 'pgoutput' AND database = current_database(),
			restart_lsn IS NULL OR j->>'wal_status' = 'lost' OR j->>'invalidation_reason' IS NOT NULL
		FROM pg_replication_slots s, to_jsonb(s) j WHERE `+condition)
	for _, v := range rows {
		s := Slot{Name: v[0], Confirmed: change.Order(number(v[1])), Retained: number(v[2]), reader: number(v[4]), ours: v[5] == "t", lost: v[6] == "t"}
		if v[3] != "" {
			s.Room = new(number(v[3]))
		}
		slots = append(slots, s)
	}
	return slots, err
}

// Slot returns the named slot, or nil.
func (c *Conn) Slot(ctx context.Context, name string) (*Slot, error) {
	slots, err := c.slots(ctx, "slot_name = "+Literal(name))
	if len(slots) == 0 {
		return nil, err
	} else if !slots[0].ours {
		return nil, fmt.Errorf("slot %s on the source is for another database, or has another plugin than pgoutput; name another in postgres.slot", name)
	}
	return &slots[0], err
}

// Strays describes the idle slots that other targets of the pipeline have left, which hold WAL back.
func (c *Conn) Strays(ctx context.Context, pipeline, own string) (warnings []string, err error) {
	slots, err := c.slots(ctx, fmt.Sprintf("NOT active AND database = current_database() AND slot_name ~ %s AND slot_name <> %s",
		Literal("^"+ObjectName(pipeline, "[a-z0-9]{8}$")), Literal(own)))
	for _, s := range slots {
		warnings = append(warnings, fmt.Sprintf("nothing reads slot %s, for which the source keeps its WAL; if its target is gone, run there: "+
			"SELECT pg_drop_replication_slot('%[1]s'); DROP PUBLICATION IF EXISTS %[1]s, %[1]s_inserts", s.Name))
	}
	return warnings, err
}

// End returns the end of the WAL, which lies after every commit that a query can have seen. It sees
// to it that a stream can get there.
func (c *Conn) End(ctx context.Context) (change.Position, error) {
	end, flushed, err := c.ends(ctx)
	if err == nil && flushed < end.Order && !c.inTransaction() {
		// Only a commit makes the server write out a page that is not full.
		_, err = c.row(ctx, "SELECT txid_current()")
	}
	return end, err
}

// Flushed returns how far a stream can read now.
func (c *Conn) Flushed(ctx context.Context) (change.Order, error) {
	_, flushed, err := c.ends(ctx)
	return flushed, err
}

func (c *Conn) ends(ctx context.Context) (end change.Position, flushed change.Order, err error) {
	now, functions := time.Now(), "pg_current_wal_flush_lsn() - '0/0', pg_current_wal_insert_lsn() - '0/0'"
	if c.standby {
		functions = "pg_last_wal_replay_lsn() - '0/0', pg_last_wal_replay_lsn() - '0/0'"
	}
	row, err := c.row(ctx, "SELECT "+functions+", current_setting('wal_block_size'), pg_size_bytes(current_setting('wal_segment_size'))")
	if err != nil {
		return end, 0, err
	}
	// The next record's place skips a page's header, which the end of the last one does not.
	const pageHeader, segmentHeader = 24, 40
	at := number(row[1])
	if at%number(row[3]) == segmentHeader {
		at -= segmentHeader
	} else if at%number(row[2]) == pageHeader {
		at -= pageHeader
	}
	return change.Position{Server: c.ID, Offset: uint64(at), Order: change.Order(at), Time: now}, change.Order(number(row[0])), nil
}

// timeline returns the server's, which changes when a standby is promoted or a backup recovered.
func (s *Server) timeline(ctx context.Context) (uint32, error) {
	c, err := s.connect(ctx, true)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	system, err := pglogrepl.IdentifySystem(ctx, c.pg)
	return uint32(system.Timeline), s.classify(ctx, err)
}

// SlotFor returns the name of the slot to follow, given the daemon's own.
func (p *Publisher) SlotFor(own string) string { return cmp.Or(p.config.Postgres.Slot, own) }

// Continues returns ErrLost unless the slot can go on from a position of this server.
func (p *Publisher) Continues(ctx context.Context, c *Conn, name string, from change.Position) error {
	publications, err := p.read(ctx, c, "false")
	if err != nil {
		return err
	}
	slot, err := c.Slot(ctx, name)
	if err != nil {
		return err
	}
	timeline, err := c.timeline(ctx)
	if err != nil {
		return err
	}
	end, _, err := c.ends(ctx)
	switch intact := p.intact(publications); {
	case err != nil:
		return err
	case !intact && p.own == nil:
		return p.errMissing()
	case from.File != name:
		return fmt.Errorf("%w: the config names another slot than %s, which is yours to drop", ErrLost, from.File)
	case slot == nil:
		return fmt.Errorf("%w: slot %s is gone", ErrLost, name)
	case slot.lost:
		return fmt.Errorf("%w: slot %s was invalidated, as when it holds more than max_slot_wal_keep_size", ErrLost, name)
	case uint64(slot.Confirmed) > from.Offset:
		return fmt.Errorf("%w: slot %s is ahead of the target, as after a restore of the target", ErrLost, name)
	case timeline != from.FileCreated || end.Offset < from.Offset:
		return fmt.Errorf("%w: the source was restored or failed over", ErrLost)
	case !intact:
		return fmt.Errorf("%w: publication %s was dropped or altered", ErrLost, p.Names()[0])
	}
	return nil
}

// Start makes the publications and the slot anew, as far as they are the daemon's or unusable, and
// returns the position to follow from. The server waits for the transactions that are open.
func (p *Publisher) Start(ctx context.Context, c *Conn, name string) (from change.Position, err error) {
	timeline, err := c.timeline(ctx)
	if err != nil {
		return from, err
	}
	slot, err := c.Slot(ctx, name)
	if err == nil && slot != nil && (slot.lost || p.config.Postgres.Slot == "") {
		slot, err = nil, c.DropSlot(ctx, name)
	} else if err == nil && slot != nil {
		// A stored position must not go on across new publications, should this start be cut short.
		if err = c.Evict(ctx, name); err == nil {
			err = c.Exec(ctx, "SELECT pg_replication_slot_advance("+Literal(name)+", pg_current_wal_lsn())")
		}
	}
	if err == nil {
		err = p.make(ctx, c)
	}
	if err == nil {
		_, err = p.Survey(ctx, c)
	}
	if err == nil && slot == nil {
		err = c.Exec(ctx, "SELECT pg_create_logical_replication_slot("+Literal(name)+", 'pgoutput')")
	}
	if code(err) == "53400" {
		return from, errNoSlots
	} else if err != nil {
		return from, err
	}
	from, err = c.End(ctx)
	from.File, from.FileCreated = name, timeline
	return from, err
}

var errNoSlots = errors.New("the source has no free replication slot; drop one, or raise max_replication_slots and restart it")

// Evict ends the process that still reads a slot for an earlier daemon.
func (c *Conn) Evict(ctx context.Context, name string) error {
	for tries := 0; ; tries++ {
		slot, err := c.Slot(ctx, name)
		if err != nil || slot == nil || slot.reader == 0 || tries == 250 {
			return err
		}
		if err := c.Exec(ctx, fmt.Sprintf("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = %d AND usename = session_user", slot.reader)); err != nil {
			return err
		}
		if err := clock.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

// DropSlot removes a slot, if it exists.
func (c *Conn) DropSlot(ctx context.Context, name string) error {
	if err := c.Evict(ctx, name); err != nil {
		return err
	}
	return c.Exec(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = "+Literal(name))
}

// Detach removes the slot and the publications that a daemon made under the name.
func (c *Conn) Detach(ctx context.Context, name string) error {
	if err := c.DropSlot(ctx, name); err != nil {
		return err
	}
	return c.Exec(ctx, fmt.Sprintf("DROP PUBLICATION IF EXISTS %s, %s", Quote(name), Quote(name+"_inserts")))
}
