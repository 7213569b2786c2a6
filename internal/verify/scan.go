package verify

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

var errEnough = errors.New("enough differences were found")

// scan compares all rows, and has the suspects rechecked.
func (c *comparison) scan(ctx context.Context) error {
	s, err := c.newSplitter(ctx)
	if err != nil {
		return err
	}
	var rows atomic.Int64
	suspects := &backlog{comparison: c}
	if s.aligned {
		err = s.scanRanges(ctx, &rows, suspects)
	} else {
		err = s.scanWhole(ctx, &rows, suspects)
	}
	if err == nil {
		err = suspects.flush(ctx)
	}
	c.report.Rows = rows.Load()
	if c.report.Partial = errors.Is(err, errEnough); c.report.Partial {
		return nil
	}
	return err
}

// eachChunk works on several chunks at once.
func (s *splitter) eachChunk(ctx context.Context, work func(context.Context, chunk) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.Readers + 1)
	group.Go(func() error {
		for from := bound(nil); ctx.Err() == nil; {
			to, err := s.after(ctx, from)
			if err != nil {
				return err
			}
			c := chunk{from, to}
			group.Go(func() error { return work(ctx, c) })
			if from = to; to == nil {
				return nil
			}
		}
		return context.Cause(ctx)
	})
	return group.Wait()
}

// scanRanges reads each chunk on both sides at the same time, which leaves few changes in flight.
func (s *splitter) scanRanges(ctx context.Context, rows *atomic.Int64, suspects *backlog) error {
	balances := sync.Pool{New: func() any { return newBalance(s.blockBytes) }}
	return s.eachChunk(ctx, func(ctx context.Context, c chunk) error {
		b := balances.Get().(*balance)
		defer balances.Put(b)
		defer b.reset()
		err := onBothSides(ctx, func(ctx context.Context, on side) error {
			n, err := s.read(ctx, request{side: on, condition: s.condition(on, c), visit: b[on].add})
			if on == onSource {
				rows.Add(n)
			}
			return err
		})
		if err != nil {
			return err
		}
		return suspects.take(ctx, b)
	})
}

// scanWhole is for a table whose ranges the target cannot select. It reads the target in one statement.
func (s *splitter) scanWhole(ctx context.Context, rows *atomic.Int64, suspects *backlog) error {
	b := newBalance(s.blockBytes)
	defer b.reset()
	err := onBothSides(ctx, func(ctx context.Context, on side) error {
		if on == onTarget {
			_, err := s.read(ctx, request{side: on, visit: b[on].add})
			return err
		}
		return s.eachChunk(ctx, func(ctx context.Context, c chunk) error {
			n, err := s.read(ctx, request{side: on, condition: s.condition(on, c), visit: b[on].add})
			rows.Add(n)
			return err
		})
	})
	if err != nil {
		return err
	}
	return suspects.take(ctx, b)
}

func onBothSides(ctx context.Context, work func(context.Context, side) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return work(ctx, onSource) })
	group.Go(func() error { return work(ctx, onTarget) })
	return group.Wait()
}

// A backlog gathers suspects, so that many share one wait for the target.
type backlog struct {
	*comparison
	mutex sync.Mutex
	keys  []string
	bytes int
}

// backlogBytes bounds the memory of a recheck, which grows with the keys and the columns.
const backlogBytes = 16 << 20

func (l *backlog) take(ctx context.Context, b *balance) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	const keysInMemory = 4 // times the suspects
	return b.unequalKeys(keysInMemory*l.suspects, l.agree, func(key string) error {
		l.keys, l.bytes = append(l.keys, key), l.bytes+len(key)+len(l.columns)*watchBytes
		if len(l.keys) < l.suspects && l.bytes < backlogBytes {
			return nil
		}
		if err := l.flush(ctx); err != nil || l.report.Differences+l.report.Unconfirmed < int64(l.suspects) {
			return err
		}
		return errEnough
	})
}

func (l *backlog) flush(ctx context.Context) error {
	keys := l.keys
	l.keys, l.bytes = nil, 0
	return l.recheck(ctx, keys)
}
