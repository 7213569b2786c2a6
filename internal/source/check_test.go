package source_test

import (
	"fmt"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestChecksNameMissingGrants(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		src.Exec(t, "CREATE TABLE a (id INT)")
		for _, url := range []string{src.URL, src.AdminURL} {
			conn := connect(t, url)
			must(t, conn.CheckBinlog(t.Context()))
			must(t, conn.CheckDatabase(t.Context(), src.Name))
			wantError(t, conn.CheckDatabase(t.Context(), "absent"), false, "no database absent")
		}

		user, url := account(t, src, "n")
		conn, to := connect(t, url), " TO '"+user+"'@'%'"
		wantError(t, conn.CheckBinlog(t.Context()), false, "GRANT REPLICATION CLIENT ON *.*"+to, "GRANT REPLICATION SLAVE ON *.*"+to)
		wantError(t, conn.CheckDatabase(t.Context(), src.Name), false, "GRANT SELECT ON `"+src.Name+"`.*"+to)
		_, url = account(t, src, "w", "INSERT ON "+src.Name+".*")
		wantError(t, connect(t, url).CheckDatabase(t.Context(), src.Name), false, "lacks SELECT")
		_, url = account(t, src, "t", "SELECT ON "+src.Name+".a")
		must(t, connect(t, url).CheckDatabase(t.Context(), src.Name))
	})
}

func TestChecksSeeRoles(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		if !src.Server.AtLeast("8.0") {
			t.Skip("no roles")
		}
		role, word := src.User+"role", "TO"
		if src.Server.IsMariaDB() {
			word = "FOR"
		}
		src.Exec(t, fmt.Sprintf("CREATE ROLE %s; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s; GRANT SELECT ON %s.* TO %[1]s", role, src.Name))
		user, url := account(t, src, "r", role)
		src.Exec(t, fmt.Sprintf("SET DEFAULT ROLE %s %s %s", role, word, user))
		conn := connect(t, url)
		must(t, conn.CheckBinlog(t.Context()))
		must(t, conn.CheckDatabase(t.Context(), src.Name))
	})
}

func TestChecksNameWrongSettings(t *testing.T) {
	dbtest.EachSourceBuild(t, func(t *testing.T, b dbtest.Build) {
		src := dbtest.PrivateSource(t, b, dbtest.Options{NoBinlog: true})
		wantError(t, connect(t, src.URL).CheckBinlog(t.Context()), false, "binlog is off", "log_bin", "RDS")

		src = dbtest.PrivateSource(t, b, dbtest.Options{GTID: true, Settings: []string{
			"binlog-format=MIXED", "binlog-do-db=other", "log-slave-updates=OFF",
		}})
		replicate := "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_USER = 'none', MASTER_PORT = %d; START SLAVE SQL_THREAD"
		if !b.IsMariaDB() && b.AtLeast("8.0.23") {
			replicate = "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d"
		}
		src.Exec(t, fmt.Sprintf(replicate, src.Server.Port))
		conn := connect(t, src.URL)
		wantError(t, conn.CheckBinlog(t.Context()), false, "binlog_format is MIXED", "add binlog-do-db="+src.Name, "_updates=ON")

		src.Exec(t, "CREATE DATABASE other")
		end, err := conn.End(t.Context())
		must(t, err)
		if !b.IsMariaDB() && (!end.ByGTID || end.GTID != src.Value(t, "SELECT @@GLOBAL.gtid_executed")) {
			t.Errorf("with GTIDs, the end is %+v", end)
		}

		src = dbtest.PrivateSource(t, b, dbtest.Options{Settings: []string{"binlog-ignore-db=a", "binlog-ignore-db=b"}})
		must(t, connect(t, src.URL).CheckBinlog(t.Context()))
		wantError(t, connect(t, src.Server.URL(src.User, src.Password, "b")).CheckBinlog(t.Context()), false, "remove binlog-ignore-db=b")
	})
}
