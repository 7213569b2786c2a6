package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// requireRefusal requires that the daemon will not start, and names the way through.
func (p *pipeline) requireRefusal() {
	p.t.Helper()
	if out := p.command(1, "run"); !strings.Contains(out, "--new-source") {
		p.t.Errorf("the refusal does not name --new-source:\n%s", out)
	}
}

func (p *pipeline) startWithNewSource() {
	p.t.Helper()
	check(p.t, p.Start("--apply-interval", p.interval, "--new-source"))
	p.down = false
}

func TestAnotherServerIsRefused(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless)
		p := newPipeline(t, src, dst)
		p.start()
		p.requireEqual()
		p.stop()

		other, err := dbtest.PrivateSource(t, src.Server.Build, dbtest.Options{}).Server.CreateSource(src.Name)
		check(t, err)
		defer other.Disconnect()
		other.Exec(t, keyedAndKeyless+"; INSERT INTO a VALUES (3, 'other')")
		p.Source = other.URL
		p.requireRefusal()
		dbtest.RequireEqual(t, src, dst)

		p.src = other
		p.startWithNewSource()
		p.requireEqual()
		p.stop()
		other.Exec(t, changeBoth)
		p.start()
		p.requireEqual()
		p.requireCopiesAtMost(2)
	})
}

func TestAnotherDatabaseIsRefused(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless)
		p := newPipeline(t, src, dst)
		p.configure("{name: shop, target_schema: " + src.Name + "}")
		p.snapshot()

		other := src.Server.NewSource(t)
		other.Exec(t, "CREATE TABLE a (id INT PRIMARY KEY)")
		p.Source = other.URL
		p.requireRefusal()
		p.command(1, "snapshot")
		dbtest.RequireEqual(t, src, dst)
	})
}

func TestASourceThatShowsNoTablesNeverEmptiesTheTarget(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless)
		p := newPipeline(t, src, dst)
		p.snapshot()
		intact := func() {
			t.Helper()
			p.shows(fmt.Sprintf("SELECT count(*) FROM %s.a, %[1]s.journal", src.Name), "2")
		}

		src.Exec(t, "SET sql_log_bin = 0; DROP TABLE a, journal; SET sql_log_bin = 1")
		if out := p.command(1, "snapshot"); !strings.Contains(out, "no tables") {
			t.Errorf("the refusal does not say why:\n%s", out)
		}
		intact()

		check(t, p.Spawn("run"))
		eventually(t, "the daemon has looked at the source", func() bool {
			s, _ := p.Status()
			return !p.Running() || s.State == "streaming" && p.Wait(patience) == nil || strings.Contains(p.Log(), "no tables")
		})
		p.Kill()
		intact()
		p.command(0, "snapshot", "--new-source")
	})
}
