package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

// chaos is a bank whose pipeline meets one fault after another.
type chaos struct {
	*pipeline
	bank               *bank
	r                  *rand.Rand
	toSource, toTarget *faultProxy
	// altered holds the tables that have the column which alter adds and drops in turn.
	altered map[string]bool
}

type chaosFault struct {
	name string
	// weight is low for faults that take seconds, as those that only a timeout reveals do.
	weight int
	strike func(*chaos)
}

var chaosFaults = []chaosFault{
	{"SIGKILL", 30, func(c *chaos) { c.kill(); c.revive() }},
	{"SIGKILL while starting", 10, (*chaos).killWhileStarting},
	{"SIGTERM", 10, func(c *chaos) { c.stop(); c.revive() }},
	{"SIGSTOP with a standby", 1, (*chaos).freeze},
	{"source restart", 1, func(c *chaos) { check(c.t, c.src.Server.Restart()) }},
	{"source crash", 1, func(c *chaos) { c.src.Server.Kill(); check(c.t, c.src.Server.Restart()) }},
	{"target restart", 2, (*chaos).restartTarget},
	{"target crash", 4, (*chaos).crashTarget},
	{"source reset", 15, func(c *chaos) { c.toSource.reset() }},
	{"target reset", 15, func(c *chaos) { c.toTarget.reset() }},
	{"stall", 10, (*chaos).stall},
	{"half open", 1, func(c *chaos) { c.proxy().halfOpen() }},
	{"lost commit answer", 20, func(c *chaos) { c.until("a commit is cut off", c.toTarget.loseCommitAnswer(c.moment())) }},
	{"DDL", 25, (*chaos).alter},
	{"resync", 15, (*chaos).resync},
	{"state folder lost", 6, func(c *chaos) { c.kill(); check(c.t, os.RemoveAll(c.StateDir)); c.revive() }},
	{"state folder corrupt", 6, (*chaos).corruptState},
	{"table dropped by hand", 6, (*chaos).dropTable},
	{"binlog purged", 4, (*chaos).purge},
	{"deadlock", 3, (*chaos).deadlock},
	{"full disk", 5, (*chaos).fullDisk},
}

// TestChaos deals each fault once, and then as many more as PLUMLINE_TEST_FAULTS calls for.
func TestChaos(t *testing.T) {
	seed, count := firstSeed(t), sizeFromEnv(t, "PLUMLINE_TEST_FAULTS", len(chaosFaults))
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		t.Logf("PLUMLINE_TEST_SEED=%d", seed)
		src := dbtest.PrivateSource(t, source, dbtest.Options{GTID: seed%2 == 1, Settings: quiet.Settings})
		dst := dbtest.PrivateTarget(t, target, dbtest.Options{})
		c := &chaos{pipeline: newPipeline(t, src, dst, "--chunk-size", "64KiB"), r: rand.New(rand.NewPCG(seed, 2)), altered: map[string]bool{}}
		c.configure("recopy: {per_day: 100000}")
		c.toSource, c.toTarget, c.bank = c.proxySource(), c.proxyTarget(), openBank(t, src, dst, seed)
		c.revive()
		c.settle()

		for i, fault := range c.deal(count) {
			t.Logf("%s fault %d: %s", time.Now().Format("15:04:05.000"), i+1, fault.name)
			fault.strike(c)
			// Most faults strike while the daemon still recovers from the one before.
			if time.Sleep(c.moment()); c.r.IntN(3) == 0 {
				c.settle()
				c.compare()
			}
			if t.Failed() {
				return
			}
		}
		c.settle()
		c.bank.close()
		c.requireEqual()
		c.stop()
		t.Logf("%d faults, %d transactions, %d balanced reads", count, c.bank.transfers.Load(), c.bank.audits.Load())
	})
}

func (c *chaos) deal(count int) []chaosFault {
	hand := slices.Clone(chaosFaults)
	c.r.Shuffle(len(hand), func(i, j int) { hand[i], hand[j] = hand[j], hand[i] })
	var deck []chaosFault
	for _, fault := range chaosFaults {
		deck = append(deck, slices.Repeat([]chaosFault{fault}, fault.weight)...)
	}
	for len(hand) < count {
		hand = append(hand, deck[c.r.IntN(len(deck))])
	}
	return hand[:count]
}

func (c *chaos) moment() time.Duration { return time.Duration(c.r.IntN(200)) * time.Millisecond }

func (c *chaos) anyTable() string { return bankTables[c.r.IntN(len(bankTables))] }

func (c *chaos) proxy() *faultProxy { return []*faultProxy{c.toSource, c.toTarget}[c.r.IntN(2)] }

func (c *chaos) revive() {
	c.t.Helper()
	c.start()
	c.awaitLeading()
}

// settle waits until the daemon has recovered, and the auditor has seen the result.
func (c *chaos) settle() {
	c.t.Helper()
	c.bank.awaitTransfer()
	check(c.t, c.Wait(patience))
	c.bank.awaitAudit()
}

