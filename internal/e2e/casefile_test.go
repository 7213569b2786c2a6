package e2e_test

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/dbtest"
)

// caseFile is a parsed file of testdata/cases, whose README explains the directives.
type caseFile struct {
	steps    []step
	needs    []string
	options  dbtest.Options
	alone    bool
	copies   string // "replayed", "recopied" or ""
	position string
	variants []string
	expects  []expectation
}

// step is a directive, or else SQL.
type step struct{ directive, sql string }

type expectation struct {
	needs []string
	query string
	rows  []string
}

func parseCase(path string) (*caseFile, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	c := &caseFile{options: dbtest.Options{Settings: slices.Clone(quiet.Settings)}, variants: []string{""}}
	for line := range strings.Lines(string(text)) {
		if directive, ok := strings.CutPrefix(line, "-- @"); ok {
			name, argument, _ := strings.Cut(strings.TrimSpace(directive), " ")
			if err := c.addDirective(name, argument); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		} else if !strings.HasPrefix(line, "--") && strings.TrimSpace(line) != "" {
			if len(c.steps) == 0 || c.steps[len(c.steps)-1].sql == "" {
				c.steps = append(c.steps, step{})
			}
			c.steps[len(c.steps)-1].sql += line
		}
	}
	return c, nil
}

func (c *caseFile) addDirective(name, argument string) error {
	switch name {
	case "cut", "stop", "start":
		c.steps = append(c.steps, step{directive: name})
	case "needs":
		c.needs = strings.Fields(argument)
	case "gtid":
		c.options.GTID = true
	case "setting":
		c.options.Settings = append(c.options.Settings, argument)
	case "alone":
		c.alone = true
	case "replayed", "recopied":
		c.copies = name
	case "position":
		c.position = argument
	case "also":
		c.variants = append(c.variants, argument)
	case "expect":
		var e expectation
		if rest, ok := strings.CutPrefix(argument, "["); ok {
			needs, query, _ := strings.Cut(rest, "]")
			e.needs, argument = strings.Fields(needs), query
		}
		query, rows, ok := strings.Cut(argument, " => ")
		if !ok {
			return fmt.Errorf("@expect %s: no =>", argument)
		}
		e.query, e.rows = query, slices.Sorted(strings.SplitSeq(rows, "; "))
		c.expects = append(c.expects, e)
	default:
		return fmt.Errorf("unknown directive @%s", name)
	}
	return nil
}

// ways leaves out the split where there is no cut.
func (c *caseFile) ways() []string {
	if slices.Contains(c.steps, step{directive: "cut"}) {
		return []string{"snapshot", "stream", "split"}
	}
	return []string{"snapshot", "stream"}
}

// satisfies reports whether one of the builds meets one of the needs, such as "mariadb" or "mysql>=8.0.30".
func satisfies(needs []string, builds ...dbtest.Build) bool {
	return len(needs) == 0 || slices.ContainsFunc(needs, func(need string) bool {
		need, limit, limited := strings.Cut(need, "<")
		flavor, version, _ := strings.Cut(need, ">=")
		return slices.ContainsFunc(builds, func(b dbtest.Build) bool {
			return string(b.Flavor) == flavor && b.AtLeast(version) && (!limited || !b.AtLeast(limit))
		})
	})
}
