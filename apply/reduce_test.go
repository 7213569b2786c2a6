package apply

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/target"
)

// A testRow is a key and two values. In an image, "" is a column that is left out.
type testRow [3]string

func (r testRow) image() []byte {
	row := change.AppendCount(nil, len(r))
	for _, v := range r {
		if v == "" {
			row = change.AppendMarker(row, change.Absent)
		} else {
			row = change.AppendValue(row, []byte(v))
		}
	}
	return row
}

func keyOf(tuple []byte) string { return string(change.Field(tuple).Value()) }

// merged returns what a merge of the reducer's entries makes of a table.
func merged(t *testing.T, r *reducer, before map[string]testRow) map[string]testRow {
	after := maps.Clone(before)
	for _, e := range r.entries {
		if e.stored {
			delete(after, keyOf(e.key))
		}
	}
	for _, e := range r.entries {
		if e.row == nil {
			continue
		}
		var row testRow
		for i, f := range e.row.Fields(nil) {
			if row[i] = string(f.Value()); f.IsAbsent() {
				row[i] = before[keyOf(e.base)][i]
			}
		}
		if _, taken := after[row[0]]; taken {
			t.Fatalf("key %s would be inserted twice", row[0])
		}
		after[row[0]] = row
	}
	return after
}

func TestReducedChangesGiveTheSameTable(t *testing.T) {
	for seed := range uint64(300) {
		dice := rand.New(rand.NewPCG(seed, 0))
		key := func() string { return fmt.Sprint("k", dice.IntN(1+int(seed))) }
		value := func() string { return fmt.Sprint(dice.Int()) }
		table := map[string]testRow{}
		for range seed {
			k := key()
			table[k] = testRow{k, value(), value()}
		}
		before, r := maps.Clone(table), reducer{key: []int{0}}
		for range 200 {
			from, to := key(), key()
			old, exists := table[from]
			kind, images, row := change.Insert, []byte(nil), testRow{from, value(), value()}
			if exists {
				kind, images = change.Update, testRow{from}.image()
				if _, taken := table[to]; !taken && dice.IntN(2) == 0 {
					row[0] = to
				}
				delete(table, from)
			}
			image, partial := row, exists && dice.IntN(2) == 0
			if partial {
				column := 1 + dice.IntN(2)
				row[column], image[column] = old[column], ""
			}
			if exists && dice.IntN(4) == 0 {
				kind = change.Delete
			} else {
				table[row[0]], images = row, append(images, image.image()...)
			}
			var c rowChange
			c.next(kind, images, partial)
			if err := r.put(&c, false); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		if got := merged(t, &r, before); !maps.Equal(got, table) {
			t.Fatalf("seed %d:\n got %v\nwant %v", seed, got, table)
		}
	}
}

func TestTwoRowsNeverMergeIntoOne(t *testing.T) {
	var c rowChange
	r := reducer{key: []int{0}}
	c.next(change.Insert, testRow{"k", "a", "b"}.image(), false)
	if first, second := r.put(&c, false), r.put(&c, false); first != nil || !errors.Is(second, target.ErrDuplicate) {
		t.Errorf("two inserts of one key gave %v and %v", first, second)
	}
}

func TestReducingAllocatesNothingForEachRow(t *testing.T) {
	const count = 20_000
	var rows []byte
	for i := range count {
		row := testRow{fmt.Sprint(i), "a", "b"}
		rows = append(append(rows, row.image()...), row.image()...)
	}
	for _, key := range [][]int{nil, {0}, {0, 1}} {
		allocations := testing.AllocsPerRun(1, func() {
			var c rowChange
			r := reducer{key: key}
			for rest := rows; len(rest) > 0; {
				rest = c.next(change.Update, rest, false)
				if err := r.put(&c, false); err != nil {
					t.Fatal(err)
				}
			}
		})
		if allocations > count/100 {
			t.Errorf("key %v: %v allocations for %d rows", key, allocations, count)
		}
	}
}
