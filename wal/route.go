package wal

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/value"
)

// A relation is the last Relation message for a part.
type relation struct {
	*pglogrepl.RelationMessage
	// route holds as of the decoder's epoch, which is 0 for a new message. It is nil if the rows go nowhere.
	route *route
	epoch int
}

func (rel *relation) partIn(p *schema.Relation) *schema.Part {
	if i := slices.IndexFunc(p.Parts, func(part schema.Part) bool { return part.OID == rel.RelationID }); i >= 0 {
		return &p.Parts[i]
	}
	return nil
}

// A route says how a relation's tuples become rows.
type route struct {
	table  *table
	shaped *schema.Table
	// places gives the place in the plain definition of each column of a tuple.
	places  []int
	columns []column
	// generated holds the plain places of the wanted columns that tuples lack.
	generated []int
	keyed     bool
	screen    *value.Screen
}

// A column is one of a shaped definition.
type column struct {
	place  int
	native *value.Native
	inKey  bool
}

// route returns where a relation's rows go, or nil.
func (d *decoder) route(ctx context.Context, oid uint32) (*route, error) {
	rel := d.relations[oid]
	if rel == nil {
		return nil, errMalformed
	} else if rel.epoch == d.epoch {
		return rel.route, nil
	}
	t, fresh := d.parts[oid], rel.epoch == 0
	if t == nil && fresh || d.streams(t) && (fresh && d.open.commit >= t.checked || layout(rel, t.plain()) == nil) {
		if err := d.lookAhead(ctx, rel); err != nil {
			return nil, err
		}
	}
	var err error
	if rel.route, rel.epoch = nil, d.epoch; d.streams(d.parts[oid]) {
		rel.route, err = d.newRoute(rel, d.parts[oid])
	}
	return rel.route, err
}

func (d *decoder) streams(t *table) bool {
	return t != nil && !t.shaped.Postgres.Ahead && t.shaped.Periodic() == "" && t.shaped.Unsupported == "" && d.Wanted(t.shaped.Name)
}

func (d *decoder) newRoute(rel *relation, t *table) (r *route, err error) {
	plain, key := t.plain(), t.shaped.Key()
	r = &route{table: t, shaped: t.shaped, places: layout(rel, plain), keyed: key != nil}
	for i, c := range t.shaped.Columns {
		place := plain.Column(c.Name)
		c.Mask = schema.Mask{}
		if r.columns = append(r.columns, column{place, value.NativeOf(&c), slices.Contains(key, i)}); !slices.Contains(r.places, place) {
			r.generated = append(r.generated, place)
		}
	}
	r.screen, err = value.NewScreen(t.shaped, d.Server.Version, d.Server.Target)
	return r, err
}

// layout returns the place of each of a relation's columns in a plain definition, or nil if that is
// not the definition that the relation had.
func layout(rel *relation, t *schema.Table) []int {
	p, key := t.Postgres, t.Key()
	part := rel.partIn(p)
	if part == nil || key == nil && !p.InsertOnly && rel.ReplicaIdentity != 'f' {
		return nil
	}
	places, order := []int{}, part.Order
	if order != nil && len(order) != len(t.Columns) {
		return nil
	}
	for place := range t.Columns {
		if order != nil {
			place = order[place]
		}
		identifies := !p.InsertOnly && slices.Contains(key, place)
		if len(places) == len(rel.Columns) || rel.Columns[len(places)].Name != t.Columns[place].Name {
			if t.Columns[place].Generated == "" || identifies {
				return nil
			}
			continue
		}
		c, a := rel.Columns[len(places)], p.Attributes[place]
		if c.DataType != a.Type || c.TypeModifier != a.Modifier || identifies && c.Flags&1 == 0 {
			return nil
		}
		places = append(places, place)
	}
	if len(places) < len(rel.Columns) {
		return nil
	}
	return places
}

// lookAhead asks the catalog what a Relation message means. Afterwards the table either has a
// definition that fits the message, or awaits a copy.
func (d *decoder) lookAhead(ctx context.Context, rel *relation) error {
	return d.With(ctx, func(c *pgsource.Conn) error {
		// Most messages follow an ANALYZE, or a change of the publication, and mean nothing.
		t := d.parts[rel.RelationID]
		if t != nil && layout(rel, t.plain()) != nil {
			if untouched, err := c.Untouched(ctx, t.shaped.Postgres, rel.partIn(t.shaped.Postgres)); untouched || err != nil {
				return err
			}
		}
		flushed, err := c.Flushed(ctx)
		if err != nil {
			return err
		}
		if err := c.AwaitVisible(ctx, d.open.xid); err != nil {
			return err
		}
		now, err := d.Publisher.Lookup(ctx, c, rel.RelationID)
		if err != nil {
			return err
		}
		if t == nil && now != nil {
			t = d.tables[now.Postgres.OID]
		}
		if !d.streams(t) {
			return nil
		}
		old := t.plain()
		if t.checked = flushed; now == nil || now.Postgres.OID != old.Postgres.OID {
			// It was dropped or detached since, as a survey will show.
			if layout(rel, old) != nil {
				return nil
			}
			return d.abandon(ctx, t, old, "it was altered, and then dropped or detached")
		}
		next := borneOut(old, now, rel)
		steps, reason, err := compare(ctx, c, old, next)
		switch {
		case err != nil:
			return err
		case reason != "":
			return d.abandon(ctx, t, now, reason)
		case layout(rel, old) != nil:
			return nil
		case layout(rel, next) == nil:
			return d.abandon(ctx, t, now, "its definition changed more than once before the stream came to it")
		}
		t.changed = time.Now()
		return d.announceAll(ctx, steps)
	})
}

// borneOut returns as much of the catalog's definition as a Relation message can show to hold at the
// stream's position: its columns, and its new partitions. The rest waits for a survey.
func borneOut(old, now *schema.Table, rel *relation) *schema.Table {
	next := clone(now)
	p, was := next.Postgres, old.Postgres
	next.Name, next.Unsupported, p.Periodic, p.InsertOnly = old.Name, old.Unsupported, was.Periodic, was.InsertOnly
	p.Parts = slices.DeleteFunc(p.Parts, func(part schema.Part) bool { return part.Member == "" && partOf(was, part) == nil })
	rewritten := rewrites(old, now)
	for _, part := range was.Parts {
		if is := partOf(p, part); is == nil {
			p.Parts = append(p.Parts, part)
		} else if !rewritten {
			is.File = part.File
		}
	}
	// Columns may have been added one by one, with rows between them.
	for fewer := next; layout(rel, fewer) == nil; {
		n := len(fewer.Columns) - 1
		if n <= 0 || p.Attributes[n].Number <= was.Numbers || slices.Contains(next.Key(), n) {
			return next
		}
		fewer = clone(fewer)
		fewer.Columns, fewer.Postgres.Attributes, fewer.Postgres.Numbers = fewer.Columns[:n], p.Attributes[:n], p.Attributes[n].Number-1
		for i := range fewer.Postgres.Parts {
			part := &fewer.Postgres.Parts[i]
			part.Order = slices.DeleteFunc(slices.Clone(part.Order), func(place int) bool { return place == n })
		}
		if layout(rel, fewer) != nil {
			return fewer
		}
	}
	return next
}
