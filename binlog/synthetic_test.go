package binlog

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// A tape plays packets in place of a server.
type tape struct {
	packets [][]byte
	played  int
	offset  uint64
	// zeroOffsets leaves out the offsets, as MariaDB 11.4 does.
	zeroOffsets bool
}

func (p *tape) ReadPacket(time.Duration) ([]byte, error) {
	if p.played == len(p.packets) {
		return nil, io.EOF
	}
	p.played++
	return p.packets[p.played-1], nil
}

// Buffered stands for a socket that delivers some thousand events at a time.
func (p *tape) Buffered() bool { return p.played < len(p.packets) && p.played%2000 != 0 }

func (p *tape) Close() {}

func rawEvent(kind eventType, flags uint16, end uint32, body []byte, trailer int) []byte {
	b := append(le.AppendUint32(nil, 1_700_000_000), byte(kind))
	b = le.AppendUint32(le.AppendUint32(b, 1), uint32(headerSize+len(body)+trailer))
	return append(le.AppendUint16(le.AppendUint32(b, end), flags), body...)
}

func (p *tape) addFlagged(kind eventType, flags uint16, body []byte) {
	p.offset += uint64(headerSize + len(body) + checksumSize)
	end := uint32(p.offset)
	if p.zeroOffsets {
		end = 0
	}
	raw := rawEvent(kind, flags, end, body, checksumSize)
	p.packets = append(p.packets, le.AppendUint32(append([]byte{0}, raw...), crc32.ChecksumIEEE(raw)))
}

func (p *tape) add(kind eventType, body []byte) { p.addFlagged(kind, 0, body) }

func gtidBody(number uint64) []byte {
	return le.AppendUint64(append([]byte{0}, bytes.Repeat([]byte{0x11}, 16)...), number)
}

func queryBody(sql string) []byte {
	return append([]byte{8: 2, 13: 'd', 14: 'b', 15: 0}, sql...)
}

var sbtest = &schema.Table{
	Name: schema.Name{Database: "db", Table: "t"}, Engine: "innodb",
	Indexes: []schema.Index{{Name: schema.PrimaryIndex, Columns: []string{"id"}, Unique: true}},
	Columns: []schema.Column{
		{Name: "id", Kind: schema.Int}, {Name: "k", Kind: schema.Int},
		{Name: "c", Kind: schema.Char, Length: 120, Charset: "utf8mb4"}, {Name: "pad", Kind: schema.Char, Length: 60, Charset: "utf8mb4"},
	},
}

const sbtestMap = "\x01\x00\x00\x00\x00\x00\x01\x00\x02db\x00\x01t\x00\x04\x03\x03\xfe\xfe\x04\xee\xe0\xfe\xf0\x00"

func rowsBody(kind eventType, id uint32, c, pad string) []byte {
	image := le.AppendUint16(le.AppendUint32(le.AppendUint32([]byte{0}, id), 7), uint16(len(c)))
	image = append(append(append(image, c...), byte(len(pad))), pad...)
	head := []byte("\x01\x00\x00\x00\x00\x00\x01\x00\x02\x00\x04\xff")
	if kind == updateRowsEvent {
		return slices.Concat(head, []byte{0xff}, image, image)
	}
	return append(head, image...)
}

// addTransaction writes one row for each kind of event.
func (p *tape) addTransaction(number uint64, c, pad string, kinds ...eventType) {
	p.add(gtidEvent, gtidBody(number))
	p.add(queryEvent, queryBody("BEGIN"))
	for _, kind := range kinds {
		p.add(tableMapEvent, []byte(sbtestMap))
		p.add(kind, rowsBody(kind, uint32(number), c, pad))
	}
	p.add(xidEvent, make([]byte, 8))
}

