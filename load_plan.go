package plumline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/pgsource"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/shape"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/load"
)

// A loadSource is a server that one-time loads read.
type loadSource interface {
	describe() status.Source
	// find returns the base tables that match a pattern, or else the one table or view with that name.
	find(ctx context.Context, t *Transfer, name [2]config.Identifier) ([]relation, error)
	// result describes what a select list or a query gives.
	result(ctx context.Context, r *reading) error
	// input returns all of an input that depends on the server.
	input(ctx context.Context, r *reading) (*load.Input, error)
	// rest closes the idle connections.
	rest()
}

// A relation is a table or a view, before any rule has shaped it.
type relation struct {
	*schema.Table
	view bool
}

// A reading is how one input is read.
type reading struct {
	*Transfer
	// from has no Table if there is a query. items is a select list with more than names of columns.
	from                relation
	query, items, where string
	// rows describes the result, and stored holds the places of its columns that are no expressions.
	rows   *schema.Table
	stored []int
	// origins names the table's columns that items shows as they are, by their places.
	origins map[int]string
	// reads names the tables that the rows are known to come from.
	reads []schema.Name
	// grows is the incremental column, if there is one.
	grows *schema.Column
}

// A loadPlan is the loads with all their inputs resolved.
type loadPlan struct {
	name    string
	target  load.Target
	sources []*plannedSource
	// jobs holds those of each load.
	jobs [][]*load.Job
}

type plannedSource struct {
	loadSource
	config *Config
	shaper *shape.Shaper
	// databases holds those whose tables the shaper has seen.
	databases map[string]bool
}

// A loadAddress is a source before it is reached.
type loadAddress struct {
	database string
	open     func(ctx context.Context, to load.Target, log *slog.Logger) (loadSource, error)
}

func loadSourceOpener(own *Config) (loadAddress, error) {
	url := cmp.Or(own.Snapshot.Source, own.Source)
	if pgsource.IsURL(url) {
		return postgresLoadAddress(own, url)
	}
	return mysqlLoadAddress(own, url)
}

func (plan *loadPlan) rest() {
	for _, s := range plan.sources {
		s.rest()
	}
}

func (plan *loadPlan) close() {
	plan.rest()
	plan.target.Close()
}

func (p *Pipeline) planLoads(ctx context.Context) (*loadPlan, error) {
	each := p.config.PerSource()
	first, _ := loadSourceOpener(&each[0]) // New has checked the URLs
	open, _ := loadTargetOpener(&p.config)
	plan := &loadPlan{name: cmp.Or(p.config.PipelineName(first.database), "load")}
	var err error
	if plan.target, err = open(ctx, plan.name); err != nil {
		return nil, err
	}
	if err := plan.resolve(ctx, p, each); err != nil {
		plan.close()
		return nil, err
	}
	return plan, nil
}

func (plan *loadPlan) resolve(ctx context.Context, p *Pipeline, each []Config) error {
	for i := range each {
		own := &each[i]
		address, _ := loadSourceOpener(own)
		from, err := address.open(ctx, plan.target, p.log)
		if err != nil {
			return own.Blame(err)
		}
		plan.sources = append(plan.sources, &plannedSource{from, own, shape.New(own, nil), map[string]bool{}})
	}
	loads := p.config.AllLoads()
	for i := range loads {
		jobs, err := plan.jobsOf(ctx, i, &loads[i])
		if err != nil && len(loads) > 1 {
			err = fmt.Errorf("loads[%d]: %w", i, err)
		}
		if err != nil {
			return err
		}
		plan.jobs = append(plan.jobs, jobs)
		plan.rest()
	}
	for _, s := range plan.sources {
		if len(s.databases) > 0 {
			if err := errors.Join(s.shaper.Unused()...); err != nil {
				return err
			}
		}
	}
	return nil
}

