package binlog

import (
	"bytes"
	"context"
	"errors"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/value"
)

// rememberedTables bounds the memory that ever new table names can take.
const rememberedTables = 1 << 16

// A table is what the decoder has worked out about a name in table maps.
type table struct {
	name schema.Name
	// revision is that of the catalog when the fields up to keptOld were set.
	revision        uint64
	tracked, exists bool
	// definition is nil if the rows cannot be read.
	definition *schema.Table
	// wanted says that all rows are emitted, and parent that updates and deletes are.
	wanted, parent bool
	// suspect says that it passes for a migration's work table by its name alone.
	suspect bool
	// keptOld marks the columns that old images keep. It is nil for all.
	keptOld []bool

	codec  *value.Codec
	layout []byte // of the table map that images is for
	images *value.Images
	// orphaned is the round of observations in which its children were last told to copy again.
	orphaned uint64
}

func (t *table) matters() bool { return t.wanted || t.parent || t.suspect || t.tracked && !t.exists }

// A shaped is a definition in the catalog, and its form under the user's rules.
type shaped struct{ plain, shaped *schema.Table }

// shape gives the same pointer for as long as the catalog does.
func (d *decoder) shape(t *schema.Table) *schema.Table {
	if t == nil {
		return nil
	}
	s := d.shapes[t.Name]
	if s.plain != t {
		s = shaped{t, d.Shaper.Table(t)}
		d.shapes[t.Name] = s
	}
	return s.shaped
}

func (d *decoder) tableOf(m *tableMap) *table {
	t := d.tables[string(m.key)]
	if t == nil {
		if len(d.tables) >= rememberedTables {
			clear(d.tables)
		}
		t = &table{name: m.name()}
		d.tables[string(m.key)] = t
	}
	d.refresh(t)
	return t
}

func (d *decoder) refresh(t *table) {
	if t.revision != d.revision {
		d.workOut(t)
	}
}

func (d *decoder) workOut(t *table) {
	known, exists := d.catalog.Table(t.name)
	if known != nil {
		t.name = known.Name // the event's spelling may differ in case
	}
	children := d.catalog.Children(t.name)
	t.revision, t.exists, t.tracked = d.revision, exists, exists || d.Tracked(t.name)
	t.wanted, t.parent, t.suspect = t.tracked && d.Wanted(t.name), len(children) > 0, false
	if known != nil && known.Migration != nil {
		t.wanted, t.suspect = false, !known.Migration.Confirmed
		// A shadow that refers to itself is its own parent.
		t.parent = len(children) > 1 || t.parent && children[0] != known
	}
	if known != nil && known.Unsupported != "" {
		known = nil
	}
	if definition := d.shape(known); definition != t.definition {
		t.definition, t.codec, t.images = definition, nil, nil
	}
	t.keptOld = keptColumns(t.definition, children)
}

func keptColumns(t *schema.Table, children []*schema.Table) []bool {
	if t == nil || t.Key() == nil {
		return nil
	}
	places := t.Key()
	for _, child := range children {
		for _, f := range child.ForeignKeys {
			if f.Parent == t.Name && f.Acts() {
				places = append(places, t.Places(f.ParentColumns)...)
			}
		}
	}
	kept := make([]bool, len(t.Columns))
	for _, place := range places {
		kept[place] = true
	}
	return kept
}

// A mapping is a table map of the current transaction.
type mapping struct {
	table *table
	codec *value.Codec
	// images is nil if the table has no definition, or if err says why the map does not fit it.
	images *value.Images
	err    error
}

func (d *decoder) bind(ctx context.Context, t *table, m *tableMap) mapping {
	if t.definition == nil || !t.wanted && !t.parent && !t.suspect {
		return mapping{table: t}
	}
	if t.images != nil && bytes.Equal(t.layout, m.layout) {
		return mapping{table: t, codec: t.codec, images: t.images}
	}
	var err error
	if t.codec == nil {
		if t.codec, err = value.NewCodec(ctx, t.definition, d.Server.Charsets); err != nil {
			return mapping{table: t, err: err}
		}
		t.codec.TrueLabel = d.labelReader(ctx, t.definition)
	}
	t.layout = bytes.Clone(m.layout)
	t.images, err = t.codec.Bind(m.types, m.metadata)
	return mapping{table: t, codec: t.codec, images: t.images, err: err}
}

func (d *decoder) labelReader(ctx context.Context, t *schema.Table) func(column, index int) (string, error) {
	return func(column, index int) (string, error) {
		return connected(ctx, d.Server, func(conn *source.Conn) (string, error) {
			label, ok, err := conn.TrueLabel(ctx, t, column, index)
			if err == nil && !ok {
				err = errors.New("the source no longer shows it")
			}
			return label, err
		})
	}
}
