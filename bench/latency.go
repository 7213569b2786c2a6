package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	latencyRate = 500 // transactions a second
	idleTime    = 20 * time.Second
)

// measureLatency times commits until a reader of the target sees them, and then an idle daemon.
func measureLatency(b *bench) ([]result, error) {
	progress("latency to %s", b.target.Build)
	var idle result
	r, err := b.withPipeline("latency", func(p pipeline) (r result, err error) {
		if r, err = p.latency(int(10_000 * min(1, b.scale))); err != nil {
			return r, err
		}
		before := processCPU(p.daemon.Process.PID())
		time.Sleep(idleTime)
		idle.figure = fmt.Sprintf("%.2f%% of a core", 100*(processCPU(p.daemon.Process.PID())-before).Seconds()/idleTime.Seconds())
		return r, errors.Join(p.equal(), p.src.Run("DROP DATABASE latency"))
	})
	if err != nil {
		return nil, err
	}
	idle.name, idle.target = "CPU when idle", r.target
	return []result{r, idle}, nil
}

// latency leaves the daemon running. Each transaction adds an event and changes an account.
func (p pipeline) latency(transactions int) (result, error) {
	err := p.src.Run(fmt.Sprintf(workloadTools, 100_000) + `CREATE TABLE accounts (id INT PRIMARY KEY, n INT, name CHAR(32)) SELECT i AS id, 0 AS n, MD5(i) AS name FROM numbers;
CREATE TABLE events (id INT PRIMARY KEY, note VARCHAR(40)) SELECT -i AS id, MD5(i) AS note FROM numbers`)
	if err := errors.Join(err, p.daemon.Start("--apply-interval", "0"), p.daemon.Wait(time.Hour), p.settle()); err != nil {
		return result{}, err
	}
	committed, seen := make([]time.Time, transactions), make([]time.Time, 0, transactions)
	g, ctx := errgroup.WithContext(context.Background())
	start := time.Now()
	g.Go(func() error {
		for i := range transactions {
			time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / latencyRate)))
			err := p.src.Run(fmt.Sprintf("BEGIN; INSERT INTO events VALUES (%d, MD5(%[1]d)); UPDATE accounts SET n = n + 1 WHERE id = %d; COMMIT", i+1, i*7919%100_000))
			if committed[i] = time.Now(); err != nil {
				return err
			}
		}
		return nil
	})
	g.Go(func() error {
		for len(seen) < transactions && ctx.Err() == nil {
			asked := time.Now()
			rows, err := p.dst.Rows(fmt.Sprintf("SELECT coalesce(max(id), 0) FROM %s.events WHERE id BETWEEN %d AND %[2]d + 5000", p.src.Name, len(seen)))
			if err != nil {
				return err
			}
			for newest, _ := strconv.Atoi(rows[0][0]); len(seen) < newest; {
				seen = append(seen, time.Now())
			}
			// The reader leaves the cores to the others for most of the time.
			time.Sleep(max(time.Millisecond, 2*time.Since(asked)))
		}
		return nil
	})
	if err := g.Wait(); err != nil {
		return result{}, err
	}
	delays := make([]float64, transactions)
	for i := range delays {
		delays[i] = seen[i].Sub(committed[i]).Seconds() * 1000
	}
	slices.Sort(delays)
	return result{name: "commit to visible", figure: fmt.Sprintf("median %.1f ms, 99th percentile %.1f ms, at %.0f transactions a second",
		delays[transactions/2], delays[transactions*99/100], float64(transactions)/committed[transactions-1].Sub(start).Seconds())}, nil
}
