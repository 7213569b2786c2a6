package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

const (
	sysbenchTables        = 4
	changesPerTransaction = 4
)

// measureDrain lets sysbench write while the daemon is down, and times the daemon from its start
// until it has caught up.
func measureDrain(b *bench) ([]result, error) {
	rows, transactions := int(250_000*b.scale), int(100_000*b.scale)
	progress("backlog of %d transactions to %s", transactions, b.target.Build)
	r, err := b.withPipeline("sbtest", func(p pipeline) (r result, err error) {
		defer func() { err = errors.Join(err, p.src.Run("DROP DATABASE sbtest")) }()
		sysbench := func(args ...string) error {
			if out, err := e2e.Sysbench(p.src, sysbenchTables, rows, args...).CombinedOutput(); err != nil {
				return fmt.Errorf("sysbench: %w\n%s", err, out)
			}
			return nil
		}
		r = result{name: "drain of a backlog", count: transactions * changesPerTransaction, unit: "changes", baselineName: "sysbench writing it"}
		if err := errors.Join(sysbench("--threads=2", "prepare"), p.settle()); err != nil {
			return r, err
		}
		if _, err := measure(p.daemon, p.catchUp); err != nil {
			return r, err
		}
		start := time.Now()
		if err := sysbench("--threads=4", "--time=0", fmt.Sprint("--events=", transactions), "run"); err != nil {
			return r, err
		}
		r.baseline = time.Since(start)
		if err := p.settle(); err != nil {
			return r, err
		}
		if r.usage, err = measure(p.daemon, p.catchUp); err != nil {
			return r, err
		}
		return r, dbtest.Compare(p.src, p.dst)
	})
	if err != nil {
		return nil, err
	}
	return []result{r}, nil
}

func (p pipeline) catchUp() error {
	if err := p.daemon.Start(); err != nil {
		return err
	}
	return p.daemon.Wait(time.Hour)
}
