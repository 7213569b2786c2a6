package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

//go:embed tables.sql
var tablesSQL string

func (b *bench) fill() error {
	if b.filled {
		return nil
	}
	progress("filling the source's tables")
	conn, err := b.source.Connect("")
	if err != nil {
		return err
	}
	defer conn.Close()
	b.filled = true
	return conn.Run(fmt.Sprintf("SET @scale = %g;\n%s", b.scale, tablesSQL))
}

func measureSnapshots(b *bench) (results []result, err error) {
	if err := b.fill(); err != nil {
		return nil, err
	}
	for _, t := range [][2]string{{"narrow", "test2"}, {"wide", "orders"}} {
		progress("snapshot of %s to %s", t[1], b.target.Build)
		r, err := b.withPipeline(t[0], func(p pipeline) (result, error) { return p.measureSnapshot(t[1]) })
		if err != nil {
			return results, err
		}
		results = append(results, r)
	}
	return results, nil
}

func (p pipeline) measureSnapshot(table string) (result, error) {
	r := result{name: "snapshot of " + table, unit: "rows", baselineName: "the pipe"}
	// Counting also warms the source's caches, for both contenders alike.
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
	if r.usage, err = measure(p.daemon, p.snapshot); err != nil {
		return r, err
	}
	if err := dbtest.Compare(p.src, p.dst); err != nil {
		return r, err
	}
	r.baseline, err = p.timePipe(table, count[0][0])
	return r, err
}

func (p pipeline) snapshot() error {
	if err := p.daemon.Spawn("snapshot"); err != nil {
		return err
	}
	if state := p.daemon.Process.Wait(); !state.Success() {
		return fmt.Errorf("plumline snapshot ended with %s", state)
	}
	return nil
}

// timePipe runs `mysql | psql` into a table with the columns that plumline made, and then builds the key.
func (p pipeline) timePipe(table, wantRows string) (time.Duration, error) {
	create := fmt.Sprintf("CREATE TABLE public.piped (LIKE %s.%s)", p.src.Name, table)
	if p.dst.Server.IsGreenplum() {
		create += " DISTRIBUTED BY (id)"
	}
	if err := errors.Join(p.dst.Run(create), p.settle()); err != nil {
		return 0, err
	}
	reader := p.src.Server.Client("-BNq", "-e", "SELECT * FROM "+table, p.src.Name)
	writer := p.dst.Client("--quiet", "-c", "COPY public.piped FROM STDIN NULL 'NULL'")
	r, w, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	var readerLog, writerLog bytes.Buffer
	reader.Stdout, reader.Stderr, writer.Stdin, writer.Stderr = w, &readerLog, r, &writerLog

	start := time.Now()
	if err := errors.Join(reader.Start(), writer.Start(), w.Close(), r.Close(), reader.Wait(), writer.Wait()); err != nil {
		return 0, fmt.Errorf("the pipe: %w\n%s%s", err, &readerLog, &writerLog)
	}
	if err := p.dst.Run("ALTER TABLE public.piped ADD PRIMARY KEY (id)"); err != nil {
		return 0, err
	}
	took := time.Since(start)

	rows, err := p.dst.Rows("SELECT count(*) FROM public.piped")
	if err == nil && rows[0][0] != wantRows {
		err = fmt.Errorf("the pipe loaded %s of %s rows", rows[0][0], wantRows)
	}
	return took, err
}
