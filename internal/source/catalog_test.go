package source_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

func tableOf(t *testing.T, conn *source.Conn, src *dbtest.Source, name string) *schema.Table {
	t.Helper()
	tables, err := conn.Tables(t.Context(), src.Name, name)
	must(t, err)
	if len(tables) != 1 {
		t.Fatalf("got %d tables named %s", len(tables), name)
	}
	return tables[0]
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func isMySQL(src *dbtest.Source, version string) bool {
	return !src.Server.IsMariaDB() && src.Server.AtLeast(version)
}

func TestTableNames(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		src.Exec(t, "CREATE TABLE a (x INT); CREATE TABLE A (y INT, z INT) ENGINE MyISAM COLLATE utf8_bin; CREATE VIEW v AS SELECT 1;"+
			"CREATE TABLE `it's ``é``\\` (x INT); INSERT INTO A VALUES (1, 1), (2, 2); ANALYZE TABLE A")
		conn := connect(t, src.URL)
		list := func(names ...string) (found []string) {
			tables, err := conn.Tables(t.Context(), src.Name, names...)
			must(t, err)
			for _, table := range tables {
				found = append(found, fmt.Sprint(table.Name.Table, " ", table.Engine, " ", len(table.Columns), table.Unsupported))
			}
			return found
		}
		wantEqual(t, "all", list(), []string{"A myisam 2", "a innodb 1", "it's `é`\\ innodb 1"})
		wantEqual(t, "some", list("A", "v", "absent", "it's `é`\\"), []string{"A myisam 2", "it's `é`\\ innodb 1"})
		wantEqual(t, "none", list("absent"), nil)
		wantEqual(t, "collation", tableOf(t, conn, src, "A").Collation, "utf8mb3_bin")

		databases, err := conn.Databases(t.Context())
		must(t, err)
		wantEqual(t, "databases", databases, map[string]string{src.Name: src.Value(t, "SELECT @@collation_database")})
		sizes, err := conn.Sizes(t.Context(), src.Name)
		must(t, err)
		if size := sizes[schema.Name{Database: src.Name, Table: "A"}]; len(sizes) != 3 || size.Rows != 2 || size.Bytes == 0 {
			t.Errorf("got %v", sizes)
		}
	})
}

func TestColumns(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		type test struct {
			sql  string
			want schema.Column
		}
		tests := []test{
			{"BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY", schema.Column{Kind: schema.BigInt, Unsigned: true, AutoIncrement: true}},
			{"BOOL NULL", schema.Column{Kind: schema.TinyInt, Nullable: true}},
			{"YEAR NOT NULL", schema.Column{Kind: schema.Year}},
			{"DECIMAL(65,30) NOT NULL", schema.Column{Kind: schema.Decimal, Length: 65, Scale: 30}},
			{"FLOAT NOT NULL", schema.Column{Kind: schema.Float}},
			{"DOUBLE(7,3) NOT NULL", schema.Column{Kind: schema.Double, Length: 7, Scale: 3}},
			{"BIT(9) NOT NULL", schema.Column{Kind: schema.Bit, Length: 9}},
			{"CHAR(3) COLLATE utf8_bin NOT NULL", schema.Column{Kind: schema.Char, Length: 3, Charset: "utf8mb3", Collation: "utf8mb3_bin"}},
			{"TINYTEXT COLLATE utf16_bin NOT NULL", schema.Column{Kind: schema.Text, Length: 255, Charset: "utf16", Collation: "utf16_bin"}},
			{"CHAR(4) CHARSET binary NOT NULL", schema.Column{Kind: schema.Binary, Length: 4}},
			{"LONGBLOB NOT NULL", schema.Column{Kind: schema.Blob, Length: 1<<32 - 1}},
			{"TIME(3) NOT NULL", schema.Column{Kind: schema.Time, Scale: 3}},
			{"GEOMETRYCOLLECTION NOT NULL", schema.Column{Kind: schema.Geometry}},
			{`ENUM('', 'it''s', 'a\\b', 'x,y)', 'l\nf\r', 'é unsigned', '\t"') COLLATE utf8mb4_bin NOT NULL`, schema.Column{
				Kind: schema.Enum, Charset: "utf8mb4", Collation: "utf8mb4_bin",
				Labels: []string{"", "it's", `a\b`, "x,y)", "l\nf\r", "é unsigned", "\t\""},
			}},
			{"SET('a', 'é?') COLLATE latin1_bin NOT NULL", schema.Column{
				Kind: schema.Set, Charset: "latin1", Collation: "latin1_bin", Labels: []string{"a", "é?"}, LossyLabels: true,
			}},
			{"ENUM('a', 'b') CHARSET binary NOT NULL", schema.Column{Kind: schema.Enum, Charset: "binary", Collation: "binary", Labels: []string{"a", "b"}}},
			{"INT AS (7) VIRTUAL", schema.Column{Kind: schema.Int, Nullable: true, Generated: "7"}},
		}
		if src.Server.AtLeast("8.0.23") {
			tests = append(tests, test{`ENUM('n\0l') COLLATE ascii_bin NOT NULL`, schema.Column{
				Kind: schema.Enum, Charset: "ascii", Collation: "ascii_bin", Labels: []string{"n\x00l"},
			}})
			tests = append(tests, test{"INT INVISIBLE", schema.Column{Kind: schema.Int, Nullable: true}})
		}
		if src.Server.IsMariaDB() {
			tests = append(tests, test{"UUID NOT NULL", schema.Column{Kind: schema.UUID}}, test{"INET6 NOT NULL", schema.Column{Kind: schema.Inet6}})
		} else {
			tests = append(tests, test{"JSON NOT NULL", schema.Column{Kind: schema.JSON}})
		}
		if isMySQL(src, "9.0") {
			tests = append(tests, test{"VECTOR(3) NOT NULL", schema.Column{Kind: schema.Vector, Length: 3}})
		}
		var columns []string
		for i, test := range tests {
			columns = append(columns, fmt.Sprintf("c%d %s", i, test.sql))
		}
		src.Exec(t, "CREATE TABLE a ("+strings.Join(columns, ", ")+")")
		table := tableOf(t, connect(t, src.URL), src, "a")
		wantEqual(t, "unsupported", table.Unsupported, "")
		for i, test := range tests {
			test.want.Name = fmt.Sprint("c", i)
			wantEqual(t, test.sql, table.Columns[i], test.want)
		}
	})
}

