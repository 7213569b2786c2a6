package wal

import (
	"context"
	"errors"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
)

// same reports whether two plain definitions say the same of the source.
func same(a, b *schema.Table) bool {
	return a.Unsupported == b.Unsupported && sameColumns(a, b) && slices.Equal(a.Key(), b.Key()) && reflect.DeepEqual(a.Postgres, b.Postgres)
}

func sameColumns(a, b *schema.Table) bool {
	return slices.EqualFunc(a.Columns, b.Columns, func(a, b schema.Column) bool { return a.Name == b.Name && a.Type == b.Type }) &&
		slices.EqualFunc(a.Postgres.Attributes, b.Postgres.Attributes, func(a, b schema.Attribute) bool { return a.Number == b.Number })
}

// origins gives, for each column of next, its place in old or -1.
func origins(old, next *schema.Table) []int {
	from := make([]int, len(next.Columns))
	for i, a := range next.Postgres.Attributes {
		from[i] = slices.IndexFunc(old.Postgres.Attributes, func(was schema.Attribute) bool { return was.Number == a.Number })
	}
	return from
}

func renames(old, next *schema.Table) map[string]string {
	names := map[string]string{}
	for i, at := range origins(old, next) {
		if at >= 0 && old.Columns[at].Name != next.Columns[i].Name {
			names[strings.ToLower(old.Columns[at].Name)] = next.Columns[i].Name
		}
	}
	return names
}

// partOf returns a relation's entry for a part, unless it lacks the part or has had it attached again.
func partOf(p *schema.Relation, part schema.Part) *schema.Part {
	if i := slices.IndexFunc(p.Parts, func(o schema.Part) bool { return o.OID == part.OID && o.Link == part.Link }); i >= 0 {
		return &p.Parts[i]
	}
	return nil
}

// rewrites reports whether an ALTER may have computed new values. It then writes a new file and
// changes or adds a column. VACUUM FULL and TRUNCATE do only the one, and most ALTERs only the other.
func rewrites(old, next *schema.Table) bool {
	altered := false
	for i, at := range origins(old, next) {
		altered = altered || at < 0 || old.Postgres.Attributes[at].Stamp != next.Postgres.Attributes[i].Stamp
	}
	return altered && slices.ContainsFunc(old.Postgres.Parts, func(was schema.Part) bool {
		is := partOf(next.Postgres, was)
		return is != nil && is.File != was.File
	})
}

// ErrChanged says that a table is no longer as it was defined.
var ErrChanged = errors.New("its definition changed while it was copied")

// Unchanged returns ErrChanged unless all that was read of a table so far was read by its definition.
// The stream would find out too, but perhaps only once the copy has been published.
func (s *Stream) Unchanged(ctx context.Context, t *schema.Table) error {
	var now *schema.Table
	err := s.With(ctx, func(c *pgsource.Conn) (err error) {
		now, err = s.Publisher.Lookup(ctx, c, t.Postgres.OID)
		return err
	})
	if t = t.Plain(); err == nil && (now == nil || !sameColumns(t, now) || t.Periodic() == "" && compareColumns(t, now) != "") {
		return ErrChanged
	}
	return err
}

// compare returns the steps that take a wanted table from one plain definition to the next, or else
// the reason why it must be copied again.
func compare(ctx context.Context, c *pgsource.Conn, old, next *schema.Table) (steps []change.Schema, reason string, err error) {
	was, is := old.Postgres, next.Postgres
	observe := change.Schema{Op: change.Observe, Name: next.Name, Table: next}
	switch {
	case old.Unsupported != next.Unsupported:
		return nil, "the account's access to it changed", nil
	case was.Periodic == "" && is.Periodic != "":
		return nil, is.Periodic, nil
	case was.Periodic != "" && is.Periodic == "":
		return nil, "its changes can be streamed now", nil
	case was.InsertOnly != is.InsertOnly:
		return nil, "its rule in the config has changed", nil
	case !slices.Equal(target.Pick(origins(old, next), next.Key()), old.Key()):
		return nil, "its key changed", nil
	case is.Periodic != "" && !sameColumns(old, next):
		return nil, "its columns changed", nil
	case is.Periodic != "":
		return []change.Schema{observe}, "", nil
	}
	if reason = compareColumns(old, next); reason != "" {
		return nil, reason, nil
	}
	if steps, reason, err = compareParts(ctx, c, old, next); reason != "" || err != nil {
		return nil, reason, err
	}
	if sameColumns(old, next) {
		return append(steps, observe), "", nil
	}
	alter := change.Schema{Op: change.Alter, Name: next.Name, Table: clone(next), From: origins(old, next)}
	for i, at := range alter.From {
		if at < 0 {
			alter.Table.Columns[i].Default = oldRowsValue(old, next, i)
		}
	}
	return append(steps, alter), "", nil
}

