package preflight

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// targetEnd is what is known of the target so far.
type targetEnd struct {
	// stored is the pipeline's checkpoint, which is empty before its first run.
	stored change.Checkpoint
	// placed holds the destinations that earlier runs made, by source table. It is nil while that is unknown.
	placed map[schema.Name]*schema.Destination
	// relations holds what the tables' schemas contain. It is nil while that is unknown.
	relations map[schema.Name]relation
}

type relation struct{ table, owned bool }

func (s *survey) connectTarget(ctx context.Context, cfg *config.Config) error {
	address, err := target.ParseURL(cfg.Target, cfg.TargetPassword)
	if err != nil {
		return err
	}
	s.Target.Address = address.String()
	server, err := target.Open(ctx, address, "plumline check")
	if err != nil {
		return err
	}
	s.Target.Version = server.Product
	s.target, err = server.Connect(ctx)
	return err
}

func (c *checker) checkTarget(ctx context.Context) error {
	// In this order, a table that a running daemon publishes meanwhile is not taken for a stranger's.
	if err := c.readRelations(ctx); err != nil {
		return err
	}
	if c.problem(aboutTarget, c.readLedger(ctx)); c.placed == nil {
		c.relations = nil
	}
	if err := c.checkPrivileges(ctx); err != nil {
		return err
	}
	return c.checkGpfdist(ctx)
}

// targetSchemas returns those that tables go into. While there are none, it goes by the databases.
func (c *checker) targetSchemas() []string {
	names := map[string]bool{}
	for _, t := range c.tables {
		if !c.cfg.For(t.Name).Skip {
			names[target.Place(&c.cfg, t.Name, func(schema.Name) bool { return false }).Database] = true
		}
	}
	if len(names) == 0 && (c.listed || len(c.checkers) == 1) {
		for _, database := range c.databases {
			names[target.SchemaFor(&c.cfg, database)] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func (c *checker) readRelations(ctx context.Context) error {
	names := []string{"NULL"}
	for _, name := range c.targetSchemas() {
		names = append(names, target.Literal(name))
	}
	rows, err := c.target.Query(ctx, `SELECT relname, relkind IN ('r', 'p'), pg_has_role(relowner, 'USAGE'), nspname
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE nspname IN (`+target.List(names)+")")
	if err != nil {
		return err
	}
	c.relations = map[schema.Name]relation{}
	for _, row := range rows {
		c.relations[schema.Name{Database: row[3], Table: row[0]}] = relation{table: row[1] == "t", owned: row[2] == "t"}
	}
	return nil
}

func (c *checker) checkPrivileges(ctx context.Context) error {
	row, err := c.target.Row(ctx, `SELECT quote_ident(current_user), quote_ident(current_database()),
		has_database_privilege(current_database(), 'CREATE'), has_database_privilege(current_database(), 'TEMP')`)
	if err != nil {
		return err
	}
	c.role = row[0]
	lacks := func(privilege, on, purpose string) error {
		return fmt.Errorf("the target account may not create %s; run: GRANT %s ON %s TO %s", purpose, privilege, on, c.role)
	}
	needsSchema := false
	for _, name := range append([]string{"plumline"}, c.targetSchemas()...) {
		found, err := c.target.Query(ctx, `SELECT has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE')
			FROM pg_namespace WHERE nspname = `+target.Literal(name))
		if err != nil {
			return err
		}
		needsSchema = needsSchema || len(found) == 0
		if len(found) > 0 && found[0][0] != "t" {
			c.refuseFirstRun(aboutTarget, lacks("USAGE, CREATE", "SCHEMA "+target.Quote(name), "tables in "+name))
		}
	}
	if needsSchema && row[2] != "t" {
		c.refuseFirstRun(aboutTarget, lacks("CREATE", "DATABASE "+row[1], "schemas"))
	}
	if row[3] != "t" {
		c.problem(aboutTarget, lacks("TEMPORARY", "DATABASE "+row[1], "staging tables"))
	}
	return nil
}

// checkRoles looks for those that the rules grant tables to.
func (c *checker) checkRoles(ctx context.Context) error {
	roles := slices.Clone(c.cfg.Grant)
	for _, t := range c.definitions {
		roles = append(roles, c.rulesOf(t).Grant...)
	}
	for _, role := range slices.Compact(slices.Sorted(slices.Values(roles))) {
		found, err := c.target.Query(ctx, "SELECT 1 FROM pg_roles WHERE rolname = "+target.Literal(role))
		if err != nil {
			return err
		}
		if len(found) == 0 && role != "public" {
			c.refuseFirstRun(aboutTarget, fmt.Errorf("`grant` names the role %s, which the target does not have; correct it, or run: CREATE ROLE %s", role, target.Quote(role)))
		}
	}
	return nil
}

func (c *checker) checkGpfdist(ctx context.Context) error {
	mode := c.cfg.Gpfdist.Mode
	if !c.target.Greenplum || mode == "off" {
		return nil
	}
	row, err := c.target.Row(ctx, "SELECT rolsuper OR rolcreaterextgpfd FROM pg_roles WHERE rolname = current_user")
	if err != nil || row[0] == "t" {
		return err
	}
	fix := "run: ALTER ROLE " + c.role + " CREATEEXTTABLE (type = 'readable', protocol = 'gpfdist')"
	if mode == "on" {
		c.problem(aboutTarget, errors.New("the target account may not use gpfdist; "+fix))
	} else {
		c.warn(aboutTarget, "large loads will pass through the coordinator; to send them straight to the segments, %s", fix)
	}
	return nil
}

func (c *checker) readLedger(ctx context.Context) error {
	exists, err := c.target.HasLedger(ctx)
	cp := &change.Checkpoint{}
	if exists {
		cp, err = target.ReadCheckpoint(ctx, c.target, c.pipeline)
	}
	if err != nil && !errors.Is(err, target.ErrNoPipeline) {
		return err
	}
	if c.placed = map[schema.Name]*schema.Destination{}; err != nil {
		return nil
	}
	c.stored = *cp
	c.about.Resumes = status.Position{GTID: cp.Position.GTID, File: cp.Position.File, Offset: cp.Position.Offset}.String()
	for _, t := range cp.Tables {
		switch {
		case t.Phase == change.Dropped:
		case t.Destination != nil:
			c.placed[t.Name] = t.Destination
		case t.Copy != nil:
			c.placed[t.Name] = t.Copy.Destination
		}
	}
	return nil
}
