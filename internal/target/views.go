package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// viewsOn returns the OIDs of the views that read a relation directly. With columns, which are
// attribute numbers, it returns only those that read one of them.
func (c *Conn) viewsOn(ctx context.Context, relation string, columns []string) ([]string, error) {
	query := fmt.Sprintf(`SELECT DISTINCT r.ev_class FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
		WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = %s AND r.ev_class <> %[1]s`, relation)
	if columns != nil {
		query += " AND d.refobjsubid IN (" + List(columns) + ")"
	}
	rows, err := c.Query(ctx, query)
	oids := make([]string, len(rows))
	for i, row := range rows {
		oids[i] = row[0]
	}
	return oids, err
}

// HasViews reports whether any view reads the table.
func (c *Conn) HasViews(ctx context.Context, t Table) (bool, error) {
	views, err := c.viewsOn(ctx, t.regclass(), nil)
	return len(views) > 0, err
}

// viewsAbove adds the given views and all that are built on them to ordered, each after those that
// are built on it.
func (c *Conn) viewsAbove(ctx context.Context, oids []string, seen map[string]bool, ordered *[]string) error {
	for _, oid := range oids {
		if seen[oid] {
			continue
		}
		seen[oid] = true
		above, err := c.viewsOn(ctx, oid, nil)
		if err != nil {
			return err
		}
		if err := c.viewsAbove(ctx, above, seen, ordered); err != nil {
			return err
		}
		*ordered = append(*ordered, oid)
	}
	return nil
}

// A savedView has all that it takes to make a view again.
type savedView struct {
	name, owner, create string
	access              savedAccess
}

func (c *Conn) saveView(ctx context.Context, oid string) (savedView, error) {
	row, err := c.Row(ctx, `SELECT quote_ident(nspname) || '.' || quote_ident(relname), quote_ident(pg_get_userbyid(relowner)),
		pg_has_role(relowner, 'USAGE'), relkind = 'v' AND NOT relhastriggers AND (SELECT count(*) FROM pg_rewrite WHERE ev_class = c.oid) = 1,
		' WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(c.oid)
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = `+oid)
	if err != nil {
		return savedView{}, err
	}
	v := savedView{name: row[0], owner: row[1], create: "CREATE VIEW " + row[0] + row[4] + " AS " + row[5]}
	switch {
	case row[3] != "t":
		return v, v.blocks("it is materialized, or has rules or triggers")
	case row[2] != "t":
		return v, v.blocks(fmt.Sprintf("it belongs to %s (or run GRANT %[1]s TO %s)", v.owner, Quote(c.config.User)))
	}
	v.access, err = c.saveAccess(ctx, oid)
	return v, err
}

func (v savedView) blocks(why string) error {
	return fmt.Errorf("%w by view %s, which Plumline cannot make again: %s; drop the view, let the table catch up, and create the view again",
		ErrBlocked, v.name, why)
}

// withoutViews runs work, which changes the given columns of a table or with nil all of it, while
// the views on them are gone, and makes the views again with their owners, grants and comments.
func (c *Conn) withoutViews(ctx context.Context, t Table, columns []string, work func() error) error {
	direct, err := c.viewsOn(ctx, t.regclass(), columns)
	if err != nil {
		return err
	}
	var oids []string
	if err := c.viewsAbove(ctx, direct, map[string]bool{}, &oids); err != nil {
		return err
	}
	views := make([]savedView, len(oids))
	for i, oid := range oids {
		if views[i], err = c.saveView(ctx, oid); err != nil {
			return err
		}
	}
	blame := func(v savedView, err error) error {
		var failed *StatementError
		if class := Classify(err); errors.As(err, &failed) && class != Transient && class != LockTimeout {
			return v.blocks(Cause(err))
		}
		return err
	}
	for _, v := range views {
		if err := c.Exec(ctx, "DROP VIEW "+v.name); err != nil {
			return blame(v, err)
		}
	}
	if err := work(); err != nil {
		return err
	}
	if err := c.Sync(ctx); err != nil {
		return err
	}
	for _, v := range slices.Backward(views) {
		c.Queue(v.create)
		c.Queuef("ALTER VIEW %s OWNER TO %s", v.name, v.owner)
		if err := c.restoreAccess(ctx, v.name, "VIEW", v.access); err != nil {
			return blame(v, err)
		}
	}
	return nil
}
