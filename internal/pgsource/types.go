package pgsource

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/value"
)

// A dataType is a row of pg_type.
type dataType struct {
	// base is that of a domain, and element that of an array.
	base, element uint32
	baseSpelled   string
	commas        bool
	// inner are all types that a value is made of.
	inner  []uint32
	labels []string
}

type dataTypes map[uint32]*dataType

// firstUserOID is above those of the built-in types, which are the same on every server.
const firstUserOID = 10000

const innerTypes = `SELECT t.typbasetype UNION ALL SELECT t.typelem
	UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
	UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid`

// readTypes reads the given types, and all that they are made of.
func (c *Conn) readTypes(ctx context.Context, oids []uint32) (dataTypes, error) {
	slices.Sort(oids)
	rows, err := c.Query(ctx, `WITH RECURSIVE used (oid) AS (SELECT unnest(`+oidArray(slices.Compact(oids))+`)
			UNION SELECT i FROM used JOIN pg_type t USING (oid), LATERAL (`+innerTypes+`) n (i) WHERE i <> 0)
		SELECT oid, typbasetype, format_type(typbasetype, typtypmod), CASE WHEN typinput = 'array_in'::regproc THEN typelem END, typdelim,
			(SELECT string_agg(i::text, ' ') FROM (`+innerTypes+`) n (i) WHERE i <> 0),
			concat((SELECT string_agg(concat(e.oid, ':', hashtext(enumlabel::text)), ' ' ORDER BY e.oid) FROM pg_enum e WHERE enumtypid = t.oid),
				(SELECT string_agg(concat(attnum, ':', atttypid), ',' ORDER BY attnum) FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0))
		FROM used JOIN pg_type t USING (oid)`)
	types := dataTypes{}
	for _, r := range rows {
		types[oid(r[0])] = &dataType{oid(r[1]), oid(r[3]), r[2], r[4] == ",", numbers[uint32](r[5]), strings.Fields(r[6])}
	}
	return types, err
}

// column chooses the target's type for an attribute, and notes in that what follows from the choice.
func (types dataTypes) column(name string, a *schema.Attribute, target int) schema.Column {
	spelled, same := types.resolve(a.Type, a.Declared, target)
	a.Printed, a.Labels = !same, types.labels(nil, a.Type)
	slices.Sort(a.Labels)
	return schema.Column{Name: name, Kind: schema.Native, Type: spelled, Nullable: true, Default: schema.Default{Kind: schema.Unknown}}
}

var numericModifier = regexp.MustCompile(`^numeric\((\d+),(-?\d+)\)$`)

// resolve returns the target's type, and whether its binary form is the source's.
func (types dataTypes) resolve(oid uint32, spelled string, target int) (_ string, same bool) {
	t := types[oid]
	switch {
	case t == nil:
		return "text", false
	case t.base != 0:
		return types.resolve(t.base, t.baseSpelled, target)
	case t.element != 0 && strings.HasSuffix(spelled, "[]"):
		element, same := types.resolve(t.element, strings.TrimSuffix(spelled, "[]"), target)
		if strings.HasSuffix(element, "[]") || !same && !t.commas {
			return "text", false
		}
		// An array names the type of its elements, which for a domain is not the base type.
		return element + "[]", same && types[t.element].base == 0
	}
	if native := value.NativeType(spelled); oid >= firstUserOID || native == nil || !native.In(target) {
		return "text", false
	}
	if m := numericModifier.FindStringSubmatch(spelled); m != nil && target < 150000 && (number(m[2]) < 0 || number(m[2]) > number(m[1])) {
		return "numeric", true
	}
	return spelled, true
}

func (types dataTypes) labels(labels []string, oid uint32) []string {
	if t := types[oid]; t != nil {
		labels = append(labels, t.labels...)
		for _, inner := range t.inner {
			labels = types.labels(labels, inner)
		}
	}
	return labels
}
