package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

// pipeline leads from a source database to a new target database.
type pipeline struct {
	src    *dbtest.Source
	dst    *dbtest.Target
	daemon *e2e.Daemon
	// equal checks a result.
	equal func() error
}

// withPipeline removes the target database afterwards, so that no measurement pays for an earlier one.
func (b *bench) withPipeline(database string, use func(pipeline) (result, error)) (r result, err error) {
	var p pipeline
	if p.src, err = b.source.CreateSource(database); err != nil {
		return r, err
	}
	defer p.src.Disconnect()
	if p.dst, err = b.target.CreateTarget(fmt.Sprint("plumline_bench_", os.Getpid())); err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, p.dst.Drop()) }()
	if p.daemon, err = e2e.NewDaemon(p.src.URL, p.dst.URL, b.flags...); err != nil {
		return r, err
	}
	defer p.daemon.Close()
	p.equal = func() error { return dbtest.Compare(p.src, p.dst) }
	r, err = use(p)
	r.target = b.target.String()
	return r, err
}

// settle flushes what earlier work left unwritten, and starts a new binlog file.
func (p pipeline) settle() error {
	defer syscall.Sync()
	return errors.Join(p.dst.Run("CHECKPOINT"), p.src.Run("FLUSH BINARY LOGS"))
}

// median repeats withPipeline, and returns the run whose ratio to its baseline is the median.
func (b *bench) median(database string, use func(pipeline) (result, error)) (result, error) {
	runs := make([]result, b.runs)
	for i := range runs {
		var err error
		if runs[i], err = b.withPipeline(database, use); err != nil {
			return result{}, err
		}
	}
	slices.SortFunc(runs, func(a, b result) int { return cmp.Compare(a.ratio(), b.ratio()) })
	r := runs[(len(runs)-1)/2]
	if len(runs) > 1 {
		r.spread = fmt.Sprintf(" (%.2f to %.2f)", runs[0].ratio(), runs[len(runs)-1].ratio())
	}
	return r, nil
}

// configure gives the daemon a config file.
func (p pipeline) configure(yaml string) error {
	p.daemon.Config = p.daemon.StateDir + ".yaml"
	return os.WriteFile(p.daemon.Config, []byte(yaml), 0o600)
}

func (p pipeline) catchUp() error {
	if err := p.daemon.Start(); err != nil {
		return err
	}
	return p.daemon.Wait(time.Hour)
}

// afterWriting lets the source work while the daemon is down, and times the daemon from its start
// until it has caught up. The source's time is the baseline.
func (p pipeline) afterWriting(r result, work func() error) (_ result, err error) {
	start := time.Now()
	if err := work(); err != nil {
		return r, err
	}
	r.baselineName, r.baseline = cmp.Or(r.baselineName, "the source writing it"), time.Since(start)
	if err := p.settle(); err != nil {
		return r, err
	}
	if r.usage, err = measure(p.daemon, p.catchUp); err != nil {
		return r, err
	}
	return r, p.equal()
}
