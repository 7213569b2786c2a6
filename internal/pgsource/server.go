package pgsource

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/plumline/plumline/internal/change"
)

// IsURL reports whether a source's URL is that of a PostgreSQL server.
func IsURL(url string) bool {
	return strings.HasPrefix(url, "postgres://") || strings.HasPrefix(url, "postgresql://")
}

// Address says how to reach a source.
type Address struct {
	Database string
	config   *pgconn.Config
}

// ParseURL reads a libpq URL. A password that is not empty replaces the URL's.
func ParseURL(url, password string) (Address, error) {
	config, err := pgconn.ParseConfig(url)
	// The error quotes the URL, and in a malformed one no part is sure not to be the password.
	if err != nil && strings.Contains(err.Error(), "failed to configure TLS") {
		return Address{}, errors.New("the source is not a valid URL; check sslmode and the certificate files that it names")
	} else if err != nil {
		return Address{}, errors.New("the source is not a valid URL; write it as postgres://user:password@host:5432/database, with special characters percent-encoded")
	}
	config.Password, config.ConnectTimeout = cmp.Or(password, config.Password), cmp.Or(config.ConnectTimeout, 10*time.Second)
	delete(config.RuntimeParams, "replication")
	return Address{cmp.Or(config.Database, config.User), config}, nil
}

func (a Address) String() string {
	return fmt.Sprintf("%s@%s:%d/%s", a.config.User, a.config.Host, a.config.Port, a.Database)
}

// Server is a source database whose version is known.
type Server struct {
	Address
	// Product is the server's name and version, for people.
	Product string
	// Version is as in server_version_num, and so is Target, by which types are chosen.
	Version, Target int
	// ID tells this database from every other but its physical replicas.
	ID string

	account, encoding string
	standby           bool
	// expressions keeps those of generated columns, since the server locks a table to print one.
	expressions sync.Map
}

// Open connects once, to learn what the server is. A target version of 0 stands for the newest.
func Open(ctx context.Context, a Address, target int) (*Server, error) {
	s := &Server{Address: a, Target: cmp.Or(target, math.MaxInt)}
	c, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	row, err := c.row(ctx, `SELECT current_setting('server_version_num'), split_part(current_setting('server_version'), ' ', 1),
		current_setting('server_encoding'), pg_is_in_recovery(), quote_ident(current_user), oid FROM pg_database WHERE datname = current_database()`)
	if err != nil {
		return nil, err
	}
	s.Version, s.Product, s.encoding, s.standby, s.account = int(number(row[0])), "PostgreSQL "+row[1], row[2], row[3] == "t", row[4]
	// Some managed services hide the system's identifier.
	system, err := c.row(ctx, "SELECT system_identifier FROM pg_control_system()")
	if s.ID = change.PostgresServer + row[5]; err == nil {
		s.ID += "@" + system[0]
	} else if code(err) != codeDenied {
		return nil, err
	}
	return s, nil
}

// session makes the text of values independent of the server's and the role's settings. With
// row_security off, a query fails that a policy would filter.
const session = `SELECT pg_catalog.set_config(name, value, false) FROM (VALUES
	('search_path', 'pg_catalog'), ('standard_conforming_strings', 'on'), ('TimeZone', 'UTC'), ('DateStyle', 'ISO, YMD'),
	('IntervalStyle', 'postgres'), ('bytea_output', 'hex'), ('extra_float_digits', '3'), ('lc_monetary', 'C'),
	('row_security', 'off'), ('jit', 'off'), ('client_min_messages', 'error'), ('synchronous_commit', 'local'),
	('default_transaction_isolation', 'read committed'), ('default_transaction_read_only', 'off'), ('quote_all_identifiers', 'off'),
	('statement_timeout', '0'), ('lock_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),
	('idle_session_timeout', '0'), ('transaction_timeout', '0')
) s (name, value) WHERE pg_catalog.current_setting(name, true) IS NOT NULL`

// Connect opens a connection for queries.
func (s *Server) Connect(ctx context.Context) (*Conn, error) { return s.connect(ctx, false) }

const readBuffer = 256 << 10

func (s *Server) connect(ctx context.Context, replication bool) (*Conn, error) {
	c, config := &Conn{Server: s}, s.config.Copy()
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "plumline")
	if config.RuntimeParams["client_encoding"] = "UTF8"; replication {
		config.RuntimeParams["replication"] = "database"
	}
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		c.buffer = bufio.NewReaderSize(r, readBuffer)
		return pgproto3.NewFrontend(c.buffer, w)
	}
	var err error
	if c.pg, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return nil, s.describeConnectError(err, replication)
	}
	version, major := c.pg.ParameterStatus("server_version"), 0
	if _, _ = fmt.Sscanf(version, "%d", &major); major < 12 {
		c.Close()
		return nil, fmt.Errorf("source %s is PostgreSQL %s; Plumline needs PostgreSQL 12 or later", s.Address, version)
	}
	if _, err := c.row(ctx, session); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}
