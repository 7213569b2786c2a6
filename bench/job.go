package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

func init() { parts["job"] = measureJobs }

// dataxJob has the shape of most nightly jobs: it empties a table that exists, and fills it.
const dataxJob = `{"job": {"setting": {"speed": {"channel": 4}, "errorLimit": {"record": 0}}, "content": [{
	"reader": {"name": "mysqlreader", "parameter": {"username": %q, "password": %q, "column": ["*"], "splitPk": "id",
		"connection": [{"jdbcUrl": ["jdbc:mysql://%s/%s"], "table": [%[5]q]}]}},
	"writer": {"name": "gpdbwriter", "parameter": {"username": %q, "password": %q, "column": ["*"], "preSql": ["truncate table @table"],
		"connection": [{"jdbcUrl": "jdbc:postgresql://%s/%s", "table": ["%[4]s.%[5]s"]}]}}}]}}`

// measureJobs has the job refill the table that the snapshot made, with its key in place.
func measureJobs(b *bench) ([]result, error) {
	return b.eachTable("DataX job", func(p pipeline, table string, r *result) error {
		snapshot, err := measure(p.daemon, p.command("snapshot"))
		if err != nil {
			return err
		}
		r.baselineName, r.baseline = "the snapshot", snapshot.wall

		file := filepath.Join(p.daemon.StateDir, "job.json")
		text := fmt.Appendf(nil, dataxJob, p.src.User, p.src.Password, p.src.Server.Addr, p.src.Name, table,
			p.dst.User, p.dst.Password, p.dst.Server.Addr, p.dst.Name)
		// A load leaves alone the tables that a pipeline keeps.
		release := "DROP SCHEMA plumline CASCADE; TRUNCATE " + p.src.Name + "." + table
		if err := errors.Join(os.WriteFile(file, text, 0o600), p.dst.Run(release), p.settle()); err != nil {
			return err
		}
		r.usage, err = measure(p.daemon, func() error { return p.runJob(file) })
		if err != nil {
			return err
		}
		return dbtest.Compare(p.src, p.dst)
	})
}

func (p pipeline) runJob(file string) error {
	binary, err := e2e.Binary()
	if err != nil {
		return err
	}
	process, err := dbtest.Spawn(exec.Command(binary, "job", file), file+".log")
	if err != nil {
		return err
	}
	p.daemon.Process = process
	if state := process.Wait(); !state.Success() {
		return fmt.Errorf("plumline job ended with %s:\n%s", state, process.Log())
	}
	return nil
}
