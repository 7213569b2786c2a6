package dbtest

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"testing"
)

// Target is one database on PostgreSQL or Greenplum.
// Its Exec, Query and Value share one superuser's connection, so SET and BEGIN carry over.
type Target struct {
	Server   *Postgres
	Name     string // of the database
	User     string // has CREATE on the database, gpfdist if AllowsGpfdist, and beyond that only what PUBLIC has
	Password string
	URL      string // logs in as User
	AdminURL string
	// KeysOptional lets Compare accept tables without their primary key, as some layouts are.
	KeysOptional bool

	session
}

// CreateTarget makes the named database and a minimal account for it.
func (s *Postgres) CreateTarget(name string) (*Target, error) {
	u, err := url.Parse(s.AdminURL)
	if err != nil {
		return nil, err
	}
	dst := &Target{Server: s, Name: name, User: "loader_" + token(8), Password: "pw" + token(18)}
	u.Path = "/" + name
	dst.AdminURL = u.String()
	u.User = url.UserPassword(dst.User, dst.Password)
	dst.URL = u.String()
	dst.process = s.Coordinator.Process
	dst.dial = func() (conn, error) { return dst.Connect() }
	rights, err := s.loaderRights()
	if err != nil {
		return nil, err
	}
	return dst, runPostgres(s.AdminURL,
		fmt.Sprintf(`CREATE DATABASE "%s" TEMPLATE template0 ENCODING 'UTF8'`, name),
		fmt.Sprintf(`CREATE ROLE %[2]s LOGIN PASSWORD '%[3]s'%[4]s; GRANT CREATE ON DATABASE "%[1]s" TO %[2]s`, name, dst.User, dst.Password, rights))
}

// AllowsGpfdist reports whether the accounts of the server's targets may create external tables.
func (s *Postgres) AllowsGpfdist() bool {
	return s.IsGreenplum() && os.Getenv("PLUMLINE_TEST_LOADER") != "copy"
}

func (s *Postgres) loaderRights() (string, error) {
	if loader := os.Getenv("PLUMLINE_TEST_LOADER"); loader != "" && loader != "copy" && loader != "gpfdist" {
		return "", fmt.Errorf("PLUMLINE_TEST_LOADER is %q; use gpfdist or copy", loader)
	}
	if !s.AllowsGpfdist() {
		return "", nil
	}
	return " CREATEEXTTABLE (type = 'readable', protocol = 'gpfdist')", nil
}

// NewTarget makes a database that lasts as long as the test.
func (s *Postgres) NewTarget(t testing.TB) *Target {
	t.Helper()
	dst, err := s.CreateTarget("plumline_test_" + token(8))
	if err != nil {
		t.Fatalf("create a database on %s: %v", s.Build, err)
	}
	t.Cleanup(func() {
		// A server of our own may be stopped, and takes its files with it anyway.
		if err := dst.Drop(); err != nil && s.Coordinator == nil {
			t.Errorf("drop the database %s: %v", dst.Name, err)
		}
	})
	return dst
}

// Drop removes the database and its account.
func (dst *Target) Drop() error {
	dst.Disconnect()
	return runPostgres(dst.Server.AdminURL,
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = "+quoteLiteral(dst.Name),
		fmt.Sprintf(`DROP DATABASE "%s"`, dst.Name),
		"DROP ROLE "+dst.User)
}

// Connect opens another superuser's connection to the database.
func (dst *Target) Connect() (*PostgresConn, error) { return ConnectPostgres(dst.AdminURL) }

// Conn is Connect for a test, which closes the connection when it ends.
func (dst *Target) Conn(t testing.TB) *PostgresConn {
	t.Helper()
	c, err := dst.Connect()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// Client prepares psql, logged in as the superuser.
func (dst *Target) Client(args ...string) *exec.Cmd {
	cmd := dst.Server.Command([]string{"psql"}, append([]string{"--no-psqlrc", "--set=ON_ERROR_STOP=1", "--dbname=" + dst.AdminURL}, args...)...)
	if dst.Server.Coordinator != nil {
		return dst.Server.asOwner(cmd)
	}
	return cmd
}
