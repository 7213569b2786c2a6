package binlog

import (
	"slices"

	"github.com/plumline/plumline/internal/change"
)

const (
	blockSize = 512 << 10
	chunkSize = 256 << 10
)

// An output gathers events into blocks.
type output struct {
	put    func([]change.Event) error
	events []change.Event
	size   int
	// free is empty, and its capacity is memory that no event refers to yet.
	free []byte
}

// room returns an empty slice to append rows to, which likely holds size bytes.
func (o *output) room(size int) []byte {
	if size > chunkSize/4 {
		return make([]byte, 0, size)
	}
	if cap(o.free) < size {
		o.free = make([]byte, 0, chunkSize)
	}
	return o.free
}

// keep takes what was appended to a room out of further use.
func (o *output) keep(rows []byte) []byte {
	if cap(o.free) > 0 && &rows[0] == &o.free[:1][0] {
		o.free = rows[len(rows):]
	}
	return slices.Clip(rows)
}

func (o *output) add(e *change.Event) {
	o.events = append(o.events, *e)
	o.size += change.EventOverhead + len(e.Rows) + len(e.Position.GTID)
}

func (o *output) flushIfFull() error {
	if o.size < blockSize {
		return nil
	}
	return o.flush()
}

func (o *output) flush() error {
	if len(o.events) == 0 {
		return nil
	}
	block := slices.Clone(o.events)
	clear(o.events)
	o.events, o.size = o.events[:0], 0
	return o.put(block)
}
