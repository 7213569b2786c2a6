package target

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/plumline/plumline/internal/change"
)

// A Dropped is an index that is to be built again.
type Dropped struct {
	name, create string
	// unique holds the quoted columns of a unique index.
	unique []string
}

// DropIndexes drops the indexes of an empty table, which are built faster after its rows. It leaves
// alone what it could not restore exactly, and the whole table if that is in use or has triggers.
func (c *Conn) DropIndexes(ctx context.Context, t Table) (dropped []Dropped, err error) {
	rows, err := c.Query(ctx, `SELECT indexrelid::regclass, pg_get_indexdef(indexrelid), quote_ident(conname), pg_get_constraintdef(k.oid),
			(SELECT string_agg(quote_ident(attname), chr(1) ORDER BY attnum) FROM pg_attribute WHERE indisunique AND attrelid = indrelid AND attnum = ANY (indkey::int2[]))
		FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_class t ON t.oid = indrelid
		LEFT JOIN pg_constraint k ON conindid = indexrelid AND conrelid = indrelid
		WHERE indrelid = `+t.regclass()+` AND t.relkind = 'r' AND NOT t.relhassubclass AND NOT t.relhastriggers AND pg_has_role(t.relowner, 'USAGE')
			AND indisvalid AND NOT indisexclusion AND NOT indisclustered AND NOT indisreplident AND i.reltablespace = 0 AND i.reloptions IS NULL
			AND (NOT indisunique OR indexprs IS NULL AND pg_get_indexdef(indexrelid) !~ ' (WHERE|INCLUDE|COLLATE|NULLS NOT) ')
			AND current_setting('default_tablespace') = '' AND NOT EXISTS (SELECT 1 FROM pg_description WHERE objoid IN (indexrelid, k.oid))`)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	empty := func() error {
		size, err := c.Number(ctx, "SELECT pg_relation_size("+t.regclass()+")")
		if err == nil && size > 0 {
			return &StatementError{Err: ErrBlocked}
		}
		return err
	}
	err = c.Attempt(ctx, func() error {
		if err := empty(); err != nil {
			return err
		}
		c.Queuef("LOCK TABLE %s NOWAIT", t.Quoted())
		for _, row := range rows {
			index, drop := Dropped{row[0], row[1], strings.FieldsFunc(row[4], func(r rune) bool { return r == 1 })}, "DROP INDEX "+row[0]
			if constraint := row[2]; constraint != "" {
				drop = fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT %s", t.Quoted(), constraint)
				index.create = fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT %s %s", t.Quoted(), constraint, row[3])
			}
			c.Queue(drop)
			dropped = append(dropped, index)
		}
		return empty()
	})
	if _, refused := errors.AsType[*StatementError](err); refused {
		return nil, nil
	}
	return dropped, err
}

// Rebuild makes an index again. It deletes the rows that the index would have refused, had it been
// there, and passes each to reject.
func (c *Conn) Rebuild(ctx context.Context, t Table, index Dropped, reject func(change.Reject) error) error {
	err := c.Attempt(ctx, func() error { c.Queue(index.create); return nil })
	if Classify(err) != Duplicate {
		return err
	}
	c.Use(ByScan)
	own := Prefixed("t", index.unique)
	err = c.Each(ctx, fmt.Sprintf("DELETE FROM %s t USING %[1]s s WHERE %s AND %s RETURNING left(concat_ws(', ', %s), 200), row_to_json(t.*)",
		t.Quoted(), Equal(own, Prefixed("s", index.unique)), c.StoredBefore("s", "t"), List(own)), func(values [][]byte) error {
		return reject(change.Reject{Key: string(values[0]), Row: string(values[1]), Cause: "duplicate key value violates the unique index " + index.name})
	})
	if err != nil {
		return err
	}
	c.Use(Freely)
	return c.Exec(ctx, index.create)
}

// StoredBefore returns the condition that one row was stored before another that has the same
// distribution key, in a table that has only been added to.
func (s *Server) StoredBefore(alias, other string) string {
	if s.Greenplum {
		return fmt.Sprintf("%s.ctid < %s.ctid AND %[1]s.gp_segment_id = %[2]s.gp_segment_id", alias, other)
	}
	return alias + ".ctid < " + other + ".ctid"
}
