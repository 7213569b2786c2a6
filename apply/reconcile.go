package apply

import (
	"context"
	"fmt"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

// reconcile makes the table equal to the shadow, touching only the rows that differ. Rows that the
// shadow lacks count as deleted on the source.
func (j *Job) reconcile(ctx context.Context, c *target.Conn) error {
	t, all := j.final, j.shadowRows()
	if done, err := j.fillEmpty(ctx, c, all); done || err != nil {
		return err
	}
	c.Use(target.ByScan)
	if t.Keeps() {
		reevaluate(c, t)
	}
	differs := "true"
	if t.Key != nil {
		differs = j.prune(c, all)
	} else if err := j.pruneCopies(ctx, c, all); err != nil {
		return err
	}
	s, values := j.newSieve(c, target.ByScan), target.Prefixed("s", target.Numbered(len(t.StagedTypes())))
	n, err := c.Count(ctx, s.rows.Insert(fmt.Sprintf("SELECT %s, row_number() OVER () - 1 FROM %s s WHERE %s", target.List(values), t.Shaped(all), differs)))
	if err != nil {
		return err
	}
	return s.store(ctx, 0, n)
}

// shadowRows returns the shadow as a relation of staged rows.
func (j *Job) shadowRows() string {
	names := j.shadow.Names()
	if j.shadow.Stamped() {
		names = append(names, j.shadow.AddedNames()[:2]...)
	}
	return fmt.Sprintf("(SELECT %s FROM %s)", target.Pairwise(names, " AS ", target.Numbered(len(names)), ", "), j.shadow.Quoted())
}

// fillEmpty takes the short way into a table that has none of the job's rows, unless it refuses one.
func (j *Job) fillEmpty(ctx context.Context, c *target.Conn, rows string) (done bool, err error) {
	t := j.final
	if t.Adopted {
		return false, nil
	}
	if empty, err := c.LacksRows(ctx, t); err != nil || !empty {
		return false, err
	}
	c.Use(target.Freely)
	err = c.Attempt(ctx, func() error {
		c.Queue(t.Insert(rows))
		return nil
	})
	if refused(err) {
		return false, nil
	}
	return true, err
}

// reevaluate holds the rows that the source no longer has to the present filter and computed columns.
func reevaluate(c *target.Conn, t target.Table) {
	if t.Shaping.Filter != "" {
		c.Queuef("DELETE FROM %s t WHERE CASE WHEN %s THEN (%s) IS NOT TRUE END", t.Quoted(), t.Mine(), t.Shaping.Filter)
	}
	for _, column := range t.Shaping.Added {
		if column.Role == schema.RoleComputed {
			c.Queuef("UPDATE %s t SET %s = %s WHERE CASE WHEN %s THEN %[2]s::text IS DISTINCT FROM %[3]s::text END", t.Quoted(), target.Quote(column.Name), column.SQL, t.Mine())
		}
	}
}

// prune deals with the stored rows that the shadow does not replace, and returns the condition that
// a shaped row s differs from the stored one.
func (j *Job) prune(c *target.Conn, all string) (differs string) {
	t, numbered := j.final, target.Numbered(len(j.final.Columns))
	// The stored values are converted, not the source's, which may not fit.
	own, values := t.Fetched("t", t.All()), target.Prefixed("s", numbered)
	key := target.Pick(own, t.Key)
	matches := target.Equal(key, target.Pick(values, t.Key))
	among := func(rows string) string { return fmt.Sprintf("EXISTS (SELECT 1 FROM %s s WHERE %s)", rows, matches) }
	gone := t.Mine() + " AND NOT " + among(t.Shaped(all))
	if t.Keeps() && t.Shaping.Filter != "" {
		c.Queuef("DELETE FROM %s t WHERE %s AND %s", t.Quoted(), gone, among(all))
	}
	c.Queue(t.Purge("", gone, "NULL"))
	if t.Adopted {
		c.Queuef("DELETE FROM %s t USING (SELECT %s FROM %[1]s t WHERE %[5]s AND %[6]s GROUP BY %[3]s HAVING count(*) > 1) s WHERE %[4]s AND %[5]s",
			t.Quoted(), target.Pairwise(key, " AS ", numbered, ", "), target.List(key), target.Equal(key, values), t.Mine(), among(all))
	}
	same := []string{t.Mine(), matches, j.shadow.Same(own, values, t.All())}
	for i, column := range t.Shaping.Added {
		switch stored, value := "t."+t.AddedNames()[i], "s."+t.AddedValues()[i]; column.Role {
		case schema.RoleComputed:
			same = append(same, stored+"::text IS NOT DISTINCT FROM "+value+"::text")
		case schema.RoleDeletedAt:
			same = append(same, "("+stored+" IS NULL) = ("+value+" IS NULL)")
		default:
		}
	}
	return fmt.Sprintf("NOT EXISTS (SELECT 1 FROM %s t WHERE %s)", t.Quoted(), target.And(same))
}

// pruneCopies empties a table without a key of all but the rows that it keeps.
func (j *Job) pruneCopies(ctx context.Context, c *target.Conn, all string) error {
	t := j.final
	present := fmt.Sprintf("FROM %s t WHERE %s AND %s", t.Quoted(), t.Mine(), t.Unmarked())
	if !t.Keeps() {
		c.Queue("DELETE " + present)
		return nil
	}
	stamps := ""
	if t.Shaping.OnDelete == schema.Mark {
		stamps = ", now(), '" + target.Deleted + "'::text AS operation"
	} else if t.Stamped() {
		stamps = ", NULL::timestamptz, NULL::text"
	}
	gone, numbered := c.Stage(t.StagedTypes(), nil), target.Numbered(len(t.Columns))
	c.Queue(gone.Insert(fmt.Sprintf("SELECT g.*%s FROM (SELECT %s %s EXCEPT ALL SELECT %s FROM %s s) g",
		stamps, target.Pairwise(t.Fetched("t", t.All()), " AS ", numbered, ", "), present, target.List(numbered), all)))
	c.Queue("DELETE " + present)
	return upsert(ctx, c, t, gone.Relation(), target.ByScan)
}
