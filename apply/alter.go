package apply

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
)

// heavyBytes is the size from which a table is rewritten apart from the stream.
const heavyBytes = 64 << 20

// alter gives a live table a definition that keeps its values.
func (a *Applier) alter(ctx context.Context, t *table, s *change.Schema) error {
	old := t.target()
	t.Definition, t.writer = s.Table, nil
	switch {
	case !a.wants(t) || t.Phase == change.Tracked:
		return a.recopy(ctx, t, "")
	case t.Copy != nil && keepsColumns(old.Source, s):
		return nil
	case t.Phase != change.Live:
		return a.recopy(ctx, t, "it was altered while it was not live")
	}
	d, err := a.plan(ctx, t, s.Table, s.From)
	if err != nil {
		return a.orRecopy(ctx, t, err)
	}
	r := a.reshaping(t.ID, t.Destination, target.Table{Destination: d, Source: s.Table})
	if r.Defaults, err = a.newColumnValues(ctx, r.New, s.From); err != nil {
		return a.orRecopy(ctx, t, err)
	}
	needsIndex := r.New.NeedsIndex(old)
	if r.Replaces() {
		return a.recopy(ctx, t, "a column that its partitions or distribution depend on was altered")
	} else if r.Reevaluates() {
		return a.recopy(ctx, t, "a column that its filter or a computed column depends on was altered")
	} else if r.Empty() && !needsIndex {
		t.Destination = d
		return nil
	}
	a.tell(status.SchemaEvent, t, "altered")
	heavy := false
	err = a.Conn.Politely(ctx, 0, func() (err error) {
		if heavy, err = a.isHeavy(ctx, r, needsIndex); err != nil || heavy {
			return err
		}
		return reshape(ctx, a.Conn, r)
	})
	switch class := target.Classify(err); {
	case err == nil && !heavy:
		t.Destination = d
		return nil
	case err == nil || class == target.LockTimeout || class == target.Blocked:
		t.Copy = &change.Copy{Number: a.number(), Destination: d, InPlace: true, Reshapes: true, Defaults: r.Defaults}
		a.setPhase(t, change.Copying, "its table on the target is being altered")
		return nil
	}
	return a.orRecopy(ctx, t, err)
}

func reshape(ctx context.Context, c *target.Conn, r target.Reshaping) error {
	if err := c.Reshape(ctx, r); err != nil {
		return err
	}
	return c.BuildIndexes(ctx, r.New)
}

func (a *Applier) isHeavy(ctx context.Context, r target.Reshaping, needsIndex bool) (bool, error) {
	rewrites, err := a.Conn.Rewrites(ctx, r)
	if err != nil || !rewrites && !needsIndex {
		return false, err
	}
	size, err := a.Conn.Size(ctx, r.New)
	return size > heavyBytes, err
}

// keepsColumns reports whether an Alter leaves alone all that a copy under way depends on.
func keepsColumns(old *schema.Table, s *change.Schema) bool {
	for i, at := range s.From {
		if at != i {
			return false
		}
	}
	return reflect.DeepEqual(old.Columns, s.Table.Columns) && reflect.DeepEqual(old.ForeignKeys, s.Table.ForeignKeys) &&
		reflect.DeepEqual(old.KeyIndex(), s.Table.KeyIndex())
}

// newColumnValues returns, by slot, what the rows that exist hold in the columns that are new.
func (a *Applier) newColumnValues(ctx context.Context, t target.Table, from []int) (map[int]string, error) {
	if !slices.Contains(from, -1) {
		return nil, nil
	}
	defaults, err := a.Source.Defaults(ctx, t.Source)
	if err != nil {
		return nil, err
	}
	values := map[int]string{}
	for i, at := range from {
		if at >= 0 {
			continue
		}
		column := &t.Source.Columns[i]
		field := defaults[i]
		if field.IsAbsent() {
			return nil, fmt.Errorf("the value of the new column %s is not known", column.Name)
		}
		if !field.IsNull() {
			values[t.Columns[i].Slot] = string(value.AppendText(nil, column, field))
		}
	}
	return values, nil
}