// jobsOf gathers a load's inputs by the tables that they fill.
func (plan *loadPlan) jobsOf(ctx context.Context, index int, t *Transfer) (jobs []*load.Job, err error) {
	byName := map[schema.Name]*load.Job{}
	for n, wanted := range t.Inputs() {
		var inputs []*load.Input
		for _, s := range plan.sources {
			if wanted.Source != "" && wanted.Source != s.config.SourceName {
				continue
			}
			found, err := s.inputs(ctx, t, n, wanted)
			if err != nil {
				return nil, s.config.Blame(err)
			}
			inputs = append(inputs, found...)
		}
		if inputs == nil {
			return nil, fmt.Errorf("no table matches %s; check the name, the source, the table rules, and that the account may read it", wanted.Table)
		}
		for _, in := range inputs {
			place, err := plan.target.Place(in, t.Into, func(name schema.Name) bool {
				j := byName[name] // only a name that differs in case is given a suffix
				return j != nil && j.Inputs[0].Definition.Name.Table != in.Definition.Name.Table
			})
			if err != nil {
				return nil, err
			}
			if t.Into != "" && jobs != nil {
				place = jobs[0].Place // whatever database the input is from
			}
			j := byName[place.Name]
			switch {
			case j == nil:
				j = &load.Job{Index: index, Transfer: t, Place: place}
				byName[place.Name], jobs = j, append(jobs, j)
			case slices.ContainsFunc(j.Inputs, func(other *load.Input) bool { return other.Identity == in.Identity }):
				return nil, fmt.Errorf("%s is read twice for %s; list it once", in.Label, place)
			case t.Into == "" && in.Config.For(in.Definition.Name).Into == "":
				return nil, fmt.Errorf("%s and %s would both go to %s; if they should, name it in into", j.Inputs[0].Label, in.Label, place)
			}
			j.Inputs = append(j.Inputs, in)
		}
	}
	return jobs, nil
}

func bareSQL(sql string) string { return strings.TrimRight(strings.TrimSpace(sql), "; \t\r\n") }

// inputs resolves the nth entry of a load's list on this source.
func (s *plannedSource) inputs(ctx context.Context, t *Transfer, n int, wanted Input) (inputs []*load.Input, err error) {
	relations := []relation{{}}
	name, _ := config.ParseName(wanted.Table)
	if wanted.Query == "" {
		if relations, err = s.find(ctx, t, name); err != nil {
			return nil, err
		}
	}
	for _, from := range relations {
		r := &reading{Transfer: t, from: from, query: bareSQL(wanted.Query), where: bareSQL(t.Where)}
		label := s.config.Qualified("query " + strconv.Itoa(n+1))
		if from.Table != nil {
			if label = s.config.Qualified(from.Name.String()); !s.shaper.Wanted(from.Name) {
				if name[0].IsPattern() || name[1].IsPattern() {
					continue
				}
				return nil, fmt.Errorf("the table rules leave %s out; change them or the load", label)
			}
		}
		in, err := s.resolve(ctx, r)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", label, err)
		}
		in.Config, in.Label, in.Definition, in.Stored, in.Reads = s.config, label, r.rows, r.stored, r.reads
		if in.Identity = t.Name + ": " + label; t.Name == "" {
			address := s.describe().Name
			in.Identity = strings.TrimSpace(cmp.Or(r.query, label) + " of " + address[strings.LastIndexByte(address, '@')+1:] + " " + r.where)
		}
		in.Identity += " by " + strings.ToLower(t.Incremental)
		inputs = append(inputs, in)
	}
	return inputs, nil
}

func (s *plannedSource) resolve(ctx context.Context, r *reading) (*load.Input, error) {
	if err := s.shapeRows(ctx, r); err != nil {
		return nil, err
	}
	if rules := s.config.For(r.rows.Name); cmp.Or(rules.OnDelete, "delete") != "delete" || rules.CommitTimeColumn != "" || rules.OperationColumn != "" {
		return nil, errors.New("a load sees no changes, and so cannot honour on_delete, commit_time_column or operation_column; take them out of its rule")
	}
	columns := cmp.Or(r.from.Table, r.rows)
	if r.SplitBy != "" && r.query == "" && columns.Column(r.SplitBy) < 0 {
		return nil, fmt.Errorf("it has no column %s to split by", r.SplitBy)
	}
	if r.Incremental != "" {
		at := columns.Column(r.Incremental)
		if at < 0 {
			return nil, fmt.Errorf("it has no column %s to be incremental by", r.Incremental)
		}
		if r.grows = &columns.Columns[at]; r.query == "" {
			if shaped := s.shaper.Table(columns); shaped.Column(r.Incremental) < 0 || shaped.Columns[shaped.Column(r.Incremental)].Masked() {
				return nil, fmt.Errorf("a rule hides the column %s, whose watermark would be kept on the target; choose another", r.Incremental)
			}
		}
	}
	return s.input(ctx, r)
}

var subquery = regexp.MustCompile(`(?i)\b(select|table)\b`)

