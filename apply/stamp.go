package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

var operations = [...][]byte{
	copied:   change.AppendMarker(nil, change.Null),
	inserted: change.AppendValue(nil, []byte(target.Inserted)),
	updated:  change.AppendValue(nil, []byte(target.Updated)),
	deleted:  change.AppendValue(nil, []byte(target.Deleted)),
}

// appendMoment appends the timestamptz for microseconds since 1970, or NULL for 0.
func appendMoment(dst []byte, micros int64) []byte {
	const year2000 = 946_684_800_000_000
	if micros == 0 {
		return change.AppendMarker(dst, change.Null)
	}
	return appendBigint(dst, micros-year2000)
}

// staged returns an entry's row, with its stamps if those are wanted. It is valid until the next call.
func (w *writer) staged(e *entry, stamps bool) change.Row {
	if !stamps {
		return e.row
	}
	w.stamped = append(change.AppendCount(w.stamped[:0], len(w.Columns)+2), e.row[2:]...)
	w.stamped = append(appendMoment(w.stamped, e.at), operations[e.operation]...)
	return w.stamped
}

// mark marks the stored rows that were deleted with no other change.
func (w *writer) mark(ctx context.Context, c *target.Conn) error {
	marks := func(e entry) bool { return e.operation == deleted && e.row == nil && !e.staged }
	if w.onDelete != schema.Mark || !slices.ContainsFunc(w.entries, marks) {
		return nil
	}
	keys := c.Stage(append(target.Pick(w.Types(), w.Key), "timestamptz"), spreadWithin(w.Table, w.Key))
	row := change.AppendCount(nil, len(w.Key)+1)
	err := c.Fill(ctx, keys, func(write func([]byte) error) error {
		for _, e := range w.entries {
			if marks(e) {
				row = appendMoment(append(row[:2], e.key...), e.at)
				if err := write(row); err != nil {
					return err
				}
			}
		}
		return nil
	})
	c.Use(w.plan)
	c.Queue(w.Purge(keys.Relation(), w.keyMatches(), fmt.Sprint("s.c", len(w.Key))))
	return err
}
