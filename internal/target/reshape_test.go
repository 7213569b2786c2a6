package target

import (
	"slices"
	"testing"

	"github.com/plumline/plumline/internal/schema"
)

func (f fixture) tryReshape(r Reshaping) error {
	if err := f.c.Reshape(f.ctx, r); err != nil {
		return err
	}
	if err := f.c.BuildIndexes(f.ctx, r.New); err != nil {
		return err
	}
	return f.c.Sync(f.ctx)
}

// reshape gives the table the edited shape, and returns that.
func (f fixture) reshape(old Table, r Reshaping, edit func(d *schema.Destination)) Table {
	f.Helper()
	r.Old, r.New = old.Destination, edited(old, edit)
	f.ok(f.tryReshape(r))
	return r.New
}

func retyped(place int, typ string) func(*schema.Destination) {
	return func(d *schema.Destination) { d.Columns[place].Type = typ }
}

func (f fixture) wantSpread(t Table) {
	f.Helper()
	if f.c.Greenplum {
		f.want("SELECT ' ' || replace(pg_get_table_distributedby("+t.regclass()+"), '\"', '')", unquoted(f.c.distribution(t)))
	}
}

func unquoted(sql string) string {
	return string(slices.DeleteFunc([]byte(sql), func(b byte) bool { return b == '"' }))
}

func TestReshapeKeepsRows(t *testing.T) {
	onTargets(t, func(f fixture) {
		f.eachLayout(func(f fixture, table Table) {
			f.exec(threeRows)
			f.partition(table)
			table = f.reshape(table, Reshaping{Defaults: map[int]string{4: "it's"}}, func(d *schema.Destination) {
				d.Columns = append(d.Columns, schema.TargetColumn{Source: "a", Name: "a", Type: "character varying(4)", Slot: 4},
					schema.TargetColumn{Source: "b", Name: "b", Type: "integer", Slot: 5})
			})
			f.exec("INSERT INTO shop.t (id) VALUES (4)")
			f.want("SELECT id, a, b FROM shop.t ORDER BY id", "1 it's ; 2 it's ; 4  ; 30 it's ")

			table = f.reshape(table, Reshaping{}, func(d *schema.Destination) { d.Columns[3].Name, d.Columns[4].Name = "b", "a" })
			table = f.reshape(table, Reshaping{}, retyped(3, "text"))
			table = f.reshape(table, Reshaping{}, func(d *schema.Destination) { d.Columns = d.Columns[:4] })
			table = f.reshape(table, Reshaping{}, func(d *schema.Destination) {
				d.Columns[0].Name, d.Columns[1].Name, d.Columns[2].Name = "name", "day", "id"
			})
			if table.Layout.PartitionBy != "id" {
				table = f.reshape(table, Reshaping{}, retyped(0, "bigint"))
				table = f.reshape(table, Reshaping{}, retyped(0, "numeric(20,0)"))
			}
			f.exec("INSERT INTO shop.t VALUES (77, 'c', '2031-01-01', 'x')")
			f.partition(table)
			f.wantSpread(table)
			f.want("SELECT * FROM shop.t WHERE name = 2", "2 b 2020-02-01 it's")
			f.want("SELECT name FROM shop.t ORDER BY 1", "1; 2; 4; 30; 77")
			if err := f.c.Exec(f.ctx, "INSERT INTO shop.t VALUES (1)"); (Classify(err) == Duplicate) != table.Unique() {
				f.Errorf("Unique is %t, and a duplicate gave %v", table.Unique(), err)
			}
		})
	})
}

func TestRefill(t *testing.T) {
	onTargets(t, func(f fixture) {
		f.eachLayout(func(f fixture, table Table) {
			f.exec(threeRows)
			f.partition(table)
			refill := Reshaping{Refill: true}
			table = f.reshape(table, refill, func(d *schema.Destination) { d.Key = []int{1} })
			f.wantSpread(table)
			f.exec("INSERT INTO shop.t VALUES (1, 'a'), (1, 'b'), (NULL, 'c')")
			table = f.reshape(table, refill, retyped(1, "bytea"))
			f.wantSpread(table)
			f.exec("INSERT INTO shop.t VALUES (1, 'a')")
			if table.Layout.Distribution != "replicated" {
				table = f.reshape(table, refill, func(d *schema.Destination) { d.Key = nil })
				table = f.reshape(table, refill, retyped(1, "integer"))
				f.exec("INSERT INTO shop.t VALUES (1, NULL), (1, NULL), (1, 1), (1, 1)")
			}
			table = f.reshape(table, refill, func(d *schema.Destination) { d.Key = []int{0, 2} })
			f.wantSpread(table)
			f.exec("INSERT INTO shop.t VALUES (1, NULL, '2020-01-01'), (1, NULL, '2020-01-02')")
			f.want("SELECT count(*) FROM shop.t", "2")
		})
	})
}

func TestReshapeKeylessTable(t *testing.T) {
	onTargets(t, func(f fixture) {
		table := newTable("t", 0, integer("id"), text("name"), date("day"))
		f.create(table)
		f.exec(threeRows)
		table = f.reshape(table, Reshaping{}, retyped(0, "bigint"))
		table = f.reshape(table, Reshaping{}, retyped(0, "numeric(20,0)"))
		f.reshape(table, Reshaping{}, func(d *schema.Destination) { d.Columns = d.Columns[:2] })
		f.want("SELECT * FROM shop.t ORDER BY id", "1 a; 2 b; 30 ")
		f.want(indexes, "1")
	})
}

