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
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/status"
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
	// Source and Resumes are those of the first of Sources, which is empty unless the sources have names.
	Source  Server        `json:"source"`
	Sources []NamedSource `json:"sources,omitempty"`
	Target  Server        `json:"target"`
	// Resumes is the position from which an earlier run would be continued.
	Resumes string `json:"resumes,omitempty"`
	// Problems stop the pipeline, or one of its tables. Warnings do not.
	Problems []Finding `json:"problems"`
	Warnings []Finding `json:"warnings"`
	Tables   []Table   `json:"tables"`
	Skipped  []string  `json:"skipped"`
	// Loads is nil unless the settings ask for one-time loads. It then takes the place of the ends and the tables.
	Loads []status.Load `json:"loads,omitempty"`
}

func newReport() *Report {
	return &Report{Problems: []Finding{}, Warnings: []Finding{}, Tables: []Table{}, Skipped: []string{}}
}

// Server describes one end. Version is empty if it could not be reached.
type Server struct {
	Address string `json:"address"`
	Version string `json:"version"`
}

// A NamedSource is one of several.
type NamedSource struct {
	Name string `json:"name"`
	Server
	Resumes string `json:"resumes,omitempty"`
}

// A Finding says what is wrong, and what to do about it.
type Finding struct {
	// Source names the one of several sources that Subject belongs to.
	Source string `json:"source,omitempty"`
	// Subject is "source", "binlog", "wal", "snapshot.source", "target", "config", "loads" or a source table.
	Subject string `json:"subject"`
	Message string `json:"message"`
	// fatal marks a problem with which the pipeline cannot start.
	fatal bool
	// following marks a finding about a table that a snapshot need not heed.
	following bool
}

func (f Finding) String() string {
	return (&config.Config{SourceName: f.Source}).Qualified(f.Subject) + ": " + strings.TrimPrefix(f.Message, f.Subject+" ")
}

// Check examines both ends, and goes as far with each as the other allows. It leaves one-time loads
// alone, which plan and check themselves: see OfLoads.
func Check(ctx context.Context, cfg config.Config) *Report { return check(ctx, cfg, true) }

func check(ctx context.Context, cfg config.Config, measure bool) *Report {
	s := &survey{Report: newReport(), measure: measure}
	if len(cfg.AllLoads()) > 0 {
		return s.Report
	}
	for _, own := range cfg.PerSource() {
		s.checkers = append(s.checkers, &checker{survey: s, cfg: own})
	}

	// Side by side, so that hosts that do not answer cost one timeout.
	var targetErr error
	var all sync.WaitGroup
	targetKnown := make(chan struct{})
	all.Go(func() {
		defer close(targetKnown)
		targetErr = s.connectTarget(ctx, &cfg)
	})
	for _, c := range s.checkers {
		all.Go(func() { c.examineSource(ctx, targetKnown) })
	}
	all.Wait()
	if targetErr == nil {
		defer s.target.Close()
	}

	for _, c := range s.checkers {
		if c.source != nil {
			defer c.source.close()
		}
		if c.record(aboutTarget, targetErr, true); targetErr == nil {
			c.problem(aboutTarget, c.checkTarget(ctx))
		}
		c.applyRules(ctx)
		c.plan(ctx)
		s.add(c)
	}
	s.checkPatterns(&cfg)
	s.planShared()
	return s.Report
}

// A survey is what the checks of all sources share.
type survey struct {
	*Report
	checkers []*checker
	// measure asks for the sizes of tables, for which the source opens each one.
	measure bool
	// target is nil if it cannot be reached. role is its account, quoted for a GRANT.
	target *target.Conn
	role   string
	// claims holds the source tables that go into each target table.
	claims map[schema.Name][]claim
}

// A checker checks one source, and the target on its behalf.
type checker struct {
	*survey
	cfg                config.Config
	about              NamedSource
	problems, warnings []Finding
	sourceEnd
	targetEnd
}

// add takes in a source's findings. Several may have found the same of the target.
func (s *survey) add(c *checker) {
	if c.about.Name = c.cfg.SourceName; c.about.Name != "" {
		s.Sources = append(s.Sources, c.about)
	}
	if c == s.checkers[0] {
		s.Source, s.Resumes = c.about.Server, c.about.Resumes
	}
	s.Problems, s.Warnings = merge(s.Problems, c.problems), merge(s.Warnings, c.warnings)
}

func merge(known, more []Finding) []Finding {
	return append(known, slices.DeleteFunc(more, func(f Finding) bool { return f.Subject == aboutTarget && slices.Contains(known, f) })...)
}

func (c *checker) finding(subject, message string) Finding {
	if subject == aboutTarget || subject == aboutConfig {
		return Finding{Subject: subject, Message: message}
	}
	return Finding{Source: c.cfg.SourceName, Subject: subject, Message: message}
}

// record adds each of the errors that err joins to the problems.
func (c *checker) record(subject string, err error, fatal bool) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && errors.Join(joined.Unwrap()...).Error() == err.Error() {
		for _, err := range joined.Unwrap() {
			c.record(subject, err, fatal)
		}
	} else if err != nil {
		f := c.finding(subject, err.Error())
		f.fatal = fatal
		c.problems = append(c.problems, f)
	}
}

// problem records what stops the whole pipeline, unless the pipeline would cure it by trying again.
func (c *checker) problem(subject string, err error) {
	if err != nil {
		c.record(subject, err, !source.Transient(err) && target.Classify(err) != target.Transient)
	}
}

// tableProblem records what the pipeline would show as a failed table.
func (c *checker) tableProblem(table string, err error) { c.record(table, err, false) }

// refuseFirstRun records what must be settled before the first table is made, and later stops only new tables.
func (c *checker) refuseFirstRun(subject string, err error) {
	c.record(subject, err, len(c.placed) == 0)
}

func (c *checker) warn(subject, format string, args ...any) {
	c.warnings = append(c.warnings, c.finding(subject, fmt.Sprintf(format, args...)))
}

// ForSnapshot drops what matters only for following the binlog or the WAL.
func (r *Report) ForSnapshot() {
	irrelevant := func(f Finding) bool { return f.following || f.Subject == aboutBinlog || f.Subject == pgsource.AboutWAL }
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
