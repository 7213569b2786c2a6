package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
)

// empty makes a table live that is known to have no rows on the source, whatever its phase was.
func (a *Applier) empty(ctx context.Context, t *table, what string) error {
	if !a.wants(t) || t.Definition == nil || t.Definition.Periodic() != "" {
		return a.recopy(ctx, t, "it was "+what)
	}
	if err := a.abandon(ctx, t); err != nil {
		return err
	}
	if t.Destination != nil && (t.Phase != change.Live && (t.Copies == 0 || t.Destination.Shared()) || !a.fits(ctx, t, t.Destination)) {
		return a.recopy(ctx, t, "it was "+what)
	}
	d := t.Destination
	if d == nil {
		var err error
		if d, err = a.plan(ctx, t, t.Definition, nil); err != nil || d.Shared() {
			return a.recopy(ctx, t, "")
		}
	}
	made := target.Table{Destination: d, Source: t.Definition}
	err := a.Conn.Attempt(ctx, func() error {
		if t.Destination != nil {
			// A TRUNCATE would show no rows to a reader whose snapshot is older.
			a.Conn.Use(target.Freely)
			a.Conn.ShareRows(made)
			a.Conn.QueueCounted(made.Purge("", made.Mine(), target.Moment(a.change.at)), func(rows int64) error {
				if t.churn += rows; !d.Keeps() {
					t.Rows, t.Analyzed, t.growth = 0, 0, 0
				}
				return nil
			})
			a.list(t)
		} else if err := a.Conn.MakeSchema(ctx, d.Schema); err != nil {
			return fmt.Errorf("%w: %w", target.ErrBlocked, err)
		} else {
			a.Conn.Create(made)
		}
		if t.Phase == change.Live {
			return nil
		}
		if err := a.grant(ctx, t, d); err != nil {
			return err
		}
		return a.Conn.BuildIndexes(ctx, made)
	})
	if err != nil {
		return a.orRecopy(ctx, t, err)
	}
	created := t.Destination == nil
	t.Destination = d
	a.claim(t)
	a.setPhase(t, change.Live, "")
	if a.tell(status.SchemaEvent, t, what); !created {
		return nil
	}
	return a.succeedDropped(ctx, t)
}

// deleteRange removes the rows of a partition.
func (a *Applier) deleteRange(ctx context.Context, t *table, r *change.Range) error {
	if t.Phase != change.Live {
		return a.recopy(ctx, t, "a partition was emptied while it was not live")
	}
	column := &t.Definition.Columns[r.Column]
	altered, err := a.Ledger.AlteredColumns(ctx, a.Conn, t.ID)
	if err != nil {
		return err
	}
	if column.As != "" || slices.Contains(altered, column.Name) {
		return a.recopy(ctx, t, "a partition was emptied, and the target does not hold the values that say which rows it had")
	}
	name, typ := t.target().Fetched("t", []int{r.Column})[0], target.Unbounded(t.Destination.Columns[r.Column].Type)
	bound := func(f change.Field) string {
		return target.Literal(string(value.AppendText(nil, column, f))) + "::" + typ
	}
	condition := "true"
	if r.To != nil {
		condition = name + " < " + bound(r.To)
	}
	if r.From != nil {
		condition += " AND " + name + " >= " + bound(r.From)
	} else {
		condition += " OR " + name + " IS NULL"
	}
	a.list(t)
	a.tell(status.SchemaEvent, t, "a partition was emptied")
	a.Conn.Begin()
	a.Conn.Use(target.Freely)
	a.Conn.Blame(t.ID)
	a.Conn.ShareRows(t.target())
	a.Conn.QueueCounted(t.target().Purge("", t.target().Mine()+" AND ("+condition+")", target.Moment(a.change.at)), func(rows int64) error {
		t.churn, t.counts.Deletes = t.churn+rows, t.counts.Deletes+rows
		return nil
	})
	a.Conn.Blame(0)
	return a.Conn.Sync(ctx)
}
