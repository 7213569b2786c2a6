// Plumline replicates MySQL and MariaDB into PostgreSQL and Greenplum.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// commands is filled by the file of each command.
var commands []func() *cobra.Command

// A usageError is a mistake in the command line or the settings.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(execute(ctx, rootCommand()))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "plumline",
		Short: "Replicate MySQL and MariaDB into PostgreSQL and Greenplum",
		Example: `  plumline check --source mysql://reader@db1/shop --target postgres://loader@warehouse/dw
  plumline run   --source mysql://reader@db1/shop --target postgres://loader@warehouse/dw
  plumline status`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addLogFlags(root)
	for _, command := range commands {
		root.AddCommand(command())
	}
	return root
}

// execute returns the exit status: 0 for done, 1 for failed, 2 for wrong usage or settings.
func execute(ctx context.Context, root *cobra.Command) int {
	// Cobra checks commands, flags and arguments before this hook, and does not mark its errors.
	understood := false
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !understood {
		fmt.Fprintf(root.ErrOrStderr(), "plumline: %s\nRun `%s --help` for usage.\n", withoutSecrets(err.Error()), cmd.CommandPath())
		return exitStatus(ctx, cmd, 2)
	}
	reportFailure(root.ErrOrStderr(), err)
	if _, ok := errors.AsType[usageError](err); ok {
		return exitStatus(ctx, cmd, 2)
	}
	return exitStatus(ctx, cmd, 1)
}
