package source

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
)

func (s *Server) missingGrant(privilege, on string) error {
	return fmt.Errorf("the source account lacks %s; run: GRANT %[1]s ON %s TO %s", privilege, on, s.Account)
}

// CheckBinlog returns every reason why the binlog cannot be followed for the address's database.
func (c *Conn) CheckBinlog(ctx context.Context) error {
	var problems []error
	for _, check := range []func(context.Context) error{c.checkStatus, c.checkFormat, c.checkDumpGrant, c.checkReplica} {
		err := check(ctx)
		if err != nil && c.Closed() {
			return err
		}
		problems = append(problems, err)
	}
	if !c.server.LogBin && !errors.Is(problems[0], errBinlogOff) {
		problems = slices.Insert(problems, 0, errBinlogOff)
	}
	return errors.Join(problems...)
}

func (c *Conn) checkStatus(ctx context.Context) error {
	return c.CheckLogged(ctx, c.server.address.Database)
}

// CheckLogged checks that no filter keeps a database out of the binlog.
func (c *Conn) CheckLogged(ctx context.Context, database string) error {
	status, err := c.binlogStatus(ctx)
	if err != nil || database == "" {
		return err
	}
	listed := func(list string) bool {
		if c.server.LowerCaseNames != 0 {
			return strings.Contains(strings.ToLower(","+list+","), strings.ToLower(","+database+","))
		}
		return strings.Contains(","+list+",", ","+database+",")
	}
	switch {
	case status.only != "" && !listed(status.only):
		return fmt.Errorf("the source's binlog leaves out %s; add binlog-do-db=%[1]s to its my.cnf and restart it", database)
	case status.only == "" && listed(status.ignore):
		return fmt.Errorf("the source's binlog leaves out %s; remove binlog-ignore-db=%[1]s from its my.cnf and restart it", database)
	}
	return nil
}

func (c *Conn) checkFormat(ctx context.Context) error {
	row, err := c.queryRow(ctx, "SELECT @@GLOBAL.binlog_format")
	if err != nil || row[0] == "ROW" {
		return err
	}
	return fmt.Errorf("the source's binlog_format is %s; run SET GLOBAL binlog_format = 'ROW', "+
		"set it in my.cnf (on RDS, in the parameter group), and reconnect the writers", row[0])
}

var dumpGrant = regexp.MustCompile(`^GRANT ([A-Z_ ]+, ?)*(ALL PRIVILEGES|REPLICATION SLAVE|REPLICATION REPLICA)(, ?[A-Z_ ]+)* ON \*\.\* `)

// checkDumpGrant relies on SHOW GRANTS, which takes in the active roles.
func (c *Conn) checkDumpGrant(ctx context.Context) error {
	rows, err := c.Query(ctx, "SHOW GRANTS")
	if code(err) == mysql.ER_OPTION_PREVENTS_STATEMENT {
		return nil // skip-grant-tables allows everything
	}
	if err != nil || slices.ContainsFunc(rows, func(row []string) bool { return dumpGrant.MatchString(row[0]) }) {
		return err
	}
	return c.server.missingGrant("REPLICATION SLAVE", "*.*")
}

func (c *Conn) checkReplica(ctx context.Context) error {
	d := c.server.dialect
	row, err := c.queryRow(ctx, "SELECT @@"+d.replicaUpdates)
	if err != nil || row[0] == "1" {
		return err
	}
	channels, err := c.Query(ctx, d.replicaStatus)
	if denied(err) {
		// MariaDB wants a further privilege for that, but tells anyone of a running replica.
		channels, err = c.Query(ctx, `SHOW GLOBAL STATUS
			WHERE Variable_name IN ('Slave_running', 'Slaves_running') AND Value NOT IN ('OFF', '0')`)
	}
	if err != nil || len(channels) == 0 {
		return err
	}
	return fmt.Errorf("the source is a replica that keeps its primary's changes out of its binlog; "+
		"set %s=ON in its my.cnf and restart it, or read from the primary", d.replicaUpdates)
}

// CheckDatabase checks that the database exists, and that the account may read it or, at the least,
// some of its tables.
func (c *Conn) CheckDatabase(ctx context.Context, database string) error {
	if database == "" {
		return errors.New("the source URL names no database; write " + urlForm)
	}
	databases, err := c.Databases(ctx)
	if err != nil {
		return err
	}
	_, visible := databases[database]
	for name := range databases {
		if !visible && strings.EqualFold(name, database) {
			return fmt.Errorf("the source has no database %s; write it as %s", database, name)
		}
	}
	if systemDatabases[database] {
		return fmt.Errorf("%s is one of the source's own databases; name one that holds your tables", database)
	}
	whole, err := c.readsAllOf(ctx, database)
	switch {
	case err != nil || whole && visible:
		return err
	case whole:
		return fmt.Errorf("the source has no database %s; check the name in the source URL", database)
	}
	missing := c.server.missingGrant("SELECT", QuoteName(database)+".*")
	if !visible {
		return fmt.Errorf("the source has no database %s, or %w", database, missing)
	}
	rows, err := c.Query(ctx, "SELECT 1 FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = "+
		QuoteString(database)+" AND PRIVILEGES LIKE '%select%' LIMIT 1")
	if err != nil || len(rows) > 0 {
		return err
	}
	return missing
}

// readsAllOf reports whether the account has SELECT on the whole database, by whatever role or
// wildcard. Only such an account is told that a table does not exist.
func (c *Conn) readsAllOf(ctx context.Context, database string) (bool, error) {
	err := c.Exec(ctx, "SELECT 1 FROM "+QuoteName(database)+".`plumline privilege check` LIMIT 0")
	switch {
	case err == nil || DefinitionChanged(err):
		return true, nil
	case denied(err):
		return false, nil
	}
	return false, fmt.Errorf("checking access to %s: %w", database, err)
}