// compareColumns says why the values that the target has may not be those of the next definition.
func compareColumns(old, next *schema.Table) (reason string) {
	if rewrites(old, next) {
		return "an ALTER rewrote it"
	}
	added := 0
	for i, at := range origins(old, next) {
		if at < 0 {
			added++
			continue
		}
		was, is, name := old.Postgres.Attributes[at], next.Postgres.Attributes[i], next.Columns[i].Name
		switch from, to := family(old.Columns[at].Type), family(next.Columns[i].Type); {
		case from != to, was.Type != is.Type && (was.Printed || is.Printed):
			return "the type of its column " + name + " changed"
		case slices.ContainsFunc(was.Labels, func(label string) bool { return !slices.Contains(is.Labels, label) }):
			return "the type of its column " + name + " was altered"
		}
	}
	// Rows of a column that took another's name and type may have been taken for the other's.
	if added > 0 && (len(next.Columns)-added < len(old.Columns) || next.Postgres.Numbers-old.Postgres.Numbers > added) {
		return "columns were dropped and added"
	}
	return ""
}

// family is equal for the types between which the server converts without a rewrite only if values stay the same.
func family(typ string) string {
	if typ = target.Unbounded(typ); typ == "character varying" {
		return "text"
	}
	return typ
}

// oldRowsValue returns what a new column holds in the rows that are older than it.
func oldRowsValue(old, next *schema.Table, place int) schema.Default {
	if next.Columns[place].Generated != "" {
		return schema.Default{Kind: schema.Unknown}
	}
	for _, was := range old.Postgres.Parts {
		if is := partOf(next.Postgres, was); is != nil {
			if text, ok := is.Missing[next.Postgres.Attributes[place].Number]; ok {
				return schema.Default{Kind: schema.Constant, Value: []byte(text)}
			}
			return schema.Default{Kind: schema.Implicit}
		}
	}
	return schema.Default{Kind: schema.Unknown}
}

// compareParts returns the steps for the partitions that are gone, unless rows came or went unseen.
func compareParts(ctx context.Context, c *pgsource.Conn, old, next *schema.Table) (steps []change.Schema, reason string, err error) {
	for _, is := range next.Postgres.Parts {
		switch was := partOf(old.Postgres, is); {
		case was == nil && is.Born && !is.Direct:
		case was == nil:
			if empty, err := c.IsEmpty(ctx, is); !empty {
				return nil, "its new partition " + is.Name.String() + " had rows before it was published", err
			}
		case was.Member != is.Member:
			return nil, "it was not in the publication all the time, or that was altered", nil
		case was.File != is.File && was.File != 0 && !is.Direct:
			return nil, is.Name.String() + " was rewritten, and may have been unlogged meanwhile", nil
		}
	}
	for _, was := range old.Postgres.Parts {
		if partOf(next.Postgres, was) != nil {
			continue
		}
		// The rows go later than they went on the source, so none may have come in their range since.
		gone, reason := rangeOf(old, &was), "its partition "+was.Name.String()+" was dropped or detached"
		if gone == nil {
			return nil, reason, nil
		}
		from, to, _ := limits(old, &was)
		for _, is := range next.Postgres.Parts {
			if start, end, known := limits(next, &is); known && (end <= from || start >= to) {
				continue
			}
			if empty, err := c.IsEmpty(ctx, is); !empty {
				return nil, reason, err
			}
		}
		steps = append(steps, change.Schema{Op: change.DeleteRange, Name: old.Name, Range: gone})
	}
	return steps, "", nil
}

var (
	rangeBound = regexp.MustCompile(`^FOR VALUES FROM \('?([^']*)'?\) TO \('?([^']*)'?\)$`)
	// numberLike matches the types whose binary form is one integer.
	numberLike = regexp.MustCompile(`^(smallint|integer|bigint|date|timestamp.* zone)$`)
)

// rangeOf returns a partition's range, if that is one of integers or times and has a start.
func rangeOf(t *schema.Table, part *schema.Part) *change.Range {
	bounds := rangeBound.FindStringSubmatch(part.Bound)
	place := slices.IndexFunc(t.Postgres.Attributes, func(a schema.Attribute) bool { return a.Number == t.Postgres.Divider })
	if bounds == nil || place < 0 {
		return nil
	}
	typ := t.Columns[place].Type
	if !numberLike.MatchString(typ) {
		return nil
	}
	r, native := &change.Range{Column: place}, value.NativeType(typ)
	var fromErr, toErr error
	if r.From, fromErr = native.AppendField(nil, []byte(bounds[1])); bounds[2] != "MAXVALUE" {
		r.To, toErr = native.AppendField(nil, []byte(bounds[2]))
	}
	if fromErr != nil || toErr != nil {
		return nil
	}
	return r
}

// limits returns the ends of a partition's range as numbers that keep their order.
func limits(t *schema.Table, part *schema.Part) (from, to int64, known bool) {
	r := rangeOf(t, part)
	if r == nil {
		return 0, 0, false
	}
	number := func(f change.Field) int64 {
		if f == nil {
			return math.MaxInt64
		}
		var word [8]byte
		copy(word[:], f.Value())
		return int64(be.Uint64(word[:]))
	}
	return number(r.From), number(r.To), true
}
