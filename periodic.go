package plumline

import (
	"cmp"
	"slices"
	"time"

	"github.com/plumline/plumline/internal/change"
)

const (
	// smallTable is the number of rows for each of which a periodic table gets a minute between copies.
	smallTable = 1_000_000
	// refreshShare keeps a table of few but large rows from being copied all the time: one part in so many.
	refreshShare = 10
)

// periodicTables returns those that are not being refreshed.
func (b *board) periodicTables() (states []*change.TableState, wanted time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range b.periodic {
		states = append(states, t.state)
	}
	return states, b.freshSince
}

// askFresh has the small periodic tables refreshed now, and returns the time from which they will then date.
func (b *board) askFresh() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.freshSince = time.Now()
	b.wake()
	return b.freshSince
}

// outdated reports whether a table is one that askFresh has yet to bring up to a time.
func outdated(t *change.TableState, since time.Time) bool {
	return t.Phase == change.Periodic && t.RowsCopied <= smallTable && t.AsOf.Before(since)
}

// isFresh reports whether no table is outdated.
func (b *board) isFresh(since time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, tables := range []map[int64]*boardTable{b.open, b.periodic} {
		for _, t := range tables {
			if outdated(t.state, since) {
				return false
			}
		}
	}
	return true
}

// dueForRefresh returns the periodic tables whose time has come.
func (sc *scheduler) dueForRefresh() []*change.TableState {
	tables, wanted := sc.board.periodicTables()
	return slices.DeleteFunc(tables, func(t *change.TableState) bool {
		if sc.running[t.ID] || sc.goal != follow {
			return true
		}
		_, chosen := sc.config.PostgresFor(t.Name)
		usual := min(max(time.Minute*time.Duration(1+t.RowsCopied/smallTable), refreshShare*sc.brakes.took(t)), 24*time.Hour)
		return time.Since(t.AsOf) < cmp.Or(chosen, usual) && !outdated(t, wanted)
	})
}
