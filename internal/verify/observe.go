package verify

import (
	"bytes"
	"context"
	"hash/maphash"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plumline/plumline/internal/schema"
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
	// filtered says that the source has rows which the filter keeps out.
	filtered bool
}

// observe reads the suspects' rows on one side.
func (c *comparison) observe(ctx context.Context, on side, suspects []*suspect) error {
	for _, s := range suspects {
		s.seen[on], s.account.sums[on], s.account.rows[on] = sighting{}, 0, 0
		for w := range s.watches {
			s.watches[w].now[on] = 0
		}
	}
	if on == onSource && c.locator != nil {
		var err error
		if suspects, err = c.locate(ctx, suspects); err != nil || len(suspects) == 0 {
			return err
		}
	}
	kept := 0
	return c.find(ctx, request{side: on}, suspects, func(i int, values row, hash uint64) {
		s := suspects[i]
		if s.account.add(on, hash); values == nil {
			s.seen[on].filtered = true
			return
		}
		if s.seen[on].rows++; s.seen[on].rows == 1 && i < 5*maxExamples && kept < keptBytes {
			s.seen[on].values, kept = bytes.Clone(values), kept+len(values)
		}
		if len(c.key) == 0 {
			s.watches[0].now[on] += hash
			return
		}
		for w := range s.watches {
			_, rest := values.next()
			s.watches[w].now[on] += maphash.Bytes(seed, values[:len(values)-len(rest)])
			values = rest
		}
	})
}

// find visits the suspects' rows, each with the place of its suspect.
func (c *comparison) find(ctx context.Context, r request, suspects []*suspect, visit func(suspect int, values row, hash uint64)) error {
	r.only = make(map[string]int, len(suspects))
	for i, s := range suspects {
		r.only[s.key] = i
	}
	conditions, size := c.lookups(r.side, suspects), keysPerQuery
	if conditions == nil {
		conditions, size = []string{""}, len(suspects)
	}
	for query, condition := range conditions {
		r.condition, r.visit = condition, func(key, values row, hash uint64) error {
			// Under a collation, a query can also find the row of another query's key.
			if i := r.only[string(key)]; i/size == query {
				visit(i, values, hash)
			}
			return nil
		}
		if _, err := c.read(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// lookups returns conditions that find the suspects by an index, keysPerQuery each. It is nil if
// only reading the whole table is sure to find them.
func (c *comparison) lookups(on side, suspects []*suspect) (conditions []string) {
	if len(c.key) == 0 || on == onTarget && !c.indexed() {
		return nil
	}
	for part := range slices.Chunk(suspects, keysPerQuery) {
		alternatives := make([]string, len(part))
		for i, s := range part {
			terms, rest := make([]string, len(c.key)), row(s.key)
			if on == onSource && s.plain != nil {
				rest = s.plain
			}
			for k := range c.key {
				var v []byte
				v, rest = rest.next()
				if terms[k] = c.keyFor(on, k).literal(on, v); terms[k] == "" {
					return nil
				}
				if len(c.key) > 1 {
					terms[k] = c.keyFor(on, k).names[on] + " = " + terms[k]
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

// illustrate adds suspects to the report's examples, as far as there is room and their rows were kept.
func (c *comparison) illustrate(ctx context.Context, suspects []*suspect) error {
	var missing []*suspect
	var places []int
	for _, s := range suspects {
		from, to := s.seen[onSource], s.seen[onTarget]
		if len(c.report.Examples) >= maxExamples || from.rows > 0 && from.values == nil || to.rows > 0 && to.values == nil {
			continue
		}
		if to.rows == 0 {
			missing, places = append(missing, s), append(places, len(c.report.Examples))
		}
		c.report.Examples = append(c.report.Examples, c.example(s))
	}
	if missing == nil || c.mirror.Shaping.OnDelete != schema.Mark {
		return nil
	}
	return c.find(ctx, request{side: onTarget, marked: true}, missing, func(i int, _ row, _ uint64) { c.report.Examples[places[i]].Marked = true })
}

func (c *comparison) example(s *suspect) Difference {
	from, to := s.seen[onSource], s.seen[onTarget]
	d := Difference{SourceRows: from.rows, TargetRows: to.rows, Filtered: from.filtered}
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
	if from.rows == 1 && to.rows == 1 {
		for i := range c.columns {
			var a, b []byte
			a, from.values = from.values.next()
			b, to.values = to.values.next()
			if col, start := &c.columns[i], divergence(a, b); len(c.key) == 0 && !bytes.Equal(a, b) || len(c.key) > 0 && !s.watches[i].cleared {
				d.Columns = append(d.Columns, ColumnDifference{col.Name, col.show(a, start), col.show(b, start)})
			}
		}
	}
	return d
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
