package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/plumline/plumline"
	"github.com/plumline/plumline/internal/preflight"
	"github.com/plumline/plumline/internal/progress"
)

func init() { commands = append(commands, snapshotCommand) }

func snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Copy the tables once, and exit",
		Long:  "Copy every table of the source database, and exit. Run again, it resumes an unfinished load or refreshes a finished one.",
		Args:  cobra.NoArgs,
	}
	addLoadSettings(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the final status as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := settings(cmd)
		if err != nil {
			return err
		}
		p, err := plumline.New(cfg, logger())
		if err != nil {
			return usageError{err}
		}
		start := time.Now()
		if err := preflight.Admit(cmd.Context(), cfg, preflight.LoadOnce, logger()); err != nil {
			return err
		}
		if err := showSnapshot(cmd.Context(), p); err != nil {
			return err
		}
		s := p.Status()
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), s)
		}
		progress.Summary(cmd.OutOrStdout(), &s, time.Since(start))
		return nil
	}
	return cmd
}

func showSnapshot(ctx context.Context, p *plumline.Pipeline) error {
	showing, stop := context.WithCancel(ctx)
	var shown sync.WaitGroup
	shown.Go(func() { display.Follow(showing, p.Status, logger()) })
	err := p.Snapshot(ctx)
	stop()
	shown.Wait()
	if ctx.Err() != nil {
		return errors.New("interrupted; run the same command again to resume")
	}
	return err
}
