package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plumline/plumline"
)

func init() { commands = append(commands, detachCommand) }

func detachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "detach",
		Short: "Retire a pipeline: remove its slot, publication and bookkeeping",
		Long: `Remove the slot and publication that the pipeline made on a PostgreSQL source, its bookkeeping on the target,
and its local checkpoint. The replicated tables stay as they are. The daemon must be stopped.`,
		Example: "  plumline detach --source postgres://reader@db1/shop --target postgres://loader@warehouse/dw",
		Args:    cobra.NoArgs,
	}
	addSettings(cmd)
	addStateDir(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := settings(cmd)
		if err != nil {
			return err
		}
		p, err := plumline.New(cfg, logger())
		if err != nil {
			return err
		}
		s := p.Status()
		if !*yes {
			fmt.Fprintf(cmd.ErrOrStderr(), "Detach pipeline %s from %s? Its tables stay, but cannot be brought up to date without a new copy. [y/N] ", s.Pipeline, s.Target.Name)
			answers := make(chan string, 1)
			go func() {
				line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
				answers <- strings.ToLower(strings.TrimSpace(line))
			}()
			var answer string
			select {
			case answer = <-answers:
			case <-cmd.Context().Done():
			}
			if answer != "y" && answer != "yes" {
				return errors.New("nothing was removed; answer y, or pass --yes")
			}
		}
		if err := p.Detach(cmd.Context()); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Pipeline %s is detached. A new one can take its tables over with --adopt.\n", s.Pipeline)
		for _, given := range [][2]string{{"Slot", cfg.Postgres.Slot}, {"Publication", cfg.Postgres.Publication}} {
			if given[1] != "" {
				fmt.Fprintf(cmd.OutOrStdout(), "%s %s is named in the config, and so is yours to drop.\n", given[0], given[1])
			}
		}
		return nil
	}
	return cmd
}
