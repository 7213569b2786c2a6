package plumline_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/plumline/plumline"
	"github.com/plumline/plumline/internal/dbtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func TestNoGoroutineOutlivesARun(t *testing.T) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		src.Exec(t, "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE keyless (n INT); INSERT INTO a VALUES (1); INSERT INTO keyless VALUES (1)")
		dst.Exec(t, "SELECT 1")
		before := goleak.IgnoreCurrent()

		config := plumline.DefaultConfig()
		config.Source, config.Target, config.StateDir = src.URL, dst.URL, t.TempDir()
		p, err := plumline.New(config, slog.New(slog.DiscardHandler))
		must(err)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		must(p.Snapshot(ctx))
		// The context is still alive, so nothing may count on its end to clean up.
		goleak.VerifyNone(t, before)

		ended := make(chan error, 1)
		go func() { ended <- p.Run(ctx) }()
		src.Exec(t, "INSERT INTO a VALUES (2); ALTER TABLE a ADD v INT")
		must(p.Wait(ctx))
		dst.Exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '"+dst.User+"'")
		src.Exec(t, "INSERT INTO keyless VALUES (2)")
		must(p.Wait(ctx))
		must(p.Resync(ctx, "a", "keyless"))
		cancel()
		must(<-ended)
		goleak.VerifyNone(t, before)
	})
}
