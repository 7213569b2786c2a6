package e2e_test

import (
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// sizeFromEnv lets a make target raise a size that CI keeps small.
func sizeFromEnv(t testing.TB, name string, otherwise int) int {
	t.Helper()
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(text)
	check(t, err)
	return n
}

// until is eventually for a daemon that must not end meanwhile.
func (p *pipeline) until(what string, done func() bool) {
	p.t.Helper()
	eventually(p.t, what, func() bool {
		if !p.Running() {
			p.t.Fatalf("plumline ended with %s before %s", p.Process.Wait(), what)
		}
		return done()
	})
}

// awaitLeading waits out the start, during which any error ends the daemon.
func (p *pipeline) awaitLeading() {
	p.t.Helper()
	p.until("it runs the pipeline", func() bool {
		s, err := p.Status()
		return err == nil && (s.State == "streaming" || s.State == "snapshot")
	})
}

// startStandby starts a second daemon of the same pipeline, with a state folder of its own.
func (p *pipeline) startStandby() *pipeline {
	p.t.Helper()
	other := newPipeline(p.t, p.src, p.dst, p.Flags...)
	other.Source, other.Target, other.Config = p.Source, p.Target, p.Config
	other.start()
	other.awaitState("standby")
	return other
}

func (p *pipeline) awaitState(state string) {
	p.t.Helper()
	p.until("its state is "+state, func() bool {
		s, err := p.Status()
		return err == nil && s.State == state
	})
}

// awaitMention waits until the status holds the text, as in an error, a reason or an event.
func (p *pipeline) awaitMention(text string) {
	p.t.Helper()
	p.until("the status mentions "+text, func() bool {
		body, _ := p.Get("/status", patience)
		return strings.Contains(string(body), text)
	})
}

func (p *pipeline) awaitBlockedOn(table string) {
	p.t.Helper()
	p.until("it waits for a lock on "+table, func() bool {
		return p.dst.Value(p.t, `SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
			WHERE NOT granted AND usename = '`+p.dst.User+`' AND relation = '`+table+`'::regclass`) != "0"
	})
}

func (p *pipeline) crashNode(node *dbtest.Node) {
	p.t.Helper()
	node.Kill()
	check(p.t, node.Restart())
	p.awaitTarget()
}

// awaitTarget waits until a statement reaches all segments, which Greenplum allows only after its recovery.
func (p *pipeline) awaitTarget() {
	p.t.Helper()
	eventually(p.t, "the target is back", func() bool {
		p.dst.Disconnect()
		return p.dst.Run("SELECT count(*) FROM plumline.table_states") == nil
	})
}

func (p *pipeline) lastErrorAt() string {
	var status struct {
		At string `json:"last_error_at"`
	}
	body, err := p.Get("/status", patience)
	check(p.t, err)
	check(p.t, json.Unmarshal(body, &status))
	return status.At
}

// purgeBinlog leaves only a new file.
func purgeBinlog(t *testing.T, src *dbtest.Source) {
	t.Helper()
	src.Exec(t, "FLUSH LOCAL BINARY LOGS")
	files := src.Query(t, "SHOW BINARY LOGS")
	purgeBinlogTo(t, src, files[len(files)-1][0])
}

// purgeBinlogTo insists, since the server keeps a file while a reader or its own recovery needs it.
func purgeBinlogTo(t *testing.T, src *dbtest.Source, newest string) {
	t.Helper()
	eventually(t, "the binlog is purged", func() bool {
		return src.Run("FLUSH LOCAL ENGINE LOGS; PURGE BINARY LOGS TO '"+newest+"'") == nil && src.Query(t, "SHOW BINARY LOGS")[0][0] == newest
	})
}

// fillDisk makes each write to a table fail as it does on a full disk, until free is called.
func fillDisk(t *testing.T, dst *dbtest.Target, table string) (free func()) {
	t.Helper()
	dst.Exec(t, `CREATE OR REPLACE FUNCTION public.has_room() RETURNS boolean LANGUAGE plpgsql AS
		$$BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END$$`)
	dst.Exec(t, "ALTER TABLE "+table+" ADD CONSTRAINT room CHECK (public.has_room()) NOT VALID")
	return func() { dst.Exec(t, "ALTER TABLE "+table+" DROP CONSTRAINT room") }
}
