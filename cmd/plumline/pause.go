package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/plumline/plumline/internal/status"
)

func init() { commands = append(commands, pauseCommand) }

func pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pause",
		Short:   "Hold the target steady at a commit boundary",
		Long:    "Hold the target steady at a commit boundary, and return once it is held. A restart of the daemon ends the pause.",
		Example: "  plumline wait && plumline pause --for 2h && dbt run; plumline resume",
		Args:    cobra.NoArgs,
	}
	addClientSettings(cmd)
	length := durationFlag(cmd, "for", 0, "resume after this `time` (default: only on resume)")
	timeout := durationFlag(cmd, "timeout", 5*time.Minute, "give up if it is not held after this `time` (default 5m)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		daemon, _, err := client(cmd)
		if err != nil {
			return err
		}
		if err := daemon.Pause(cmd.Context(), *length, *timeout); err != nil {
			return err
		}
		if *length > 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "Paused for %s, or until `plumline resume`.\n", status.Span(*length))
		} else {
			fmt.Fprintln(cmd.OutOrStdout(), "Paused until `plumline resume`.")
		}
		return nil
	}
	return cmd
}
