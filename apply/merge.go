package apply

import (
	"bytes"
	"context"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/target"
)

// A writer reduces changes and merges them into one table of one shape.
type writer struct {
	reducer
	target.Table
	// plan joins staged keys, or whole rows without a key, with the table. Freely means not known yet.
	plan     target.Plan
	defaults []change.Field
	// careful is the job on whose behalf rows go through a sieve, if any.
	careful *Job
	// unseen holds partial rows that may have come to pass the filter. Only the source has the rest of them.
	unseen  []change.Row
	stamped []byte
}

func newWriter(t target.Table) *writer {
	return &writer{reducer: reducer{key: t.Key, onDelete: t.Shaping.OnDelete}, Table: t}
}

// prepare makes a partial change as whole as its event allows.
func (w *writer) prepare(ctx context.Context, c *rowChange, from Source) (err error) {
	if c.old == nil && w.defaults == nil {
		if w.defaults, err = from.Defaults(ctx, w.Source); err != nil {
			return err
		}
	}
	earlier := w.defaults
	if c.unknown = c.old == nil; !c.unknown && c.new != nil {
		if earlier = c.was; from.OmitsVirtualColumns() {
			earlier, c.unknown = withoutOutdated(w.Source, c)
		}
		if was, masked := withoutMaskedPatches(w.Source, c, earlier); masked {
			earlier, c.unknown = was, true
		}
	}
	if err := w.complete(c, earlier); err != nil {
		return err
	}
	c.unknown = c.unknown && c.partial
	identity := w.Key
	if identity == nil {
		identity = w.All()
	}
	if c.old != nil && lacksAny(c.was, identity) || c.new != nil && lacksAny(c.is, identity) {
		return diverged("the binlog does not say which row changed; set binlog_row_image to FULL")
	}
	return nil
}

// merge queues the statements that apply what was put, and forgets it.
func (w *writer) merge(ctx context.Context, c *target.Conn) (err error) {
	if len(w.entries) == 0 {
		return nil
	}
	defer w.reset()
	c.Begin()
	c.ShareRows(w.Table)
	if w.plan == target.Freely {
		if w.plan, err = c.PlanFor(ctx, w.Table, w.Key); err != nil {
			return err
		}
	}
	if w.Key == nil {
		return w.mergeCopies(ctx, c)
	}
	filled, err := w.fillPartial(ctx, c)
	if err != nil {
		return err
	}
	// In key order, neighbouring rows share index pages.
	slices.SortFunc(w.entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	goes := func(e *entry) []byte {
		// An upsert takes the old row's place in an adopted table.
		if replaced := e.row != nil || e.staged; e.stored && (replaced && !w.Adopted || !replaced && !w.Keeps()) {
			return e.key
		}
		return nil
	}
	if slices.ContainsFunc(w.entries, func(e entry) bool { return goes(&e) != nil }) {
		keys, err := w.stageKeys(ctx, c, goes)
		if err != nil {
			return err
		}
		c.Use(w.plan)
		c.Queuef("DELETE FROM %s t USING %s s WHERE %s", w.Quoted(), keys.Relation(), w.keyMatches())
	}
	if err := w.mark(ctx, c); err != nil {
		return err
	}
	if filled != "" {
		if err := upsert(ctx, c, w.Table, filled, w.plan); err != nil {
			return err
		}
	}
	return w.add(ctx, c, func(e *entry) int32 { return int32(min(len(e.row), 1)) })
}

// keyMatches joins the table t with staged keys s.
func (w *writer) keyMatches() string {
	return target.Equal(target.Prefixed("t", target.Pick(w.Names(), w.Key)), w.Stored(target.Prefixed("s", target.Numbered(len(w.Key))), w.Key)) + " AND " + w.MineJoined()
}

// stageKeys stages the key that pick gives for each entry, unless that is nil.
func (w *writer) stageKeys(ctx context.Context, c *target.Conn, pick func(*entry) []byte) (target.Staged, error) {
	keys := c.Stage(target.Pick(w.Types(), w.Key), spreadWithin(w.Table, w.Key))
	row := change.AppendCount(nil, len(w.Key))
	return keys, c.Fill(ctx, keys, func(write func([]byte) error) error {
		for i := range w.entries {
			if key := pick(&w.entries[i]); key != nil {
				row = append(row[:2], key...)
				if err := write(row); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// spreadWithin returns where among places the table's distribution columns are, if all are there.
func spreadWithin(t target.Table, places []int) []int {
	var within []int
	for _, place := range t.Spread() {
		i := slices.Index(places, place)
		if i < 0 {
			return nil
		}
		within = append(within, i)
	}
	return within
}

// add inserts as many copies of each entry's row as copies says.
func (w *writer) add(ctx context.Context, c *target.Conn, copies func(*entry) int32) error {
	var size, widest int64
	for i := range w.entries {
		width := int64(len(w.entries[i].row))
		size, widest = size+int64(max(0, copies(&w.entries[i])))*width, max(widest, width)
	}
	if size == 0 {
		return nil
	} else if widest > fetchBudget {
		size = 0 // a small load goes as it is, where a large one may hold a row several times as text
	}
	stamps := w.Stamped()
	rows := func(write func([]byte) error) error {
		for i := range w.entries {
			for range copies(&w.entries[i]) {
				if err := write(w.staged(&w.entries[i], stamps)); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if w.careful != nil {
		return w.sift(ctx, c, rows)
	}
	if !w.Adopted && !w.Stamped() && c.CanLoad(w.Table) {
		return c.Load(ctx, w.Table, size, rows)
	}
	staged := c.Stage(w.StagedTypes(), w.Spread())
	if err := c.Fill(ctx, staged, rows); err != nil {
		return err
	}
	if !w.Adopted {
		c.Queue(w.Insert(staged.Relation()))
		return nil
	}
	return upsert(ctx, c, w.Table, staged.Relation(), w.plan)
}
