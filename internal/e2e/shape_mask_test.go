package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// rule returns settings with one rule for a table of the source.
func rule(src *dbtest.Source, table, settings string) string {
	return fmt.Sprintf("mask_key: %s\nrecopy: {per_day: 100}\ntables: [{match: '%s.%s', %s}]\n", maskKey, src.Name, table, settings)
}

// reconfigure restarts the daemon with other settings.
func (p *pipeline) reconfigure(yaml string) {
	p.t.Helper()
	p.stop()
	p.configure(yaml)
	p.start()
	p.wait()
}

// does runs statements on the source, and waits for the target to show them.
func (p *pipeline) does(sql string) {
	p.t.Helper()
	p.src.Exec(p.t, sql)
	p.wait()
}

// forbidSecret looks through every table of the target, the log, the status and the local checkpoint.
func (p *pipeline) forbidSecret(secret string) {
	p.t.Helper()
	var seen strings.Builder
	conn := p.dst.Conn(p.t)
	for _, table := range p.dst.Query(p.t, `SELECT c.oid::regclass::text, quote_ident(nspname) || '.' || quote_ident(relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind = 'r' AND nspname !~ '^(pg_|gp_|information_schema)'`) {
		rows, _ := conn.Rows("SELECT t::text FROM " + table[1] + " t") // a work table may go meanwhile
		fmt.Fprintln(&seen, rows)
	}
	status, err := p.Get("/status", patience)
	check(p.t, err)
	seen.WriteString(p.Log() + string(status))
	files, _ := filepath.Glob(filepath.Join(p.StateDir, "*"))
	for _, file := range files {
		content, _ := os.ReadFile(file)
		seen.Write(content)
	}
	for _, form := range []string{secret, fmt.Sprintf("%x", secret), fmt.Sprintf("%X", secret), maskKey} {
		if at := strings.Index(seen.String(), form); at >= 0 {
			p.t.Fatalf("%q shows in: %s", form, seen.String()[max(0, at-300):at+len(form)])
		}
	}
}

func TestHiddenColumnsStayHidden(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, lenient)
		p := running(t, src, dst, `CREATE TABLE users (id INT PRIMARY KEY, Email VARCHAR(40), card VARCHAR(40), note VARCHAR(40), born DATE, doc JSON);
INSERT INTO users VALUES (1, 'secret@a', 'secret1', 'plain', '1999-02-31', '{"a": "secret"}'), (2, NULL, 'secret\0', 'n', NULL, NULL), (3, 'secret\0', '', '', '2000-01-01', NULL)`,
			rule(src, "users", "exclude_columns: [card], mask: [{column: email, with: hash}, {column: born, with: redact}, {column: doc, with: hash}]"))
		p.shows("SELECT id, email, note, born FROM users WHERE id < 3 ORDER BY id", "1|"+hashOf("secret@a")+"|plain|"+dbtest.Null+"; 2|"+dbtest.Null+"|n|"+dbtest.Null)
		p.shows("SELECT born FROM users WHERE id = 3", "***")

		for _, change := range []string{
			"INSERT INTO users (id, email, card) VALUES (4, 'secret@a', 'secret\\0'), (5, 'secret\\0', 'secret')",
			"ALTER TABLE users CHANGE email mail VARCHAR(50), CHANGE card pan VARCHAR(40)",
			// These cannot be replayed, and the second swaps a hidden name with an open one.
			"ALTER TABLE users CHANGE mail address VARCHAR(30)",
			"ALTER TABLE users CHANGE address remark VARCHAR(20), CHANGE note address VARCHAR(20)",
			"RENAME TABLE users TO people",
			"SET sql_log_bin = 0; ALTER TABLE people CHANGE pan number VARCHAR(40); SET sql_log_bin = 1",
			"DROP TABLE people; CREATE TABLE people (id INT PRIMARY KEY, remark VARCHAR(20), number TEXT, address VARCHAR(20), born DATE, doc JSON);" +
				"INSERT INTO people (id, remark, number) VALUES (1, 'secret@a', 'secret'), (4, 'secret@a', 'secret')",
		} {
			p.does(change)
			p.forbidSecret("secret")
			p.stop()
			p.start()
			p.wait()
			p.forbidSecret("secret")
		}
		p.shows("SELECT id FROM people WHERE remark = '"+hashOf("secret@a")+"' ORDER BY id", "1; 4")

		if !src.Server.IsMariaDB() && src.Server.AtLeast("8.0") {
			p.does(`UPDATE people SET doc = JSON_OBJECT('a', IF(id = 1, 'secret1', 'secret2'), 'padding', REPEAT('x', 500))`)
			p.does(`SET binlog_row_value_options = 'PARTIAL_JSON', binlog_row_image = MINIMAL; UPDATE people SET doc = JSON_REPLACE(doc, '$.a', 'secret2') WHERE id = 1`)
			p.shows("SELECT count(doc), count(DISTINCT doc) FROM people", "2|1")
			p.forbidSecret("secret")
		}
	})
}

