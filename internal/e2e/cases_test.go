package e2e_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestCases(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("testdata/cases/*.sql")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		c, err := parseCase(path)
		check(t, err)
		t.Run(strings.TrimSuffix(filepath.Base(path), ".sql"), func(t *testing.T) {
			eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
				if !satisfies(c.needs, source) {
					t.Skip("needs", strings.Join(c.needs, " or "))
				}
				for _, variant := range c.variants {
					for _, way := range c.ways() {
						name, argument, _ := strings.Cut(variant, " ")
						t.Run(strings.TrimSuffix(way+"-"+name, "-"), func(t *testing.T) {
							p := c.pipeline(t, source, target, name, argument)
							c.play(p, way)
							c.judge(p, way)
						})
					}
				}
			})
		})
	}
}

func (c *caseFile) pipeline(t *testing.T, source, target dbtest.Build, variant, argument string) *pipeline {
	sourceOptions, targetOptions := c.options, dbtest.Options{}
	if variant == "zones" {
		sourceOptions.TimeZone, targetOptions.TimeZone = "Europe/Berlin", "Asia/Kathmandu"
	}
	newSource := dbtest.SharedSource
	if c.alone {
		newSource = dbtest.PrivateSource
	}
	p := newPipeline(t, newSource(t, source, sourceOptions), dbtest.SharedTarget(t, target, targetOptions))
	switch variant {
	case "":
	case "zones":
		p.Env = append(p.Env, "TZ=America/New_York")
	case "small-chunks":
		p.Flags = []string{"--chunk-size", "1B"}
	case "skipping":
		p.configure(fmt.Sprintf("tables: [{match: '%s.%s', skip: true}]", p.src.Name, argument))
	default:
		t.Fatalf("unknown variant %q", variant)
	}
	return p
}

func (c *caseFile) play(p *pipeline, way string) {
	if way == "stream" {
		p.start()
		p.requireEqual()
	}
	for _, s := range c.steps {
		switch {
		case s.sql != "":
			execAndLeave(p.t, p.src, s.sql)
		case way == "snapshot":
		case s.directive == "cut":
			if p.Process == nil {
				p.start()
			}
			p.requireEqual()
		case s.directive == "stop":
			p.stop()
		case s.directive == "start":
			p.start()
		}
	}
	if way == "snapshot" {
		p.start()
	}
}

// execAndLeave waits for the server to notice that the connection has gone,
// because only then can another one commit its prepared XA transaction.
func execAndLeave(t *testing.T, src *dbtest.Source, sql string) {
	t.Helper()
	id := src.Value(t, "SELECT CONNECTION_ID()")
	src.Exec(t, sql)
	src.Disconnect()
	eventually(t, "the connection has gone", func() bool {
		return src.Value(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE id = "+id) == "0"
	})
}

func (c *caseFile) judge(p *pipeline, way string) {
	t := p.t
	p.requireEqual()
	p.dst.Exec(t, "SET search_path = "+p.src.Name)
	for _, e := range c.expects {
		if !satisfies(e.needs, p.src.Server.Build, p.dst.Server.Build) {
			continue
		}
		var got []string
		for _, row := range p.dst.Query(t, e.query) {
			got = append(got, strings.Join(row, "|"))
		}
		if slices.Sort(got); !slices.Equal(got, e.rows) {
			t.Errorf("%s\n got %q\nwant %q", e.query, got, e.rows)
		}
	}

	firstLoads := 1
	if way == "stream" {
		firstLoads = 0
	}
	status := p.status()
	switch {
	case c.copies == "replayed" || way == "snapshot":
		p.requireCopiesAtMost(firstLoads)
	case c.copies == "recopied":
		for _, table := range status.Tables {
			if table.Copies <= firstLoads {
				t.Errorf("%s was not copied again", table.Name)
			}
		}
	}
	if !strings.Contains(status.Position.GTID, c.position) {
		t.Errorf("the position %q lacks %q", status.Position.GTID, c.position)
	}
	p.stop()
}
