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
	"github.com/plumline/plumline/internal/shape"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/target"
)

// A table is what the pipeline and the source's catalog say of one name.
type table struct {
	name schema.Name
	// state is the zero value if the pipeline does not know the name.
	state change.TableState
	// definition is the state's under the given rules, which adds the key of its masks.
	definition *schema.Table
	// otherRules says how the given rules differ from those of the table's copy.
	otherRules string
	// actual is the source's present definition under the rules, or nil if it has no such table.
	actual *schema.Table
	// unwanted says that the rules leave the table out.
	unwanted bool
	size     source.Size
}

func replicated(s *change.TableState) bool {
	return s.Phase != change.Tracked && s.Phase != change.Dropped
}

// complete reports whether the target has all of the table, as of some moment.
func complete(s *change.TableState) bool { return s.Phase == change.Live || s.Phase == change.Periodic }

// expected reports whether the table belongs on the target, or is there.
func (t *table) expected() bool {
	if d := t.state.Definition; t.unwanted || d != nil && d.Migration != nil && t.state.Phase == change.Tracked {
		return false
	}
	return t.actual != nil || replicated(&t.state)
}

// sameAs reports whether a comparison that began with t still holds now that the table is as u.
func (t *table) sameAs(u *table) bool {
	a, b := &t.state, &u.state
	return a.ID == b.ID && a.Phase == b.Phase && (a.Copies == b.Copies || a.Phase == change.Periodic) && reflect.DeepEqual(a.Destination, b.Destination) &&
		reflect.DeepEqual(a.Definition, b.Definition) && reflect.DeepEqual(t.actual, u.actual)
}

// A ledger is what the target says of the pipeline's tables at one moment.
type ledger struct {
	states map[schema.Name]change.TableState
	// shaper goes on from the states. It is nil without settings.
	shaper *shape.Shaper
}

func (r *run) readLedger(ctx context.Context) (*ledger, error) {
	var checkpoint *change.Checkpoint
	err := r.targets.with(ctx, func(c *target.Conn) error {
		ready, err := c.HasLedger(ctx)
		if err != nil || !ready {
			return cmp.Or(err, target.ErrNoPipeline)
		}
		checkpoint, err = target.ReadCheckpoint(ctx, c, r.Pipeline)
		return err
	})
	if errors.Is(err, target.ErrNoPipeline) {
		err = fmt.Errorf("%w: %q; load it with `plumline run` or `plumline snapshot`, or give the name that it runs under", err, r.Pipeline)
	}
	if err != nil {
		return nil, err
	}
	l := &ledger{states: map[schema.Name]change.TableState{}}
	for _, s := range checkpoint.Tables {
		// A dropped table keeps its name, which a new one may have too.
		if s.Phase != change.Dropped {
			l.states[s.Name] = s
		}
	}
	if r.Config != nil {
		l.shaper = shape.New(r.Config, checkpoint.Tables)
	}
	return l, nil
}

// newTable returns what the ledger says of a name.
func (r *run) newTable(l *ledger, name schema.Name) *table {
	t := &table{name: name, state: l.states[name], unwanted: !r.chosen(l, name)}
	if t.definition = l.shape(t.state.Definition); r.Config != nil && t.definition != nil {
		t.otherRules = ruleChange(r.Config, &t.state, t.definition)
	}
	return t
}

func (l *ledger) shape(t *schema.Table) *schema.Table {
	if l.shaper == nil {
		return t
	}
	return l.shaper.Table(t)
}

func (r *run) chosen(l *ledger, name schema.Name) bool {
	return (r.Tables == nil || r.Tables(name)) && (l.shaper == nil || l.shaper.Wanted(name))
}

// listTables returns the chosen tables that either side has, the largest first.
func (r *run) listTables(ctx context.Context) ([]*table, error) {
	l, err := r.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	tables, databases := map[schema.Name]*table{}, map[string]bool{r.Database: true}
	for name, state := range l.states {
		if replicated(&state) {
			if tables[name], databases[name.Database] = r.newTable(l, name), true; tables[name].otherRules != "" {
				r.otherRules.Store(true)
			}
		}
	}
	delete(databases, "")
	actual, sizes, err := r.from.tables(ctx, slices.Collect(maps.Keys(databases)), func(n schema.Name) bool { return r.chosen(l, n) })
	if err != nil {
		return nil, err
	}
	for _, a := range actual {
		if tables[a.Name] == nil {
			tables[a.Name] = r.newTable(l, a.Name)
		}
		tables[a.Name].actual, tables[a.Name].size = l.shape(a), sizes[a.Name]
	}
	maps.DeleteFunc(tables, func(_ schema.Name, t *table) bool { return !t.expected() })
	return slices.SortedFunc(maps.Values(tables), func(a, b *table) int { return cmp.Compare(b.size.Bytes, a.size.Bytes) }), nil
}

