package dbtest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// Each sample is a source value, the target value that equals it, and the nearest that does not.
var samples = []struct{ sourceType, value, targetType, equal, unequal, only string }{
	{"TINYINT(1)", "-128", "smallint", "-128", "128", ""},
	{"INT(8) ZEROFILL", "4294967", "bigint", "4294967", "NULL", ""},
	{"BIGINT UNSIGNED", "18446744073709551615", "numeric(20)", "18446744073709551615", "18446744073709551614", ""},
	{"YEAR", "0", "smallint", "0", "2000", ""},
	{"DECIMAL(65,30)", "CONCAT('-', REPEAT('8', 35), '.', REPEAT('3', 30))", "numeric(65,30)",
		"('-' || repeat('8', 35) || '.' || repeat('3', 30))::numeric", "('-' || repeat('8', 35) || '.' || repeat('3', 29))::numeric", ""},
	{"DECIMAL(3,3)", "-0.001", "numeric(3,3)", "-0.001", "0.001", ""},
	{"FLOAT", "16777215", "real", "16777215", "16777214", ""},
	{"FLOAT(7,2)", "1.1", "real", "1.1", "1.1000001", ""},
	{"DOUBLE", "-1.2345678901234568e-300", "float8", "'-1.2345678901234568e-300'", "'-1.234567890123457e-300'", ""},
	{"DOUBLE", "0", "float8", "0", "'-0'", ""},
	{"BIT(1)", "1", "boolean", "true", "false", ""},
	{"BIT(64)", "0x8000000000000003", "bit(64)", "x'8000000000000003'", "x'0300000000000080'", ""},
	{"CHAR(5)", "'a  '", "varchar(5)", "'a'", "'a '", ""},
	{"VARCHAR(5)", "''", "varchar(5)", "''", "NULL", ""},
	{"TEXT", "NULL", "text", "NULL", "'NULL'", ""},
	{"TEXT", `'a\0b'`, "text", "'a\uFFFDb'", "'ab'", ""},
	{"TEXT CHARACTER SET latin1", "_latin1 x'8081'", "text", "'\u20ac\u0081'", "'\u0080\u0081'", ""},
	{"ENUM('a', 'b')", "'z'", "text", "''", "NULL", ""},
	{"SET('a', 'b')", "'b,a'", "text", "'a,b'", "'b,a'", ""},
	{"BINARY(3)", "x'AB'", "bytea", `'\xab0000'`, `'\xab'`, ""},
	{"DATE", "'2020-02-29'", "date", "'2020-02-29'", "'2020-03-01'", ""},
	{"DATE", "'2021-02-31'", "date", "NULL", "'2021-03-03'", ""},
	{"DATE", "'1987-00-09'", "date", "NULL", "'-infinity'", ""},
	{"DATETIME(6)", "'0000-00-00'", "timestamp", "NULL", "'-infinity'", ""},
	{"DATETIME(3)", "'2023-03-26 02:30:00'", "timestamp", "'2023-03-26 02:30:00'", "'2023-03-26 02:30:00.000001'", ""},
	{"TIMESTAMP(1) NULL", "'2023-10-29 02:30:00.5'", "timestamptz", "'2023-10-29 00:30:00.5Z'", "'2023-10-29 02:30:00.5Z'", ""},
	{"TIME(6)", "'-00:00:00.000001'", "interval", "'-00:00:00.000001'", "'00:00:00.000001'", ""},
	{"TIME", "'-838:59:59'", "interval", "'-838:59:59'", "'-838:59:58'", ""},
	{"JSON", `'{"bb": 1e3, "a": [9007199254740993]}'`, "jsonb", `'{"a": [9007199254740993], "bb": 1000}'`, `'{"a": [9007199254740992], "bb": 1000}'`, ""},
	{"JSON", `'["\\u0000", "\\\\u0000"]'`, "jsonb", "'[\"\uFFFD\", \"\\\\u0000\"]'", "'[\"\uFFFD\", \"\uFFFD\"]'", ""},
	{"JSON", "'null'", "jsonb", "'null'", "NULL", ""},
	{"JSON", "'7.25'", "jsonb", "'7.25'", `'"7.25"'`, ""},
	{"POINT", "POINT(1, 1)", "bytea", `'\x0101000000000000000000f03f000000000000f03f'`, `'\x000000000101000000000000000000f03f000000000000f03f'`, ""},
	{"GEOMETRY", "ST_GeomFromText('POINT(1 1)', 4326)", "bytea",
		`'\x0101000020e6100000000000000000f03f000000000000f03f'`, `'\x0101000000000000000000f03f000000000000f03f'`, ""},
	{"UUID", "'11223344-5566-1788-99aa-bbccddee0000'", "uuid", "'11223344-5566-1788-99aa-bbccddee0000'", "'11223344-5566-1788-99aa-bbccddee0001'", "mariadb"},
	{"INET6", "'::ffff:192.0.2.1'", "inet", "'::ffff:192.0.2.1'", "'192.0.2.1'", "mariadb"},
	{"INET4", "'192.0.2.0'", "inet", "'192.0.2.0'", "'192.0.2.1'", "mariadb"},
	{"VECTOR(2)", "STRING_TO_VECTOR('[1.2345678, -2]')", "real[]", "'{1.2345678, -2}'", "'{1.23457, -2}'", "mysql9"},
}

