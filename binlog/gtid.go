package binlog

import "math/bits"

// A gtid names one transaction. MySQL uses uuid and tag, and MariaDB domain and server.
type gtid struct {
	uuid           [16]byte
	tag            string
	domain, server uint32
	// number is 0 if there is no GTID.
	number uint64
}

// An opening is what the event before each transaction says.
type opening struct {
	gtid gtid
	// anonymous says that the server gave the transaction no GTID.
	anonymous bool
	// micros is the time of the commit by the source's clock, or 0.
	micros int64
	// begins says that no BEGIN follows, although the transaction runs up to a commit event.
	begins bool
	// prepares says that it is the first part of an XA transaction.
	prepares bool
	// void marks the start or the rollback of an ALTER TABLE that is logged in two phases.
	void bool
}

func parseOpening(e *event) (opening, error) {
	c := cursor{rest: e.body}
	var o opening
	switch e.kind {
	case domainGTIDEvent:
		o.readDomain(&c)
		o.gtid.server = e.serverID
	case taggedGTIDEvent:
		o.readTagged(&c)
	default:
		o.readClassic(&c)
		o.anonymous = e.kind == anonymousEvent
	}
	return o, c.err
}

func (o *opening) readClassic(c *cursor) {
	const logicalClock, timestamp = 17, 7
	c.take(1)
	copy(o.gtid.uuid[:], c.take(16))
	o.gtid.number = c.fixed(8)
	if len(c.rest) >= logicalClock+timestamp {
		c.take(logicalClock)
		o.micros = int64(c.fixed(timestamp) &^ (1 << 55)) // the top bit announces a second timestamp
	}
}

// readTagged reads MySQL's serialization format: a version, a size, the last field that must be
// understood, and then numbered fields.
func (o *opening) readTagged(c *cursor) {
	const uuidField, numberField, tagField, timestampField = 1, 2, 3, 6
	for range 3 {
		c.varint()
	}
	for c.err == nil {
		switch field := c.varint(); {
		case field == uuidField:
			for i := range o.gtid.uuid {
				o.gtid.uuid[i] = byte(c.varint())
			}
		case field == numberField:
			o.gtid.number = c.varint() >> 1 // the lowest bit is the sign
		case field == tagField:
			o.gtid.tag = string(c.take(c.varint()))
		case field < timestampField:
			c.varint()
		case field == timestampField:
			o.micros = int64(c.varint())
			return
		default:
			return
		}
	}
}

// varint reads a number whose first byte has a trailing one for each further byte.
func (c *cursor) varint() uint64 {
	first := c.fixed(1)
	more := uint64(bits.TrailingZeros8(^uint8(first)))
	if more == 8 {
		return c.fixed(8)
	}
	return (first | c.fixed(more)<<8) >> (more + 1)
}

func (o *opening) readDomain(c *cursor) {
	const (
		standalone, groupCommit, preparedXA, completedXA = 1, 2, 64, 128
		startAlter, rollbackAlter                        = 2, 8
	)
	o.gtid.number, o.gtid.domain = c.fixed(8), uint32(c.fixed(4))
	flags := c.fixed(1)
	o.begins, o.prepares = flags&standalone == 0, flags&preparedXA != 0
	if flags&groupCommit != 0 {
		c.take(8)
	}
	if flags&(preparedXA|completedXA) == 0 && len(c.rest) > 0 {
		o.void = c.fixed(1)&(startAlter|rollbackAlter) != 0
	}
}
