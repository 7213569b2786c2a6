package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

func init() { commands = append(commands, resyncCommand) }

func resyncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resync TABLE...",
		Short:   "Copy tables again",
		Long:    "Copy tables again while the others go on. Readers see the old rows until the new ones are complete.",
		Example: "  plumline resync shop.orders && plumline wait --timeout 1h",
		Args:    cobra.MinimumNArgs(1),
	}
	addClientSettings(cmd)
	timeout := durationFlag(cmd, "timeout", time.Minute, "give up if the request is not taken after this `time` (default 1m)")
	cmd.RunE = func(cmd *cobra.Command, tables []string) error {
		daemon, _, err := client(cmd)
		if err != nil {
			return err
		}
		if err := daemon.Resync(cmd.Context(), tables, *timeout); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Copying %s again; `plumline wait` returns when that is done.\n", strings.Join(tables, ", "))
		return nil
	}
	return cmd
}