// A default may be Unknown only where the catalog is lossy, and a Constant must be what a row gets.
func TestDefaults(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		exact := []string{
			"INT DEFAULT -5", "INT(4) ZEROFILL DEFAULT 5", "DECIMAL(6,2) DEFAULT 1.5", "DOUBLE DEFAULT 0.1234567890123456", "DOUBLE DEFAULT 1e300",
			"FLOAT DEFAULT 0", "BIT(10) DEFAULT b'1000000001'", "YEAR DEFAULT 2001", "VARCHAR(9) DEFAULT ''", "VARCHAR(9) DEFAULT 'NULL'",
			`VARCHAR(20) DEFAULT 'it''s\\ \n é '`, "CHAR(5) DEFAULT 'a '", "CHAR(3) CHARSET latin1 DEFAULT 'é?'", "VARCHAR(3) CHARSET utf16 DEFAULT 'é'",
			"VARCHAR(30) DEFAULT 'CURRENT_TIMESTAMP'", "ENUM('a','b') DEFAULT 'b'", "SET('a','b') DEFAULT 'b,a'", "VARBINARY(3) DEFAULT ''",
			"DATE DEFAULT '0000-00-00'", "DATETIME(3) DEFAULT '2024-01-02 03:04:05.6'", "TIME DEFAULT '-100:00:00'", `VARCHAR(5) DEFAULT 'a\0b'`,
		}
		lossy := []string{
			"FLOAT DEFAULT 1.2345678", "VARCHAR(5) DEFAULT 'a😀'", "ENUM('a','😀') DEFAULT '😀'", "BINARY(3) DEFAULT 'a'", "VARBINARY(3) DEFAULT 0x00ff",
			"TIMESTAMP NULL DEFAULT '2024-01-02 03:04:05'", "VARCHAR(5) CHARSET cp932 DEFAULT 0x8790",
		}
		expressions := []string{"TIMESTAMP NULL DEFAULT CURRENT_TIMESTAMP", "DATETIME(6) DEFAULT NOW(6)"}
		if src.Server.AtLeast("8.0.13") {
			expressions = append(expressions, "INT DEFAULT (RAND())", "VARCHAR(40) DEFAULT (UUID())")
		}
		implicit := []string{"INT", "INT NOT NULL", "VARCHAR(5) DEFAULT NULL", "TEXT"}
		all := slices.Concat(exact, lossy, expressions, implicit)
		var columns []string
		for i, sql := range all {
			columns = append(columns, fmt.Sprintf("c%d %s", i, sql))
		}
		src.Exec(t, "SET sql_mode = '', time_zone = '+05:00'; CREATE TABLE a ("+strings.Join(columns, ", ")+"); INSERT INTO a () VALUES ()")
		conn := connect(t, src.URL)
		for i, column := range tableOf(t, conn, src, "a").Columns {
			got, sql := column.Default, all[i]
			if column.Kind == schema.Bit {
				column.Name += " + 0"
			}
			want := schema.Default{Kind: schema.Constant, Value: []byte(valueOf(t, conn, "SELECT "+column.Name+" FROM "+src.Name+".a"))}
			switch {
			case slices.Contains(implicit, sql):
				want = schema.Default{}
			case slices.Contains(expressions, sql), slices.Contains(lossy, sql) && got.Kind == schema.Unknown:
				want = schema.Default{Kind: schema.Unknown}
			}
			wantEqual(t, sql, fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
		}
	})
}

