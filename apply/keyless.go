package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/target"
)

// mergeCopies merges a table without a key. A delete removes exactly one of several equal rows.
func (w *writer) mergeCopies(ctx context.Context, c *target.Conn) error {
	if err := w.add(ctx, c, func(e *entry) int32 { return e.copies }); err != nil {
		return err
	}
	if !slices.ContainsFunc(w.entries, func(e entry) bool { return e.copies < 0 }) {
		return nil
	}
	n := len(w.Columns)
	gone := c.Stage(append(w.Types(), "integer", "integer"), w.Spread())
	var want int64
	err := c.Fill(ctx, gone, func(write func([]byte) error) error {
		row := change.AppendCount(nil, n+2)
		for i, e := range w.entries {
			if e.copies < 0 {
				want -= int64(e.copies)
				row = appendInteger(appendInteger(append(row[:2], e.key...), i), int(-e.copies))
				if err := write(row); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	own, staged := w.Own("t", w.All()), w.Stored(target.Prefixed("s", target.Numbered(n)), w.All())
	equal := w.RowHash(own) + " = " + w.RowHash(staged) + " AND " + target.And([]string{w.Same(own, staged, w.All()), w.Mine(), w.Unmarked()})
	// The inner query picks, in each file, the last row to go. Naming every row instead would take
	// time in proportion to the square of the number of equal rows.
	address := c.RowAddress("t")
	tid, file := address[1], slices.Delete(slices.Clone(address), 1, 2)
	fileNames := []string{"rel", "segment"}[:len(file)]
	c.Use(w.plan)
	c.QueueCounted(fmt.Sprintf(`DELETE FROM %[1]s t USING (
		SELECT DISTINCT ON (c%[2]d, %[4]s) * FROM (
			SELECT s.*, %[5]s, %[6]s AS tid, row_number() OVER (PARTITION BY s.c%[2]d ORDER BY %[7]s, %[6]s) AS nth
			FROM %[1]s t JOIN %[8]s s ON %[9]s) candidates
		WHERE nth <= c%[3]d ORDER BY c%[2]d, %[4]s, tid DESC) s
		WHERE %[9]s AND %[10]s AND %[6]s <= s.tid`,
		w.Quoted(), n, n+1, target.List(fileNames), target.Pairwise(file, " AS ", fileNames, ", "), tid, target.List(file),
		gone.Relation(), equal, target.Equal(file, target.Prefixed("s", fileNames))),
		func(got int64) error {
			if got != want && w.Shaping.Filter == "" {
				return diverged("a row that the source deleted is missing on the target")
			}
			return nil
		})
	return nil
}
