package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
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

// eachTable runs a measurement on each table of tables.sql, with the result's count filled in.
func (b *bench) eachTable(name string, measure func(p pipeline, table string, r *result) error) (results []result, err error) {
	if err := b.fill(); err != nil {
		return nil, err
	}
	for _, t := range [][2]string{{"narrow", "test2"}, {"wide", "orders"}} {
		if !b.only.MatchString(t[1]) {
			continue
		}
		r, err := b.median(t[0], func(p pipeline) (result, error) {
			progress("%s of %s, on %s", name, t[1], b.target.Build)
			r := result{name: name + " of " + t[1], unit: "rows"}
			// Counting also warms the source's caches, for both contenders alike.
			count, err := p.src.Rows("SELECT COUNT(*) FROM " + t[1])
			if err != nil {
				return r, err
			}
			r.count, err = strconv.Atoi(count[0][0])
			if err = errors.Join(err, p.settle()); err == nil {
				err = measure(p, t[1], &r)
			}
			return r, err
		})
		if err != nil {
			return results, err
		}
		results = append(results, r)
	}
	return results, nil
}

func measureSnapshots(b *bench) ([]result, error) {
	return b.eachTable("snapshot", func(p pipeline, table string, r *result) (err error) {
		if r.usage, err = measure(p.daemon, p.command("snapshot")); err != nil {
			return err
		}
		if err := dbtest.Compare(p.src, p.dst); err != nil {
			return err
		}
		r.baselineName = "the pipe"
		if r.baseline, err = p.timePipe(table, strconv.Itoa(r.count)); err != nil {
			return err
		}
		bare, err := p.timeBareCopy()
		r.other = fmt.Sprintf("a ready file by binary COPY: %.2f s", bare.Seconds())
		return err
	})
}

// command returns a function that runs a subcommand to its end.
func (p pipeline) command(name string) func() error {
	return func() error {
		if err := p.daemon.Spawn(name); err != nil {
			return err
		}
		if state := p.daemon.Process.Wait(); !state.Success() {
			return fmt.Errorf("plumline %s ended with %s", name, state)
		}
		return nil
	}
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

// timeBareCopy loads the pipe's table again from a file in the binary format, and builds the key.
func (p pipeline) timeBareCopy() (time.Duration, error) {
	file, err := os.CreateTemp("", "plumline-bench")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	out, in := p.dst.Client("--quiet", "-c", "COPY public.piped TO STDOUT (FORMAT binary)"), p.dst.Client("--quiet", "-c", "COPY public.piped FROM STDIN (FORMAT binary)")
	out.Stdout, in.Stdin = file, file
	err = errors.Join(out.Run(), p.dst.Run("ALTER TABLE public.piped DROP CONSTRAINT piped_pkey; TRUNCATE public.piped"), p.settle())
	if _, rewound := file.Seek(0, io.SeekStart); err != nil || rewound != nil {
		return 0, errors.Join(err, rewound)
	}
	start := time.Now()
	err = errors.Join(in.Run(), p.dst.Run("ALTER TABLE public.piped ADD PRIMARY KEY (id)"))
	return time.Since(start), err
}
