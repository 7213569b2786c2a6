package main

import (
	"fmt"
	"strconv"
	"strings"
)

// turnover adds an order with an item, and removes an old one, item first.
const turnover = `CREATE TABLE orders (id CHAR(32) PRIMARY KEY, total INT);
CREATE TABLE items (id INT PRIMARY KEY, order_id CHAR(32), FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
INSERT INTO orders SELECT MD5(i), i FROM numbers; INSERT INTO items SELECT i, MD5(i) FROM numbers;
CREATE PROCEDURE step(i INT) BEGIN
  INSERT INTO orders VALUES (MD5(i + @n), i); INSERT INTO items VALUES (i + @n, MD5(i + @n));
  DELETE FROM items WHERE id = i; DELETE FROM orders WHERE id = MD5(i);
END`

const (
	plainRows = "CREATE TABLE t (id INT PRIMARY KEY, v INT, s VARCHAR(40)); INSERT INTO t SELECT i, 0, MD5(i) FROM numbers"
	updateAll = "UPDATE t SET v = v + 1"
)

// rowsOf makes the table t, whose column v counts changes, with further columns and their values.
func rowsOf(columns, values string) string {
	return fmt.Sprintf("CREATE TABLE t (v INT, %s); INSERT INTO t SELECT 0, %s FROM numbers", columns, values)
}

// hundred repeats a list item, with # for its number.
func hundred(item string) string {
	items := make([]string, 100)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", strconv.Itoa(i))
	}
	return strings.Join(items, ", ")
}

var workloads = []workload{
	{name: "small tables", n: 2000, changes: 1, inspect: inspectStart,
		before: "each:CREATE TABLE t# (id INT PRIMARY KEY, v INT, s VARCHAR(40)); INSERT INTO t# VALUES (1, 0, 'one')", work: "each:UPDATE t# SET v = 1"},
	{name: "300 columns", n: 50_000, changes: 1, work: updateAll,
		before: rowsOf("id INT PRIMARY KEY, "+hundred("a# INT, b# VARCHAR(12), c# DECIMAL(9,2)"), "i, "+hundred("i + #, HEX(i * #), i / 7 + #"))},
	{name: "blobs of 1 MB", n: 300, changes: 1, work: updateAll,
		before: rowsOf("id INT PRIMARY KEY, b LONGBLOB", "i, CONCAT_WS('', "+hundred("REPEAT(RANDOM_BYTES(1000), 10)")+")")},
	{name: "JSON of 40 kB", n: 4000, changes: 1, work: updateAll,
		before: rowsOf("id INT PRIMARY KEY, j JSON", "i, JSON_OBJECT("+hundred("'k#', JSON_OBJECT('n', i + #, 'x', i / 8, 'tags', JSON_ARRAY(MD5(i + #), true, NULL), 's', REPEAT(SHA1(i * #), 8))")+")")},
	{name: "GBK and latin1", n: 500_000, changes: 1, work: updateAll,
		before: rowsOf("id INT PRIMARY KEY, g VARCHAR(80) CHARACTER SET gbk, l VARCHAR(80) CHARACTER SET latin1", "i, CONCAT(REPEAT('订单已发货，', 8), i), CONCAT(REPEAT('Straße à côté ', 4), i)")},
	{name: "UUID keys", n: 500_000, changes: 1, work: updateAll, before: rowsOf("id BINARY(16) PRIMARY KEY, s VARCHAR(40)", "UNHEX(MD5(i)) AS k, MD5(i)") + " ORDER BY k"},
	{name: "string keys", n: 500_000, changes: 1, work: updateAll, before: rowsOf("id VARCHAR(60) PRIMARY KEY, s VARCHAR(40)", "CONCAT(MD5(i), '@example.com') AS k, MD5(i)") + " ORDER BY k"},
	{name: "composite keys", n: 500_000, changes: 1, work: updateAll,
		before: rowsOf("tenant INT, day DATE, code CHAR(8), PRIMARY KEY (tenant, day, code)", "i DIV 50000, '2024-01-01' + INTERVAL i DIV 100 DAY, HEX(i)")},
	{name: "deletes without a key", n: 200_000, changes: 1, work: "DELETE FROM t WHERE v >= 0",
		before: "CREATE TABLE t (v INT, s VARCHAR(40)); INSERT INTO t SELECT i % 1000, MD5(i DIV 3000) FROM numbers; INSERT INTO t SELECT -1 - i, '' FROM numbers"},
	{name: "MINIMAL images", n: 200_000, changes: 1, before: plainRows, work: "SET binlog_row_image = MINIMAL; " + updateAll + "; SET binlog_row_image = FULL"},
	{name: "one hot row", n: 20_000, changes: 1, before: plainRows + "; CREATE PROCEDURE step(i INT) UPDATE t SET v = v + 1 WHERE id = 0", work: "CALL repeat_step()"},
	// At scale 1 the table is three times as large as the target's shared buffers.
	{name: "scattered updates", n: 2_000_000, changes: 1, before: rowsOf("id INT PRIMARY KEY, s VARCHAR(200)", "i, REPEAT(MD5(i), 5)"), share: 20,
		work: "CREATE TEMPORARY TABLE chosen SELECT CRC32(i) % @n AS k FROM numbers WHERE i < @n / 20; UPDATE chosen STRAIGHT_JOIN t ON id = k SET v = v + 1"},
	{name: "cascades that find nothing", n: 20_000, changes: 4, before: turnover, work: "CALL repeat_step()"},
	{name: "cascades by a text key", n: 100_000, changes: 2, before: turnover, work: "DELETE FROM orders"},
	{name: "cascades by an integer key", n: 200_000, changes: 1, work: "DELETE FROM orders", before: `CREATE TABLE orders (id INT PRIMARY KEY);
CREATE TABLE items (id INT PRIMARY KEY, order_id INT, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
INSERT INTO orders SELECT DISTINCT i DIV 5 FROM numbers; INSERT INTO items SELECT i, i DIV 5 FROM numbers`},
	{name: "a migration", n: 100, changes: 5, before: plainRows, work: `each:CREATE TABLE m# (id INT PRIMARY KEY, v INT); INSERT INTO m# VALUES (1, 1);
ALTER TABLE m# ADD s VARCHAR(9) DEFAULT 'x'; ALTER TABLE m# MODIFY v BIGINT; CREATE INDEX i ON m# (v); RENAME TABLE m# TO n#`},
	{name: "a busy other database", n: 2_000_000, changes: 1, before: "CREATE TABLE t (id INT PRIMARY KEY); CREATE DATABASE elsewhere",
		work: "CREATE TABLE elsewhere.t (id INT PRIMARY KEY, s VARCHAR(200)); INSERT INTO elsewhere.t SELECT i, REPEAT(MD5(i), 5) FROM numbers"},
}
