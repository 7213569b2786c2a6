package checkpoint

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"reflect"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/plumline/plumline/internal/change"
)

// format is the version of the file's layout, the JSON in it included.
const format = 1

// The file has three buckets. Tables and chunk plans have a key each, so that a save writes only
// those that changed. A value is JSON after its CRC-32, as bbolt does not check its data pages.
var (
	metaBucket, tablesBucket, chunksBucket = []byte("meta"), []byte("tables"), []byte("chunks")
	formatKey, headKey                     = []byte("format"), []byte("head")
)

type head struct {
	Record
	// Stamp differs with each save, so that a Store notices another writer.
	Stamp string `json:"stamp"`
	// The counts show entries that damage has hidden.
	TableCount int `json:"tables"`
	PlanCount  int `json:"plans"`
}

// written is the content of the file as of one stamp.
type written struct {
	stamp  string
	tables map[int64]change.TableState
	chunks map[int64][]change.Chunk
}

func read(path string) (*Record, error) {
	// A crash can leave the file empty, and bbolt cannot open that for reading only.
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil, nil
	}
	var record *Record
	err := transact(path, false, func(tx *bolt.Tx) error {
		h, err := readHead(tx)
		if h == nil {
			return err
		}
		record = &h.Record
		record.Chunks = map[int64][]change.Chunk{}
		return errors.Join(
			readEach(tx.Bucket(tablesBucket), h.TableCount, func(_ int64, t change.TableState) { record.Tables = append(record.Tables, t) }),
			readEach(tx.Bucket(chunksBucket), h.PlanCount, func(number int64, plan []change.Chunk) { record.Chunks[number] = plan }))
	})
	if err != nil {
		return nil, err
	}
	return record, nil
}

// readHead returns nil for a file to which nothing was committed.
func readHead(tx *bolt.Tx) (*head, error) {
	if first, _ := tx.Cursor().First(); first == nil {
		return nil, nil
	}
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return nil, ErrCorrupt
	}
	var version int
	if err := decode(meta.Get(formatKey), &version); err != nil {
		return nil, err
	}
	if version > format {
		return nil, fmt.Errorf("it has format %d, and this plumline reads up to %d; upgrade plumline, or delete the file", version, format)
	}
	var h head
	if err := decode(meta.Get(headKey), &h); err != nil {
		return nil, err
	}
	return &h, nil
}

func readEach[T any](b *bolt.Bucket, count int, each func(int64, T)) error {
	if b == nil {
		return ErrCorrupt
	}
	err := b.ForEach(func(key, value []byte) error {
		var item T
		if count--; count < 0 || len(key) != 8 || decode(value, &item) != nil {
			return ErrCorrupt
		}
		each(int64(binary.BigEndian.Uint64(key)), item)
		return nil
	})
	if count > 0 {
		return ErrCorrupt
	}
	return err
}

// write stores r, given what the file held after this Store's last write, and returns what it holds now.
func write(path string, r *Record, last *written) (*written, error) {
	next := &written{rand.Text(), make(map[int64]change.TableState, len(r.Tables)), map[int64][]change.Chunk{}}
	for _, t := range r.Tables {
		next.tables[t.ID] = t
	}
	for number, plan := range r.Chunks {
		next.chunks[number] = slices.Clone(plan)
	}
	err := transact(path, true, func(tx *bolt.Tx) error {
		h, err := readHead(tx)
		if err != nil {
			return err
		}
		if h == nil || last == nil || h.Stamp != last.stamp {
			last = &written{}
			if err := reset(tx); err != nil {
				return err
			}
		}
		return errors.Join(
			put(tx.Bucket(metaBucket), headKey, head{*r, next.stamp, len(next.tables), len(next.chunks)}),
			writeChanged(tx.Bucket(tablesBucket), last.tables, next.tables),
			writeChanged(tx.Bucket(chunksBucket), last.chunks, next.chunks))
	})
	if err != nil {
		return nil, err
	}
	return next, nil
}

func reset(tx *bolt.Tx) error {
	for _, name := range [][]byte{metaBucket, tablesBucket, chunksBucket} {
		if tx.Bucket(name) != nil {
			if err := tx.DeleteBucket(name); err != nil {
				return err
			}
		}
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return put(tx.Bucket(metaBucket), formatKey, format)
}

// writeChanged is cheap for unchanged items, since DeepEqual does not follow equal pointers.
func writeChanged[T any](b *bolt.Bucket, old, items map[int64]T) error {
	key := func(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }
	for n := range old {
		if _, kept := items[n]; !kept {
			if err := b.Delete(key(n)); err != nil {
				return err
			}
		}
	}
	for n, item := range items {
		if was, ok := old[n]; !ok || !reflect.DeepEqual(was, item) {
			if err := put(b, key(n), item); err != nil {
				return err
			}
		}
	}
	return nil
}

func put(b *bolt.Bucket, key []byte, item any) error {
	text, err := json.Marshal(item)
	if err != nil {
		return err
	}
	return b.Put(key, append(checksum(text), text...))
}

func decode(value []byte, into any) error {
	if len(value) < crc32.Size || !bytes.Equal(value[:crc32.Size], checksum(value[crc32.Size:])) {
		return fmt.Errorf("%w (wrong checksum)", ErrCorrupt)
	}
	if err := json.Unmarshal(value[crc32.Size:], into); err != nil {
		return fmt.Errorf("%w (%w)", ErrCorrupt, err)
	}
	return nil
}

func checksum(text []byte) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(text))
}
