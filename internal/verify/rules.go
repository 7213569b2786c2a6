package verify

import (
	"slices"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// ruleChange says how the settings would shape a table otherwise than it is stored, or is empty.
// definition is the stored one under the settings.
func ruleChange(cfg *config.Config, state *change.TableState, definition *schema.Table) string {
	stored, have := state.Definition, state.Destination
	for _, c := range stored.Plain().Columns {
		was, now := columnOf(stored, c.Name), columnOf(definition, c.Name)
		switch {
		case (was == nil) != (now == nil):
			return "whether column " + c.Name + " is replicated"
		case was == nil:
		case was.Mask.With != now.Mask.With:
			return "the mask of column " + c.Name
		case was.Mask.KeyID != now.Mask.KeyID:
			return "mask_key"
		case was.As != now.As || was.Alias != now.Alias:
			return "the type or name of column " + c.Name
		}
	}
	if !complete(state) || have == nil {
		return "" // its destination may be yet to follow
	}
	want, err := target.Design(cfg, definition, have, nil)
	switch {
	case err != nil:
		return err.Error()
	case want.Shaping.Filter != have.Shaping.Filter:
		return "the filter"
	case want.Shaping.OnDelete != have.Shaping.OnDelete:
		return "on_delete"
	case want.Shaping.Origin != have.Shaping.Origin:
		return "origin_column"
	case !slices.EqualFunc(want.Shaping.Added, have.Shaping.Added, func(a, b schema.AddedColumn) bool { a.Type = b.Type; return a == b }):
		return "the added columns"
	case want.Into != have.Into && target.Place(cfg, state.Name, func(schema.Name) bool { return false }).String() != have.String():
		return "into"
	}
	return ""
}

func columnOf(t *schema.Table, name string) *schema.Column {
	if at := t.Column(name); at >= 0 {
		return &t.Columns[at]
	}
	return nil
}

// agree reports whether the target has what it should under one key.
func (c *comparison) agree(a account) bool {
	from, to := a.rows[onSource], a.rows[onTarget]
	switch {
	case a.sums[onSource] == a.sums[onTarget]:
		return true
	case !c.ignoresDeletes():
		return false
	}
	// The target keeps what the source has deleted: any row, or in a keyless table further equal ones.
	return from == 0 || len(c.key) == 0 && to > from && a.sums[onSource]*to == a.sums[onTarget]*from
}

func (c *comparison) insertOnly() bool {
	return c.definition.Postgres != nil && c.definition.Postgres.InsertOnly && c.state.Phase != change.Periodic
}

func (c *comparison) ignoresDeletes() bool {
	return c.mirror.Shaping.OnDelete == schema.Ignore || c.insertOnly()
}

// count adds a suspect that stays wrong to the differences, unless the way in which its table is
// replicated may explain it.
func (c *comparison) count(s *suspect) {
	lost := len(c.key) > 0 && s.seen[onTarget].rows == 0 && c.mirror.Shaping.Filter == ""
	switch {
	case c.state.Phase == change.Periodic:
		c.report.Unconfirmed++
		c.report.Unverified = "rows differ, perhaps by changes since its last copy"
	case c.insertOnly() && !lost:
		c.report.Unconfirmed++
		c.report.Unverified = "rows differ, perhaps by updates, which insert_only leaves out"
	default:
		c.report.Differences++
	}
}

// caveats say what the table's kind of replication leaves open.
func (c *comparison) caveats() []string {
	switch {
	case c.state.Phase == change.Periodic:
		return []string{"it is refreshed by copy, last " + status.Span(time.Since(c.state.AsOf)) + " ago"}
	case c.insertOnly():
		return []string{"it is insert_only, so rows that only the target has were accepted"}
	}
	return nil
}
