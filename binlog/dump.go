package binlog

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/source"
)

const (
	heartbeatPeriod = time.Second
	// silence is how long a link may say nothing before it counts as dead.
	silence = 10 * heartbeatPeriod
	// seekSilence allows for MariaDB, which sends no heartbeat while it looks for a GTID in a file.
	seekSilence = 2 * time.Minute
)

var errEndOfLog = source.Interrupted(errors.New("the source ended the binlog stream"))

// A place is a point in one server's binlog.
type place struct {
	file   string
	offset uint64
}

func placeOf(p change.Position) place { return place{p.File, p.Offset} }

func (p place) order() change.Order { return source.OrderOf(p.file, p.offset) }

func (p place) String() string { return fmt.Sprintf("%s:%d", p.file, p.offset) }

// A link is the part of a source.Conn that carries events.
type link interface {
	ReadPacket(timeout time.Duration) ([]byte, error)
	Buffered() bool
	Close()
}

// A dump reads events from a server. Its place is the end of the last one.
type dump struct {
	link
	place
	fileOrder change.Order // of the file's offset 0
	created   uint32
	checksums bool
	patience  time.Duration
}

// dumpFile reads from a place, up to and including the file's format event. With replica 0 the dump
// displaces no other, and ends with errEndOfLog where any other would wait.
func dumpFile(ctx context.Context, server *source.Server, replica uint32, from place) (*dump, error) {
	asked := from.offset
	if asked > math.MaxUint32 { // the command has no room for it
		asked = firstOffset
	}
	command := le.AppendUint32([]byte{mysql.COM_BINLOG_DUMP}, uint32(asked))
	command = le.AppendUint32(le.AppendUint16(command, dumpFlags(server, replica)), replica)
	d, err := startDump(ctx, server, "", append(command, from.file...), silence)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, d.Close)()
	if err := d.skipTo(from); err != nil {
		d.Close()
		return nil, cause(ctx, err)
	}
	return d, nil
}

func dumpFlags(server *source.Server, replica uint32) (flags uint16) {
	const nonBlocking, sendAnnotations = 1, 2
	if replica == 0 {
		flags |= nonBlocking
	}
	// Where events have no offsets of their own, none may be left out of the count.
	if server.MariaDB && versionOf(server) >= 110400 {
		flags |= sendAnnotations
	}
	return flags
}

// startDump sends a dump command, after further assignments to variables, and reads up to and
// including the first format event.
func startDump(ctx context.Context, server *source.Server, assignments string, command []byte, patience time.Duration) (*dump, error) {
	conn, err := server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, conn.Close)()
	// NONE applies only until the first format event, and still shows that checksums are understood.
	err = conn.Exec(ctx, fmt.Sprintf(`SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',
		@master_heartbeat_period = %d, @source_heartbeat_period = %[1]d, @mariadb_slave_capability = 4%s`,
		heartbeatPeriod.Nanoseconds(), assignments))
	if err == nil {
		err = conn.Command(ctx, command)
	}
	d := &dump{link: conn, patience: patience}
	for e := (event{}); err == nil && e.kind != formatEvent; {
		e, err = d.next()
	}
	if err != nil {
		conn.Close()
		return nil, cause(ctx, explain(server, err))
	}
	return d, nil
}

// cause prefers the context's error to that of a connection which was closed because of it.
func cause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (d *dump) order() change.Order { return d.fileOrder + change.Order(d.offset) }

func (d *dump) skipTo(p place) error {
	for d.file == p.file && d.offset < p.offset {
		if _, err := d.next(); err != nil {
			return err
		}
	}
	return nil
}

func (d *dump) next() (event, error) {
	packet, err := d.ReadPacket(d.patience)
	switch {
	case err != nil:
		return event{}, err
	case packet[0] == mysql.EOF_HEADER:
		return event{}, errEndOfLog
	}
	e, err := d.parse(packet[1:])
	if err != nil {
		return event{}, fmt.Errorf("reading the binlog after %s: %w", d.place, err)
	}
	return e, nil
}

func (d *dump) parse(raw []byte) (event, error) {
	if len(raw) < headerSize {
		return event{}, errMalformed
	}
	e := parseHeader(raw)
	e.body = raw[headerSize:]
	switch end := len(e.body) - checksumSize; {
	case int(e.size) != len(raw):
		return e, errMalformed
	case e.kind == formatEvent: // its own checksum depends on whether the file was still open
		const crc32Algorithm = 1
		if end < 1 {
			return e, errMalformed
		}
		d.checksums, d.created = e.body[end-1] == crc32Algorithm, e.seconds
	case d.checksums:
		if end < 0 || crc32.ChecksumIEEE(raw[:headerSize+end]) != le.Uint32(e.body[end:]) {
			return e, source.Interrupted(errors.New("an event has a wrong checksum; if this repeats, the source's binlog is damaged"))
		}
		e.body = e.body[:end]
	}
	return e, d.advance(&e)
}

func (d *dump) advance(e *event) error {
	switch {
	case e.kind == rotateEvent:
		c := cursor{rest: e.body}
		d.offset = c.fixed(8)
		d.file = string(c.rest)
		d.fileOrder = source.OrderOf(d.file, 0)
		return c.err
	case e.kind == heartbeatEvent && string(e.body) != d.file:
	case e.kind == heartbeatEvent, e.kind == formatEvent, e.kind == startEncryptionEvent, e.flags&flagArtificial != 0:
		// These may come out of turn, or stand for events that the server skipped.
		d.offset = max(d.offset, uint64(e.end))
	default:
		d.offset += uint64(e.size)
		if e.end != 0 {
			d.offset += uint64(e.end - uint32(d.offset))
		}
	}
	return nil
}
