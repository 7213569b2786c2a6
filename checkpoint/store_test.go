package checkpoint

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

func sample(tables int) *Record {
	r := &Record{Pipeline: "a/b", Source: "s", Target: "t", SavedAt: time.Unix(1e9, 0).UTC()}
	r.Instance, r.Position = "i", change.Position{File: "binlog.000001", Offset: 4}
	r.Chunks = map[int64][]change.Chunk{7: {{Order: []int{1}, To: []string{"5"}}}}
	for id := range int64(tables) {
		name := schema.Name{Database: "shop", Table: fmt.Sprint("t", id)}
		definition := &schema.Table{Name: name, Columns: slices.Repeat([]schema.Column{{Name: "c", Kind: schema.Int}}, 10)}
		r.Tables = append(r.Tables, change.TableState{ID: id, Name: name, Definition: definition, Phase: change.Live})
	}
	return r
}

func save(t testing.TB, s *Store, r *Record) {
	t.Helper()
	if err := s.Save(r); err != nil {
		t.Fatal(err)
	}
}

func requireHolds(t *testing.T, dir string, want *Record) {
	t.Helper()
	if got, err := List(dir); err != nil || len(got) != 1 || !reflect.DeepEqual(got[0], want) {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestASaveReplacesTheRecord(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	s, r := New(dir, "a/b", "t"), sample(3)
	if got, err := s.Load(); got != nil || err != nil {
		t.Fatalf("before any save: %v, %v", got, err)
	}
	save(t, s, r)
	requireHolds(t, dir, r)

	r.Tables = r.Tables[1:]
	r.Tables[0].Phase, r.Chunks[7][0] = change.Stale, change.Chunk{Order: []int{2}}
	save(t, s, r)
	requireHolds(t, dir, r)

	save(t, New(dir, "a/b", "t"), sample(9))
	clear(r.Chunks)
	save(t, s, r)
	requireHolds(t, dir, r)

	if got, err := New(dir, "a/b", "other").Load(); got != nil || err != nil {
		t.Errorf("another target: %v, %v", got, err)
	}
	if info, _ := os.Stat(dir); info.Mode().Perm() != 0o700 {
		t.Errorf("mode %v", info.Mode())
	}
}

func TestALaterFormatIsRefusedAndKept(t *testing.T) {
	s := New(t.TempDir(), "p", "t")
	save(t, s, sample(1))
	if err := transact(s.path, true, func(tx *bolt.Tx) error { return put(tx.Bucket(metaBucket), formatKey, format+1) }); err != nil {
		t.Fatal(err)
	}
	_, loadErr := s.Load()
	for _, err := range []error{loadErr, s.Save(sample(1))} {
		if err == nil || errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("got %v", err)
		}
	}
}

func TestDamageGivesTheTrueRecordOrAFreshStart(t *testing.T) {
	dir := t.TempDir()
	s, r := New(dir, "a/b", "t"), sample(40)
	save(t, s, r)
	sound, err := os.ReadFile(s.path)
	if err != nil {
		t.Fatal(err)
	}
	dice, noticed := rand.New(rand.NewPCG(1, 1)), 0
	for round := range 150 {
		damaged, page := slices.Clone(sound), 4096*dice.IntN(len(sound)/4096)
		switch round % 3 {
		case 0:
			damaged = damaged[:page+dice.IntN(2)*100]
		case 1:
			clear(damaged[page:][:4096])
		case 2:
			damaged[page+dice.IntN(4096)] ^= 1 << dice.IntN(8)
		}
		_ = os.Remove(s.path)
		if err := os.WriteFile(s.path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := s.Load()
		if errors.Is(err, ErrCorrupt) {
			noticed++
			save(t, s, r)
			requireHolds(t, dir, r)
		} else if err != nil || got != nil && !reflect.DeepEqual(got, r) {
			t.Fatalf("round %d: %+v, %v", round, got, err)
		}
	}
	if noticed == 0 {
		t.Error("no damage was noticed")
	}
}

func BenchmarkSaveWith5000Tables(b *testing.B) {
	s, r := New(b.TempDir(), "p", "t"), sample(5000)
	save(b, s, r)
	for b.Loop() {
		r.Tables[0].Copies++
		save(b, s, r)
	}
}
