package dbtest

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Main runs a package's tests, stops the servers that they started, says which those were, and exits.
func Main(m *testing.M) { os.Exit(Run(m)) }

// Run is Main without the exit, for a TestMain that has more to do.
func Run(m *testing.M) int {
	code := m.Run()
	Shutdown()
	shared.Lock()
	defer shared.Unlock()
	if len(shared.used) > 0 {
		fmt.Println("dbtest: ran on", strings.Join(slices.Sorted(maps.Keys(shared.used)), ", "))
	}
	return code
}

var shared = struct {
	sync.Mutex
	servers map[string]any // each a func() (server, error) that starts it once
	used    map[string]bool
}{servers: map[string]any{}, used: map[string]bool{}}

func noteUse(b Build) {
	shared.Lock()
	defer shared.Unlock()
	shared.used[b.String()] = true
}

func sharedServer[S any](t testing.TB, b Build, options Options, start func(Build, Options) (S, error)) S {
	t.Helper()
	noteUse(b)
	key := fmt.Sprintf("%s %s %+v", b.server, b.url, options)
	shared.Lock()
	get, ok := shared.servers[key].(func() (S, error))
	if !ok {
		get = sync.OnceValues(func() (S, error) { return start(b, options) })
		shared.servers[key] = get
	}
	shared.Unlock()
	server, err := get()
	if err != nil {
		t.Fatalf("start %s: %v", b, err)
	}
	return server
}

// SharedSource returns a new database on the one server that all tests with these options share.
func SharedSource(t testing.TB, b Build, options Options) *Source {
	t.Helper()
	return sharedServer(t, b, options, StartMySQL).NewSource(t)
}

// SharedTarget returns a new database on the one server that all tests with these options share.
func SharedTarget(t testing.TB, b Build, options Options) *Target {
	t.Helper()
	if options.TLS || options.TimeZone != "" || len(options.Settings) > 0 {
		skipUnlessOurs(t, b)
	}
	return sharedServer(t, b, options, StartPostgres).NewTarget(t)
}

// PrivateSource returns a database on a server that belongs to the test alone.
func PrivateSource(t testing.TB, b Build, options Options) *Source {
	t.Helper()
	noteUse(b)
	server, err := StartMySQL(b, options)
	if err != nil {
		t.Fatalf("start %s: %v", b, err)
	}
	t.Cleanup(server.Close)
	return server.NewSource(t)
}

// PrivateTarget returns a database on a server that belongs to the test alone.
// It skips the test on a cluster given by URL.
func PrivateTarget(t testing.TB, b Build, options Options) *Target {
	t.Helper()
	skipUnlessOurs(t, b)
	noteUse(b)
	server, err := StartPostgres(b, options)
	if err != nil {
		t.Fatalf("start %s: %v", b, err)
	}
	t.Cleanup(server.Close)
	return server.NewTarget(t)
}

func skipUnlessOurs(t testing.TB, b Build) {
	t.Helper()
	if b.url != "" {
		t.Skip(ErrNotOurs)
	}
}

// EachSourceBuild runs fn as a subtest for each chosen source, and starts nothing.
func EachSourceBuild(t *testing.T, fn func(t *testing.T, b Build)) {
	t.Helper()
	eachBuild(t, SourceBuilds, fn)
}

// EachTargetBuild runs fn as a subtest for each chosen target, and starts nothing.
func EachTargetBuild(t *testing.T, fn func(t *testing.T, b Build)) {
	t.Helper()
	eachBuild(t, TargetBuilds, fn)
}

// EachBuildPair runs fn as a subtest for each chosen source with each chosen target, and starts nothing.
func EachBuildPair(t *testing.T, fn func(t *testing.T, source, target Build)) {
	t.Helper()
	EachSourceBuild(t, func(t *testing.T, source Build) {
		EachTargetBuild(t, func(t *testing.T, target Build) { fn(t, source, target) })
	})
}

func eachBuild(t *testing.T, choose func() ([]Build, error), fn func(*testing.T, Build)) {
	t.Helper()
	builds, err := choose()
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range builds {
		t.Run(b.Name, func(t *testing.T) { fn(t, b) })
	}
}

// EachSource runs fn as a subtest with a new database on each chosen source.
func EachSource(t *testing.T, fn func(t *testing.T, src *Source)) {
	t.Helper()
	EachSourceBuild(t, func(t *testing.T, b Build) { fn(t, SharedSource(t, b, Options{})) })
}

// EachTarget runs fn as a subtest with a new database on each chosen target.
func EachTarget(t *testing.T, fn func(t *testing.T, dst *Target)) {
	t.Helper()
	EachTargetBuild(t, func(t *testing.T, b Build) { fn(t, SharedTarget(t, b, Options{})) })
}

// EachPair runs fn as a subtest with new databases for each chosen source with each chosen target.
func EachPair(t *testing.T, fn func(t *testing.T, src *Source, dst *Target)) {
	t.Helper()
	EachBuildPair(t, func(t *testing.T, source, target Build) {
		fn(t, SharedSource(t, source, Options{}), SharedTarget(t, target, Options{}))
	})
}
