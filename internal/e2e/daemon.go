package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

// Daemon is one pipeline: its settings and state folder, and the processes that run it in turn.
// The exported fields may be changed between runs.
type Daemon struct {
	Source, Target string    // URLs
	Config         string    // a YAML file, if any
	Flags          []string  // for run and snapshot
	Env            []string  // beside this process's own
	Output         io.Writer // in place of the log file

	Addr     string // where run listens
	StateDir string
	Process  *dbtest.Process // the latest

	Binary string

	dir string
}

// NewDaemon prepares a pipeline and starts nothing.
func NewDaemon(source, target string, flags ...string) (*Daemon, error) {
	d := &Daemon{Source: source, Target: target, Flags: flags}
	var err error
	if d.Binary, err = Binary(); err != nil {
		return nil, err
	}
	if d.dir, err = dbtest.ScratchDir("daemon"); err != nil {
		return nil, err
	}
	port, err := dbtest.FreePort()
	d.Addr, d.StateDir = fmt.Sprintf("127.0.0.1:%d", port), filepath.Join(d.dir, "state")
	return d, err
}

// Command prepares a subcommand with those of the pipeline's settings that it takes.
func (d *Daemon) Command(name string, args ...string) *exec.Cmd {
	ends := []string{"--source", d.Source, "--target", d.Target}
	if d.Config != "" {
		ends = append(ends, "--config", d.Config)
	}
	state, listen := []string{"--state-dir", d.StateDir}, []string{"--listen", d.Addr}
	settings := listen
	switch name {
	case "run":
		settings = slices.Concat(ends, state, listen, d.Flags)
	case "snapshot":
		settings = slices.Concat(ends, state, d.Flags)
	case "detach":
		settings = slices.Concat(ends, state)
	case "check", "verify":
		settings = ends
	}
	cmd := exec.Command(d.Binary, slices.Concat([]string{name}, settings, args)...)
	cmd.Dir = d.dir
	// A developer's own PLUMLINE_SOURCE and the like must not reach the pipeline.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PLUMLINE_") }), d.Env...)
	return cmd
}

// Spawn starts a subcommand in the background.
func (d *Daemon) Spawn(name string, args ...string) error {
	cmd := d.Command(name, args...)
	cmd.Stdout, cmd.Stderr = d.Output, d.Output
	p, err := dbtest.Spawn(cmd, d.logFile())
	if err == nil {
		d.Process = p
	}
	return err
}

// Start starts `plumline run` and waits until it answers over HTTP.
func (d *Daemon) Start(args ...string) error {
	if err := d.Spawn("run", args...); err != nil {
		return err
	}
	return d.Process.Await(func() error {
		_, err := d.Get("/status", 10*time.Second)
		return err
	})
}

// Running reports whether the latest process is still there.
func (d *Daemon) Running() bool { return d.Process != nil && !d.Process.Ended() }

// Stop sends SIGTERM, and fails unless the daemon exits with status 0.
func (d *Daemon) Stop() error {
	if state := d.Process.Stop(syscall.SIGTERM); !state.Success() {
		return fmt.Errorf("plumline ended with %s after SIGTERM", state)
	}
	return nil
}

// Kill sends SIGKILL and waits for the end.
func (d *Daemon) Kill() {
	if d.Process != nil {
		d.Process.Kill()
	}
}

// Close kills the daemon and removes its state and log.
func (d *Daemon) Close() {
	d.Kill()
	_ = os.RemoveAll(d.dir)
}

// Exit waits for the latest process to end by itself, and returns its exit status.
func (d *Daemon) Exit(timeout time.Duration) (int, error) {
	select {
	case <-d.Process.Done():
		return d.Process.Wait().ExitCode(), nil
	case <-time.After(timeout):
		return 0, fmt.Errorf("plumline still runs after %s", timeout)
	}
}

// Wait returns once every table is live and shows all that the source had committed.
func (d *Daemon) Wait(timeout time.Duration) error {
	_, err := d.Get("/wait?timeout="+timeout.String(), timeout+30*time.Second)
	return err
}

// Get returns the body of a 200 answer; any other is an error.
func (d *Daemon) Get(path string, timeout time.Duration) ([]byte, error) {
	client := http.Client{Timeout: timeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + d.Addr + path)
	if err != nil {
		if !d.Running() {
			err = errors.Join(errors.New("plumline is not running"), err)
		}
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", path, response.Status, body)
	}
	return body, err
}

// Log returns all that the processes have printed so far.
func (d *Daemon) Log() string {
	text, _ := os.ReadFile(d.logFile())
	return string(text)
}

func (d *Daemon) logFile() string { return filepath.Join(d.dir, "log") }
