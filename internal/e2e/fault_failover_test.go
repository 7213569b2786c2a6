package e2e_test

import (
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// A table with no key shows a change that is applied twice, which a keyed one can hide.
const (
	keyedAndKeyless = twoRows + "; CREATE TABLE journal (n INT); INSERT INTO journal VALUES (0)"
	changeBoth      = "BEGIN; UPDATE a SET v = REVERSE(v); INSERT INTO journal SELECT COUNT(*) FROM journal; COMMIT"
)

func TestFailoverByAListOfHosts(t *testing.T) {
	eachPrimary(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless)
		r, p := startReplica(t, src), newPipeline(t, src, dst)
		first := p.proxySource()
		p.Source = strings.Replace(p.Source, first.addr, first.addr+","+r.Addr, 1)
		p.start()
		p.requireEqual()
		src.Exec(t, changeBoth)
		p.requireEqual()

		first.halfOpen()
		src.Exec(t, changeBoth+"; ALTER TABLE a ADD unseen INT;"+changeBoth)
		r.catchUp()
		src.Server.Kill()
		first.reset()
		p.src = r.promote()
		p.src.Exec(t, changeBoth)
		p.requireEqual()
		p.requireCopiesAtMost(1)
	})
}

func TestReadingFromAReplicaWhoseAddressMoves(t *testing.T) {
	eachPrimary(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless)
		r, p := startReplica(t, src), newPipeline(t, src, dst)
		address := p.proxySource()
		address.moveTo(r.Addr)
		p.start()
		p.requireEqual()
		src.Exec(t, changeBoth+"; ALTER TABLE a ADD added INT DEFAULT 7;"+changeBoth)
		r.catchUp()
		p.requireEqual()

		r.replication("STOP")
		src.Exec(t, changeBoth)
		address.moveTo(src.Server.Addr)
		p.requireEqual()
		p.requireCopiesAtMost(1)
	})
}

func TestAServerThatLacksAppliedTransactionsIsRefused(t *testing.T) {
	eachPrimary(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, keyedAndKeyless)
		r, p := startReplica(t, src), newPipeline(t, src, dst)
		address := p.proxySource()
		p.start()
		p.requireEqual()
		r.replication("STOP")
		src.Exec(t, changeBoth)
		p.requireEqual()

		address.moveTo(r.Addr)
		p.awaitMention("--new-source")
		dbtest.RequireEqual(t, src, dst)

		t.Log("a replica that only lagged serves once it has caught up")
		r.replication("START")
		src.Exec(t, changeBoth)
		r.catchUp()
		p.requireEqual()
		p.requireCopiesAtMost(1)

		t.Log("one that was promoted too early never does, even when it has as many transactions")
		r.replication("STOP")
		address.moveTo(src.Server.Addr)
		src.Exec(t, changeBoth)
		p.requireEqual()
		p.stop()
		r.promote().Exec(t, strings.Repeat("INSERT INTO journal VALUES (-1);", 3)+"DO 1")
		address.moveTo(r.Addr)
		p.requireRefusal()
		dbtest.RequireEqual(t, src, dst)
	})
}
