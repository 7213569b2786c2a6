package pgsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// A relation is a row of pg_class, with what hangs on it. Reading one locks no table, so that a long
// ALTER holds up nothing here.
type relation struct {
	oid, namespace, file uint32
	name                 schema.Name
	// kind and identity are the letters of relkind and relreplident.
	kind, identity                   string
	owner                            string
	logged, owned, readable, secured bool
	numbers, divider                 int
	attributes                       []attribute
	// indexes are the unique ones that are checked at once, the primary key first.
	indexes []index

	// above holds a partition's ancestors, from the root down, and leaves a root's parts.
	above       []uint32
	leaves      []*relation
	link, bound string
	born        bool
}

type attribute struct {
	schema.Attribute
	name, expression string
	required         bool
	// generated is "s" for stored and "v" for virtual.
	generated string
	missing   *string
}

type index struct {
	name              string
	primary, identity bool
	columns           []string
}

// A catalog holds tables as of one moment.
type catalog struct {
	server *Server
	roots  []*relation
	types  dataTypes
	// oids is an SQL array of those of all relations.
	oids string
}

// allTables leaves out what belongs to the server, to an extension, or to a pipeline that writes here.
const allTables = `c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't'
	AND c.relnamespace NOT IN (SELECT oid FROM pg_namespace WHERE nspname IN ('pg_catalog', 'information_schema', 'plumline', 'plumline_dropped'))
	AND c.relname !~ '^_plumline_'
	AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')`

// atOnce runs queries in one snapshot, which is the open transaction's if there is one.
func (c *Conn) atOnce(ctx context.Context, queries func() error) error {
	if c.inTransaction() {
		return queries()
	}
	if err := c.Exec(ctx, beginView); err != nil {
		return err
	}
	err := queries()
	return cmp.Or(err, c.EndView(ctx))
}

// readCatalog reads the relations c that meet a condition, with their partitions.
func (c *Conn) readCatalog(ctx context.Context, condition string) (*catalog, error) {
	// Attaching a table updates all of its columns, while one that was made as a partition keeps some as they were written.
	rows, err := c.Query(ctx, `WITH RECURSIVE tree (oid, above, link, born) AS (
			SELECT c.oid, '', '', true FROM pg_class c WHERE `+condition+`
			UNION ALL SELECT inhrelid, concat(above, ' ', inhparent), concat(link, '/', i.xmin), born AND EXISTS (
				SELECT FROM pg_attribute a JOIN pg_attribute s USING (attrelid)
				WHERE attrelid = inhrelid AND a.attnum > 0 AND s.attnum = -1 AND a.xmin = s.xmin AND a.cmin = s.cmin AND a.attinhcount > 0)
			FROM tree JOIN pg_inherits i ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid AND relispartition)
		SELECT c.oid, relnamespace, relfilenode, nspname, relname, relkind, relreplident, relowner::regrole,
			relpersistence = 'p' AND relkind <> 'f', pg_has_role(relowner, 'USAGE'),
			has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE') IS NOT FALSE, row_security_active(c.oid), relnatts,
			(SELECT partattrs[0] FROM pg_partitioned_table WHERE partrelid = c.oid AND partstrat = 'r' AND partnatts = 1),
			above, link, born, pg_get_expr(relpartbound, 0)
		FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace ORDER BY above <> '', c.oid`)
	if err != nil {
		return nil, err
	}
	cat, all := &catalog{server: c.Server}, map[uint32]*relation{}
	for _, v := range rows {
		r := &relation{
			oid: oid(v[0]), namespace: oid(v[1]), file: oid(v[2]), name: schema.Name{Database: v[3], Table: v[4]}, kind: v[5], identity: v[6], owner: v[7],
			logged: v[8] == "t", owned: v[9] == "t", readable: v[10] != "f", secured: v[11] == "t", numbers: int(number(v[12])), divider: int(number(v[13])),
			above: numbers[uint32](v[14]), link: v[15], born: v[16] == "t", bound: v[17],
		}
		root := r
		if all[r.oid] = r; r.above != nil {
			root = all[r.above[0]]
		} else {
			cat.roots = append(cat.roots, r)
		}
		if r.kind != "p" {
			root.leaves = append(root.leaves, r)
		}
	}
	cat.oids = oidArray(slices.Collect(maps.Keys(all)))
	types, err := c.readAttributes(ctx, cat.oids, all)
	if err == nil {
		err = c.readIndexes(ctx, cat.oids, all)
	}
	if err == nil {
		err = c.readExpressions(ctx, cat.roots)
	}
	if err == nil {
		cat.types, err = c.readTypes(ctx, types)
	}
	return cat, err
}

