package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/plumline/plumline/internal/admin"
)

func init() { commands = append(commands, waitCommand) }

// startPatience lets `plumline run & plumline wait` work.
const startPatience = 3 * time.Second

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait",
		Short: "Wait until the target shows all that the source has committed",
		Long: `Wait until every table is live and shows all that the source had committed when wait was called.
It fails at once if a table is stale or failed.`,
		Example: "  plumline wait --timeout 10m && dbt run",
		Args:    cobra.NoArgs,
	}
	addClientSettings(cmd)
	timeout := durationFlag(cmd, "timeout", 30*time.Second, "give up after this `time`; 0 never does (default 30s)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		daemon, _, err := client(cmd)
		if err != nil {
			return err
		}
		for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
			err := daemon.Wait(cmd.Context(), *timeout)
			if waited := time.Since(start); !errors.Is(err, admin.ErrNoDaemon) || waited > startPatience || *timeout > 0 && waited > *timeout {
				return err
			}
		}
	}
	return cmd
}
