package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// berlin is a server without a binlog, whose clocks change, and that takes LOAD DATA LOCAL.
var berlin = dbtest.Options{NoBinlog: true, Settings: []string{"local_infile=1"}, TimeZone: "Europe/Berlin"}

// eachMySQLTarget fills each build by LOAD DATA from its like, and by INSERT from the next.
func eachMySQLTarget(t *testing.T, fn func(t *testing.T, l *loads, src, dst *dbtest.Source)) {
	t.Helper()
	t.Parallel()
	builds, err := dbtest.SourceBuilds()
	check(t, err)
	for i, build := range builds {
		for n, options := range []dbtest.Options{berlin, {NoBinlog: true, Settings: []string{"local_infile=0"}}} {
			from := builds[(i+n)%len(builds)]
			t.Run(from.Name+" to "+build.Name+" with "+options.Settings[0], func(t *testing.T) {
				t.Parallel()
				src, dst := dbtest.SharedSource(t, from, quiet), dbtest.SharedSource(t, build, options)
				dst.Exec(t, fmt.Sprintf("GRANT ALL ON %s.* TO %s", dst.Name, dst.User))
				fn(t, newLoads(t, src.URL, dst.URL), src, dst)
			})
		}
	}
}

// everyValue shows the rows of loadEveryType in forms that hide no difference.
const everyValue = `SELECT id, ti, mi, de, fl + 0e0, db, b1 + 0, b9 + 0, yr, ch, HEX(la), HEX(u2), HEX(tx), en + 0, st, HEX(bi), HEX(bl),
	CONCAT(da), CONCAT(dt), UNIX_TIMESTAMP(ts), tm, js, HEX(ge), twice FROM `

func TestLoadSyncsADatabaseToMySQL(t *testing.T) {
	eachMySQLTarget(t, func(t *testing.T, l *loads, src, dst *dbtest.Source) {
		src.Exec(t, loadPadded+"; "+loadEveryType+"; "+loadPeople+`; CREATE TABLE Pets (owner INT, CONSTRAINT sane CHECK (owner > 0), FOREIGN KEY (owner) REFERENCES people (id));
			INSERT INTO Pets VALUES (1); CREATE TABLE old (v INT) ENGINE=MyISAM`)
		for _, flags := range [][]string{nil, nil, {"--if-exists", "drop"}, {"--table", "every", "--mode", "upsert"}} {
			l.load(flags...)
			for _, query := range []string{everyValue + "every", "SELECT count(*), sum(crc32(pad)) FROM padded", "SELECT * FROM Pets"} {
				agree(t, src, query, dst, query)
			}
			const indexes = "SELECT INDEX_NAME, COLUMN_NAME, SUB_PART FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'every'"
			agree(t, src, indexes, dst, indexes)
		}
		holds(t, dst, "SHOW TABLES", "Pets; every; old; padded; people; plumline_loads")
		l.load("--query", "SELECT * FROM every", "--into", "queried")
		agree(t, src, strings.Replace(everyValue, "en + 0", "en", 1)+"every", dst, strings.Replace(everyValue, "en + 0", "en", 1)+"queried")

		l.fails("the target rejects", "--query", "SELECT 1 AS id UNION ALL SELECT 1", "--into", "people", "--key", "id", "--if-exists", "drop")
		holds(t, dst, "SHOW TABLES LIKE '\\_%'", "")
		holds(t, dst, "SELECT count(*) FROM people", "3")

		own := newLoads(t, dst.URL, dst.AdminURL)
		own.fails("its own source", "--before", "DELETE FROM people")
		own.fails("its own source", "--query", "SELECT id FROM people p", "--into", "people", "--mode", "overwrite")
		dst.Exec(t, "CREATE VIEW shifted AS SELECT id + 9 AS id FROM people")
		own.fails("its own source", "--table", "shifted", "--into", "people", "--mode", "append")
		holds(t, dst, "SELECT count(*) FROM people", "3")
	})
}

func TestLoadIntoMySQLTables(t *testing.T) {
	eachMySQLTarget(t, func(t *testing.T, l *loads, src, dst *dbtest.Source) {
		if err := dst.Run("SELECT nothing"); strings.Contains(err.Error(), "Unknown error") {
			t.Skip("this build lacks its messages, which name columns and count rows")
		}
		src.Exec(t, loadPadded+"; "+loadPeople+"; "+loadDirty)
		dst.Exec(t, "CREATE TABLE t (id BIGINT PRIMARY KEY, name VARCHAR(9) CHARACTER SET latin1, age DOUBLE, note VARCHAR(9) DEFAULT 'new')")
		requireModes(t, l, dst)
		dst.Exec(t, `DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL UNIQUE, price DECIMAL(5,2), at DATETIME, code VARCHAR(4), pad TEXT);
			INSERT INTO t (id, n) VALUES (0, 0)`)
		requireLimits(t, l, dst, "plumline_rejects")
		requireIncrements(t, l, src, dst, "", "DATETIME")
	})
}
