package change

import (
	"fmt"
	"slices"
)

// A Span is a key range that is still to be split into chunks.
type Span struct {
	From, To []string
	// Its chunks get the orders order+[0], order+[1] and so on, which all sort between its neighbours.
	order  []int
	chunks int
}

// Take removes the chunk that ends at the bound, or the whole rest if that is nil.
func (s *Span) Take(end []string) Chunk {
	if end == nil {
		end = s.To
	}
	chunk := Chunk{Order: slices.Concat(s.order, []int{s.chunks}), From: s.From, To: end}
	s.From = end
	s.chunks++
	return chunk
}

// Gaps returns the spans that the chunks leave out, for a key of so many parts.
func Gaps(done []Chunk, parts int) ([]*Span, error) {
	if len(done) == 0 {
		return []*Span{{}}, nil
	}
	done = slices.SortedFunc(slices.Values(done), func(a, b Chunk) int { return slices.Compare(a.Order, b.Order) })
	for i, chunk := range done {
		fits := func(b []string, mayBeOpen bool) bool { return len(b) == parts || len(b) == 0 && mayBeOpen }
		if !fits(chunk.From, i == 0) || !fits(chunk.To, i == len(done)-1) ||
			len(chunk.Order) == 0 || i > 0 && slices.Equal(chunk.Order, done[i-1].Order) {
			return nil, fmt.Errorf("the recorded chunk %v does not fit the others or the table's key; resync the table", chunk.Order)
		}
	}
	var spans []*Span
	first, last := done[0], done[len(done)-1]
	if len(first.From) > 0 {
		spans = append(spans, &Span{To: first.From, order: []int{first.Order[0] - 1}})
	}
	for i, next := range done[1:] {
		if previous := done[i]; !slices.Equal(previous.To, next.From) {
			spans = append(spans, &Span{From: previous.To, To: next.From, order: between(previous.Order, next.Order)})
		}
	}
	if len(last.To) > 0 {
		spans = append(spans, &Span{From: last.To, order: []int{last.Order[0] + 1}})
	}
	return spans, nil
}

// between returns an order of which every extension sorts after a and before b.
func between(a, b []int) []int {
	if len(b) > len(a) && slices.Equal(a, b[:len(a)]) {
		return slices.Concat(a, []int{b[len(a)] - 1})
	}
	return a
}
