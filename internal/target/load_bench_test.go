package target

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
)

// BenchmarkLoad compares the ways into a Greenplum cluster that runs on this machine.
func BenchmarkLoad(b *testing.B) {
	build, err := dbtest.FindBuild("greenplum")
	if err != nil {
		b.Skip(err)
	}
	f := newFixture(b, dbtest.PrivateTarget(b, build, dbtest.Options{}))
	f.allowGpfdist()
	f.loader(LoaderOptions{}, "gpfdist", "")
	coordinator := f.get("SELECT pg_backend_pid()")
	table := newTable("t", 1, integer("id"), integer("customer"), text("status"), date("due"), text("note"),
		schema.Column{Name: "total", Kind: schema.Decimal, Length: 12, Scale: 2}, schema.Column{Name: "weight", Kind: schema.Double},
		schema.Column{Name: "placed", Kind: schema.DateTime, Scale: 6})
	const sampleRows = 5000
	var sample []byte
	for i := range sampleRows {
		n := strconv.Itoa(i * 7919)
		sample = append(sample, f.rowOf(table, n, n, "shipped", "2024-05-06", strings.Repeat("some words ", 10), n+".25", n+".125", "2024-05-06 07:08:09.123456")...)
	}
	ways := []struct {
		name string
		load func(rows Rows) error
	}{
		{"binary", func(rows Rows) error { return f.c.CopyIn(f.ctx, table.Quoted(), table.Names(), rows) }},
		{"text", func(rows Rows) error { return f.copyText(table, rows) }},
		{"gpfdist", func(rows Rows) error { return f.c.Load(f.ctx, table, leastPull, rows) }},
	}
	for _, samples := range []int{1, 200} {
		for _, way := range ways {
			b.Run(fmt.Sprintf("%dKB/%s", samples*len(sample)/1000, way.name), func(b *testing.B) {
				f.c.Create(table)
				defer f.exec("DROP TABLE shop.t")
				coordinatorBefore, ownBefore := f.processTime(coordinator), f.processTime("self")
				for b.Loop() {
					f.c.Begin()
					f.ok(way.load(pieces(slices.Repeat([][]byte{sample}, samples)...)))
					f.commit()
				}
				rows := float64(b.N * samples * sampleRows)
				b.ReportMetric(float64(b.Elapsed())/rows, "ns/row")
				b.ReportMetric(float64(f.processTime(coordinator)-coordinatorBefore)/rows, "coordinator-ns/row")
				b.ReportMetric(float64(f.processTime("self")-ownBefore)/rows, "daemon-ns/row")
			})
		}
	}
}

func (f fixture) copyText(t Table, rows Rows) error {
	f.ok(f.c.Sync(f.ctx))
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		buffered := bufio.NewWriterSize(w, copyBuffer)
		err := t.asText("", rows)(func(line []byte) error { _, err := buffered.Write(line); return err })
		w.CloseWithError(errors.Join(err, buffered.Flush()))
	}()
	_, err := f.c.pg.CopyFrom(f.ctx, r, "COPY "+t.Quoted()+" FROM STDIN")
	return err
}

// processTime returns the CPU time that a process has used, to the hundredth of a second.
func (f fixture) processTime(pid string) time.Duration {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	f.ok(err)
	_, rest, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(rest)
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond
}
