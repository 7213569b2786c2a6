package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/plumline/plumline/configs"
)

func init() { commands = append(commands, initCommand) }

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a short commented " + defaultConfig,
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, flag := defaultConfig, ""
			if len(args) > 0 {
				name, flag = args[0], " --config "+args[0]
			}
			// The file is private because people put passwords in its URLs.
			f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already; edit it, or name another file", name)
			} else if err != nil {
				return err
			}
			_, err = f.WriteString(configs.Minimal)
			if err := errors.Join(err, f.Close()); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Fill in source and target, then run `plumline check%s` and `plumline run%[2]s`.\n", name, flag)
			return nil
		},
	}
}
