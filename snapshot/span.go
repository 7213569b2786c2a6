package snapshot

import (
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/change"
)

// A span is a key range that is still to be split into chunks.
type span struct {
	from, to bound
	// Its chunks get the orders order+[0], order+[1] and so on, which all sort between its neighbours.
	order  []int
	chunks int
	// left estimates the rows from `from` on, once measured. It goes below zero if that was too few.
	left     int64
	measured bool
}

// take removes the chunk that ends at the bound, or the whole rest if that is nil.
func (s *span) take(end bound) change.Chunk {
	if end == nil {
		end = s.to
	}
	chunk := change.Chunk{Order: slices.Concat(s.order, []int{s.chunks}), From: s.from, To: end}
	s.from = end
	s.chunks++
	return chunk
}

// gaps returns the spans that the chunks leave out, for a key of so many parts.
func gaps(done []change.Chunk, parts int) ([]*span, error) {
	if len(done) == 0 {
		return []*span{{}}, nil
	}
	done = slices.SortedFunc(slices.Values(done), func(a, b change.Chunk) int { return slices.Compare(a.Order, b.Order) })
	for i, chunk := range done {
		fits := func(b bound, mayBeOpen bool) bool { return len(b) == parts || len(b) == 0 && mayBeOpen }
		if !fits(chunk.From, i == 0) || !fits(chunk.To, i == len(done)-1) ||
			len(chunk.Order) == 0 || i > 0 && slices.Equal(chunk.Order, done[i-1].Order) {
			return nil, fmt.Errorf("the recorded chunk %v does not fit the others or the table's key; resync the table", chunk.Order)
		}
	}
	var spans []*span
	first, last := done[0], done[len(done)-1]
	if len(first.From) > 0 {
		spans = append(spans, &span{to: first.From, order: []int{first.Order[0] - 1}})
	}
	for i, next := range done[1:] {
		if previous := done[i]; !slices.Equal(previous.To, next.From) {
			spans = append(spans, &span{from: previous.To, to: next.From, order: between(previous.Order, next.Order)})
		}
	}
	if len(last.To) > 0 {
		spans = append(spans, &span{from: last.To, order: []int{last.Order[0] + 1}})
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
