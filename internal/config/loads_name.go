package config

import (
	"regexp"
	"slices"
	"strings"
)

// An Identifier is one part of a name as SQL writes it, without its quotes.
type Identifier struct {
	Text   string
	Quoted bool
}

const (
	identifier = "(`(?:[^`]|``)+`" + `|"(?:[^"]|"")+"|[^."` + "`]+)"
	badName    = "must be a table's name, with or without that of its database or schema; put a name that holds a dot in quotes"
)

var qualifiedName = regexp.MustCompile(`^(?:` + identifier + `\.)?` + identifier + `$`)

// ParseName splits [schema.]table. The first part is empty if the name has only one.
func ParseName(text string) (name [2]Identifier, ok bool) {
	match := qualifiedName.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return name, false
	}
	return [2]Identifier{Unquote(match[1]), Unquote(match[2])}, true
}

// Unquote takes the backticks or double quotes off a name that has them.
func Unquote(text string) Identifier {
	for _, quote := range []string{"`", `"`} {
		if len(text) > 2 && strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) {
			return Identifier{strings.ReplaceAll(text[1:len(text)-1], quote+quote, quote), true}
		}
	}
	return Identifier{Text: text}
}

// IsPattern reports whether the identifier may stand for several names.
func (i Identifier) IsPattern() bool { return !i.Quoted && strings.ContainsAny(i.Text, "*?[") }

// Matches reports whether the identifier stands for a name.
func (i Identifier) Matches(name string) bool {
	return name == i.Text || i.IsPattern() && matches(i.Text, name)
}

var acrossRows = regexp.MustCompile(`(?i)^(\s|/\*(?s:.*?)\*/|sql_\w+)*distinct(row)?\b|:=|\)\s*over\b|` +
	`\b(count|sum|avg|min|max|group_concat|st_collect|every|bool_(and|or)|bit_(and|or|xor)|std(dev)?(_\w+)?|var(iance|_\w+)|\w+agg)\s*\(`)

// AcrossRows reports whether a select list may give other results for each range of a table than for the whole.
func AcrossRows(list string) bool { return acrossRows.MatchString(list) }

// HidesValues reports whether some rule keeps columns or rows of this source from the target.
func (c *Config) HidesValues() bool {
	return slices.ContainsFunc(c.Tables, func(r Rule) bool {
		return c.Concerns(&r) && (len(r.Columns)+len(r.ExcludeColumns)+len(r.Mask) > 0 || r.Filter != "")
	})
}

// HidesTables reports whether some setting keeps whole tables of this source from the target.
func (c *Config) HidesTables() bool {
	return len(c.Include)+len(c.Exclude) > 0 ||
		slices.ContainsFunc(c.Tables, func(r Rule) bool { return c.Concerns(&r) && r.Skip != nil && *r.Skip })
}
