package ddl

import (
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

func (r *run) tracksDatabase(database string) bool {
	return r.databases[database] != "" || r.inScope(schema.Name{Database: database})
}

// defineDatabase handles CREATE and ALTER DATABASE.
func (r *run) defineDatabase(cmd command) {
	if cmd.replace {
		r.dropDatabase(cmd.database)
	}
	current := r.databases[cmd.database]
	if !r.tracksDatabase(cmd.database) || cmd.conditional && current != "" {
		return
	}
	var e encoding
	for c := cmd.body; !c.done(); {
		if !e.take(&c) {
			c.next()
		}
	}
	if cmd.verb == verbCreateDatabase {
		current = r.stmt.ServerCollation
	} else if e == (encoding{}) {
		return
	}
	// An unknown collation is stored as none, so that the tables which need it are read anew.
	collation, _ := r.collation(e, current, r.stmt.ServerCollation)
	r.setDatabase(cmd.database, collation)
}

func (r *run) dropDatabase(database string) {
	for _, n := range r.tablesIn(database) {
		r.announce(change.Schema{Op: change.Drop, Name: n})
	}
	if r.tracksDatabase(database) {
		r.setDatabase(database, "")
	}
}

func (r *run) setDatabase(database, collation string) {
	if r.databases[database] = collation; collation == "" {
		delete(r.databases, database)
	}
	r.announce(change.Schema{Op: change.DatabaseDefault, Name: schema.Name{Database: database}, Collation: collation})
}
