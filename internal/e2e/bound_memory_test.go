package e2e_test

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

const defaultMemoryMiB = 256

// requirePeakUnder judges the most memory that the present process has ever had resident.
func (p *pipeline) requirePeakUnder(limitMiB int) {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.PID()))
	if err != nil {
		p.t.Logf("memory is not measured: %v", err)
		return
	}
	var kib int
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &kib)
	check(p.t, err)
	p.t.Logf("peak RSS: %d MiB", kib>>10)

	binary, err := e2e.Binary()
	check(p.t, err)
	info, err := buildinfo.ReadFile(binary)
	check(p.t, err)
	// The race detector multiplies memory.
	if kib>>10 > limitMiB && !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		p.t.Errorf("peak RSS is %d MiB, want at most %d", kib>>10, limitMiB)
	}
}

// bulk is a live pipeline whose table takes rows by the megabyte.
type bulk struct {
	*pipeline
	megabytes int
}

func startBulk(t *testing.T, src *dbtest.Source, dst *dbtest.Target) *bulk {
	t.Helper()
	src.Exec(t, `CREATE TABLE bulk (id INT PRIMARY KEY, pad VARCHAR(1000)); CREATE TABLE digit (n INT PRIMARY KEY);
		INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)`)
	b := &bulk{pipeline: newPipeline(t, src, dst)}
	b.start()
	b.requireEqual()
	return b
}

// add runs one statement for each megabyte, of a thousand rows.
func (b *bulk) add(megabytes int) {
	b.t.Helper()
	for range megabytes {
		b.src.Exec(b.t, fmt.Sprintf(`INSERT INTO bulk SELECT %d + a.n * 100 + b.n * 10 + c.n AS id, REPEAT('x', 1000)
			FROM digit a, digit b, digit c ORDER BY id`, b.megabytes*1000))
		b.megabytes++
	}
}

func (b *bulk) addAtOnce(megabytes int) {
	b.t.Helper()
	b.src.Exec(b.t, "BEGIN")
	b.add(megabytes)
	b.src.Exec(b.t, "COMMIT")
}

// patience grows with the work.
func (b *bulk) patience() time.Duration { return patience * time.Duration(1+b.megabytes/200) }

// requireAll compares sums, since a comparison row by row would take longer than the rest of the test.
func (b *bulk) requireAll() {
	b.t.Helper()
	check(b.t, b.Wait(b.patience()))
	rows := b.megabytes * 1000
	b.shows("SELECT count(*) || ' ' || sum(id) || ' ' || sum(octet_length(pad)) FROM "+b.src.Name+".bulk", fmt.Sprint(rows, rows*(rows-1)/2, rows*1000))
	b.requireCopiesAtMost(1)
}

func TestBoundedByAHugeTransaction(t *testing.T) {
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		b := startBulk(t, src, dst)
		b.addAtOnce(sizeFromEnv(t, "PLUMLINE_TEST_TRANSACTION_MB", 300))
		began := time.Now()
		ends := fmt.Sprintf("SELECT count(*) FROM %s.bulk WHERE id IN (0, %d)", src.Name, b.megabytes*1000-1)
		for seen := "0"; seen != "2"; time.Sleep(50 * time.Millisecond) {
			if seen = dst.Value(t, ends); seen == "1" {
				t.Fatal("a reader saw one end of the transaction without the other")
			} else if !b.Running() || time.Since(began) > b.patience() {
				t.Fatal("the transaction did not arrive")
			}
		}
		t.Logf("%d MB arrived in %s", b.megabytes, time.Since(began).Round(time.Millisecond))
		b.requireAll()
		b.requirePeakUnder(defaultMemoryMiB)
	})
}

func TestBoundedByALowerSetting(t *testing.T) {
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		b := startBulk(t, src, dst)
		b.stop()
		b.addAtOnce(150)
		b.configure("memory: 128MiB")
		b.start()
		b.requireAll()
		b.command(0, "resync", "bulk")
		b.wait()
		b.requirePeakUnder(128)
	})
}

func TestBoundedWhileTheTargetIsAway(t *testing.T) {
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		b := startBulk(t, dbtest.PrivateSource(t, source, dbtest.Options{}), dbtest.PrivateTarget(t, target, dbtest.Options{}))
		// A target that is blocked is the harder half, since the daemon stays connected to the source.
		check(t, b.dst.Conn(t).Run("BEGIN; LOCK "+b.src.Name+".bulk"))
		b.add(defaultMemoryMiB)
		b.dst.Server.Stop()
		b.awaitState("retrying")
		b.add(44)
		check(t, b.dst.Server.Restart())
		b.requireAll()
		b.requirePeakUnder(defaultMemoryMiB)
	})
}

func TestSIGTERMDuringAHugeTransaction(t *testing.T) {
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		b := startBulk(t, src, dst)
		b.stop()
		b.addAtOnce(80)

		t.Log("while it is read, from a source that sends no more")
		gate := b.gateSource(60 << 20)
		b.start()
		gate.awaitShut(t, b.pipeline)
		b.stop()
		gate.open()

		t.Log("while it is applied, to a target that does not finish")
		blocker := dst.Conn(t)
		check(t, blocker.Run("BEGIN; LOCK "+src.Name+".bulk IN SHARE MODE"))
		b.start()
		b.awaitBlockedOn(src.Name + ".bulk")
		b.stop()
		check(t, blocker.Run("ROLLBACK"))
		b.shows("SELECT count(*) FROM "+src.Name+".bulk", "0")

		b.start()
		b.requireAll()
	})
}

// A row is held whole, so it may cost a multiple of its size on top of the budget.
func TestBoundedByAHugeRow(t *testing.T) {
	const multiple = 5
	megabytes := sizeFromEnv(t, "PLUMLINE_TEST_ROW_MB", 40)
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		src := dbtest.SharedSource(t, source, dbtest.Options{Settings: []string{"max_allowed_packet=1G", "innodb_log_file_size=256M"}})
		p := newPipeline(t, src, dbtest.SharedTarget(t, target, dbtest.Options{}))
		src.Exec(t, "CREATE TABLE huge (id INT PRIMARY KEY, v LONGBLOB)")
		p.start()
		p.requireEqual()
		src.Exec(t, fmt.Sprintf("INSERT INTO huge VALUES (1, REPEAT('0123456789', %d))", megabytes*100_000))
		want := src.Value(t, "SELECT MD5(v) FROM huge")
		arrives := func(how string) {
			t.Logf("a row of %d MB by %s", megabytes, how)
			p.wait()
			p.shows("SELECT md5(v) FROM "+src.Name+".huge", want)
			p.requirePeakUnder(defaultMemoryMiB + multiple*megabytes)
			p.stop()
		}
		arrives("the stream")
		p.dst.Exec(t, "DELETE FROM "+src.Name+".huge")
		p.start()
		p.wait()
		p.command(0, "resync", "huge")
		arrives("a copy")
	})
}
