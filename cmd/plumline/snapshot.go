package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plumline/plumline"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/preflight"
	"github.com/plumline/plumline/internal/progress"
	"github.com/plumline/plumline/internal/status"
)

func init() { commands = append(commands, snapshotCommand) }

func snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Copy the tables once, and exit",
		Long: `Copy every table of the source database, and exit. Run again, it resumes an unfinished load or refreshes a finished one.

With --table, --query or another flag of a one-time load, with loads in the config, or with MySQL as the target, it runs
one-time loads instead. Those need no binlog, and each fills its table in one transaction.`,
		Example: `  plumline snapshot --source mysql://reader@db1/shop --target postgres://loader@dw/dw
  plumline snapshot -c shop.yaml --table orders --where "placed_at >= '2024-01-01'" --into public.orders --mode overwrite
  plumline snapshot -c shop.yaml --table events --incremental id`,
		Args: cobra.NoArgs,
	}
	addLoadSettings(cmd)
	addTransferFlags(cmd)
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
		if len(cfg.AllLoads()) == 0 {
			if err := preflight.Admit(cmd.Context(), cfg, preflight.LoadOnce, logger()); err != nil {
				return err
			}
		}
		err = showSnapshot(cmd.Context(), p)
		s := p.Status()
		switch {
		case err != nil && !slices.ContainsFunc(s.Loads, func(l status.Load) bool { return l.RowsRead > 0 || l.State == status.LoadDone }):
		case *asJSON:
			return errors.Join(err, printJSON(cmd.OutOrStdout(), s))
		default:
			progress.Summary(cmd.OutOrStdout(), &s, time.Since(start))
		}
		return err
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
	if ctx.Err() != nil && p.Status().Loads != nil {
		return errors.New("interrupted; the tables that were not done are as they were")
	} else if ctx.Err() != nil {
		return errors.New("interrupted; run the same command again to resume")
	}
	return err
}

const transferAnnotation = "load"

// addTransferFlags adds the flags that make up a single one-time load.
func addTransferFlags(cmd *cobra.Command) {
	for _, f := range []struct{ name, key, usage string }{
		{"table", "table", "load only this table or view, or those that match a `pattern`"},
		{"query", "query", "load the rows of this `SELECT`; needs --into"},
		{"select", "select", "a select `list` in place of the table's columns"},
		{"where", "where", "a `condition` in the source's SQL"},
		{"split-by", "split_by", "the `column` by whose ranges a table is read (default: its key)"},
		{"incremental", "incremental", "a growing `column`; load only the rows that earlier runs did not"},
		{"lookback", "lookback", "the `distance` below the watermark at which late rows are found (default 5m, or 1000)"},
		{"into", "into", "the target's `table` (default: named after the source's)"},
		{"columns", "columns", "the target's `columns`, which take the values by position"},
		{"mode", "mode", "the `mode`: overwrite, append, upsert, replace or update"},
		{"key", "key", "the `columns` by which rows are matched (default: the table's key)"},
		{"if-exists", "if_exists", "the `action` on a table that exists: keep (default), skip or drop"},
		{"if-missing", "if_missing", "the `action` on a missing table: create (default) or fail"},
		{"error-limit", "error_limit.rows", "the `number` of rows that may be rejected (default 0)"},
		{"error-share", "error_limit.share", "the `share` of rows that may be rejected, such as 0.02"},
	} {
		cmd.Flags().String(f.name, "", f.usage)
		_ = cmd.Flags().SetAnnotation(f.name, transferAnnotation, []string{f.key})
	}
	for _, name := range []string{"before", "after"} {
		cmd.Flags().StringArray(name, nil, "`SQL` to run on the target "+name+" the rows, in their transaction; may be repeated")
		_ = cmd.Flags().SetAnnotation(name, transferAnnotation, []string{name})
	}
}

// addTransfer gives the settings the load that the flags describe, if they do.
func addTransfer(cmd *cobra.Command, cfg *config.Config) error {
	var given []config.Flag
	cmd.Flags().Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, key := range f.Annotations[transferAnnotation] {
			for _, value := range values {
				given = append(given, config.Flag{Name: f.Name, Key: key, Value: value})
			}
		}
	})
	return cfg.AddTransfer(given)
}