func (c *Conn) readAttributes(ctx context.Context, oids string, all map[uint32]*relation) (types []uint32, err error) {
	rows, err := c.Query(ctx, `SELECT attrelid, attnum, attname, atttypid, atttypmod, format_type(atttypid, atttypmod), xmin, attnotnull,
			attgenerated, atthasmissing, array_to_string(attmissingval, ''),
			CASE WHEN attgenerated <> '' THEN (SELECT string_agg(refobjsubid::text, ' ') FROM pg_depend p
				WHERE refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid > 0 AND refobjsubid <> attnum AND (
					classid = refclassid AND objid = attrelid AND objsubid = attnum OR
					classid = 'pg_attrdef'::regclass AND objid = (SELECT oid FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum))) END,
			CASE WHEN attcollation NOT IN (0, 100) THEN (SELECT format('%s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = attcollation) END
		FROM pg_attribute WHERE attrelid = ANY (`+oids+`) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum`)
	for _, v := range rows {
		a := attribute{name: v[2], required: v[7] == "t", generated: v[8], Attribute: schema.Attribute{
			Number: int(number(v[1])), Type: oid(v[3]), Modifier: int32(number(v[4])), Declared: v[5], Stamp: oid(v[6]), Inputs: numbers[int](v[11]), Collation: v[12],
		}}
		if v[9] == "t" {
			a.missing = &v[10]
		}
		r := all[oid(v[0])]
		r.attributes, types = append(r.attributes, a), append(types, a.Type)
	}
	return types, err
}

func (c *Conn) readIndexes(ctx context.Context, oids string, all map[uint32]*relation) error {
	rows, err := c.Query(ctx, `SELECT indrelid, relname, indisprimary, indisreplident, indkey, indnkeyatts FROM pg_index JOIN pg_class c ON c.oid = indexrelid
		WHERE indrelid = ANY (`+oids+`) AND indisunique AND indimmediate AND indisvalid AND indislive AND indpred IS NULL AND indexprs IS NULL
		ORDER BY indisprimary DESC, indexrelid`)
	for _, v := range rows {
		r, x := all[oid(v[0])], index{name: v[1], primary: v[2] == "t", identity: v[3] == "t"}
		for _, n := range numbers[int](v[4])[:number(v[5])] {
			if at := r.numbered(n); at >= 0 && r.attributes[at].required {
				x.columns = append(x.columns, r.attributes[at].name)
			}
		}
		if len(x.columns) == int(number(v[5])) {
			r.indexes = append(r.indexes, x)
		}
	}
	return err
}

func (r *relation) numbered(number int) int {
	return slices.IndexFunc(r.attributes, func(a attribute) bool { return a.Number == number })
}

func (r *relation) named(name string) int {
	return slices.IndexFunc(r.attributes, func(a attribute) bool { return a.name == name })
}

// readExpressions also turns the inputs of generated columns from numbers into places.
func (c *Conn) readExpressions(ctx context.Context, roots []*relation) error {
	for _, r := range roots {
		for i := range r.attributes {
			a := &r.attributes[i]
			if a.generated == "" {
				continue
			}
			slices.Sort(a.Inputs)
			a.Inputs = slices.Compact(a.Inputs)
			version := fmt.Sprint(r.oid, r.file, a.Number, a.Stamp)
			for i, number := range a.Inputs {
				a.Inputs[i] = r.numbered(number)
				version += fmt.Sprint(" ", r.attributes[a.Inputs[i]].Stamp)
			}
			if known, ok := c.expressions.Load(version); ok {
				a.expression = known.(string)
				continue
			}
			rows, err := c.Query(ctx, fmt.Sprintf("SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = %d AND adnum = %d", r.oid, a.Number))
			if err != nil {
				return err
			} else if len(rows) == 0 || rows[0][0] == "" {
				return source.Interrupted(fmt.Errorf("%s changed while its definition was read", r.name))
			}
			a.expression = rows[0][0]
			c.expressions.Store(version, a.expression)
		}
	}
	return nil
}

// table gives a root's definition, which says nothing of publications yet.
func (cat *catalog) table(r *relation) *schema.Table {
	p := &schema.Relation{OID: r.oid, Numbers: r.numbers, Partitioned: r.kind == "p", Derived: r.kind != "p" && r.kind != "r", Divider: r.divider}
	t := &schema.Table{Name: r.name, Postgres: p}
	for _, a := range r.attributes {
		column := cat.types.column(a.name, &a.Attribute, cat.server.Target)
		column.Nullable, column.Generated = !a.required, a.expression
		t.Columns, p.Attributes = append(t.Columns, column), append(p.Attributes, a.Attribute)
	}
	if key := cat.key(r); key != nil {
		t.Indexes = []schema.Index{{Name: schema.PrimaryIndex, Columns: key.columns, Unique: true}}
	}
	for _, leaf := range r.leaves {
		part := schema.Part{OID: leaf.oid, Name: leaf.name, File: leaf.file, Link: leaf.link, Born: leaf.born && leaf != r}
		if r.divider != 0 && len(leaf.above) == 1 {
			part.Bound = leaf.bound
		}
		for _, a := range leaf.attributes {
			place := r.named(a.name)
			if part.Order = append(part.Order, place); a.missing != nil && place >= 0 {
				if part.Missing == nil {
					part.Missing = map[int]string{}
				}
				part.Missing[r.attributes[place].Number] = *a.missing
			}
		}
		if slices.IsSorted(part.Order) {
			part.Order = nil
		}
		p.Parts = append(p.Parts, part)
	}
	hidden := r
	if i := slices.IndexFunc(r.leaves, func(leaf *relation) bool { return !leaf.readable }); r.readable && i >= 0 && cat.server.Version < 130000 {
		hidden = r.leaves[i] // this version asks for the right to each partition that it locks
	}
	switch account := cat.server.account; {
	case !hidden.readable:
		t.Unsupported = fmt.Sprintf("the account may not read it; run GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %[2]s", Quote(hidden.name.Database), account, qualify(hidden.name))
	case r.secured:
		t.Unsupported = "row security would hide some of its rows; run ALTER ROLE " + account + " BYPASSRLS, or skip the table"
	case len(t.Columns) == 0:
		t.Unsupported = "it has no columns; skip the table"
	}
	return t
}

