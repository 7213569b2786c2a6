package binlog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/source"
)

// A history is the GTIDs of all transactions up to a position. Every commit adds to it and prints it,
// which go-mysql's sets are too slow for.
type history interface {
	add(g *gtid)
	String() string
	// dump asks the server for all that follows, unless the server lacks a part of the history.
	dump(ctx context.Context, conn *source.Conn, replica uint32) (*dump, error)
}

func parseHistory(server *source.Server, text string) (history, error) {
	if server.MariaDB {
		return parseDomains(text)
	}
	set, err := parseSet(text)
	if err != nil {
		return nil, err
	}
	return newIntervals(set), nil
}

func parseSet(text string) (*mysql.MysqlGTIDSet, error) {
	set := mysql.NewMysqlGTIDSet()
	if err := set.Update(strings.TrimSpace(text)); err != nil {
		return nil, fmt.Errorf("%q is not a set of MySQL GTIDs", text)
	}
	return &set, nil
}

// intervals is MySQL's history.
type intervals struct {
	origins []origin // in the order in which the server prints them
	text    []byte
}

type origin struct {
	uuid    [16]byte
	tag     string
	name    string // the UUID as text
	numbers mysql.IntervalSlice
	text    []byte // of numbers, or empty if out of date
}

func newIntervals(set *mysql.MysqlGTIDSet) *intervals {
	h := &intervals{}
	h.merge(set)
	return h
}

func (h *intervals) merge(set *mysql.MysqlGTIDSet) {
	for uuid, tags := range *set {
		for tag, numbers := range tags {
			o := h.origin(uuid, tag.String())
			o.numbers, o.text = append(o.numbers, numbers...).Normalize(), nil
		}
	}
}

func (h *intervals) origin(uuid [16]byte, tag string) *origin {
	for i := range h.origins {
		if o := &h.origins[i]; o.uuid == uuid && o.tag == tag {
			return o
		}
	}
	u := uuid // keeps the argument off the heap
	fresh := origin{uuid: u, tag: tag, name: fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])}
	i, _ := slices.BinarySearchFunc(h.origins, fresh.name+tag, func(o origin, key string) int { return strings.Compare(o.name+o.tag, key) })
	h.origins = slices.Insert(h.origins, i, fresh)
	return &h.origins[i]
}

func (h *intervals) add(g *gtid) {
	o, n := h.origin(g.uuid, g.tag), int64(g.number)
	if last := len(o.numbers) - 1; last >= 0 && o.numbers[last].Stop == n {
		o.numbers[last].Stop++
	} else {
		o.numbers = append(o.numbers, mysql.Interval{Start: n, Stop: n + 1}).Normalize()
	}
	o.text = o.text[:0]
}

func (h *intervals) String() string {
	h.text = h.text[:0]
	for i := range h.origins {
		o := &h.origins[i]
		if i == 0 {
			h.text = append(h.text, o.name...)
		} else if h.origins[i-1].uuid != o.uuid {
			h.text = append(append(h.text, ','), o.name...)
		}
		if len(o.text) == 0 {
			o.print()
		}
		h.text = append(h.text, o.text...)
	}
	return string(h.text)
}

func (o *origin) print() {
	if o.tag != "" {
		o.text = append(append(o.text, ':'), o.tag...)
	}
	for _, span := range o.numbers {
		o.text = strconv.AppendInt(append(o.text, ':'), span.Start, 10)
		if span.Stop > span.Start+1 {
			o.text = strconv.AppendInt(append(o.text, '-'), span.Stop-1, 10)
		}
	}
}

func (h *intervals) dump(ctx context.Context, conn *source.Conn, replica uint32) (*dump, error) {
	applied, err := parseSet(h.String())
	if err != nil {
		return nil, err
	}
	known, err := readGTIDs(ctx, conn)
	if err != nil {
		return nil, err
	}
	if !known.assigned.Contain(applied) {
		return nil, lacksError(conn.Server(), applied.String(), known.executed.String())
	}
	row, err := queryRow(ctx, conn, "SELECT @@global.gtid_purged")
	if err != nil {
		return nil, err
	}
	if purged, err := parseSet(row[0]); err == nil && !applied.Contain(purged) {
		return nil, fmt.Errorf("%w: %s has purged the transactions %q, and only %q were read", ErrPurged, conn.Server().Endpoint, purged, applied)
	}
	set := applied.Encode()
	command := le.AppendUint32(le.AppendUint16([]byte{mysql.COM_BINLOG_DUMP_GTID}, 0), replica)
	command = le.AppendUint64(le.AppendUint32(command, 0), firstOffset) // no file name
	command = append(le.AppendUint32(command, uint32(len(set))), set...)
	return startDump(ctx, conn.Server(), "", command, seekSilence)
}

func lacksError(server *source.Server, applied, has string) error {
	return fmt.Errorf("%w: %s lacks transactions that were applied already: it has %q, not all of %q",
		ErrDiverged, server.Endpoint, has, applied)
}

// domains is MariaDB's history: the last GTID of each domain.
type domains struct {
	last []gtid
	text []byte
}

func parseDomains(text string) (*domains, error) {
	h := &domains{}
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		var g gtid
		if _, err := fmt.Sscanf(part, "%d-%d-%d", &g.domain, &g.server, &g.number); err != nil {
			return nil, fmt.Errorf("%q is not a list of MariaDB GTIDs", text)
		}
		h.last = append(h.last, g)
	}
	return h, nil
}

func (h *domains) add(g *gtid) {
	for i := range h.last {
		if h.last[i].domain == g.domain {
			h.last[i] = *g
			return
		}
	}
	h.last = append(h.last, *g)
}

func (h *domains) String() string {
	h.text = h.text[:0]
	for i := range h.last {
		g := &h.last[i]
		if i > 0 {
			h.text = append(h.text, ',')
		}
		h.text = append(strconv.AppendUint(h.text, uint64(g.domain), 10), '-')
		h.text = append(strconv.AppendUint(h.text, uint64(g.server), 10), '-')
		h.text = strconv.AppendUint(h.text, g.number, 10)
	}
	return string(h.text)
}

func (h *domains) dump(ctx context.Context, conn *source.Conn, replica uint32) (*dump, error) {
	// The state has the last GTID of each server in each domain. The server's own check would pass
	// over a domain that it has never heard of.
	row, err := queryRow(ctx, conn, "SELECT @@gtid_binlog_state")
	if err != nil {
		return nil, err
	}
	state, err := parseDomains(row[0])
	if err != nil {
		return nil, err
	}
	for _, g := range h.last {
		if !slices.ContainsFunc(state.last, func(s gtid) bool { return s.domain == g.domain && s.server == g.server && s.number >= g.number }) {
			return nil, lacksError(conn.Server(), h.String(), row[0])
		}
	}
	command := le.AppendUint32([]byte{mysql.COM_BINLOG_DUMP}, firstOffset)
	command = le.AppendUint32(le.AppendUint16(command, dumpFlags(conn.Server(), replica)), replica)
	return startDump(ctx, conn.Server(), ", @slave_gtid_strict_mode = 1, @slave_connect_state = '"+h.String()+"'", command, seekSilence)
}
