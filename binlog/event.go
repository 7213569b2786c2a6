package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
)

var le = binary.LittleEndian

var errMalformed = errors.New("an event is malformed")

type eventType uint8

const (
	queryEvent           eventType = 2
	stopEvent            eventType = 3
	rotateEvent          eventType = 4
	intVarEvent          eventType = 5
	appendBlockEvent     eventType = 9
	deleteFileEvent      eventType = 11
	randEvent            eventType = 13
	userVarEvent         eventType = 14
	formatEvent          eventType = 15
	xidEvent             eventType = 16
	beginLoadEvent       eventType = 17
	executeLoadEvent     eventType = 18
	tableMapEvent        eventType = 19
	writeRowsV1Event     eventType = 23
	updateRowsV1Event    eventType = 24
	deleteRowsV1Event    eventType = 25
	incidentEvent        eventType = 26
	heartbeatEvent       eventType = 27
	ignorableEvent       eventType = 28
	rowsQueryEvent       eventType = 29
	writeRowsEvent       eventType = 30
	updateRowsEvent      eventType = 31
	deleteRowsEvent      eventType = 32
	gtidEvent            eventType = 33
	anonymousEvent       eventType = 34
	previousGTIDsEvent   eventType = 35
	contextEvent         eventType = 36
	viewChangeEvent      eventType = 37
	prepareEvent         eventType = 38
	partialUpdateEvent   eventType = 39
	payloadEvent         eventType = 40
	taggedGTIDEvent      eventType = 42
	annotateEvent        eventType = 160 // from here on MariaDB's
	checkpointEvent      eventType = 161
	domainGTIDEvent      eventType = 162
	gtidListEvent        eventType = 163
	startEncryptionEvent eventType = 164
	zippedQueryEvent     eventType = 165
	zippedWriteV1Event   eventType = 166
	zippedUpdateV1Event  eventType = 167
	zippedDeleteV1Event  eventType = 168
	zippedWriteEvent     eventType = 169
	zippedUpdateEvent    eventType = 170
	zippedDeleteEvent    eventType = 171
)

const (
	headerSize   = 19
	checksumSize = 4
	// firstOffset is where a file's first event starts.
	firstOffset = 4

	flagArtificial = 0x20
	flagIgnorable  = 0x80
)

// An event's body has neither header nor checksum, and is valid until the next event is read.
type event struct {
	kind     eventType
	flags    uint16
	seconds  uint32
	serverID uint32
	size     uint32
	// end is the low half of the offset after the event, or 0 if the server does not say.
	end  uint32
	body []byte
}

// parseHeader reads the first headerSize bytes of b.
func parseHeader(b []byte) event {
	return event{
		seconds: le.Uint32(b), kind: eventType(b[4]), serverID: le.Uint32(b[5:]),
		size: le.Uint32(b[9:]), end: le.Uint32(b[13:]), flags: le.Uint16(b[17:]),
	}
}

// A cursor takes a body apart. Past the end it gives zeros, so one check of err covers all reads.
type cursor struct {
	rest []byte
	err  error
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.rest, c.err = nil, errMalformed
		return nil
	}
	b := c.rest[:n]
	c.rest = c.rest[n:]
	return b
}

// fixed reads a little-endian number of size bytes.
func (c *cursor) fixed(size uint64) (n uint64) {
	for i, b := range c.take(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// packed reads the client protocol's length-encoded number.
func (c *cursor) packed() uint64 {
	switch first := c.fixed(1); first {
	case 252:
		return c.fixed(2)
	case 253:
		return c.fixed(3)
	case 254:
		return c.fixed(8)
	default:
		return first
	}
}

// short reads a string that follows its one-byte length.
func (c *cursor) short() []byte { return c.take(c.fixed(1)) }

// skipTerminated passes a string that ends in NUL.
func (c *cursor) skipTerminated() { c.take(uint64(bytes.IndexByte(c.rest, 0) + 1)) }
