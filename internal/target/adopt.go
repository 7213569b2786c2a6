package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// Adopt returns t's destination as it fits the table that a user made under its name: with that
// table's spelling of column names, its types and its distribution. A mirrored column that the
// table lacks is added when the copy is published.
func (c *Conn) Adopt(ctx context.Context, t Table) (*schema.Destination, error) {
	stored, err := c.StoredColumns(ctx, t)
	if err != nil {
		return nil, err
	}
	d := *t.Destination
	d.Adopted, d.Layout, d.Columns = true, schema.Layout{}, slices.Clone(d.Columns)
	sources := map[string]string{}
	for i := range d.Columns {
		column := &d.Columns[i]
		at := slices.IndexFunc(stored, func(s StoredColumn) bool { return s.Name == column.Name })
		if at < 0 {
			at = slices.IndexFunc(stored, func(s StoredColumn) bool { return strings.EqualFold(s.Name, column.Source) })
		}
		column.Stored = ""
		if at >= 0 {
			column.Name, sources[stored[at].Number] = stored[at].Name, column.Source
			if stored[at].Type != column.Type {
				column.Stored = stored[at].Type
			}
		}
	}
	if !c.Greenplum {
		return &d, nil
	}
	policy, err := c.Query(ctx, "SELECT policytype, distkey FROM gp_distribution_policy WHERE localoid = "+t.regclass())
	if err != nil || len(policy) == 0 {
		return &d, err
	}
	if policy[0][0] == "r" && d.Key == nil {
		return nil, fmt.Errorf("%w: %s is replicated to all segments, where single rows of a table with no key cannot be deleted; distribute it otherwise", ErrBlocked, t)
	}
	d.Layout.Distribution = "random"
	var spread []string
	for number := range strings.FieldsSeq(policy[0][1]) {
		spread = append(spread, sources[number])
	}
	if spread != nil && !slices.Contains(spread, "") {
		d.Layout = schema.Layout{Distribution: "columns", DistributedBy: spread}
	}
	return &d, nil
}
