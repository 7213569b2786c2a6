package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

func init() { parts["postgres"] = measurePostgres }

// pgbenchChanges is how many rows a transaction of pgbench changes.
const pgbenchChanges = 4

// A race has plumline and PostgreSQL's own subscription follow one source, each into a database of its own.
type race struct {
	src             *dbtest.PostgresSource
	dst, subscriber *dbtest.Target
	daemon          *e2e.Daemon
}

// measurePostgres times the first copy of pgbench's tables and a backlog. Greenplum cannot subscribe, and so is left out.
func measurePostgres(b *bench) (_ []result, err error) {
	if b.target.IsGreenplum() {
		return nil, nil
	}
	server, err := dbtest.StartPostgres(b.target.Build, dbtest.Options{Durable: true, Settings: []string{"wal_level=logical"}})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	var r race
	if r.src, err = server.CreateSource("pgbench"); err != nil {
		return nil, err
	}
	if r.dst, err = b.target.CreateTarget(fmt.Sprint("plumline_bench_", os.Getpid())); err != nil {
		return nil, err
	}
	if r.subscriber, err = b.target.CreateTarget("subscriber"); err != nil {
		return nil, err
	}
	defer func() {
		err = errors.Join(err, r.subscriber.Run("DROP SUBSCRIPTION IF EXISTS bench"), r.subscriber.Drop(), r.dst.Drop())
	}()
	if r.daemon, err = e2e.NewDaemon(r.src.URL, r.dst.URL, b.flags...); err != nil {
		return nil, err
	}
	defer r.daemon.Close()

	factor, transactions := max(1, int(50*b.scale)), max(4, int(200_000*b.scale))/4*4
	progress("pgbench at scale %d, and a backlog of %d transactions, to %s", factor, transactions, b.target.Build)
	if err := r.prepare(factor); err != nil {
		return nil, err
	}
	first, err := r.run(result{name: "first copy of pgbench", count: factor * 100_011, unit: "rows"}, b,
		"CREATE SUBSCRIPTION bench CONNECTION '"+r.src.AdminURL+"' PUBLICATION bench",
		"SELECT count(*) = 4 FROM pg_subscription_rel WHERE srsubstate IN ('s', 'r')")
	if err != nil {
		return nil, err
	}
	if err := r.pgbench("--no-vacuum", "--client=4", fmt.Sprint("--transactions=", transactions/4), "--protocol=prepared"); err != nil {
		return nil, err
	}
	// The last row of the backlog shows when the subscription has applied it all.
	if err := r.src.Run("SET synchronous_commit = on; UPDATE pgbench_branches SET filler = 'end' WHERE bid = 1"); err != nil {
		return nil, err
	}
	backlog, err := r.run(result{name: "drain of pgbench", count: transactions * pgbenchChanges, unit: "changes"}, b,
		"ALTER SUBSCRIPTION bench ENABLE", "SELECT count(*) = 1 FROM pgbench_branches WHERE bid = 1 AND filler = 'end'")
	return []result{first, backlog}, err
}

func (r *race) pgbench(args ...string) error {
	if out, err := r.src.Pgbench(args...).CombinedOutput(); err != nil {
		return fmt.Errorf("pgbench: %w\n%s", err, out)
	}
	return nil
}

func (r *race) prepare(factor int) error {
	if err := r.pgbench("--initialize", "--quiet", fmt.Sprint("--scale=", factor)); err != nil {
		return err
	}
	if out, err := r.subscriber.Server.Command([]string{"pgbench"}, "--initialize", "--init-steps=dtp", r.subscriber.AdminURL).CombinedOutput(); err != nil {
		return fmt.Errorf("pgbench: %w\n%s", err, out)
	}
	return errors.Join(r.dst.Run("GRANT CREATE ON SCHEMA public TO "+r.dst.User),
		r.src.Run(`ALTER TABLE pgbench_history REPLICA IDENTITY FULL; ALTER ROLE CURRENT_USER SET synchronous_commit = off;
			CREATE PUBLICATION bench FOR TABLE pgbench_accounts, pgbench_branches, pgbench_tellers, pgbench_history`))
}

// run times plumline from its start, and then the subscription from the start of its worker until done holds.
func (r *race) run(res result, b *bench, start, done string) (_ result, err error) {
	settle := func() error {
		defer syscall.Sync()
		return errors.Join(r.dst.Run("CHECKPOINT"), r.src.Run("RESET ROLE; CHECKPOINT"))
	}
	await := func(query string) error {
		for deadline := time.Now().Add(time.Hour); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if rows, err := r.subscriber.Rows(query); err != nil || rows[0][0] == "t" {
				return err
			}
		}
		return errors.New("the subscription does not catch up")
	}
	if err := settle(); err != nil {
		return res, err
	}
	used := r.meter()
	if res.usage, err = measure(r.daemon, pipeline{daemon: r.daemon}.catchUp); err != nil {
		return res, err
	}
	res.other = "CPU time of source and target: " + used()
	if err := errors.Join(settle(), r.subscriber.Run(start)); err != nil {
		return res, err
	}
	if err := await("SELECT count(pid) > 0 FROM pg_stat_subscription"); err != nil {
		return res, err
	}
	used, began := r.meter(), time.Now()
	if err := await(done); err != nil {
		return res, err
	}
	res.target, res.baselineName, res.baseline = b.target.String(), "a subscription", time.Since(began)
	res.other += ", and for the subscription " + used()
	return res, errors.Join(await("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"), r.subscriber.Run("ALTER SUBSCRIPTION bench DISABLE"),
		await("SELECT count(pid) = 0 FROM pg_stat_subscription"), r.equal())
}

// meter returns a function that tells the CPU time which each server has used since.
func (r *race) meter() func() string {
	source, target := serverCPU(r.src.Server), serverCPU(r.dst.Server)
	return func() string {
		return fmt.Sprintf("%.2f + %.2f s", (serverCPU(r.src.Server) - source).Seconds(), (serverCPU(r.dst.Server) - target).Seconds())
	}
}

// serverCPU returns what a server's processes have used so far, also those that have ended.
func serverCPU(s *dbtest.Postgres) (used time.Duration) {
	const parent, firstTime, tick = 1, 11, 10 * time.Millisecond
	postmaster := strconv.Itoa(s.Coordinator.Process().PID())
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, _ := os.ReadFile(file)
		_, rest, _ := strings.Cut(string(stat), ") ")
		if fields := strings.Fields(rest); len(fields) > firstTime+4 && (fields[parent] == postmaster || file == "/proc/"+postmaster+"/stat") {
			for _, field := range fields[firstTime : firstTime+4] {
				ticks, _ := strconv.Atoi(field)
				used += time.Duration(ticks) * tick
			}
		}
	}
	return used
}

func (r *race) equal() error {
	for _, table := range []string{"accounts", "branches", "tellers", "history"} {
		query := "SELECT count(*), sum(hashtextextended(t::text, 0)::numeric) FROM pgbench_" + table + " t"
		want, sourceErr := r.src.Rows(query)
		got, targetErr := r.dst.Rows(query)
		if err := errors.Join(sourceErr, targetErr); err != nil {
			return err
		} else if !slices.Equal(want[0], got[0]) {
			return fmt.Errorf("pgbench_%s has the count and checksum %v on the source, and %v on the target", table, want[0], got[0])
		}
	}
	return nil
}
