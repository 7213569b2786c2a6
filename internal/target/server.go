// Package target is the driver for PostgreSQL and Greenplum: connections, the differences between
// the servers, the shapes of tables, and the bookkeeping in the plumline schema.
package target

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/plumline/plumline/internal/gpfdist"
)

// Address says how to reach a target.
type Address struct{ config *pgconn.Config }

// ParseURL reads a libpq URL or keyword string. A password that is not empty replaces the URL's.
func ParseURL(url, password string) (Address, error) {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return Address{}, describeParseError(err)
	}
	if password != "" {
		config.Password = password
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	return Address{config}, nil
}

func (a Address) String() string {
	return fmt.Sprintf("%s@%s:%d/%s", a.config.User, a.config.Host, a.config.Port, a.config.Database)
}

// promptly bounds a wait for an answer that takes the server no time. Before there is a lease,
// nothing else would notice a link that has gone silent.
func (a Address) promptly(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, leaseTerm, fmt.Errorf("target %s: %w: no answer for %s", a, errLost, leaseTerm))
}

// Server is a target database whose kind is known.
type Server struct {
	Address
	// Product is the server's name and version, for people.
	Product string
	// Greenplum covers its forks too.
	Greenplum bool
	// Version is that of the PostgreSQL inside, as in server_version_num.
	Version int

	application string
	// autovacuum says that the server gathers statistics by itself.
	autovacuum bool
	// feed is set while a Loader has chosen gpfdist.
	feed *atomic.Pointer[gpfdist.Server]
}

// Open connects once, to learn what the server is. Its connections carry the application name.
func Open(ctx context.Context, a Address, application string) (*Server, error) {
	s := &Server{Address: a, application: application, feed: new(atomic.Pointer[gpfdist.Server])}
	c, err := s.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	ctx, cancel := a.promptly(ctx)
	defer cancel()
	row, err := c.Row(ctx, `SELECT version(), current_setting('server_encoding'), pg_is_in_recovery(),
		EXISTS (SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE nspname = 'pg_catalog' AND relname = 'gp_distribution_policy'),
		(SELECT setting FROM pg_settings WHERE name = 'server_version_num'), current_setting('autovacuum')`)
	if err != nil {
		return nil, err
	}
	s.Product, s.Greenplum = productName(row[0]), row[3] == "t"
	s.Version, _ = strconv.Atoi(row[4])
	s.autovacuum = row[5] == "on" && !s.Greenplum
	switch {
	case s.Version < 90400:
		return nil, fmt.Errorf("target %s is %s; Plumline needs Greenplum 6, PostgreSQL 9.6, or later", a, s.Product)
	case row[1] != "UTF8":
		return nil, fmt.Errorf("target %s has encoding %s, which cannot hold all text; use a database made with ENCODING 'UTF8'", a, row[1])
	case row[2] == "t":
		return nil, fmt.Errorf("target %s: %w; point the target at the primary", a, errStandby)
	}
	return s, nil
}

var errStandby = errors.New("the server is a read-only standby")

// productName shortens the result of version().
func productName(version string) string {
	if _, inner, ok := strings.Cut(version, " ("); ok {
		if name, _, ok := strings.Cut(inner, " build"); ok {
			return name
		}
	}
	words := strings.Fields(version)
	return strings.Join(words[:min(2, len(words))], " ")
}

func (s *Server) dial(ctx context.Context) (*Conn, error) {
	config := s.config.Copy()
	maps.Copy(config.RuntimeParams, map[string]string{"application_name": s.application, "client_encoding": "UTF8"})
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, describeConnectError(s.Address, err)
	}
	return &Conn{Server: s, pg: pg, stages: map[string]*Stage{}, externals: map[string]string{}, token: gpfdist.NewToken()}, nil
}

// Connect opens a connection whose settings do not depend on the server's or the role's.
func (s *Server) Connect(ctx context.Context) (*Conn, error) {
	c, err := s.dial(ctx)
	if err != nil {
		return nil, err
	}
	settings := []string{
		"standard_conforming_strings = on", "search_path = pg_catalog, public", "client_min_messages = error",
		"TimeZone = 'UTC'", "DateStyle = 'ISO, YMD'", "IntervalStyle = postgres", "bytea_output = hex",
		"extra_float_digits = 3", "statement_timeout = 0", "lock_timeout = 0",
		"default_transaction_isolation = 'read committed'", "enable_nestloop = on", "enable_bitmapscan = on",
		"random_page_cost = 1.1", "lc_monetary = 'C'",
	}
	for _, since := range []struct {
		version int
		setting string
	}{
		{90600, "idle_in_transaction_session_timeout = 0"}, {110000, "jit = off"},
		{140000, "idle_session_timeout = 0"}, {170000, "transaction_timeout = 0"},
	} {
		if s.Version >= since.version {
			settings = append(settings, since.setting)
		}
	}
	if s.Greenplum {
		// ORCA takes longer to plan a merge than the merge takes; automatic statistics would run
		// ANALYZE within loads.
		settings = append(settings, "optimizer = off", "gp_autostats_mode = none")
	}
	ctx, cancel := s.promptly(ctx)
	defer cancel()
	if err := c.Exec(ctx, "SET "+strings.Join(settings, "; SET ")); err != nil {
		c.Close()
		return nil, fmt.Errorf("target %s: %w", s.Address, err)
	}
	return c, nil
}

// Distributed returns the clause that spreads a table by the quoted columns, or at random if there
// are none. It is empty on PostgreSQL.
func (s *Server) Distributed(columns ...string) string {
	switch {
	case !s.Greenplum:
		return ""
	case len(columns) == 0:
		return " DISTRIBUTED RANDOMLY"
	}
	return " DISTRIBUTED BY (" + strings.Join(columns, ", ") + ")"
}

// RowAddress returns the columns that identify a stored row of the table with the given alias.
func (s *Server) RowAddress(alias string) []string {
	address := []string{alias + ".tableoid", alias + ".ctid"}
	if s.Greenplum {
		address = append(address, alias+".gp_segment_id")
	}
	return address
}

// Quote makes an identifier of a name.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Qualify makes an identifier of a name in a schema.
func Qualify(schema, name string) string { return Quote(schema) + "." + Quote(name) }

// Literal makes a string constant of text. NUL, which no server accepts, becomes U+FFFD.
func Literal(text string) string {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
