package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestVerifyRepairsShapedTables(t *testing.T) {
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, `CREATE TABLE users (mail VARCHAR(20) PRIMARY KEY, card TEXT, age INT);
			INSERT INTO users VALUES ('secret-a', 'secret', 30), ('secret-b', 'secret', 40), ('secret-c', 'secret', 9);
			CREATE TABLE orders (id INT PRIMARY KEY, v INT); INSERT INTO orders VALUES (1, 1), (2, 2), (3, 3);
			CREATE TABLE trail LIKE orders; INSERT INTO trail SELECT * FROM orders`)
		dst.Exec(t, "SET search_path = "+src.Name)
		p := newPipeline(t, src, dst)
		const rules = `
mask_key: sixteen or more characters
new_tables: ignore
new_columns: ignore
tables:
  - {match: "*.orders", on_delete: mark, operation_column: op}
  - {match: "*.trail", on_delete: ignore}
`
		const hiding = `  - {match: "*.users", exclude_columns: [card], mask: [{column: mail, with: hash}], filter: age > 17, computed: [{name: decade, sql: age / 10}]}`
		p.configure(rules + hiding)
		p.start()
		check(t, p.Wait(patience))
		src.Exec(t, `DELETE FROM orders WHERE id = 1; DELETE FROM trail WHERE id = 1; ALTER TABLE orders ADD late INT DEFAULT 1;
			CREATE TABLE ignored (id INT); ALTER TABLE users CHANGE card paid_by TEXT, CHANGE mail address VARCHAR(20)`)
		src.Exec(t, "SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1")
		requireLines(t, p.command(0, "verify"), "users: equal, 2 rows", "orders: equal, 2 rows", "trail: equal, 2 rows")
		src.Exec(t, "SET GLOBAL general_log = 0")
		if read := src.Value(t, "SELECT CONCAT(MAX(argument LIKE '%`age`%'), MAX(argument LIKE '%`paid_by`%' OR argument LIKE '%`late`%')) FROM mysql.general_log"); read != "10" {
			t.Errorf("whether it read a replicated column, and one that is left out: %s", read)
		}

		dst.Exec(t, "UPDATE users SET decade = 0 WHERE age = 30; DELETE FROM users WHERE age = 40; UPDATE orders SET _deleted_at = now() WHERE id = 2; DELETE FROM trail WHERE id = 2")
		p.stop()
		p.configure(rules)
		out := p.command(1, "verify", "--repair", "--state-dir", p.StateDir)
		requireLines(t, out, "users: not verified: it was copied under other rules", "nothing was repaired")

		p.configure(rules + hiding)
		out += p.command(0, "verify", "--repair", "--state-dir", p.StateDir)
		requireLines(t, out, "decade is 3 on the source, 0 on the target", "id=2: marked as deleted on the target", "id=2: missing on the target")
		if strings.Contains(out, "secret") || strings.Contains(out, "ignored") {
			t.Errorf("it shows what the rules hide:\n%s", out)
		}
		if kept := dst.Value(t, "SELECT (SELECT count(*) FROM orders WHERE _deleted_at IS NOT NULL) || ' ' || (SELECT count(*) FROM trail)"); kept != "1 3" {
			t.Errorf("kept rows after the repair: %s", kept)
		}
	})
}

func TestVerifyShardsOfSeveralSources(t *testing.T) {
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		eu, us := dbtest.PrivateSource(t, source, dbtest.Options{}), dbtest.PrivateSource(t, source, dbtest.Options{})
		dst := dbtest.SharedTarget(t, target, dbtest.Options{})
		eu.Exec(t, "CREATE TABLE orders (id INT PRIMARY KEY, v INT); INSERT INTO orders VALUES (1, 1), (2, 2)")
		us.Exec(t, "CREATE TABLE orders (id INT PRIMARY KEY, v DECIMAL(5,2), own TEXT); INSERT INTO orders VALUES (1, 1.5, 'x')")
		p := newPipeline(t, eu, dst)
		p.Source = ""
		p.configure(fmt.Sprintf(`
sources: [{name: eu, url: %q}, {name: us, url: %q}]
tables: [{match: "*.orders", into: sales.orders, origin_column: shard}]`, eu.URL, us.URL))
		p.start()
		check(t, p.Wait(patience))
		inEU, inUS := "eu/"+eu.Name+".orders", "us/"+us.Name+".orders"
		requireLines(t, p.command(0, "verify"), inEU+": equal, 2 rows", inUS+": equal, 1 row")

		dst.Exec(t, "UPDATE sales.orders SET v = 7 WHERE shard LIKE 'us/%'")
		p.command(0, "verify", "eu/orders")
		requireLines(t, p.command(1, "verify", inUS, "eu/misspelt"), "id=1: v is 1.5 on the source, 7 on the target", "eu/"+eu.Name+".misspelt: not verified")
		p.command(0, "verify", "--repair", "orders")

		us.Server.Kill()
		dst.Exec(t, "DELETE FROM sales.orders WHERE id = 2")
		out := p.command(1, "verify", "--repair")
		requireLines(t, out, inUS+": not verified", inEU+": 1 difference", inEU+": equal, 2 rows", "could not verify 1 table")

		// It starts without that source too.
		p.stop()
		eu.Exec(t, "INSERT INTO orders VALUES (3, 3)")
		p.start()
		eventually(t, "the other source is followed", func() bool { return dst.Value(t, "SELECT count(*) FROM sales.orders") == "4" })
	})
}
