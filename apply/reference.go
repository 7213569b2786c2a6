package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
)

// stageReferences stages tuples of values for the columns at places, each followed by its number.
func stageReferences(ctx context.Context, c *target.Conn, t target.Table, places []int, tuples []string) (target.Staged, error) {
	types := target.Pick(t.Types(), places)
	for i := range types {
		types[i] = target.Unbounded(types[i])
	}
	values := c.Stage(append(types, "integer"), spreadWithin(t, places))
	row := change.AppendCount(nil, len(places)+1)
	return values, c.Fill(ctx, values, func(write func([]byte) error) error {
		for i, tuple := range tuples {
			row = appendInteger(append(row[:2], tuple...), i)
			if err := write(row); err != nil {
				return err
			}
		}
		return nil
	})
}

// referenceColumns returns the columns at places of the table t, and their staged counterparts in s.
func referenceColumns(t target.Table, places []int) (own, staged []string) {
	return t.Own("t", places), t.Stored(target.Prefixed("s", target.Numbered(len(places))), places)
}

// nearQueries return the given columns of the rows whose reference may equal a staged one under the
// source's collation. A row may come more than once.
func nearQueries(ctx context.Context, c *target.Conn, t target.Table, key *schema.ForeignKey, values target.Staged, columns []string) ([]string, error) {
	r := t.Reference(key)
	own, staged := referenceColumns(t, r.Places)
	query := func(relation string, conditions ...string) string {
		if len(r.Exact) > 0 {
			conditions = append(conditions, target.Equal(target.Pick(own, r.Exact), target.Pick(staged, r.Exact)))
		}
		return fmt.Sprintf("SELECT DISTINCT %s FROM %s t JOIN %s s ON %s", target.List(columns), t.Quoted(), relation, target.And(append(conditions, t.Mine())))
	}
	if r.Collated == nil {
		return []string{query(values.Relation())}, nil
	}
	exact := fmt.Sprintf("(SELECT DISTINCT %s FROM %s s)", target.List(append(target.Pick(target.Numbered(len(own)), r.Exact), "0")), values.Relation())
	odd, err := c.Query(ctx, fmt.Sprintf("SELECT 1 FROM %s s WHERE %s = %s LIMIT 1", values.Relation(), r.Bucket(staged), target.OddBucket))
	if len(odd) > 0 {
		return []string{query(exact)}, err
	}
	return []string{query(values.Relation(), r.Bucket(own)+" = "+r.Bucket(staged)), query(exact, r.Bucket(own)+" = "+target.OddBucket)}, err
}

// addSpellings adds the other spellings that child rows have for the old values of moves. Only the
// source knows which values are equal, and its answer holds at any position.
func (a *Applier) addSpellings(ctx context.Context, e *edge, values target.Staged, plan target.Plan, olds []string, moves map[string][]byte) error {
	child := e.child.target()
	queries, err := nearQueries(ctx, a.Conn, child, e.key, values, child.Fetched("t", e.to))
	if err != nil {
		return err
	}
	columns := target.Pick(child.Source.Columns, e.to)

	var near []string
	ask := func() error {
		pairs, err := a.Source.Alike(ctx, columns, splitTuples(near), splitTuples(olds))
		for _, pair := range pairs {
			// A row that a cascade would leave as it is must not match, or it would match for ever.
			spelling, next := near[pair[0]], moves[olds[pair[1]]]
			if e.key.OnUpdate != schema.Cascade || string(moved([]byte(spelling), next)) != spelling {
				moves[spelling] = next
			}
		}
		near = near[:0]
		return err
	}
	a.Conn.Use(plan)
	for _, query := range queries {
		err := a.Conn.CopyOut(ctx, query, func(row change.Row) error {
			if _, known := moves[string(row[2:])]; known || slices.ContainsFunc(row.Fields(nil), change.Field.IsNull) {
				return nil
			}
			if near = append(near, string(row[2:])); len(near) < 10_000 {
				return nil
			}
			return ask()
		})
		if err != nil {
			return err
		}
	}
	if len(near) == 0 {
		return nil
	}
	return ask()
}
