package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

// A pgPipeline is a pipeline whose source is PostgreSQL.
type pgPipeline struct {
	*pipeline
	src *dbtest.PostgresSource
}

func newPgPipeline(t *testing.T, src *dbtest.PostgresSource, dst *dbtest.Target, flags ...string) *pgPipeline {
	t.Helper()
	return &pgPipeline{newPipeline(t, &dbtest.Source{Name: "public", URL: src.URL, Password: src.Password}, dst, flags...), src}
}

// eachPgPair runs fn in parallel with a pipeline, not yet started, from each shared PostgreSQL source to each target.
func eachPgPair(t *testing.T, fn func(t *testing.T, p *pgPipeline)) {
	t.Helper()
	t.Parallel()
	dbtest.EachPostgresPair(t, func(t *testing.T, src *dbtest.PostgresSource, dst *dbtest.Target) {
		t.Parallel()
		fn(t, newPgPipeline(t, src, dst))
	})
}

const pgTables = `SELECT format('%I.%I', nspname, relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
	WHERE relkind IN ('r', 'p') AND nspname !~ '^(pg_|plumline|information_schema$|gp_)' AND relname !~ '^_plumline'`

// requireEqual waits for a running daemon, and compares the tables, columns and rows of both ends. Each
// server gives its own binary form of a value, or its text where the target holds text.
func (p *pgPipeline) requireEqual(except ...string) {
	p.t.Helper()
	if !p.down {
		check(p.t, p.Wait(patience))
	}
	names := func(rows [][]string) []string {
		return slices.DeleteFunc(slices.Sorted(slices.Values(slices.Concat(rows...))), func(n string) bool { return slices.Contains(except, n) })
	}
	tables := names(p.src.Query(p.t, pgTables+" AND NOT relispartition"))
	if mirrored := names(p.dst.Query(p.t, pgTables)); !slices.Equal(tables, mirrored) {
		p.t.Fatalf("the source has the tables %q, and the target %q", tables, mirrored)
	}
	for _, table := range tables {
		columns := `SELECT quote_ident(attname), format_type(atttypid, atttypmod), typsend FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
			WHERE attrelid = '` + strings.ReplaceAll(table, "'", "''") + `'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attname`
		var list []string
		for _, c := range p.dst.Query(p.t, columns) {
			value := fmt.Sprintf("%s(%s::%s)", c[2], c[0], c[1])
			if c[1] == "text" || c[1] == "text[]" {
				value = "concat(" + c[0] + ")"
			}
			list = append(list, fmt.Sprintf("CASE WHEN %s::text IS NOT NULL THEN %s END", c[0], value))
		}
		if n := len(p.src.Query(p.t, columns)); n != len(list) {
			p.t.Fatalf("%s has %d columns on the source, and %d on the target", table, n, len(list))
		}
		only := p.src.Value(p.t, "SELECT CASE relkind WHEN 'r' THEN 'ONLY ' ELSE '' END FROM pg_class WHERE oid = '"+strings.ReplaceAll(table, "'", "''")+"'::regclass")
		query := "SELECT " + strings.Join(list, ", ") + " FROM "
		want, got := p.src.Query(p.t, query+only+table), p.dst.Query(p.t, query+table)
		slices.SortFunc(want, slices.Compare)
		slices.SortFunc(got, slices.Compare)
		if len(want) != len(got) {
			p.t.Fatalf("%s has %d rows on the source, and %d on the target", table, len(want), len(got))
		}
		for i := range want {
			for j := range want[i] {
				if want[i][j] != got[i][j] {
					p.t.Fatalf("%s, row %d, %s: the source has %.200q, and the target %.200q", table, i, list[j], want[i][j], got[i][j])
				}
			}
		}
	}
}

// step runs each statement by itself, and then requires equality and that the table was copied so many times more.
func (p *pgPipeline) step(table string, copies int, statements ...string) {
	p.t.Helper()
	before, _ := p.status().Table("public." + table)
	for _, sql := range statements {
		p.src.Exec(p.t, sql)
	}
	p.requireEqual()
	if after := p.table(table); after.Copies-before.Copies != copies {
		p.t.Fatalf("%s was copied %d times, want %d, after %q", table, after.Copies-before.Copies, copies, statements)
	}
}

func (p *pgPipeline) requireState(table, state, reason string) e2e.TableStatus {
	p.t.Helper()
	got := p.table(table)
	if got.State != state || !strings.Contains(got.Reason, reason) {
		p.t.Fatalf("%s is %s (%s), want %s (%s)", table, got.State, got.Reason, state, reason)
	}
	return got
}

// slots returns a column of pg_replication_slots for the source database's.
func (p *pgPipeline) slots(column string) []string {
	p.t.Helper()
	return slices.Concat(p.src.Query(p.t, "SELECT "+column+" FROM pg_replication_slots WHERE database = current_database()")...)
}
