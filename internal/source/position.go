package source

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plumline/plumline/internal/change"
)

var errBinlogOff = errors.New("the source's binlog is off; set log_bin and server_id in its my.cnf and restart it (on RDS, turn on automated backups)")

// binlogStatus is where the binlog ends, and which databases it takes in.
type binlogStatus struct {
	file         string
	offset       uint64
	only, ignore string // lists of databases
	executed     string
}

func (c *Conn) binlogStatus(ctx context.Context) (binlogStatus, error) {
	rows, err := c.Query(ctx, c.server.dialect.binlogStatus)
	switch {
	case denied(err):
		return binlogStatus{}, c.server.missingGrant("REPLICATION CLIENT", "*.*")
	case err != nil:
		return binlogStatus{}, fmt.Errorf("reading the binlog's position: %w", err)
	case len(rows) == 0:
		return binlogStatus{}, errBinlogOff
	}
	row := rows[0]
	status := binlogStatus{file: row[0], offset: uint64(number(row[1])), only: row[2], ignore: row[3]}
	if len(row) > 4 {
		status.executed = strings.ReplaceAll(row[4], "\n", "")
	}
	return status, nil
}

// End returns the end of the binlog. A transaction before File and Offset may not be visible yet.
// On MariaDB it leaves GTID empty.
func (c *Conn) End(ctx context.Context) (change.Position, error) {
	asked := time.Now()
	status, err := c.binlogStatus(ctx)
	if err != nil {
		return change.Position{}, err
	}
	end := change.Position{
		File: status.file, Offset: status.offset, Order: OrderOf(status.file, status.offset),
		Server: c.server.ID, Time: asked,
	}
	if c.server.GTID && !c.server.MariaDB {
		end.GTID, end.ByGTID = status.executed, true
	}
	return end, nil
}

// OrderOf places a binlog position in its server's sequence.
func OrderOf(file string, offset uint64) change.Order {
	return change.Order(uint64(number(file[strings.LastIndexByte(file, '.')+1:]))<<40 | offset)
}
