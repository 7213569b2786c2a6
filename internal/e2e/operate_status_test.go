package e2e_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

// gauges is the part of /status that only an operator looks at.
type gauges struct {
	Lag      float64 `json:"lag_seconds"`
	ReadLag  float64 `json:"read_lag_seconds"`
	ApplyLag float64 `json:"apply_lag_seconds"`
	Sources  []struct {
		Retention *float64 `json:"retention_seconds"`
	} `json:"sources"`
	Tables []struct {
		Began       time.Time `json:"copy_started_at"`
		Ended       time.Time `json:"copy_ended_at"`
		Bytes       int64     `json:"bytes_copied"`
		Verified    time.Time `json:"verified_at"`
		Differences int64     `json:"differences"`
	} `json:"tables"`
}

func (p *pipeline) gauges() (g gauges) {
	p.t.Helper()
	body, err := p.Get("/status", patience)
	check(p.t, err)
	check(p.t, json.Unmarshal(body, &g))
	return g
}

func (p *pipeline) awaitNoLag() {
	p.t.Helper()
	p.until("the lag is 0", func() bool { return p.gauges().Lag == 0 })
}

// requireLagSince bounds the lag by two moments on this clock, between which the oldest missing commit fell.
// A binlog may round that commit's time up to a whole second.
func (p *pipeline) requireLagSince(earliest, latest time.Time) {
	p.t.Helper()
	least := time.Since(latest).Seconds() - 1.2
	g := p.gauges()
	if most := time.Since(earliest).Seconds() + 0.2; g.Lag < least || g.Lag > most {
		p.t.Errorf("the lag is %.2f s, want %.2f to %.2f", g.Lag, least, most)
	}
	if rest := g.Lag - g.ReadLag - g.ApplyLag; rest*rest > 1e-9 {
		p.t.Errorf("the parts of the lag do not add up: %+v", g)
	}
}

func TestLagGrowsWhileTheTargetIsDown(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		began := time.Now()
		src.Exec(t, twoRows)
		p := newPipeline(t, src, dst)
		p.configure("max_lag: 1s")
		link := p.proxyTarget()
		p.start()
		p.wait()

		link.stall(true)
		// A writer's own clock must not count.
		src.Exec(t, "SET TIMESTAMP = 1000000000; UPDATE a SET v = 'late'; SET TIMESTAMP = DEFAULT")
		committed := time.Now()
		p.until("the lag passes 2 s", func() bool { return p.gauges().Lag > 2 })
		p.requireLagSince(began, committed)
		if _, err := p.Get("/readyz", patience); err == nil || !strings.Contains(err.Error(), "max_lag") {
			t.Errorf("/readyz gave: %v", err)
		}
		link.stall(false)
		p.requireEqual()
	})
}

// This test is not parallel, because the environment is the only way to give a server another clock.
func TestLagIgnoresTheSourcesClock(t *testing.T) {
	libraries, _ := filepath.Glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
	if libraries == nil {
		t.Skip("libfaketime is not installed")
	}
	dbtest.EachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		sources := map[int]*dbtest.Source{}
		t.Setenv("FAKETIME_DONT_FAKE_MONOTONIC", "1")
		t.Setenv("FAKETIME_FORCE_MONOTONIC_FIX", "0") // with that workaround mysqld never starts
		t.Setenv("LD_PRELOAD", libraries[0])
		for _, skew := range []int{-3600, 3600} {
			t.Setenv("FAKETIME", fmt.Sprintf("%+d", skew))
			sources[skew] = dbtest.PrivateSource(t, source, dbtest.Options{})
		}
		t.Setenv("LD_PRELOAD", "")

		var pipelines []*pipeline
		began := time.Now()
		for skew, src := range sources {
			if got := src.Value(t, fmt.Sprintf("SELECT ABS(UNIX_TIMESTAMP() - %d) < 60", time.Now().Unix()+int64(skew))); got != "1" {
				t.Fatal("the source's clock is not skewed")
			}
			p := running(t, src, dbtest.SharedTarget(t, target, dbtest.Options{}), twoRows, "")
			p.stop()
			src.Exec(t, "UPDATE a SET v = 'late'")
			pipelines = append(pipelines, p)
		}
		// After a stop, only the commit's own time can say how old it is.
		committed := time.Now()
		time.Sleep(2 * time.Second)
		for _, p := range pipelines {
			locker, table := p.dst.Conn(t), p.src.Name+".a"
			check(t, locker.Run("BEGIN; LOCK TABLE "+table+" IN EXCLUSIVE MODE"))
			p.start()
			p.awaitBlockedOn(table)
			p.requireLagSince(began, committed)
			check(t, locker.Run("COMMIT"))
			p.requireEqual()
			p.awaitNoLag()
		}
	})
}

func TestAnIdleSourceShowsNoLagAndItsRetention(t *testing.T) {
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		const twoDays = 2 * 24 * 3600
		setting := fmt.Sprint("binlog_expire_logs_seconds=", twoDays)
		if source.IsMariaDB() || !source.AtLeast("8.0") {
			setting = "expire_logs_days=2"
		}
		src := dbtest.PrivateSource(t, source, dbtest.Options{Settings: []string{setting}})
		p := running(t, src, dbtest.SharedTarget(t, target, dbtest.Options{}), twoRows, "")
		p.awaitNoLag()
		p.until("all of the retention is left", func() bool {
			left := p.gauges().Sources[0].Retention
			return left != nil && *left == twoDays
		})
		metrics, err := p.Get("/metrics", patience)
		if check(t, err); !strings.Contains(string(metrics), "\nplumline_binlog_retention_seconds{") {
			t.Errorf("the metrics lack the retention:\n%s", metrics)
		}
		p.forbidPasswords(string(metrics))

		p.command(0, "pause")
		src.Exec(t, "DELETE FROM a")
		p.until("the lag uses up retention", func() bool { return *p.gauges().Sources[0].Retention < twoDays })
	})
}

func TestAnyRoleReadsTheStateOfTables(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, twoRows, "")
		role := dst.User + "_analyst"
		dst.Exec(t, "CREATE ROLE "+role)
		defer dst.Exec(t, "RESET ROLE; DROP ROLE "+role)
		dst.Exec(t, "SET ROLE "+role)
		p.shows("SELECT name, state, (age < '2 minutes')::int FROM plumline.tables", src.Name+".a|live|1")
		for _, rows := range []string{"plumline.altered_values", "plumline.rejects", src.Name + ".a"} {
			if dst.Run("SELECT * FROM "+rows) == nil {
				t.Errorf("any role can read %s", rows)
			}
		}
	})
}
