package load

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/plumline/plumline/internal/change"
)

// An increment makes runs overlap without loading a row twice. The watermark trails the highest
// value, so that a run meets again the rows that share that value, were committed late, or have
// none. Beside the watermark it keeps a digest of each row from there on, and leaves those rows out.
type increment struct {
	last, next string
	// identity holds the places of the columns that make a row the same row.
	identity []int
	// repeatable says that loading a row twice does no harm.
	repeatable bool

	mu sync.Mutex
	// seen is sorted. Equal rows have a digest each, and met says which of them this run has come across.
	seen   []digest
	met    []bool
	recent []digest

	fields  []change.Field
	scratch []byte
}

type digest [12]byte

func compareDigests(a, b digest) int { return bytes.Compare(a[:], b[:]) }

// maxDigests bounds a mark to 16 MiB.
const maxDigests = 1 << 20

func (f *feed) markKey() string { return "watermark of " + f.Identity }

// newIncrement goes on from a stored mark, which is empty at first.
func newIncrement(f *feed, column string, merges bool, mark string) (*increment, error) {
	inc := &increment{identity: f.Stored, repeatable: merges}
	at, key := f.Definition.Column(column), f.Definition.Key()
	switch {
	case merges:
		// An expression may be all that shows of a change.
		inc.identity = f.Definition.All()
	case at < 0:
		return nil, fmt.Errorf("an incremental load that appends must read its column %s too; add it to the select list, or use upsert", column)
	case key != nil:
		inc.identity = append(key, at)
	default:
		inc.identity = append(slices.Clone(f.Stored), at)
	}
	cut := strings.LastIndexByte(mark, '\n')
	if cut < 0 {
		return inc, nil
	}
	digests, err := base64.StdEncoding.DecodeString(mark[cut+1:])
	if err != nil || len(digests)%len(digest{}) != 0 {
		return nil, errors.New("its watermark on the target is damaged; delete it and the table's rows, and the load starts afresh")
	}
	for b := range slices.Chunk(digests, len(digest{})) {
		inc.seen = append(inc.seen, digest(b))
	}
	inc.last, inc.met = mark[:cut], make([]bool, len(inc.seen))
	return inc, nil
}

// begin returns the parts to read. The newest comes first: a row that changes meanwhile moves
// towards it, and so is left to the next run and not read twice.
func (inc *increment) begin(ctx context.Context, from Reader) (parts []Part, err error) {
	if inc.next, err = from.Watermark(ctx, inc.last); err != nil || inc.next == inc.last {
		return []Part{{From: inc.last}}, err
	}
	return []Part{{From: inc.next}, {From: inc.last, Before: inc.next}}, nil
}

// appendNew appends the rows that no earlier run has loaded, and counts them.
func (inc *increment) appendNew(dst, rows []byte, part Part) (out []byte, count int64, err error) {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	for recent := part.Before == ""; len(rows) > 0; {
		var row change.Row
		row, inc.fields, rows = change.NextRow(rows, inc.fields)
		if recent || inc.seen != nil {
			d := inc.digest()
			switch {
			case !recent:
			case len(inc.recent) < maxDigests:
				inc.recent = append(inc.recent, d)
			case !inc.repeatable:
				return dst, count, fmt.Errorf("over %d rows are within the lookback of the highest value, or have none, which is too many to tell from new ones; "+
					"shorten lookback, choose a finer column, or use upsert", maxDigests)
			}
			if inc.meet(d) {
				continue
			}
		}
		dst, count = append(dst, row...), count+1
	}
	return dst, count, nil
}

func (inc *increment) digest() digest {
	inc.scratch = inc.scratch[:0]
	for _, at := range inc.identity {
		inc.scratch = append(inc.scratch, inc.fields[at]...)
	}
	sum := sha256.Sum256(inc.scratch)
	return digest(sum[:len(digest{})])
}

// meet uses up one stored digest that equals d, if any is left. Those that are met come first among equals.
func (inc *increment) meet(d digest) bool {
	at := sort.Search(len(inc.seen), func(i int) bool {
		order := compareDigests(inc.seen[i], d)
		return order > 0 || order == 0 && !inc.met[i]
	})
	if at == len(inc.seen) || inc.seen[at] != d {
		return false
	}
	inc.met[at] = true
	return true
}

// mark returns the watermark, and on a last line the digests.
func (inc *increment) mark() string {
	slices.SortFunc(inc.recent, compareDigests)
	text := append([]byte(inc.next), '\n')
	for _, d := range inc.recent {
		text = base64.StdEncoding.AppendEncode(text, d[:])
	}
	return string(text)
}
