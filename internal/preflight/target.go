package preflight

import (
	"context"
	"errors"
	"fmt"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
)

// targetEnd is what is known of the target so far.
type targetEnd struct {
	target *target.Conn
	// role is the account, quoted for a GRANT.
	role string
	// placed holds the destinations that earlier runs made, by source table. It is nil while that is unknown.
	placed map[schema.Name]*schema.Destination
	// relations holds what the tables' schema contains, by name. It is nil while that is unknown.
	relations map[string]relation
}

type relation struct{ table, owned bool }

func (c *checker) connectTarget(ctx context.Context) error {
	address, err := target.ParseURL(c.cfg.Target, c.cfg.TargetPassword)
	if err != nil {
		return err
	}
	c.Target.Address = address.String()
	server, err := target.Open(ctx, address, "plumline check")
	if err != nil {
		return err
	}
	c.Target.Version = server.Product
	c.target, err = server.Connect(ctx)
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

func (c *checker) readRelations(ctx context.Context) error {
	rows, err := c.target.Query(ctx, `SELECT relname, relkind IN ('r', 'p'), pg_has_role(relowner, 'USAGE')
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE nspname = `+target.Literal(c.targetSchema()))
	if err != nil {
		return err
	}
	c.relations = map[string]relation{}
	for _, row := range rows {
		c.relations[row[0]] = relation{table: row[1] == "t", owned: row[2] == "t"}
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
	for _, name := range []string{"plumline", c.targetSchema()} {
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
	c.Resumes = status.Position{GTID: cp.Position.GTID, File: cp.Position.File, Offset: cp.Position.Offset}.String()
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