// reread returns the table as it is now.
func (r *run) reread(ctx context.Context, t *table) (*table, error) {
	l, err := r.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	now := r.newTable(l, t.name)
	actual, err := r.from.table(ctx, t.name)
	now.actual, now.size = l.shape(actual), t.size
	return now, err
}

// obstacle says why the table's state does not allow a comparison, or is empty.
func (t *table) obstacle() string {
	switch s := &t.state; {
	case s.Phase == change.Tracked:
		return "it is missing on the target: the pipeline does not replicate it"
	case !complete(s) || s.Definition == nil || s.Destination == nil:
		return strings.TrimSuffix(fmt.Sprintf("it is %s, not live: %s", s.Phase, s.Reason), ": ")
	case t.otherRules != "":
		return "it was copied under other rules than those in these settings (" + t.otherRules + "); give verify the daemon's settings, or restart the daemon with these"
	case t.actual == nil:
		return "it is live on the target, and the source has no such table"
	}
	return ""
}

// inspect returns the table's destination with the types that it has now, and what keeps its columns
// from being compared.
func (r *run) inspect(ctx context.Context, t *table) (mirror *schema.Destination, problems []string, err error) {
	mirror = new(*t.state.Destination)
	err = r.targets.with(ctx, func(c *target.Conn) error {
		exists, err := c.Exists(ctx, mirror.Schema, mirror.Table)
		if err != nil || !exists {
			problems = []string{fmt.Sprintf("table %s is missing on the target", mirror)}
			return err
		}
		stored, err := c.StoredColumns(ctx, target.Table{Destination: mirror})
		if mirror.Shared() {
			mirror.Columns = widened(mirror.Columns, stored)
		}
		problems = slices.Concat(sourceMismatches(t), targetMismatches(mirror, stored))
		return err
	})
	return mirror, problems, err
}

// widened notes the columns of a shared table that other source tables have given another type.
func widened(columns []schema.TargetColumn, stored []target.StoredColumn) []schema.TargetColumn {
	columns = slices.Clone(columns)
	for i, c := range columns {
		at := slices.IndexFunc(stored, func(s target.StoredColumn) bool { return s.Name == c.Name })
		if at >= 0 && target.Unbounded(stored[at].Type) != target.Unbounded(cmp.Or(c.Stored, c.Type)) {
			columns[i].Stored = stored[at].Type
		}
	}
	return columns
}

// sourceMismatches lists where the source's columns are not those that the pipeline mirrors.
func sourceMismatches(t *table) (problems []string) {
	known := t.definition
	for _, c := range t.actual.Columns {
		if at := known.Column(c.Name); at < 0 {
			problems = append(problems, fmt.Sprintf("source column %s is missing on the target", c.Name))
		} else if k := known.Columns[at]; k.Kind != c.Kind || target.Unbounded(k.Type) != target.Unbounded(c.Type) {
			problems = append(problems, fmt.Sprintf("column %s is %s on the source, and is replicated as %s", c.Name, cmp.Or(c.Type, string(c.Kind)), cmp.Or(k.Type, string(k.Kind))))
		}
	}
	for _, c := range known.Columns {
		if t.actual.Column(c.Name) < 0 {
			problems = append(problems, fmt.Sprintf("column %s is replicated, and the source does not have it", c.Name))
		}
	}
	// Two columns that have traded names would show the values of one that is hidden.
	if problems == nil && known.Whole != nil && !slices.Equal(commonNames(known.Whole, t.actual.Plain()), commonNames(t.actual.Plain(), known.Whole)) {
		problems = []string{"the source has its columns in another order than the pipeline"}
	}
	return problems
}

// commonNames lists the columns of a that b has too.
func commonNames(a, b *schema.Table) (names []string) {
	for _, c := range a.Columns {
		if b.Column(c.Name) >= 0 {
			names = append(names, strings.ToLower(c.Name))
		}
	}
	return names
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
	for _, c := range d.Shaping.Added {
		if _, ok := types[c.Name]; !ok {
			problems = append(problems, fmt.Sprintf("column %s is missing on the target", c.Name))
		}
		delete(types, c.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if !d.Adopted && !d.Shared() && !slices.Contains(d.Former, name) {
			problems = append(problems, fmt.Sprintf("column %s is only on the target", name))
		}
	}
	return problems
}
