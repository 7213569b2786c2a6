package target

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// A partitioned table has a default partition, so no row ever waits for DDL. Rows of a new range
// land there first, and get a partition of their own between batches.

// maxPartitions bounds what stray values can do to the catalog. Further ranges stay in the default.
const maxPartitions = 1000

func isNumber(typ string) bool { return isInteger(typ) || Unbounded(typ) == "numeric" }

func isMoment(typ string) bool { return typ == "date" || strings.HasPrefix(typ, "timestamp") }

// declarative reports whether the server has PostgreSQL's partitions, not those of Greenplum 6.
func (s *Server) declarative() bool { return s.Version >= 110000 }

func (t Table) partitionColumn() schema.TargetColumn {
	return t.Columns[t.Column(t.Layout.PartitionBy)]
}

func (t Table) partitionName(label string) string {
	return Qualify(t.Schema, schema.Suffixed(t.Table, "_"+label+randomSuffix()))
}

func (c *Conn) createPartitioned(t Table) {
	by := " PARTITION BY RANGE (" + Quote(t.partitionColumn().Name) + ")"
	if !c.declarative() {
		c.Queuef("CREATE TABLE %s (%s)%s%s%s (DEFAULT PARTITION other)", t.Quoted(), t.definition(), c.storage(t.Layout), c.distribution(t), by)
		return
	}
	c.Queuef("CREATE TABLE %s (%s)%s%s%s", t.Quoted(), t.definition(), by, c.storage(t.Layout), c.distribution(t))
	c.Queuef("CREATE TABLE %s PARTITION OF %s DEFAULT%s", t.partitionName("other"), t.Quoted(), c.storage(t.Layout))
}

// A Range is the bounds of a partition, as the target's input text.
type Range struct{ From, To string }

// DefaultPartition returns the quoted name of the table's default partition.
func (c *Conn) DefaultPartition(ctx context.Context, t Table) (string, error) {
	query := "SELECT partdefid::regclass FROM pg_partitioned_table WHERE partrelid = " + t.regclass()
	if !c.declarative() {
		query = "SELECT parchildrelid::regclass FROM pg_partition_rule r JOIN pg_partition p ON p.oid = r.paroid WHERE parisdefault AND parrelid = " + t.regclass()
	}
	row, err := c.Row(ctx, query)
	if err != nil {
		return "", err
	}
	return row[0], nil
}

// Ranges returns the ranges of t's partitioning in which another table of its shape has rows, as
// many as t has room for.
func (c *Conn) Ranges(ctx context.Context, t Table, other string) ([]Range, error) {
	row, err := c.Row(ctx, "SELECT count(*) FROM pg_inherits WHERE inhparent = "+t.regclass())
	if err != nil {
		return nil, err
	}
	have, _ := strconv.Atoi(row[0])
	column, every := t.partitionColumn(), t.Layout.PartitionEvery
	name := Quote(column.Name)
	from, step, fits := fmt.Sprintf("date_trunc('%s', %s)", every, name), "interval '1 "+every+"'", "isfinite(low)"
	if isNumber(column.Type) {
		from, step = fmt.Sprintf("floor(%s::numeric / %s) * %[2]s", name, every), every
		fits = fmt.Sprintf("abs(low) + %s < %s", every, numberLimit(column.Type))
	}
	rows, err := c.Query(ctx, fmt.Sprintf(`SELECT low::%s, (low + %s)::%[1]s FROM (SELECT %[3]s AS low, count(*) AS n FROM %s GROUP BY 1) r
		WHERE %s ORDER BY n DESC LIMIT %d`, column.Type, step, from, other, fits, max(0, maxPartitions-have)))
	ranges := make([]Range, len(rows))
	for i, row := range rows {
		ranges[i] = Range{row[0], row[1]}
	}
	return ranges, err
}

// numberLimit returns the least value that is too large for a number type.
func numberLimit(typ string) string {
	var precision, scale int
	if n, _ := fmt.Sscanf(typ, "numeric(%d,%d)", &precision, &scale); n == 2 {
		return "1e" + strconv.Itoa(precision-scale)
	}
	return map[string]string{"smallint": "32768", "integer": "2147483648", "bigint": "9223372036854775808"}[typ]
}

// AddPartition queues a new partition, which takes its rows from the default partition.
func (c *Conn) AddPartition(t Table, other string, r Range) {
	label, _, _ := strings.Cut(r.From, " ")
	label = "p" + strings.NewReplacer("-", "_", ".", "_").Replace(label)
	column := t.partitionColumn()
	if !c.declarative() {
		c.Queuef("ALTER TABLE %s SPLIT DEFAULT PARTITION START (%s::%s) END (%s::%[3]s) INTO (PARTITION %[5]s, DEFAULT PARTITION)",
			t.Quoted(), Literal(r.From), column.Type, Literal(r.To), Quote(label))
		return
	}
	name := t.partitionName(label)
	within := fmt.Sprintf("%s >= %s AND %[1]s < %[3]s", Quote(column.Name), Literal(r.From), Literal(r.To))
	c.Queuef("LOCK TABLE %s", t.Quoted())
	c.Queuef("CREATE TABLE %s (LIKE %s)%s", name, other, c.storage(t.Layout))
	c.Queuef("INSERT INTO %s SELECT * FROM %s WHERE %s; DELETE FROM %[2]s WHERE %[3]s", name, other, within)
	c.Queuef("ALTER TABLE %s ATTACH PARTITION %s FOR VALUES FROM (%s) TO (%s)", t.Quoted(), name, Literal(r.From), Literal(r.To))
}

// movePartitions queues giving a table's partitions the schema of to, which no server does by
// itself, and names after it, which Greenplum 6 does.
func (c *Conn) movePartitions(table string, to *schema.Destination) {
	rename := ""
	if c.declarative() {
		rename = fmt.Sprintf(`IF octet_length(%s || part.suffix) <= 63 AND %[1]s || part.suffix <> part.relname THEN
			EXECUTE format('ALTER TABLE %%s RENAME TO %%I', part.id, %[1]s || part.suffix);
		END IF;`, Literal(to.Table))
	}
	c.Queue("DO " + Literal(fmt.Sprintf(`DECLARE part record; BEGIN
		FOR part IN SELECT c.oid::regclass AS id, relname, nspname, substring(relname from '_(?:other|p[0-9_]+)_[a-z2-7]{6}$') AS suffix
			FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid JOIN pg_namespace n ON n.oid = relnamespace
			WHERE inhparent = %s::regclass
		LOOP
			IF part.nspname <> %s THEN EXECUTE format('ALTER TABLE %%s SET SCHEMA %%I', part.id, %[2]s); END IF;
			%s
		END LOOP;
	END`, Literal(table), Literal(to.Schema), rename)))
}

// CanLoad reports whether Load may be used on a table. COPY into a partitioned table of Greenplum 6
// can crash a segment once the table has lost a column, and its partitions number theirs differently.
func (s *Server) CanLoad(t Table) bool { return t.Layout.PartitionBy == "" || s.declarative() }

// Partition adds the partitions for the rows of another table, or with "" for those of the default
// partition.
func (c *Conn) Partition(ctx context.Context, t Table, rows string) error {
	if t.Layout.PartitionBy == "" {
		return nil
	}
	other, err := c.DefaultPartition(ctx, t)
	if err != nil {
		return err
	}
	if rows == "" {
		rows = other
	}
	ranges, err := c.Ranges(ctx, t, rows)
	for _, r := range ranges {
		c.AddPartition(t, other, r)
		if err := c.Send(ctx); err != nil {
			return err
		}
	}
	return err
}
