package dbtest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"golang.org/x/sync/errgroup"
)

const (
	bucketCount = 4096
	// Memory stays small because only the rows of this many unequal buckets are ever held.
	bucketsShown = 16
	keysShown    = 8
)

var hashSeed = maphash.MakeSeed()

// visitor takes a row's key, or all of it if it has no key, and all of it. Each value is led by
// its length plus one, with zero for NULL. The side is 0 for the source and 1 for the target.
type visitor func(side int, key, row []byte)

func bucketOf(key []byte) uint64 { return maphash.Bytes(hashSeed, key) % bucketCount }

// compareRows adds up row hashes by bucket, which needs no common sort order and counts equal rows.
// Only if sums differ does it read again, to say how.
func (p *tablePair) compareRows(from *MySQLConn, to *PostgresConn) error {
	var sums [2][bucketCount]uint64
	var counts [2]int
	if err := p.scan(from, to, func(side int, key, row []byte) {
		sums[side][bucketOf(key)] += maphash.Bytes(hashSeed, row)
		counts[side]++
	}); err != nil {
		return err
	}
	unequal := map[uint64]bool{}
	for i := range uint64(bucketCount) {
		if sums[0][i] != sums[1][i] && len(unequal) < bucketsShown {
			unequal[i] = true
		}
	}
	if len(unequal) == 0 {
		return nil
	}
	rows := [2]map[string][]string{{}, {}}
	if err := p.scan(from, to, func(side int, key, row []byte) {
		if unequal[bucketOf(key)] {
			rows[side][string(key)] = append(rows[side][string(key)], string(row))
		}
	}); err != nil {
		return err
	}
	return fmt.Errorf("rows differ (%d on the source, %d on the target), such as\n  %s",
		counts[0], counts[1], strings.Join(p.describe(rows[0], rows[1]), "\n  "))
}

func (p *tablePair) scan(from *MySQLConn, to *PostgresConn, visit visitor) error {
	var g errgroup.Group
	g.Go(func() error {
		e := rowEncoder{pair: p, side: 0, visit: visit}
		var number []byte
		return from.ExecuteSelectStreaming(p.sourceQuery, new(mysql.Result), func(values []mysql.FieldValue) error {
			for i := range values {
				switch v := &values[i]; v.Type {
				case mysql.FieldValueTypeNull:
					e.add(i, nil, true, nil)
				case mysql.FieldValueTypeFloat:
					number = appendFloat(number[:0], v.AsFloat64())
					e.add(i, number, false, nil)
				case mysql.FieldValueTypeString:
					e.add(i, v.AsString(), false, p.forms[i].finishSource)
				default:
					return errors.New("the source rendered " + p.names[i] + " as neither text nor a double")
				}
			}
			e.finish()
			return nil
		}, nil)
	})
	g.Go(func() error {
		const binaryFormat = 1
		e := rowEncoder{pair: p, side: 1, visit: visit}
		result := to.PgConn().ExecParams(context.Background(), p.targetQuery, nil, nil, nil, []int16{binaryFormat})
		for result.NextRow() {
			for i, v := range result.Values() {
				e.add(i, v, v == nil, p.forms[i].finishTarget)
			}
			e.finish()
		}
		_, err := result.Close()
		return err
	})
	return g.Wait()
}

type rowEncoder struct {
	pair     *tablePair
	side     int
	visit    visitor
	key, row []byte
}

func (e *rowEncoder) add(column int, value []byte, null bool, finish func([]byte) []byte) {
	start := len(e.row)
	if null {
		e.row = append(e.row, 0)
	} else {
		if finish != nil {
			value = finish(value)
		}
		e.row = append(binary.AppendUvarint(e.row, uint64(len(value))+1), value...)
	}
	if len(e.pair.key) == 0 || slices.Contains(e.pair.key, column) {
		e.key = append(e.key, e.row[start:]...)
	}
}

func (e *rowEncoder) finish() {
	e.visit(e.side, e.key, e.row)
	e.key, e.row = e.key[:0], e.row[:0]
}

// showValues undoes the encoding, quoting each value so that it differs from NULL.
func showValues(encoded string) []string {
	var values []string
	for rest := []byte(encoded); len(rest) > 0; {
		size, n := binary.Uvarint(rest)
		if rest = rest[n:]; size == 0 {
			values = append(values, Null)
			continue
		}
		values, rest = append(values, fmt.Sprintf("%q", rest[:size-1])), rest[size-1:]
	}
	return values
}

func (p *tablePair) describe(source, target map[string][]string) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(source)), maps.Keys(target))
	slices.Sort(keys)
	var lines []string
	for _, key := range slices.Compact(keys) {
		s, t := source[key], target[key]
		label := "(" + abridge(strings.Join(showValues(key), ", "), 400) + ")"
		switch {
		case len(t) == 0:
			lines = append(lines, label+" is missing on the target")
		case len(s) == 0:
			lines = append(lines, label+" is only on the target")
		case len(s) != len(t):
			lines = append(lines, fmt.Sprintf("%s occurs %d times on the source, %d on the target", label, len(s), len(t)))
		case s[0] != t[0]:
			want, got := showValues(s[0]), showValues(t[0])
			for i, name := range p.names {
				if want[i] != got[i] {
					label += fmt.Sprintf(" %s: source %s, target %s;", name, abridge(want[i], 300), abridge(got[i], 300))
				}
			}
			lines = append(lines, strings.TrimSuffix(label, ";"))
		}
	}
	return lines[:min(len(lines), keysShown)]
}
