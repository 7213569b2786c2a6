package load

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
)

// A postgresWriter writes the batches of one feed.
type postgresWriter struct {
	*postgresSink
	mode string
	// shaped is the table as the rules see it, if they filter rows or add columns.
	shaped *target.Table
	// columns, into, names and types have an entry for each value that is written.
	columns      []schema.Column
	into         []schema.StoredColumn
	names, types []string
	key          []int
	// changes is nil if all values go as they are. sent describes them once they are changed.
	changes []conversion
	sent    []schema.Column
	binary  bool
	// work is a temporary table that the rows pass through, if any.
	work string
	plan target.Plan

	fields    []change.Field
	row, line []byte
}

// A conversion appends the field that is sent for a value.
type conversion func(dst []byte, field change.Field) ([]byte, error)

func (s *postgresSink) writer(ctx context.Context, f *feed) (writer, error) {
	f.readAs(func(typ string) bool { return strings.HasSuffix(typ, " with time zone") })
	w := &postgresWriter{postgresSink: s, mode: f.mode, columns: f.as.Columns, into: f.into, key: f.key}
	if err := w.addColumns(ctx, f); err != nil {
		return nil, err
	}
	for _, column := range w.into {
		if column.Generated {
			return nil, fmt.Errorf("the table's column %s is generated, and takes no values; leave it out with select", column.Name)
		}
		w.names, w.types = append(w.names, target.Quote(column.Name)), append(w.types, column.Type)
	}
	w.chooseConversions(&f.rounded)
	if f.merges() || !s.made && !s.existing.Copyable {
		return w.write, w.provideWork(ctx)
	}
	return w.write, nil
}

// addColumns adds the columns that the rules have the target fill.
func (w *postgresWriter) addColumns(ctx context.Context, f *feed) error {
	t, err := w.design(ctx, f.Input, f.as, namesOf(f.into))
	if err != nil || !t.Evaluates() {
		return err
	}
	w.shaped = &t
	for _, added := range t.Shaping.Added {
		at := place(added.Name, namesOf(f.table.columns))
		if at < 0 {
			return fmt.Errorf("the table has no column %s, which a rule fills; add it", added.Name)
		}
		if added.Role == schema.RoleOrigin && w.key != nil {
			w.key = append(slices.Clip(w.key), len(w.columns))
		}
		w.columns = append(slices.Clip(w.columns), schema.Column{Name: added.Name, Kind: schema.Text})
		w.into = append(slices.Clip(w.into), f.table.columns[at])
	}
	return nil
}

// chooseConversions keeps the rows binary, which halves the server's work, unless some value has to
// be parsed as another type.
func (w *postgresWriter) chooseConversions(rounded *int64) {
	w.sent, w.binary, w.changes = slices.Clone(w.columns), true, make([]conversion, len(w.columns))
	for i := range w.columns {
		f := newFit(&w.columns[i], w.into[i], rounded)
		from, to := f.from, f.to
		same := layoutOf(value.TargetType(f.column)) == layoutOf(w.into[i].Type) || from.class == text && to.class == text
		switch recast, sent := f.recast(); {
		case same && f.sure():
		case same:
			w.changes[i] = func(dst []byte, field change.Field) ([]byte, error) {
				_, err := f.appendText(dst, field)
				return append(dst, field...), err
			}
		case recast != nil:
			w.changes[i], w.sent[i] = recast, sent
		case f.sure() && to.class != text:
			w.binary = false
		default:
			w.sent[i], w.binary = schema.Column{Kind: schema.Text}, w.binary && to.class == text
			w.changes[i] = func(dst []byte, field change.Field) ([]byte, error) {
				out, err := f.appendText(append(dst, 0, 0, 0, 0), field)
				binary.BigEndian.PutUint32(out[len(dst):], uint32(len(out)-len(dst)-4))
				return out, err
			}
		}
	}
	if !slices.ContainsFunc(w.changes, func(c conversion) bool { return c != nil }) {
		w.changes = nil
	}
}

// layoutOf is equal for types whose values have the same binary form.
func layoutOf(typ string) string { return typeSizes.ReplaceAllString(typ, "") }

func (w *postgresWriter) provideWork(ctx context.Context) (err error) {
	definition := "(" + target.Define(w.names, w.types) + ") ON COMMIT DROP" + w.Distributed(target.Pick(w.names, w.key)...)
	if w.work = w.works[definition]; w.work == "" {
		name := fmt.Sprintf("plumline_work_%d", len(w.works))
		w.c.Queue("CREATE TEMP TABLE " + name + " " + definition)
		w.work, w.works[definition] = "pg_temp."+name, "pg_temp."+name
	}
	if w.key != nil {
		d := &schema.Destination{Schema: w.filled.Schema, Table: w.filled.Table, Adopted: true}
		for _, column := range w.into {
			d.Columns = append(d.Columns, schema.TargetColumn{Name: column.Name})
		}
		w.plan, err = w.c.PlanFor(ctx, target.Table{Destination: d}, w.key)
	}
	return err
}

