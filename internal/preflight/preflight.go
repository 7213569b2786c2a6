// Package preflight looks at both ends before a run, and reports every problem at once with its fix,
// together with what would be copied where. It writes nothing.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/target"
)

// The subjects of findings, beside the names of tables.
const (
	aboutSource = "source"
	aboutBinlog = "binlog"
	aboutTarget = "target"
	aboutConfig = "config"
)

// A Report is the outcome of Check.
type Report struct {
	Source Server `json:"source"`
	Target Server `json:"target"`
	// Resumes is the position from which an earlier run would be continued.
	Resumes string `json:"resumes,omitempty"`
	// Problems stop the pipeline, or one of its tables. Warnings do not.
	Problems []Finding `json:"problems"`
	Warnings []Finding `json:"warnings"`
	Tables   []Table   `json:"tables"`
	Skipped  []string  `json:"skipped"`
}

// Server describes one end. Version is empty if it could not be reached.
type Server struct {
	Address string `json:"address"`
	Version string `json:"version"`
}

// A Finding says what is wrong, and what to do about it.
type Finding struct {
	// Subject is "source", "binlog", "snapshot.source", "target", "config" or a source table.
	Subject string `json:"subject"`
	Message string `json:"message"`
	// fatal marks a problem with which the pipeline cannot start.
	fatal bool
}

func (f Finding) String() string {
	return f.Subject + ": " + strings.TrimPrefix(f.Message, f.Subject+" ")
}

// Check examines both ends, and goes as far with each as the other allows.
func Check(ctx context.Context, cfg config.Config) *Report { return check(ctx, cfg, true) }

func check(ctx context.Context, cfg config.Config, measure bool) *Report {
	c := checker{cfg: cfg, measure: measure, Report: &Report{Problems: []Finding{}, Warnings: []Finding{}, Tables: []Table{}, Skipped: []string{}}}
	// Side by side, so that two hosts that do not answer cost one timeout.
	var sourceErr, targetErr error
	var both sync.WaitGroup
	both.Go(func() { sourceErr = c.connectSource(ctx) })
	both.Go(func() { targetErr = c.connectTarget(ctx) })
	both.Wait()

	if c.record(aboutSource, sourceErr, true); sourceErr == nil {
		defer c.source.Close()
		c.problem(aboutSource, c.checkSource(ctx))
	}
	if c.record(aboutTarget, targetErr, true); targetErr == nil {
		defer c.target.Close()
		c.problem(aboutTarget, c.checkTarget(ctx))
	}
	c.plan(ctx)
	return c.Report
}

type checker struct {
	*Report
	cfg config.Config
	// measure asks for the sizes of tables, for which the source opens each one.
	measure bool
	sourceEnd
	targetEnd
}

// record adds each of the errors that err joins to the problems.
func (r *Report) record(subject string, err error, fatal bool) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && errors.Join(joined.Unwrap()...).Error() == err.Error() {
		for _, err := range joined.Unwrap() {
			r.record(subject, err, fatal)
		}
	} else if err != nil {
		r.Problems = append(r.Problems, Finding{subject, err.Error(), fatal})
	}
}

// problem records what stops the whole pipeline, unless the pipeline would cure it by trying again.
func (r *Report) problem(subject string, err error) {
	if err != nil {
		r.record(subject, err, !source.Transient(err) && target.Classify(err) != target.Transient)
	}
}

// tableProblem records what the pipeline would show as a failed table.
func (r *Report) tableProblem(table string, err error) { r.record(table, err, false) }

// refuseFirstRun records what must be settled before the first table is made, and later stops only new tables.
func (c *checker) refuseFirstRun(subject string, err error) {
	c.record(subject, err, len(c.placed) == 0)
}

func (r *Report) warn(subject, format string, args ...any) {
	r.Warnings = append(r.Warnings, Finding{Subject: subject, Message: fmt.Sprintf(format, args...)})
}

// ForSnapshot drops what matters only for following the binlog.
func (r *Report) ForSnapshot() {
	irrelevant := func(f Finding) bool { return f.Subject == aboutBinlog }
	r.Problems, r.Warnings = slices.DeleteFunc(r.Problems, irrelevant), slices.DeleteFunc(r.Warnings, irrelevant)
}

// Beyond returns the problems that another report does not have, or nil.
func (r *Report) Beyond(other *Report) error {
	var errs []error
	for _, f := range r.Problems {
		if !slices.Contains(other.Problems, f) {
			errs = append(errs, errors.New(f.String()))
		}
	}
	return errors.Join(errs...)
}
