package job

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/config"
)

// WriteConfig prints each branch as a config without its passwords, and in a comment the config that
// would keep the same tables live.
func (j *Job) WriteConfig(w io.Writer) error {
	var text strings.Builder
	for i := range j.Branches {
		b := &j.Branches[i]
		once, err := b.YAML()
		if err != nil {
			return err
		}
		if len(j.Branches) > 1 {
			fmt.Fprintf(&text, "---\n# Branch %d of %d. A config holds one, which --branch %[1]d prints alone.\n", i+1, len(j.Branches))
		}
		fmt.Fprintf(&text, "# This %s job as a config, for `plumline snapshot --config FILE`. Passwords are left out:\n"+
			"# name their files below, or set PLUMLINE_SOURCE_PASSWORD and PLUMLINE_TARGET_PASSWORD.\n%s\n", j.Tool, once)
		advice, err := liveAdvice(b)
		if err != nil {
			return err
		}
		for line := range strings.Lines(advice) {
			text.WriteString(strings.TrimSpace("# "+line) + "\n")
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func liveAdvice(once *config.Config) (string, error) {
	if once.MySQLTarget() {
		return "Live replication (`plumline run`) needs a PostgreSQL or Greenplum target.", nil
	}
	l := live{Config: config.Default(), once: once}
	l.Source, l.Target, l.SourcePassword, l.TargetPassword = once.Source, once.Target, once.SourcePassword, once.TargetPassword
	l.Sources, l.Exclude = slices.Clone(once.Sources), once.Exclude
	for _, load := range once.Loads {
		l.follow(load)
	}
	caveats := strings.Join(l.caveats, "")
	if len(l.Tables) == 0 {
		return "Live replication (`plumline run`) follows tables; docs/getting-started.md shows how.\n" + caveats, nil
	}
	text, err := l.YAML()
	return "To keep these tables live instead, give `plumline check` and then `plumline run` the config below.\n" +
		"- adopt takes over the existing tables, and replaces their rows by the source's.\n" + caveats +
		"\n  " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  "), err
}

// live is the config for replication that comes nearest to one for loads.
type live struct {
	config.Config
	once    *config.Config
	caveats []string
}

func (l *live) warnIf(cause bool, caveat string) {
	if caveat = "- " + caveat + "\n"; cause && !slices.Contains(l.caveats, caveat) {
		l.caveats = append(l.caveats, caveat)
	}
}

var plainColumn = regexp.MustCompile("^(?:[\\pL_][\\pL\\pN_$]*|`[^`*?\\[]+`|\"[^\"*?\\[]+\")$")

func (l *live) follow(load config.Transfer) {
	rule := config.Rule{Adopt: new(true)}
	rule.Into, rule.Rename = l.destination(load.Into), load.Rename
	items := strings.Split(load.Select, ", ")
	plain := !slices.ContainsFunc(items, func(item string) bool { return !plainColumn.MatchString(item) || strings.EqualFold(item, "null") })
	for i := 0; plain && i < len(items); i++ {
		rule.Columns = append(rule.Columns, bare(items[i]))
		if len(load.Columns) == len(items) && load.Columns[i] != "*" && !strings.EqualFold(bare(items[i]), bare(load.Columns[i])) {
			rule.Rename = append(rule.Rename, config.ColumnName{Column: bare(items[i]), To: folded(load.Columns[i])})
		}
	}
	if len(load.From) > 1 && load.Into != "" {
		rule.OriginColumn = "origin"
	}
	l.warnIf(load.Select != "" && !plain, "The job's expressions are left out; a rule's `computed` and `mask` take their place.")
	l.warnIf(load.Where != "", "The job's where is left out. If it does more than pick the new rows, write it as a rule's `filter`.")
	l.warnIf(len(load.After) > 0, "The SQL after the load is left out; schedule it by itself.")
	for _, in := range load.Inputs() {
		l.warnIf(in.Query != "", "A query cannot be followed. Replicate the tables that it reads, and make it a view on the target.")
		if in.Query == "" {
			l.warnIf(rule.OriginColumn != "", "Tables that share one on the target need an origin column there.")
			rule.Source, rule.Match = in.Source, l.pattern(in)
			l.Tables = append(l.Tables, rule)
			if !slices.Contains(l.Include, rule.Match) {
				l.Include = append(l.Include, rule.Match)
			}
		}
	}
}

var wildcards = regexp.MustCompile(`[*?\[\\]`)

// pattern returns the pattern for an input's tables, and sees to it that their database is followed.
func (l *live) pattern(in config.Input) string {
	sources := l.once.AllSources()
	from := sources[max(0, slices.IndexFunc(sources, func(s config.Source) bool { return s.Name == in.Source }))]
	home, name := "public", folded
	if strings.HasPrefix(from.URL, string(mysql)) {
		home, name = databaseOf(from.URL), bare
	} else if path := searchPath(from.URL); path != "" {
		home = path
	}
	database, table := home, "*"
	if m := qualifiedName.FindStringSubmatch(in.Table); m != nil {
		database, table = cmp.Or(name(m[1]), home), wildcards.ReplaceAllString(name(m[2]), `\$0`)
	} else if schema, ok := strings.CutSuffix(in.Table, ".*"); ok {
		database = name(schema)
	}
	escaped := wildcards.ReplaceAllString(database, `\$0`)
	if database != home && strings.HasPrefix(from.URL, string(mysql)) && !slices.Contains(l.Databases, escaped) {
		l.Databases = append(l.Databases, escaped)
	}
	return escaped + "." + table
}

// destination writes a load's table as a rule does.
func (l *live) destination(into string) string {
	schema, table := "", "*"
	if m := qualifiedName.FindStringSubmatch(into); m != nil {
		schema, table = folded(m[1]), folded(m[2])
	}
	return cmp.Or(schema, l.once.TargetSchema, searchPath(l.Target), "public") + "." + table
}

// databaseOf and searchPath read what endpoint.url wrote, which may have more hosts than net/url takes.
func databaseOf(text string) string {
	text, _, _ = strings.Cut(text, "?")
	return unescaped(text[strings.LastIndexByte(text, '/')+1:])
}

func searchPath(text string) string {
	_, query, _ := strings.Cut(text, "?")
	parameters, _ := url.ParseQuery(query)
	first, _, _ := strings.Cut(parameters.Get("search_path"), ",")
	return folded(strings.TrimSpace(first))
}
