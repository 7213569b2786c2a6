package main

import (
	"context"
	"fmt"
	"os"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/plumline/plumline/internal/status"
)

// notify does nothing unless systemd is listening.
func notify(message string) { _, _ = systemd.SdNotify(false, message) }

// informSystemd feeds the watchdog for as long as the pipeline can tell its status. An outage of either
// server is no reason to starve it, since a restart would cure nothing.
func informSystemd(ctx context.Context, current func() status.Status) {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return
	}
	every := 5 * time.Second
	if limit, _ := systemd.SdWatchdogEnabled(false); limit > 0 {
		every = min(every, limit/3)
	}
	for {
		s := current()
		notify(fmt.Sprintf("WATCHDOG=1\nSTATUS=%s; lag %s; tables: %s", s.State, status.Span(s.Lag()), s.Totals()))
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
		}
	}
}
