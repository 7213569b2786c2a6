package ddl

import (
	"maps"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// netMoves follows pairs of names in turn, and maps each table's first name to its last.
func netMoves(pairs []schema.Name) map[schema.Name]schema.Name {
	origins := map[schema.Name]schema.Name{}
	for pair := range slices.Chunk(pairs, 2) {
		origin, ok := origins[pair[0]]
		if !ok {
			origin = pair[0]
		}
		delete(origins, pair[0])
		origins[pair[1]] = origin
	}
	moves := map[schema.Name]schema.Name{}
	for to, from := range origins {
		if from != to {
			moves[from] = to
		}
	}
	return moves
}

// A renaming collects the steps of one statement, so that all are worked out from the state before.
type renaming struct {
	*run
	moves    map[schema.Name]schema.Name
	drops    []schema.Name
	renames  []change.Renamed
	arrivals []change.Schema
	details  map[schema.Name]map[string]indexDetail
	// unknownLeftovers have no definition to carry their Migration until they are observed.
	unknownLeftovers map[schema.Name]schema.Name
}

func (r *run) renameTables(pairs []schema.Name) {
	m := renaming{
		run: r, moves: netMoves(pairs),
		details: map[schema.Name]map[string]indexDetail{}, unknownLeftovers: map[schema.Name]schema.Name{},
	}
	sources := slices.SortedFunc(maps.Keys(m.moves), schema.Name.Compare)
	var children []schema.Name
	for _, from := range sources {
		for _, child := range r.referrers.of(from) {
			if _, moves := m.moves[child]; !moves && !slices.Contains(children, child) {
				children = append(children, child)
			}
		}
	}
	vacates := len(sources) == 1 && isLeftover(m.moves[sources[0]], sources[0]) && r.shadowOf(sources[0], ghostShadow) != nil
	for _, from := range sources {
		m.plan(from, m.moves[from], vacates)
	}
	m.commit()
	for _, n := range children {
		if t, _ := r.Table(n); t != nil {
			r.restate(r.moved(t, n, m.moves))
		}
	}
	if vacates {
		r.vacate(sources[0], ghostShadow)
		return
	}
	for _, from := range sources {
		r.disturb(from)
		r.disturb(m.moves[from])
	}
}

func (m *renaming) plan(from, to schema.Name, vacates bool) {
	e := m.tables[from]
	if e == nil {
		// An unknown name in a tracked database is a view or a sequence.
		if !m.inScope(from) && m.inScope(to) {
			m.arrive(change.Recopy, to, nil, "it was renamed from a table that is not replicated")
		}
		return
	}
	t := m.moved(e.table, to, m.moves)
	m.details[to] = e.details
	switch {
	case m.cutsOver(from):
		m.drops = append(m.drops, from)
		m.arrivals = append(m.arrivals, m.cutOver(to, t, e.migration))
	case vacates || m.isReplaced(from):
		m.leave(from, to, t)
	case m.inScope(to) && (e.migration != nil || !m.inScope(from)):
		m.drops = append(m.drops, from)
		m.arrive(change.Recopy, to, ordinary(t), "it was renamed from a table that is not replicated")
		m.arrivals[len(m.arrivals)-1].RowsOf = &from
	case m.inScope(to) || !m.inScope(from) || len(m.Children(from)) > 0:
		m.renames = append(m.renames, change.Renamed{From: from, To: to, Table: t})
	default:
		m.drops = append(m.drops, from)
	}
}

func (m *renaming) arrive(op change.SchemaOp, n schema.Name, t *schema.Table, reason string) {
	m.arrivals = append(m.arrivals, change.Schema{Op: op, Name: n, Table: t, Reason: reason})
}

// cutsOver reports whether a confirmed shadow takes the name of the table that it alters.
func (m *renaming) cutsOver(n schema.Name) bool {
	work := m.tables[n].migration
	return work != nil && work.Confirmed && isShadow(n, work.Of) && m.moves[n] == work.Of && m.tables[work.Of] != nil
}

func (m *renaming) isReplaced(n schema.Name) bool {
	return slices.ContainsFunc(m.workTables.of(n), m.cutsOver)
}

// leave handles the rows that a cut-over moves out of the way. The table keeps its name here.
func (m *renaming) leave(of, to schema.Name, t *schema.Table) {
	switch {
	case !m.inScope(to):
		return
	case !isLeftover(to, of):
		m.arrive(change.Recopy, to, t, "it holds the rows of "+of.String()+" from before an online schema change")
	case t == nil:
		m.arrive(change.Recopy, to, nil, "it was left behind by an online schema change")
		m.unknownLeftovers[to] = of
	default:
		t.Migration = &schema.Migration{Of: of, Confirmed: true}
		m.arrive(change.Observe, to, t, "")
	}
	m.arrivals[len(m.arrivals)-1].RowsOf = &of
}

func (m *renaming) commit() {
	arrives := func(n schema.Name) bool {
		return slices.ContainsFunc(m.arrivals, func(s change.Schema) bool { return s.Name == n })
	}
	for _, move := range m.renames {
		if _, leaves := m.moves[move.To]; !leaves && m.tables[move.To] != nil { // vacated by half a cut-over
			m.drops = append(m.drops, move.To)
		}
	}
	for _, n := range m.drops {
		// A table whose name is filled again is copied over, which keeps what depends on it.
		if !arrives(n) || m.tables[n].migration != nil {
			m.announce(change.Schema{Op: change.Drop, Name: n})
		}
	}
	if len(m.renames) > 0 {
		for _, move := range m.renames {
			m.remove(move.From)
		}
		for _, move := range m.renames {
			m.put(move.To, move.Table)
		}
		m.announce(change.Schema{Op: change.Rename, Renames: m.renames})
	}
	for _, step := range m.arrivals {
		m.announce(step)
	}
	for n, of := range m.unknownLeftovers {
		m.tables[n].migration = &schema.Migration{Of: of, Confirmed: true}
	}
	for n, details := range m.details {
		if e := m.tables[n]; e != nil && e.table != nil {
			e.details = details
		}
	}
}
