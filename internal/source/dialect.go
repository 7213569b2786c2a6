package source

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// A dialect holds all that differs between the servers.
type dialect struct {
	mariaDB bool
	// session sets the variables that only this server has.
	session string
	// identity selects what tells this server from others. See serverID.
	identity string
	// gtids is an expression that says whether every transaction has a GTID.
	gtids          string
	binlogStatus   string
	replicaStatus  string
	replicaUpdates string // the name of the variable
	// estimateColumn is the place of "rows" in the output of EXPLAIN.
	estimateColumn int

	// dictionary says that information_schema is made of views on a data dictionary. Those show
	// foreign keys to any reader, but do not keep the order of indexes.
	dictionary bool
	// quotedDefaults says that the catalog shows a default as SQL rather than as its value.
	quotedDefaults bool
	// hashedUniques says that a unique HASH index has a hidden column, outside the MEMORY engine.
	hashedUniques bool
	// anchoredTypes says that a block of SQL can declare a variable of a column's type.
	anchoredTypes bool
	// collations selects the number, character set and name of each collation.
	collations string
	// explain starts an EXPLAIN that leaves the rewritten query in a note.
	explain string
}

func dialectOf(version string) (dialect, error) {
	var major, minor, patch int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return dialect{}, fmt.Errorf("the source's version, %q, is not one of MySQL or MariaDB", version)
	}
	number := major*10000 + minor*100 + patch
	mariaDB := strings.Contains(version, "MariaDB")
	switch {
	case mariaDB && number >= 100300:
		return mariaDBDialect(number), nil
	case !mariaDB && number >= 50708:
		return mySQLDialect(number), nil
	}
	return dialect{}, fmt.Errorf("the source's version, %s, is too old; upgrade to MySQL 5.7 or MariaDB 10.3 at least", version)
}

const collations = "SELECT ID, CHARACTER_SET_NAME, COLLATION_NAME FROM information_schema.COLLATIONS"

func mariaDBDialect(version int) dialect {
	d := dialect{
		collations: collations,
		explain:    "EXPLAIN EXTENDED ",
		mariaDB:    true,
		session:    "max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0",
		// There is no server_uuid, and server_uid changes with the port and the network card.
		identity:       "CONCAT_WS(' ', @@server_id, @@hostname, @@datadir)",
		gtids:          "1",
		binlogStatus:   "SHOW MASTER STATUS",
		replicaStatus:  "SHOW ALL SLAVES STATUS",
		replicaUpdates: "log_slave_updates",
		estimateColumn: 8,
		quotedDefaults: true,
		hashedUniques:  true,
		anchoredTypes:  true,
	}
	if version >= 101001 {
		d.collations = "SELECT ID, CHARACTER_SET_NAME, FULL_COLLATION_NAME FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY"
	}
	return d
}

func mySQLDialect(version int) dialect {
	d := dialect{
		collations:     collations,
		explain:        "EXPLAIN FORMAT=TRADITIONAL ",
		session:        "max_execution_time = 0",
		identity:       "@@server_uuid",
		gtids:          "@@gtid_mode = 'ON'",
		binlogStatus:   "SHOW MASTER STATUS",
		replicaStatus:  "SHOW SLAVE STATUS",
		replicaUpdates: "log_slave_updates",
		estimateColumn: 9,
		dictionary:     version >= 80000,
	}
	if version >= 80026 {
		d.replicaStatus, d.replicaUpdates = "SHOW REPLICA STATUS", "log_replica_updates"
	}
	if version >= 80030 {
		d.session += ", show_gipk_in_create_table_and_information_schema = ON"
	}
	if version >= 80200 {
		d.binlogStatus = "SHOW BINARY LOG STATUS"
	}
	return d
}

// serverID turns the value of the identity expression into Server.ID.
func (d dialect) serverID(identity string) string {
	if !d.mariaDB {
		return identity
	}
	sum := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("mariadb-%x", sum[:8])
}

// oldTLSOnly reports whether a server that greets with this version may lack TLS 1.2 or elliptic
// curves, as the builds of MySQL 5.7 with yaSSL do.
func oldTLSOnly(version string) bool { return strings.HasPrefix(version, "5.7.") }

// OmitsVirtualColumns reports whether a partial image may leave out a virtual column that has changed.
func (s *Server) OmitsVirtualColumns() bool { return s.MariaDB }
