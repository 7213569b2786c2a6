// Package mysqltarget is the driver for MySQL and MariaDB as the target of one-time loads.
package mysqltarget

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// A Server is a target server.
type Server struct {
	*source.Server
	// LoadData says that the server takes LOAD DATA LOCAL.
	LoadData bool
	// statementBytes bounds an INSERT of several rows.
	statementBytes int
	collations     []string
}

// Open learns what the server is and allows. It keeps no connection.
func Open(ctx context.Context, a source.Address) (*Server, error) {
	server, err := source.Open(ctx, a)
	if err != nil {
		return nil, err
	}
	c, err := server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	rows, err := c.Query(ctx, "SELECT @@local_infile, @@max_allowed_packet")
	if err != nil {
		return nil, err
	}
	packet, _ := strconv.Atoi(rows[0][1])
	s := &Server{Server: server, LoadData: rows[0][0] == "1", statementBytes: min(packet/2, 1<<20)}
	s.collations, err = c.Collations(ctx)
	return s, err
}

// A Conn is a session that serves both the user's SQL and the rows, each under its own settings.
type Conn struct {
	*source.Conn
	server *Server
	// own puts the user's settings back, and zone is their time zone as a literal.
	own, zone string
	// settings is the statement that set those in force.
	settings string
	// buffer serves all writers in turn.
	buffer []byte
}

// rowMode refuses a value that a column would change, but takes the zero and impossible dates, and the
// zero in an AUTO_INCREMENT column, that a source may hold.
const rowMode = "STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"

// Connect opens a session with the server's own settings, in a database if that exists, and runs the
// user's statements there.
func (s *Server) Connect(ctx context.Context, database string, statements []string) (*Conn, error) {
	conn, err := s.Server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &Conn{Conn: conn, server: s}
	if err := c.start(ctx, database, statements); err != nil {
		conn.Close()
		return nil, fmt.Errorf("%s: setting up the session: %w", s, err)
	}
	return c, nil
}

func (c *Conn) start(ctx context.Context, database string, statements []string) error {
	if err := c.Exec(ctx, "USE "+source.QuoteName(database)); err != nil && code(err) != mysql.ER_BAD_DB_ERROR {
		return err
	}
	for _, sql := range slices.Concat([]string{"SET time_zone = DEFAULT, sql_mode = DEFAULT"}, statements, []string{"SET NAMES utf8mb4"}) {
		if err := c.Exec(ctx, sql); err != nil {
			return err
		}
	}
	if err := c.remember(ctx); err != nil {
		return err
	}
	return c.forRows(ctx, false, true)
}

// remember notes the user's settings, which are in force.
func (c *Conn) remember(ctx context.Context) error {
	rows, err := c.Query(ctx, "SELECT @@sql_mode, @@time_zone, @@foreign_key_checks")
	if err != nil {
		return err
	}
	c.zone = source.QuoteString(rows[0][1])
	c.own = fmt.Sprintf("SET sql_mode = %s, time_zone = %s, foreign_key_checks = %s", source.QuoteString(rows[0][0]), c.zone, rows[0][2])
	c.settings = c.own
	return nil
}

func (c *Conn) set(ctx context.Context, settings string) error {
	if c.settings == settings {
		return nil
	}
	c.settings = settings
	return c.Exec(ctx, settings)
}

// forRows sets the session up for this package's statements.
func (c *Conn) forRows(ctx context.Context, utc, foreignKeys bool) error {
	settings := c.own + ", sql_mode = '" + rowMode + "'"
	if utc {
		settings += ", time_zone = '+00:00'"
	}
	if !foreignKeys {
		settings += ", foreign_key_checks = 0"
	}
	return c.set(ctx, settings)
}

// Begin makes all that follows part of a transaction, also after a statement that commits by itself.
func (c *Conn) Begin(ctx context.Context) error { return c.Exec(ctx, "SET autocommit = 0") }

// Lock waits until no other load has a table, and holds it until the session ends.
func (c *Conn) Lock(ctx context.Context, table schema.Name) error {
	sum := sha256.Sum256([]byte(strings.ToLower(table.String())))
	rows, err := c.Query(ctx, fmt.Sprintf("SELECT GET_LOCK('plumline %x', 31536000)", sum[:16]))
	if err == nil && rows[0][0] != "1" {
		return errors.New("another load still has the table")
	}
	return err
}

var (
	truncation = regexp.MustCompile("(?i)^\\s*truncate\\s+(?:table\\s+)?((?:`(?:[^`]|``)+`|[\\pL\\w$.])+)[\\s;]*$")
	bracket    = regexp.MustCompile(`(?i)^\s*(begin|start\s+transaction|commit)(\s+work)?[\s;]*$`)
)

// ExecOwn runs a user's statement under the user's settings. A TRUNCATE, which could not be undone,
// becomes a DELETE.
func (c *Conn) ExecOwn(ctx context.Context, sql string) error {
	if bracket.MatchString(sql) {
		return nil
	}
	if match := truncation.FindStringSubmatch(sql); match != nil {
		return c.Empty(ctx, match[1])
	}
	if err := c.set(ctx, c.own); err != nil {
		return err
	}
	if err := c.Exec(ctx, sql); err != nil {
		return err
	}
	if err := c.remember(ctx); err != nil {
		return err
	}
	return c.forRows(ctx, false, true)
}

// Empty deletes a table's rows, and like TRUNCATE no rows of other tables.
func (c *Conn) Empty(ctx context.Context, table string) error {
	if err := c.forRows(ctx, false, false); err != nil {
		return err
	}
	return c.Exec(ctx, "DELETE FROM "+table)
}
