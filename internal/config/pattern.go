package config

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// matches reports whether a name matches a pattern with *, ? and [a-z].
func matches(pattern, name string) bool {
	// To path.Match a slash ends a name. NUL, which no name holds, stands in for it.
	ok, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return ok
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, name) })
}

// MatchesColumn reports whether a column has had a name, among the given ones in lower case, that
// is the pattern or matches it.
func MatchesColumn(pattern string, names []string) bool {
	pattern = strings.ToLower(pattern)
	return slices.ContainsFunc(names, func(name string) bool { return name == pattern || matches(pattern, name) })
}

func (p *problems) pattern(key, pattern string) {
	_, err := path.Match(pattern, "")
	p.require(err == nil, key, `has an unclosed [ or ends with \; write \[ for a bracket`)
}

func (p *problems) patterns(key string, patterns []string) {
	for i, pattern := range patterns {
		key := fmt.Sprintf("%s[%d]", key, i)
		p.require(pattern != "", key, "is empty")
		p.pattern(key, pattern)
	}
}

func (p *problems) tablePattern(key, pattern string) {
	p.pattern(key, pattern)
	p.require(pattern == "*" || strings.Contains(pattern, "."), key, "must be a pattern for database.table, such as shop.tmp_*")
}
