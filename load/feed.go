package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
)

// A feed is an input as it fits the table.
type feed struct {
	*Input
	table *table
	// into holds the table's column for each of the input's.
	into []schema.StoredColumn
	// key holds the places of the columns by which rows are matched, if any are.
	key  []int
	mode string

	// as is the definition by which the rows are read.
	as        *schema.Table
	write     writer
	increment *increment
	// rounded counts the values of the batch that is being written.
	rounded int64
}

// columnNames returns the names that an input's columns ask for on the target.
func columnNames(t *config.Transfer, in *Input) ([]string, error) {
	columns := in.Definition.Columns
	if len(t.Columns) > 0 && t.Columns[0] != "*" {
		if len(t.Columns) != len(columns) {
			return nil, fmt.Errorf("%s gives %d values, and columns names %d; make the two lists agree", in.Label, len(columns), len(t.Columns))
		}
		return t.Columns, nil
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = cmp.Or(column.Alias, column.Name)
		for _, rename := range t.Rename {
			if strings.EqualFold(rename.Column, column.Name) {
				names[i] = rename.To
			}
		}
	}
	return names, nil
}

// place finds a name, which may be in quotes: as it is, or in another case, or as a new table would spell it.
func place(name string, names []string) int {
	bare := config.Unquote(name).Text
	for _, same := range []func(string) bool{
		func(other string) bool { return other == name || other == bare },
		func(other string) bool { return strings.EqualFold(config.Unquote(other).Text, bare) },
		func(other string) bool {
			return strings.EqualFold(other, schema.ColumnName(bare, false, func(string) bool { return false }))
		},
	} {
		if at := slices.IndexFunc(names, same); at >= 0 {
			return at
		}
	}
	return -1
}

func places(setting string, wanted, names []string) ([]int, error) {
	found := make([]int, len(wanted))
	for i, name := range wanted {
		if found[i] = place(name, names); found[i] < 0 {
			return nil, fmt.Errorf("%s names the column %s, which is not among those loaded: %s", setting, name, strings.Join(names, ", "))
		}
	}
	return found, nil
}

func namesOf(columns []schema.StoredColumn) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// matchInputs makes the feeds, and settles the mode.
func (r *run) matchInputs() error {
	t := r.Transfer
	keyed := true
	for _, in := range r.Inputs {
		f := &feed{Input: in, table: r.table}
		if err := f.match(t, r.table); err != nil {
			return err
		}
		r.feeds, keyed = append(r.feeds, f), keyed && f.key != nil
	}
	for _, rename := range t.Rename {
		if t.Into != "" && !slices.ContainsFunc(r.Inputs, func(in *Input) bool { return in.Definition.Column(rename.Column) >= 0 }) {
			return fmt.Errorf("rename names the column %s, which the load does not read", rename.Column)
		}
	}
	switch r.mode = t.Mode; {
	case t.Mode != "":
	case t.Incremental == "":
		r.mode = config.Overwrite
	case keyed:
		r.mode = config.Upsert
	default:
		r.mode = config.Append
	}
	if r.merges() && !keyed {
		return errors.New("mode " + r.mode + " needs a key, and the loaded columns hold none; name its columns in key")
	}
	for _, f := range r.feeds {
		f.mode = r.mode
	}
	return nil
}

func (f *feed) match(t *config.Transfer, to *table) error {
	names, err := columnNames(t, f.Input)
	if err != nil {
		return err
	}
	stored := namesOf(to.columns)
	if len(t.Columns) == 1 && t.Columns[0] == "*" {
		all := slices.Clone(stored)
		if len(all) != len(names) {
			all = namesOf(slices.DeleteFunc(slices.Clone(to.columns), func(c schema.StoredColumn) bool { return c.Generated }))
		}
		if len(all) != len(names) {
			return fmt.Errorf("%s gives %d values, and the table has %d columns; list the columns that take them", f.Label, len(names), len(stored))
		}
		names = all
	}
	for _, name := range names {
		at := place(name, stored)
		if at < 0 {
			return fmt.Errorf("the table has no column %s for %s; add it, send the values elsewhere with rename or columns, or leave them out with select", name, f.Label)
		}
		if slices.Contains(f.into, to.columns[at]) {
			return fmt.Errorf("two values of %s go to the column %s; give one another name", f.Label, stored[at])
		}
		f.into = append(f.into, to.columns[at])
	}
	loaded := namesOf(f.into)
	if len(t.Key) > 0 {
		f.key, err = places("key", t.Key, loaded)
		return err
	}
	for _, key := range to.keys {
		// The origin is the same in all of an input's rows, and the writer adds it.
		origin := f.Config.For(f.Definition.Name).OriginColumn
		key = slices.DeleteFunc(slices.Clone(key), func(name string) bool { return strings.EqualFold(name, origin) })
		if found, err := places("", key, loaded); err == nil && len(found) > 0 {
			f.key = found
			return nil
		}
	}
	f.key = f.Definition.Key()
	return nil
}

// readAs starts the definition by which the rows are read. A TIMESTAMP on its way to a column that
// holds no instants is read as the source's wall clock shows it.
func (f *feed) readAs(holdsInstants func(typ string) bool) {
	as := *f.Definition
	as.Columns = slices.Clone(as.Columns)
	for i := range as.Columns {
		if c := &as.Columns[i]; f.MySQL && c.Kind == schema.Timestamp && c.As == "" && !c.Masked() && !holdsInstants(f.into[i].Type) {
			c.Kind = schema.DateTime
		}
	}
	f.as = &as
}
