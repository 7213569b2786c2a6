package dbtest

import (
	"fmt"
	"os/exec"
	"sync"
	"testing"
)

// Logical are the options of a PostgreSQL server that many tests can follow at once.
var Logical = Options{Settings: []string{"wal_level=logical", "max_replication_slots=64", "max_wal_senders=64", "max_connections=300"}}

// PostgresSource is one database on a PostgreSQL server that serves as a source. Its User has the
// REPLICATION attribute and CREATE on the database, and owns what Exec makes until a RESET ROLE.
type PostgresSource struct{ *Target }

// PostgresSourceBuilds returns the servers that PLUMLINE_TEST_POSTGRES_SOURCES names, by default any PostgreSQL.
var PostgresSourceBuilds = sync.OnceValues(func() ([]Build, error) {
	return chooseBuilds("PLUMLINE_TEST_POSTGRES_SOURCES", "postgres")
})

// CreateSource makes the named database and a minimal account for following it.
func (s *Postgres) CreateSource(name string) (*PostgresSource, error) {
	db, err := s.CreateTarget(name)
	if err != nil {
		return nil, err
	}
	return asSource(db)
}

func asSource(db *Target) (*PostgresSource, error) {
	db.dial = func() (conn, error) {
		c, err := db.Connect()
		if err != nil {
			return nil, err
		}
		return c, c.Run("SET ROLE " + db.User)
	}
	return &PostgresSource{db}, runPostgres(db.AdminURL, fmt.Sprintf("ALTER ROLE %s REPLICATION; GRANT CREATE ON SCHEMA public TO %[1]s", db.User))
}

// NewSource makes a database that lasts as long as the test.
func (s *Postgres) NewSource(t testing.TB) *PostgresSource {
	t.Helper()
	src, err := asSource(s.NewTarget(t))
	if err != nil {
		t.Fatalf("prepare a source on %s: %v", s.Build, err)
	}
	return src
}

// SharedPostgresSource returns a new database on the one server with the Logical options that tests share.
func SharedPostgresSource(t testing.TB, b Build) *PostgresSource {
	t.Helper()
	return sharedServer(t, b, Logical, StartPostgres).NewSource(t)
}

// EachPostgresSourceBuild runs fn as a subtest for each chosen PostgreSQL source, and starts nothing.
func EachPostgresSourceBuild(t *testing.T, fn func(t *testing.T, b Build)) {
	t.Helper()
	eachBuild(t, PostgresSourceBuilds, fn)
}

// EachPostgresSource runs fn as a subtest with a new database on each chosen PostgreSQL source.
func EachPostgresSource(t *testing.T, fn func(t *testing.T, src *PostgresSource)) {
	t.Helper()
	EachPostgresSourceBuild(t, func(t *testing.T, b Build) { fn(t, SharedPostgresSource(t, b)) })
}

// Mirror returns a new database on a shared target, in which the account may make tables in schema public.
func Mirror(t testing.TB, b Build) *Target {
	t.Helper()
	dst := SharedTarget(t, b, Options{})
	dst.Exec(t, "GRANT CREATE ON SCHEMA public TO "+dst.User)
	return dst
}

// EachPostgresPair runs fn as a subtest with new databases for each chosen PostgreSQL source with each chosen target.
func EachPostgresPair(t *testing.T, fn func(t *testing.T, src *PostgresSource, dst *Target)) {
	t.Helper()
	EachPostgresSourceBuild(t, func(t *testing.T, source Build) {
		EachTargetBuild(t, func(t *testing.T, target Build) { fn(t, SharedPostgresSource(t, source), Mirror(t, target)) })
	})
}

// Pgbench prepares pgbench, logged in as the account.
func (src *PostgresSource) Pgbench(args ...string) *exec.Cmd {
	return src.Server.Command([]string{"pgbench"}, append(args, src.URL)...)
}
