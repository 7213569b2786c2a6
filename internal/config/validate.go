package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

// An Error is a mistake in one setting. It never quotes the value, which may be a misplaced password.
type Error struct {
	// Origin is the file, variable or flag that gave the setting, if any did.
	Origin  string
	Key     string
	Problem string
}

func (e *Error) Error() string {
	text := strings.TrimSpace(e.Key + " " + e.Problem)
	if e.Origin == "" {
		return text
	}
	return e.Origin + ": " + text
}

type problems []*Error

func (p *problems) add(key, problem string) { *p = append(*p, &Error{Key: key, Problem: problem}) }

func (p *problems) require(ok bool, key, problem string) {
	if !ok {
		p.add(key, problem)
	}
}

func (p *problems) oneOf(key, word string, words ...string) {
	last := len(words) - 1
	p.require(word == "" || slices.Contains(words, word), key, "must be "+strings.Join(words[:last], ", ")+" or "+words[last])
}

func (p *problems) schemaName(key, name string) {
	p.require(name != "plumline" && !strings.HasPrefix(name, "pg_"), key, "cannot be plumline or start with pg_, as those names are reserved")
}

func (p problems) err() error {
	errs := make([]error, len(p))
	for i, e := range p {
		errs[i] = e
	}
	return errors.Join(errs...)
}

// Validate returns every mistake in the settings, each as an *Error. The drivers judge the URLs.
func (c *Config) Validate() error {
	var p problems
	p.require(c.Source != "" || len(c.Sources) > 0, "source", "is missing; give --source mysql://user@host:3306/database, set PLUMLINE_SOURCE, or use --config")
	p.require(c.Target != "", "target", "is missing; give --target postgres://user@host:5432/database, set PLUMLINE_TARGET, or use --config")
	return append(p, c.mistakes()...).err()
}

// mistakes leaves out missing ends, which commands that only talk to a daemon do not need.
func (c *Config) mistakes() problems {
	var p problems
	p.require(c.StateDir != "", "state_dir", "must name a directory")
	p.require(isHostPort(c.Listen), "listen", "must be host:port, such as 127.0.0.1:7586")
	p.require(c.ControlToken == "" || len(c.ControlToken) >= 16, "control_token", "must have at least 16 characters; try `openssl rand -hex 16`")
	p.require(c.MaxLag > 0, "max_lag", "must be more than 0")
	p.require(len(c.TargetSchema) <= 63, "target_schema", "must have at most 63 bytes")
	p.schemaName("target_schema", c.TargetSchema)
	p.require(c.Apply.Interval == nil || *c.Apply.Interval >= 0, "apply.interval", "cannot be negative")
	p.require(c.Memory >= 128*MiB, "memory", "must be at least 128MiB")
	p.require(c.Snapshot.RowsPerSecond >= 0, "snapshot.rows_per_second", "cannot be negative")
	p.require(c.Snapshot.BytesPerSecond >= 0, "snapshot.bytes_per_second", "cannot be negative")
	p.require(c.Snapshot.MaxThreadsRunning >= 0, "snapshot.max_threads_running", "cannot be negative")
	p.require(c.Rejects.Limit >= 0, "rejects.limit", "cannot be negative")
	p.require(c.Snapshot.Readers > 0, "snapshot.readers", "must be at least 1")
	p.require(c.Snapshot.ChunkSize > 0, "snapshot.chunk_size", "must be more than 0")
	p.require(c.Snapshot.CollectLimit > 0, "snapshot.collect_limit", "must be more than 0")
	p.require(c.Recopy.PerDay >= 0, "recopy.per_day", "cannot be negative")
	p.require(c.Recopy.AutoLimit >= 0, "recopy.auto_limit", "cannot be negative")
	p.require(c.Verify.RowsPerSecond >= 0, "verify.rows_per_second", "cannot be negative")
	p.require(c.Verify.Every > 0, "verify.every", "must be more than 0")
	c.Gpfdist.check(&p)
	c.checkSources(&p)
	c.checkShaping(&p)
	c.checkLoads(&p)
	c.checkPostgres(&p)

	appendOptimized := c.Layout.appendOptimized() || slices.ContainsFunc(c.Tables, Rule.appendOptimized)
	c.Layout.check(&p, "layout.", appendOptimized)
	for i, r := range c.Tables {
		prefix := fmt.Sprintf("tables[%d].", i)
		c.checkRule(&p, prefix, r)
		r.Layout.check(&p, prefix, appendOptimized)
	}
	return p
}

func isHostPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil
}

func (g Gpfdist) check(p *problems) {
	p.oneOf("gpfdist.mode", g.Mode, "auto", "on", "off")
	p.require(g.Listen == "" || isHostPort(g.Listen), "gpfdist.listen", "must be host:port, such as 0.0.0.0:8080")
	p.require(g.CertFile == "" || g.KeyFile != "", "gpfdist.cert_file", "needs gpfdist.key_file too")
	p.require(g.KeyFile == "" || g.CertFile != "", "gpfdist.key_file", "needs gpfdist.cert_file too")
	p.require(g.CAFile == "" || g.CertFile != "", "gpfdist.ca_file", "needs gpfdist.cert_file too")
}

func (l Layout) appendOptimized() bool { return l.Storage == "row" || l.Storage == "column" }

// check allows only known words, because they go into SQL as they are.
func (l Layout) check(p *problems, prefix string, anyAppendOptimized bool) {
	p.oneOf(prefix+"distribution", l.Distribution, "key", "columns", "replicated", "random")
	byColumns := len(l.DistributedBy) > 0
	p.require(l.Distribution == "" || (l.Distribution == "columns") == byColumns, prefix+"distribution",
		"must be columns if distributed_by is given, and only then")
	p.require(!slices.Contains(l.DistributedBy, ""), prefix+"distributed_by", "has an empty name")

	p.oneOf(prefix+"storage", l.Storage, "heap", "row", "column")
	p.oneOf(prefix+"compression", l.Compression, "none", "zlib", "zstd", "quicklz", "rle_type")
	compressed := l.Compression != "" && l.Compression != "none"
	p.require(!compressed || anyAppendOptimized && l.Storage != "heap", prefix+"compression", "needs storage: row or column")
	p.require(l.Compression != "rle_type" || l.Storage != "row", prefix+"compression", "rle_type needs storage: column")
	if highest := map[string]int{"zlib": 9, "zstd": 19, "quicklz": 1, "rle_type": 6}[l.Compression]; highest > 0 {
		p.require(l.CompressionLevel >= 0 && l.CompressionLevel <= highest, prefix+"compression_level",
			fmt.Sprintf("must be from 1 to %d for %s", highest, l.Compression))
	} else {
		p.require(l.CompressionLevel == 0, prefix+"compression_level", "needs a compression beside it")
	}

	if step, err := strconv.Atoi(l.PartitionEvery); err != nil || step <= 0 {
		p.require(slices.Contains([]string{"", "none", "day", "month", "year"}, l.PartitionEvery), prefix+"partition_every",
			"must be day, month, year, a whole number above 0, or none")
	}
	partitioned := l.PartitionEvery != "" && l.PartitionEvery != "none"
	p.require(l.PartitionBy == "" || partitioned, prefix+"partition_by", "needs partition_every beside it")
	p.require(l.PartitionBy != "" || !partitioned, prefix+"partition_every", "needs partition_by beside it")
}
