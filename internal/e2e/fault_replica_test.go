package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// replica is a server that follows a source by GTID, and admits the same account.
type replica struct {
	*dbtest.MySQL
	t       *testing.T
	primary *dbtest.Source
	conn    *dbtest.MySQLConn
	url     string
}

// eachPrimary is eachPair with a private source that has GTIDs.
func eachPrimary(t *testing.T, fn func(t *testing.T, src *dbtest.Source, dst *dbtest.Target)) {
	t.Helper()
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		fn(t, dbtest.PrivateSource(t, source, dbtest.Options{GTID: true}), dbtest.SharedTarget(t, target, dbtest.Options{}))
	})
}

func startReplica(t *testing.T, primary *dbtest.Source) *replica {
	t.Helper()
	from := primary.Server
	server, err := dbtest.StartMySQL(from.Build, dbtest.Options{GTID: true, Settings: []string{"loose-log-slave-updates=1", "relay-log=relay"}})
	check(t, err)
	t.Cleanup(server.Close)
	r := &replica{MySQL: server, t: t, primary: primary, url: server.URL(primary.User, primary.Password, primary.Name)}
	r.conn, err = server.Connect("")
	check(t, err)
	t.Cleanup(r.conn.Close)
	// Files and offsets must differ from the primary's, or following them would pass by luck.
	check(t, r.conn.Run(fmt.Sprintf(`SET sql_log_bin = 0; CREATE USER %s IDENTIFIED BY '%s';
		GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s; GRANT SELECT, LOCK TABLES ON %[3]s.* TO %[1]s;
		FLUSH LOCAL BINARY LOGS`, primary.User, primary.Password, primary.Name)))
	change := "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = '%s', MASTER_PASSWORD = '%s', "
	switch {
	case from.IsMariaDB():
		change += "MASTER_USE_GTID = slave_pos"
	case from.AtLeast("8.0.23"):
		change = strings.NewReplacer("CHANGE MASTER", "CHANGE REPLICATION SOURCE", "MASTER", "SOURCE").Replace(change) +
			"SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1"
	default:
		change += "MASTER_AUTO_POSITION = 1"
	}
	check(t, r.conn.Run(fmt.Sprintf(change, from.Port, from.AdminUser, from.AdminPassword)))
	r.replication("START")
	r.catchUp()
	return r
}

// replication takes START or STOP.
func (r *replica) replication(verb string) {
	r.t.Helper()
	noun := " SLAVE"
	if !r.IsMariaDB() && r.AtLeast("8.0.23") {
		noun = " REPLICA"
	}
	check(r.t, r.conn.Run(verb+noun))
}

func (r *replica) catchUp() {
	r.t.Helper()
	position, wait := "@@global.gtid_executed", "WAIT_FOR_EXECUTED_GTID_SET"
	if r.IsMariaDB() {
		position, wait = "@@gtid_binlog_pos", "MASTER_GTID_WAIT"
	}
	rows, err := r.conn.Rows(fmt.Sprintf("SELECT %s('%s', %.0f)", wait, r.primary.Value(r.t, "SELECT "+position), patience.Seconds()))
	if check(r.t, err); rows[0][0] != "0" {
		r.t.Fatalf("the replica did not catch up:\n%s", r.Process().Log())
	}
}

// promote ends replication, and returns the replica's copy of the database for writing.
func (r *replica) promote() *dbtest.Source {
	r.t.Helper()
	r.replication("STOP")
	src, err := r.CreateSource(r.primary.Name)
	check(r.t, err)
	r.t.Cleanup(src.Disconnect)
	return src
}