// play runs a stream that starts at an offset over the tape, to its end.
func (p *tape) play(t testing.TB, offset uint64, put func([]change.Event)) error {
	all := func(schema.Name) bool { return true }
	r := newReader(&Options{
		Server: &source.Server{GTID: true}, SpoolDir: t.TempDir(), Tracked: all, Wanted: all,
		Tables: map[schema.Name]*schema.Table{sbtest.Name: sbtest},
	}, &facts{})
	p.played, r.history = 0, &intervals{}
	r.dump = &dump{link: p, place: place{"log.000001", offset}, fileOrder: source.OrderOf("log.000001", 0), checksums: true}
	s := newStream(r)
	defer s.Close()
	s.turn <- struct{}{}
	r.start(context.Background(), func(events []change.Event) error { put(events); return nil })
	defer r.stop()
	r.facts.ToUTC = func(string, string) (string, error) { return "", nil }
	r.facts.Lookup = func(schema.Name) (*schema.Table, error) { return nil, nil }
	if err := s.follow(context.Background()); err != io.EOF { //nolint:errorlint // a wrapped one is not the tape's
		return err
	}
	return nil
}

// expect plays the tape, compares its transactions, and returns the last position.
func (p *tape) expect(t *testing.T, offset uint64, want ...string) change.Position {
	t.Helper()
	var events []change.Event
	must(t, p.play(t, offset, func(block []change.Event) { events = append(events, block...) }))
	if got := slices.DeleteFunc(show(events), func(s string) bool { return s == "" }); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	return events[len(events)-1].Position
}

func TestOffsetsBeyondFourGiB(t *testing.T) {
	const start = 1<<32 - 100
	for _, zeroOffsets := range []bool{false, true} {
		p := &tape{offset: start, zeroOffsets: zeroOffsets}
		p.addTransaction(1, "a", "b", writeRowsEvent)
		if !zeroOffsets {
			p.offset += 1000 // an event that the server leaves out
		}
		p.addTransaction(2, "c", "d", deleteRowsEvent)
		p.packets = append(p.packets, p.heartbeat())
		if got := p.expect(t, start, "+t(1,7,a,b)", "-t(2,_,_,_)"); got.Offset != p.offset || got.GTID != "11111111-1111-1111-1111-111111111111:1-2" {
			t.Errorf("ended at %+v, not %d", got, p.offset)
		}
	}
}

func (p *tape) heartbeat() []byte {
	raw := rawEvent(heartbeatEvent, 0, uint32(p.offset), []byte("log.000001"), checksumSize)
	return le.AppendUint32(append([]byte{0}, raw...), crc32.ChecksumIEEE(raw))
}

func TestUnknownEvents(t *testing.T) {
	p := &tape{}
	p.addFlagged(99, flagIgnorable, []byte("x"))
	p.addTransaction(1, "a", "b", writeRowsEvent)
	p.expect(t, 0, "+t(1,7,a,b)")
	p.add(99, nil)
	if err := p.play(t, 0, func([]change.Event) {}); err == nil || !strings.Contains(err.Error(), "type 99") || source.Transient(err) {
		t.Errorf("got %v", err)
	}
}

func TestWrongChecksum(t *testing.T) {
	p := &tape{}
	p.addTransaction(1, "a", "b", writeRowsEvent)
	p.packets[3][len(p.packets[3])-5]++
	if err := p.play(t, 0, func([]change.Event) {}); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v", err)
	}
}

func TestIncident(t *testing.T) {
	p := &tape{}
	p.add(incidentEvent, []byte{1, 0, 0})
	p.add(gtidEvent, gtidBody(1))
	p.add(incidentEvent, []byte{1, 0, 0})
	p.addTransaction(2, "a", "b", writeRowsEvent)
	p.expect(t, 0, "Recopy:t", "Recopy:t", "+t(2,7,a,b)")
}

func TestTransactionsThatDoNotCommit(t *testing.T) {
	p := &tape{}
	p.addTransaction(1, "rolled", "back", writeRowsEvent)
	p.packets = p.packets[:len(p.packets)-1]
	p.add(queryEvent, queryBody("ROLLBACK"))
	p.addTransaction(2, "cut", "short", writeRowsEvent)
	p.packets = p.packets[:len(p.packets)-1]
	p.add(formatEvent, []byte{1})
	p.addTransaction(3, "a", "b", writeRowsEvent)
	p.addTransaction(4, "still", "open", writeRowsEvent)
	p.packets = p.packets[:len(p.packets)-1]
	if got := p.expect(t, 0, "+t(3,7,a,b)"); !strings.HasSuffix(got.GTID, "1111:1:3") {
		t.Errorf("ended at %+v", got)
	}
}

