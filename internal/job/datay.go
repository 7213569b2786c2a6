package job

import (
	"cmp"
	"slices"
	"time"
)

// The components of DataY that make up a load.
const (
	planner     = "GenerateTableSelectSql"
	queryInput  = "SqlInput"
	tableInput  = "StreamJdbcInput"
	tableOutput = "StreamJdbcOutput"
)

// feeds says which components each may send to.
var feeds = map[string]string{planner: queryInput, queryInput: tableOutput, tableInput: tableOutput, tableOutput: ""}

// A unit is a node of a DataY graph.
type unit struct {
	*object
	id, component string
	upstream      []*unit
	sends         bool
}

func readDataY(file *object, options Options) Job {
	job := Job{Tool: "DataY"}
	file.accept("version", "name", "id")
	units, whole := readGraph(file)
	if !whole {
		for _, u := range units {
			u.names() // their options cannot be judged out of their place
		}
		return job
	}
	for _, u := range units {
		if u.component == tableOutput {
			job.Branches = append(job.Branches, readOutput(u, options.Now).finish())
		}
	}
	return job
}

// readGraph reports whether the graph consists of whole paths from an input to an output.
func readGraph(file *object) (units []*unit, whole bool) {
	before := len(file.doc.refusal.Problems)
	find := func(id string) int { return slices.IndexFunc(units, func(u *unit) bool { return u.id == id }) }
	for _, item := range file.get("units").required().list() {
		u := &unit{object: item.object()}
		u.id, u.component = u.get(".id").required().text(), u.get(".name").required().text()
		// An editor keeps its drawing here.
		u.accept("parallelism", ".label", "label", "x", "y", "position")
		if _, known := feeds[u.component]; !known && u.component != "" {
			item.refuse("is a %s, which is not supported; %s", shown(u.component), insteadOfUnit(u.component))
		}
		if find(u.id) >= 0 {
			u.get(".id").refuse("is that of an earlier unit too")
		}
		units = append(units, u)
	}
	for _, item := range file.get("connections").required().list() {
		connection := item.object()
		connection.accept("sourcePort", "targetPort", "id")
		end := func(name string) *unit {
			if i := find(connection.get(name).text()); i >= 0 {
				return units[i]
			}
			connection.get(name).refuse("is not the .id of a unit")
			return nil
		}
		from, to := end("sourceId"), end("targetId")
		if from == nil || to == nil || slices.Contains(to.upstream, from) {
			continue
		}
		from.sends, to.upstream = true, append(to.upstream, from)
		next, fromKnown := feeds[from.component]
		if _, toKnown := feeds[to.component]; fromKnown && toKnown && next != to.component {
			item.refuse("leads from a %s to a %s, which is not supported; for steps that follow each other, list `loads` in a config", from.component, to.component)
		}
	}
	if len(file.doc.refusal.Problems) > before {
		return units, false
	}
	for _, u := range units {
		if u.component == tableOutput && len(u.upstream) == 0 || u.component != tableOutput && !u.sends {
			u.refuse("is not on a path from an input to an output; connect it or remove it")
		}
	}
	return units, len(file.doc.refusal.Problems) == before
}

// server returns a unit's server, and the database or schema of its tables.
func (u *unit) server() (e endpoint, schema string) {
	n := u.get("datasource")
	if other := u.get("sourceId"); n.empty() && !other.empty() {
		n = other
	}
	if n.required().empty() {
		return e, u.get("schema").text()
	}
	o := n.object()
	o.accept("type", "driver", "name", "id")
	e, ok := o.get("url").alternatives(o.get("username").text(), o.get("password").verbatim())
	if ok && e.user == "" {
		o.get("username").required()
	}
	return e, cmp.Or(u.get("schema").text(), o.get("dbschema").text())
}

// A read is a table, all tables or a query, on its way to an output.
type read struct {
	input
	where, incremental string
	// watermark stands in for a where that changes with the clock, which would make each run a first one.
	watermark string
	// name is what the rows are called on their way, and empty for all tables.
	name string
}

// reads returns what a unit sends on.
func (u *unit) reads(now time.Time) []read {
	e, schema := u.server()
	if u.component != queryInput {
		return u.tableReads(e, schema, now)
	}
	name := u.get("outputTable").text()
	if query := u.get("sql").timed(now); query != "" {
		if len(u.upstream) > 0 {
			u.get("sql").refuse("would run once for each statement that the unit receives; remove it, or the connection to the unit")
		}
		if e.dialect == mysql {
			e.database = cmp.Or(e.database, schema)
		}
		return []read{{input: queryOf(e, query), name: cmp.Or(name, "sql_query_result")}}
	}
	if len(u.upstream) == 0 {
		u.refuse("needs sql, or a connection from a %s", planner)
	}
	var reads []read
	for _, plan := range u.upstream {
		// The statements run on this unit's server, whichever the planner looked at.
		_, planned := plan.server()
		plan.accept("partitionCount", "enablePartition")
		reads = append(reads, plan.tableReads(e, planned, now)...)
	}
	for i := range reads {
		reads[i].name = cmp.Or(name, reads[i].name)
	}
	return reads
}

func (u *unit) tableReads(e endpoint, schema string, now time.Time) []read {
	prefix := ""
	if e.dialect == mysql {
		if e.database = cmp.Or(schema, e.database); e.database == "" {
			u.get("schema").refuse("is missing, and the datasource names no database either")
		}
	} else {
		prefix = e.dialect.quoted(cmp.Or(schema, e.schema, "public")) + "."
	}
	where, incremental := "", func(string) string { return "" }
	if u.component == tableInput {
		u.accept("fetchSize", "batchSize")
		where, incremental = u.get("where").timed(now), u.get("incrColumn").perTable()
	}
	of := func(table, name string) read {
		r := read{input: tableOf(e, table), where: where, incremental: incremental(name), name: name}
		if r.incremental != "" && where != u.get("where").sql() {
			r.watermark = u.get("where").sql()
		}
		return r
	}
	var reads []read
	for _, table := range u.get("table").names() {
		name := lastName(table)
		if table == name || oneName.MatchString(table) {
			table = prefix + e.dialect.quoted(table)
		}
		reads = append(reads, of(table, name))
	}
	if len(reads) == 0 {
		return []read{of(prefix+"*", "")}
	}
	return reads
}
