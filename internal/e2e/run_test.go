package e2e_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

const twoRows = "CREATE TABLE a (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO a VALUES (1, 'one'), (2, 'two')"

func TestStatusShowsStatePositionAndCounts(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, twoRows)
		p := newPipeline(t, src, dst)
		p.interval = "1s"
		p.start()
		p.requireEqual()
		src.Exec(t, "INSERT INTO a VALUES (3, ''), (4, ''), (5, '')")
		p.requireEqual()
		src.Exec(t, "UPDATE a SET v = 'new' WHERE id IN (1, 2); DELETE FROM a WHERE id = 3")
		p.command(0, "wait", "--timeout", "60s")
		dbtest.RequireEqual(t, src, dst)

		if s := p.status(); s.State != "streaming" || s.Position.GTID == "" && (s.Position.File == "" || s.Position.Offset == 0) {
			t.Errorf("state %q at position %+v", s.State, s.Position)
		}
		if a := p.table("a"); a.State != "live" || a.Copies != 1 || a.RowsCopied != 2 || a.Inserts != 3 || a.Updates != 2 || a.Deletes != 1 {
			t.Errorf("table: %+v", a)
		}
		eventually(t, "an idle source shows no lag", func() bool { return p.status().LagSeconds == 0 })
		body, err := p.Get("/status", time.Minute)
		check(t, err)
		p.forbidPasswords(string(body))
		p.stop()
	})
}

func TestVerifyFindsADifference(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, twoRows+"; INSERT INTO a VALUES (424242, 'kept')")
		p := newPipeline(t, src, dst)
		p.snapshot()
		p.command(0, "verify")
		dst.Exec(t, "UPDATE "+src.Name+".a SET v = 'edited' WHERE id = 424242")
		if out := p.command(1, "verify"); !strings.Contains(out, "424242") {
			t.Errorf("the key is not in:\n%s", out)
		}
	})
}

func TestTLSOnBothEnds(t *testing.T) {
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		src, dst := dbtest.SharedSource(t, source, dbtest.Options{TLS: true}), dbtest.SharedTarget(t, target, dbtest.Options{TLS: true})
		src.Exec(t, twoRows)
		p := newPipeline(t, src, dst)
		trusting := func(caFile string) string {
			return src.URL + "?ssl-mode=verify-identity&ssl-ca=" + url.QueryEscape(caFile)
		}

		p.Source = trusting(dst.Server.CAFile)
		if out := p.command(1, "run"); !strings.Contains(out, "certificate") {
			t.Errorf("a certificate from another authority gave:\n%s", out)
		}

		p.Source = trusting(src.Server.CAFile)
		p.start()
		p.requireEqual()
		src.Exec(t, "UPDATE a SET v = REVERSE(v)")
		p.requireEqual()
	})
}
