package e2e_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

// A jobRunner runs the files of testdata/jobs, whose servers and accounts are variables.
type jobRunner struct {
	t         *testing.T
	variables string
	passwords []string
}

func (r jobRunner) with(role, url, user, password string) jobRunner {
	r.variables += fmt.Sprintf(" -D%[1]s=%[2]s -D%[1]s_user=%[3]s -D%[1]s_password='%[4]s'", role, url, user, password)
	r.passwords = append(slices.Clip(r.passwords), password)
	return r
}

func jobsFrom(t *testing.T, src *dbtest.Source) jobRunner {
	return jobRunner{t: t}.with("from", "jdbc:mysql://"+src.Server.Addr+"/"+src.Name, src.User, src.Password)
}

// into gives the target's account the schema public, where DataX jobs mostly write.
func (r jobRunner) into(dst *dbtest.Target) jobRunner {
	dst.Exec(r.t, "GRANT ALL ON SCHEMA public TO "+dst.User)
	return r.with("to", "jdbc:postgresql://"+dst.Server.Addr+"/"+dst.Name, dst.User, dst.Password)
}

func (r jobRunner) intoMySQL(dst *dbtest.Source, role string) jobRunner {
	dst.Exec(r.t, fmt.Sprintf("GRANT ALL ON %s.* TO %s", dst.Name, dst.User))
	return r.with(role, "jdbc:mysql://"+dst.Server.Addr+"/"+dst.Name, dst.User, dst.Password)
}

// createFor runs DDL as the account of the jobs.
func createFor(t *testing.T, dst *dbtest.Target, script string) {
	t.Helper()
	dst.Exec(t, "SET ROLE "+dst.User+"; "+script+"; RESET ROLE")
}

func (r jobRunner) plumline(args ...string) *exec.Cmd {
	binary, err := e2e.Binary()
	check(r.t, err)
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	r.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PLUMLINE_") })
	cmd.Env = append(cmd.Env, "PLUMLINE_STATE_DIR="+r.t.TempDir())
	return cmd
}

func (r jobRunner) command(file string, args ...string) *exec.Cmd {
	return r.plumline(append([]string{"job", filepath.Join("testdata", "jobs", file), "-p", r.variables}, args...)...)
}

// run checks the exit status, that the output matches a pattern, and that it has no password.
func (r jobRunner) run(code int, want, file string, args ...string) {
	r.t.Helper()
	cmd := r.command(file, args...)
	out, _ := cmd.CombinedOutput()
	leaks := slices.ContainsFunc(r.passwords, func(password string) bool { return strings.Contains(string(out), password) })
	if cmd.ProcessState.ExitCode() != code || !regexp.MustCompile("(?s)"+want).Match(out) || leaks {
		r.t.Fatalf("job %s %v: want status %d, %q and no password; got %s:\n%s", file, args, code, want, cmd.ProcessState, out)
	}
}

type querier interface {
	Query(dbtest.Failer, string) [][]string
}

func wantJobRows(t *testing.T, db querier, query, want string) {
	t.Helper()
	if got := fmt.Sprint(db.Query(t, query)); got != want {
		t.Errorf("%s\ngives %s\n want %s", query, got, want)
	}
}
