package change

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// A Queue carries events from a source to the applier in blocks, and is bounded in bytes.
type Queue struct {
	blocks chan Block
	room   *semaphore.Weighted
	limit  int64
	added  atomic.Int64
}

// A Block is a run of events. It may end within a transaction.
type Block struct {
	Events []Event
	weight int64
}

// EventOverhead is the memory that an event takes beside its rows.
const EventOverhead = 192

// NewQueue returns a queue that holds about limit bytes, or one larger block.
func NewQueue(limit int64) *Queue {
	return &Queue{blocks: make(chan Block, 1<<14), room: semaphore.NewWeighted(limit), limit: limit}
}

// Put waits for room and adds the events, which it keeps.
func (q *Queue) Put(ctx context.Context, events []Event) error {
	weight := int64(cap(events) * EventOverhead)
	for i := range events {
		weight += int64(len(events[i].Rows) + len(events[i].Position.GTID))
	}
	weight = min(weight, q.limit)
	if err := q.room.Acquire(ctx, weight); err != nil {
		return err
	}
	select {
	case q.blocks <- Block{events, weight}:
		q.added.Add(1)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Added counts the blocks that have been put.
func (q *Queue) Added() int64 { return q.added.Load() }

// Blocks delivers the blocks in order. The receiver passes each to Open.
func (q *Queue) Blocks() <-chan Block { return q.blocks }

// Open returns a received block's events and frees its room.
func (q *Queue) Open(b Block) []Event {
	q.room.Release(b.weight)
	return b.Events
}
