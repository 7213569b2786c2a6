package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

// A replica is the source's own kind of server, stopped at the point where a backlog begins.
type replica struct {
	*dbtest.MySQL
	primary, copy *dbtest.Source
}

// startReplica has fill make tables with the same keys as the pipeline's source has.
func (b *bench) startReplica(p pipeline, fill func(*dbtest.Source) error) (r replica, err error) {
	if r.MySQL, err = dbtest.StartMySQL(b.source.Build, dbtest.Options{Durable: true}); err != nil {
		return r, err
	}
	r.primary = p.src
	if r.copy, err = r.CreateSource(p.src.Name); err != nil {
		return r, err
	}
	file, offset, err := r.end()
	if err != nil {
		return r, err
	}
	change := fmt.Sprintf("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = '%s', MASTER_PASSWORD = '%s', MASTER_LOG_FILE = '%s', MASTER_LOG_POS = %s",
		b.source.Port, b.source.AdminUser, b.source.AdminPassword, file, offset)
	if r.modern() {
		change += ", GET_SOURCE_PUBLIC_KEY = 1"
	}
	return r, errors.Join(fill(r.copy), r.copy.Run(r.words(change)))
}

func (r replica) modern() bool { return !r.IsMariaDB() && r.AtLeast("8.2") }

func (r replica) words(sql string) string {
	if !r.modern() {
		return sql
	}
	return strings.NewReplacer("CHANGE MASTER", "CHANGE REPLICATION SOURCE", "MASTER STATUS", "BINARY LOG STATUS", "MASTER", "SOURCE", "SLAVE", "REPLICA").Replace(sql)
}

func (r replica) end() (file, offset string, err error) {
	rows, err := r.primary.Rows(r.words("SHOW MASTER STATUS"))
	if err != nil {
		return "", "", err
	}
	return rows[0][0], rows[0][1], nil
}

func (r replica) timeCatchUp() (string, error) {
	defer r.copy.Disconnect()
	file, offset, err := r.end()
	if err != nil {
		return "", err
	}
	start := time.Now()
	if err := r.copy.Run(r.words("START SLAVE")); err != nil {
		return "", err
	}
	rows, err := r.copy.Rows(fmt.Sprintf(r.words("SELECT MASTER_POS_WAIT('%s', %s, 3600) >= 0"), file, offset))
	if err == nil && rows[0][0] != "1" {
		err = errors.New("the source's own replica did not catch up")
	}
	return fmt.Sprintf("the source's own replica: %.2f s", time.Since(start).Seconds()), err
}