func (w *postgresWriter) write(ctx context.Context, rows []byte, count int64) (int64, error) {
	if err := w.expect(ctx, len(rows)); err != nil {
		return 0, err
	}
	err := w.c.Attempt(ctx, func() (err error) {
		if w.shaped != nil {
			if rows, count, err = w.shape(ctx, rows); err != nil {
				return err
			}
		}
		if w.work == "" {
			return w.copy(ctx, w.filled.Quoted(), rows)
		}
		w.c.Queue("TRUNCATE " + w.work)
		if err := w.copy(ctx, w.work, rows); err != nil {
			return err
		}
		w.merge(&count)
		return nil
	})
	if column, message, refused := target.Refusal(err); refused {
		return 0, &refusal{column: column, cause: target.Cause(err), detail: message}
	} else if err != nil {
		return 0, err
	}
	return count, nil
}

// shape has the target filter rows and add its columns, and takes them back.
func (w *postgresWriter) shape(ctx context.Context, rows []byte) (shaped []byte, count int64, err error) {
	t := *w.shaped
	w.c.TrimStages()
	staged := w.c.Stage(t.Types(), nil)
	if err := w.c.Fill(ctx, staged, target.OneByOne(func(write func([]byte) error) error { return write(rows) })); err != nil {
		return nil, 0, err
	}
	values := target.Numbered(len(t.Columns))
	for _, name := range t.AddedValues() {
		values = append(values, name+"::text")
	}
	w.c.Use(target.Freely)
	err = w.c.CopyOut(ctx, "SELECT "+target.List(values)+" FROM "+t.Shaped(staged.Relation())+" s", func(row change.Row) error {
		shaped, count = append(shaped, row...), count+1
		return nil
	})
	return shaped, count, err
}

func (w *postgresWriter) copy(ctx context.Context, table string, rows []byte) error {
	size := int64(len(rows))
	switch {
	case !w.binary || w.c.Pulls(size):
		return w.c.LoadText(ctx, table, w.names, w.types, size, func(write func([]byte) error) error {
			return w.each(rows, func(row []byte) error {
				w.line = value.AppendTextRow(w.line[:0], w.sent, row)
				return write(w.line)
			})
		})
	case w.changes == nil:
		return w.c.CopyIn(ctx, table, w.names, func(write func([]byte) error) error { return write(rows) })
	}
	return w.c.CopyIn(ctx, table, w.names, func(write func([]byte) error) error { return w.each(rows, write) })
}

// each passes on one row at a time, converted.
func (w *postgresWriter) each(rows []byte, write func(row []byte) error) (err error) {
	for len(rows) > 0 {
		var row change.Row
		if row, w.fields, rows = change.NextRow(rows, w.fields); w.changes != nil {
			w.row = append(w.row[:0], row[:2]...)
			for i, field := range w.fields {
				if convert := w.changes[i]; convert == nil || field.IsNull() {
					w.row = append(w.row, field...)
				} else if w.row, err = convert(w.row, field); err != nil {
					return err
				}
			}
			row = w.row
		}
		if err := write(row); err != nil {
			return err
		}
	}
	return nil
}

// merge queues moving the work table's rows into the table. An update sets count to the rows that it finds.
func (w *postgresWriter) merge(count *int64) {
	table, key := w.filled.Quoted(), target.Pick(w.names, w.key)
	insert := "INSERT INTO " + table + " (" + target.List(w.names) + ")"
	if w.Version >= 100000 {
		insert += " OVERRIDING SYSTEM VALUE"
	}
	insert += " SELECT * FROM " + w.work + " s"
	if w.mode == config.Append || w.mode == config.Overwrite {
		w.c.Queue(insert)
		return
	}
	matches := target.Equal(target.Prefixed("t", key), target.Prefixed("s", key))
	w.c.Use(target.ByScan)
	w.c.Queuef("DELETE FROM %s t USING %[1]s s WHERE %s AND %s", w.work, matches, w.StoredBefore("t", "s")) // the last row of a key wins
	w.c.Use(w.plan)

	var set []string
	for _, name := range w.names {
		if !slices.Contains(key, name) {
			set = append(set, name+" = s."+name)
		}
	}
	others := w.otherColumns()
	if w.Greenplum && (w.mode == config.Replace || w.mode == config.Upsert && others == nil) {
		// Greenplum 6 cannot move a row to another partition by UPDATE, and has no foreign keys to mind.
		w.c.Queuef("DELETE FROM %s t USING %s s WHERE %s; %s", table, w.work, matches, insert)
		return
	}
	for _, name := range others {
		if w.mode == config.Replace {
			set = append(set, name+" = DEFAULT")
		}
	}
	update := fmt.Sprintf("UPDATE %s t SET %s FROM %s s WHERE %s", table, target.List(set), w.work, matches)
	if set == nil {
		update = fmt.Sprintf("SELECT FROM %s t JOIN %s s ON %s", table, w.work, matches)
	}
	if w.mode == config.Update {
		w.c.QueueCounted(update, func(n int64) error { *count = n; return nil })
		return
	}
	w.c.Queuef("%s; %s WHERE NOT EXISTS (SELECT 1 FROM %s t WHERE %s)", update, insert, table, matches)
}

// otherColumns returns the quoted names of the columns that take values and are not loaded.
func (w *postgresWriter) otherColumns() (names []string) {
	if w.made {
		return nil
	}
	for _, column := range w.existing.Columns {
		if !column.Generated && !slices.Contains(w.into, column) {
			names = append(names, target.Quote(column.Name))
		}
	}
	return names
}
