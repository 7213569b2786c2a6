package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plumline/plumline"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/verify"
)

func init() { commands = append(commands, verifyCommand) }

// verification is the output of verify.
type verification struct {
	Equal bool `json:"equal"`
	// Report is the latest result for each table.
	*verify.Report
	// Repaired is what was found in the tables that were then copied again.
	Repaired []verify.TableReport `json:"repaired,omitempty"`
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [TABLE...]",
		Short: "Compare the target with the source, row by row",
		Long: "Compare every row and column of the named tables, or of all, and print the keys that differ. " +
			"The source may be written meanwhile. The exit status is 1 unless every table is equal.",
	}
	addSettings(cmd)
	addStateDir(cmd)
	addSetting(cmd, "readers", "snapshot.readers", "the `number` of source connections (default 4)")
	rate := cmd.Flags().Uint32("rows-per-second", 0, "read the source at no more than this `rate` on average")
	repair := cmd.Flags().Bool("repair", false, "copy the tables that are not equal again, and verify them once more")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, tables []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		cfg, err := settings(cmd)
		if err != nil {
			return err
		}
		options, err := verifyOptions(ctx, &cfg)
		if err != nil {
			return err
		}
		options.RowsPerSecond = int(*rate)
		var v verification
		if v.Report, err = verifyTables(ctx, options, tables); err != nil {
			return interrupted(ctx, err)
		}
		if !*asJSON {
			v.Print(out)
		}
		if *repair && !v.Report.Equal() {
			var again *verify.Report
			if again, err = v.repair(ctx, cfg, options); err == nil && !*asJSON {
				fmt.Fprintln(out, "\nAfter the repair:")
				again.Print(out)
			}
		}
		if v.Equal = v.Report.Equal(); *asJSON {
			err = errors.Join(err, printJSON(out, v))
		}
		return cmp.Or(interrupted(ctx, err), v.failure(*repair))
	}
	return cmd
}

func interrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}

func verifyOptions(ctx context.Context, cfg *config.Config) (o verify.Options, err error) {
	from, sourceErr := source.ParseURL(cfg.Source)
	to, targetErr := target.ParseURL(cfg.Target, cfg.TargetPassword)
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return o, usageError{err}
	}
	if cfg.SourcePassword != "" {
		from = from.WithPassword(cfg.SourcePassword)
	}
	o = verify.Options{
		Pipeline: cmp.Or(cfg.Name, from.Database), Database: from.Database, Readers: cfg.Snapshot.Readers, Log: logger(),
		Tables: func(name schema.Name) bool { return !cfg.For(name).Skip },
	}
	if o.Source, err = source.Open(ctx, from); err != nil {
		return o, err
	}
	o.Target, err = target.Open(ctx, to, "plumline verify")
	return o, err
}

// verifyTables verifies the named tables, or all. A name may leave out its database.
func verifyTables(ctx context.Context, o verify.Options, tables []string) (*verify.Report, error) {
	names := make([]schema.Name, len(tables))
	for i, table := range tables {
		names[i] = schema.Name{Database: o.Database, Table: strings.TrimPrefix(table, o.Database+".")}
	}
	if wanted := o.Tables; len(names) > 0 {
		o.Tables = func(name schema.Name) bool { return wanted(name) && slices.Contains(names, name) }
	}
	report, err := verify.Run(ctx, o)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !slices.ContainsFunc(report.Tables, func(t verify.TableReport) bool { return t.Name == name }) {
			report.Tables = append(report.Tables, verify.TableReport{Name: name, Unverified: plumline.ErrNoTable.Error()})
		}
	}
	return report, nil
}

// repair has the tables that are not equal copied again, and returns their new results.
func (v *verification) repair(ctx context.Context, cfg config.Config, o verify.Options) (*verify.Report, error) {
	var names []schema.Name
	var found []verify.TableReport
	for _, t := range v.Tables {
		if !t.Equal() && t.Unverified != plumline.ErrNoTable.Error() {
			names, found = append(names, t.Name), append(found, t)
		}
	}
	if len(names) == 0 {
		return &verify.Report{}, nil
	}
	p, err := plumline.New(cfg, o.Log)
	if err != nil {
		return nil, err
	}
	o.Log.Info("copying " + status.Plural(len(names), "table") + " again")
	if err := p.Repair(ctx, cfg.SourceName, names...); err != nil {
		return nil, fmt.Errorf("repairing: %w", err)
	}
	o.Tables = func(name schema.Name) bool { return slices.Contains(names, name) }
	again, err := verify.Run(ctx, o)
	if err != nil {
		return nil, err
	}
	v.Repaired = found
	v.Tables = append(slices.DeleteFunc(v.Tables, func(t verify.TableReport) bool { return o.Tables(t.Name) }), again.Tables...)
	slices.SortFunc(v.Tables, func(a, b verify.TableReport) int { return a.Name.Compare(b.Name) })
	return again, nil
}

// failure is nil if all tables are equal.
func (v *verification) failure(repaired bool) error {
	var different, unverified int
	for _, t := range v.Tables {
		if t.Differences > 0 {
			different++
		} else if !t.Equal() {
			unverified++
		}
	}
	var problems []string
	if different > 0 {
		problems = append(problems, "found differences in "+status.Plural(different, "table"))
	}
	if unverified > 0 {
		problems = append(problems, "could not verify "+status.Plural(unverified, "table"))
	}
	if problems == nil {
		return nil
	}
	if different > 0 && !repaired {
		problems = append(problems, "--repair copies them again")
	}
	return errors.New(strings.Join(problems, "; "))
}
