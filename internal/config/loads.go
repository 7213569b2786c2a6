package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Transfer is a one-time load. Loads run in the order of their list, and the tables of one load
// side by side. Its SQL is the user's own, in the dialect of the server that runs it.
type Transfer struct {
	// Name ties a watermark to the load, so that it outlasts a change of Where, Query or address.
	Name string `key:"name"`
	// Input is the only input, unless From lists several. With neither, the load reads every table.
	Input
	From []Input `key:"from"`
	// Select is a list of select items, which replaces the columns of each table.
	Select string `key:"select"`
	Where  string `key:"where"`
	// SplitBy is the column by whose ranges a table is read. Empty stands for its key.
	SplitBy string `key:"split_by"`
	// Incremental is a column that only grows. Each run reads the rows that the last one did not.
	Incremental string `key:"incremental"`
	// Lookback is how far below the watermark a run starts, for rows that were committed late: a
	// duration for a time column (default 5m), and a whole number for a number (default 1000).
	Lookback string `key:"lookback"`

	// Into is the table that takes all inputs, as SQL names it: [schema.]table, quoted or not. If it is
	// empty, each input goes to a table of its own name.
	Into string `key:"into"`
	// Columns takes the values by position; "*" alone stands for all of the table's columns. Without
	// it they go to the columns of their own names, or of those that Rename gives them.
	Columns []string     `key:"columns"`
	Rename  []ColumnName `key:"rename"`
	// Mode is "overwrite", "append", "upsert", "replace" or "update". Empty stands for an overwrite
	// that spares the tables which no such load made; in an incremental load, for upsert if there is a key
	// and else for append.
	Mode string `key:"mode"`
	// Key holds the target's columns by which rows are matched. Empty stands for the table's key.
	Key []string `key:"key"`
	// IfExists is "keep", "skip" or "drop", and IfMissing "create" or "fail". Empty stands for the first.
	IfExists  string `key:"if_exists"`
	IfMissing string `key:"if_missing"`

	// Before and After run on the target, for each table that is filled and in the transaction of
	// its rows. In them @table stands for that table.
	Before []string `key:"before,whole"`
	After  []string `key:"after,whole"`
	// SourceSession and TargetSession run on each new connection.
	SourceSession []string `key:"source_session,whole"`
	TargetSession []string `key:"target_session,whole"`

	ErrorLimit ErrorLimit `key:"error_limit"`
}

// An Input is a table, a view, a pattern for tables, or a query.
type Input struct {
	// Source names one of the sources. Empty stands for all of them.
	Source string `key:"source"`
	// Table is [database.]name, or [schema.]name on PostgreSQL, quoted or not. Unquoted, it may hold
	// *, ? and [a-z], and then matches base tables only.
	Table string `key:"table"`
	Query string `key:"query"`
}

// A ColumnName sends a source column to a target column of another name.
type ColumnName struct {
	Column string `key:"column"`
	To     string `key:"to"`
}

// ErrorLimit says how many rows the target may refuse for each table before the load fails. Every
// limit that is set must hold. With none set, rejects.limit holds, which is 0 by default.
type ErrorLimit struct {
	Rows *int `key:"rows"`
	// Share is a part of the rows read, from 0 to 1.
	Share *float64 `key:"share"`
	// PerSegment is a number of rows for each of Greenplum's segments. Other servers count as one.
	PerSegment *int `key:"per_segment"`
}

// The modes of a load.
const (
	// Overwrite replaces all rows.
	Overwrite = "overwrite"
	Append    = "append"
	// Upsert sets the loaded columns of the rows whose keys it finds, and adds the other rows.
	Upsert = "upsert"
	// Replace is Upsert, but gives the columns that are not loaded their defaults again.
	Replace = "replace"
	// Update is Upsert, but adds no row.
	Update = "update"
)

// Inputs returns what the load reads.
func (t *Transfer) Inputs() []Input {
	if len(t.From) > 0 {
		return t.From
	}
	one := t.Input
	if one.Query == "" {
		one.Table = cmp.Or(one.Table, "*")
	}
	return []Input{one}
}

// MySQLTarget reports whether the target is MySQL or MariaDB, which only one-time loads can fill.
func (c *Config) MySQLTarget() bool {
	scheme, _, _ := strings.Cut(strings.ToLower(c.Target), "://")
	return scheme == "mysql" || scheme == "mariadb"
}

// AllLoads returns the one-time loads, which are none for a pipeline that replicates.
func (c *Config) AllLoads() []Transfer {
	if len(c.Loads) == 0 && c.MySQLTarget() {
		return []Transfer{{Mode: Overwrite}}
	}
	return c.Loads
}

