package apply

import (
	"bytes"
	"hash/maphash"
	"unsafe"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/target"
)

// A reducer keeps the net effect of one table's changes: the last image per key or, without a key,
// how many more copies of each row there are. It refers to the rows that it is given.
type reducer struct {
	slab
	key     []int
	entries []entry
	// slots is an open-addressed index of entries, counted from 1. A Go map would allocate a
	// string for each key.
	slots   []int32
	earlier []change.Field
	// held counts the bytes of the rows that were put.
	held int64
}

type entry struct {
	key []byte
	// row is nil after a delete.
	row change.Row
	// base is the key of the stored row that has what a partial row lacks.
	base []byte
	// stored says that the table may have a row with this key.
	stored bool
	// staged says that the row has moved from memory to a stage.
	staged bool
	copies int32
}

const entrySize = int64(unsafe.Sizeof(entry{})) + 16

var seed = maphash.MakeSeed()

func (r *reducer) size() int64 { return r.held + r.used + int64(cap(r.entries))*entrySize }

func (r *reducer) reset() { *r = reducer{key: r.key, earlier: r.earlier[:0]} }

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
		r.count(c.old, -1)
		r.count(c.new, 1)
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
			return nil
		}
		e.row, e.base = nil, nil
	}
	if row == nil {
		return nil
	}
	e, fresh := r.find(r.tuple(c.is, r.key))
	if e.row != nil && !loose {
		return target.ErrDuplicate
	}
	e.row, e.base, e.stored = row, base, e.stored || fresh && loose
	return nil
}

// remove returns the entry of a row that exists.
func (r *reducer) remove(key []byte) *entry {
	e, fresh := r.find(key)
	e.stored = e.stored || fresh
	return e
}

func (r *reducer) count(row change.Row, n int32) {
	if row != nil {
		e, _ := r.find(row[2:])
		e.row, e.copies = row, e.copies+n
	}
}
