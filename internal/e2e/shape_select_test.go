package e2e_test

import (
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

const targetTables = `SELECT table_schema || '.' || table_name FROM information_schema.tables
WHERE table_schema !~ '^(pg_|gp_|information_schema|plumline)' AND table_name !~ '^_plumline' ORDER BY 1`

func TestSeveralDatabasesAndTheChoiceOfTables(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		named := strings.NewReplacer("@", src.Name).Replace
		t.Cleanup(func() { src.Exec(t, named("DROP DATABASE IF EXISTS @x; DROP DATABASE IF EXISTS @y")) })
		reader := dst.User + "_reader"
		dst.Exec(t, "CREATE ROLE "+reader)
		p := running(t, src, dst, named(`SET sql_log_bin = 0; GRANT SELECT ON @x.* TO `+src.User+`; GRANT SELECT ON @y.* TO `+src.User+`; SET sql_log_bin = 1;
CREATE DATABASE @x; CREATE TABLE a (id INT PRIMARY KEY, paid TINYINT); CREATE TABLE tmp_a (id INT); CREATE TABLE @x.a (id INT PRIMARY KEY);
INSERT INTO a VALUES (1, 1); INSERT INTO @x.a VALUES (2)`), named(`{databases: ['@?'], exclude: ['*.tmp_*'], grant: [`+reader+`],
tables: [{match: '@x.*', into: 'second.*'}, {match: '*', types: [{type: tinyint, as: boolean}]}]}`))
		p.does(named("CREATE DATABASE @y; CREATE TABLE @y.b (id INT PRIMARY KEY); INSERT INTO @y.b VALUES (3); CREATE TABLE tmp_b (id INT); RENAME TABLE @x.a TO @x.c"))
		p.shows(targetTables, named("@.a; @y.b; second.c"))
		p.shows(named("SET ROLE "+reader), "")
		p.shows(named("SELECT a.paid, b.id, c.id FROM @.a, @y.b, second.c"), "t|3|2")
		dst.Exec(t, "RESET ROLE")
		p.command(0, "verify")
	})
}

func TestNewTablesAndColumnsCanBeIgnored(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		const ignoring = "new_tables: ignore\nnew_columns: ignore\n"
		p := running(t, src, dst, "CREATE TABLE a (id INT PRIMARY KEY, n INT); INSERT INTO a VALUES (1, 1)", ignoring)
		p.does(`CREATE TABLE b (id INT PRIMARY KEY); INSERT INTO b VALUES (1); ALTER TABLE a ADD late INT DEFAULT 7 FIRST, CHANGE n m BIGINT;
INSERT INTO a VALUES (8, 2, 2); RENAME TABLE a TO c`)
		p.stop()
		src.Exec(t, "CREATE TABLE d (id INT PRIMARY KEY); ALTER TABLE c ADD later INT, MODIFY m SMALLINT")
		p.start()
		p.wait()
		p.shows(targetTables, src.Name+".c")
		p.shows("SELECT * FROM c ORDER BY id", "1|1; 2|2")
		p.command(0, "verify")
		p.reconfigure(ignoring + "tables: [{match: " + src.Name + ".b}]")
		p.shows("SELECT * FROM b", "1")
		p.reconfigure("{}")
		p.requireEqual()
	})
}

func TestAFilterFollowsRowsThatTheBinlogShowsInPart(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, `CREATE TABLE a (id INT PRIMARY KEY, status TEXT, n INT); INSERT INTO a VALUES (1, 'void', 1), (2, 'open', 2), (3, 'void', 3)`,
			rule(src, "a", `filter: "status NOT LIKE 'vo%'"`))
		p.does("SET binlog_row_image = MINIMAL; UPDATE a SET n = n * 10")
		p.shows("SELECT * FROM a", "2|open|20")
		p.does("UPDATE a SET status = IF(id = 1, 'paid', 'void')")
		p.shows("SELECT * FROM a", "1|paid|10")
		p.requireCopiesAtMost(1)
	})
}

func TestARowThatAnExpressionFailsOnIsNamed(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, "CREATE TABLE a (id INT PRIMARY KEY, n INT); INSERT INTO a VALUES (1, 5)", rule(src, "a", "computed: [{name: share, sql: '100 / n'}]"))
		src.Exec(t, "INSERT INTO a VALUES (42, 0)")
		p.await("a", "failed", "42", "division by zero")
		src.Exec(t, "UPDATE a SET n = 50 WHERE id = 42")
		p.await("a", "live")
		p.shows("SELECT share FROM a ORDER BY id", "20; 2")
	})
}

func TestAdoptMendsOnlyWhatDiffers(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		dst.Exec(t, "SET ROLE "+dst.User+`; CREATE SCHEMA dw; CREATE TABLE dw.orders (id bigint, total numeric, loaded text);
INSERT INTO dw.orders VALUES (1, 10, 'night'), (2, 0, 'night'), (9, 9, 'night'); CREATE VIEW dw.sums AS SELECT sum(total) FROM dw.orders; RESET ROLE`)
		const address = "SELECT xmin::text || ctid::text FROM dw.orders WHERE id = 1"
		before := dst.Value(t, address)
		p := running(t, src, dst, "CREATE TABLE a (id INT PRIMARY KEY, total INT); INSERT INTO a VALUES (1, 10), (2, 20), (3, 30), (4, -1)",
			rule(src, "a", "adopt: true, into: dw.orders, filter: 'total > 0'"))
		p.does("UPDATE a SET total = 21 WHERE id = 2")
		p.shows("SELECT * FROM dw.orders ORDER BY id", "1|10|night; 2|21|night; 3|30|"+dbtest.Null)
		p.shows("SELECT * FROM dw.sums", "61")
		p.shows(address, before)
	})
}