func TestCompareJudgesEachType(t *testing.T) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		var sourceColumns, values, targetColumns, equal, unequal []string
		for _, s := range samples {
			if strings.HasPrefix(src.Server.Name, s.only) {
				name := fmt.Sprintf("c%d ", len(values))
				sourceColumns, values = append(sourceColumns, name+s.sourceType), append(values, s.value)
				targetColumns, equal, unequal = append(targetColumns, name+s.targetType), append(equal, s.equal), append(unequal, s.unequal)
			}
		}
		list := func(items []string) string { return strings.Join(items, ", ") }
		src.Exec(t, "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+02:00';"+
			"CREATE TABLE Mixed (Id INT PRIMARY KEY, "+list(sourceColumns)+"); INSERT INTO Mixed VALUES (1, "+list(values)+"); INSERT INTO Mixed (Id) VALUES (2)")
		dst.Exec(t, "CREATE SCHEMA "+src.Name+"; SET search_path = "+src.Name+";"+
			"CREATE TABLE mixed ("+list(targetColumns)+", id int PRIMARY KEY); INSERT INTO mixed VALUES ("+list(equal)+", 1); INSERT INTO mixed (id) VALUES (2)")
		dbtest.RequireEqual(t, src, dst)

		dst.Exec(t, "DELETE FROM mixed WHERE id = 1; INSERT INTO mixed VALUES ("+list(unequal)+", 1)")
		report := fmt.Sprint(dbtest.Compare(src, dst))
		for i, column := range sourceColumns {
			if !strings.Contains(report, fmt.Sprintf(" c%d: source ", i)) {
				t.Errorf("%s: %s passed for %s in\n%s", column, unequal[i], values[i], report)
			}
		}
	})
}

func TestCompareFindsEachKindOfDifference(t *testing.T) {
	const mirror = `
		CREATE TABLE keyed (id int PRIMARY KEY, v varchar(5)); INSERT INTO keyed VALUES (1, 'a'), (2, 'b');
		CREATE TABLE bag (v int); INSERT INTO bag VALUES (1), (1), (1), (NULL);
		CREATE TABLE days (d date PRIMARY KEY, xmin_0a1b2c int); INSERT INTO days VALUES ('-infinity', 1);
		CREATE TABLE plumline.names AS SELECT current_schema()::text AS source_database, 'days'::text AS source_table, 'xmin'::text AS source_column,
			current_schema()::text AS target_schema, 'days'::text AS target_table, 'xmin_0a1b2c'::text AS target_column;
		CREATE VIEW plumline.columns AS SELECT * FROM plumline.names;`
	damages := []struct{ sql, report string }{
		{"DELETE FROM keyed WHERE id = 2", `("2") is missing on the target`},
		{"INSERT INTO keyed VALUES (3, 'c')", `("3") is only on the target`},
		{"UPDATE keyed SET v = translate(v, 'ab', 'ba')", `("1") v: source "a", target "b"`},
		{"INSERT INTO bag VALUES (1), (1)", `("1") occurs 3 times on the source, 5 on the target`},
		{"DELETE FROM bag WHERE v IS NULL", "(NULL) is missing on the target"},
		{"DROP TABLE bag", "bag: missing on the target"},
		{"CREATE TABLE stray (v int)", "stray: only on the target"},
		{"ALTER TABLE keyed DROP v", "column v is missing on the target"},
		{"ALTER TABLE keyed ADD w int", "column w is only on the target"},
		{"ALTER TABLE keyed ALTER v TYPE text", "column v is text on the target, want character varying(5)"},
		{"ALTER TABLE keyed DROP CONSTRAINT keyed_pkey", "keyed: the target's key is []"},
		{"ALTER TABLE days DROP CONSTRAINT days_pkey", "days: the target's key is []"},
		{"ALTER TABLE days RENAME xmin_0a1b2c TO x; UPDATE plumline.names SET target_column = 'x'", "xmin is named x on the target"},
	}
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, `SET sql_mode = '';
			CREATE TABLE keyed (id INT PRIMARY KEY, v VARCHAR(5)); INSERT INTO keyed VALUES (1, 'a'), (2, 'b');
			CREATE TABLE bag (v INT); INSERT INTO bag VALUES (1), (1), (1), (NULL);
			CREATE TABLE days (d DATE NOT NULL UNIQUE, xmin INT UNIQUE); INSERT INTO days VALUES ('0000-00-00', 1);
			CREATE VIEW no_table AS SELECT 1`)
		reset := fmt.Sprintf("DROP SCHEMA IF EXISTS plumline, %[1]s CASCADE; CREATE SCHEMA plumline; CREATE SCHEMA %[1]s; SET search_path = %[1]s;", src.Name) + mirror
		dst.Exec(t, reset)
		dbtest.RequireEqual(t, src, dst)
		for _, d := range damages {
			dst.Exec(t, reset+d.sql)
			if report := fmt.Sprint(dbtest.Compare(src, dst)); !strings.Contains(report, d.report) {
				t.Errorf("after %s, want %s in\n%s", d.sql, d.report, report)
			}
		}
		dst.Exec(t, reset+"DROP TABLE bag, days")
		dbtest.RequireEqual(t, src, dst, "keyed")
	})
}
