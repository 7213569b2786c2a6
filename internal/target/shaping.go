package target

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/plumline/plumline/internal/schema"
)

const timestamptz = "timestamp with time zone"

// The operations that stamp a row. One without a stamp was copied.
const (
	Inserted = "insert"
	Updated  = "update"
	Deleted  = "delete"
	copied   = "'copy'"
)

// Stamped reports whether a staged row of the table ends with two more fields: when the source
// committed its last change, and by which operation.
func (t Table) Stamped() bool {
	return slices.ContainsFunc(t.Shaping.Added, func(c schema.AddedColumn) bool { return c.Role != schema.RoleOrigin && c.Role != schema.RoleComputed })
}

// StagedTypes returns the types of a staged row's fields.
func (t Table) StagedTypes() []string {
	if t.Stamped() {
		return append(t.Types(), timestamptz, "text")
	}
	return t.Types()
}

// Evaluates reports whether rows must pass through Shaped even if they have no stamps.
func (t Table) Evaluates() bool { return t.Shared() || t.expressions() != "" }

func (t Table) expressions() string {
	sql := t.Shaping.Filter
	for _, c := range t.Shaping.Added {
		sql += c.SQL
	}
	return sql
}

func mentions(sql, column string) bool {
	return strings.Contains(strings.ToLower(strings.ReplaceAll(sql, `""`, `"`)), strings.ToLower(column))
}

// FiltersBy reports whether the filter may depend on the column at place.
func (t Table) FiltersBy(place int) bool { return mentions(t.Shaping.Filter, t.Columns[place].Name) }

// AddedNames returns the quoted names of the columns that mirror nothing.
func (t Table) AddedNames() []string {
	names := make([]string, len(t.Shaping.Added))
	for i, c := range t.Shaping.Added {
		names[i] = Quote(c.Name)
	}
	return names
}

// AddedValues returns what Shaped calls those columns.
func (t Table) AddedValues() []string {
	names := make([]string, len(t.Shaping.Added))
	for i := range names {
		names[i] = "a" + strconv.Itoa(i)
	}
	return names
}

// Shaped is the one place where the target applies its part of the rules. It takes a relation of
// staged rows, with the columns c0, c1 and so on, and returns those that pass the filter, with
// AddedValues after their own columns.
func (t Table) Shaped(rows string) string {
	if t.Shaping.Filter == "" && t.Shaping.Added == nil {
		return rows
	}
	const at, operation = "_plumline_at", "_plumline_operation"
	names := t.Names()
	if t.Stamped() {
		names = append(names, at, operation)
	}
	inner, outer := []string{Pairwise(Numbered(len(names)), " AS ", names, ", ")}, []string{Pairwise(names, " AS ", Numbered(len(names)), ", ")}
	for i, c := range t.Shaping.Added {
		sql := c.SQL
		switch c.Role {
		case schema.RoleOrigin:
			sql, inner = Quote(c.Name), append(inner, Literal(t.Shaping.Origin)+"::text AS "+Quote(c.Name))
		case schema.RoleDeletedAt:
			sql = fmt.Sprintf("CASE WHEN %s = '%s' THEN coalesce(%s, now()) END", operation, Deleted, at)
		case schema.RoleCommitTime:
			sql = "coalesce(" + at + ", now())"
		case schema.RoleOperation:
			sql = "coalesce(" + operation + ", " + copied + ")"
		default:
		}
		outer = append(outer, sql+" AS "+t.AddedValues()[i])
	}
	return fmt.Sprintf("(SELECT %s FROM (SELECT %s FROM %s s) s WHERE (%s))", List(outer), List(inner), rows, cmp.Or(t.Shaping.Filter, "true"))
}

// Unstamped gives rows that have only the mirrored columns the form of staged ones.
func (t Table) Unstamped(rows string) string {
	if !t.Stamped() {
		return rows
	}
	n := len(t.Columns)
	return fmt.Sprintf("(SELECT %s, NULL::timestamptz AS c%d, NULL::text AS c%d FROM %s s)", List(Numbered(n)), n, n+1, rows)
}

// Insert returns the statement that adds staged rows to a table whose columns take their types.
func (t Table) Insert(rows string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s s", t.Quoted(), List(append(t.Names(), t.AddedNames()...)),
		List(append(Numbered(len(t.Columns)), t.AddedValues()...)), t.Shaped(rows))
}

