package binlog

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// An observation is one attempt to bring definitions from the server into the stream. They were read
// between two positions, and hold at any later one if no statement since the first has named them.
type observation struct {
	// touched has the last position at which a statement named each table or database.
	touched map[schema.Name]change.Order
	// reading is nil until the definitions were read.
	reading   *reading
	abandoned atomic.Bool
	// again delivers the names that must be tried again, once the others are in the queue.
	again chan []schema.Name
}

// A reading is what the server showed. A table that does not exist is nil.
type reading struct {
	after, before change.Order
	asked         map[schema.Name]*schema.Table
	// parents are the other tables from which changes cascade to those.
	parents map[schema.Name]*schema.Table
	// databases has the default collation of each database that was read whole.
	databases map[string]string
}

// Observe reads the definitions of tables and puts them in the stream as Observe steps, at a position
// where they hold. So it does for every table with no usable definition from which changes cascade to
// them. It returns once all steps are in the queue, which needs Run to reach the present.
func (s *Stream) Observe(ctx context.Context, names ...schema.Name) error {
	for pause := (backoff{5 * time.Millisecond, time.Second}); len(names) > 0; {
		again, err := s.attempt(ctx, names)
		if err == nil && len(again) > 0 {
			err = pause.wait(ctx)
		}
		if err != nil {
			return err
		}
		names = again
	}
	return nil
}

// Discover is Observe for every table that the server or the stream knows in the databases.
// DatabaseDefault steps come first.
func (s *Stream) Discover(ctx context.Context, databases ...string) error {
	names := make([]schema.Name, len(databases))
	for i, database := range databases {
		names[i].Database = database
	}
	return s.Observe(ctx, names...)
}

// attempt takes a name without a Table for a whole database.
func (s *Stream) attempt(ctx context.Context, names []schema.Name) (again []schema.Name, err error) {
	// What the stream has read before this point lies before the reading's first position too.
	o := &observation{touched: map[schema.Name]change.Order{}, again: make(chan []schema.Name, 1)}
	if err := s.lock(ctx); err != nil {
		return nil, err
	}
	s.reader.observations = append(s.reader.observations, o)
	s.unlock()
	defer o.abandoned.Store(true)

	seen, err := connected(ctx, s.server, func(conn *source.Conn) (*reading, error) { return read(ctx, conn, names) })
	if err != nil {
		return names, unlessChanged(err)
	}
	if err := s.lock(ctx); err != nil {
		return nil, err
	}
	o.reading = seen
	if r := s.reader; r.running && !r.assembler.open && r.serveObservations() != nil {
		s.Close() // events were lost, so none may follow
	}
	s.unlock()
	select {
	case again = <-o.again:
		return again, nil
	case <-s.life.Done():
		return nil, cause(ctx, errStopped)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func read(ctx context.Context, conn *source.Conn, names []schema.Name) (*reading, error) {
	after, err := WaitVisible(ctx, conn)
	if err != nil {
		return nil, err
	}
	seen := &reading{after: after.Order, databases: map[string]string{}}
	for _, n := range names {
		if n.Table != "" {
			continue
		}
		collations, err := conn.Databases(ctx)
		if err != nil {
			return nil, err
		}
		seen.databases[n.Database] = collations[n.Database]
	}
	if seen.asked, err = readTables(ctx, conn, names); err != nil {
		return nil, err
	}
	if seen.parents, err = readAncestors(ctx, conn, seen.asked); err != nil {
		return nil, err
	}
	before, err := conn.End(ctx)
	seen.before = before.Order
	return seen, err
}

// readTables gives an entry for each name, and for each table of a database that is named by itself.
func readTables(ctx context.Context, conn *source.Conn, names []schema.Name) (map[schema.Name]*schema.Table, error) {
	found, byDatabase := map[schema.Name]*schema.Table{}, map[string][]string{}
	for _, n := range names {
		byDatabase[n.Database] = append(byDatabase[n.Database], n.Table)
		if n.Table != "" {
			found[n] = nil
		}
	}
	for database, list := range byDatabase {
		if slices.Contains(list, "") {
			list = nil
		}
		tables, err := conn.Tables(ctx, database, list...)
		if err != nil {
			return nil, err
		}
		for _, t := range tables {
			found[t.Name] = t
		}
	}
	return found, nil
}

// readAncestors reads the other tables from which changes cascade to these, however indirectly.
func readAncestors(ctx context.Context, conn *source.Conn, tables map[schema.Name]*schema.Table) (map[schema.Name]*schema.Table, error) {
	ancestors := map[schema.Name]*schema.Table{}
	for generation := tables; len(generation) > 0; maps.Copy(ancestors, generation) {
		names := slices.DeleteFunc(parentsOf(slices.Collect(maps.Values(generation))...), func(n schema.Name) bool {
			_, given := tables[n]
			_, met := ancestors[n]
			return given || met
		})
		var err error
		if generation, err = readTables(ctx, conn, names); err != nil {
			return nil, err
		}
	}
	return ancestors, nil
}

// touch notes that the transaction which is being decoded names a table or a database.
func (r *reader) touch(n schema.Name) {
	for _, o := range r.observations {
		o.touched[n] = r.dump.order()
	}
}

// serveObservations emits those that are due. It must be called between transactions.
func (r *reader) serveObservations() (err error) {
	r.observations = slices.DeleteFunc(r.observations, func(o *observation) bool {
		if o.abandoned.Load() {
			return true
		}
		if err != nil || o.reading == nil || r.at.Order < o.reading.before {
			return false
		}
		again := r.inject(o)
		r.commit()
		if err = r.out.flush(); err == nil {
			o.again <- again
		}
		return true
	})
	return err
}

func (r *reader) inject(o *observation) (again []schema.Name) {
	seen := o.reading
	r.round++
	stale := func(n schema.Name) bool { return o.touched[n] > seen.after }
	for database, collation := range seen.databases {
		if n := (schema.Name{Database: database}); stale(n) {
			again = append(again, n)
			continue
		}
		r.catalog.ObserveDatabase(database, collation)
		r.announce(change.Schema{Op: change.DatabaseDefault, Name: schema.Name{Database: database}, Collation: collation})
		for _, n := range slices.AppendSeq(r.catalog.All(), maps.Keys(o.touched)) {
			_, exists := r.catalog.Table(n)
			if _, listed := seen.asked[n]; !listed && n.Database == database && n.Table != "" && (exists || stale(n)) {
				seen.asked[n] = nil
			}
		}
	}
	for n, t := range seen.parents {
		if known, exists := r.catalog.Table(n); (known == nil || known.Unsupported != "") && (t != nil || exists) {
			seen.asked[n] = t
		}
	}
	for _, n := range slices.SortedFunc(maps.Keys(seen.asked), workTablesLast) {
		// Dropping a database names only those of its tables that the catalog knows.
		if stale(n) || stale(schema.Name{Database: n.Database}) {
			again = append(again, n)
		} else {
			r.observe(n, seen.asked[n])
		}
	}
	return again
}

// workTablesLast lets the catalog know a table before the work tables that migrations name after it.
func workTablesLast(a, b schema.Name) int {
	depth := func(n schema.Name) int { return len(n.Table) - len(strings.TrimLeft(n.Table, "_")) }
	if d := depth(a) - depth(b); d != 0 {
		return d
	}
	return a.Compare(b)
}
