package snapshot

import (
	"context"
	"fmt"
	"math"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/source"
)

const (
	// smallestShare is how many times smaller than usual the last chunks get.
	smallestShare = 8
	// unknownRowBytes is the size assumed for a row until something better is known.
	unknownRowBytes = 1024
	// cheapWalk is a number of rows that costs no more to step over than to estimate.
	cheapWalk = 1000
	// candidates is how many rows are fetched for a bound, in case some keys have no literal.
	candidates = 4
)

// A planner splits the spans of one table, a chunk at a time, so that loading starts at once.
type planner struct {
	key        *key
	size       source.Size
	readers    int64
	chunkBytes int64
	spans      []*span

	started bool
	// copied counts what the finished chunks held.
	copied source.Size
	// density is the rows for each value of a leading integer, as of the last chunk.
	density float64
	// misled says that a planned chunk had to be cut, after which rows are counted, not estimated.
	misled bool
}

// A span is a key range that is still to be split into chunks.
type span struct {
	*change.Span
	// left estimates the rows from From on, once measured. It goes below zero if that was too few.
	left     int64
	measured bool
}

// A plan is a chunk, the span that it came from, and the rows that it should hold.
type plan struct {
	change.Chunk
	span *span
	rows int64
}

// next takes a chunk off the first span.
func (p *planner) next(ctx context.Context, conn *source.Conn) (plan, error) {
	if !p.started {
		if err := p.key.readDirections(ctx, conn); err != nil {
			return plan{}, err
		}
		p.started, p.density = true, 1
	}
	s := p.spans[0]
	end, rows, err := p.end(ctx, conn, s)
	if err != nil {
		return plan{}, err
	}
	if end == nil {
		p.spans = p.spans[1:]
	}
	s.left -= rows
	return plan{s.Take(end), s, rows}, nil
}

// finished learns from a loaded chunk, and takes back the part of its range that it left unread.
func (p *planner) finished(rows *Rows) {
	p.copied.Rows += rows.count
	p.copied.Bytes += rows.bytes
	rows.planned.span.left += rows.planned.rows - rows.count
	if rows.cut != nil {
		p.misled = p.misled || rows.planned.From != nil || rows.planned.To != nil
		p.spans = append(p.spans, &span{Span: change.Rest(rows.planned.Chunk, rows.cut)})
	}
}

// end finds where the span's next chunk should end. It is nil if the rest is one chunk.
func (p *planner) end(ctx context.Context, conn *source.Conn, s *span) (end bound, rows int64, err error) {
	whole := s.From == nil && s.To == nil
	switch {
	case whole && p.size.Bytes <= 2*p.chunkBytes/smallestShare && p.key.cuttable():
		return nil, p.size.Rows, nil
	case whole:
		s.left = p.size.Rows
	case !s.measured:
		if s.left, err = p.key.estimate(ctx, conn, p.key.from(s.From), p.key.before(s.To)); err != nil {
			return nil, 0, err
		}
	}
	s.measured = true
	rows = p.chunkRows(s)
	if line, ok := numberLineOf(p.key); ok && rows > cheapWalk && !p.misled {
		end, found, err := p.search(ctx, conn, line, s, rows)
		if err != nil || found {
			return end, rows, err
		}
	}
	skip := rows
	if s.From != nil {
		skip-- // seek does not count the row at the start
	}
	end, err = p.seek(ctx, conn, s, "", skip)
	return end, rows, err
}

// chunkRows shrinks the chunks as the rows run out, so that the readers finish together.
func (p *planner) chunkRows(s *span) int64 {
	rowBytes := int64(unknownRowBytes)
	for _, size := range []source.Size{p.size, p.copied} {
		if size.Rows > 0 && size.Bytes > 0 {
			rowBytes = max(1, size.Bytes/size.Rows)
		}
	}
	usual := p.chunkBytes / rowBytes
	if p.readers == 1 || len(p.spans) > int(p.readers) {
		return max(2, usual)
	}
	// Beyond a wrong estimate, the chunks grow again.
	left := max(s.left, -s.left)
	return max(2, min(usual, max(usual/smallestShare, left/p.readers)))
}

// seek returns the key of a row that is inside the span, is not at its start, meets the condition,
// and has skip such rows before it. It is nil if there is none.
func (p *planner) seek(ctx context.Context, conn *source.Conn, s *span, condition string, skip int64) (bound, error) {
	sql := p.key.query(p.key.list(), p.key.after(s.From), p.key.before(s.To), condition)
	var found bound
	err := conn.Rows(ctx, fmt.Sprintf("%s LIMIT %d OFFSET %d", sql, candidates, skip), func(packet []byte) error {
		cells, err := conn.Cells(packet)
		if err == nil && found == nil {
			found = p.key.boundOf(cells)
		}
		return err
	})
	return found, err
}

// search finds a chunk's end from the optimizer's estimates for ranges of a leading integer, which
// saves reading the table twice. It finds none where one value has too many rows.
func (p *planner) search(ctx context.Context, conn *source.Conn, line numberLine, s *span, rows int64) (end bound, found bool, err error) {
	first := s.From
	if first == nil {
		if first, err = p.seek(ctx, conn, s, "", 0); err != nil || first == nil {
			return nil, false, err
		}
	}
	start, err := line.place(first[0])
	if err != nil {
		return nil, false, err
	}
	width, err := fit(float64(rows), p.density, math.MaxUint64-start, func(width uint64) (float64, error) {
		n, err := p.key.estimate(ctx, conn, p.key.from(s.From), p.key.before(s.To), line.compare("<", start+width))
		if len(p.key.parts) == 1 && p.key.filter == "" {
			return min(float64(n), float64(width)), err
		}
		return float64(n), err
	})
	if err != nil || width == 0 {
		return nil, false, err
	}
	p.density = float64(rows) / float64(width)
	end, err = p.seek(ctx, conn, s, line.compare(">=", start+width), 0)
	return end, true, err
}
