package verify

import (
	"bytes"
	"context"
	"hash/maphash"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	keysPerQuery = 500
	maxExamples  = 20
	// keptBytes bounds the rows that one side keeps for examples, the first row aside.
	keptBytes = 4 << 20
)

// A sighting is what one side held under a suspect's key in the latest sample.
type sighting struct {
	rows int
	// values is one of those rows. It is kept for a few suspects only.
	values row
}

// observe reads the suspects' rows on one side.
func (c *comparison) observe(ctx context.Context, on side, suspects []*suspect) error {
	places := make(map[string]int, len(suspects))
	for i, s := range suspects {
		places[s.key], s.seen[on] = i, sighting{}
		for w := range s.watches {
			s.watches[w].now[on] = 0
		}
	}
	conditions, size := c.lookups(on, suspects), keysPerQuery
	if conditions == nil {
		conditions, size = []string{""}, len(suspects)
	}
	kept := 0
	for query, condition := range conditions {
		_, err := c.read(ctx, on, condition, func(key, values row, hash uint64) error {
			// Under a collation, a query can also find the row of another query's key.
			i, ok := places[string(key)]
			if !ok || i/size != query {
				return nil
			}
			s := suspects[i]
			if s.seen[on].rows++; s.seen[on].rows == 1 && i < 5*maxExamples && kept < keptBytes {
				s.seen[on].values, kept = bytes.Clone(values), kept+len(values)
			}
			if len(c.key) == 0 {
				s.watches[0].now[on] += hash
				return nil
			}
			for w := range s.watches {
				_, rest := values.next()
				s.watches[w].now[on] += maphash.Bytes(seed, values[:len(values)-len(rest)])
				values = rest
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// lookups returns conditions that find the suspects by an index, keysPerQuery each. It is nil if
// only reading the whole table is sure to find them.
func (c *comparison) lookups(on side, suspects []*suspect) (conditions []string) {
	if len(c.key) == 0 || on == onTarget && !c.mirror.Unique() {
		return nil
	}
	for part := range slices.Chunk(suspects, keysPerQuery) {
		alternatives := make([]string, len(part))
		for i, s := range part {
			terms, rest := make([]string, len(c.key)), row(s.key)
			for k, place := range c.key {
				var v []byte
				v, rest = rest.next()
				if terms[k] = c.columns[place].literal(on, v); terms[k] == "" {
					return nil
				}
				if len(c.key) > 1 {
					terms[k] = c.columns[place].names[on] + " = " + terms[k]
				}
			}
			alternatives[i] = strings.Join(terms, " AND ")
		}
		if len(c.key) == 1 {
			conditions = append(conditions, c.columns[c.key[0]].names[on]+" IN ("+strings.Join(alternatives, ", ")+")")
		} else {
			conditions = append(conditions, strings.Join(alternatives, " OR "))
		}
	}
	return conditions
}

// illustrate adds a suspect to the report's examples, if there is room and its rows were kept.
func (c *comparison) illustrate(s *suspect) {
	from, to := s.seen[onSource], s.seen[onTarget]
	if len(c.report.Examples) >= maxExamples || from.rows > 0 && from.values == nil || to.rows > 0 && to.values == nil {
		return
	}
	d := Difference{SourceRows: from.rows, TargetRows: to.rows}
	places, key := c.key, row(s.key)
	if len(places) == 0 {
		if places, key = c.mirror.All(), from.values; key == nil {
			key = to.values
		}
	}
	for _, place := range places {
		var v []byte
		v, key = key.next()
		d.Key = append(d.Key, Value{c.columns[place].Name, c.columns[place].show(v, 0)})
	}
	if len(c.key) > 0 && from.rows == 1 && to.rows == 1 {
		for i, w := range s.watches {
			var a, b []byte
			a, from.values = from.values.next()
			b, to.values = to.values.next()
			if col, start := &c.columns[i], divergence(a, b); !w.cleared {
				d.Columns = append(d.Columns, ColumnDifference{col.Name, col.show(a, start), col.show(b, start)})
			}
		}
	}
	c.report.Examples = append(c.report.Examples, d)
}

// divergence returns from where two long values should be shown, for the difference to be in view.
func divergence(a, b []byte) int {
	const lead = 40
	same := 0
	for same < len(a) && same < len(b) && a[same] == b[same] {
		same++
	}
	start := max(0, same-lead)
	for start > 0 && !utf8.RuneStart(a[start]) && same-start < lead+utf8.UTFMax {
		start--
	}
	return start
}