func TestReshapeUnderViews(t *testing.T) {
	onTargets(t, func(f fixture) {
		owner, reader := f.role("owner"), f.role("reader")
		table := newTable("t", 1, integer("id"), text("name"), date("day"))
		f.create(table)
		f.exec(threeRows + `; GRANT USAGE, CREATE ON SCHEMA shop TO ` + owner + `; GRANT SELECT ON shop.t TO ` + owner + ` WITH GRANT OPTION;
			COMMENT ON COLUMN shop.t.name IS 'the name';
			CREATE VIEW shop.low WITH (security_barrier) AS SELECT id, name FROM shop.t;
			CREATE VIEW shop."High" AS SELECT low.id FROM shop.low JOIN shop.t USING (id);
			GRANT SELECT ON shop.low TO PUBLIC; GRANT SELECT (id) ON shop."High" TO ` + reader + `;
			COMMENT ON VIEW shop."High" IS 'it''s high'`)
		f.commit()
		f.admin.Exec(f, `ALTER VIEW shop."High" OWNER TO `+owner)
		widen := Reshaping{Old: table.Destination, New: edited(table, retyped(0, "bigint"))}

		f.run("another role's view blocks", func(f fixture) {
			f.c.Begin()
			f.fails(f.tryReshape(widen), Blocked, "GRANT "+owner+" TO")
		})
		f.admin.Exec(f, "GRANT "+owner+" TO "+f.admin.User)
		f.exec("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO " + reader)
		access := `SELECT relname, relowner, obj_description(oid), col_description(oid, 2), relkind = 'v' AND reloptions IS NOT NULL,
			has_table_privilege('` + reader + `', oid, 'SELECT'), has_column_privilege('` + reader + `', oid, 'id', 'SELECT'),
			has_table_privilege('` + owner + `', oid, 'SELECT WITH GRANT OPTION')
			FROM pg_class WHERE relname IN ('t', 'low', 'High') ORDER BY 1`
		before := f.get(access)

		f.run("views are made again", func(f fixture) {
			f.c.Begin()
			f.ok(f.tryReshape(widen))
			f.want(`SELECT pg_typeof(id) FROM shop."High" WHERE id = 1`, "bigint")
			f.want(access, before)
		})
		f.run("a new layout keeps views and grants", func(f fixture) {
			f.c.Begin()
			f.reshape(table, Reshaping{Refill: true}, func(d *schema.Destination) { d.Layout = layouts["partitioned by key"] })
			f.exec(threeRows)
			f.want(`SELECT count(*) FROM shop."High"`, "3")
			f.want(access, before)
		})
		f.run("a column that a view needs is emptied", func(f fixture) {
			f.c.Begin()
			f.reshape(table, Reshaping{}, func(d *schema.Destination) { d.Columns = slices.Delete(d.Columns, 1, 2) })
			f.want("SELECT count(*), count(name) FROM shop.low", "3 0")
		})
		f.run("a view that does not fit the new type blocks", func(f fixture) {
			f.c.Begin()
			f.c.Queue("CREATE VIEW shop.sums AS SELECT sum(id) FROM shop.t")
			f.fails(f.tryReshape(Reshaping{Old: table.Destination, New: edited(table, retyped(0, "text")), Refill: true}), Blocked, "shop.sums")
		})
		f.run("a materialized view blocks", func(f fixture) {
			f.c.Begin()
			f.c.Queue("CREATE MATERIALIZED VIEW shop.kept AS SELECT id FROM shop.t")
			f.fails(f.tryReshape(widen), Blocked, "materialized")
		})
	})
}

func TestRetypeKeepsUsersIndexes(t *testing.T) {
	onTargets(t, func(f fixture) {
		for _, name := range []string{"default", "partitioned random"} {
			f.run(name, func(f fixture) {
				table := newTable("t", 1, integer("id"), text("name"), date("day"))
				table.Layout, _ = f.c.FitLayout(table, layouts[name])
				f.create(table)
				f.exec(threeRows + "; CREATE INDEX mine ON shop.t (name) WHERE id > 1")
				f.partition(table)
				const all = "SELECT count(*), sum((indexname = 'mine')::int) FROM pg_indexes WHERE schemaname = 'shop'"
				before := f.get(all)
				f.reshape(table, Reshaping{}, retyped(0, "bigint"))
				f.want(all, before)
			})
		}
		f.run("adopted", func(f fixture) {
			f.c.Begin()
			f.exec("CREATE TABLE shop.t (id integer CONSTRAINT mine PRIMARY KEY); INSERT INTO shop.t VALUES (1)")
			table := newTable("t", 1, integer("id"))
			var err error
			table.Destination, err = f.c.Adopt(f.ctx, table)
			f.ok(err)
			f.reshape(table, Reshaping{}, retyped(0, "bigint"))
			f.fails(f.c.Exec(f.ctx, "INSERT INTO shop.t VALUES (1)"), Duplicate, "mine")
		})
	})
}
