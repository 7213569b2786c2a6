package e2e_test

import (
	"syscall"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestAStandbyTakesOver(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		first := running(t, src, dst, keyedAndKeyless, "")
		first.requireEqual()
		second := first.startStandby()
		src.Exec(t, changeBoth)
		first.requireEqual()
		first.kill()
		src.Exec(t, changeBoth)
		second.requireEqual()
		second.requireCopiesAtMost(1)
	})
}

func TestAFrozenDaemonCannotWriteWhenItWakes(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		first := running(t, src, dst, keyedAndKeyless, "")
		first.requireEqual()
		second := first.startStandby()

		// It freezes within a batch, which holds locks, and with another change read.
		blocker := dst.Conn(t)
		check(t, blocker.Run("BEGIN; LOCK "+src.Name+".journal"))
		src.Exec(t, changeBoth)
		first.awaitBlockedOn(src.Name + ".journal")
		src.Exec(t, changeBoth)
		first.Process.Signal(syscall.SIGSTOP)
		check(t, blocker.Run("ROLLBACK"))
		src.Exec(t, changeBoth)
		second.requireEqual()

		first.Process.Signal(syscall.SIGCONT)
		first.awaitState("standby")
		second.requireEqual()
		second.stop()
		src.Exec(t, changeBoth)
		first.requireEqual()
		first.requireCopiesAtMost(1)
	})
}

func TestAStandbyOutlastsItsConnections(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		first := running(t, src, dst, keyedAndKeyless, "")
		first.requireEqual()
		second := newPipeline(t, src, dst)
		toSource, toTarget := second.proxySource(), second.proxyTarget()
		second.start()
		second.awaitState("standby")
		toSource.reset()
		toTarget.reset()
		first.stop()
		src.Exec(t, changeBoth)
		second.awaitLeading()
		second.requireEqual()
	})
}

func TestPipelinesShareATargetDatabase(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		one, two := newPipeline(t, src, dst), newPipeline(t, src.Server.NewSource(t), dst)
		two.StateDir = one.StateDir
		both := []*pipeline{one, two}
		for _, p := range both {
			p.src.Exec(t, keyedAndKeyless)
			p.start()
		}
		for _, p := range both {
			p.requireEqual()
		}

		one.src.Exec(t, changeBoth+"; DROP TABLE journal")
		one.command(0, "resync", "a")
		one.kill()
		two.src.Exec(t, changeBoth)
		one.start()
		for _, p := range both {
			p.src.Exec(t, "INSERT INTO a VALUES (3, 'three')")
			p.requireEqual()
		}
		two.requireCopiesAtMost(1)
		// A shared server ID or an eviction would have cost the second pipeline a connection.
		if at := two.lastErrorAt(); at != "" {
			t.Errorf("the second pipeline met an error at %s", at)
		}
	})
}
