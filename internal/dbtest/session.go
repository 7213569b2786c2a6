package dbtest

import (
	"fmt"
	"sync"
)

// Null stands for SQL NULL in query results.
const Null = "NULL"

// Failer is the part of a test that Exec, Query and Value need; rapid's T has it too.
type Failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

type conn interface {
	Run(script string) error
	Rows(query string) ([][]string, error)
	Close()
}

// session is a connection that is opened on first use, and again after its server has restarted.
type session struct {
	dial    func() (conn, error)
	process func() *Process

	mu       sync.Mutex
	conn     conn
	openedOn *Process
}

func (s *session) with(use func(conn) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.process(); s.conn == nil || p != s.openedOn {
		s.close()
		c, err := s.dial()
		if err != nil {
			return err
		}
		s.conn, s.openedOn = c, p
	}
	return use(s.conn)
}

func (s *session) close() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}

// Disconnect closes the shared connection; the next statement opens a new one.
func (s *session) Disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.close()
}

// Run executes one or more statements.
func (s *session) Run(script string) error {
	return s.with(func(c conn) error { return c.Run(script) })
}

// Rows returns a query's result as the server printed it, with [Null] for NULL.
func (s *session) Rows(query string) (rows [][]string, err error) {
	err = s.with(func(c conn) error {
		rows, err = c.Rows(query)
		return err
	})
	return rows, err
}

// Exec is Run for a test.
func (s *session) Exec(t Failer, script string) {
	t.Helper()
	if err := s.Run(script); err != nil {
		t.Fatalf("%v\nin: %s", err, abridge(script, 2000))
	}
}

// Query is Rows for a test.
func (s *session) Query(t Failer, query string) [][]string {
	t.Helper()
	rows, err := s.Rows(query)
	if err != nil {
		t.Fatalf("%v\nin: %s", err, abridge(query, 2000))
	}
	return rows
}

// Value returns the result of a query that gives one row of one column.
func (s *session) Value(t Failer, query string) string {
	t.Helper()
	rows := s.Query(t, query)
	if len(rows) != 1 || len(rows[0]) != 1 {
		t.Fatalf("want one value, got %q\nin: %s", rows, query)
	}
	return rows[0][0]
}

func abridge(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s... (%d bytes)", text[:limit], len(text))
}
