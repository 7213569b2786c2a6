package preflight

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/plumline/plumline/binlog"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/status"
)

// sourceEnd is what is known of the source so far.
type sourceEnd struct {
	source   *source.Conn
	database string
	// pipeline is the name on the target, which keeps the case of the URL.
	pipeline string
	// definitions holds the tables that the rules do not skip.
	definitions []*schema.Table
	sizes       map[schema.Name]source.Size
	mayLock     bool
}

func (c *checker) sourceAddress(url string) (source.Address, error) {
	address, err := source.ParseURL(url)
	if err == nil && c.cfg.SourcePassword != "" {
		address = address.WithPassword(c.cfg.SourcePassword)
	}
	return address, err
}

func (c *checker) connectSource(ctx context.Context) error {
	address, err := c.sourceAddress(c.cfg.Source)
	if err != nil {
		return err
	}
	c.Source.Address, c.database, c.pipeline = address.String(), address.Database, cmp.Or(c.cfg.Name, address.Database)
	server, err := source.Open(ctx, address)
	if err != nil {
		return err
	}
	if c.Source.Version = server.Version; server.LowerCaseNames == 1 {
		c.database = strings.ToLower(c.database)
	}
	c.source, err = server.Connect(ctx)
	return err
}

// checkSource returns the error, if any, that kept it from reading the tables.
func (c *checker) checkSource(ctx context.Context) error {
	c.problem(aboutBinlog, c.source.CheckBinlog(ctx))
	if c.source.Closed() {
		return nil
	}
	c.checkRetention(ctx)
	c.record("snapshot.source", c.checkReplica(ctx), true)
	if err := c.source.CheckDatabase(ctx, c.database); err != nil {
		return err
	}
	tables, err := c.source.Tables(ctx, c.database)
	if err != nil {
		return err
	}
	c.applyRules(tables)
	// Only an account that may lock tables is told that this one does not exist.
	c.mayLock = source.DefinitionChanged(c.source.Exec(ctx, "LOCK TABLES "+source.QuoteName(c.database)+".`plumline privilege check` READ"))
	if c.measure {
		c.sizes, err = c.source.Sizes(ctx, c.database)
	}
	return err
}

func (c *checker) checkReplica(ctx context.Context) error {
	if c.cfg.Snapshot.Source == "" {
		return nil
	}
	address, err := c.sourceAddress(c.cfg.Snapshot.Source)
	if err != nil {
		return err
	}
	replica, err := source.Open(ctx, address)
	if primary := c.source.Server(); err == nil && (!primary.GTID || !replica.GTID || primary.MariaDB != replica.MariaDB) {
		return errors.New("it must be a replica of the source, and both need GTIDs; set gtid_mode = ON")
	}
	return err
}

func (c *checker) checkRetention(ctx context.Context) {
	if !c.source.Server().LogBin {
		return
	}
	if rows, err := c.source.Query(ctx, "SELECT @@basedir"); err == nil && strings.HasPrefix(rows[0][0], "/rdsdbbin/") {
		// The setting is in a table that a minimal account cannot read.
		c.warn(aboutBinlog, "RDS and Aurora purge the binlog within minutes or hours unless told otherwise; "+
			"if that is not done yet, run: CALL mysql.rds_set_configuration('binlog retention hours', 168)")
		return
	}
	if kept, err := binlog.Retention(ctx, c.source); err == nil && kept > 0 && kept < 24*time.Hour {
		c.warn(aboutBinlog, "the source keeps its binlog for %s, and after a longer stop every table must be copied again; "+
			"run: SET GLOBAL binlog_expire_logs_seconds = 604800, and set it in my.cnf", status.Span(kept))
	}
}

func (c *checker) applyRules(tables []*schema.Table) {
	for _, t := range tables {
		if c.cfg.For(t.Name).Skip {
			c.Skipped = append(c.Skipped, t.Name.String())
		} else {
			c.definitions = append(c.definitions, t)
		}
	}
	if len(tables) == 0 {
		c.warn(aboutSource, "%s has no tables yet; new ones will be replicated", c.database)
	}
	for i, rule := range c.cfg.Tables {
		c.checkRule(i, rule, tables)
	}
}

// checkRule only warns, since a rule may be meant for tables or columns to come.
func (c *checker) checkRule(place int, rule config.Rule, tables []*schema.Table) {
	matched := slices.DeleteFunc(slices.Clone(tables), func(t *schema.Table) bool { return !rule.Matches(t.Name) })
	if len(matched) == 0 {
		c.warn(aboutConfig, "tables[%d] (%s) matches no table; write it as database.table, in the source's case", place, rule.Match)
		return
	}
	for _, override := range rule.Types {
		if !slices.ContainsFunc(matched, func(t *schema.Table) bool { return t.Column(override.Column) >= 0 }) {
			c.warn(aboutConfig, "tables[%d] (%s) gives a type for %s, but no table that it matches has that column", place, rule.Match, override.Column)
		}
	}
}
