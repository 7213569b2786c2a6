package target

import (
	"strconv"
	"testing"

	"github.com/plumline/plumline/internal/schema"
)

var layouts = map[string]schema.Layout{
	"default":            {},
	"columns":            {Distribution: "columns", DistributedBy: []string{"name"}},
	"replicated":         {Distribution: "replicated"},
	"random":             {Distribution: "random"},
	"row":                {Storage: "row", Compression: "zlib", CompressionLevel: 2},
	"column":             {Storage: "column", Compression: "zlib"},
	"partitioned by key": {PartitionBy: "id", PartitionEvery: "10"},
	"partitioned column": {PartitionBy: "id", PartitionEvery: "10", Storage: "column"},
	"partitioned random": {PartitionBy: "day", PartitionEvery: "month", Distribution: "random"},
}

// eachLayout runs a test on a new table (id, name, day) of every layout.
func (f fixture) eachLayout(test func(f fixture, table Table)) {
	for name, layout := range layouts {
		f.run(name, func(f fixture) {
			table := newTable("t", 1, integer("id"), text("name"), date("day"))
			var err error
			table.Layout, err = f.c.FitLayout(table, layout)
			f.ok(err)
			f.create(table)
			test(f, table)
		})
	}
}

const (
	threeRows = "INSERT INTO shop.t VALUES (1, 'a', '2020-01-31'), (2, 'b', '2020-02-01'), (30, NULL, NULL)"
	indexes   = "SELECT count(*) FROM pg_index WHERE indrelid = 'shop.t'::regclass"
)

// partition gives the rows in the default partition their own, if the table has partitions.
func (f fixture) partition(t Table) {
	f.Helper()
	if t.Layout.PartitionBy == "" {
		return
	}
	other, err := f.c.DefaultPartition(f.ctx, t)
	f.ok(err)
	ranges, err := f.c.Ranges(f.ctx, t, other)
	f.ok(err)
	for _, r := range ranges {
		f.c.AddPartition(t, other, r)
	}
	f.ok(f.c.Sync(f.ctx))
}

func TestLayouts(t *testing.T) {
	onTargets(t, func(f fixture) {
		f.eachLayout(func(f fixture, table Table) {
			f.exec(threeRows)
			f.partition(table)
			const names = "SELECT indexrelid FROM pg_index WHERE indrelid = 'shop.t'::regclass"
			before := f.get(names)
			f.ok(f.c.BuildIndexes(f.ctx, table))
			f.want(names, before)
			if (before == "") != (table.Layout.Storage != "") {
				f.Errorf("indexes: %q", before)
			}
			if size, err := f.c.Size(f.ctx, table); err != nil || size == 0 {
				f.Errorf("size %d, %v", size, err)
			}

			staged := f.c.Stage(table.Types(), table.Key)
			f.ok(f.c.Fill(f.ctx, staged, pieces(f.rowOf(table, "2", "moved", "2021-05-05"))))
			plan, err := f.c.PlanFor(f.ctx, table, table.Key)
			f.ok(err)
			f.c.Use(plan)
			if n, err := f.c.Count(f.ctx, "DELETE FROM shop.t t USING "+staged.Relation()+" s WHERE t.id = s.c0"); err != nil || n != 1 {
				f.Fatalf("deleted %d rows, %v", n, err)
			}
			f.exec("INSERT INTO shop.t SELECT * FROM " + staged.Relation() + " s")
			f.want("SELECT * FROM shop.t ORDER BY id", "1 a 2020-01-31; 2 moved 2021-05-05; 30  ")

			if err := f.c.Exec(f.ctx, threeRows); (Classify(err) == Duplicate) != table.Unique() {
				f.Errorf("Unique is %t, and a duplicate gave %v", table.Unique(), err)
			}
		})
	})
}

