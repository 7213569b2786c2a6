package e2e_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

// pipeline is a Daemon whose every problem fails the test.
type pipeline struct {
	*e2e.Daemon
	t        *testing.T
	src      *dbtest.Source
	dst      *dbtest.Target
	interval string
	only     []string // the tables that the config selects; nil for all
	down     bool     // by the test's doing; a daemon that ends by itself is not down but broken
}

func newPipeline(t *testing.T, src *dbtest.Source, dst *dbtest.Target, flags ...string) *pipeline {
	t.Helper()
	d, err := e2e.NewDaemon(src.URL, dst.URL, flags...)
	check(t, err)
	p := &pipeline{Daemon: d, t: t, src: src, dst: dst, interval: "0", down: true}
	if storage := os.Getenv("PLUMLINE_TEST_STORAGE"); storage != "" {
		d.Env, dst.KeysOptional = append(d.Env, "PLUMLINE_LAYOUT_STORAGE="+storage), true
	}
	t.Cleanup(func() {
		defer d.Close()
		p.forbidPasswords(d.Log())
		if !t.Failed() || d.Process == nil {
			return
		}
		if d.Running() {
			status, _ := d.Get("/status", 5*time.Second)
			t.Logf("status: %s", status)
		}
		t.Logf("log of plumline:\n%s", d.Process.Log())
	})
	return p
}

func (p *pipeline) forbidPasswords(text string) {
	p.t.Helper()
	if strings.Contains(text, p.src.Password) || strings.Contains(text, p.dst.Password) {
		p.t.Errorf("a password shows in:\n%s", text)
	}
}

func (p *pipeline) configure(yaml string) {
	p.t.Helper()
	p.Config = filepath.Join(p.t.TempDir(), "plumline.yaml")
	check(p.t, os.WriteFile(p.Config, []byte(yaml), 0o600))
}

func (p *pipeline) start() {
	p.t.Helper()
	check(p.t, p.Start("--apply-interval", p.interval))
	p.down = false
}

func (p *pipeline) stop() {
	p.t.Helper()
	check(p.t, p.Stop())
	p.down = true
}

// kill also makes sure that the daemon had not ended by itself.
func (p *pipeline) kill() {
	p.t.Helper()
	if !p.Running() {
		p.t.Fatalf("plumline ended by itself with %s", p.Process.Wait())
	}
	p.Kill()
	p.down = true
}

// requireEqual waits for a running daemon to catch up, and compares both ends.
func (p *pipeline) requireEqual() {
	p.t.Helper()
	if !p.down {
		check(p.t, p.Wait(patience))
	}
	dbtest.RequireEqual(p.t, p.src, p.dst, p.only...)
}

func (p *pipeline) exit() int {
	p.t.Helper()
	code, err := p.Exit(patience)
	check(p.t, err)
	return code
}

func (p *pipeline) snapshot() {
	p.t.Helper()
	check(p.t, p.Spawn("snapshot"))
	if code := p.exit(); code != 0 {
		p.t.Fatalf("snapshot exited with %d", code)
	}
}

// command runs a subcommand beside the daemon, requires an exit status, and returns all that it printed.
func (p *pipeline) command(want int, name string, args ...string) string {
	p.t.Helper()
	var out bytes.Buffer
	other := *p.Daemon
	other.Output = &out
	check(p.t, other.Spawn(name, args...))
	code, err := other.Exit(patience)
	other.Kill()
	p.forbidPasswords(out.String())
	if err != nil || code != want {
		p.t.Fatalf("%s: exit status %d (error: %v), want %d\n%s", name, code, err, want, &out)
	}
	return out.String()
}

func (p *pipeline) status() e2e.Status {
	p.t.Helper()
	status, err := p.Status()
	check(p.t, err)
	return status
}

func (p *pipeline) table(name string) e2e.TableStatus {
	p.t.Helper()
	table, ok := p.status().Table(p.src.Name + "." + name)
	if !ok {
		p.t.Fatalf("%s is not in the status", name)
	}
	return table
}

// changes counts the rows that the present process has applied from the stream.
func (p *pipeline) changes() (n int64) {
	p.t.Helper()
	for _, table := range p.status().Tables {
		n += table.Inserts + table.Updates + table.Deletes
	}
	return n
}

func (p *pipeline) requireCopiesAtMost(limit int) {
	p.t.Helper()
	for _, table := range p.status().Tables {
		if table.Copies > limit {
			p.t.Errorf("%s was copied %d times, want at most %d (reason: %q)", table.Name, table.Copies, limit, table.Reason)
		}
	}
}