func TestTruncatedPayload(t *testing.T) {
	body := payloadBody(t)
	for cut := 5; cut < len(body); cut++ {
		a := newAssembler("", nil)
		if done, err := a.add(&event{kind: payloadEvent, body: body[:cut]}); done != nil || !errors.Is(err, errMalformed) {
			t.Errorf("%d of %d bytes gave %v", cut, len(body), err)
		}
		a.close()
	}
}

func payloadBody(t testing.TB) []byte {
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	return encoder.EncodeAll(slices.Concat(
		rawEvent(queryEvent, 0, 0, queryBody("BEGIN"), 0), rawEvent(tableMapEvent, 0, 0, []byte(sbtestMap), 0),
		rawEvent(writeRowsEvent, 0, 0, rowsBody(writeRowsEvent, 1, "a", "b"), 0), rawEvent(xidEvent, 0, 0, make([]byte, 8), 0),
	), []byte{2, 1, 0, 0})
}

// FuzzEvent puts one event between transactions and within one. It may give an error, but no panic.
func FuzzEvent(f *testing.F) {
	zipped := bytes.NewBuffer(queryBody("\x81\x0a"))
	w := zlib.NewWriter(zipped)
	_, _ = w.Write([]byte("TRUNCATE t"))
	must(f, w.Close())
	for kind, body := range map[eventType][]byte{
		gtidEvent: gtidBody(1), domainGTIDEvent: make([]byte, 19), taggedGTIDEvent: {2, 40, 0, 0, 0, 4, 8, 6, 2, 'a', 12, 3, 0, 0},
		previousGTIDsEvent: make([]byte, 8), rotateEvent: []byte("\x04\x00\x00\x00\x00\x00\x00\x00log.000002"),
		queryEvent: queryBody("ALTER TABLE t ADD n INT"), zippedQueryEvent: zipped.Bytes(), payloadEvent: payloadBody(f),
		tableMapEvent: []byte(sbtestMap), updateRowsEvent: rowsBody(updateRowsEvent, 1, "a", "b"), prepareEvent: make([]byte, 13),
	} {
		f.Add(byte(kind), body)
	}
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		if bytes.Contains(body, []byte("XA COMMIT")) {
			t.Skip("it would ask the server")
		}
		alone, within := &tape{}, &tape{}
		alone.add(eventType(kind), body)
		alone.addTransaction(1, "a", "b", writeRowsEvent)
		within.add(queryEvent, queryBody("BEGIN"))
		within.add(tableMapEvent, []byte(sbtestMap))
		within.add(eventType(kind), body)
		within.add(writeRowsEvent, rowsBody(writeRowsEvent, 1, "a", "b"))
		within.add(xidEvent, nil)
		for _, p := range []*tape{alone, within} {
			_ = p.play(t, 0, func(events []change.Event) { show(events) })
		}
	})
}

// sysbenchTape has transactions like those of oltp_write_only.
func sysbenchTape(transactions int) *tape {
	p := &tape{}
	for i := range transactions {
		p.addTransaction(uint64(i+1), strings.Repeat("7", 119), strings.Repeat("3", 59), updateRowsEvent, updateRowsEvent, deleteRowsEvent, writeRowsEvent)
	}
	return p
}

func TestNoAllocationPerRow(t *testing.T) {
	const transactions = 5000
	p := sysbenchTape(transactions)
	// Each commit has its GTID text.
	if n := testing.AllocsPerRun(1, func() { must(t, p.play(t, 0, func([]change.Event) {})) }); n > 1.1*transactions {
		t.Errorf("%v allocations for %d transactions", n, transactions)
	}
}

func BenchmarkSysbench(b *testing.B) {
	const transactions = 20000
	p := sysbenchTape(transactions)
	b.SetBytes(int64(p.offset))
	b.ReportAllocs()
	for b.Loop() {
		must(b, p.play(b, 0, func([]change.Event) {}))
	}
	b.ReportMetric(float64(b.N*transactions)/b.Elapsed().Seconds(), "transactions/s")
}
