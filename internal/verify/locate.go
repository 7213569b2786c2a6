package verify

import (
	"bytes"
	"context"
	"slices"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
)

// The source cannot find a row by a masked key. So the keys alone are read once, and those of the
// suspects are kept in the clear. They stay in memory, and go only into queries of the source.

// newLocator returns a comparison whose columns are the key's, first masked and then plain.
func (c *comparison) newLocator() *comparison {
	definition, mirror := *c.definition, &schema.Destination{Columns: target.Pick(c.mirror.Columns, c.key)}
	definition.Whole, definition.Columns = definition.Plain(), target.Pick(definition.Columns, c.key)
	for _, column := range definition.Columns {
		column.Mask = schema.Mask{}
		definition.Columns = append(definition.Columns, column)
		mirror.Columns = append(mirror.Columns, schema.TargetColumn{Type: value.TargetType(&column)})
	}
	mirror.Key = target.Table{Destination: mirror}.All()
	return newComparison(c.run, &table{name: c.name, definition: &definition}, mirror, &TableReport{})
}

// locate returns those of the suspects that the source has had a row for, with their plain keys.
func (c *comparison) locate(ctx context.Context, suspects []*suspect) ([]*suspect, error) {
	unknown := map[string]*suspect{}
	for _, s := range suspects {
		if s.plain == nil {
			unknown[s.key] = s
		}
	}
	if len(unknown) == 0 {
		return suspects, nil
	}
	_, err := c.locator.read(ctx, request{side: onSource, visit: func(both, _ row, _ uint64) error {
		plain := both
		for range c.key {
			_, plain = plain.next()
		}
		if s := unknown[string(both[:len(both)-len(plain)])]; s != nil {
			s.plain = bytes.Clone(plain)
		}
		return nil
	}})
	return slices.DeleteFunc(slices.Clone(suspects), func(s *suspect) bool { return s.plain == nil }), err
}

// keyFor returns the column by which one side finds part k of a key.
func (c *comparison) keyFor(on side, k int) *column {
	if on == onSource && c.locator != nil {
		return &c.locator.columns[len(c.key)+k]
	}
	return &c.columns[c.key[k]]
}
