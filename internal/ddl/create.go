package ddl

import (
	"errors"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

var errModel = errors.New("the table that it is like has no known definition")

func (r *run) createTable(cmd command) {
	n := cmd.names[0]
	filled := fillsFromQuery(cmd.body)
	const unlogged = "CREATE TABLE ... SELECT was logged as a statement, not as rows"
	if filled {
		defer r.unbounded(cmd.body, unlogged)
	}
	if !r.tracks(n) || cmd.conditional && r.tables[n] != nil && !r.vacated(n) {
		return
	}
	if filled {
		r.drop(n)
		r.recopy(n, nil, unlogged)
		return
	}
	made, sentry, err := r.newTable(n, cmd.body)
	if r.err != nil {
		return
	}
	r.drop(n)
	if err != nil {
		r.recopy(n, nil, "CREATE TABLE could not be followed: "+err.Error())
		return
	}
	made.table.Migration = r.migrationFor(made.table, sentry)
	r.announce(change.Schema{Op: change.Create, Name: n, Table: made.table})
	r.tables[n].details = made.details
}

func fillsFromQuery(body cursor) bool {
	return slices.ContainsFunc(body, func(t token) bool { return t.is("SELECT", "TABLE") }) ||
		body.find("AS") >= 0 || body.find("VALUES") >= 0
}

func (r *run) newTable(n schema.Name, body cursor) (made entry, sentry bool, err error) {
	if r.doubtfulText && body.find("START", "TRANSACTION") < 0 { // only the server ends a statement so
		return made, false, errDoubt
	}
	list := body.group()
	if list == nil {
		list = body
	}
	if list.take("LIKE") {
		made, err = r.tableLike(n, r.tableName(&list))
		return made, false, err
	}
	d := draft{run: r, old: &schema.Table{Name: n, Engine: "innodb", Collation: r.databases[n.Database]}}
	for _, item := range items(list) {
		clauses, err := r.additions(item)
		if err != nil {
			return made, false, err
		}
		d.clauses = append(d.clauses, clauses...)
	}
	partitions := body.cut(body.find("PARTITION", "BY"))
	if err = d.options.read(body); err != nil {
		return made, false, err
	}
	if at := slices.IndexFunc(partitions, func(t token) bool { return t.is("ENGINE") }); at >= 0 && d.options.engine == "" {
		engine := partitions[at+1:] // the partitions may name it in the table's place
		if err = d.options.takeEngine(&engine); err != nil {
			return made, false, err
		}
	}
	if made.table, err = d.build(); err != nil {
		return made, false, err
	}
	if made.details = d.details(); partitions != nil {
		made.table.Partitioning, err = r.partitioning(partitions)
	}
	return made, d.options.sentry, err
}

func (r *run) tableLike(n, model schema.Name) (entry, error) {
	var like entry
	if e := r.tables[model]; e != nil {
		like = entry{table: e.table, details: e.details}
	} else if !r.inScope(model) {
		t, err := r.server.Lookup(model)
		r.failed(err)
		like.table = t
	}
	if like.table == nil || like.table.Unsupported != "" || r.temporary[model] > 0 {
		return like, errModel
	}
	if !slices.Contains(plainEngines, like.table.Engine) {
		return like, errEngine
	}
	t := *like.table
	t.Name, t.ForeignKeys, t.Migration, t.Columns = n, nil, nil, slices.Clone(t.Columns)
	for i := range t.Columns {
		t.Columns[i].As = ""
	}
	like.table = &t
	return like, nil
}
