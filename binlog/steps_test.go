package binlog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/source"
)

func TestRowsFollowTheirDefinition(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, tableA)
		_ = f.stop()
		src.Exec(t, `INSERT INTO a VALUES (1, 'x'); ALTER TABLE a ADD n INT FIRST; INSERT INTO a VALUES (7, 2, 'y');
			ALTER TABLE a DROP v; CREATE TABLE b AS SELECT id FROM a ORDER BY id; TRUNCATE a; DROP TABLE a; CREATE VIEW w AS SELECT 1`)
		f.run()
		filled := []string{"Create:b +b(1)(2)"}
		if !src.Server.AtLeast("8.0.0") {
			filled = strings.Fields(filled[0])
		}
		f.expect("", slices.Concat([]string{"+a(1,x)", "Alter:a", "+a(7,2,y)", "Alter:a"}, filled, []string{"Truncate:a", "Drop:a"})...)
		f.expect("CREATE TABLE _b_gho LIKE b; INSERT INTO _b_gho VALUES (1); CREATE TABLE _b_new LIKE b; INSERT INTO _b_new VALUES (1)",
			"Create:_b_gho", "Create:_b_new", "Recopy:_b_new +_b_new(1)")
		if src.Server.IsMariaDB() && src.Server.AtLeast("10.8.0") {
			src.Exec(t, "SET binlog_alter_two_phase = 1")
			if src.Run("ALTER TABLE b ADD k INT NOT NULL UNIQUE") == nil {
				t.Fatal("a duplicate key was accepted")
			}
			f.expect("ALTER TABLE b ADD n INT", "Alter:b Alter:_b_gho")
		}
	})
}

func TestStatementSettings(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, "")
		f.expect("SET NAMES latin1, sql_mode = 'ANSI_QUOTES', time_zone = '+02:00', auto_increment_increment = 2, explicit_defaults_for_timestamp = 1")
		f.expect("CREATE TABLE \"\xe9\" (\"t\" TIMESTAMP DEFAULT '2020-01-01 12:00:00', c VARCHAR(3) DEFAULT '\x80')", "Create:é")
		c := f.options.Tables[f.name("é")].Columns
		if !c[0].Nullable || string(c[0].Default.Value) != "2020-01-01 10:00:00" || string(c[1].Default.Value) != "€" {
			t.Errorf("got %+v", c)
		}
	})
}

func TestUnboundedStatements(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, tableA+"CREATE TABLE b (id INT); CREATE TABLE skip (id INT)")
		f.expect("SET binlog_format = STATEMENT; SET @x = 1; BEGIN; INSERT INTO skip VALUES (@x + RAND()); DELETE FROM skip; COMMIT", "Recopy:a Recopy:b")
		f.expect("CREATE TABLE mysql.beat (id INT PRIMARY KEY); INSERT INTO mysql.beat(id) values (1) ON DUPLICATE KEY UPDATE id = 2; DELETE FROM mysql.beat WHERE id = 1")
		f.expect("UPDATE mysql.beat, b SET b.id = 1; DROP TABLE mysql.beat", "Recopy:a Recopy:b")

		folder := src.Value(t, "SELECT IFNULL(@@secure_file_priv, '')")
		if folder == "" {
			folder = src.Server.DataDir
		}
		file := filepath.Join(folder, "load.txt")
		if folder == dbtest.Null || os.WriteFile(file, []byte("1\n"), 0o644) != nil {
			t.Skip("the server reads no files")
		}
		defer os.Remove(file)
		f.expect("LOAD DATA INFILE '"+file+"' INTO TABLE b", "Recopy:a Recopy:b")
	})
}

func TestUnknownDefinitions(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, tableA+"CREATE TABLE gone (id INT)")
		f.expect("SET sql_log_bin = 0; ALTER TABLE a ADD n INT; CREATE TABLE b (id INT); DROP TABLE gone; SET sql_log_bin = 1")
		f.expect("INSERT INTO a VALUES (1, '', 1); INSERT INTO b VALUES (1); DELETE FROM a; DELETE FROM b", "Recopy:a?", "Recopy:b?")
		must(t, f.stream.Observe(t.Context(), f.name("a"), f.name("none")))
		f.expect("INSERT INTO a VALUES (1, '', 1)", "Observe:a Observe:none?", "+a(1,,1)")
		must(t, f.stream.Discover(t.Context(), src.Name))
		f.expect("", "Database: Observe:a Observe:b Observe:gone?")
	})
}

