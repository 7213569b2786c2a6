package target

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/plumline/plumline/internal/schema"
)

// A need is the type that one source table needs for a column of a shared table.
type need struct {
	typ   string
	inKey bool
}

func needsOf(d *schema.Destination) map[string]need {
	needs := map[string]need{}
	for place, column := range d.Columns {
		needs[column.Name] = need{cmp.Or(column.Stored, column.Type), slices.Contains(d.Key, place)}
	}
	for _, column := range d.Shaping.Added {
		needs[column.Name] = need{typ: column.Type}
	}
	return needs
}

func (c *Conn) reshapeShared(ctx context.Context, r Reshaping) error {
	t := r.New
	if r.Replaces() {
		return fmt.Errorf("%w: the partitions, distribution and storage of the shared table %s cannot change; drop it, and run plumline resync for its source tables", ErrBlocked, t)
	}
	c.Share(t)
	columns, err := c.StoredColumns(ctx, t)
	if err != nil {
		return err
	}
	stored := map[string]StoredColumn{}
	for _, column := range columns {
		stored[column.Name] = column
	}
	peers := sync.OnceValues(func() (all []map[string]need, err error) {
		found, err := r.Peers(ctx, c)
		for _, d := range found {
			all = append(all, needsOf(d))
		}
		return all, err
	})
	if r.Refill && !t.Keeps() && (r.rekeys() || r.converts()) {
		c.Use(Freely)
		c.Queuef("DELETE FROM %s t WHERE %s", t.Quoted(), t.Mine())
	}
	c.addShared(t, stored)
	if err := c.widenShared(ctx, t, stored, peers); err != nil {
		return err
	}
	drops, err := c.unneeded(ctx, r, stored, peers)
	if err != nil {
		return err
	}
	if set := r.ownUpdates(func(name string) bool { return stored[name].Name != "" && !slices.Contains(drops, name) }); set != nil {
		c.Use(Freely)
		c.Queuef("UPDATE %s t SET %s WHERE %s", t.Quoted(), List(set), t.Mine())
	}
	for _, name := range drops {
		c.Queuef("ALTER TABLE %s DROP COLUMN %s", t.Quoted(), Quote(name))
	}
	return nil
}

func (c *Conn) addShared(t Table, stored map[string]StoredColumn) {
	for _, column := range t.Columns {
		if stored[column.Name].Name == "" {
			c.Queuef("ALTER TABLE %s ADD %s %s", t.Quoted(), Quote(column.Name), column.Type)
		}
	}
	for _, column := range t.Shaping.Added {
		if stored[column.Name].Name == "" {
			c.Queuef("ALTER TABLE %s ADD %s", t.Quoted(), addedDefinition(column))
		}
	}
}

// widenShared gives each column the type that serves all source tables.
func (c *Conn) widenShared(ctx context.Context, t Table, stored map[string]StoredColumn, peers func() ([]map[string]need, error)) error {
	var numbers, actions []string
	for name, own := range needsOf(t.Destination) {
		have, exists := stored[name]
		if !exists || have.Type == own.typ || t.Adopted && slices.Contains(t.AddedNames(), Quote(name)) {
			continue
		}
		others, err := peers()
		if err != nil {
			return err
		}
		common, inKey, types := own.typ, own.inKey, []string{own.typ}
		for _, needs := range others {
			if other, has := needs[name]; has {
				inKey, types = inKey || other.inKey, append(types, other.typ)
			}
		}
		if t.Keeps() {
			types = append(types, have.Type)
		}
		for _, typ := range types {
			common = covering(common, typ)
		}
		if at := slices.IndexFunc(types, func(typ string) bool { return isText(common) && !isText(typ) }); inKey && at >= 0 {
			return fmt.Errorf("%w: the key column %s of the shared table %s would have to hold both %s and other types; it follows once all its source tables agree",
				ErrBlocked, name, t, types[at])
		}
		if common != have.Type {
			action := "ALTER " + Quote(name) + " TYPE " + common
			if sameKind := isText(common) && isText(have.Type) || isNumber(common) && isNumber(have.Type); !sameKind {
				action += " USING " + Quote(name) + "::text::" + common
			}
			numbers, actions = append(numbers, have.Number), append(actions, action)
		}
	}
	if actions == nil {
		return nil
	}
	return c.alterTypes(ctx, t, numbers, actions)
}

// unneeded names the columns that this source table has given up, and that no other and no view needs.
func (c *Conn) unneeded(ctx context.Context, r Reshaping, stored map[string]StoredColumn, peers func() ([]map[string]need, error)) (names []string, err error) {
	for _, name := range r.givenUp() {
		if stored[name].Name == "" {
			continue
		}
		others, err := peers()
		if err != nil {
			return nil, err
		}
		views, err := c.viewsOn(ctx, r.New.regclass(), []string{stored[name].Number})
		if err != nil {
			return nil, err
		}
		if len(views) == 0 && !slices.ContainsFunc(others, func(needs map[string]need) bool { return needs[name].typ != "" }) {
			names = append(names, name)
		}
	}
	return names, nil
}

// ownUpdates returns the assignments that bring a source table's own rows to the new shape.
// lasts reports whether a column that it gives up is there to be emptied; nil says that all are.
func (r Reshaping) ownUpdates(lasts func(name string) bool) (set []string) {
	for _, column := range r.New.Columns {
		old, known := r.old(column.Slot)
		switch value, filled := r.Defaults[column.Slot]; {
		case filled:
			set = append(set, Quote(column.Name)+" = "+Literal(value)+"::"+column.Type)
		case known && old.Mask != column.Mask, !known && slices.ContainsFunc(r.Old.Columns, func(o schema.TargetColumn) bool { return o.Name == column.Name }):
			set = append(set, Quote(column.Name)+" = NULL")
		case known && old.Name != column.Name:
			set = append(set, Quote(column.Name)+" = "+Quote(old.Name)+"::"+column.Type)
		}
	}
	for _, name := range r.givenUp() {
		if lasts == nil || lasts(name) {
			set = append(set, Quote(name)+" = NULL")
		}
	}
	return set
}

// givenUp names the columns that the old shape has and the new one does not.
func (r Reshaping) givenUp() []string {
	was := needsOf(r.Old)
	for name := range needsOf(r.New.Destination) {
		delete(was, name)
	}
	return slices.Sorted(maps.Keys(was))
}

var integerDigits = map[string]int{"smallint": 5, "integer": 10, "bigint": 19}

// covering returns a type that holds all values of two others.
func covering(a, b string) string {
	size := func(typ string) (whole, fraction int, bounded bool) {
		_, bounds, _ := strings.Cut(typ, "(")
		n, _ := fmt.Sscanf(bounds, "%d,%d", &whole, &fraction)
		return cmp.Or(integerDigits[typ], whole-fraction), fraction, n > 0 || isInteger(typ)
	}
	wholeA, fractionA, boundedA := size(a)
	wholeB, fractionB, boundedB := size(b)
	switch whole, fraction := max(wholeA, wholeB), max(fractionA, fractionB); {
	case a == b:
		return a
	case isInteger(a) && isInteger(b), isText(a) && isText(b) && boundedA && boundedB:
		if wholeA == whole {
			return a
		}
		return b
	case isNumber(a) && isNumber(b) && boundedA && boundedB:
		return fmt.Sprintf("numeric(%d,%d)", whole+fraction, fraction)
	case isNumber(a) && isNumber(b):
		return "numeric"
	case min(a, b) == "date" && max(a, b) == "timestamp without time zone":
		return max(a, b)
	}
	return "text"
}
