package e2e_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestMistakesGetAShortMessageWithTheFix(t *testing.T) {
	t.Parallel()
	mistakes := []struct {
		name    string
		private *dbtest.Options
		commit  func(p *pipeline) (message string) // a regular expression
	}{
		{"source password", nil, func(p *pipeline) string {
			p.Source = strings.Replace(p.Source, "@", "x@", 1)
			return "(?i)source.*password"
		}},
		{"target password", nil, func(p *pipeline) string {
			p.Target = strings.Replace(p.Target, "@", "x@", 1)
			return "(?i)target.*password"
		}},
		{"source unreachable", &dbtest.Options{}, func(p *pipeline) string {
			p.src.Server.Kill()
			return regexp.QuoteMeta(p.src.Server.Addr)
		}},
		{"binlog off", &dbtest.Options{NoBinlog: true}, func(*pipeline) string { return "log.bin" }},
		{"binlog not ROW", &dbtest.Options{Settings: []string{"binlog_format=MIXED"}}, func(*pipeline) string { return "binlog_format.*ROW" }},
		{"source privilege", nil, func(p *pipeline) string {
			p.src.Exec(p.t, "SET sql_log_bin = 0; REVOKE REPLICATION SLAVE ON *.* FROM "+p.src.User)
			return "GRANT .*REPLICATION SLAVE.*" + p.src.User
		}},
		{"target privilege", nil, func(p *pipeline) string {
			p.dst.Exec(p.t, fmt.Sprintf("REVOKE CREATE ON DATABASE %s FROM %s", p.dst.Name, p.dst.User))
			return "GRANT CREATE.*" + p.dst.User
		}},
	}
	for _, m := range mistakes {
		t.Run(m.name, func(t *testing.T) {
			eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
				newSource, options := dbtest.SharedSource, quiet
				if m.private != nil {
					newSource, options = dbtest.PrivateSource, *m.private
				}
				p := newPipeline(t, newSource(t, source, options), dbtest.SharedTarget(t, target, dbtest.Options{}))
				p.src.Exec(t, twoRows)
				message := m.commit(p)
				// A wrong password contains the right one, so the check for passwords covers both.
				out := p.command(1, "run")
				if !regexp.MustCompile(message).MatchString(out) || strings.Count(out, "\n") > 10 {
					t.Errorf("want a few lines that match %s, got:\n%s", message, out)
				}
			})
		})
	}
}
