package job

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/config"
)

var readers = map[string]dialect{"mysqlreader": mysql, "mysql8reader": mysql, "postgresqlreader": postgres}

// A reader is the reading half of a DataX job.
type reader struct {
	inputs []input
	// load holds what is the same for all inputs.
	load config.Transfer
	// columns is 0 unless the file alone tells how many there are.
	columns int
}

// An input is a table or a query, with its server.
type input struct {
	endpoint
	config.Input
}

var utf8Name = regexp.MustCompile(`(?i)^(utf-?8(mb4)?)?$`)

func readReader(n node) *reader {
	name, p := plugin(n, readers, "Plumline reads MySQL and MariaDB with mysqlreader, and PostgreSQL with postgresqlreader")
	if p == nil {
		return nil
	}
	p.accept("username", "password", "column", "where", "splitPk", "fetchSize", "splitFactor", "batchSize", "queryTimeout")
	p.unsupported("preSql", "a reader's `session` runs on each of its connections, and a writer's preSql before the load")
	p.unsupported("postSql", "Plumline never writes to a source; a writer's postSql runs after the load")
	p.unsupported("jdbcConfig", "put the parameters into jdbcUrl")
	for _, misplaced := range []string{"querySql", "table", "jdbcUrl"} {
		p.unsupported(misplaced, "it belongs in an entry of connection")
	}
	if check := p.get("checkSlave"); check.boolean() {
		check.refuse("is not supported; in a config, snapshot.source reads from a replica once it has caught up")
	}
	if encoding := p.get("mandatoryEncoding"); !utf8Name.MatchString(encoding.text()) {
		encoding.refuse("is not supported; text is read in its column's character set, and CONVERT(BINARY name USING gbk) in column overrides that")
	}

	r := &reader{load: config.Transfer{SourceSession: p.get("session").statements()}}
	for _, item := range p.get("connection").required().list() {
		connection := item.object()
		e, _ := server(name, readers[name], p, connection)
		tables, queries := connection.get("table").tables(), connection.get("querySql").statements()
		if (len(tables) == 0) == (len(queries) == 0) {
			item.refuse("needs either table or querySql, and not both")
		}
		for _, table := range tables {
			r.inputs = append(r.inputs, input{e, config.Input{Table: table}})
		}
		for _, query := range queries {
			r.inputs = append(r.inputs, input{e, config.Input{Query: query}})
		}
	}
	isQuery := func(in input) bool { return in.Query != "" }
	switch {
	case len(r.inputs) == 0:
		return nil
	case !slices.ContainsFunc(r.inputs, isQuery):
		r.narrow(p)
	case slices.ContainsFunc(r.inputs, func(in input) bool { return !isQuery(in) }):
		p.get("connection").refuse("mixes table and querySql; use one of them throughout")
	case !p.get("where").empty():
		n.doc.note("%s has no effect beside querySql, as in DataX", p.get("where").path)
	}
	return r
}

// narrow applies the options that are for tables alone.
func (r *reader) narrow(p *object) {
	var items []string
	for _, item := range p.get("column").required().list() {
		items = append(items, item.text())
	}
	list := strings.Join(items, ", ")
	if !strings.Contains(list, "*") && !strings.Contains(strings.Join(items, ""), ",") {
		r.columns = len(items)
	}
	where := p.get("where").sql()
	// DataX pastes a table into its SELECT, so it may as well be a join, or have an alias or a hint.
	if slices.ContainsFunc(r.inputs, func(in input) bool { return !qualifiedName.MatchString(in.Table) }) {
		for i, in := range r.inputs {
			r.inputs[i].Input = config.Input{Query: selectFrom(cmp.Or(list, "*"), in.Table, where)}
		}
		return
	}
	if list != "*" {
		r.load.Select = list
	}
	r.load.Where, r.load.SplitBy = where, bare(p.get("splitPk").text())
}
