package target

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// BenchmarkMerge replaces 100 random rows of a small and of a large heap table on Greenplum.
func BenchmarkMerge(b *testing.B) {
	build, err := dbtest.FindBuild("greenplum")
	if err != nil {
		b.Skip(err)
	}
	f := newFixture(b, dbtest.PrivateTarget(b, build, dbtest.Options{}))
	for _, size := range []int{200_000, 20_000_000} {
		table := newTable(fmt.Sprint("t", size), 1, integer("id"), integer("n"))
		f.c.Begin()
		f.c.Create(table)
		f.c.Queuef("INSERT INTO %s SELECT i, i FROM generate_series(0, %d) i", table.Quoted(), size)
		f.ok(f.c.BuildIndexes(f.ctx, table))
		f.c.Queue("ANALYZE " + table.Quoted())
		f.commit()
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				rows := make([][]byte, 100)
				for i := range rows {
					rows[i] = f.rowOf(table, fmt.Sprint(rand.N(size/100)*100+i), "0")
				}
				staged := f.c.Stage(table.Types(), table.Key)
				f.ok(f.c.Fill(f.ctx, staged, pieces(rows...)))
				f.c.Use(ByIndex)
				f.c.Queuef("DELETE FROM %s t USING %s s WHERE t.id = s.c0", table.Quoted(), staged.Relation())
				f.ok(f.c.Load(f.ctx, table, 0, pieces(rows...)))
				f.commit()
			}
		})
	}
}
