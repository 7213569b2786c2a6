package job

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tailscale/hujson"

	"github.com/plumline/plumline/internal/config"
)

// models gives DataY's modes. Its update adds the rows that it does not find, whatever its manual says.
var models = map[string]string{"append": config.Append, "overwrite": config.Overwrite, "update": config.Upsert, "replace": config.Replace}

// readOutput makes a branch of an output and all that leads to it.
func readOutput(u *unit, now time.Time) *branch {
	target, schema := u.server()
	b := newBranch(target)
	if b.TargetSchema = bare(schema); target.dialect == postgres {
		b.TargetSchema = folded(schema)
	}
	var reads []read
	for _, from := range u.upstream {
		reads = append(reads, from.reads(now)...)
		b.Snapshot.Readers = min(max(b.Snapshot.Readers, from.get("parallelism").integer()), mostReaders)
	}
	// An exclusion holds for the whole branch, and so cannot go with tables that are named.
	if !slices.ContainsFunc(u.upstream, func(from *unit) bool { return !from.sendsPlannedSchemas() }) {
		u.doc.note("tables whose names end in _tmp or _backup are left out, as by DataY's %s", planner)
		b.Exclude = []string{"*.*_tmp", "*.*_backup"}
	}
	table, renamed := u.get("table").text(), u.get("tableMapping").object().byTable()
	pattern := u.load()
	for i := range reads {
		r := &reads[i]
		r.name = cmp.Or(renamed(cmp.Or(table, r.name)), table, r.name)
		if r.incremental != "" && pattern.Mode == config.Overwrite {
			u.get("model").refuse("is overwrite after an incrColumn, which would keep only the newest rows; use update or append")
		}
	}
	for _, r := range reads {
		b.add(r, pattern, reads, target.dialect)
	}
	if pattern.Mode == config.Overwrite && len(b.Loads) > 1 && slices.ContainsFunc(reads, func(r read) bool { return r.name == "" }) {
		u.refuse("would overwrite tables more than once; name the tables of each input")
	}
	return b
}

func (u *unit) sendsPlannedSchemas() bool {
	return len(u.upstream) > 0 && !slices.ContainsFunc(u.upstream, func(plan *unit) bool { return !plan.get("table").empty() })
}

// load returns what an output's options say of all its loads.
func (u *unit) load() config.Transfer {
	u.accept("batchSize")
	model := u.get("model").required()
	load := config.Transfer{Mode: models[strings.ToLower(model.text())]}
	if load.Mode == "" && !model.empty() {
		model.refuse("is %s, which is not supported; use append, overwrite, update or replace, or `plumline run` to follow changes", shown(model.text()))
	}
	// DataY drops only what it would overwrite, and skips rather than drops.
	if u.get("dropIfTableExists").boolean() {
		if load.Mode == config.Overwrite {
			load.IfExists = "drop"
		} else {
			u.doc.note("%s has no effect unless model is overwrite, as in DataY", u.get("dropIfTableExists").path)
		}
	}
	if u.get("skipIfTableExists").boolean() {
		load.IfExists = "skip"
	}
	if u.get("ignoreError").boolean() {
		load.ErrorLimit.Share = new(1.0)
	}
	for _, item := range u.get("header_map").list() {
		o := item.object()
		if from, to := o.get("source").text(), o.get("target").text(); from != "" && to != "" {
			load.Rename = append(load.Rename, config.ColumnName{Column: from, To: to})
		}
	}
	return load
}

// add puts a read into the first load that can take it, since the tables of one load go side by side.
// All reads for one table must share a load, or each would overwrite the last.
func (b *branch) add(r read, load config.Transfer, all []read, target dialect) {
	sharing := slices.DeleteFunc(slices.Clone(all), func(o read) bool { return r.name == "" || !strings.EqualFold(o.name, r.name) })
	unlike := func(o read) bool { return o.where != r.where || o.Query != "" }
	if r.name != "" && r.Table != "" && r.incremental == "" && !strings.HasSuffix(r.Table, "*") && slices.ContainsFunc(sharing, unlike) {
		r.Input, r.where = config.Input{Query: selectFrom("*", r.Table, r.where)}, ""
	}
	if r.name != "" && (len(sharing) > 1 || lastName(r.Table) != r.name) {
		if load.Into = sharing[0].name; !qualifiedName.MatchString(load.Into) {
			load.Into = target.quoted(load.Into)
		}
	}
	load.Name, load.Where, load.Incremental, r.Source = r.watermark, r.where, r.incremental, b.source(r.endpoint)
	i := slices.IndexFunc(b.Loads, func(o config.Transfer) bool {
		return o.Into == load.Into && o.Where == load.Where && o.Incremental == load.Incremental
	})
	if i < 0 {
		i, b.Loads = len(b.Loads), append(b.Loads, load)
	}
	b.Loads[i].From = append(b.Loads[i].From, r.Input)
}

func tableOf(e endpoint, table string) input { return input{e, config.Input{Table: table}} }
func queryOf(e endpoint, query string) input { return input{e, config.Input{Query: query}} }

// perTable reads one value for all tables, or an object with one for each, which may stand in a string.
func (n node) perTable() func(table string) string {
	if _, isObject := n.value.(*hujson.Object); !isObject {
		text := n.text()
		if !strings.HasPrefix(text, "{") {
			return func(string) string { return bare(text) }
		}
		inner, err := n.doc.parse([]byte(text))
		if n.value = inner.value; err != nil {
			n.refuse("%v", err)
		}
	}
	return n.object().byTable()
}

// byTable looks up options by a table's name, which is "" for tables that are not known yet.
func (o *object) byTable() func(table string) string {
	names := o.names()
	return func(table string) string {
		if table == "" && len(names) > 0 {
			o.refuse("is by table, which needs the input to list its tables")
		}
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, table) }); i >= 0 {
			return cmp.Or(o.get(table).text(), o.get(names[i]).text())
		}
		return ""
	}
}