func TestMove(t *testing.T) {
	onTargets(t, func(f fixture) {
		f.exec(`CREATE SCHEMA "Other"; CREATE TABLE "Other".t (id integer); CREATE TABLE shop."New" (id integer)`)
		f.eachLayout(func(f fixture, table Table) {
			f.exec(threeRows)
			f.partition(table)
			moved := edited(table, func(d *schema.Destination) { d.Schema, d.Table = "Other", "New" })
			f.c.Move(table.Destination, moved.Destination)
			f.want(`SELECT count(*) FROM "Other"."New"`, "3")
			if table.Layout.PartitionBy != "" {
				f.want(`SELECT DISTINCT nspname FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
					JOIN pg_namespace n ON n.oid = relnamespace WHERE inhparent = `+moved.regclass(), "Other")
				f.want("SELECT bool_and(relname LIKE 'New%') FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE inhparent = "+moved.regclass(), "t")
			}
			f.exec(`INSERT INTO "Other"."New" VALUES (100, 'c', '2030-01-01')`)
			f.partition(moved)
			f.ok(f.c.BuildIndexes(f.ctx, moved))

			f.create(table)
			f.exec(threeRows)
			f.partition(table)
			f.c.Move(table.Destination, &schema.Destination{Schema: "shop", Table: "renamed"})
			f.create(table)
		})
	})
}

func TestPartitions(t *testing.T) {
	onTargets(t, func(f fixture) {
		for _, c := range []struct {
			column         schema.Column
			every, values  string
			ranges, strays int
		}{
			{integer(""), "10", "(-11), (-1), (0), (9), (10), (2147483647), (NULL)", 4, 2},
			{schema.Column{Kind: schema.Decimal, Length: 5, Scale: 2}, "100", "(-0.5), (0.5), (999.99)", 2, 1},
			{schema.Column{Kind: schema.BigInt, Unsigned: true}, "1000000000000000000", "(1), (18446744073709551615)", 2, 0},
			{date(""), "month", "('2020-01-31'), ('2020-02-01'), ('9999-12-31'), ('-infinity')", 3, 1},
			{schema.Column{Kind: schema.DateTime}, "day", "('2020-01-01 23:59:59.9'), ('2020-01-02')", 2, 0},
			{schema.Column{Kind: schema.Timestamp}, "year", "('2020-12-31 23:00-02'), ('2021-06-01')", 1, 0},
		} {
			f.run(string(c.column.Kind), func(f fixture) {
				c.column.Name = "By"
				table := newTable("a_table_with_a_name_that_is_as_long_as_any_name_is_allowed_to_b", 0, c.column, integer("n"))
				table.Layout = schema.Layout{PartitionBy: "By", PartitionEvery: c.every}
				f.create(table)
				for range 2 {
					f.exec("INSERT INTO " + table.Quoted() + " VALUES " + c.values)
					all := "SELECT * FROM " + table.Quoted() + " ORDER BY 1"
					before := f.get(all)
					f.partition(table)
					f.want(all, before)
				}
				other, err := f.c.DefaultPartition(f.ctx, table)
				f.ok(err)
				f.want("SELECT count(*) / 2 FROM "+other, strconv.Itoa(c.strays))
				f.want(`SELECT count(*) - 1, bool_and(EXISTS (SELECT 1 FROM pg_index WHERE indrelid = inhrelid))
					FROM pg_inherits WHERE inhparent = `+table.regclass(), strconv.Itoa(c.ranges)+" t")
			})
		}
	})
}

func TestRowHashFindsEveryType(t *testing.T) {
	onTargets(t, func(f fixture) {
		table, values := tableOfEveryType("t")
		f.create(table)
		f.exec("INSERT INTO shop.t " + values + "; INSERT INTO shop.t " + values)
		f.want(indexes, "1")
		staged := f.c.Stage(table.Types(), nil)
		f.ok(f.c.Fill(f.ctx, staged, pieces(f.copyOut(values)...)))
		own, given := Prefixed("t", table.Names()), Prefixed("s", table.Names())
		found := "FROM shop.t t, " + staged.Relation() + " s WHERE " + table.RowHash(own) + " = " + table.RowHash(given) +
			" AND " + table.Same(own, given, table.All())
		f.requireLookups(f.explain(ByIndex, "SELECT t.* "+found))
		f.want("SELECT count(*) FROM (SELECT DISTINCT "+List(f.c.RowAddress("t"))+" "+found+") r", "4")
	})
}

