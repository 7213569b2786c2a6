package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/plumline/plumline"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/job"
	"github.com/plumline/plumline/internal/progress"
	"github.com/plumline/plumline/internal/status"
)

func init() { commands = append(commands, jobCommand) }

// jobFlags holds the flags of `plumline job`.
type jobFlags struct {
	params, defines                                 []string
	ignoreSpeed, check, printConfig, dryRun, asJSON bool
	branch                                          int
}

func jobCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "job FILE.json",
		Short: "Run a DataX or DataY job file",
		Long: "Run a DataX or DataY job file as it is, on the engine of `plumline snapshot`. " +
			"The exit status is DataX's: 0 done, 1 failed or refused, 143 interrupted, 255 wrong usage.",
		Example: `  plumline job orders.json -p "-Dday=2024-05-01"
  plumline job --check /opt/datax/job
  plumline job orders.json --print-config > plumline.yaml`,
	}
	var f jobFlags
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&f.params, "params", "p", nil, "the job's `variables`, as in \"-Dname=value -Dother='two words'\"")
	flags.StringArrayVarP(&f.defines, "define", "D", nil, "one variable, as `name=value`")
	flags.BoolVar(&f.ignoreSpeed, "ignore-speed", false, "lift the job's limits on records, bytes and channels")
	flags.BoolVar(&f.check, "check", false, "say which of the named files, or of those in the named directories, would run; connect to nothing")
	flags.BoolVar(&f.dryRun, "dry-run", false, "connect, look at every table and column, and write nothing")
	flags.BoolVar(&f.printConfig, "print-config", false, "print the same job as a config, without its passwords; connect to nothing")
	flags.IntVar(&f.branch, "branch", 0, "take only the branch with this `number`, counted from 1")
	flags.BoolVar(&f.asJSON, "json", false, "print the summary, or the results of --check, as JSON")
	addSetting(cmd, "gpfdist", "gpfdist.mode", "the `mode` of loading Greenplum through its segments: auto (default), on or off")
	addStateDir(cmd)
	// A command line that was written for datax.py keeps working.
	for name, short := range map[string]string{"jvm": "j", "mode": "m", "jobid": "", "loglevel": ""} {
		flags.StringP(name, short, "", "")
		_ = flags.MarkHidden(name)
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case f.check && f.printConfig:
			return errors.New("--check and --print-config do not go together")
		case f.check && len(args) == 0:
			return errors.New("name the directories or files to check")
		case !f.check && len(args) != 1:
			return errors.New("name one job file, and put the variables of -p in one pair of quotes")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.run(cmd, args) }
	return cmd
}

// exitStatus gives `plumline job` the statuses that schedulers expect of DataX.
func exitStatus(ctx context.Context, cmd *cobra.Command, usual int) int {
	switch {
	case cmd.Name() != "job":
		return usual
	case ctx.Err() != nil:
		return 143
	case usual == 2:
		return 255
	}
	return usual
}

func (f *jobFlags) run(cmd *cobra.Command, args []string) error {
	options := job.Options{Variables: job.Variables{}, IgnoreSpeed: f.ignoreSpeed, Now: time.Now()}
	for _, text := range f.params {
		if err := options.Variables.Define(text); err != nil {
			return usageError{err}
		}
	}
	for _, text := range f.defines {
		name, value, ok := strings.Cut(text, "=")
		if options.Variables[name] = value; !ok {
			return usageError{errors.New("write a variable as -Dname=value")}
		}
	}
	if f.check {
		return checkJobs(cmd.OutOrStdout(), args, options, f.asJSON)
	}
	j, err := loadJob(args[0], options)
	if err != nil {
		return inFile(args[0], err)
	}
	if f.branch < 0 || f.branch > len(j.Branches) {
		return usageError{fmt.Errorf("--branch must be from 1 to %d for this job", len(j.Branches))}
	} else if f.branch > 0 {
		j.Branches = j.Branches[f.branch-1 : f.branch]
	}
	for _, note := range j.Notes {
		logger().Warn(note)
	}
	if f.printConfig {
		return j.WriteConfig(cmd.OutOrStdout())
	}
	j.DryRun = j.DryRun || f.dryRun
	machine, err := config.Load("", givenFlags(cmd)...)
	if err != nil {
		return usageError{err}
	}
	debug.SetMemoryLimit(int64(j.Fit(machine) - 56*config.MiB))
	return runJob(cmd.Context(), cmd.OutOrStdout(), j, f.asJSON)
}

// loadJob also has the drivers judge the URLs.
func loadJob(name string, options job.Options) (*job.Job, error) {
	j, err := job.Load(name, options)
	if err == nil {
		_, err = pipelines(j)
	}
	return j, err
}

func inFile(name string, err error) error {
	name = withoutSecrets(name) + ": "
	return errors.New(name + strings.ReplaceAll(err.Error(), "\n", "\n"+name))
}

func pipelines(j *job.Job) ([]*plumline.Pipeline, error) {
	all := make([]*plumline.Pipeline, len(j.Branches))
	for i, cfg := range j.Branches {
		log := logger()
		if len(all) > 1 {
			log = log.With("branch", i+1)
		}
		var err error
		if all[i], err = plumline.New(cfg, log); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// runJob lets each branch run to its own end, and sums up even after a failure.
func runJob(ctx context.Context, out io.Writer, j *job.Job, asJSON bool) error {
	branches, err := pipelines(j)
	if err != nil {
		return err
	}
	together := func() (s status.Status) {
		for _, p := range branches {
			s.Loads = append(s.Loads, p.Status().Loads...)
		}
		return s
	}
	start := time.Now()
	showing, stop := context.WithCancel(ctx)
	var shown sync.WaitGroup
	if !j.DryRun {
		shown.Go(func() { display.Follow(showing, together, logger()) })
	}
	var running errgroup.Group
	running.SetLimit(j.AtOnce())
	errs := make([]error, len(branches))
	for i, p := range branches {
		running.Go(func() error {
			if errs[i] = runBranch(ctx, p, j.Branches[i].Snapshot, j.DryRun); errs[i] != nil && len(branches) > 1 {
				errs[i] = fmt.Errorf("branch %d: %w", i+1, errs[i])
			}
			return nil
		})
	}
	_ = running.Wait()
	stop()
	shown.Wait()
	if err = errors.Join(errs...); err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}

	s := together()
	summary := job.Summarize(s.Loads, start, time.Now())
	switch {
	case asJSON:
		if err != nil {
			summary.Error = err.Error()
		}
		return errors.Join(err, printJSON(out, summary))
	case j.DryRun && err == nil:
		fmt.Fprintf(out, "Dry run: %s can be loaded. Nothing was written.\n", status.Plural(len(s.Loads), "table"))
	case err == nil || summary.RowsRead > 0:
		progress.Summary(out, &s, summary.EndedAt.Sub(start))
		summary.Write(out)
	}
	return err
}

func runBranch(ctx context.Context, p *plumline.Pipeline, limits config.Snapshot, dryRun bool) error {
	var err error
	if dryRun || job.Pace(limits, nil) != "" {
		// Outside a dry run only the estimates matter, and the load finds any fault again.
		err = p.PlanLoads(ctx)
	}
	if pace := job.Pace(limits, p.Status().Loads); pace != "" {
		logger().Warn(pace)
	}
	if dryRun {
		return err
	}
	return p.Snapshot(ctx)
}
