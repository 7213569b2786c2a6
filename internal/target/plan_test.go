package target

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/schema"
)

func (f fixture) explain(plan Plan, sql string) string {
	f.Helper()
	f.c.Use(plan)
	var text strings.Builder
	f.ok(f.c.Each(f.ctx, "EXPLAIN "+sql, func(values [][]byte) error {
		fmt.Fprintf(&text, "%s\n", values[0])
		return nil
	}))
	return text.String()
}

var (
	tableScan   = regexp.MustCompile(`Scan (using \S+ )?on (\S+ )?t(_\d+|_1_prt_other)? `)
	stageScan   = regexp.MustCompile(`Scan on plumline_stage`)
	indexLookup = regexp.MustCompile(`Index Cond: .*\bc\d\b`)
)

// requireLookups fails unless the plan reads the stage first, and the table only through lookups.
func (f fixture) requireLookups(plan string) {
	f.Helper()
	scans, stage := tableScan.FindAllStringIndex(plan, -1), stageScan.FindStringIndex(plan)
	if scans == nil || stage == nil || stage[0] > scans[0][0] || len(indexLookup.FindAllString(plan, -1)) != len(scans) {
		f.Errorf("the stage does not drive the table's index:\n%s", plan)
	}
}

func TestByIndexLooksUpStagedRows(t *testing.T) {
	byKey := func(t Table, s []string) string { return Equal(Prefixed("t", Pick(t.Names(), t.Key)), Pick(s, t.Key)) }
	byHash := func(t Table, s []string) string {
		own := Prefixed("t", t.Names())
		return t.RowHash(own) + " = " + t.RowHash(s) + " AND " + t.Same(own, s, t.All())
	}
	byReference := func(t Table, s []string) string {
		r := t.Reference(&t.Source.ForeignKeys[0])
		return r.Matches(Prefixed("t", Pick(t.Names(), r.Places)), Pick(s, r.Places))
	}
	shapes := []struct {
		name      string
		keyed     int
		layout    schema.Layout
		reference string
		match     func(t Table, staged []string) string
	}{
		{"key", 1, schema.Layout{}, "", byKey},
		{"composite", 2, schema.Layout{}, "", byKey},
		{"keyless", 0, schema.Layout{}, "", byHash},
		{"reference", 1, schema.Layout{}, "n", byReference},
		{"bucket", 1, schema.Layout{}, "name", byReference},
		{"partitioned", 1, schema.Layout{PartitionBy: "n", PartitionEvery: "10"}, "", byKey},
		{"random", 1, schema.Layout{Distribution: "random"}, "", byKey},
		{"replicated", 1, schema.Layout{Distribution: "replicated"}, "", byKey},
		{"columns", 1, schema.Layout{Distribution: "columns", DistributedBy: []string{"n"}}, "", byKey},
	}
	const fill = "INSERT INTO shop.t SELECT i, 'name ' || i, i FROM generate_series(1, 5000) i"
	statistics := []struct{ name, beforeIndex, afterIndex string }{
		{"absent", "", fill},
		{"of empty table", "ANALYZE shop.t", "ANALYZE shop.t; " + fill},
		{"of one row", "INSERT INTO shop.t VALUES (0, '', 0); ANALYZE shop.t", fill},
		{"from the index", fill, ""},
		{"of few rows", "INSERT INTO shop.t SELECT -i, 'n' || i % 5, i % 5 FROM generate_series(1, 20) i; ANALYZE shop.t", fill},
		{"fresh", fill, "ANALYZE shop.t"},
		{"still empty", "", "ANALYZE shop.t"},
	}
	onTargets(t, func(f fixture) {
		for _, shape := range shapes {
			if shape.layout.Distribution != "" && !f.c.Greenplum {
				continue
			}
			table := newTable("t", shape.keyed, integer("id"), text("name"), integer("n"))
			table.Layout = shape.layout
			if shape.reference != "" {
				table.Source.ForeignKeys = []schema.ForeignKey{{Columns: []string{shape.reference}, OnDelete: schema.Cascade}}
			}
			for _, s := range statistics {
				f.run(shape.name+"/"+s.name, func(f fixture) {
					if f.c.Greenplum && (s.name == "of one row" || s.name == "of few rows" && shape.name == "reference") {
						f.Skip("by these statistics one lookup reads the whole table")
					}
					if f.c.Version >= 180000 && (s.name == "still empty" || s.name == "of one row") && shape.name == "partitioned" {
						f.Skip("PostgreSQL 18 scans an only partition that it takes for tiny, although scans are off")
					}
					f.c.Begin()
					f.c.Create(table)
					f.exec(s.beforeIndex)
					f.ok(f.c.BuildIndexes(f.ctx, table))
					f.exec(s.afterIndex)
					for _, rows := range []int{1, 5000} {
						staged := f.c.Stage(table.Types(), table.Key)
						f.exec(staged.Insert(fmt.Sprintf("SELECT i, 'name ' || i AS name, i AS n FROM generate_series(1, %d) i", rows)))
						match := shape.match(table, Prefixed("s", Numbered(3)))
						f.requireLookups(f.explain(ByIndex, "DELETE FROM shop.t t USING "+staged.Relation()+" s WHERE "+match))
					}
				})
			}
		}
	})
}

func TestByIndexLastsThroughCommits(t *testing.T) {
	onTargets(t, func(f fixture) {
		table := newTable("t", 1, integer("id"))
		f.create(table)
		f.commit()
		f.exec("VACUUM ANALYZE shop.t")
		for i := range int64(4) {
			staged := f.c.Stage(table.Types(), table.Key)
			f.exec(staged.Insert("SELECT generate_series(1, 100)"))
			f.requireLookups(f.explain(ByIndex, "DELETE FROM shop.t t USING "+staged.Relation()+" s WHERE t.id = s.c0"))
			staged.rows = i * maxStageRows
			f.c.TrimStages()
			f.commit()
		}
	})
}

func TestByScanReadsTheTableOnce(t *testing.T) {
	onTargets(t, func(f fixture) {
		f.exec("CREATE TABLE shop.t (id integer)")
		staged := f.c.Stage([]string{"integer"}, []int{0})
		if plan := f.explain(ByScan, "DELETE FROM shop.t t USING "+staged.Relation()+" s WHERE t.id = s.c0"); strings.Contains(plan, "Nested Loop") {
			f.Error(plan)
		}
	})
}
