package config

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Source is one of several servers.
type Source struct {
	Name string `key:"name"`
	URL  string `key:"url"`
	// Password and Databases default to SourcePassword and to the Config's Databases.
	Password  string   `key:"password,secret"`
	Databases []string `key:"databases"`
}

// AllSources returns Sources with their defaults, or else Source as one without a name.
func (c *Config) AllSources() []Source {
	all := slices.Clone(c.Sources)
	if len(all) == 0 {
		all = []Source{{URL: c.Source}}
	}
	for i := range all {
		s := &all[i]
		if s.Password = cmp.Or(s.Password, c.SourcePassword); s.Databases == nil {
			s.Databases = c.Databases
		}
	}
	return all
}

// PerSource returns the settings as each source sees them: with only itself and its own rules, under
// its own name on the target, and with its share of the memory.
func (c *Config) PerSource() []Config {
	var each []Config
	for i, s := range c.AllSources() {
		own := *c
		own.Source, own.SourcePassword, own.Databases, own.Sources = s.URL, s.Password, s.Databases, nil
		if s.Name != "" {
			own.SourceName, own.Name, own.Memory = s.Name, strings.TrimPrefix(c.Name+"."+s.Name, "."), c.Memory/Bytes(len(c.Sources))
			own.Gpfdist.Listen, own.Gpfdist.Advertise = laterPort(c.Gpfdist.Listen, i), laterPort(c.Gpfdist.Advertise, i)
		}
		each = append(each, own)
	}
	return each
}

// laterPort raises the port of an address that has a fixed one.
func laterPort(address string, by int) string {
	host, text, _ := net.SplitHostPort(address)
	if port, _ := strconv.Atoi(text); port > 0 {
		return net.JoinHostPort(host, strconv.Itoa(port+by))
	}
	return address
}

// PipelineName returns the name on the target of a result of PerSource, given the database in its URL.
func (c *Config) PipelineName(database string) string {
	return cmp.Or(c.Name, database, strings.Join(c.Databases, ","))
}

// Qualified returns a source table's name as people see it: after that of its source, if that has one.
func (c *Config) Qualified(table string) string {
	return strings.TrimPrefix(c.SourceName+"/", "/") + table
}

// Blame says which source an error, which may be nil, is about.
func (c *Config) Blame(err error) error {
	if err == nil || c.SourceName == "" {
		return err
	}
	return fmt.Errorf("source %s: %w", c.SourceName, err)
}

// ListsDatabase reports whether a database matches one of Databases.
func (c *Config) ListsDatabase(name string) bool { return matchesAny(c.Databases, name) }

var sourceName = regexp.MustCompile(`^[\w-]{1,32}$`)

func (c *Config) checkSources(p *problems) {
	p.require(c.Source == "" || len(c.Sources) == 0, "sources", "and source are both set; keep one")
	p.require(len(c.Sources) < 2 || c.Snapshot.Source == "", "snapshot.source", "names the replica of one source, and so cannot go with several")
	p.patterns("databases", c.Databases)
	for i, s := range c.Sources {
		prefix := fmt.Sprintf("sources[%d].", i)
		earlier := c.Sources[:i]
		p.require(sourceName.MatchString(s.Name), prefix+"name", "must have 1 to 32 letters, digits, dashes or underscores")
		p.require(!slices.ContainsFunc(earlier, func(o Source) bool { return o.Name == s.Name }), prefix+"name", "is that of an earlier source")
		p.require(s.URL != "", prefix+"url", "is missing")
		p.patterns(prefix+"databases", s.Databases)
	}
}
