package source

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/plumline/plumline/internal/value"
)

// commonSession undoes each global setting that could change or cut short a result.
const commonSession = `SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', autocommit = 1,
	sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615, sql_big_selects = 1,
	sql_auto_is_null = 0, sql_safe_updates = 0, sql_buffer_result = 0, sql_quote_show_create = 1,
	net_write_timeout = 3600, wait_timeout = 604800, `

// ErrOtherServer means that the address now leads to another server than the one Open found. It is
// Transient.
var ErrOtherServer = errors.New("another server now answers at this address")

// Server is one source server, as Open found it. It is safe for concurrent use.
type Server struct {
	MariaDB bool
	Version string
	// ID is server_uuid. On MariaDB it is a hash of server_id, host name and data directory.
	ID       string
	ServerID uint32
	// LogBin says that the binlog is on, and GTID that every transaction in it has a GTID.
	LogBin, GTID   bool
	LowerCaseNames int
	// ClockAhead is the source's clock minus ours.
	ClockAhead time.Duration
	Charsets   *value.Charsets
	// Endpoint is the host and port, or the socket, that answered.
	Endpoint string
	// Account is the account that the login matched, quoted for a GRANT.
	Account string
	// Patience is how long a statement may be silent before a second connection asks whether it is
	// still running. Change it only before the first Connect.
	Patience time.Duration

	address Address
	dialect dialect
}

// String names the server in messages.
func (s *Server) String() string { return s.address.role() + " " + s.Endpoint }

// Open finds the first of the address's hosts that accepts the login. It keeps no connection.
func Open(ctx context.Context, a Address) (*Server, error) {
	var failures []error
	for _, endpoint := range a.endpoints() {
		s := &Server{Endpoint: endpoint, Patience: 15 * time.Second, address: a}
		err := s.describe(ctx)
		if err == nil {
			s.Charsets = value.NewCharsets(s.queryOnce)
			return s, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		failures = append(failures, err)
	}
	if failures == nil {
		return nil, errors.New("no source is given; write " + urlForm)
	}
	return nil, errors.Join(failures...)
}

func (s *Server) describe(ctx context.Context) error {
	c, err := s.login(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	row, err := c.queryRow(ctx, "SELECT @@version")
	if err != nil {
		return fmt.Errorf("%s: %w", s, err)
	}
	s.Version = row[0]
	if s.dialect, err = dialectOf(s.Version); err != nil {
		return err
	}
	s.MariaDB = s.dialect.mariaDB
	if s.ID, err = c.startSession(ctx); err != nil {
		return err
	}
	asked := time.Now()
	row, err = c.queryRow(ctx, "SELECT @@server_id, @@log_bin, "+s.dialect.gtids+
		", @@lower_case_table_names, CURRENT_USER(), ROUND(UNIX_TIMESTAMP(NOW(6)) * 1000000)")
	if err != nil {
		return fmt.Errorf("%s: %w", s, err)
	}
	s.ClockAhead = time.UnixMicro(number(row[5])).Sub(asked.Add(time.Since(asked) / 2))
	s.ServerID = uint32(number(row[0]))
	s.LogBin, s.GTID = row[1] == "1", row[2] == "1"
	s.LowerCaseNames = int(number(row[3]))
	s.Account = quoteAccount(row[4])
	return nil
}

// Connect opens a connection. The context governs only this call.
func (s *Server) Connect(ctx context.Context) (*Conn, error) {
	c, err := s.login(ctx)
	if err != nil {
		return nil, err
	}
	id, err := c.startSession(ctx)
	if err == nil && id != s.ID {
		err = linkErrorf("%s: %w: %s, not %s", s, ErrOtherServer, id, s.ID)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (s *Server) login(ctx context.Context) (*Conn, error) {
	stream, socket, err := s.address.login(ctx, s.Endpoint)
	if err != nil {
		return nil, err
	}
	return &Conn{server: s, stream: stream, socket: socket, buffer: make([]byte, bufferSize)}, nil
}

// startSession applies the session settings and returns the server's ID.
func (c *Conn) startSession(ctx context.Context) (string, error) {
	d := c.server.dialect
	var row []string
	for _, sql := range []string{
		commonSession + d.session,
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
		"SELECT CONNECTION_ID(), " + d.identity,
	} {
		rows, err := c.Query(ctx, sql)
		if err != nil {
			return "", fmt.Errorf("%s: %w", c.server, err)
		}
		if len(rows) > 0 {
			row = rows[0]
		}
	}
	if len(row) != 2 {
		return "", errMalformed
	}
	c.id = number(row[0])
	return d.serverID(row[1]), nil
}

// queryOnce runs a query on a connection of its own.
func (s *Server) queryOnce(ctx context.Context, sql string) ([][]string, error) {
	c, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Query(ctx, sql)
}

// number reads an integer that the server printed. NULL is 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
