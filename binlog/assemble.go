package binlog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var errOutOfTurn = errors.New("an event does not fit the transaction around it")

// An assembler gathers events into transactions.
type assembler struct {
	transaction
	// open says that a transaction has started and not ended.
	open bool
	// matters says whether a table's rows are worth keeping. If it is nil, all are.
	matters func(m *tableMap) bool
	// ignored are the ids of the current statement's tables that are not.
	ignored  []uint64
	tableMap tableMap
	payloads payloadReader
	inflater inflater
}

func newAssembler(spoolDir string, matters func(*tableMap) bool) *assembler {
	return &assembler{transaction: transaction{events: spool{dir: spoolDir}}, matters: matters}
}

func (a *assembler) close() {
	a.reset()
	a.payloads.close()
}

// add takes the next event, and returns the transaction that it ends, if any. That is valid until
// the next call.
func (a *assembler) add(e *event) (*transaction, error) {
	if a.ending != unfinished {
		a.reset()
	}
	if err := a.take(e); err != nil || a.ending == unfinished {
		return nil, err
	}
	a.open, a.seconds = false, e.seconds
	return &a.transaction, nil
}

func (a *assembler) take(e *event) (err error) {
	switch e.kind {
	case gtidEvent, anonymousEvent, taggedGTIDEvent, domainGTIDEvent:
		if a.open {
			return errOutOfTurn
		}
		a.open, a.ignored = true, a.ignored[:0]
		a.opening, err = parseOpening(e)
	case queryEvent, zippedQueryEvent:
		return a.takeQuery(e)
	case tableMapEvent:
		return a.takeTableMap(e)
	case xidEvent:
		a.ending = committed
	case prepareEvent:
		return a.takePrepare(e)
	case payloadEvent:
		return a.payloads.each(e.body, func(inner event) error {
			if a.ending != unfinished || inner.kind == payloadEvent {
				return errOutOfTurn
			}
			return a.take(&inner)
		})
	case incidentEvent:
		a.doubt = "the source logged an incident: some changes are missing from its binlog"
		a.endStatement()
	case executeLoadEvent:
		a.doubt = "LOAD DATA was logged as a statement, not as rows"
		a.endStatement()
	case formatEvent:
		if a.open { // the server crashed while it wrote the file before
			a.gtid, a.ending = gtid{}, committed
			a.undo(0)
		}
	case intVarEvent, randEvent, userVarEvent, beginLoadEvent, appendBlockEvent, deleteFileEvent: // only a statement uses them
	case rotateEvent, stopEvent, heartbeatEvent, ignorableEvent, rowsQueryEvent, previousGTIDsEvent, contextEvent,
		viewChangeEvent, annotateEvent, checkpointEvent, gtidListEvent, startEncryptionEvent:
	default:
		if rowsFormats[e.kind].valid {
			return a.takeRows(e)
		}
		if e.flags&flagIgnorable == 0 {
			return fmt.Errorf("events of type %d are unknown to this version of Plumline; upgrade it, or turn off the feature that logs them", e.kind)
		}
	}
	return err
}

// endStatement ends a group that consists of one statement.
func (a *assembler) endStatement() {
	if !a.begins {
		a.ending = committed
	}
}

func (a *assembler) takeQuery(e *event) error {
	q, err := parseQuery(e.kind, e.body, &a.inflater)
	if err != nil {
		return err
	}
	// The server writes these statements itself, so each has one spelling.
	var rest []byte
	starts := func(prefix string) (found bool) {
		rest, found = bytes.CutPrefix(q.sql, []byte(prefix))
		return found
	}
	switch {
	case string(q.sql) == "BEGIN":
		a.open, a.begins = true, true
	case string(q.sql) == "COMMIT":
		a.ending = committed
	case string(q.sql) == "ROLLBACK":
		a.undo(0)
		a.ending = committed
	case starts("SAVEPOINT "):
		a.setSavepoint(rest)
	case starts("ROLLBACK TO "):
		a.rollBackTo(rest)
	case starts("XA START "):
		a.open, a.begins, a.prepares = true, true, true
	case starts("XA END "):
	case starts("XA COMMIT "):
		a.ending, a.xid = xaCommitted, strings.ToLower(string(rest))
	case starts("XA ROLLBACK "):
		a.ending, a.xid = xaRolledBack, strings.ToLower(string(rest))
	case a.void:
		a.endStatement()
	default:
		a.endStatement()
		return a.events.add(e.kind, e.body)
	}
	return nil
}

func (a *assembler) takePrepare(e *event) error {
	c := cursor{rest: e.body}
	onePhase, format, globalSize, branchSize := c.fixed(1), c.fixed(4), c.fixed(4), c.fixed(4)
	a.ending, a.xid = prepared, fmt.Sprintf("x'%x',x'%x',%d", c.take(globalSize), c.take(branchSize), format)
	if onePhase != 0 {
		a.ending = committed
	}
	return c.err
}

func (a *assembler) takeTableMap(e *event) error {
	if !a.begins {
		return errOutOfTurn
	}
	m := &a.tableMap
	if err := m.parse(e.body); err != nil {
		return err
	}
	a.ignored = slices.DeleteFunc(a.ignored, func(id uint64) bool { return id == m.id })
	// What matters may change between a prepare and its commit.
	if a.matters != nil && !a.prepares && !a.matters(m) {
		a.ignored = append(a.ignored, m.id)
		return nil
	}
	return a.events.add(e.kind, e.body)
}

func (a *assembler) takeRows(e *event) error {
	if !a.begins {
		return errOutOfTurn
	}
	c := cursor{rest: e.body}
	ignored := slices.Contains(a.ignored, c.fixed(tableIDSize))
	if c.fixed(2)&rowsEndStatement != 0 {
		a.ignored = a.ignored[:0]
	}
	if ignored || c.err != nil {
		return c.err
	}
	return a.events.add(e.kind, e.body)
}
