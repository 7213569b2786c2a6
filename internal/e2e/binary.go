package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/plumline/plumline/internal/dbtest"
)

// Binary returns the program that PLUMLINE_TEST_BINARY names, or else builds it, once.
func Binary() (string, error) { return binary() }

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("PLUMLINE_TEST_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	dir, err := dbtest.ScratchDir("bin")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "plumline")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, "github.com/plumline/plumline/cmd/plumline").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build plumline: %w\n%s", err, out)
	}
	return path, nil
})
