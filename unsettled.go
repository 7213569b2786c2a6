package plumline

import (
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// unsettled returns the tables that are not live, and those whose definition must be read.
func (b *board) unsettled() []*change.TableState {
	b.mu.Lock()
	defer b.mu.Unlock()
	states := make([]*change.TableState, 0, len(b.open))
	for _, t := range b.open {
		states = append(states, t.state)
	}
	return states
}

// copiesUnderWay returns their numbers, and one that no committed copy's exceeds.
func (b *board) copiesUnderWay() (newest int64, numbers []int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range b.open {
		if t.state.Copy != nil {
			numbers = append(numbers, t.state.Copy.Number)
		}
	}
	return b.checkpoint.Batch, numbers
}

// awaitsParent reports whether a cascade can reach a table through one that is about to be copied.
// Such a cascade would force a second copy.
func (b *board) awaitsParent(t *change.TableState) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t.Copy != nil {
		return false
	}
	for ancestor := range b.ancestors(t) {
		if above := b.ancestors(ancestor.state); len(above) > 0 && !above[b.tables[t.ID]] &&
			(ancestor.state.Phase == change.Pending || ancestor.state.Phase == change.Copying) {
			return true
		}
	}
	return false
}

// ancestors returns the tables whose changes can cascade to t.
func (b *board) ancestors(t *change.TableState) map[*boardTable]bool {
	found := map[*boardTable]bool{}
	for todo := []*schema.Table{t.Definition}; len(todo) > 0; todo = todo[1:] {
		if todo[0] == nil {
			continue
		}
		for _, key := range todo[0].ForeignKeys {
			if parent := b.byName[key.Parent]; key.Acts() && parent != nil && !found[parent] {
				found[parent], todo = true, append(todo, parent.state.Definition)
			}
		}
	}
	return found
}
