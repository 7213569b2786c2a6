package pgsource

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/plumline/plumline/internal/source"
)

const (
	codeDenied      = "42501"
	codeLockTimeout = "55P03"
	codeInUse       = "55006"
	codeNoObject    = "42704"
	codeNoTable     = "42P01"
)

// A serverError is the server's answer to a statement.
type serverError struct{ code, message string }

func (e *serverError) Error() string { return "source: " + e.message }

func code(err error) string {
	if answer, ok := errors.AsType[*serverError](err); ok {
		return answer.code
	}
	return ""
}

// classify is the one place that interprets the errors of an open connection.
func (s *Server) classify(ctx context.Context, err error) error {
	pg, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !answered:
		return source.Interrupted(fmt.Errorf("source %s: connection lost: %s", s.Address, err.Error()))
	}
	answer := &serverError{pg.Code, pg.Message}
	switch class := pg.Code[:2]; {
	case class == "08", class == "40", class == "53", class == "57", pg.Code == codeLockTimeout, pg.Code == codeInUse:
		return source.Interrupted(answer)
	case pg.Code == "22021", pg.Code == "22P05":
		answer.message = "it holds text that has no form in UTF-8; correct the value there (" + pg.Message + ")"
	}
	return answer
}

// DefinitionChanged reports whether a statement failed because its table is no longer as it was.
func DefinitionChanged(err error) bool {
	switch code(err) {
	case codeNoTable, "42703", "3F000":
		return true
	}
	return false
}

func (s *Server) describeConnectError(err error, replication bool) error {
	pg, answered := errors.AsType[*pgconn.PgError](err)
	network, unreachable := errors.AsType[*net.OpError](err)
	certificate, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case answered && pg.Code == "28P01":
		return fmt.Errorf("source %s refused the password; check the user and password in the source URL", s.Address)
	case answered && pg.Code == "3D000":
		return fmt.Errorf("source %s: no such database; check the source URL", s.Address)
	case answered && pg.Code == "28000":
		return fmt.Errorf("source %s refused the login: %s; check the user, and pg_hba.conf on the server", s.Address, pg.Message)
	case answered && pg.Code == codeDenied && replication:
		return fmt.Errorf("source %s may not read the WAL; run ALTER ROLE %s REPLICATION, or on RDS, GRANT rds_replication TO %[2]s", s.Address, s.account)
	case answered:
		return s.classify(context.Background(), pg)
	case distrusted:
		return fmt.Errorf("source %s: %w; check sslmode and sslrootcert in the source URL", s.Address, certificate)
	case !unreachable && strings.Contains(err.Error(), "server refused TLS"):
		return fmt.Errorf("source %s does not offer TLS; turn ssl on there, or change sslmode in the source URL", s.Address)
	case unreachable:
		err = network.Err
	}
	return source.Interrupted(fmt.Errorf("source %s: cannot connect: %w; check the host and port, and that the server is running", s.Address, err))
}
