package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/plumline/plumline"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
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

	config config.Config
	rate   int
	// sources has what is needed to verify each source again, by its name.
	sources map[string]*verify.Options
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
		v := verification{config: cfg, rate: int(*rate)}
		if v.Report, err = v.run(ctx, tables); err != nil {
			return interrupted(ctx, err)
		}
		if !*asJSON {
			v.Print(out)
		}
		if *repair && !v.Report.Equal() {
			var again *verify.Report
			if again, err = v.repair(ctx); err == nil && !*asJSON {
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

// run verifies the named tables, or all. A name may leave out its source and its database.
func (v *verification) run(ctx context.Context, tables []string) (*verify.Report, error) {
	if len(v.config.AllLoads()) > 0 {
		return nil, usageError{errors.New("these settings describe one-time loads, which leave no record to verify by")}
	}
	address, err := target.ParseURL(v.config.Target, v.config.TargetPassword)
	if err != nil {
		return nil, usageError{err}
	}
	to, err := target.Open(ctx, address, "plumline verify")
	if err != nil {
		return nil, err
	}
	all, found := &verify.Report{Tables: []verify.TableReport{}}, map[string]bool{}
	v.sources = map[string]*verify.Options{}
	configs := v.config.PerSource()
	options, reports := make([]verify.Options, len(configs)), make([]*verify.Report, len(configs))
	group, ctx := errgroup.WithContext(ctx)
	for i := range configs {
		o := &options[i]
		if *o, err = verify.OptionsFor(&configs[i]); err != nil {
			return nil, usageError{configs[i].Blame(err)}
		}
		o.Target, o.RowsPerSecond, o.Log, v.sources[o.Config.SourceName] = to, v.rate, logger(), o
		group.Go(func() (err error) {
			reports[i], err = v.runSource(ctx, o, tables)
			return o.Config.Blame(err)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, report := range reports {
		all.Tables, all.OtherRules = append(all.Tables, report.Tables...), all.OtherRules || report.OtherRules
		for _, t := range report.Tables {
			for _, name := range options[i].Spellings(t.Name) {
				found[name] = true
			}
		}
	}
	all.Sort()
	for _, table := range tables {
		if !found[table] {
			all.Tables = append(all.Tables, unknownTable(options, table))
		}
	}
	return all, nil
}

// runSource makes the failure of one of several sources that of its tables.
func (v *verification) runSource(ctx context.Context, o *verify.Options, tables []string) (report *verify.Report, err error) {
	if len(tables) > 0 {
		elsewhere := func(table string) bool {
			name, _, qualified := strings.Cut(table, "/")
			return qualified && name != o.Config.SourceName && slices.ContainsFunc(v.config.Sources, func(s config.Source) bool { return s.Name == name })
		}
		if tables = slices.DeleteFunc(slices.Clone(tables), elsewhere); len(tables) == 0 {
			return &verify.Report{}, nil
		}
		o.Tables = func(n schema.Name) bool {
			return slices.ContainsFunc(o.Spellings(n), func(name string) bool { return slices.Contains(tables, name) })
		}
	}
	if err = o.Open(ctx); err == nil {
		report, err = verify.Run(ctx, *o)
	}
	if err == nil || ctx.Err() != nil || len(v.config.Sources) < 2 {
		return report, err
	}
	return verify.Unreachable(ctx, *o, err)
}

func unknownTable(sources []verify.Options, table string) verify.TableReport {
	t := verify.TableReport{Unverified: plumline.ErrNoTable.Error()}
	for _, o := range sources {
		if own, qualified := strings.CutPrefix(table, o.Config.Qualified("")); qualified || len(sources) == 1 {
			t.Source, t.Name.Database, table = o.Config.SourceName, o.Database, own
		}
	}
	if database, name, qualified := strings.Cut(table, "."); qualified {
		t.Name.Database, table = database, name
	}
	t.Name.Database, t.Name.Table = cmp.Or(t.Name.Database, "*"), table
	return t
}

// repair has the tables that are not equal copied again, and returns their new results.
func (v *verification) repair(ctx context.Context) (*verify.Report, error) {
	if v.OtherRules {
		// With no daemon running, these settings would decide what is copied, and what is left unmasked.
		return nil, errors.New("nothing was repaired, since tables were copied under other rules than those in these settings; give verify the daemon's settings")
	}
	p, err := plumline.New(v.config, logger())
	if err != nil {
		return nil, err
	}
	all := &verify.Report{}
	for _, name := range slices.Sorted(maps.Keys(v.sources)) {
		o := v.sources[name]
		var names []schema.Name
		var found []verify.TableReport
		for _, t := range v.Tables {
			if t.Source == name && !t.Equal() && !t.Unreachable && t.Unverified != plumline.ErrNoTable.Error() {
				names, found = append(names, t.Name), append(found, t)
			}
		}
		if len(names) == 0 {
			continue
		}
		o.Log.Info("copying " + status.Plural(len(names), "table") + " again")
		if err := p.Repair(ctx, name, names...); err != nil {
			return nil, fmt.Errorf("repairing: %w", o.Config.Blame(err))
		}
		o.Tables = func(n schema.Name) bool { return slices.Contains(names, n) }
		again, err := verify.Run(ctx, *o)
		if err != nil {
			return nil, o.Config.Blame(err)
		}
		v.Repaired, all.Tables = append(v.Repaired, found...), append(all.Tables, again.Tables...)
		v.Tables = append(slices.DeleteFunc(v.Tables, func(t verify.TableReport) bool { return t.Source == name && o.Tables(t.Name) }), again.Tables...)
		v.Sort()
	}
	return all, nil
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
