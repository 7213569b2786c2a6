package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/target"
)

// A table is what the pipeline and the source's catalog say of one name.
type table struct {
	name schema.Name
	// state is the zero value if the pipeline does not know the name.
	state change.TableState
	// actual is nil if the source has no such table.
	actual *schema.Table
	size   source.Size
}

func replicated(s *change.TableState) bool {
	return s.Phase != change.Tracked && s.Phase != change.Dropped
}

// expected reports whether the table belongs on the target, or is there.
func (t *table) expected() bool {
	if d := t.state.Definition; d != nil && d.Migration != nil && t.state.Phase == change.Tracked {
		return false
	}
	return t.actual != nil || replicated(&t.state)
}

// sameAs reports whether a comparison that began with t still holds now that the table is as u.
func (t *table) sameAs(u *table) bool {
	a, b := &t.state, &u.state
	return a.ID == b.ID && a.Phase == b.Phase && a.Copies == b.Copies && reflect.DeepEqual(a.Destination, b.Destination) &&
		reflect.DeepEqual(a.Definition, b.Definition) && reflect.DeepEqual(t.actual, u.actual)
}

func (r *run) readStates(ctx context.Context) (map[schema.Name]change.TableState, error) {
	states := map[schema.Name]change.TableState{}
	err := r.targets.with(ctx, func(c *target.Conn) error {
		ready, err := c.HasLedger(ctx)
		if err != nil {
			return err
		}
		if !ready {
			return target.ErrNoPipeline
		}
		checkpoint, err := target.ReadCheckpoint(ctx, c, r.Pipeline)
		if err != nil {
			return err
		}
		for _, s := range checkpoint.Tables {
			// A dropped table keeps its name, which a new one may have too.
			if s.Phase != change.Dropped {
				states[s.Name] = s
			}
		}
		return nil
	})
	if errors.Is(err, target.ErrNoPipeline) {
		err = fmt.Errorf("%w: %q; load it with `plumline run` or `plumline snapshot`, or give the name that it runs under", err, r.Pipeline)
	}
	return states, err
}

// listTables returns the chosen tables that either side has, the largest first.
func (r *run) listTables(ctx context.Context) ([]*table, error) {
	states, err := r.readStates(ctx)
	if err != nil {
		return nil, err
	}
	tables, databases := map[schema.Name]*table{}, map[string]bool{r.Database: true}
	for name, state := range states {
		if replicated(&state) {
			tables[name], databases[name.Database] = &table{name: name, state: state}, true
		}
	}
	delete(databases, "")
	for database := range databases {
		err := r.sources.with(ctx, func(c *source.Conn) error {
			sizes, err := c.Sizes(ctx, database)
			if err != nil {
				return err
			}
			actual, err := r.readDefinitions(ctx, c, database, slices.Collect(maps.Keys(sizes)))
			for _, t := range actual {
				tables[t.Name] = &table{t.Name, states[t.Name], t, sizes[t.Name]}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(tables, func(name schema.Name, t *table) bool { return !t.expected() || !r.chosen(name) })
	return slices.SortedFunc(maps.Values(tables), func(a, b *table) int { return cmp.Compare(b.size.Bytes, a.size.Bytes) }), nil
}

// readDefinitions spares a run on a few tables the catalog of a large database.
func (r *run) readDefinitions(ctx context.Context, c *source.Conn, database string, all []schema.Name) ([]*schema.Table, error) {
	const few = 20
	var chosen []string
	for _, name := range all {
		if r.chosen(name) {
			chosen = append(chosen, name.Table)
		}
	}
	switch {
	case len(chosen) == 0:
		return nil, nil
	case len(chosen) > few:
		return c.Tables(ctx, database)
	}
	return c.Tables(ctx, database, chosen...)
}

func (r *run) chosen(name schema.Name) bool { return r.Tables == nil || r.Tables(name) }

// reread returns the table as it is now.
func (r *run) reread(ctx context.Context, t *table) (*table, error) {
	states, err := r.readStates(ctx)
	if err != nil {
		return nil, err
	}
	now := &table{name: t.name, state: states[t.name], size: t.size}
	return now, r.sources.with(ctx, func(c *source.Conn) error {
		actual, err := c.Tables(ctx, t.name.Database, t.name.Table)
		if len(actual) > 0 {
			now.actual = actual[0]
		}
		return err
	})
}

// obstacle says why the table's rows cannot be compared, or is empty.
func (r *run) obstacle(ctx context.Context, t *table) (string, error) {
	switch s := &t.state; {
	case s.Phase == change.Tracked:
		return "it is missing on the target: the pipeline does not replicate it", nil
	case s.Phase != change.Live || s.Definition == nil || s.Destination == nil:
		return strings.TrimSuffix(fmt.Sprintf("it is %s, not live: %s", s.Phase, s.Reason), ": "), nil
	case t.actual == nil:
		return "it is live on the target, and the source has no such table", nil
	}
	var problems []string
	err := r.targets.with(ctx, func(c *target.Conn) error {
		d := t.state.Destination
		exists, err := c.Exists(ctx, d.Schema, d.Table)
		if err != nil || !exists {
			problems = append(problems, fmt.Sprintf("table %s is missing on the target", d))
			return err
		}
		stored, err := c.StoredColumns(ctx, target.Table{Destination: d})
		problems = slices.Concat(sourceMismatches(t), targetMismatches(d, stored))
		return err
	})
	return strings.Join(problems, "; "), err
}

// sourceMismatches lists where the source's columns are not those that the pipeline mirrors.
func sourceMismatches(t *table) (problems []string) {
	known := t.state.Definition
	for _, c := range t.actual.Columns {
		if at := known.Column(c.Name); at < 0 {
			problems = append(problems, fmt.Sprintf("source column %s is missing on the target", c.Name))
		} else if k := known.Columns[at]; k.Kind != c.Kind {
			problems = append(problems, fmt.Sprintf("column %s is %s on the source, and is replicated as %s", c.Name, c.Kind, k.Kind))
		}
	}
	for _, c := range known.Columns {
		if t.actual.Column(c.Name) < 0 {
			problems = append(problems, fmt.Sprintf("column %s is replicated, and the source does not have it", c.Name))
		}
	}
	return problems
}

// targetMismatches lists where the target's columns are not those that the pipeline made.
func targetMismatches(d *schema.Destination, stored []target.StoredColumn) (problems []string) {
	types := map[string]string{}
	for _, c := range stored {
		types[c.Name] = c.Type
	}
	for _, c := range d.Columns {
		want := c.Type
		if c.Stored != "" {
			want = c.Stored
		}
		if got, ok := types[c.Name]; !ok {
			problems = append(problems, fmt.Sprintf("column %s is missing on the target", c.Name))
		} else if target.Unbounded(got) != target.Unbounded(want) {
			problems = append(problems, fmt.Sprintf("column %s is %s on the target, not %s", c.Name, got, want))
		}
		delete(types, c.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if !d.Adopted && !slices.Contains(d.Former, name) {
			problems = append(problems, fmt.Sprintf("column %s is only on the target", name))
		}
	}
	return problems
}
