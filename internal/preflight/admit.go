package preflight

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/plumline/plumline/internal/config"
)

// A Purpose is what a pipeline is started for.
type Purpose uint8

// The purposes. LoadOnce needs no binlog.
const (
	Follow Purpose = iota
	LoadOnce
)

const (
	// startPatience stays below systemd's timeout for a start.
	startPatience = time.Minute
	// mostShown keeps a mistake that thousands of tables share from flooding the log.
	mostShown = 20
)

// Admit makes the checks of Check before a start. If any problem would stop the whole pipeline, it
// returns all problems. Otherwise it logs its findings, and the tables that they name fail by themselves.
// Checks that ctx or a slow server cuts short refuse nothing.
func Admit(ctx context.Context, cfg config.Config, purpose Purpose, log *slog.Logger) error {
	limited, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	r := check(limited, cfg, false)
	if purpose == LoadOnce {
		r.ForSnapshot()
	}
	switch {
	case ctx.Err() != nil:
	case limited.Err() != nil:
		log.Warn("the checks did not finish in time; starting without them")
	case slices.ContainsFunc(r.Problems, func(f Finding) bool { return f.fatal }):
		var fatal, others []Finding
		for _, f := range r.Problems {
			if f.fatal {
				fatal = append(fatal, f)
			} else {
				others = append(others, f)
			}
		}
		var errs []error
		show(append(fatal, others...), func(line string) { errs = append(errs, errors.New(line)) })
		return errors.Join(errs...)
	default:
		show(r.Problems, func(line string) { log.Error(line) })
		show(r.Warnings, func(line string) { log.Warn(line) })
	}
	return nil
}

func show(findings []Finding, line func(string)) {
	for _, f := range findings[:min(len(findings), mostShown)] {
		line(f.String())
	}
	if more := len(findings) - mostShown; more > 0 {
		line(fmt.Sprintf("and %d more, which `plumline check` lists", more))
	}
}
