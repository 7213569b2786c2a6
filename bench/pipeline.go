package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

// pipeline leads from a source database to a new target database.
type pipeline struct {
	src    *dbtest.Source
	dst    *dbtest.Target
	daemon *e2e.Daemon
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
	r, err = use(p)
	r.target = b.target.String()
	return r, err
}

// settle flushes what earlier work left unwritten on the target, and starts a new binlog file.
func (p pipeline) settle() error {
	return errors.Join(p.dst.Run("CHECKPOINT"), p.src.Run("FLUSH BINARY LOGS"))
}
