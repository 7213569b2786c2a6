package target

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	errLost        = errors.New("connection lost")
	errUnreachable = errors.New("cannot connect")
	errMiscounted  = errors.New("rows went astray")
	// ErrFenced says that another daemon has taken the pipeline over.
	ErrFenced = errors.New("another daemon has taken over the pipeline")
	// ErrMisfit says that a value would change if it were stored in an adopted table's column.
	ErrMisfit = errors.New("the value does not fit the column's type")
	// ErrBlocked says that something which the daemon may not change stands in the way.
	ErrBlocked = errors.New("blocked")
	// ErrDuplicate says that two rows have one key.
	ErrDuplicate = errors.New("two rows have the same key")
)

// A StatementError is the failure of one statement on a connection that still works.
type StatementError struct {
	// Table is the ID given to Blame.
	Table int64
	Err   error
}

func (e *StatementError) Error() string { return e.Err.Error() }
func (e *StatementError) Unwrap() error { return e.Err }

// Class is what an error calls for.
type Class uint8

// The classes of error.
const (
	// Other errors will not go away by themselves, and belong to no class below.
	Other Class = iota
	// Transient errors may go away with a retry.
	Transient
	// LockTimeout is a wait that was given up.
	LockTimeout
	// Duplicate is a violation of a unique key.
	Duplicate
	// Rejected is a row that a type, constraint or trigger refuses.
	Rejected
	// Missing is a table or column that is gone.
	Missing
	// Blocked is a change that other objects prevent.
	Blocked
)

// Classify is the one place that interprets the target's errors.
func Classify(err error) Class {
	var pg *pgconn.PgError
	switch {
	case errors.Is(err, errLost), errors.Is(err, errUnreachable), errors.Is(err, errStandby), errors.Is(err, ErrFenced),
		errors.Is(err, errMiscounted):
		return Transient
	case errors.Is(err, ErrMisfit):
		return Rejected
	case errors.Is(err, ErrBlocked):
		return Blocked
	case errors.Is(err, ErrDuplicate):
		return Duplicate
	case !errors.As(err, &pg):
		return Other
	}
	switch pg.Code {
	case "55P03":
		return LockTimeout
	case "23505":
		return Duplicate
	case "42P01", "42703", "3F000":
		return Missing
	case "2BP01":
		return Blocked
	case "25006": // read-only, as during a failover
		return Transient
	}
	switch pg.Code[:2] {
	case "08", "40", "53", "57", "58", "XX": // Greenplum reports lost segments as 58 or XX
		return Transient
	case "22", "23", "54", "P0":
		return Rejected
	}
	return Other
}

// quoted matches the value that a data exception quotes, which may itself hold quotes.
var quoted = regexp.MustCompile(`(?s):? ".*"`)

// Cause returns what the server said of an error, with the objects that it names and no row data.
func Cause(err error) string {
	var pg *pgconn.PgError
	if !errors.As(err, &pg) {
		return err.Error()
	}
	message, _, _ := strings.Cut(pg.Message, "  (seg")
	if pg.Code[:2] == "22" {
		message = quoted.ReplaceAllString(message, "")
	}
	if class := Classify(err); (class == Blocked || class == Other) && pg.Detail != "" {
		message += " (" + strings.ReplaceAll(pg.Detail, "\n", "; ") + ")"
	}
	return message
}

// describeParseError leaves out the string itself: in a malformed one, no part is sure not to be
// the password.
func describeParseError(err error) error {
	hint := "write it as postgres://user:password@host:5432/database, with special characters percent-encoded"
	if message := err.Error(); strings.Contains(message, "failed to configure TLS") {
		hint = "check sslmode and the certificate files that it names"
	}
	return errors.New("the target is not a valid connection string; " + hint)
}

func describeConnectError(a Address, err error) error {
	var (
		pg          *pgconn.PgError
		network     *net.OpError
		certificate *tls.CertificateVerificationError
	)
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case errors.As(err, &pg) && pg.Code == "28P01":
		return fmt.Errorf("target %s refused the password; check the user and password in the target URL", a)
	case errors.As(err, &pg) && pg.Code == "3D000":
		return fmt.Errorf("target %s: no such database; run CREATE DATABASE %s", a, Quote(a.config.Database))
	case errors.As(err, &pg) && pg.Code == "28000":
		return fmt.Errorf("target %s refused the login: %s; check the user, and pg_hba.conf on the server", a, pg.Message)
	case errors.As(err, &pg):
		return fmt.Errorf("target %s: %w", a, pg)
	case errors.As(err, &certificate):
		return fmt.Errorf("target %s: %w; check sslmode and sslrootcert in the target URL", a, certificate)
	case strings.Contains(err.Error(), "server refused TLS") && !errors.As(err, &network):
		return fmt.Errorf("target %s does not offer TLS; turn ssl on there, or change sslmode in the target URL", a)
	case errors.As(err, &network):
		err = network.Err
	}
	return fmt.Errorf("target %s: %w: %w; check the host and port, and that the server is running", a, errUnreachable, err)
}

// Blamed returns the ID of the table that an error is attributed to, or 0.
func Blamed(err error) int64 {
	var failed *StatementError
	if errors.As(err, &failed) {
		return failed.Table
	}
	return 0
}
