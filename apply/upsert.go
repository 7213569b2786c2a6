package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/target"
)

// upsert queues storing the rows of a relation, whose columns are c0, c1 and so on, in place of
// those with their keys. It serves tables that a user made too: values are converted to the stored
// types or refused, and columns that mirror nothing keep what they hold.
func upsert(ctx context.Context, c *target.Conn, t target.Table, rows string, plan target.Plan) error {
	values := target.Prefixed("s", target.Numbered(len(t.Columns)))
	stored := t.Stored(values, t.All())
	shaped := t.Shaped(rows)
	for place := range t.Columns {
		refuseMisfit(c, t, shaped, place)
	}
	override := ""
	if c.Version >= 100000 {
		override = "OVERRIDING SYSTEM VALUE"
	}
	insert := func(columns, values []string, from string) {
		c.Queuef("INSERT INTO %s (%s) %s SELECT %s FROM %s s %s", t.Quoted(), target.List(append(columns, t.AddedNames()...)), override,
			target.List(slices.Concat(values, target.Prefixed("s", t.AddedValues()))), shaped, from)
	}
	if t.Key == nil {
		insert(t.Names(), stored, "")
		return nil
	}
	extras, extraTypes, err := extraColumns(ctx, c, t)
	if err != nil {
		return err
	}
	key := target.Pick(values, t.Key)
	matches := target.Equal(target.Prefixed("t", target.Pick(t.Names(), t.Key)), target.Pick(stored, t.Key)) + " AND " + t.MineJoined()
	remove := fmt.Sprintf("DELETE FROM %s t USING %s s WHERE %s", t.Quoted(), rows, matches)
	c.Use(plan)
	if extras == nil {
		c.Queue(remove)
		insert(t.Names(), stored, "")
		return nil
	}
	// An UPDATE would do, but Greenplum 6 cannot move a row to another partition.
	kept := c.Stage(append(target.Pick(t.Types(), t.Key), extraTypes...), spreadWithin(t, t.Key))
	c.Queue(kept.Insert(fmt.Sprintf("SELECT DISTINCT ON (%s) %[1]s, %s FROM %s t JOIN %s s ON %s",
		target.List(key), target.List(target.Prefixed("t", extras)), t.Quoted(), rows, matches)))
	c.Queue(remove)
	columns := target.Prefixed("k", target.Numbered(len(key)+len(extras)))
	on := target.Equal(columns[:len(key)], key)
	c.Use(target.ByScan)
	insert(append(t.Names(), extras...), append(slices.Clone(stored), columns[len(key):]...), fmt.Sprintf("JOIN %s k ON %s", kept.Relation(), on))
	insert(t.Names(), stored, fmt.Sprintf("WHERE NOT EXISTS (SELECT 1 FROM %s k WHERE %s)", kept.Relation(), on))
	return nil
}

// refuseMisfit queues the check that the values of one column stay the same in its stored type.
func refuseMisfit(c *target.Conn, t target.Table, rows string, place int) {
	column := t.Columns[place]
	if misfit := t.Misfit(fmt.Sprint("s.c", place), place); misfit != "" {
		c.QueueRefusal(fmt.Sprintf("SELECT 1 FROM %s s WHERE %s LIMIT 1", rows, misfit), func([]string) error {
			return fmt.Errorf("%w, which is %s and would have to be %s", target.ErrMisfit, column.Stored, column.Type)
		})
	}
}

// extraColumns returns the quoted names and the types of an adopted table's own columns.
func extraColumns(ctx context.Context, c *target.Conn, t target.Table) (names, types []string, err error) {
	if !t.Adopted {
		return nil, nil, nil
	}
	columns, err := c.StoredColumns(ctx, t)
	mirrored := append(t.Names(), t.AddedNames()...)
	for _, column := range columns {
		if name := target.Quote(column.Name); !column.Generated && !slices.Contains(mirrored, name) {
			names, types = append(names, name), append(types, column.Type)
		}
	}
	return names, types, err
}
