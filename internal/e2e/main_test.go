package e2e_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// patience turns a hang into a failure. No test should come near it.
const patience = 2 * time.Minute

// quiet is the source that most tests share. Nothing may be done on it that makes other pipelines copy
// their tables again. Its binlog files are small because a copy without GTIDs reads one from the start.
var quiet = dbtest.Options{Settings: []string{"max_binlog_size=4M"}}

// eachPair runs fn in parallel with new databases on each shared source and target.
func eachPair(t *testing.T, fn func(t *testing.T, src *dbtest.Source, dst *dbtest.Target)) {
	t.Helper()
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		fn(t, dbtest.SharedSource(t, source, quiet), dbtest.SharedTarget(t, target, dbtest.Options{}))
	})
}

func eachBuildPair(t *testing.T, fn func(t *testing.T, source, target dbtest.Build)) {
	t.Helper()
	t.Parallel()
	dbtest.EachSourceBuild(t, func(t *testing.T, source dbtest.Build) {
		t.Parallel()
		dbtest.EachTargetBuild(t, func(t *testing.T, target dbtest.Build) {
			t.Parallel()
			fn(t, source, target)
		})
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func runTool(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd.Args[0], err, out)
	}
}

func needTool(t testing.TB, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("%s is not installed", name)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// firstSeed is fixed unless PLUMLINE_TEST_SEED gives a number or "random", so that a plain run can be repeated.
func firstSeed(t testing.TB) uint64 {
	t.Helper()
	switch text := os.Getenv("PLUMLINE_TEST_SEED"); text {
	case "":
		return 1
	case "random":
		return rand.Uint64N(1e9)
	default:
		seed, err := strconv.ParseUint(text, 10, 64)
		check(t, err)
		return seed
	}
}