func TestIndexes(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		src.Exec(t, `CREATE TABLE a (n INT, x INT NOT NULL, y INT NOT NULL, s VARCHAR(9) NOT NULL,
			KEY plain (y, x), UNIQUE a_null (n), UNIQUE b_prefix (s(3)), UNIQUE z_first (y, x), UNIQUE c_second (x))`)
		conn := connect(t, src.URL)
		wantEqual(t, "order", tableOf(t, conn, src, "a").Indexes, []schema.Index{
			{Name: "z_first", Columns: []string{"y", "x"}, Unique: true},
			{Name: "c_second", Columns: []string{"x"}, Unique: true},
			{Name: "b_prefix", Columns: []string{"s"}, Unique: true, Prefix: true},
			{Name: "a_null", Columns: []string{"n"}, Unique: true},
			{Name: "plain", Columns: []string{"y", "x"}},
		})
		if src.Server.IsMariaDB() {
			src.Exec(t, "CREATE TABLE h (b BLOB, UNIQUE u (b)); CREATE TABLE m (x INT PRIMARY KEY) ENGINE MEMORY")
			wantEqual(t, "hashed", tableOf(t, conn, src, "h").Indexes, []schema.Index{{Name: "u", Columns: []string{"b"}, Unique: true, Hashed: true}})
			wantEqual(t, "in memory", tableOf(t, conn, src, "m").HiddenColumns(), 0)
		}
		if isMySQL(src, "8.0.30") {
			src.Exec(t, `SET sql_generate_invisible_primary_key = ON; CREATE TABLE f (x INT, KEY e ((x + 1), x, (x * 2)));
				SET GLOBAL show_gipk_in_create_table_and_information_schema = OFF`)
			defer src.Exec(t, "SET GLOBAL show_gipk_in_create_table_and_information_schema = ON")
			table := tableOf(t, connect(t, src.URL), src, "f")
			wantEqual(t, "generated key", table.Key(), []int{0})
			wantEqual(t, "columns", len(table.Columns), 2)
			wantEqual(t, "functional", table.Indexes[1], schema.Index{Name: "e", Columns: []string{"x"}, Expressions: 2})
		}
	})
}

func TestForeignKeys(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		hidden := src.Server.NewSource(t)
		hidden.Exec(t, "CREATE TABLE far (id INT PRIMARY KEY)")
		src.Exec(t, strings.ReplaceAll(`CREATE TABLE "p.) x" (a INT, "b,"" c" INT, PRIMARY KEY (a, "b,"" c"));
			CREATE TABLE c (id INT PRIMARY KEY, x INT COMMENT 'it''s "\\', y INT, z INT, v VARBINARY(4) DEFAULT 0xf0275c60,
				CONSTRAINT "k1
 ON DELETE CASCADE" FOREIGN KEY (y, x) REFERENCES "p.) x" (a, "b,"" c") ON UPDATE CASCADE,
				CONSTRAINT k2 FOREIGN KEY (z) REFERENCES `+hidden.Name+`.far (id) ON DELETE SET NULL ON UPDATE NO ACTION,
				CONSTRAINT k3 FOREIGN KEY (x) REFERENCES c (id) ON DELETE CASCADE ON UPDATE SET NULL)`, `"`, "`"))
		defer src.Exec(t, "DROP TABLE c")
		want := []schema.ForeignKey{
			{Name: "k1\n ON DELETE CASCADE", Columns: []string{"y", "x"}, Parent: schema.Name{Database: src.Name, Table: "p.) x"}, ParentColumns: []string{"a", "b,` c"}, OnUpdate: schema.Cascade},
			{Name: "k2", Columns: []string{"z"}, Parent: schema.Name{Database: hidden.Name, Table: "far"}, ParentColumns: []string{"id"}, OnDelete: schema.SetNull},
			{Name: "k3", Columns: []string{"x"}, Parent: schema.Name{Database: src.Name, Table: "c"}, ParentColumns: []string{"id"}, OnDelete: schema.Cascade, OnUpdate: schema.SetNull},
		}
		_, wholeDatabase := account(t, src, "d", "SELECT ON "+src.Name+".*")
		_, oneTable := account(t, src, "t", "SELECT ON "+src.Name+".c")
		for _, url := range []string{src.URL, wholeDatabase, oneTable} {
			wantEqual(t, "keys", tableOf(t, connect(t, url), src, "c").ForeignKeys, want)
		}

		// Without its unique indexes in doubt, a dictionary answers by itself.
		src.Exec(t, "CREATE TABLE d (z INT, CONSTRAINT k4 FOREIGN KEY (z) REFERENCES "+hidden.Name+".far (id) ON DELETE SET NULL)")
		defer src.Exec(t, "DROP TABLE d")
		want[1].Name = "k4"
		wantEqual(t, "one key", tableOf(t, connect(t, wholeDatabase), src, "d").ForeignKeys, want[1:2])
	})
}

