package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/checkpoint"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
)

func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PLUMLINE_") && !strings.HasPrefix(name, "PLUMLINE_TEST_") {
			_ = os.Unsetenv(name)
		}
	}
	dbtest.Main(m)
}

// command runs a command line, and checks its exit status and output.
func command(t *testing.T, code int, want, line string) {
	t.Helper()
	var out strings.Builder
	root := rootCommand()
	root.SetArgs(strings.Fields(line))
	root.SetOut(&out)
	root.SetErr(&out)
	if got := execute(t.Context(), root); got != code || !strings.Contains(out.String(), want) || strings.Contains(out.String(), "hunter2") {
		t.Errorf("plumline %s: want status %d and %q, got %d:\n%s", line, code, want, got, &out)
	}
}

func freeAddress(t *testing.T) string {
	t.Helper()
	port, err := dbtest.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint("127.0.0.1:", port)
}

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestWrongUsageExitsWith2(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"statsu":                              "status",
		"run":                                 "source is missing",
		"run --sorce x":                       "unknown flag",
		"run mysql://u:hunter2@h/d":           "mysql://u:***@h/d",
		"check password=hunter2":              "password=***",
		"run -source=mysql://u:hunter2@h/d":   "unknown shorthand",
		"snapshot --config none.yaml":         "none.yaml: cannot be read",
		"snapshot --chunk-size 5":             "--chunk-size: snapshot.chunk_size must be a size",
		"check --source u:hunter2 --target x": "source URL",
		"wait --timeout -1s":                  "such as 30s",
		"resync":                              "at least 1",
		"version --log-format xml":            "text or json",
	} {
		command(t, 2, want, line)
	}
}

func TestInitWritesTheConfigThatIsUsedByDefault(t *testing.T) {
	t.Chdir(t.TempDir())
	command(t, 0, "Wrote plumline.yaml", "init")
	command(t, 1, "exists already", "init")
	if cfg, err := settings(runCommand()); err != nil || !strings.HasSuffix(cfg.Source, "/shop") {
		t.Errorf("got %q, %v", cfg.Source, err)
	}
	command(t, 2, "target is missing", "check --source mysql://u@h/other")
}

func TestStatusWithoutADaemonShowsTheCheckpoint(t *testing.T) {
	dir := t.TempDir()
	record := &checkpoint.Record{Checkpoint: change.Checkpoint{
		Position: change.Position{File: "binlog.000007", Offset: 4, Time: time.Now()},
		Tables:   []change.TableState{{ID: 1, Name: schema.Name{Database: "shop", Table: "orders"}, Phase: change.Live}},
	}}
	if err := checkpoint.New(dir, "shop", "dw").Save(record); err != nil {
		t.Fatal(err)
	}
	line := "status --state-dir " + dir + " --listen " + freeAddress(t)
	for _, want := range []string{"binlog.000007:4", "shop.orders", "no daemon answers"} {
		command(t, 1, want, line)
	}
	command(t, 1, `"state": "stopped"`, line+" --json")
}