// compare cannot wait for the end of the test, since any later copy would mend a difference.
func (c *chaos) compare() {
	c.t.Helper()
	c.bank.open.Lock()
	defer c.bank.open.Unlock()
	c.requireEqual()
}

func (c *chaos) killWhileStarting() {
	c.kill()
	check(c.t, c.Spawn("run"))
	time.Sleep(c.moment())
	c.kill()
	c.revive()
}

// freeze wakes the old daemon while its successor is at work.
func (c *chaos) freeze() {
	c.settle()
	frozen, standby := c.pipeline, c.startStandby()
	frozen.Process.Signal(syscall.SIGSTOP)
	c.pipeline = standby
	c.awaitLeading()
	frozen.Process.Signal(syscall.SIGCONT)
	frozen.awaitState("standby")
	frozen.stop()
}

func (c *chaos) restartTarget() {
	check(c.t, c.dst.Server.Restart())
	c.awaitTarget()
}

// crashTarget kills any one node, amid merges or else a copy.
func (c *chaos) crashTarget() {
	if c.r.IntN(2) == 0 {
		c.resync()
		time.Sleep(c.moment() / 2)
	}
	nodes := append([]*dbtest.Node{c.dst.Server.Coordinator}, c.dst.Server.Segments...)
	c.crashNode(nodes[c.r.IntN(len(nodes))])
}

func (c *chaos) stall() {
	x := c.proxy()
	x.stall(true)
	time.Sleep(3 * c.moment())
	x.stall(false)
}

// alter mixes statements that are replayed with ones that have a table copied again.
func (c *chaos) alter() {
	table := c.anyTable()
	var script string
	switch kind := c.r.IntN(5); {
	case kind == 0:
		script = "RENAME TABLE %[1]s TO aside, aside TO %[1]s"
	case kind == 1:
		script = "DROP TABLE IF EXISTS report; CREATE TABLE report LIKE %[1]s; INSERT INTO report SELECT * FROM %[1]s"
	case !c.altered[table]:
		script, c.altered[table] = "ALTER TABLE %s ADD mark BINARY(2) NOT NULL DEFAULT 'x'", true
	case kind == 2:
		script, c.altered[table] = "ALTER TABLE %s DROP mark", false
	default:
		script, c.altered[table] = "ALTER TABLE %[1]s MODIFY mark BINARY(4) NOT NULL DEFAULT 'y'; ALTER TABLE %[1]s DROP mark", false
	}
	for statement := range strings.SplitSeq(fmt.Sprintf(script, table), ";") {
		eventually(c.t, "the source takes "+statement, func() bool {
			err := c.src.Run(statement)
			if err != nil && !strings.Contains(err.Error(), "Deadlock") {
				c.t.Fatalf("%s: %v", statement, err)
			}
			return err == nil
		})
	}
}

// resync asks until the daemon is connected.
func (c *chaos) resync() {
	table := c.anyTable()
	c.until("it takes a resync", func() bool { return c.Command("resync", table).Run() == nil })
}

func (c *chaos) corruptState() {
	c.kill()
	files, err := filepath.Glob(filepath.Join(c.StateDir, "*.checkpoint"))
	check(c.t, err)
	noise := rand.New(rand.NewPCG(c.r.Uint64(), 0))
	for _, file := range files {
		data, err := os.ReadFile(file)
		check(c.t, err)
		for range len(data) / 50 {
			data[noise.IntN(len(data))] = byte(noise.Uint32())
		}
		check(c.t, os.WriteFile(file, data[:len(data)>>noise.IntN(2)], 0o600))
	}
	c.revive()
}

// dropTable also waits for the table's return, since only a change to it shows the daemon that it is gone.
func (c *chaos) dropTable() {
	table := c.src.Name + "." + c.anyTable()
	c.until("the table is dropped", func() bool { return c.dst.Run("DROP TABLE "+table) == nil })
	c.until("the table is back", func() bool { return c.dst.Run("SELECT 1 FROM "+table+" LIMIT 1") == nil })
}

func (c *chaos) purge() {
	c.kill()
	c.toSource.reset()
	c.bank.awaitTransfer()
	purgeBinlog(c.t, c.src)
	c.revive()
}

// deadlock holds what a batch locks last, and then asks for what it has locked first.
func (c *chaos) deadlock() {
	c.settle()
	conn, err := c.dst.Connect()
	check(c.t, err)
	defer conn.Close()
	check(c.t, conn.Run("SET deadlock_timeout = '3s'"))
	check(c.t, conn.Run("BEGIN; LOCK plumline.pipelines IN EXCLUSIVE MODE"))
	c.awaitBlockedOn("plumline.pipelines")
	// Either side may be the victim.
	_ = conn.Run(fmt.Sprintf("LOCK %[1]s.checking, %[1]s.savings, %[1]s.ledger IN EXCLUSIVE MODE", c.src.Name))
}

func (c *chaos) fullDisk() {
	before := c.lastErrorAt()
	free := fillDisk(c.t, c.dst, "plumline.pipelines")
	c.until("a write fails", func() bool { return c.lastErrorAt() != before })
	free()
}
