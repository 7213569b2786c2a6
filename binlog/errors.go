package binlog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/source"
)

var (
	// ErrPurged means that the source no longer has the binlog that follows the position.
	ErrPurged = errors.New("the binlog that comes next is gone")
	// ErrDiverged means that the position is not part of this server's history.
	ErrDiverged = errors.New("the source does not continue what was replicated so far")
)

func serverCode(err error) uint16 {
	if answer, ok := errors.AsType[*mysql.MyError](err); ok {
		return answer.Code
	}
	return 0
}

// explain classes a server's answer to a dump. One error number covers most causes.
func explain(server *source.Server, err error) error {
	const sameReplicaID = 4052 // MariaDB
	says := func(phrases ...string) bool {
		text := strings.ToLower(err.Error())
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) })
	}
	switch code := serverCode(err); {
	case code == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, code == mysql.ER_ACCESS_DENIED_ERROR:
		return fmt.Errorf("the account may not read the binlog; run GRANT REPLICATION SLAVE ON *.* TO %s", server.Account)
	case code == sameReplicaID, code != 0 && says("same server_uuid", "same server_id"):
		return source.Interrupted(fmt.Errorf("another reader of the binlog has this one's server id: %w", err))
	case code != mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG:
		return err
	case says("purged", "could not find first log", "could not find next log", "could not open log"):
		return fmt.Errorf("%w: %w", ErrPurged, err)
	case says("more gtids", "not in the master's binlog", "missing the gtid", "impossible position", "position > file size"):
		return fmt.Errorf("%w: %w", ErrDiverged, err)
	case says("anonymous transaction", "gtid_mode"): // the next attempt goes by file
		return source.Interrupted(err)
	}
	return fmt.Errorf("the source cannot read its binlog: %w", err)
}
