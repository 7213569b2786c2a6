package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestSnapshotAndBinlogGiveTheSameValues(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, streamedTo *dbtest.Target) {
		seed := firstSeed(t)
		t.Logf("PLUMLINE_TEST_SEED=%d", seed)
		d := newDice(t, src, seed)
		loadedTo := streamedTo.Server.NewTarget(t)
		streamed, loaded := newPipeline(t, src, streamedTo), newPipeline(t, src, loadedTo)
		streamed.start()
		streamed.requireEqual()

		var types []columnType
		for _, newType := range d.typeMakers() {
			for range 6 {
				types = append(types, newType())
			}
		}
		for _, charset := range d.charsets {
			types = append(types, d.text(pick(d, "CHAR", "VARCHAR"), 40, charset))
		}
		src.Exec(t, lenient)
		var tables []string
		for group := range slices.Chunk(types, 12) {
			tables = append(tables, fmt.Sprint("t", len(tables)))
			createRandomTable(t, d, src, tables[len(tables)-1], group)
		}
		streamed.requireEqual()
		loaded.start()
		loaded.requireEqual()

		// This is stricter than equality with the source, for which JSON's 1.0 is the same as 1.
		for _, table := range tables {
			query := fmt.Sprintf("SELECT * FROM %s.%s ORDER BY id", src.Name, table)
			fromBinlog, fromSnapshot := streamedTo.Query(t, query), loadedTo.Query(t, query)
			for i := range fromBinlog {
				if !slices.Equal(fromBinlog[i], fromSnapshot[i]) {
					t.Fatalf("%s:\nfrom the binlog   %q\nfrom the snapshot %q", table, fromBinlog[i], fromSnapshot[i])
				}
			}
		}

		// Without a key, a delete finds its row only if the binlog's values equal those that were loaded.
		for _, table := range tables {
			src.Exec(t, fmt.Sprintf("DELETE FROM %[1]s_keyless WHERE id %% 2 = 0; UPDATE %[1]s_keyless SET id = -id; UPDATE %[1]s SET id = -id", table))
		}
		streamed.requireEqual()
		loaded.requireEqual()
		streamed.requireCopiesAtMost(0)
		loaded.requireCopiesAtMost(1)
	})
}

// createRandomTable makes and fills a table with the types, and a twin of it without a key.
func createRandomTable(t *testing.T, d *dice, src *dbtest.Source, name string, types []columnType) {
	t.Helper()
	var columns string
	for i, typ := range types {
		columns += fmt.Sprintf(", c%d %s NULL", i, typ.sql)
	}
	src.Exec(t, fmt.Sprintf("CREATE TABLE %[1]s (id INT PRIMARY KEY%[2]s); CREATE TABLE %[1]s_keyless (id INT%[2]s)", name, columns))
	var rows []string
	for id := range 60 {
		row := []string{fmt.Sprint(id + 1)}
		for _, typ := range types {
			row = append(row, d.orNull(typ))
		}
		rows = append(rows, "("+strings.Join(row, ", ")+")")
	}
	src.Exec(t, fmt.Sprintf("INSERT INTO %[1]s VALUES %[2]s; INSERT INTO %[1]s_keyless SELECT * FROM %[1]s", name, strings.Join(rows, ", ")))
}
