package target

import (
	"context"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// A Legacy is what people have built on a table's name: views, and grants.
type Legacy struct {
	views  []string
	grants [][]string
}

// Empty reports whether there is nothing to pass on.
func (l Legacy) Empty() bool { return len(l.views)+len(l.grants) == 0 }

// LegacyOf reads a table's legacy. A table that is gone has none.
func (c *Conn) LegacyOf(ctx context.Context, d *schema.Destination) (l Legacy, err error) {
	if exists, err := c.Exists(ctx, d.Schema, d.Table); err != nil || !exists {
		return l, err
	}
	relation := Table{Destination: d}.regclass()
	if l.views, err = c.viewsOn(ctx, relation, nil); err != nil {
		return l, err
	}
	l.grants, err = c.grants(ctx, relation)
	return l, err
}

// PassOn gives a legacy of the table former to heir, which now has the name that former had.
func (c *Conn) PassOn(ctx context.Context, l Legacy, former, heir *schema.Destination) error {
	if err := c.restoreGrants(ctx, Qualify(heir.Schema, heir.Table), l.grants); err != nil || len(l.views) == 0 {
		return err
	}
	// A view's text names each table as it is called at the moment, so former has its name back meanwhile.
	from, name := &schema.Destination{Schema: former.Schema, Table: former.Table}, &schema.Destination{Schema: heir.Schema, Table: heir.Table}
	interim := &schema.Destination{Schema: heir.Schema, Table: "_plumline_heir" + randomSuffix()}
	c.Move(name, interim)
	c.Move(from, name)
	var statements []string
	for _, oid := range l.views {
		v, err := c.saveView(ctx, oid)
		if err != nil {
			return err
		}
		statements = append(statements, strings.Replace(v.create, "CREATE", "CREATE OR REPLACE", 1))
	}
	c.Move(name, from)
	c.Move(interim, name)
	for _, statement := range statements {
		c.Queue(statement)
	}
	return nil
}
