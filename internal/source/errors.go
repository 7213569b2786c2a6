package source

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Error numbers that go-mysql has no name for.
const (
	codeAccessDeniedNoPassword = 1698
	codeConnectionKilled       = 1927 // MariaDB
	codeStatementTimeout       = 1969 // MariaDB
	codeQueryTimeout           = 3024
	codeOfflineMode            = 3032
	codeInsecureTransport      = 3159
	codeSessionKilled          = 3169
	codeIdleTimeout            = 4031
)

var errMalformed = errors.New("the source sent a malformed packet")

// A linkError is a failure to reach the server, rather than an answer from it.
type linkError struct{ error }

func (e *linkError) Unwrap() error { return e.error }

func linkErrorf(format string, args ...any) error { return &linkError{fmt.Errorf(format, args...)} }

// Interrupted marks err as a failure of the link, which is Transient.
func Interrupted(err error) error { return &linkError{err} }

// bare strips the addresses from a socket error, for messages that name the server themselves.
func bare(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

// serverError reads an ERR packet.
func serverError(packet []byte) error {
	if len(packet) < 3 {
		return errMalformed
	}
	err := &mysql.MyError{Code: binary.LittleEndian.Uint16(packet[1:]), State: mysql.DEFAULT_MYSQL_STATE}
	text := packet[3:]
	if len(text) >= 6 && text[0] == '#' {
		err.State, text = string(text[1:6]), text[6:]
	}
	err.Message = string(text)
	return err
}

// code returns the server's error number, or 0 for an error from elsewhere.
func code(err error) uint16 {
	if answer, ok := errors.AsType[*mysql.MyError](err); ok {
		return answer.Code
	}
	return 0
}

// Transient reports whether trying again, from Open on, may cure the error.
func Transient(err error) bool {
	if _, ok := errors.AsType[*linkError](err); ok {
		return true
	}
	switch code(err) {
	case mysql.ER_CON_COUNT_ERROR, mysql.ER_TOO_MANY_USER_CONNECTIONS, mysql.ER_USER_LIMIT_REACHED,
		mysql.ER_CANT_CREATE_THREAD, mysql.ER_OUT_OF_RESOURCES, mysql.ER_MAX_PREPARED_STMT_COUNT_REACHED,
		mysql.ER_SERVER_SHUTDOWN, mysql.ER_NORMAL_SHUTDOWN, mysql.ER_FORCING_CLOSE, codeOfflineMode,
		mysql.ER_UNKNOWN_COM_ERROR, // Galera's answer while a node is not ready
		mysql.ER_ABORTING_CONNECTION, mysql.ER_NEW_ABORTING_CONNECTION, codeIdleTimeout,
		mysql.ER_NET_READ_ERROR, mysql.ER_NET_READ_INTERRUPTED, mysql.ER_NET_ERROR_ON_WRITE, mysql.ER_NET_WRITE_INTERRUPTED,
		mysql.ER_LOCK_WAIT_TIMEOUT, mysql.ER_LOCK_DEADLOCK, mysql.ER_NEED_REPREPARE,
		mysql.ER_QUERY_INTERRUPTED, codeConnectionKilled, codeSessionKilled, codeQueryTimeout, codeStatementTimeout:
		return true
	}
	return false
}

// DefinitionChanged reports whether a statement failed because its table is no longer as it was.
func DefinitionChanged(err error) bool {
	switch code(err) {
	case mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR, mysql.ER_BAD_FIELD_ERROR,
		mysql.ER_KEY_DOES_NOT_EXITS, mysql.ER_TABLE_DEF_CHANGED:
		return true
	}
	return false
}

// SeveralRows reports whether a subquery gave several rows where it may give one.
func SeveralRows(err error) bool { return code(err) == mysql.ER_SUBQUERY_NO_1_ROW }

// denied reports whether the account lacks a privilege.
func denied(err error) bool {
	switch code(err) {
	case mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_TABLEACCESS_DENIED_ERROR,
		mysql.ER_COLUMNACCESS_DENIED_ERROR, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR:
		return true
	}
	return false
}
