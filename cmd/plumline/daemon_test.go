package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/dbtest"
)

// A feed passes on each piece that is written to it, such as a log line.
type feed chan string

func (f feed) Write(p []byte) (int, error) {
	select {
	case f <- string(p):
	default:
	}
	return len(p), nil
}

func (f feed) await(t *testing.T, want string) {
	t.Helper()
	var seen []string
	for timeout := time.After(time.Minute); ; {
		select {
		case piece := <-f:
			if seen = append(seen, piece); strings.Contains(piece, want) {
				return
			}
		case <-timeout:
			t.Fatalf("%q never came, but:\n%s", want, strings.Join(seen, ""))
		}
	}
}

// playSystemd listens as the service manager does.
func playSystemd(t *testing.T) feed {
	t.Helper()
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: "notify"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	t.Setenv("NOTIFY_SOCKET", "notify")
	t.Setenv("WATCHDOG_USEC", "600000")
	notices := make(feed, 1000)
	go func() { _, _ = io.Copy(notices, socket) }()
	return notices
}

func TestADaemonIsControlledReloadedAndSupervised(t *testing.T) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		t.Chdir(t.TempDir())
		src.Exec(t, "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)")
		ends := fmt.Sprintf("source: %s\ntarget: %s\nstate_dir: state\nlisten: %s\n", src.URL, dst.URL, freeAddress(t))
		writeFile(t, defaultConfig, ends+"tables: [{match: '*.b', skip: true}]")
		command(t, 0, "No problems", "check")

		notices, log, hangups, ended := playSystemd(t), make(feed, 1000), make(chan os.Signal, 1), make(chan error, 1)
		d := daemon{log: slog.New(slog.NewTextHandler(log, nil)), hangups: hangups, load: func() (config.Config, error) { return config.Load(defaultConfig) }}
		ctx, stop := context.WithCancel(t.Context())
		go func() { ended <- d.run(ctx) }()
		defer func() {
			stop()
			if err := <-ended; err != nil {
				t.Errorf("the daemon ended with: %v", err)
			}
			notices.await(t, "STOPPING=1")
		}()
		reload := func(text, outcome string) {
			t.Helper()
			writeFile(t, defaultConfig, text)
			hangups <- syscall.SIGHUP
			log.await(t, outcome)
		}

		notices.await(t, "READY=1")
		command(t, 0, "", "wait")
		notices.await(t, "WATCHDOG=1\nSTATUS=streaming")
		dbtest.RequireEqual(t, src, dst, "a")
		command(t, 0, "will be continued", "check")
		command(t, 1, "no such table", "resync b")
		command(t, 0, "again", "resync a")
		command(t, 0, "", "wait")

		reload(ends+"tabels: []", "did you mean tables")
		reload(ends+"target_password: hunter2", "refused the password")
		command(t, 0, "Paused", "pause")
		reload(ends, "would end the pause")
		command(t, 0, "paused", "status")
		command(t, 0, "Resumed", "resume")

		reload(ends, "reloading")
		notices.await(t, "READY=1")
		command(t, 0, "", "wait")
		dbtest.RequireEqual(t, src, dst)
	})
}
