package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/shape"
	"github.com/plumline/plumline/internal/target"
)

// applyRules shapes the source's tables as the daemon would, going on from what it has stored.
func (c *checker) applyRules(ctx context.Context) {
	if !c.listed {
		return
	}
	shaper := shape.New(&c.cfg, c.stored.Tables)
	for i, t := range c.tables {
		if c.tables[i] = shaper.Table(t); shaper.Wanted(t.Name) {
			c.definitions = append(c.definitions, c.tables[i])
		} else {
			c.Skipped = append(c.Skipped, c.cfg.Qualified(t.Name.String()))
		}
	}
	// Without the stored states, a rule may name what has been renamed since.
	c.record(aboutConfig, errors.Join(shaper.Unused()...), c.placed != nil)
	if len(c.tables) == 0 {
		c.warn(aboutSource, "%s has no tables yet; new ones will be replicated", cmp.Or(strings.Join(c.databases, ", "), "it"))
	}
	c.problem(aboutSource, c.source.examineWanted(ctx))
}

func (c *checker) rulesOf(t *schema.Table) config.Table { return c.cfg.For(t.Name, t.FormerNames()...) }

func (c *checker) checkDatabasePatterns(hint string) {
	for _, pattern := range c.cfg.Databases {
		if alone := (config.Config{Databases: []string{pattern}}); !slices.ContainsFunc(c.databases, alone.ListsDatabase) {
			c.warn(aboutSource, "%s in `databases` matches nothing; %s", pattern, hint)
		}
	}
}

// checkPatterns only warns, since what does not shape rows may be meant for tables or columns to come.
func (s *survey) checkPatterns(cfg *config.Config) {
	if slices.ContainsFunc(s.checkers, func(c *checker) bool { return !c.listed }) {
		return
	}
	warn := func(format string, args ...any) {
		s.Warnings = append(s.Warnings, Finding{Subject: aboutConfig, Message: fmt.Sprintf(format, args...)})
	}
	const hint = "write it as database.table, in the source's case"
	for _, pattern := range slices.Concat(cfg.Include, cfg.Exclude) {
		if s.matched(&config.Rule{Match: pattern}) == nil {
			warn("%s in `include` or `exclude` matches no table; %s", pattern, hint)
		}
	}
	for i, rule := range cfg.Tables {
		matched := s.matched(&rule)
		if matched == nil && !rule.Shapes() {
			warn("tables[%d] (%s) matches no table; %s", i, rule.Match, hint)
		}
		for _, override := range rule.Types {
			if matched != nil && override.Column != "" && !slices.ContainsFunc(matched, func(t *schema.Table) bool { return t.Plain().Column(override.Column) >= 0 }) {
				warn("tables[%d] (%s) gives a type for %s, but no table that it matches has that column", i, rule.Match, override.Column)
			}
		}
	}
}

func (s *survey) matched(rule *config.Rule) (tables []*schema.Table) {
	for _, c := range s.checkers {
		for _, t := range c.tables {
			if c.cfg.Applies(rule, t.Name) {
				tables = append(tables, t)
			}
		}
	}
	return tables
}

func describeRules(t target.Table) (effects []string) {
	for _, whole := range t.Source.Plain().Columns {
		at := t.Source.Column(whole.Name)
		if at < 0 {
			effects = append(effects, whole.Name+" is left out")
			continue
		}
		column := &t.Source.Columns[at]
		if column.Masked() {
			effects = append(effects, column.Name+" is masked with "+column.Mask.With)
		}
		if column.Alias != "" {
			effects = append(effects, column.Name+" becomes "+column.Alias)
		}
	}
	for _, added := range t.Shaping.Added {
		effects = append(effects, added.Name+" is added")
	}
	if t.Shaping.Filter != "" {
		effects = append(effects, "only rows where "+t.Shaping.Filter)
	}
	if t.Keeps() {
		effects = append(effects, "on_delete: "+t.Shaping.OnDelete)
	}
	return effects
}

// maskOf returns how a source column reaches the target, if it does.
func maskOf(t *schema.Table, column string) (mask schema.Mask, kept bool) {
	if at := t.Column(column); at >= 0 {
		return t.Columns[at].Mask, true
	}
	return mask, false
}

func (c *checker) checkGenerated(t *schema.Table) {
	for _, column := range t.Columns {
		if column.Generated == "" || column.Masked() {
			continue
		}
		for _, input := range t.Plain().Columns {
			if mask, kept := maskOf(t, input.Name); (!kept || mask.With != "") && column.MayDependOn(input.Name) {
				c.warn(t.Name.String(), "the generated column %s may reveal %s, which the rules hide; mask or exclude it too", column.Name, input.Name)
			}
		}
	}
}

// checkCascades warns where the rules keep the daemon from replaying a foreign key's action on the target.
func (c *checker) checkCascades() {
	all, wanted := map[schema.Name]*schema.Table{}, map[schema.Name]bool{}
	for _, t := range c.tables {
		all[t.Name] = t
	}
	for _, t := range c.definitions {
		wanted[t.Name] = true
	}
	acts := func(key schema.ForeignKey) bool { return key.Acts() }
	for _, child := range c.definitions {
		for _, key := range child.ForeignKeys {
			parent := all[key.Parent]
			if parent == nil || !key.Acts() {
				continue
			}
			why := opacity(child, parent, &key)
			if rules := c.rulesOf(parent); why == "" && wanted[parent.Name] && slices.ContainsFunc(parent.ForeignKeys, acts) &&
				(rules.Filter != "" || rules.OnDelete == schema.Ignore) {
				why = "a filter or on_delete: ignore keeps the target from having just the source's rows of " + parent.Name.String() + ", which is in the middle of the chain"
			}
			if why != "" {
				c.warn(child.Name.String(), "a cascade by its foreign key %s can cost a copy of it, since %s", key.Name, why)
			}
		}
	}
}

// opacity says why the target cannot find the child rows of a parent row, or is empty.
func opacity(child, parent *schema.Table, key *schema.ForeignKey) string {
	for i, name := range key.Columns {
		own, kept := maskOf(child, name)
		theirs, keptThere := maskOf(parent, key.ParentColumns[i])
		switch referenced := parent.Name.String() + "." + key.ParentColumns[i]; {
		case !kept:
			return name + " is left out"
		case !keptThere:
			return referenced + " is left out"
		case own != theirs:
			return name + " is not masked as " + referenced + " is"
		case own.With == schema.Redact:
			return name + " is redacted"
		case own.With != "" && child.Columns[child.Column(name)].Collated():
			return "the hash of " + name + " tells apart texts that its collation holds equal"
		}
	}
	return ""
}