// shapeRows applies the table rules. SQL that the rules cannot see through is refused wherever they hide anything.
func (s *plannedSource) shapeRows(ctx context.Context, r *reading) error {
	const remedy = "could get round the rules that mask or leave out data; "
	hides := s.config.HidesValues() || s.config.HidesTables()
	switch {
	case r.query != "" && hides:
		return errors.New("a query " + remedy + "load tables, with where, or give the query a config of its own")
	case r.from.view && hides && !s.config.For(r.from.Name).Named:
		return errors.New("a view " + remedy + "give it a rule with its very name, and the masks that it needs")
	}
	if r.query == "" {
		if err := s.showRules(ctx, r); err != nil {
			return err
		}
		shaped := s.shaper.Table(r.from.Table)
		if shaped.Unsupported != "" {
			return errors.New(shaped.Unsupported)
		}
		r.reads = []schema.Name{r.from.Name}
		var err error
		if r.rows, err = projection(r.from.Table, shaped, bareSQL(r.Select)); err != nil {
			return err
		} else if r.rows != nil {
			r.stored = r.rows.All()
			return nil
		}
		if r.items = bareSQL(r.Select); s.config.HidesValues() || hides && subquery.MatchString(r.items) {
			return errors.New("an expression in select " + remedy + "list only columns, and compute the rest in a rule")
		}
	}
	if err := s.result(ctx, r); err != nil {
		return err
	}
	if r.query != "" {
		into, _ := config.ParseName(r.Into)
		r.rows.Name.Table = into[1].Text
	}
	if r.rows = shape.New(s.config, nil).Table(r.rows); r.stored == nil {
		r.stored = r.rows.All()
	}
	return nil
}

// showRules lets the shaper see all tables of a database, so that it can tell a rule with a slip in
// it from one for a table that no load reads.
func (s *plannedSource) showRules(ctx context.Context, r *reading) error {
	database := r.from.Name.Database
	if s.databases[database] || !slices.ContainsFunc(s.config.Tables, func(r Rule) bool { return r.Shapes() }) {
		return nil
	}
	s.databases[database] = true
	all, err := s.find(ctx, r.Transfer, [2]config.Identifier{{Text: database, Quoted: true}, {Text: "*"}})
	for _, t := range all {
		s.shaper.Table(t.Table)
	}
	return err
}

var plainName = regexp.MustCompile(`^[\pL_][\pL\w$]*$`)

// projection returns the shaped definition with only the columns that a select list names, or nil if
// that has anything else.
func projection(whole, shaped *schema.Table, list string) (*schema.Table, error) {
	if list == "" || list == "*" {
		return shaped, nil
	}
	rows := &schema.Table{Name: shaped.Name}
	if shaped.Postgres != nil {
		rows.Postgres = new(*shaped.Postgres)
		rows.Postgres.Attributes = nil
	}
	for item := range strings.SplitSeq(list, ",") {
		name := config.Unquote(strings.TrimSpace(item))
		if shaped.Postgres != nil && !name.Quoted {
			name.Text = strings.ToLower(name.Text)
		}
		// To MySQL, text in double quotes is a string.
		isString := shaped.Postgres == nil && strings.Contains(item, `"`)
		at := whole.Column(name.Text)
		if at < 0 || isString || !name.Quoted && !plainName.MatchString(name.Text) || rows.Column(name.Text) >= 0 {
			return nil, nil
		}
		kept := shaped.Column(whole.Columns[at].Name)
		if kept < 0 {
			return nil, fmt.Errorf("select names the column %s, which a rule leaves out", name.Text)
		}
		if rows.Columns = append(rows.Columns, shaped.Columns[kept]); shaped.Postgres != nil {
			rows.Postgres.Attributes = append(rows.Postgres.Attributes, whole.Postgres.Attributes[at])
		}
	}
	if key := shaped.KeyIndex(); key != nil && rows.Places(key.Columns) != nil {
		rows.Indexes = []schema.Index{*key}
	}
	return rows, nil
}

// lookbackTime and lookbackCount return how far a watermark trails the highest value.
func (r *reading) lookbackTime() (time.Duration, error) {
	d, err := time.ParseDuration(cmp.Or(r.Lookback, "5m"))
	if err != nil || d < 0 {
		return 0, fmt.Errorf("lookback must be a time with its unit, such as 10m, since %s holds times", r.grows.Name)
	}
	return d, nil
}

func (r *reading) lookbackCount() (uint64, error) {
	n, err := strconv.ParseUint(cmp.Or(r.Lookback, "1000"), 10, 63)
	if err != nil {
		return 0, fmt.Errorf("lookback must be a whole number, since %s holds numbers", r.grows.Name)
	}
	return n, nil
}

func (r *reading) errNotGrowing() error {
	return fmt.Errorf("incremental needs a column of numbers, of times, or, without a lookback, of text, and %s is not one", r.grows.Name)
}

// within returns the condition for a part. atLeast gives that for a bound, and absent that for no value at all.
func within(part load.Part, atLeast func(bound string) string, absent string) string {
	switch {
	case part.Before != "" && part.From != "":
		return "(" + atLeast(part.From) + " AND NOT " + atLeast(part.Before) + ")"
	case part.Before != "":
		return "(NOT " + atLeast(part.Before) + " AND NOT " + absent + ")"
	case part.From != "":
		return "(" + atLeast(part.From) + " OR " + absent + ")"
	}
	return ""
}