func (c *Conn) definitions(ctx context.Context, condition string) (tables []*schema.Table, err error) {
	err = c.atOnce(ctx, func() error {
		cat, err := c.readCatalog(ctx, condition)
		if err != nil {
			return err
		}
		for _, r := range cat.roots {
			tables = append(tables, cat.table(r))
		}
		return nil
	})
	return tables, err
}

// Tables returns the definitions of the database's tables. One with partitions counts as one.
func (c *Conn) Tables(ctx context.Context) ([]*schema.Table, error) {
	return c.definitions(ctx, allTables)
}

// Table returns the definition of a table or view, given its name as SQL spells it, or nil if there is none.
func (c *Conn) Table(ctx context.Context, name string) (*schema.Table, error) {
	tables, err := c.definitions(ctx, "c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.oid = to_regclass("+Literal(name)+")")
	if len(tables) == 0 {
		return nil, err
	}
	return tables[0], err
}

// Describe returns the definition of a query's result, without running it.
func (c *Conn) Describe(ctx context.Context, query string) (*schema.Table, error) {
	statement, err := c.pg.Prepare(ctx, "", query, nil)
	if err != nil {
		return nil, c.classify(ctx, err)
	} else if len(statement.Fields) == 0 {
		return nil, errors.New("the query gives no columns")
	}
	var oids []uint32
	spell := ""
	for _, f := range statement.Fields {
		oids, spell = append(oids, f.DataTypeOID), spell+fmt.Sprintf("SELECT format_type(%d, %d);", f.DataTypeOID, f.TypeModifier)
	}
	spelled, err := c.Query(ctx, spell)
	if err != nil {
		return nil, err
	}
	types, err := c.readTypes(ctx, oids)
	t := &schema.Table{Postgres: &schema.Relation{}}
	for i, f := range statement.Fields {
		a := schema.Attribute{Number: i + 1, Type: f.DataTypeOID, Modifier: f.TypeModifier, Declared: spelled[i][0]}
		column := types.column(f.Name, &a, c.Target)
		t.Columns, t.Postgres.Attributes = append(t.Columns, column), append(t.Postgres.Attributes, a)
	}
	return t, err
}

// measure is the size of a relation c. The server would wait for a table that is being altered.
const measure = `CASE WHEN c.oid IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL)
	THEN c.relpages::bigint * 8192 ELSE pg_table_size(c.oid) END`

// Sizes returns the size of each table. The number of rows is an estimate.
func (c *Conn) Sizes(ctx context.Context) (map[schema.Name]source.Size, error) {
	rows, err := c.Query(ctx, `SELECT nspname, r.relname, sum(bytes), sum(CASE WHEN c.relkind = 'p' THEN 0 WHEN c.reltuples > 0 THEN c.reltuples::bigint ELSE (bytes - 8192) / 100 END)
		FROM (SELECT c.oid, `+measure+` AS bytes FROM pg_class c WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't') s
		JOIN pg_class c USING (oid) JOIN (SELECT c.* FROM pg_class c WHERE `+allTables+`) r ON r.oid = coalesce(pg_partition_root(c.oid), c.oid)
		JOIN pg_namespace n ON n.oid = r.relnamespace GROUP BY 1, 2`)
	sizes := map[schema.Name]source.Size{}
	for _, v := range rows {
		sizes[schema.Name{Database: v[0], Table: v[1]}] = source.Size{Bytes: number(v[2]), Rows: max(0, number(v[3]))}
	}
	return sizes, err
}

// Untouched reports whether a part of a table has its file still, and the table no new column. It is
// a quick sign that no ALTER has changed values.
func (c *Conn) Untouched(ctx context.Context, p *schema.Relation, part *schema.Part) (bool, error) {
	rows, err := c.Query(ctx, fmt.Sprintf("SELECT FROM pg_class p, pg_class t WHERE p.oid = %d AND p.relfilenode = %d AND t.oid = %d AND t.relnatts = %d",
		part.OID, part.File, p.OID, p.Numbers))
	return len(rows) > 0, err
}
