package ddl

import (
	"regexp"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// longestName is where both tools shorten the names of their work tables: gh-ost cuts the altered
// table's name, and pt-online-schema-change the end of the whole.
const longestName = 64

// A namePattern reports whether work is a tool's name for a work table of the table of.
type namePattern func(work, of string) bool

var (
	ghostSuffix  = regexp.MustCompile(`^_(.+?)_(gho|ghc|ghk|del)$`)
	ghostStamp   = regexp.MustCompile(`_\d{14}$`)
	randomPrefix = regexp.MustCompile(`^[A-Za-z0-9]{6}_`)
)

func ghostName(work, of, suffix string) bool {
	m := ghostSuffix.FindStringSubmatch(work)
	if m == nil || m[2] != suffix {
		return false
	}
	stem := m[1]
	if suffix == "del" && stem != of {
		stem = ghostStamp.ReplaceAllString(stem, "")
	}
	return stem == of || len(work) == longestName && strings.HasPrefix(of, stem)
}

// ptName allows any number of underscores, since the tool adds one for each name that is taken.
func ptName(work, of, suffix string) bool {
	for rest := work; strings.HasPrefix(rest, "_"); {
		if rest = rest[1:]; rest == of+suffix || len(work) == longestName && rest != "" && strings.HasPrefix(of+suffix, rest) {
			return true
		}
	}
	return false
}

func ghostShadow(work, of string) bool { return ghostName(work, of, "gho") }

func ghostOwn(work, of string) bool {
	return ghostShadow(work, of) || ghostName(work, of, "ghc") || ghostName(work, of, "ghk")
}

func ghostLeftover(work, of string) bool { return ghostName(work, of, "del") }

func ptShadow(work, of string) bool { return ptName(work, of, "_new") }

func isShadow(work, of schema.Name) bool {
	return ghostShadow(work.Table, of.Table) || ptShadow(work.Table, of.Table)
}

func isLeftover(work, of schema.Name) bool {
	return work.Database == of.Database && (ghostLeftover(work.Table, of.Table) || ptName(work.Table, of.Table, "_old") ||
		ptName(randomPrefix.ReplaceAllString(work.Table, ""), of.Table, "_old"))
}

// altered returns the one ordinary table for which work has a name of the pattern.
func (c *Catalog) altered(work schema.Name, pattern namePattern) (schema.Name, bool) {
	if !strings.HasPrefix(work.Table, "_") {
		return schema.Name{}, false
	}
	var candidates []schema.Name
	if len(work.Table) == longestName {
		candidates = c.tablesIn(work.Database)
	} else {
		for stem := work.Table[:strings.LastIndexByte(work.Table, '_')]; strings.HasPrefix(stem, "_"); {
			stem = stem[1:]
			candidates = append(candidates, schema.Name{Database: work.Database, Table: stem})
			if bare := ghostStamp.ReplaceAllString(stem, ""); bare != stem {
				candidates = append(candidates, schema.Name{Database: work.Database, Table: bare})
			}
		}
	}
	var found []schema.Name
	for _, of := range candidates {
		if e := c.tables[of]; e != nil && e.migration == nil && of != work && pattern(work.Table, of.Table) {
			found = append(found, of)
		}
	}
	if len(found) != 1 {
		return schema.Name{}, false
	}
	return found[0], true
}
