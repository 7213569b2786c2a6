package apply

import (
	"bytes"
	"hash/maphash"
	"unsafe"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

// A reducer keeps the net effect of one table's changes: the last image per key or, without a key,
// how many more copies of each row there are. It refers to the rows that it is given.
type reducer struct {
	slab
	key []int
	// onDelete is as in schema.Shaping.
	onDelete string
	entries  []entry
	// slots is an open-addressed index of entries, counted from 1. A Go map would allocate a
	// string for each key.
	slots   []int32
	earlier []change.Field
	// held counts the bytes of the rows that were put.
	held int64
}

type entry struct {
	key []byte
	// row is nil after a delete, unless the table keeps deleted rows.
	row change.Row
	// base is the key of the stored row that has what a partial row lacks.
	base []byte
	// stored says that the table may have a row with this key.
	stored bool
	// staged says that the row has moved from memory to a stage.
	staged bool
	// operation and at stamp the last change.
	operation operation
	copies    int32
	at        int64
}

type operation uint8

const (
	copied operation = iota
	inserted
	updated
	deleted
)

func (e *entry) stamp(c *rowChange) {
	switch e.at = c.at; {
	case c.at == 0:
		e.operation = copied
	case c.old == nil:
		e.operation = inserted
	default:
		e.operation = updated
	}
}

const entrySize = int64(unsafe.Sizeof(entry{})) + 16

var seed = maphash.MakeSeed()

func (r *reducer) size() int64 { return r.held + r.used + int64(cap(r.entries))*entrySize }

func (r *reducer) reset() { *r = reducer{key: r.key, onDelete: r.onDelete, earlier: r.earlier[:0]} }

// find returns the key's entry, which is valid until the next call, and whether it is new.
func (r *reducer) find(key []byte) (e *entry, fresh bool) {
	if 2*len(r.entries) >= len(r.slots) {
		r.slots = make([]int32, max(16, 4*len(r.slots)))
		for i := range r.entries {
			*r.slot(r.entries[i].key) = int32(i + 1)
		}
	}
	slot := r.slot(key)
	if fresh = *slot == 0; fresh {
		r.entries = append(r.entries, entry{key: key})
		*slot = int32(len(r.entries))
	}
	return &r.entries[*slot-1], fresh
}

func (r *reducer) slot(key []byte) *int32 {
	mask := uint64(len(r.slots) - 1)
	for i := maphash.Bytes(seed, key); ; i++ {
		if slot := &r.slots[i&mask]; *slot == 0 || bytes.Equal(r.entries[*slot-1].key, key) {
			return slot
		}
	}
}

// put takes in one change. With loose set, a new row may replace one that has its key.
func (r *reducer) put(c *rowChange, loose bool) error {
	r.held += int64(len(c.old) + len(c.new))
	if r.key == nil {
		r.count(c)
		return nil
	}
	row, base := c.new, []byte(nil)
	if c.old != nil {
		e := r.remove(r.tuple(c.was, r.key))
		if row != nil && c.partial {
			if base = e.key; e.row != nil {
				r.earlier = e.row.Fields(r.earlier)
				if _, err := r.overlay(c.is, r.earlier); err != nil {
					return err
				}
				row, base = r.row(c.is), e.base
			}
		}
		if row != nil && !c.differs(r.key) {
			e.row, e.base = row, base
			e.stamp(c)
			return nil
		}
		r.bury(e, c.at)
	}
	if row == nil {
		return nil
	}
	e, fresh := r.find(r.tuple(c.is, r.key))
	if loose = loose || r.onDelete != ""; e.row != nil && !loose {
		return target.ErrDuplicate
	}
	e.row, e.base, e.stored = row, base, e.stored || fresh && loose
	e.stamp(c)
	return nil
}

// remove returns the entry of a row that exists.
func (r *reducer) remove(key []byte) *entry {
	e, fresh := r.find(key)
	e.stored = e.stored || fresh
	return e
}

// bury notes that the source has deleted an entry's row.
func (r *reducer) bury(e *entry, at int64) {
	switch r.onDelete {
	case schema.Mark:
		e.operation, e.at = deleted, at
	case schema.Ignore:
	default:
		e.row, e.base = nil, nil
	}
}

// count is put for a table without a key.
func (r *reducer) count(c *rowChange) {
	add := func(key []byte, row change.Row, n int32) *entry {
		e, _ := r.find(key)
		e.row, e.copies = row, e.copies+n
		return e
	}
	if c.old != nil && (c.new != nil || r.onDelete != schema.Ignore) {
		add(c.old[2:], c.old, -1)
	}
	if c.new != nil {
		add(c.new[2:], c.new, 1).stamp(c)
	} else if c.old != nil && r.onDelete == schema.Mark {
		// A marked row counts apart from the others, under a key that no row's fields make up.
		r.scratch = append(append(r.scratch[:0], c.old[2:]...), 0)
		r.bury(add(r.keep(r.scratch), c.old, 1), c.at)
	}
}
