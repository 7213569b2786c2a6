package e2e_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// buildEmbedder builds a program in a module of its own, from the module cache alone.
func buildEmbedder(t *testing.T) string {
	t.Helper()
	const module = "github.com/plumline/plumline"
	checkout, err := filepath.Abs("../..")
	check(t, err)
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/embedder")))
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(checkout, name))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	for _, args := range [][]string{
		{"mod", "edit", "-module", "example.com/embedder", "-require", module + "@v0.0.0", "-replace", module + "=" + checkout},
		{"build", "-buildvcs=false", "-o", "embedder", "."},
	} {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		runTool(t, cmd)
	}
	return filepath.Join(dir, "embedder")
}

func TestLibraryRunsInAnotherModule(t *testing.T) {
	program := buildEmbedder(t)
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, "CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a VALUES (1), (2); CREATE TABLE hidden (id INT PRIMARY KEY)")
		file := filepath.Join(t.TempDir(), "plumline.yaml")
		check(t, os.WriteFile(file, fmt.Appendf(nil, "source: %q\ntarget: %q\nstate_dir: %q\n", src.URL, dst.URL, t.TempDir()), 0o600))

		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		cmd := exec.CommandContext(ctx, program, file)
		cmd.Stderr = t.Output()
		in, err := cmd.StdinPipe()
		check(t, err)
		out, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		answers := bufio.NewReader(out)
		expect := func(want string) {
			t.Helper()
			if got, _ := answers.ReadString('\n'); strings.TrimSpace(got) != want {
				t.Errorf("the program says %q, want %q", got, want)
			}
		}

		fmt.Fprintln(in)
		expect("[live true, copied 2, inserts 0]")
		src.Exec(t, "INSERT INTO a VALUES (3)")
		fmt.Fprintln(in)
		expect("[live true, copied 2, inserts 1]")
		check(t, in.Close())
		expect("stopped: true")
		check(t, cmd.Wait())
		dbtest.RequireEqual(t, src, dst, "a")
	})
}
