package binlog

import (
	"slices"
	"strings"
)

// An ending is the way in which a group of events ends.
type ending uint8

const (
	unfinished ending = iota
	// committed is also the end of a transaction that was rolled back but left something behind.
	committed
	prepared
	xaCommitted
	xaRolledBack
)

// A transaction is one group of events.
type transaction struct {
	opening
	ending  ending
	seconds uint32 // of the last event
	xid     string // as XA COMMIT spells it, in lower case
	events  spool
	// undone are the stretches of events that were rolled back, in order and apart. They stay in the
	// spool, since a table without transactions keeps their effect.
	undone     []stretch
	savepoints []savepoint
	// doubt says why the events may not show all that happened.
	doubt string
}

type stretch struct{ from, to int64 }

type savepoint struct {
	name string
	at   int64
}

func (t *transaction) reset() {
	t.events.reset()
	*t = transaction{events: t.events, undone: t.undone[:0], savepoints: t.savepoints[:0]}
}

func (t *transaction) setSavepoint(name []byte) {
	t.savepoints = append(t.savepoints, savepoint{unquote(name), t.events.size()})
}

func (t *transaction) rollBackTo(quoted []byte) {
	name := unquote(quoted)
	for i, s := range slices.Backward(t.savepoints) {
		if strings.EqualFold(s.name, name) {
			t.savepoints = t.savepoints[:i+1]
			t.undo(s.at)
			return
		}
	}
	t.doubt = "a transaction was rolled back to a savepoint that the binlog does not show"
}

// undo rolls back all events from a size of the spool on.
func (t *transaction) undo(from int64) {
	for len(t.undone) > 0 && t.undone[len(t.undone)-1].from >= from {
		t.undone = t.undone[:len(t.undone)-1]
	}
	t.undone = append(t.undone, stretch{from, t.events.size()})
}

// unquote reads an identifier, which the server quotes as the session's settings say.
func unquote(name []byte) string {
	if len(name) < 2 || name[0] != '`' && name[0] != '"' {
		return string(name)
	}
	quote := string(name[:1])
	return strings.ReplaceAll(string(name[1:len(name)-1]), quote+quote, quote)
}
