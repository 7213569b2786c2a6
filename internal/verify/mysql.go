package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plumline/plumline/binlog"
	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
	"github.com/plumline/plumline/internal/value"
)

var errMalformed = errors.New("the source sent a row of another shape than was asked for")

type mysqlReader struct {
	*pool[*source.Conn]
	server *source.Server
	config *config.Config
}

func (m *mysqlReader) tables(ctx context.Context, databases []string, chosen func(schema.Name) bool) (tables []*schema.Table, sizes map[schema.Name]source.Size, err error) {
	sizes = map[schema.Name]source.Size{}
	err = m.with(ctx, func(c *source.Conn) error {
		if m.config != nil && len(m.config.Databases) > 0 {
			present, err := c.Databases(ctx)
			if err != nil {
				return err
			}
			maps.DeleteFunc(present, func(name, _ string) bool { return !m.config.ListsDatabase(name) })
			databases = slices.AppendSeq(databases, maps.Keys(present))
		}
		for _, database := range slices.Compact(slices.Sorted(slices.Values(databases))) {
			found, err := c.Sizes(ctx, database)
			if err != nil {
				return err
			}
			maps.Copy(sizes, found)
			some, err := readDefinitions(ctx, c, database, slices.DeleteFunc(slices.Collect(maps.Keys(found)), func(n schema.Name) bool { return !chosen(n) }))
			if err != nil {
				return err
			}
			tables = append(tables, some...)
		}
		return nil
	})
	return tables, sizes, err
}

// readDefinitions spares a run on a few tables the catalog of a large database.
func readDefinitions(ctx context.Context, c *source.Conn, database string, chosen []schema.Name) ([]*schema.Table, error) {
	const few = 20
	switch {
	case len(chosen) == 0:
		return nil, nil
	case len(chosen) > few:
		return c.Tables(ctx, database)
	}
	var names []string
	for _, n := range chosen {
		names = append(names, n.Table)
	}
	return c.Tables(ctx, database, names...)
}

func (m *mysqlReader) table(ctx context.Context, name schema.Name) (t *schema.Table, err error) {
	err = m.with(ctx, func(c *source.Conn) error {
		found, err := c.Tables(ctx, name.Database, name.Table)
		if len(found) > 0 {
			t = found[0]
		}
		return err
	})
	return t, err
}

func (m *mysqlReader) logs() bool { return m.server.LogBin }

func (m *mysqlReader) end(ctx context.Context) (change.Order, error) {
	var end change.Position
	err := m.with(ctx, func(c *source.Conn) (err error) {
		end, err = c.End(ctx)
		return err
	})
	return end.Order, err
}

func (m *mysqlReader) order(at change.Position) change.Order {
	if at.Server != m.server.ID {
		return 0
	}
	return source.OrderOf(at.File, at.Offset)
}

func (m *mysqlReader) awaitVisible(ctx context.Context, _ *schema.Table) (bool, error) {
	if !m.logs() {
		return true, nil
	}
	return true, m.with(ctx, func(c *source.Conn) error {
		_, err := binlog.WaitVisible(ctx, c)
		return err
	})
}

func (m *mysqlReader) relation(t *schema.Table) string { return source.QuoteTable(t.Name) }

func (m *mysqlReader) query(ctx context.Context, sql string) (rows [][]string, err error) {
	err = m.with(ctx, func(c *source.Conn) error {
		rows, err = c.Query(ctx, sql)
		return err
	})
	return rows, err
}

func (m *mysqlReader) descending(ctx context.Context, t *schema.Table, index string) (names []string, err error) {
	err = m.with(ctx, func(c *source.Conn) error {
		names, err = c.Descending(ctx, t.Name, index)
		return err
	})
	return names, err
}

func (m *mysqlReader) bound(ctx context.Context, s *splitter, query string) (found bound, err error) {
	err = m.with(ctx, func(c *source.Conn) error {
		return c.Rows(ctx, query, func(packet []byte) error {
			cells, err := c.Cells(packet)
			if err == nil && found == nil {
				found = s.boundOf(cells)
			}
			return err
		})
	})
	return found, err
}

// boundOf is nil if the source would refuse a literal.
func (s *splitter) boundOf(cells []source.Cell) bound {
	b := make(bound, len(cells))
	for i, cell := range cells {
		switch kind, charset := s.by[i].Kind, s.by[i].Charset; {
		case (kind == schema.Date || kind == schema.DateTime) && !inCalendar([]byte(strings.Trim(cell.Literal, "'"))):
			return nil
		case cell.Literal != "":
			b[i] = cell.Literal
		case charset == "":
			b[i] = fmt.Sprintf("X'%x'", cell.Bytes)
		case strings.HasPrefix(charset, "utf8") && !utf8.Valid(cell.Bytes),
			charset == "ascii" && slices.ContainsFunc(cell.Bytes, func(b byte) bool { return b >= utf8.RuneSelf }):
			return nil
		default:
			b[i] = fmt.Sprintf("_%s X'%x'", charset, cell.Bytes)
		}
	}
	return b
}

