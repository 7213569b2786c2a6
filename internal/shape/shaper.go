// Package shape applies the rules that act inside the daemon: which tables and columns are replicated,
// under which names and types, and behind which masks. It does so by rewriting definitions. Package
// value then reads rows as those say, and package target has the server filter and extend them.
package shape

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"sync"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
)

// A Shaper applies the rules to the tables of one source. It follows them through the source's
// schema steps, which it must see in order. It is safe for concurrent use.
type Shaper struct {
	config *config.Config
	hash   schema.Mask

	mu     sync.Mutex
	tables map[schema.Name]*memory
	// admitted holds the tables that are or were replicated. Once closed, any other is a new table.
	admitted map[schema.Name]bool
	closed   bool
}

// A memory is what is known of one table.
type memory struct {
	// shaped is nil while the definition is unknown.
	shaped *schema.Table
	// lineage is kept for every table, and stored if it is ruled. Then it outlasts the table too, since
	// a restore or a swap may bring the same columns back under the same name.
	lineage schema.Lineage
	ruled   bool
}

// New returns a Shaper that goes on from the stored states. The settings are those of one source.
func New(cfg *config.Config, states []change.TableState) *Shaper {
	id := sha256.Sum256([]byte("plumline mask key " + cfg.MaskKey))
	s := &Shaper{
		config: cfg, hash: schema.Mask{With: schema.Hash, KeyID: hex.EncodeToString(id[:4]), Key: schema.Secret(cfg.MaskKey)},
		tables: map[schema.Name]*memory{}, admitted: map[schema.Name]bool{},
	}
	// Present tables come last, and so have the last word on their names.
	dropped := func(state change.TableState) bool { return state.Phase == change.Dropped }
	present := slices.DeleteFunc(slices.Clone(states), dropped)
	gone := slices.DeleteFunc(slices.Clone(states), func(state change.TableState) bool { return !dropped(state) })
	for _, state := range append(gone, present...) {
		if state.Phase != change.Tracked {
			s.admitted[state.Name], s.closed = true, true
		}
		m := &memory{ruled: state.Lineage != nil}
		if s.tables[state.Name] = m; m.ruled {
			m.lineage = *state.Lineage
		}
		for _, former := range m.lineage.Names {
			if s.tables[former] == nil {
				s.tables[former] = &memory{lineage: m.lineage, ruled: true}
			}
		}
		s.shape(state.Definition, nil)
	}
	return s
}

// vacate notes that a name has no table any more.
func (s *Shaper) vacate(n schema.Name) {
	if m := s.memory(n); m.ruled {
		s.tables[n] = &memory{lineage: m.lineage, ruled: true}
	} else {
		delete(s.tables, n)
	}
}

func (s *Shaper) memory(n schema.Name) *memory {
	if s.tables[n] == nil {
		s.tables[n] = &memory{}
	}
	return s.tables[n]
}

// Wanted reports whether the rules have a table replicated, given that its database is.
func (s *Shaper) Wanted(n schema.Name) bool {
	rules := s.config.For(n)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !rules.Skip && (!s.closed || s.config.NewTables != "ignore" || rules.Named) {
		s.admitted[n] = true
	}
	return !rules.Skip && s.admitted[n]
}

// Close says that all present tables have been asked about, so that any other is a new one.
func (s *Shaper) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}

// Table shapes a table's present definition, which may have been shaped before. Nil gives nil.
func (s *Shaper) Table(t *schema.Table) *schema.Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shape(t, nil)
}

// Step rewrites a source's step, so that it speaks of shaped definitions.
func (s *Shaper) Step(step *change.Schema) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch step.Op {
	case change.Rename:
		s.rename(step)
	case change.Drop:
		s.vacate(step.Name)
	case change.Alter:
		s.alter(step)
	case change.DeleteRange:
		s.deleteRange(step)
	case change.Create, change.Recopy, change.Observe:
		m := s.memory(step.Name)
		if step.RowsOf != nil && s.tables[*step.RowsOf] != nil {
			m.lineage = inherited(m.lineage, s.tables[*step.RowsOf].lineage, *step.RowsOf)
		}
		m.shaped, m.lineage.Columns = nil, renamed(m.lineage.Columns, step.ColumnRenames)
		step.Table = s.shape(step.Table, nil)
	default:
	}
}

func (s *Shaper) rename(step *change.Schema) {
	step.Renames = slices.Clone(step.Renames)
	moved, admitted := map[schema.Name]*memory{}, map[schema.Name]bool{}
	for _, move := range step.Renames {
		// A table that takes the place of another is taken for it, by the rules that followed that one too.
		heir := inherited(s.memory(move.To).lineage, s.memory(move.From).lineage, move.From)
		moved[move.To], admitted[move.To] = &memory{lineage: heir, ruled: s.tables[move.From].ruled}, s.admitted[move.From] || s.admitted[move.To]
	}
	for _, move := range step.Renames {
		s.vacate(move.From)
	}
	maps.Copy(s.tables, moved)
	maps.Copy(s.admitted, admitted)
	for i := range step.Renames {
		step.Renames[i].Table = s.shape(step.Renames[i].Table, nil)
	}
}

func (s *Shaper) alter(step *change.Schema) {
	old, whole, from := s.memory(step.Name).shaped, step.Table, step.From
	if old == nil {
		step.Table = s.shape(whole, nil)
		return
	}
	step.Table, step.From = s.shape(whole, from), nil
	for i := range step.Table.Columns {
		column, at := &step.Table.Columns[i], -1
		if was := from[whole.Column(column.Name)]; was >= 0 {
			at = old.Column(old.Plain().Columns[was].Name)
			if at < 0 || old.Columns[at].Mask != column.Mask || column.Masked() && !sameText(&old.Columns[at], column) {
				*step = change.Schema{Op: change.Recopy, Name: step.Name, Table: step.Table, Reason: "the rules now give other values for its column " + column.Name}
				return
			}
		}
		step.From = append(step.From, at)
	}
}

// sameText reports whether a value that an Alter has kept still prints the same, and so hashes the same.
func sameText(a, b *schema.Column) bool {
	textual := func(c *schema.Column) bool { return c.Charset != "" && c.As == "" }
	return a.As == b.As && a.Scale == b.Scale && (a.Kind == b.Kind && a.Type == b.Type || textual(a) && textual(b))
}

// deleteRange gives up on bounds that were written for other values than the target has.
func (s *Shaper) deleteRange(step *change.Schema) {
	t := s.memory(step.Name).shaped
	if t == nil {
		return
	}
	r := *step.Range
	if r.Column = t.Column(t.Plain().Columns[r.Column].Name); r.Column >= 0 && t.Columns[r.Column].As == "" && !t.Columns[r.Column].Masked() {
		step.Range = &r
		return
	}
	*step = change.Schema{Op: change.Recopy, Name: step.Name, Table: t, Reason: "a partition was removed, and a rule changes or hides its column"}
}
