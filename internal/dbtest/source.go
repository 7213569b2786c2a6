package dbtest

import (
	"fmt"
	"net/url"
	"testing"
)

// Source is one database on a MySQL or MariaDB server.
// Its Exec, Query and Value share one administrator's connection, so SET and BEGIN carry over.
type Source struct {
	Server   *MySQL
	Name     string // of the database, and so of the schema on the target
	User     string // has SELECT and LOCK TABLES on the database, REPLICATION SLAVE and REPLICATION CLIENT
	Password string
	URL      string // logs in as User
	AdminURL string

	session
}

// CreateSource makes the named utf8mb4 database, unless it exists, and a minimal account for it.
func (s *MySQL) CreateSource(name string) (*Source, error) {
	src := &Source{Server: s, Name: name, User: "reader_" + token(8), Password: "pw" + token(18)}
	src.URL = s.URL(src.User, src.Password, name)
	src.AdminURL = s.URL(s.AdminUser, s.AdminPassword, name)
	src.process = s.Process
	src.dial = func() (conn, error) { return src.Connect() }
	return src, s.run(fmt.Sprintf("CREATE DATABASE IF NOT EXISTS `%[1]s` CHARACTER SET utf8mb4;"+`
		SET sql_log_bin = 0;
		CREATE USER %[2]s IDENTIFIED BY '%[3]s';
		GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[2]s;`+
		"GRANT SELECT, LOCK TABLES ON `%[1]s`.* TO %[2]s", name, src.User, src.Password))
}

// NewSource makes a database that lasts as long as the test.
func (s *MySQL) NewSource(t testing.TB) *Source {
	t.Helper()
	src, err := s.CreateSource("db" + token(8))
	if err != nil {
		t.Fatalf("create a database on %s: %v", s.Build, err)
	}
	t.Cleanup(func() {
		src.Disconnect()
		// A stopped server or a lock left by a failed test may prevent this; the files go with the server.
		_ = s.run(fmt.Sprintf("SET lock_wait_timeout = 2, innodb_lock_wait_timeout = 2, foreign_key_checks = 0; DROP DATABASE IF EXISTS `%s`", src.Name))
	})
	return src
}

// URL returns the address of a database on this server for the given account.
func (s *MySQL) URL(user, password, database string) string {
	u := url.URL{Scheme: "mysql", User: url.UserPassword(user, password), Host: s.Addr, Path: "/" + database}
	return u.String()
}

// Connect opens another administrator's connection to the database.
func (src *Source) Connect() (*MySQLConn, error) { return src.Server.Connect(src.Name) }

// Conn is Connect for a test, which closes the connection when it ends.
func (src *Source) Conn(t testing.TB) *MySQLConn {
	t.Helper()
	c, err := src.Connect()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}
