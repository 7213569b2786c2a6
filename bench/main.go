// Command bench measures plumline beside its baselines, on servers with their default settings.
// A result counts only if the target then equals the source.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/dbtest"
)

// parts are the measurements. Each runs once for each target.
var parts = map[string]func(*bench) ([]result, error){
	"snapshot":  measureSnapshots,
	"drain":     measureDrain,
	"bulk":      measureBulk,
	"latency":   measureLatency,
	"workloads": measureWorkloads,
	"shaping":   measureShaping,
	"network":   measureNetwork,
	"verify":    measureVerify,
}

// bench is what a part has to work with.
type bench struct {
	source *dbtest.MySQL
	target *dbtest.Postgres
	scale  float64
	runs   int
	flags  []string       // for plumline
	only   *regexp.Regexp // chooses among the cases of a part

	filled bool // the source has the tables of tables.sql
}

func main() {
	partNames := flag.String("parts", strings.Join(slices.Sorted(maps.Keys(parts)), ","), "what to measure")
	source := flag.String("source", "mysql", "the source server: a name such as mysql8.4 or mariadb, or an install prefix")
	targets := flag.String("targets", "", "the target servers, such as postgres,greenplum (default: as for the tests)")
	scale := flag.Float64("scale", 1, "the share of the full number of rows and transactions, up to 10")
	runs := flag.Int("runs", 3, "how often each snapshot and verification is repeated")
	flags := flag.String("flags", "", "further flags for plumline")
	only := regexp.MustCompile("")
	flag.Func("only", "a regular expression for the workloads, rules and tables to measure", func(text string) (err error) {
		only, err = regexp.Compile(text)
		return err
	})
	flag.Parse()

	b := &bench{scale: *scale, runs: max(1, *runs), flags: strings.Fields(*flags), only: only}
	results, err := b.run(*source, *targets, strings.Split(*partNames, ","))
	dbtest.Shutdown()
	if len(results) > 0 {
		fmt.Printf("\nfrom %s, scale %g, %d cores\n", b.source.Build, b.scale, runtime.NumCPU())
		err = errors.Join(err, printResults(os.Stdout, results))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(sourceName, targetNames string, partNames []string) (results []result, err error) {
	if b.scale < 0.001 || b.scale > 10 {
		return nil, errors.New("the scale must be between 0.001 and 10")
	}
	for _, name := range partNames {
		if parts[name] == nil {
			return nil, fmt.Errorf("unknown part %q", name)
		}
	}
	targets, err := findTargets(targetNames)
	if err != nil {
		return nil, err
	}
	source, err := dbtest.FindBuild(sourceName)
	if err != nil {
		return nil, fmt.Errorf("%w; -source chooses another server", err)
	}
	if b.source, err = dbtest.StartMySQL(source, dbtest.Options{Durable: true}); err != nil {
		return nil, err
	}
	for _, target := range targets {
		if b.target, err = dbtest.StartPostgres(target, dbtest.Options{Durable: true}); err != nil {
			return results, err
		}
		for _, name := range partNames {
			more, err := parts[name](b)
			if results = append(results, more...); err != nil {
				return results, fmt.Errorf("%s to %s: %w", name, target, err)
			}
		}
		b.target.Close()
	}
	return results, nil
}

func findTargets(names string) ([]dbtest.Build, error) {
	if names == "" {
		return dbtest.TargetBuilds()
	}
	var builds []dbtest.Build
	for name := range strings.SplitSeq(names, ",") {
		b, err := dbtest.FindBuild(name)
		if err != nil {
			return nil, err
		}
		builds = append(builds, b)
	}
	return builds, nil
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