// Mine returns the condition that a row of the table t stems from this source table.
func (t Table) Mine() string { return t.originIs(Literal(t.Shaping.Origin)) }

// MineJoined is Mine for a join with staged rows s. It seems to depend on them, or a planner that
// takes the origin for a rare one would start from all of its rows.
func (t Table) MineJoined() string {
	return t.originIs(fmt.Sprintf("CASE WHEN s.c0 IS NULL THEN %s ELSE %[1]s END", Literal(t.Shaping.Origin)))
}

func (t Table) originIs(value string) string {
	if !t.Shared() {
		return "true"
	}
	return "t." + Quote(t.Shaping.Named(schema.RoleOrigin)) + " = " + value
}

// Unmarked returns the condition that a row of the table t is not marked as deleted.
func (t Table) Unmarked() string {
	if name := t.Shaping.Named(schema.RoleDeletedAt); name != "" {
		return "t." + Quote(name) + " IS NULL"
	}
	return "true"
}

// Purge returns the statement for the rows of the table t that meet a condition and that the source
// deleted at a time. using is empty, or a relation s for those two to refer to.
func (t Table) Purge(using, condition, at string) string {
	switch t.Shaping.OnDelete {
	case schema.Ignore:
		return "SELECT 1 WHERE false"
	case schema.Mark:
		var set []string
		for _, c := range t.Shaping.Added {
			switch c.Role {
			case schema.RoleDeletedAt, schema.RoleCommitTime:
				set = append(set, Quote(c.Name)+" = coalesce("+at+", now())")
			case schema.RoleOperation:
				set = append(set, Quote(c.Name)+" = '"+Deleted+"'")
			default:
			}
		}
		if using != "" {
			using = " FROM " + using + " s"
		}
		return fmt.Sprintf("UPDATE %s t SET %s%s WHERE (%s) AND %s", t.Quoted(), List(set), using, condition, t.Unmarked())
	}
	if using != "" {
		using = " USING " + using + " s"
	}
	return fmt.Sprintf("DELETE FROM %s t%s WHERE %s", t.Quoted(), using, condition)
}

// Moment makes a constant of microseconds since 1970, or NULL of 0.
func Moment(micros int64) string {
	if micros == 0 {
		return "NULL"
	}
	return "'" + time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) + "'::timestamptz"
}

// addedDefinition defines an added column, so that a copied row needs no value for its stamps.
func addedDefinition(c schema.AddedColumn) string {
	return Quote(c.Name) + " " + c.Type + map[schema.Role]string{
		schema.RoleOrigin: ` COLLATE "C"`, schema.RoleCommitTime: " DEFAULT now()", schema.RoleOperation: " DEFAULT " + copied,
	}[c.Role]
}

// FitShaping has the server check the table's expressions, and fills in the types of its computed columns.
func (c *Conn) FitShaping(ctx context.Context, t Table) error {
	if t.expressions() == "" {
		return nil
	}
	types := t.StagedTypes()
	nulls := make([]string, len(types))
	for i, typ := range types {
		nulls[i] = fmt.Sprintf("NULL::%s AS c%d", typ, i)
	}
	none := "(SELECT " + List(nulls) + " WHERE false)"
	var described []string
	err := c.Attempt(ctx, func() error {
		// A condition takes no aggregate, which would make one row of many.
		checked := *t.Destination
		for _, column := range t.Shaping.Added {
			if column.SQL != "" {
				checked.Shaping.Filter = "(" + cmp.Or(checked.Shaping.Filter, "true") + ") AND " + column.SQL + " IS NULL"
			}
		}
		c.queue("SELECT * FROM "+Table{Destination: &checked}.Shaped(none)+" s", answer{fields: func(fields []pgproto3.FieldDescription) {
			for _, f := range fields[len(types):] {
				described = append(described, fmt.Sprintf("format_type(%d, %d)", f.DataTypeOID, f.TypeModifier))
			}
		}})
		return nil
	})
	if class := Classify(err); err != nil && (class == Transient || ctx.Err() != nil) {
		return err
	} else if err != nil {
		return fmt.Errorf("the target refuses its filter or a computed column: %s; write them in the target's SQL, with the target's column names", Cause(err))
	}
	if described == nil {
		return nil
	}
	row, err := c.Row(ctx, "SELECT "+List(described))
	for i, typ := range row {
		if column := &t.Shaping.Added[i]; column.Role == schema.RoleComputed {
			column.Type = strings.Replace(typ, "unknown", "text", 1)
		}
	}
	return err
}
