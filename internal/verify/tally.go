package verify

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"os"
	"sync"
)

const buckets = 256

// A tally holds the key and hash of each row that one side gave, in any order. Rows are summed by
// buckets of keys, and only buckets whose sums disagree are ever read back. What outgrows memory
// goes to a temporary file. It is safe for concurrent adding.
type tally struct {
	blockBytes int
	buckets    [buckets]bucket

	mutex sync.Mutex
	file  *os.File
	size  int64
}

type bucket struct {
	sync.Mutex
	sum  uint64
	rows int
	// records are each a hash, a length and a key. The earlier ones are in blocks.
	records []byte
	blocks  []extent
}

type extent struct{ start, size int64 }

func (t *tally) add(key, _ row, hash uint64) error {
	b := &t.buckets[maphash.Bytes(seed, key)%buckets]
	b.Lock()
	defer b.Unlock()
	b.sum += hash
	b.rows++
	b.records = append(binary.AppendUvarint(le.AppendUint64(b.records, hash), uint64(len(key))), key...)
	if len(b.records) < t.blockBytes {
		return nil
	}
	if err := t.spill(b); err != nil {
		return fmt.Errorf("keeping row hashes: %w; point TMPDIR at a folder with room", err)
	}
	return nil
}

func (t *tally) spill(b *bucket) (err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.file == nil {
		if t.file, err = os.CreateTemp("", "plumline-verify-"); err != nil {
			return err
		}
		// Without a name, the file goes with the process.
		if err := os.Remove(t.file.Name()); err != nil {
			return err
		}
	}
	n, err := t.file.Write(b.records)
	b.blocks, b.records = append(b.blocks, extent{t.size, int64(n)}), b.records[:0]
	t.size += int64(n)
	return err
}

// reset empties the tally and keeps its memory.
func (t *tally) reset() {
	for i := range t.buckets {
		t.buckets[i] = bucket{records: t.buckets[i].records[:0]}
	}
	if t.file != nil {
		_ = t.file.Close()
	}
	t.file, t.size = nil, 0
}

func (t *tally) each(b *bucket, visit func(key []byte, hash uint64)) error {
	walk := func(records []byte) {
		for len(records) > 0 {
			size, n := binary.Uvarint(records[8:])
			end := 8 + n + int(size)
			visit(records[8+n:end], le.Uint64(records))
			records = records[end:]
		}
	}
	var block []byte
	for _, e := range b.blocks {
		block = append(block[:0], make([]byte, e.size)...)
		if _, err := t.file.ReadAt(block, e.start); err != nil {
			return fmt.Errorf("reading row hashes back: %w", err)
		}
		walk(block)
	}
	walk(b.records)
	return nil
}

// A balance is the tallies of both sides.
type balance [2]tally

func newBalance(blockBytes int) *balance {
	return &balance{{blockBytes: blockBytes}, {blockBytes: blockBytes}}
}

func (b *balance) reset() {
	b[onSource].reset()
	b[onTarget].reset()
}

// An account adds up what each side has under one key.
type account struct{ sums, rows [2]uint64 }

func (a *account) add(on side, hash uint64) {
	a.sums[on] += hash
	a.rows[on]++
}

// unequalKeys passes on each key whose rows do not agree. It holds about so many keys at once.
func (b *balance) unequalKeys(most int, agree func(account) bool, found func(key string) error) error {
	places, accounts := map[string]int{}, []account(nil)
	for i := range buckets {
		from, to := &b[onSource].buckets[i], &b[onTarget].buckets[i]
		if from.sum == to.sum && from.rows == to.rows {
			continue
		}
		parts := uint64(max(from.rows, to.rows)/most + 1)
		for part := range parts {
			clear(places)
			accounts = accounts[:0]
			for _, on := range [...]side{onSource, onTarget} {
				err := b[on].each(&b[on].buckets[i], func(key []byte, hash uint64) {
					if parts > 1 && maphash.Bytes(seed, key)/buckets%parts != part {
						return
					}
					at, known := places[string(key)]
					if !known {
						at, places[string(key)], accounts = len(accounts), len(accounts), append(accounts, account{})
					}
					accounts[at].add(on, hash)
				})
				if err != nil {
					return err
				}
			}
			for key, at := range places {
				if agree(accounts[at]) {
					continue
				}
				if err := found(key); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
