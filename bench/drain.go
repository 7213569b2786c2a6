package main

import (
	"errors"
	"fmt"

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
		r = result{name: "drain of sysbench", count: transactions * changesPerTransaction, unit: "changes", baselineName: "sysbench writing it"}
		return p.drain(r, sysbench("--threads=2", "prepare"), sysbench("--threads=4", "--time=0", fmt.Sprint("--events=", transactions), "run"))
	})
	if err != nil {
		return nil, err
	}
	return []result{r}, nil
}