func TestPartitions(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		src.Exec(t, `CREATE TABLE r (x INT, y INT) PARTITION BY RANGE (x) SUBPARTITION BY HASH (y) SUBPARTITIONS 2
				(PARTITION z VALUES LESS THAN (-5), PARTITION a VALUES LESS THAN MAXVALUE);
			CREATE TABLE h (x INT) PARTITION BY HASH (x) PARTITIONS 3`)
		conn := connect(t, src.URL)
		ranged, hashed := *tableOf(t, conn, src, "r").Partitioning, *tableOf(t, conn, src, "h").Partitioning
		ranged.Expression, hashed.Expression = strings.Trim(ranged.Expression, "`"), strings.Trim(hashed.Expression, "`")
		wantEqual(t, "range", ranged, schema.Partitioning{
			Method: "RANGE", Expression: "x", Partitions: []schema.Partition{{Name: "z", LessThan: "-5"}, {Name: "a", LessThan: "MAXVALUE"}},
		})
		wantEqual(t, "hash", hashed, schema.Partitioning{Method: "HASH", Expression: "x"})
	})
}

func TestUnsupportedTables(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		src.Exec(t, "CREATE TABLE a (id INT PRIMARY KEY, secret INT); CREATE TABLE m (x INT) ENGINE MERGE")
		check := func(url, table, want string) {
			t.Helper()
			if got := tableOf(t, connect(t, url), src, table).Unsupported; !strings.Contains(got, want) {
				t.Errorf("%s: %q lacks %q", table, got, want)
			}
		}
		for i, grant := range []string{"SELECT (id)", "SELECT (id), INSERT"} {
			_, url := account(t, src, fmt.Sprint(i), grant+" ON "+src.Name+".a")
			check(url, "a", "GRANT SELECT ON `"+src.Name+"`.`a`")
		}
		check(src.URL, "m", "convert it to InnoDB")
		if src.Server.IsMariaDB() {
			src.Exec(t, "CREATE TABLE v (x INT) WITH SYSTEM VERSIONING")
			check(src.URL, "v", "system-versioned")
		}
	})
}

func TestTrueLabel(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		src.Exec(t, `CREATE TABLE a (e ENUM('a😀', 'why?', 'b😁'), s SET('', '😀x', 'k', '😁y')) COLLATE utf8mb4_bin;
			INSERT INTO a VALUES (1, 15), (2, 0)`)
		conn := connect(t, src.URL)
		table := tableOf(t, conn, src, "a")
		label := func(column, index int) string {
			text, known, err := conn.TrueLabel(t.Context(), table, column, index)
			must(t, err)
			if !known {
				return "unknown"
			}
			return text
		}
		wantEqual(t, "held by rows", []string{label(0, 0), label(0, 1), label(1, 1), label(1, 3)}, []string{"a😀", "why?", "😀x", "😁y"})
		if got := label(0, 2); got != "b😁" && (got != "unknown" || src.Server.IsMariaDB()) {
			t.Errorf("a label that no row holds is %q", got)
		}
		src.Exec(t, "ALTER TABLE a MODIFY e ENUM('why?', 'a😀')")
		wantEqual(t, "moved", label(0, 0), "unknown")
		src.Exec(t, "DROP TABLE a")
		wantEqual(t, "dropped", label(0, 0), "unknown")
	})
}
