// Package preflight looks at both ends before a run, and reports every problem at once with its fix,
// together with what would be copied where. It writes nothing.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/plumline/plumline/internal/config"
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
	// Subject is "source", "binlog", "target", "config" or a source table.
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// Check examines both ends, and goes as far with each as the other allows.
func Check(ctx context.Context, cfg config.Config) *Report {
	c := checker{cfg: cfg, Report: &Report{Problems: []Finding{}, Warnings: []Finding{}, Tables: []Table{}, Skipped: []string{}}}
	// Side by side, so that two hosts that do not answer cost one timeout.
	var sourceErr, targetErr error
	var both sync.WaitGroup
	both.Go(func() { sourceErr = c.connectSource(ctx) })
	both.Go(func() { targetErr = c.connectTarget(ctx) })
	both.Wait()

	if sourceErr == nil {
		defer c.source.Close()
		sourceErr = c.checkSource(ctx)
	}
	c.problem(aboutSource, sourceErr)
	if targetErr == nil {
		defer c.target.Close()
		targetErr = c.checkTarget(ctx)
	}
	c.problem(aboutTarget, targetErr)
	c.plan(ctx)
	return c.Report
}

type checker struct {
	*Report
	cfg config.Config
	sourceEnd
	targetEnd
}

// problem records each of the errors that err joins.
func (r *Report) problem(subject string, err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && errors.Join(joined.Unwrap()...).Error() == err.Error() {
		for _, err := range joined.Unwrap() {
			r.problem(subject, err)
		}
	} else if err != nil {
		r.Problems = append(r.Problems, Finding{subject, err.Error()})
	}
}

func (r *Report) warn(subject, format string, args ...any) {
	r.Warnings = append(r.Warnings, Finding{subject, fmt.Sprintf(format, args...)})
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
			errs = append(errs, fmt.Errorf("%s: %s", f.Subject, f.Message))
		}
	}
	return errors.Join(errs...)
}
