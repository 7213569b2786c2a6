package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/plumline/plumline/internal/clock"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/target"
)

// Options say what to compare.
type Options struct {
	// Postgres takes the place of Source for a PostgreSQL source.
	Source   *source.Server
	Postgres *pgsource.Server
	Target   *target.Server
	Pipeline string
	// Config holds the settings of this one source. With nil, tables are compared under their
	// stored rules, which lack the key of a hash.
	Config *config.Config
	// Database is a source database whose tables should all be on the target. So is every database
	// that the pipeline has a table of, or that Config lists.
	Database string
	// Tables chooses among those tables. Nil chooses all.
	Tables func(schema.Name) bool
	// Readers is the most connections to the source. The default is 4.
	Readers int
	// RowsPerSecond limits the average rate at which the source is read. 0 is no limit.
	RowsPerSecond int
	Log           *slog.Logger

	open func(context.Context, *Options) error
}

// OptionsFor returns the options for one source's settings. They lack Target, and a call of Open.
func OptionsFor(cfg *config.Config) (Options, error) {
	o := Options{Config: cfg, Readers: cfg.Snapshot.Readers}
	if pgsource.IsURL(cfg.Source) {
		from, err := pgsource.ParseURL(cfg.Source, cfg.SourcePassword)
		o.Pipeline, o.open = cfg.PipelineName(from.Database), func(ctx context.Context, o *Options) (err error) {
			o.Postgres, err = pgsource.Open(ctx, from, o.Target.Version)
			return err
		}
		return o, err
	}
	from, err := source.ParseURL(cfg.Source)
	if cfg.SourcePassword != "" {
		from = from.WithPassword(cfg.SourcePassword)
	}
	o.Pipeline, o.Database = cfg.PipelineName(from.Database), from.Database
	o.open = func(ctx context.Context, o *Options) (err error) {
		o.Source, err = source.Open(ctx, from)
		return err
	}
	return o, err
}

// Open reaches the source of a result of OptionsFor.
func (o *Options) Open(ctx context.Context) error { return o.open(ctx, o) }

// Spellings returns the names by which people may call a table.
func (o *Options) Spellings(n schema.Name) []string {
	names := []string{n.String(), o.Config.Qualified(n.String())}
	if n.Database == o.Database || o.Database == "" {
		names = append(names, n.Table, o.Config.Qualified(n.Table))
	}
	return names
}

// limits bound memory and waiting.
type limits struct {
	chunkRows int64
	// blockBytes is what each bucket of a tally keeps in memory.
	blockBytes int
	// suspects is the most keys that are held at once, and the most differences counted in a table.
	suspects int
	// patience is how long the target's position may stand still, or a table be copied.
	patience time.Duration
}

var defaultLimits = limits{chunkRows: 100_000, blockBytes: 16 << 10, suspects: 50_000, patience: 30 * time.Second}

// A run is the state that the tables of one Run share.
type run struct {
	Options
	limits
	from    reader
	targets *pool[*target.Conn]
	pace    *rate.Limiter
	// otherRules says that some table, chosen or not, was copied under other rules than Config's.
	otherRules atomic.Bool
	follower
}

// Run compares the pipeline's tables. A table that cannot be compared is reported as Unverified;
// the error is for what keeps all tables from being compared.
func Run(ctx context.Context, o Options) (*Report, error) { return runWithin(ctx, o, defaultLimits) }

func runWithin(ctx context.Context, o Options, l limits) (*Report, error) {
	r := newRun(o, l)
	defer r.from.close()
	defer r.targets.close()

	// The second listing takes in the tables that were made or renamed during the first pass.
	const listings = 2
	report, seen := &Report{Tables: []TableReport{}}, map[schema.Name]bool{}
	for range listings {
		tables, err := r.listTables(ctx)
		if err != nil {
			return nil, err
		}
		tables = slices.DeleteFunc(tables, func(t *table) bool { return seen[t.name] })
		for _, t := range tables {
			seen[t.name] = true
		}
		reports, err := r.verifyAll(ctx, tables)
		if err != nil {
			return nil, err
		}
		report.Tables = append(report.Tables, reports...)
	}
	report.OtherRules = r.otherRules.Load()
	report.Sort()
	return report, nil
}

// Unreachable returns the report for a source that cannot be read, which needs only the target.
func Unreachable(ctx context.Context, o Options, cause error) (*Report, error) {
	r := newRun(o, defaultLimits)
	defer r.targets.close()
	l, err := r.readLedger(ctx)
	if errors.Is(err, target.ErrNoPipeline) {
		l = &ledger{}
	} else if err != nil {
		return nil, err
	}
	report := &Report{}
	add := func(name schema.Name) {
		t := r.newReport(name)
		t.Unverified, t.Unreachable = cause.Error(), true
		report.Tables = append(report.Tables, *t)
	}
	for name, state := range l.states {
		if replicated(&state) && r.chosen(l, name) {
			add(name)
		}
	}
	if report.Tables == nil && r.Tables == nil {
		add(schema.Name{Database: cmp.Or(r.Database, "*"), Table: "*"})
	}
	report.Sort()
	return report, nil
}

func (r *run) newReport(name schema.Name) *TableReport {
	report := &TableReport{Name: name}
	if r.Config != nil {
		report.Source = r.Config.SourceName
	}
	return report
}

func newRun(o Options, l limits) *run {
	o.Readers = cmp.Or(max(o.Readers, 0), 4)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	r := &run{
		Options: o, limits: l,
		// A table that is read in one statement keeps a connection for as long as it takes.
		targets: newPool(o.Readers+1, o.Target.Connect),
	}
	if o.Postgres != nil {
		r.from = &postgresReader{newPool(o.Readers, o.Postgres.Connect), o.Postgres, o.Config}
	} else {
		r.from = &mysqlReader{newPool(o.Readers, o.Source.Connect), o.Source, o.Config}
	}
	if o.RowsPerSecond > 0 {
		r.chunkRows = min(r.chunkRows, max(100, int64(o.RowsPerSecond)))
		r.pace = rate.NewLimiter(rate.Limit(o.RowsPerSecond), o.RowsPerSecond)
	}
	return r
}

func (r *run) verifyAll(ctx context.Context, tables []*table) ([]TableReport, error) {
	reports := make([]*TableReport, len(tables))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.Readers)
	for i, t := range tables {
		group.Go(func() (err error) {
			if reports[i], err = r.verifyTable(ctx, t); err != nil {
				return fmt.Errorf("verifying %s: %w", t.name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var found []TableReport
	for _, report := range reports {
		if report != nil {
			found = append(found, *report)
		}
	}
	return found, nil
}

// rest pays for rows that were read. It comes after the statement, so that a low rate does not
// keep a read view open.
func (r *run) rest(ctx context.Context, rows int64) error {
	for r.pace != nil && rows > 0 {
		n := min(rows, int64(r.pace.Burst()))
		if err := clock.Sleep(ctx, r.pace.ReserveN(time.Now(), int(n)).Delay()); err != nil {
			return err
		}
		rows -= n
	}
	return nil
}
