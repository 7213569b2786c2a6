package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func init() { commands = append(commands, resumeCommand) }

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "End a pause",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			daemon, _, err := client(cmd)
			if err != nil {
				return err
			}
			if err := daemon.Resume(cmd.Context()); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "Resumed.")
			return nil
		},
	}
	addClientSettings(cmd)
	return cmd
}