func TestBuckets(t *testing.T) {
	onTargets(t, func(f fixture) {
		table := newTable("t", 1, integer("id"), text("name"), integer("n"))
		table.Source.ForeignKeys = []schema.ForeignKey{{Columns: []string{"name", "n"}, OnDelete: schema.Cascade}}
		f.create(table)
		f.want(indexes, "2")
		r := table.Reference(&table.Source.ForeignKeys[0])
		bucket := func(name string) string { return r.Bucket([]string{Literal(name), "1"}) }
		for _, equal := range [][2]string{{"Abc", "aBC  "}, {"中文", "中文 "}, {"Java", "iaua"}} {
			f.want("SELECT "+bucket(equal[0])+" = "+bucket(equal[1])+", "+bucket(equal[0])+" = "+OddBucket, "t f")
		}
		f.want("SELECT "+bucket("中")+" = "+bucket("文")+", "+bucket("a")+" = "+bucket("b"), "f f")
		for _, odd := range []string{"é", "ß", "a\t", "a\n", "😀"} {
			f.want("SELECT "+bucket(odd)+" = "+OddBucket, "t")
		}
		for _, text := range []string{"Java-Web_9 ", "中文 x", "é", "a\t", "~{Z}"} {
			want, plain := AppendBucket(nil, []byte(text))
			if !plain {
				want = []byte("?")
			}
			f.want("SELECT "+bucket(text), string(want))
		}
		f.exec("INSERT INTO shop.t VALUES (1, repeat('中文', 5000), 1), (2, 'a', 1), (3, 'A', 1)")
		f.want("SELECT id FROM shop.t WHERE "+r.Matches([]string{"name", "n"}, []string{"'a'", "1"}), "2")

		table.Source.ForeignKeys = nil
		f.ok(f.c.BuildIndexes(f.ctx, table))
		f.want(indexes, "1")
	})
}

func TestAdopt(t *testing.T) {
	onTargets(t, func(f fixture) {
		f.exec(`CREATE TABLE shop.t (extra date, "Name" varchar(3), id bigint PRIMARY KEY, flag boolean, price numeric(4,1))` + f.c.Distributed("id"))
		table := newTable("t", 1, integer("id"), text("name"), integer("flag"),
			schema.Column{Name: "price", Kind: schema.Decimal, Length: 6, Scale: 2}, date("absent"))
		var err error
		table.Destination, err = f.c.Adopt(f.ctx, table)
		f.ok(err)
		if c := table.Columns; c[0].Stored != "bigint" || c[1].Name != "Name" || c[4].Stored != "" || f.c.Greenplum && len(table.Spread()) != 1 {
			f.Fatalf("got %+v", table.Destination)
		}
		for place, want := range []Plan{ByIndex, ByScan} {
			if plan, err := f.c.PlanFor(f.ctx, table, []int{place}); err != nil || plan != want {
				f.Errorf("column %d: plan %d, %v", place, plan, err)
			}
		}
		f.want("SELECT "+List([]string{table.Misfit("'abc'", 1), table.Misfit("'abcd'", 1), table.Misfit("1", 2),
			table.Misfit("1.50", 3), table.Misfit("1.55", 3)}), "f t f f t")
		places := table.All()[:4]
		f.exec("INSERT INTO shop.t (" + List(table.Names()[:4]) + ") SELECT " + List(table.Stored([]string{"7", "'abc'", "1", "1.50"}, places)))
		f.want("SELECT "+List(table.Fetched("t", places))+" FROM shop.t t", "7 abc 1 1.50")

		if f.c.Greenplum {
			f.exec("CREATE TABLE shop.everywhere (id integer) DISTRIBUTED REPLICATED")
			_, err := f.c.Adopt(f.ctx, newTable("everywhere", 0, integer("id")))
			f.fails(err, Blocked, "replicated")
		}
	})
}
