package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/plumline/plumline/checkpoint"
	"github.com/plumline/plumline/internal/admin"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/progress"
	"github.com/plumline/plumline/internal/status"
)

func init() { commands = append(commands, statusCommand) }

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the state, lag and tables of a pipeline",
		Long:  "Show the state, lag and tables of the running daemon. If there is none, show the local checkpoint and exit with 1.",
		Args:  cobra.NoArgs,
	}
	addClientSettings(cmd)
	addStateDir(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON, as GET /status does")
	watch := cmd.Flags().BoolP("watch", "w", false, "show it again every second")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		daemon, cfg, err := client(cmd)
		if err != nil {
			return err
		}
		view := statusView{daemon: daemon, cfg: cfg, json: *asJSON}
		if *watch {
			view.watch(cmd.Context(), cmd.OutOrStdout())
			return nil
		}
		return view.show(cmd.Context(), cmd.OutOrStdout(), 0)
	}
	return cmd
}

type statusView struct {
	daemon *admin.Client
	cfg    config.Config
	json   bool
}

// show falls back on the checkpoints, and then still returns the error, so that scripts notice.
func (v statusView) show(ctx context.Context, w io.Writer, limit int) error {
	s, err := v.daemon.Status(ctx)
	found := []status.Status{s}
	if errors.Is(err, admin.ErrNoDaemon) {
		records, unread := checkpoint.List(v.cfg.StateDir)
		found, err = nil, errors.Join(err, unread)
		for _, r := range records {
			if v.cfg.Name == "" || v.cfg.Name == r.Pipeline {
				found = append(found, status.OfCheckpoint(r.Pipeline, r.Source, r.Target, &r.Checkpoint, time.Now()))
			}
		}
	} else if err != nil {
		return err
	}
	for i := range found {
		if v.json {
			err = errors.Join(err, printJSON(w, found[i]))
			continue
		}
		if i > 0 {
			fmt.Fprintln(w)
		}
		progress.Report(w, &found[i], time.Now(), limit)
	}
	return err
}

func (v statusView) watch(ctx context.Context, w io.Writer) {
	// Lines that are not wrapped keep the count of those that fit true.
	const clearScreen, wrapOff, wrapOn, otherLines = "\x1b[H\x1b[2J", "\x1b[?7l", "\x1b[?7h", 14
	for ctx.Err() == nil {
		var frame bytes.Buffer
		limit, end := 0, "\n"
		if _, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && !v.json && progress.IsTerminal(os.Stdout) {
			limit, end = max(1, height-otherLines), wrapOn
			frame.WriteString(clearScreen + wrapOff)
		}
		if err := v.show(ctx, &frame, limit); err != nil && ctx.Err() == nil {
			if v.json {
				reportFailure(os.Stderr, err)
			} else {
				fmt.Fprintln(&frame, err)
			}
		}
		fmt.Fprint(w, frame.String(), end)
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}
