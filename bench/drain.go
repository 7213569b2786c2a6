package main

import (
	"errors"
	"fmt"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

const (
	sysbenchTables        = 4
	changesPerTransaction = 4
)

func measureDrain(b *bench) ([]result, error) {
	rows, transactions := int(250_000*b.scale), int(100_000*b.scale)
	progress("backlog of %d transactions to %s", transactions, b.target.Build)
	r, err := b.withPipeline("sbtest", func(p pipeline) (r result, err error) {
		defer func() { err = errors.Join(err, p.src.Run("DROP DATABASE sbtest")) }()
		sysbench := func(args ...string) func() error {
			return func() error {
				if out, err := e2e.Sysbench(p.src, sysbenchTables, rows, args...).CombinedOutput(); err != nil {
					return fmt.Errorf("sysbench: %w\n%s", err, out)
				}
				return nil
			}
		}
		if _, err := p.afterWriting(result{}, sysbench("--threads=2", "prepare")); err != nil {
			return r, err
		}
		follower, err := b.startReplica(p, func(src *dbtest.Source) error {
			return e2e.Sysbench(src, sysbenchTables, rows, "--threads=2", "prepare").Run()
		})
		if err != nil {
			return r, err
		}
		defer follower.Close()
		r = result{name: "drain of sysbench", count: transactions * changesPerTransaction, unit: "changes", baselineName: "sysbench writing it"}
		if r, err = p.afterWriting(r, sysbench("--threads=4", "--time=0", fmt.Sprint("--events=", transactions), "run")); err != nil {
			return r, err
		}
		r.other, err = follower.timeCatchUp()
		return r, err
	})
	if err != nil {
		return nil, err
	}
	return []result{r}, nil
}
