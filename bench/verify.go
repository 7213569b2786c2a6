package main

import (
	"fmt"
	"strconv"
)

func measureVerify(b *bench) (results []result, err error) {
	if err := b.fill(); err != nil {
		return nil, err
	}
	for _, t := range [][2]string{{"narrow", "test2"}, {"wide", "orders"}} {
		progress("verification of %s on %s", t[1], b.target.Build)
		r, err := b.withPipeline(t[0], func(p pipeline) (result, error) { return p.measureVerify(t[1]) })
		if err != nil {
			return results, err
		}
		results = append(results, r)
	}
	return results, nil
}

// measureVerify relies on the exit status, which is 0 only if the table is equal.
func (p pipeline) measureVerify(table string) (result, error) {
	r := result{name: "verify of " + table, unit: "rows", baselineName: "the snapshot"}
	count, err := p.src.Rows("SELECT COUNT(*) FROM " + table)
	if err != nil {
		return r, err
	}
	if r.count, err = strconv.Atoi(count[0][0]); err != nil {
		return r, err
	}
	if err := p.settle(); err != nil {
		return r, err
	}
	snapshot, err := measure(p.daemon, p.snapshot)
	if err != nil {
		return r, err
	}
	if err := p.settle(); err != nil {
		return r, err
	}
	r.baseline = snapshot.wall
	r.usage, err = measure(p.daemon, func() error {
		if err := p.daemon.Spawn("verify"); err != nil {
			return err
		}
		if state := p.daemon.Process.Wait(); !state.Success() {
			return fmt.Errorf("plumline verify ended with %s", state)
		}
		return nil
	})
	return r, err
}
