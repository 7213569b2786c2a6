package e2e

import (
	"fmt"
	"os/exec"

	"github.com/plumline/plumline/internal/dbtest"
)

// Sysbench prepares `sysbench oltp_write_only` on the database. The last argument is "prepare" or "run".
func Sysbench(src *dbtest.Source, tables, rows int, args ...string) *exec.Cmd {
	s := src.Server
	return exec.Command("sysbench", append([]string{
		"oltp_write_only", "--db-driver=mysql", "--mysql-socket=" + s.Socket(), "--mysql-db=" + src.Name,
		"--mysql-user=" + s.AdminUser, "--mysql-password=" + s.AdminPassword,
		fmt.Sprint("--tables=", tables), fmt.Sprint("--table-size=", rows),
	}, args...)...)
}
