package target

import (
	"context"
	"fmt"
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
	relation := Literal(name) + "::regclass"
	defaults, err := c.grants(ctx, relation)
	if err != nil {
		return err
	}
	columns, err := c.Query(ctx, "SELECT attname FROM pg_attribute WHERE attrelid = "+relation)
	if err != nil {
		return err
	}
	exists := map[string]bool{"": true}
	for _, column := range columns {
		exists[column[0]] = true
	}
	for _, grant := range defaults {
		c.Queuef("REVOKE ALL ON %s FROM %s", name, grant[2])
	}
	for _, grant := range access.grants {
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
	for _, comment := range access.comments {
		if comment[0] == "" {
			c.Queuef("COMMENT ON %s %s IS %s", kind, name, Literal(comment[1]))
		} else if exists[comment[0]] {
			c.Queuef("COMMENT ON COLUMN %s.%s IS %s", name, Quote(comment[0]), Literal(comment[1]))
		}
	}
	return c.Sync(ctx)
}
