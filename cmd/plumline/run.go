package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/plumline/plumline/internal/config"
)

func init() { commands = append(commands, runCommand) }

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Copy the tables, then follow the binlog",
		Long: `Copy every table of the source database, then follow its binlog. After any stop it resumes where it was.
SIGTERM or Ctrl-C stops it, and SIGHUP makes it read its settings again.`,
		Example: "  plumline run --source mysql://reader@db1/shop --target postgres://loader@warehouse/dw",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			d := daemon{log: logger(), hangups: hangups, load: func() (config.Config, error) { return settings(cmd) }}
			return d.run(cmd.Context())
		},
	}
	addLoadSettings(cmd)
	addSetting(cmd, "listen", "listen", "the `address` for the status page, metrics and control (default 127.0.0.1:7586)")
	addSetting(cmd, "apply-interval", "apply.interval", "the least `time` between commits when caught up (default 0 on PostgreSQL, 1s on Greenplum)")
	addSetting(cmd, "server-id", "server_id", "the replica `ID` to show to the source (default: picked by the daemon)")
	return cmd
}