// rows selects the rendered columns, and after them those that need the daemon's conversions.
func (m *mysqlReader) rows(ctx context.Context, b *rowBuilder, condition string) (err error) {
	p := &packetReader{rowBuilder: b}
	var list []string
	for i := range b.mirrored() {
		if sql := b.columns[i].renderings[onSource].sql; sql != "" {
			list = append(list, sql)
		}
	}
	if p.rendered = len(list); len(b.converted) > 0 {
		if p.codec, err = value.NewCodec(ctx, b.convertedPart(), m.server.Charsets); err != nil {
			return err
		}
		list = append(list, p.codec.SelectList())
	}
	query := "SELECT " + strings.Join(list, ", ") + " FROM " + m.relation(b.definition) + where(condition)
	return m.with(ctx, func(c *source.Conn) error { return c.Rows(ctx, query, p.take) })
}

// convertedPart returns a definition of just the converted columns. Those of the key stay in one,
// since a zero date has another value there.
func (c *comparison) convertedPart() *schema.Table {
	part, key := &schema.Table{Name: c.name}, schema.Index{Name: schema.PrimaryIndex}
	for _, place := range c.converted {
		if part.Columns = append(part.Columns, *c.columns[place].Column); slices.Contains(c.key, place) {
			key.Columns = append(key.Columns, c.columns[place].Name)
		}
	}
	part.Indexes = []schema.Index{key}
	return part
}

// A packetReader reads rows of the binary protocol: a header byte, a NULL bitmap whose first two
// bits are unused, and the values.
type packetReader struct {
	*rowBuilder
	// rendered counts the values before the codec's.
	rendered    int
	codec       *value.Codec
	tail, tuple []byte
}

const firstBit = 8 + 2

func bitmapEnd(values int) int { return (firstBit + values + 7) / 8 }

func isNull(packet []byte, value int) bool {
	return packet[(firstBit+value)/8]&(1<<((firstBit+value)%8)) != 0
}

func (p *packetReader) take(packet []byte) error {
	start := bitmapEnd(p.rendered + len(p.converted))
	if len(packet) < start {
		return errMalformed
	}
	rest, next := packet[start:], 0
	for i := range p.mirrored() {
		r := &p.columns[i].renderings[onSource]
		if r.sql == "" {
			continue
		}
		if next++; isNull(packet, next-1) {
			p.cells[i] = nil
			continue
		}
		size := uint64(8)
		if !r.word {
			size, rest = cutLength(rest)
		}
		if size > uint64(len(rest)) {
			return errMalformed
		}
		p.cells[i], rest = rest[:size], rest[size:]
	}
	if p.codec != nil {
		if err := p.convert(packet, rest); err != nil {
			return err
		}
	} else if len(rest) > 0 {
		return errMalformed
	}
	return p.end()
}

// convert makes a packet of the values that end another, and has the codec read that.
func (p *packetReader) convert(packet, values []byte) (err error) {
	p.tail = append(append(p.tail[:0], make([]byte, bitmapEnd(len(p.converted)))...), values...)
	for i := range p.converted {
		if isNull(packet, p.rendered+i) {
			p.tail[(firstBit+i)/8] |= 1 << ((firstBit + i) % 8)
		}
	}
	if p.tuple, err = p.codec.AppendResultRow(p.tuple[:0], p.tail); err != nil {
		return tableError{err}
	}
	p.codec.TakeAltered()
	p.fields = change.Row(p.tuple).Fields(p.fields[:0])
	for i, place := range p.converted {
		if p.columns[place].renderings[onSource].sql == "" {
			p.cells[place] = valueOf(p.fields[i])
		}
	}
	return nil
}

// cutLength splits off a length of the source's protocol. One that is cut short exceeds the rest.
func cutLength(b []byte) (size uint64, rest []byte) {
	if len(b) == 0 {
		return 1, nil
	}
	if b[0] < 0xfc {
		return uint64(b[0]), b[1:]
	}
	width := [...]int{2, 3, 8, 8}[b[0]-0xfc]
	if len(b) <= width {
		return 1, nil
	}
	var word [8]byte
	copy(word[:], b[1:1+width])
	return le.Uint64(word[:]), b[1+width:]
}