// AddTransfer makes one load of flags whose keys are those of a Transfer. No flags make none.
func (c *Config) AddTransfer(flags []Flag) error {
	if len(flags) == 0 {
		return nil
	}
	if len(c.Loads) > 0 {
		return &Error{Origin: "--" + flags[0].Name, Problem: "describes a load, and the config has loads of its own; use one or the other"}
	}
	var t Transfer
	var d decoder
	names := map[string]string{}
	for _, f := range flags {
		switch names[f.Key] = "--" + f.Name; {
		case strings.TrimSpace(f.Value) == "":
			d.add(f.Key, "is empty") // as from a variable that is not set, which must not widen the load
		case f.Key == "before":
			t.Before = append(t.Before, f.Value)
		case f.Key == "after":
			t.After = append(t.After, f.Value)
		default:
			d.section("", nested(f.Key, f.Value), reflect.ValueOf(&t).Elem())
		}
	}
	t.check(&d.problems, "")
	for _, e := range d.problems {
		e.Key = cmp.Or(names[e.Key], "--"+e.Key)
	}
	c.Loads = []Transfer{t}
	return d.err()
}

func (c *Config) checkLoads(p *problems) {
	for i := range c.Loads {
		prefix := fmt.Sprintf("loads[%d].", i)
		c.Loads[i].check(p, prefix)
		for _, in := range c.Loads[i].Inputs() {
			p.require(in.Source == "" || slices.ContainsFunc(c.Sources, func(s Source) bool { return s.Name == in.Source }),
				prefix+"source", "must be the name of one of sources")
		}
	}
}

func (t *Transfer) check(p *problems, prefix string) {
	p.require(len(t.From) == 0 || t.Input == Input{}, prefix+"from", "cannot stand beside source, table or query; move them into the list")
	t.Input.check(p, prefix)
	for i, in := range t.From {
		at := fmt.Sprintf("%sfrom[%d]", prefix, i)
		p.require(in.Table != "" || in.Query != "", at, "needs a table or a query")
		in.check(p, at+".")
	}
	if slices.ContainsFunc(t.Inputs(), func(in Input) bool { return in.Query != "" }) {
		p.require(t.Into != "", prefix+"into", "must name the table that takes the query's rows")
		p.require(t.Select == "", prefix+"select", "is for tables; a query has its own select list")
	}
	_, ok := ParseName(t.Into)
	p.require(ok || t.Into == "", prefix+"into", badName)
	p.oneOf(prefix+"mode", t.Mode, Overwrite, Append, Upsert, Replace, Update)
	p.oneOf(prefix+"if_exists", t.IfExists, "keep", "skip", "drop")
	p.oneOf(prefix+"if_missing", t.IfMissing, "create", "fail")
	p.require(!slices.Contains(t.Columns, ""), prefix+"columns", "has an empty name")
	p.require(len(t.Columns) < 2 || !slices.Contains(t.Columns, "*"), prefix+"columns", "must be * alone, or names")
	p.require(len(t.Columns) == 0 || len(t.Rename) == 0, prefix+"rename", "cannot stand beside columns, which names every column already")
	for i, r := range t.Rename {
		p.require(r.Column != "" && r.To != "", fmt.Sprintf("%srename[%d]", prefix, i), "needs both column and to")
	}
	p.require(!slices.Contains(t.Key, ""), prefix+"key", "has an empty name")
	p.require(t.Lookback == "" || t.Incremental != "", prefix+"lookback", "needs incremental beside it")
	if t.Incremental != "" {
		p.require(!AcrossRows(t.Select), prefix+"select", "cannot have DISTINCT, an aggregate, a window or a variable in an incremental load, which reads a table in parts; use a query")
		p.require(t.Mode != Overwrite, prefix+"mode", "cannot be overwrite in an incremental load, which would keep only the newest rows; use upsert or append")
		p.require(t.IfExists != "drop", prefix+"if_exists", "cannot be drop in an incremental load, which would keep only the newest rows")
	}
	limit := t.ErrorLimit
	p.require(limit.Rows == nil || *limit.Rows >= 0, prefix+"error_limit.rows", "cannot be negative")
	p.require(limit.PerSegment == nil || *limit.PerSegment >= 0, prefix+"error_limit.per_segment", "cannot be negative")
	p.require(limit.Share == nil || *limit.Share >= 0 && *limit.Share <= 1, prefix+"error_limit.share", "must be from 0 to 1, such as 0.02 for 2%")
}

func (in Input) check(p *problems, prefix string) {
	p.require(in.Table == "" || in.Query == "", prefix+"query", "cannot stand beside table; keep one")
	if name, ok := ParseName(in.Table); in.Table != "" {
		p.require(ok, prefix+"table", badName)
		for _, part := range name {
			if !part.Quoted {
				p.pattern(prefix+"table", part.Text)
			}
		}
	}
}
