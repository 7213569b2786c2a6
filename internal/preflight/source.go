package preflight

import (
	"context"

	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// An examiner is all that differs between a MySQL and a PostgreSQL source. It writes to its checker.
type examiner interface {
	// examine returns the error, if any, that kept it from reading the tables.
	examine(ctx context.Context) error
	// examineWanted comes once the rules have chosen among the tables.
	examineWanted(ctx context.Context) error
	close()
}

// sourceEnd is what is known of the source so far.
type sourceEnd struct {
	// source is nil if it cannot be reached.
	source examiner
	// pipeline is the name on the target, which keeps the case of the URL.
	pipeline string
	// databases are the replicated ones, and tables all of theirs. listed says that both are complete.
	databases []string
	tables    []*schema.Table
	listed    bool
	sizes     map[schema.Name]source.Size
	// definitions holds the tables that the rules do not skip, as they shape them.
	definitions []*schema.Table
}

// examineSource runs beside that of the other sources, and may look at the target once it is known.
func (c *checker) examineSource(ctx context.Context, targetKnown <-chan struct{}) {
	var err error
	if pgsource.IsURL(c.cfg.Source) {
		err = c.connectPostgres(ctx, targetKnown)
	} else {
		err = c.connectMySQL(ctx)
	}
	if err != nil {
		// Of several sources, one that is down holds up no other.
		c.record(aboutSource, err, len(c.checkers) == 1 || !source.Transient(err))
		return
	}
	err = c.source.examine(ctx)
	c.problem(aboutSource, err)
}
