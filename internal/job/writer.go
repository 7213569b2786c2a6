package job

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/config"
)

var writers = map[string]dialect{
	"gpdbwriter": postgres, "greenplumwriter": postgres, "postgresqlwriter": postgres, "mysqlwriter": mysql, "mysql8writer": mysql,
}

// A writer is the writing half of a DataX job.
type writer struct {
	parameter *object
	tables    []targetTable
	// load holds what is the same for all tables.
	load config.Transfer
}

type targetTable struct {
	endpoint
	name string
}

func readWriter(n node, limit config.ErrorLimit) *writer {
	name, p := plugin(n, writers, "Plumline writes with gpdbwriter, postgresqlwriter and mysqlwriter")
	if p == nil {
		return nil
	}
	p.accept("username", "password", "batchSize", "batchByteSize", "emptyAsNull",
		"copy_queue_size", "num_copy_processor", "num_copy_writer", "max_csv_line_size")
	w := &writer{parameter: p, load: config.Transfer{
		Columns: p.get("column").required().names(), IfMissing: "fail", ErrorLimit: limit,
		Before: p.get("preSql").statements(), After: p.get("postSql").statements(), TargetSession: p.get("session").statements(),
	}}
	w.readMode(p.get("writeMode"))

	switch perSegment := p.get("segment_reject_limit").integer(); {
	case perSegment >= 2:
		// Greenplum gives up at the limit itself, and DataX never hears of the rows below it.
		w.load.ErrorLimit = config.ErrorLimit{PerSegment: new(perSegment - 1)}
	case limit == config.ErrorLimit{} && name != "gpdbwriter":
		// DataX has no limit then, except that a failed COPY fails the job.
		w.load.ErrorLimit.Share = new(1.0)
	}

	for _, item := range p.get("connection").required().list() {
		connection := item.object()
		e, _ := server(name, writers[name], p, connection)
		tables := connection.get("table").required()
		for _, table := range tables.tables() {
			if !qualifiedName.MatchString(table) {
				tables.refuse("must hold names, as in orders or sales.orders; put an unusual one in quotes")
			}
			w.tables = append(w.tables, targetTable{e, table})
		}
	}
	return w
}

var writeMode = regexp.MustCompile(`(?i)^(insert|replace|update|)\s*(?:into)?\s*(?:\((.+)\))?$`)

func (w *writer) readMode(n node) {
	m := writeMode.FindStringSubmatch(n.text())
	if m == nil {
		n.refuse("is %s, which is not supported; use insert, replace or update, or insert with an errorLimit to set duplicates aside", shown(n.text()))
		return
	}
	w.load.Mode = map[string]string{"": config.Append, "insert": config.Append, "replace": config.Replace, "update": config.Upsert}[strings.ToLower(m[1])]
	for _, column := range listItem.FindAllString(m[2], -1) {
		w.load.Key = append(w.load.Key, strings.TrimSpace(column))
	}
}

func (w *writer) loadInto(table targetTable) config.Transfer {
	load := w.load
	load.Into = table.name
	// DataX replaces @table by the name as it was typed, also inside a longer name or a literal.
	fill := func(statements []string) []string {
		statements = slices.Clone(statements)
		for i, statement := range statements {
			statements[i] = strings.ReplaceAll(statement, "@table", table.name)
		}
		return statements
	}
	load.Before, load.After = fill(load.Before), fill(load.After)
	return load
}