func TestTheChunksOfAMaskedKeyGiveNothingAway(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, `CREATE TABLE users (email VARCHAR(40) PRIMARY KEY, n INT); INSERT INTO users VALUES ('secret', 0)`)
		for i := range 6 {
			src.Exec(t, fmt.Sprintf("INSERT INTO users SELECT CONCAT(email, '%d'), n + 1 FROM users", i))
		}
		p := newPipeline(t, src, dst, "--chunk-size", "1B")
		settings := rule(src, "users", "mask: [{column: email, with: hash}]")
		p.configure(settings + "snapshot: {rows_per_second: 10}")
		p.start()
		p.until("some chunks are copied", func() bool { table, _ := p.status().Table(src.Name + ".users"); return table.RowsCopied > 12 })
		p.forbidSecret("secret")
		p.reconfigure(settings)
		p.shows("SELECT count(*), count(DISTINCT email), sum(n) FROM "+src.Name+".users", "64|64|192")
	})
}

func TestARuleThatMatchesNothingIsAnError(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		src.Exec(t, "CREATE TABLE users (id INT PRIMARY KEY, email TEXT); INSERT INTO users VALUES (1, 'secret')")
		p := newPipeline(t, src, dst)
		for settings, want := range map[string]string{
			rule(src, "user", "mask: [{column: email, with: hash}]"):  "matches no table",
			rule(src, "users", "mask: [{column: emial, with: hash}]"): "names the column emial",
			rule(src, "*", "exclude_columns: [mail]"):                 "names the column mail",
			rule(src, "userz", "filter: 'id > 1'"):                    "matches no table",
		} {
			p.configure(settings)
			for _, command := range []string{"run", "snapshot"} {
				if out := p.command(1, command); !strings.Contains(out, want) {
					t.Errorf("%s with %s does not say %q:\n%s", command, settings, want, out)
				}
			}
		}
		p.shows("SELECT count(*) FROM pg_attribute WHERE attname = 'email'", "0")
	})
}

func TestAChangedRuleCopiesItsTableAgain(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		p := running(t, src, dst, `CREATE TABLE a (id INT PRIMARY KEY, n INT, word TEXT, other TEXT); CREATE TABLE b (id INT PRIMARY KEY);
INSERT INTO a VALUES (1, 1, 'secret', 'x'), (2, 2, 'secret\0', 'y'), (3, 3, NULL, 'z')`, "")
		dst.Exec(t, "SET ROLE "+dst.User+"; CREATE VIEW "+src.Name+".ids AS SELECT id FROM "+src.Name+".a; RESET ROLE")
		p.reconfigure(rule(src, "a", "mask: [{column: word, with: hash}], filter: 'n <> 2', computed: [{name: twice, sql: 'n * 2'}]"))
		p.shows("SELECT id, word, twice FROM a ORDER BY id", "1|"+hashOf("secret")+"|2; 3|"+dbtest.Null+"|6")
		p.forbidSecret("secret")
		p.does("UPDATE a SET n = 4 - n + (id = 1) * -1 + (id = 2) * 5")
		p.shows("SELECT id, twice FROM a ORDER BY id", "2|14; 3|2")

		p.reconfigure(strings.Replace(rule(src, "a", "mask: [{column: word, with: hash}]"), maskKey, "another key, as long as that", 1))
		p.shows("SELECT length(word), word = '"+hashOf("secret")+"' FROM a WHERE id = 1", "64|f")
		p.reconfigure(rule(src, "a", "into: elsewhere.first, columns: [id, n], rename_columns: [{column: n, to: Number}], computed: [{name: half, sql: '\"Number\" / 2.0', type: 'numeric(4,1)'}]"))
		p.shows("SELECT * FROM elsewhere.first ORDER BY id", "1|2|1.0; 2|7|3.5; 3|1|0.5")
		p.reconfigure("{}")
		p.requireEqual()
		p.shows("SELECT count(*) FROM ids", "3")
		if copies := p.table("b").Copies; copies != 1 {
			t.Errorf("the table whose rule stayed was copied %d times", copies)
		}
	})
}
