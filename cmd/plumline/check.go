package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/plumline/plumline"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/preflight"
	"github.com/plumline/plumline/internal/status"
)

func init() { commands = append(commands, checkCommand) }

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Report every problem with its fix, and show the plan",
		Long:  "Report every problem on both ends with its fix, and show what would be copied where. Nothing is written.",
		Args:  cobra.NoArgs,
	}
	addSettings(cmd)
	withDDL := cmd.Flags().Bool("ddl", false, "show the definition of each table that would be made")
	forSnapshot := cmd.Flags().Bool("snapshot", false, "check for plumline snapshot, which needs no binlog or slot")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := settings(cmd)
		if err != nil {
			return err
		}
		report, err := examine(cmd.Context(), cfg)
		if err != nil {
			return err
		}
		if cmd.Context().Err() != nil {
			return errors.New("interrupted")
		}
		if *forSnapshot {
			report.ForSnapshot()
		}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			report.Print(cmd.OutOrStdout(), *withDDL)
		}
		if n := len(report.Problems); n > 0 {
			return errors.New("found " + status.Plural(n, "problem"))
		}
		return err
	}
	return cmd
}

func examine(ctx context.Context, cfg config.Config) (*preflight.Report, error) {
	if len(cfg.AllLoads()) == 0 {
		return preflight.Check(ctx, cfg), nil
	}
	p, err := plumline.New(cfg, logger())
	if err != nil {
		return nil, err
	}
	err = p.PlanLoads(ctx)
	return preflight.OfLoads(p.Status().Loads, err), nil
}
