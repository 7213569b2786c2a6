package shape

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
)

// shape is Table under the lock. from is as for follow.
func (s *Shaper) shape(t *schema.Table, from []int) *schema.Table {
	if t == nil {
		return nil
	}
	t = t.Plain()
	m, ignoresNew := s.memory(t.Name), s.config.NewColumns == "ignore"
	names := append(slices.Clip(m.lineage.Names), t.Name)
	rules := columnRules{s.config.ColumnRulesFor(names...), ignoresNew}
	m.lineage = follow(m.lineage, t, from, ignoresNew, rules.hides)

	whole := *t
	whole.Columns, whole.Lineage = slices.Clone(t.Columns), nil
	m.shaped, m.ruled = &whole, len(rules.Named()) > 0 || ignoresNew || slices.ContainsFunc(names, s.config.Shapes)
	if m.ruled {
		whole.Lineage = new(m.lineage)
	}
	s.chooseTypes(&whole)

	var kept []schema.Column
	for i, column := range whole.Columns {
		if l := m.lineage.Columns[i]; !rules.excludes(l) {
			if column.Alias, column.Mask.With = rules.alias(l), rules.mask(l); column.Mask.With == schema.Hash {
				column.Mask = s.hash
			}
			kept = append(kept, column)
		}
	}
	if len(kept) < len(whole.Columns) || slices.ContainsFunc(kept, func(c schema.Column) bool { return c.Masked() || c.Alias != "" }) {
		m.shaped = project(&whole, kept)
	} else if whole.Lineage == t.Lineage && slices.EqualFunc(whole.Columns, t.Columns, func(a, b schema.Column) bool { return a.As == b.As }) {
		m.shaped = t
	}
	return m.shaped
}

func (s *Shaper) chooseTypes(t *schema.Table) {
	rules := s.config.For(t.Name)
	for i := range t.Columns {
		column := &t.Columns[i]
		column.As = cmp.Or(rules.Types[strings.ToLower(column.Name)], rules.TypesByKind[column.Kind])
	}
}

// project returns the definition that has only the kept columns, and the key of the whole.
func project(whole *schema.Table, kept []schema.Column) *schema.Table {
	t := *whole
	t.Whole, t.Columns, t.Indexes = whole, kept, nil
	for _, index := range whole.Indexes {
		if t.Places(index.Columns) != nil {
			t.Indexes = append(t.Indexes, index)
		}
	}
	if kept == nil {
		t.Unsupported = "its rules leave out all of its columns; skip the table instead"
	}
	for _, place := range whole.Key() {
		name := whole.Columns[place].Name
		if at := t.Column(name); at < 0 || kept[at].Mask.With == schema.Redact {
			t.Unsupported = "its rules leave out or redact " + name + ", which is part of its key; mask that column with hash instead"
		}
	}
	return &t
}

// columnRules answers for the columns of one table.
type columnRules struct {
	config.ColumnRules
	ignoresNew bool
}

func (r columnRules) excludes(c schema.ColumnLineage) bool {
	matches := func(pattern string) bool { return config.MatchesColumn(pattern, c.Names) }
	if len(r.Columns) > 0 {
		return !slices.ContainsFunc(r.Columns, matches) || slices.ContainsFunc(r.ExcludeColumns, matches)
	}
	return c.Late && r.ignoresNew || slices.ContainsFunc(r.ExcludeColumns, matches)
}

func (r columnRules) mask(c schema.ColumnLineage) (with string) {
	for _, m := range r.Mask {
		if config.MatchesColumn(m.Column, c.Names) {
			with = m.With
		}
	}
	return with
}

// alias goes by the latest name that has a rule.
func (r columnRules) alias(c schema.ColumnLineage) (to string) {
	for _, name := range c.Names {
		for _, rename := range r.Rename {
			if strings.EqualFold(rename.Column, name) {
				to = rename.To
			}
		}
	}
	return to
}

// hides reports whether a rule names the column in order to keep its values from the target.
func (r columnRules) hides(c schema.ColumnLineage) bool {
	return r.mask(c) != "" || slices.ContainsFunc(r.ExcludeColumns, func(pattern string) bool { return config.MatchesColumn(pattern, c.Names) })
}
