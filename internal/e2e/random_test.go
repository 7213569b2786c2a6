package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/dbtest"
)

// TestRandomHistories plays two rounds, and more for as long as PLUMLINE_TEST_DURATION says.
// A round's SQL depends on its seed and the source's version alone.
func TestRandomHistories(t *testing.T) {
	eachRound(t, 2, func(g *generator, target dbtest.Build) {
		g.play(newPipeline(g.t, g.src, dbtest.SharedTarget(g.t, target, dbtest.Options{})))
	})
}

func eachRound(t *testing.T, rounds uint64, play func(g *generator, target dbtest.Build)) {
	var duration time.Duration
	if text := os.Getenv("PLUMLINE_TEST_DURATION"); text != "" {
		var err error
		duration, err = time.ParseDuration(text)
		check(t, err)
	}
	first := firstSeed(t)
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		end, failures := time.Now().Add(duration), 0
		for seed := first; failures < 5 && (seed < first+rounds || time.Now().Before(end)); seed++ {
			passed := t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
				// XA can make other pipelines on the same server copy their tables.
				src := dbtest.PrivateSource(t, source, dbtest.Options{GTID: seed%2 == 0})
				play(&generator{dice: newDice(t, src, seed), t: t, src: src, seed: seed, judge: (*pipeline).requireEqual}, target)
			})
			if !passed {
				failures++
			}
		}
	})
}

// generator writes a random history to a source.
type generator struct {
	*dice
	t       *testing.T
	src     *dbtest.Source
	tables  []*randomTable
	names   int
	history []string
	refused int
	seed    uint64
	// rules are further settings, and judge says whether the target is as they ask.
	rules string
	judge func(*pipeline)
}

func (g *generator) play(p *pipeline) {
	defer func() {
		if g.t.Failed() {
			g.t.Logf("history:\n%s", strings.Join(g.history, "\n"))
		}
	}()
	p.Flags = pick(g.dice, nil, []string{"--chunk-size", "1B"})
	p.interval = pick(g.dice, "0", "0", "200ms")
	// The rate makes a copy last while other things happen. Every table has the column n.
	layout := pick(g.dice, "", "", "storage: column, compression: zlib", "storage: row, distribution: random", "distributed_by: [n]",
		"partition_by: n, partition_every: 400")
	if !p.dst.Server.IsGreenplum() && !p.dst.Server.AtLeast("11") {
		layout = ""
	}
	p.dst.KeysOptional = layout != ""
	p.configure(fmt.Sprintf("{recopy: {per_day: 1000}, snapshot: {rows_per_second: %d}, layout: {%s}, %s}", pick(g.dice, 0, 100), layout, g.rules))
	g.note("-- layout: " + layout + "; " + g.rules)
	g.must("%s", lenient)
	for range 4 {
		g.createTable()
	}
	p.start()
	for range 250 {
		g.step(p)
	}
	g.compare(p)
	p.stop()
	if g.refused > len(g.history)/4 {
		g.t.Errorf("the source refused %d of %d statements, so little was tested", g.refused, len(g.history))
	}
}

func (g *generator) step(p *pipeline) {
	switch n := g.IntN(100); {
	case n < 50:
		g.changeRows()
	case n < 65:
		g.transaction()
	case n < 70:
		g.xa(func() {
			if g.oneIn(3) {
				g.bounce(p)
			}
		})
	case n < 72:
		g.must("SET foreign_key_checks = 0")
		g.changeRows()
		g.must("SET foreign_key_checks = 1")
	case n < 77:
		g.changeLogging()
	case n < 78:
		g.must("FLUSH BINARY LOGS")
	case n < 88:
		g.changeSchema()
	case n < 90:
		if name := pick(g.dice, g.tables...).name; !p.down {
			// It is refused if the daemon has yet to hear of the table.
			g.note("-- resync " + name)
			_ = p.Command("resync", name).Run()
		}
	case n < 94:
		g.bounce(p)
	case n < 96:
		g.compare(p)
	default:
		// The generator outruns the daemon; a pause varies what is in flight at the next kill.
		time.Sleep(time.Duration(g.IntN(100)) * time.Millisecond)
	}
}

// bounce starts a daemon that is down, and ends one that runs.
func (g *generator) bounce(p *pipeline) {
	gently, again := g.oneIn(3), g.oneIn(2)
	if !p.down {
		if gently {
			g.note("-- @stop")
			p.stop()
		} else {
			g.note("-- kill")
			p.kill()
		}
		if !again {
			return
		}
	}
	g.note("-- @start")
	p.start()
}

func (g *generator) compare(p *pipeline) {
	if p.down {
		g.bounce(p)
	}
	g.note("-- @cut")
	g.judge(p)
}

func (g *generator) note(line string) { g.history = append(g.history, line) }

func (g *generator) run(tolerated []uint16, format string, args ...any) {
	g.t.Helper()
	sql := fmt.Sprintf(format, args...)
	err := g.src.Run(sql)
	switch {
	case err == nil:
		g.note(fmt.Sprintf("%.400s;", sql))
	case slices.Contains(tolerated, errorCode(err)):
		g.note(fmt.Sprintf("-- refused: %.100s", sql))
		g.refused++
	default:
		g.t.Fatalf("the generator's own statement failed: %v\n%s", err, sql)
	}
}

func (g *generator) must(format string, args ...any) {
	g.t.Helper()
	g.run(nil, format, args...)
}

// try runs a statement that the data may rule out.
func (g *generator) try(format string, args ...any) {
	g.t.Helper()
	g.run([]uint16{
		mysql.ER_DUP_ENTRY, mysql.ER_ROW_IS_REFERENCED_2, mysql.ER_NO_REFERENCED_ROW_2, mysql.ER_TRUNCATE_ILLEGAL_FK,
		mysql.ER_FOREIGN_DUPLICATE_KEY_WITH_CHILD_INFO, mysql.ER_XA_RBROLLBACK,
	}, format, args...)
}

func errorCode(err error) uint16 {
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		return refusal.Code
	}
	return 0
}
