package binlog

import (
	"context"
	"errors"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/ddl"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

var errEmptyImage = errors.New("the binlog shows a row without any of its columns")

// A decoder turns finished transactions into events.
type decoder struct {
	*Options
	facts   *facts
	catalog *ddl.Catalog
	out     *output
	// emit adds an event to out, as part of the current transaction.
	emit func(*change.Event)
	// touched is told of every table whose definition a statement may have changed. For a database
	// itself, the name has no Table.
	touched func(schema.Name)

	// revision counts the catalog's changes and round the observations, both from 1.
	revision, round uint64
	tables          map[string]*table // by tableMap.key
	shapes          map[schema.Name]shaped
	mappings        map[uint64]mapping // by table id
	// recopied says that the current transaction has asked for a new copy of everything.
	recopied bool
	inflater inflater
	event    change.Event
}

func (d *decoder) decode(ctx context.Context, t *transaction) error {
	clear(d.mappings)
	d.recopied = false
	undone := t.undone
	err := t.events.each(func(at int64, kind eventType, body []byte) (err error) {
		for len(undone) > 0 && undone[0].to <= at {
			undone = undone[1:]
		}
		switch kind {
		case tableMapEvent:
			err = d.decodeTableMap(ctx, body)
		case queryEvent, zippedQueryEvent:
			err = d.decodeQuery(kind, body)
		default:
			err = d.decodeRows(ctx, kind, body, len(undone) > 0 && undone[0].from <= at)
		}
		if err != nil {
			return err
		}
		return d.out.flushIfFull()
	})
	if err == nil && t.doubt != "" {
		d.recopyAll(t.doubt)
	}
	return err
}

func (d *decoder) decodeTableMap(ctx context.Context, body []byte) error {
	var m tableMap
	if err := m.parse(body); err != nil {
		return err
	}
	d.mappings[m.id] = d.bind(ctx, d.tableOf(&m), &m)
	return ctx.Err()
}

func (d *decoder) decodeRows(ctx context.Context, kind eventType, body []byte, undone bool) error {
	var r rows
	if err := r.parse(kind, body); err != nil {
		return err
	}
	m, mapped := d.mappings[r.tableID]
	switch {
	case !mapped && len(r.images) == 0: // it only ends a statement
		return nil
	case !mapped:
		return errors.New("a rows event has no table map")
	}
	t := m.table
	d.refresh(t)
	if undone && t.definition != nil && t.definition.Transactional() {
		return nil
	}
	if t.suspect || t.definition == nil && t.exists {
		d.announce(d.catalog.RowsSeen(t.name)...)
		d.refresh(t)
	}
	cascades := t.parent && r.kind != change.Insert
	noCascade := r.flags&rowsNoForeignKeyChecks != 0 || r.flags&rowsCascadesLogged != 0 && !d.facts.MariaDB
	if t.definition != nil && (t.wanted || cascades) {
		err := m.err
		if m.images != nil {
			err = d.emitRows(&m, &r, noCascade)
		}
		if err == nil || source.Transient(err) || ctx.Err() != nil {
			return err
		}
		d.forget(t.name, "its rows in the binlog cannot be read: "+err.Error())
		d.refresh(t)
	}
	if t.definition == nil {
		d.dropRows(t, cascades && !noCascade)
	}
	return nil
}

func (d *decoder) emitRows(m *mapping, r *rows, noCascade bool) (err error) {
	t, images, data := m.table, m.images, r.images
	if r.zipped {
		if data, err = d.inflater.inflate(data); err != nil {
			return err
		}
	}
	if len(data) == 0 {
		return errEmptyImage
	}
	out, partial := d.out.room(len(data)+len(data)/4+256), false
	for len(data) > 0 {
		var lacks bool
		before := len(data)
		if r.kind != change.Insert {
			if out, data, lacks, err = images.AppendOld(out, data, r.inOld, t.keptOld); err != nil {
				return err
			}
			partial = partial || lacks
		}
		if r.kind != change.Delete {
			if out, data, lacks, err = images.AppendNew(out, data, r.inNew, r.partialJSON); err != nil {
				return err
			}
			partial = partial || lacks
		}
		if len(data) == before {
			return errEmptyImage
		}
	}
	d.event = change.Event{
		Kind: r.kind, Table: t.definition, Rows: d.out.keep(out),
		Partial: partial, NoCascade: noCascade, Altered: m.codec.TakeAltered(),
	}
	d.emit(&d.event)
	return nil
}

// dropRows makes up for rows that cannot be read. The table itself is copied once it is observed.
func (d *decoder) dropRows(t *table, cascades bool) {
	if t.tracked && !t.exists {
		d.forget(t.name, "the binlog has rows for it, and its definition is not known")
	}
	// A child's new copy starts with an observation, which takes in its parents. So once in each
	// round is enough.
	if cascades && t.orphaned != d.round {
		t.orphaned = d.round
		d.recopyDescendants(t.name, "changes cascade to it from "+t.name.String()+
			", whose rows in the binlog cannot be read; the account needs SELECT on that table", map[schema.Name]bool{t.name: true})
	}
}
