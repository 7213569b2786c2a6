package binlog

import (
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"pgregory.net/rapid"
)

func TestIntervalsAgreeWithTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ours, theirs := &intervals{}, mysql.NewMysqlGTIDSet()
		for range rapid.IntRange(1, 40).Draw(t, "count") {
			g := gtid{
				uuid:   [16]byte{rapid.SampledFrom([]byte{0, 7, 0xf0}).Draw(t, "uuid")},
				tag:    rapid.SampledFrom([]string{"", "", "a", "b_1"}).Draw(t, "tag"),
				number: rapid.Uint64Range(1, 12).Draw(t, "number"),
			}
			ours.add(&g)
			theirs.AddGTIDWithTag(g.uuid, mysql.NewTag(g.tag), int64(g.number))
			if ours.String() != theirs.String() {
				t.Fatalf("got %s, want %s", ours, &theirs)
			}
		}
		if again := newIntervals(&theirs); again.String() != ours.String() {
			t.Fatalf("got %s, want %s", again, ours)
		}
	})
}

func TestDomains(t *testing.T) {
	h, err := parseDomains("0-1-5,7-2-9")
	must(t, err)
	h.add(&gtid{domain: 7, server: 3, number: 10})
	h.add(&gtid{domain: 2, server: 1, number: 1})
	if got := h.String(); got != "0-1-5,7-3-10,2-1-1" {
		t.Errorf("got %s", got)
	}
	if _, err := parseDomains("uuid:1-5"); err == nil {
		t.Error("a MySQL set was accepted")
	}
}
