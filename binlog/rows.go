package binlog

import (
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

const tableIDSize = 6

// The flags of a rows event.
const (
	rowsEndStatement       = 0x01
	rowsNoForeignKeyChecks = 0x02
	// rowsCascadesLogged is set by MySQL from 9.6 on, unless InnoDB handles foreign keys.
	rowsCascadesLogged = 0x10
)

// A tableMap says which table the rows events with an id belong to. It points into its event.
type tableMap struct {
	id uint64
	// key is database and table together, as the event spells them.
	key, database, table []byte
	// layout is types and metadata together.
	layout, types, metadata []byte
}

func (m *tableMap) parse(body []byte) error {
	c := cursor{rest: body}
	m.id = c.fixed(tableIDSize)
	c.take(2)
	start := c.rest
	m.database = c.short()
	c.take(1)
	m.table = c.short()
	c.take(1)
	m.key, start = start[:len(start)-len(c.rest)], c.rest
	m.types = c.take(c.packed())
	m.metadata = c.take(c.packed())
	m.layout = start[:len(start)-len(c.rest)]
	return c.err
}

func (m *tableMap) name() schema.Name {
	return schema.Name{Database: string(m.database), Table: string(m.table)}
}

type rowsFormat struct {
	valid                      bool
	kind                       change.Kind
	extra, zipped, partialJSON bool
}

var rowsFormats = [256]rowsFormat{
	writeRowsV1Event:    {valid: true, kind: change.Insert},
	updateRowsV1Event:   {valid: true, kind: change.Update},
	deleteRowsV1Event:   {valid: true, kind: change.Delete},
	writeRowsEvent:      {valid: true, kind: change.Insert, extra: true},
	updateRowsEvent:     {valid: true, kind: change.Update, extra: true},
	deleteRowsEvent:     {valid: true, kind: change.Delete, extra: true},
	partialUpdateEvent:  {valid: true, kind: change.Update, extra: true, partialJSON: true},
	zippedWriteV1Event:  {valid: true, kind: change.Insert, zipped: true},
	zippedUpdateV1Event: {valid: true, kind: change.Update, zipped: true},
	zippedDeleteV1Event: {valid: true, kind: change.Delete, zipped: true},
	zippedWriteEvent:    {valid: true, kind: change.Insert, extra: true, zipped: true},
	zippedUpdateEvent:   {valid: true, kind: change.Update, extra: true, zipped: true},
	zippedDeleteEvent:   {valid: true, kind: change.Delete, extra: true, zipped: true},
}

// rows is a rows event taken apart.
type rows struct {
	rowsFormat
	tableID, flags uint64
	// inOld and inNew have a bit for each column that such an image holds.
	inOld, inNew []byte
	images       []byte
}

func (r *rows) parse(kind eventType, body []byte) error {
	c := cursor{rest: body}
	r.rowsFormat, r.tableID, r.flags = rowsFormats[kind], c.fixed(tableIDSize), c.fixed(2)
	if r.extra {
		c.take(c.fixed(2) - 2) // the length counts itself
	}
	bitmapSize := (c.packed() + 7) / 8
	if r.kind != change.Insert {
		r.inOld = c.take(bitmapSize)
	}
	if r.kind != change.Delete {
		r.inNew = c.take(bitmapSize)
	}
	r.images = c.rest
	return c.err
}
