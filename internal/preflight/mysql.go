package preflight

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plumline/plumline/binlog"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/status"
)

type mysqlSource struct {
	*checker
	conn *source.Conn
	// database is that of the URL, which may have none.
	database string
}

func (m *mysqlSource) address(url string) (source.Address, error) {
	address, err := source.ParseURL(url)
	if err == nil && m.cfg.SourcePassword != "" {
		address = address.WithPassword(m.cfg.SourcePassword)
	}
	return address, err
}

func (c *checker) connectMySQL(ctx context.Context) error {
	m := &mysqlSource{checker: c}
	address, err := m.address(c.cfg.Source)
	if err != nil {
		return err
	}
	c.about.Address, m.database, c.pipeline = address.String(), address.Database, c.cfg.PipelineName(address.Database)
	if m.database != "" {
		c.databases = []string{m.database}
	}
	server, err := source.Open(ctx, address)
	if err != nil {
		return err
	}
	if c.about.Version = server.Version; server.LowerCaseNames == 1 {
		m.database = strings.ToLower(m.database)
	}
	if m.conn, err = server.Connect(ctx); err == nil {
		c.source = m
	}
	return err
}

func (m *mysqlSource) close() { m.conn.Close() }

func (m *mysqlSource) examine(ctx context.Context) error {
	unlogged := m.conn.CheckBinlog(ctx)
	if m.problem(aboutBinlog, unlogged); m.conn.Closed() {
		return nil
	}
	m.checkRetention(ctx)
	m.record("snapshot.source", m.checkReplica(ctx), true)
	if err := m.findDatabases(ctx); err != nil {
		return err
	}
	m.sizes = map[schema.Name]source.Size{}
	for _, database := range m.databases {
		if database != m.database {
			if m.record(aboutSource, m.conn.CheckDatabase(ctx, database), false); unlogged == nil {
				m.problem(aboutBinlog, m.conn.CheckLogged(ctx, database))
			}
		}
		tables, err := m.conn.Tables(ctx, database)
		if m.tables = append(m.tables, tables...); err != nil {
			return err
		}
		if m.measure {
			sizes, err := m.conn.Sizes(ctx, database)
			if maps.Copy(m.sizes, sizes); err != nil {
				return err
			}
		}
	}
	m.listed = true
	return nil
}

func (m *mysqlSource) findDatabases(ctx context.Context) error {
	if m.database != "" || len(m.cfg.Databases) == 0 {
		if err := m.conn.CheckDatabase(ctx, m.database); err != nil {
			return err
		}
	}
	present, err := m.conn.Databases(ctx)
	if err != nil {
		return err
	}
	m.databases = slices.DeleteFunc(slices.Sorted(maps.Keys(present)), func(name string) bool { return name != m.database && !m.cfg.ListsDatabase(name) })
	if m.database != "" && !slices.Contains(m.databases, m.database) {
		m.databases = append(m.databases, m.database)
	}
	m.checkDatabasePatterns("a database is seen only with a grant on it, such as: GRANT SELECT ON db.* TO " + m.conn.Server().Account)
	if len(m.databases) == 0 {
		return errors.New("it shows no database that matches `databases`; check that setting and the account's grants")
	}
	return nil
}

func (m *mysqlSource) examineWanted(ctx context.Context) error {
	mayLock := map[string]bool{}
	for _, t := range m.definitions {
		database := t.Name.Database
		if t.Plain().Key() != nil || t.Unsupported != "" {
			continue
		}
		if _, asked := mayLock[database]; !asked {
			// Only an account that may lock tables is told that this one does not exist.
			mayLock[database] = source.DefinitionChanged(m.conn.Exec(ctx, "LOCK TABLES "+source.QuoteName(database)+".`plumline privilege check` READ"))
		}
		if !mayLock[database] {
			m.warn(t.Name.String(), "it has no key, so copying it while it is written needs a brief lock; add a primary key, or run: "+
				"GRANT LOCK TABLES ON %s.* TO %s", source.QuoteName(database), m.conn.Server().Account)
		}
	}
	m.checkCascades()
	return m.checkRowImage(ctx)
}

func (m *mysqlSource) checkRowImage(ctx context.Context) error {
	at := slices.IndexFunc(m.definitions, func(t *schema.Table) bool { return m.rulesOf(t).Filter != "" })
	if at < 0 {
		return nil
	}
	rows, err := m.conn.Query(ctx, "SELECT @@GLOBAL.binlog_row_image")
	if err == nil && rows[0][0] != "FULL" {
		m.warn(aboutBinlog, "binlog_row_image is %s, so a row that an update brings into a filter, such as that of %s, must be read from the source; "+
			"run: SET GLOBAL binlog_row_image = 'FULL', and set it in my.cnf", rows[0][0], m.definitions[at].Name)
	}
	return err
}

func (m *mysqlSource) checkReplica(ctx context.Context) error {
	if m.cfg.Snapshot.Source == "" {
		return nil
	}
	address, err := m.address(m.cfg.Snapshot.Source)
	if err != nil {
		return err
	}
	replica, err := source.Open(ctx, address)
	if primary := m.conn.Server(); err == nil && (!primary.GTID || !replica.GTID || primary.MariaDB != replica.MariaDB) {
		return errors.New("it must be a replica of the source, and both need GTIDs; set gtid_mode = ON")
	}
	return err
}

func (m *mysqlSource) checkRetention(ctx context.Context) {
	if !m.conn.Server().LogBin {
		return
	}
	if rows, err := m.conn.Query(ctx, "SELECT @@basedir"); err == nil && strings.HasPrefix(rows[0][0], "/rdsdbbin/") {
		// The setting is in a table that a minimal account cannot read.
		m.warn(aboutBinlog, "RDS and Aurora purge the binlog within minutes or hours unless told otherwise; "+
			"if that is not done yet, run: CALL mysql.rds_set_configuration('binlog retention hours', 168)")
		return
	}
	if kept, err := binlog.Retention(ctx, m.conn); err == nil && kept > 0 && kept < 24*time.Hour {
		m.warn(aboutBinlog, "the source keeps its binlog for %s, and after a longer stop every table must be copied again; "+
			"run: SET GLOBAL binlog_expire_logs_seconds = 604800, and set it in my.cnf", status.Span(kept))
	}
}
