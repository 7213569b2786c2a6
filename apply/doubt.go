package apply

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/target"
)

// doubts are the rows that must be read from the source again: by their keys, and by the values of
// their foreign keys.
type doubts struct {
	keys       map[string]bool
	references map[int]map[string]bool
}

func (d *doubts) addKey(key []byte) {
	if d.keys == nil {
		d.keys = map[string]bool{}
	}
	d.keys[string(key)] = true
}

func (d *doubts) addReference(key int, tuple []byte) {
	if d.references == nil {
		d.references = map[int]map[string]bool{}
	}
	if d.references[key] == nil {
		d.references[key] = map[string]bool{}
	}
	d.references[key][string(tuple)] = true
}

// maxDoubts bounds the keys held in memory. Past it, reading the whole table is no worse.
const maxDoubts = 500_000

// settle replaces the rows in doubt by the source's.
func (r *replay) settle(ctx context.Context) error {
	d := r.doubts
	if r.doubts = (doubts{}); d.keys == nil && d.references == nil {
		return nil
	}
	places := slices.Clone(r.Key)
	for number := range d.references {
		places = append(places, r.Source.Places(r.Source.ForeignKeys[number].Columns)...)
	}
	// An altered value does not find its row on the source.
	if altered, err := r.alteredAmong(ctx, r.conn, places); err != nil {
		return err
	} else if altered != "" {
		return errDoubtsAll
	}
	for number, tuples := range d.references {
		if err := r.findReferrers(ctx, &d, number, slices.Collect(maps.Keys(tuples))); err != nil {
			return err
		}
	}
	for key := range d.keys {
		r.bury(r.remove([]byte(key)), 0)
	}
	if err := r.reread(ctx, r.Key, d.keys); err != nil {
		return err
	}
	for number, tuples := range d.references {
		if err := r.reread(ctx, r.Source.Places(r.Source.ForeignKeys[number].Columns), tuples); err != nil {
			return err
		}
	}
	return r.merge(ctx, r.conn)
}

// findReferrers doubts the keys of the rows that may refer to one of the tuples.
func (r *replay) findReferrers(ctx context.Context, d *doubts, number int, tuples []string) error {
	key := &r.Source.ForeignKeys[number]
	places := r.Source.Places(key.Columns)
	plan, err := r.conn.PlanFor(ctx, r.Table, places)
	if err != nil {
		return err
	}
	values, err := stageReferences(ctx, r.conn, r.Table, places, tuples)
	if err != nil {
		return err
	}
	queries, err := nearQueries(ctx, r.conn, r.Table, key, values, r.Fetched("t", r.Key))
	if err != nil {
		return err
	}
	r.conn.Use(plan)
	for _, query := range queries {
		err := r.conn.CopyOut(ctx, query, func(row change.Row) error {
			if d.addKey(row[2:]); len(d.keys) > maxDoubts {
				return errDoubtsAll
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// reread takes in the source's rows that have one of the tuples in the columns at places.
func (r *replay) reread(ctx context.Context, places []int, tuples map[string]bool) error {
	const perQuery = 500
	for part := range slices.Chunk(slices.Collect(maps.Keys(tuples)), perQuery) {
		if err := r.load(ctx, change.Match{Places: places, Tuples: splitTuples(part)}); errors.Is(err, change.ErrUnmatchable) {
			return errDoubtsAll
		} else if err != nil {
			return err
		}
	}
	return nil
}

// reload replaces all rows by the source's.
func (r *replay) reload(ctx context.Context) error {
	r.reset()
	r.conn.ShareRows(r.Table)
	r.conn.Use(target.Freely)
	if r.Key == nil {
		r.conn.Queuef("DELETE FROM %s t WHERE %s AND %s", r.Quoted(), r.Mine(), r.Unmarked())
	} else {
		r.conn.Queue(r.Purge("", r.Mine(), "NULL"))
	}
	if err := r.load(ctx, change.Match{}); err != nil {
		return err
	}
	return r.merge(ctx, r.conn)
}

func (r *replay) load(ctx context.Context, match change.Match) error {
	var c rowChange
	r.read = true
	altered, err := r.source(ctx, r.Job, match, func(rows []byte) error {
		for rows = slices.Clone(rows); len(rows) > 0; {
			rows = c.next(change.Insert, rows, false)
			if err := r.put(&c, match.Places != nil); err != nil {
				return err
			}
		}
		if r.size() < replayBudget {
			return nil
		}
		return r.merge(ctx, r.conn)
	})
	r.a.Ledger.KeepOriginals(r.conn, &r.State, altered)
	return err
}