func TestOtherDatabases(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		other := src.Server.NewSource(t)
		other.Exec(t, `CREATE TABLE top (id INT PRIMARY KEY); CREATE TABLE late (id INT PRIMARY KEY);
			CREATE TABLE mid (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES top (id) ON DELETE CASCADE); INSERT INTO top VALUES (1), (2), (3)`)
		child := func(name, parent string) string {
			return fmt.Sprintf("CREATE TABLE %s (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES %s.%s (id) ON DELETE CASCADE)", name, other.Name, parent)
		}
		defer src.Exec(t, "DROP TABLE IF EXISTS c, d, e")
		f := follow(t, src, child("c", "mid"))
		if other.Exec(t, "INSERT INTO mid VALUES (1); DELETE FROM mid"); logsCascades(src) {
			f.expect("")
		} else {
			f.expect("", "Recopy:c") // the account cannot see mid
		}

		_ = f.stop()
		src.Exec(t, fmt.Sprintf("GRANT SELECT ON %s.* TO %s", other.Name, f.options.Server.Account))
		f.run()
		must(t, f.stream.Observe(t.Context(), f.name("c")))
		other.Exec(t, "DELETE FROM top WHERE id = 1")
		observed := "Observe:c Observe:mid Observe:top"
		if other.Name < src.Name {
			observed = "Observe:mid Observe:top Observe:c"
		}
		f.expect("", observed, "-top"+mark(logsCascades(src), "!")+"(1)")
		f.expect(child("d", "late"), "Create:d Observe:late")

		other.Exec(t, "CREATE TABLE model (id INT PRIMARY KEY); CREATE TABLE changed (id INT PRIMARY KEY)")
		_ = f.stop()
		src.Exec(t, fmt.Sprintf("CREATE TABLE a LIKE %s.model; CREATE TABLE b LIKE %[1]s.changed; %s; FLUSH BINARY LOGS", other.Name, child("e", "changed")))
		other.Exec(t, "ALTER TABLE changed ADD n INT")
		f.run()
		f.expect("", "Create:a", "Recopy:b?", "Create:e Recopy:changed?", "Recopy:changed?")
	})
}

// Each observed definition must be the one that the statements before it add up to.
func TestObserveDuringDDL(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		f := follow(t, src, tableA)
		conn, done := src.Conn(t), make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < 25 && err == nil; i++ {
				err = conn.Run(fmt.Sprintf("ALTER TABLE a ADD c%d INT; INSERT INTO a (id) VALUES (%[1]d); DO SLEEP(%d / 1000)", i, i))
			}
			done <- err
		}()
		for len(done) == 0 {
			must(t, f.stream.Observe(t.Context(), f.name("a")))
		}
		must(t, <-done)
		columns := 2
		for _, e := range f.drain() {
			if e.Kind != change.SchemaChange {
				continue
			}
			if e.Schema.Op == change.Alter {
				columns++
			}
			if e.Schema.Table == nil || len(e.Schema.Table.Columns) != columns {
				t.Fatalf("with %d columns came %+v", columns, e.Schema)
			}
		}
	})
}

func TestIdleStream(t *testing.T) {
	eachMode(t, func(t *testing.T, src *dbtest.Source) {
		t.Parallel()
		f := follow(t, src, tableA)
		began := time.Now()
		must(t, f.stream.Observe(t.Context(), f.name("a")))
		if took := time.Since(began); took > heartbeatPeriod*9/10 {
			t.Errorf("Observe took %v", took)
		}
		for !f.stream.Head().Idle && time.Since(began) < 5*heartbeatPeriod {
			time.Sleep(10 * time.Millisecond)
		}
		head := f.stream.Head()
		if got := show(f.drain()); !slices.Equal(got, []string{"Observe:a"}) || !head.Idle || head.Time.Before(began) || head.Order != f.options.From.Order {
			t.Errorf("got %q and %+v", got, head)
		}
		if err := f.stop(); !errors.Is(err, context.Canceled) {
			t.Errorf("Run gave %v", err)
		}
		if err := f.stream.Observe(t.Context(), f.name("a")); !source.Transient(err) {
			t.Errorf("Observe after Run gave %v", err)
		}
	})
}
