package target

import (
	"context"
	"fmt"

	"github.com/plumline/plumline/internal/schema"
)

// savedAccess holds a relation's grants and comments.
type savedAccess struct {
	// grants are rows of privilege, column, grantee and grant option; comments of column and text.
	grants, comments [][]string
}

const granteeName = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE quote_ident(pg_get_userbyid(grantee)) END"

func (c *Conn) grants(ctx context.Context, relation string) ([][]string, error) {
	return c.Query(ctx, fmt.Sprintf(`SELECT privilege_type, name, %s, is_grantable FROM (
			SELECT '' AS name, (aclexplode(relacl)).* FROM pg_class WHERE oid = %s AND relacl IS NOT NULL
			UNION ALL SELECT attname::text, (aclexplode(attacl)).* FROM pg_attribute
			WHERE attrelid = %[2]s AND attacl IS NOT NULL AND NOT attisdropped) g
		WHERE grantee <> (SELECT relowner FROM pg_class WHERE oid = %[2]s)`, granteeName, relation))
}

func (c *Conn) saveAccess(ctx context.Context, relation string) (access savedAccess, err error) {
	if access.grants, err = c.grants(ctx, relation); err != nil {
		return access, err
	}
	access.comments, err = c.Query(ctx, `SELECT attname, description FROM pg_description
		LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid
		WHERE classoid = 'pg_class'::regclass AND objoid = `+relation)
	return access, err
}

// restoreAccess gives a new TABLE or VIEW the saved grants and no others: default privileges must
// not open it to roles that could not read the old one.
func (c *Conn) restoreAccess(ctx context.Context, name, kind string, access savedAccess) error {
	defaults, err := c.grants(ctx, Literal(name)+"::regclass")
	if err != nil {
		return err
	}
	for _, grant := range defaults {
		c.Queuef("REVOKE ALL ON %s FROM %s", name, grant[2])
	}
	if err := c.restoreGrants(ctx, name, access.grants); err != nil {
		return err
	}
	exists, err := c.columnSet(ctx, name)
	if err != nil {
		return err
	}
	for _, comment := range access.comments {
		if comment[0] == "" {
			c.Queuef("COMMENT ON %s %s IS %s", kind, name, Literal(comment[1]))
		} else if exists[comment[0]] {
			c.Queuef("COMMENT ON COLUMN %s.%s IS %s", name, Quote(comment[0]), Literal(comment[1]))
		}
	}
	return c.Sync(ctx)
}

// columnSet returns a relation's columns, and "" for the relation itself.
func (c *Conn) columnSet(ctx context.Context, name string) (map[string]bool, error) {
	columns, err := c.Query(ctx, "SELECT attname FROM pg_attribute WHERE attrelid = "+Literal(name)+"::regclass")
	exists := map[string]bool{"": true}
	for _, column := range columns {
		exists[column[0]] = true
	}
	return exists, err
}

func (c *Conn) restoreGrants(ctx context.Context, name string, grants [][]string) error {
	exists, err := c.columnSet(ctx, name)
	if err != nil {
		return err
	}
	for _, grant := range grants {
		privilege, option := grant[0], ""
		if grant[1] != "" {
			privilege += " (" + Quote(grant[1]) + ")"
		}
		if grant[3] == "t" {
			option = " WITH GRANT OPTION"
		}
		if exists[grant[1]] {
			c.Queuef("GRANT %s ON %s TO %s%s", privilege, name, grant[2], option)
		}
	}
	return nil
}

// Grant lets roles read a table, in the open transaction.
func (c *Conn) Grant(ctx context.Context, d *schema.Destination, roles []string) error {
	table := Qualify(d.Schema, d.Table)
	for _, role := range roles {
		has, err := c.Row(ctx, fmt.Sprintf("SELECT has_schema_privilege(%s, %s, 'USAGE'), has_table_privilege(%[1]s, %[3]s, 'SELECT')", Literal(role), Literal(d.Schema), Literal(table)))
		if err != nil {
			return fmt.Errorf("granting SELECT on %s to %s: %w", d, role, err)
		}
		if has[0] != "t" {
			c.Queuef("%s; GRANT USAGE ON SCHEMA %s TO %s", LockSchemas, Quote(d.Schema), Quote(role))
		}
		if has[1] != "t" {
			c.Queuef("GRANT SELECT ON %s TO %s", table, Quote(role))
		}
	}
	return nil
}
