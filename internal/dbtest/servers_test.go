package dbtest_test

import (
	"reflect"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func TestSourceRunsScripts(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		src.Exec(t, "CREATE TABLE a (id INT, s TEXT); INSERT INTO a VALUES (1, '列'), (2, NULL), (3, '');\n-- the end\n")
		want := [][]string{{"1", "列"}, {"2", dbtest.Null}, {"3", ""}}
		if got := src.Query(t, "SELECT * FROM a ORDER BY id"); !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if src.Run("DO 1; SELECT * FROM missing") == nil {
			t.Error("an error in a later statement went unnoticed")
		}
		if got := src.Value(t, "SELECT CONCAT(@@log_bin + 0, @@binlog_format)"); got != "1ROW" {
			t.Errorf("binlog settings are %s", got)
		}
	})
}

func TestTargetAccountIsMinimal(t *testing.T) {
	dbtest.EachTarget(t, func(t *testing.T, dst *dbtest.Target) {
		c, err := dbtest.ConnectPostgres(dst.URL)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		if err := c.Run("CREATE SCHEMA s; CREATE TABLE s.a (id int, s text); INSERT INTO s.a VALUES (1, NULL), (2, '')"); err != nil {
			t.Fatal(err)
		}
		if c.Run("CREATE ROLE intruder") == nil {
			t.Error("the account may create roles")
		}
		want := [][]string{{"1", dbtest.Null}, {"2", ""}}
		if got := dst.Query(t, "SELECT * FROM s.a ORDER BY id"); !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
