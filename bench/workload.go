package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A workload is a kind of table or of change that sysbench does not make. Its first load is timed,
// and then the drain of what the source does while the daemon is down.
type workload struct {
	name string
	// n is the size at scale 1. There are n rows to load, and n times changes changes.
	n, changes int
	// share, unless 0, says that only one in so many rows is changed.
	share int
	// before and work may use the table numbers, which holds 0 to @n - 1, and CALL repeat_step(), which
	// calls their procedure step(i) @n times. One that starts with "each:" runs for each number, given as #.
	before, work string
	// inspect adds to the results while the daemon runs.
	inspect func(pipeline) (result, error)
}

const workloadTools = `SET @n = %d;
CREATE TABLE digits (d INT PRIMARY KEY); INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE thousand (d INT PRIMARY KEY) SELECT a.d * 100 + b.d * 10 + c.d AS d FROM digits a, digits b, digits c;
CREATE TEMPORARY TABLE numbers SELECT a.d * 10000 + b.d * 10 + c.d AS i FROM thousand a, thousand b, digits c WHERE a.d * 10000 < @n HAVING i < @n ORDER BY i;
DROP TABLE digits, thousand;
CREATE PROCEDURE repeat_step() BEGIN
  DECLARE i INT DEFAULT 0;
  WHILE i < @n DO START TRANSACTION; CALL step(i); COMMIT; SET i = i + 1; END WHILE;
END;`

func measureWorkloads(b *bench) (results []result, err error) {
	for _, w := range workloads {
		if !b.only.MatchString(w.name) {
			continue
		}
		more, err := b.runWorkload(w, func(*pipeline) error { return nil })
		if results = append(results, more...); err != nil {
			return results, fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return results, nil
}

// runWorkload returns the load, the drain, and what inspect adds.
func (b *bench) runWorkload(w workload, adjust func(*pipeline) error) (results []result, err error) {
	progress("%s, to %s", w.name, b.target.Build)
	n := max(1, int(float64(w.n)*b.scale))
	_, err = b.withPipeline("workload", func(p pipeline) (_ result, err error) {
		defer func() { err = errors.Join(err, p.src.Run("DROP DATABASE workload; DROP DATABASE IF EXISTS elsewhere")) }()
		if err := errors.Join(adjust(&p), p.src.Run(fmt.Sprintf(workloadTools, n))); err != nil {
			return result{}, err
		}
		for _, step := range []struct {
			result
			script string
		}{{result{name: "load: " + w.name, count: n, unit: "rows"}, w.before}, {result{name: "drain: " + w.name, count: n * w.changes / max(1, w.share), unit: "changes"}, w.work}} {
			r, err := p.afterWriting(step.result, func() error { return p.play(step.script, n) })
			if err != nil {
				return r, err
			}
			results = append(results, r)
		}
		if w.inspect == nil {
			return result{}, nil
		}
		r, err := w.inspect(p)
		results = append(results, r)
		return r, err
	})
	for i := range results {
		results[i].target = b.target.String()
	}
	return results, err
}

func (p pipeline) play(script string, n int) error {
	pattern, repeats := strings.CutPrefix(script, "each:")
	if !repeats {
		return p.src.Run(script)
	}
	for i := range n {
		if err := p.src.Run(strings.ReplaceAll(pattern, "#", strconv.Itoa(i))); err != nil {
			return err
		}
	}
	return nil
}

// inspectStart times a start with nothing to do, and the daemon's answers.
func inspectStart(p pipeline) (result, error) {
	start := time.Now()
	if err := p.catchUp(); err != nil {
		return result{}, err
	}
	figure := fmt.Sprintf("caught up after %.2f s", time.Since(start).Seconds())
	for _, path := range []string{"/status", "/metrics", "/"} {
		start := time.Now()
		if _, err := p.daemon.Get(path, time.Minute); err != nil {
			return result{}, err
		}
		figure += fmt.Sprintf("; GET %s %.0f ms", path, time.Since(start).Seconds()*1000)
	}
	return result{name: "start-up and status of those tables", figure: figure}, p.daemon.Stop()
}
