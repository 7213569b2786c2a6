package snapshot

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// maxListed is the most values of an ENUM or SET that a condition spells out.
const maxListed = 4096

// A bound holds one SQL literal for each part of a key. An open end is nil.
type bound []string

// A key writes the SQL for ranges of a table's key. "Before" and "after" follow the index, which
// may descend in some parts.
type key struct {
	table *schema.Table
	index *schema.Index
	parts []part
	// filter leaves out the NULLs of an index that is not the table's key, and whose values may repeat.
	filter string
	// selected is what is read of each range, if not all of it.
	selected *Selection
}

type part struct {
	*schema.Column
	place      int
	descending bool
}

func newKey(t *schema.Table) (*key, error) {
	k := &key{table: t, index: t.KeyIndex()}
	for _, place := range t.Key() {
		k.parts = append(k.parts, part{Column: &t.Columns[place], place: place})
	}
	if k.parts == nil {
		return nil, fmt.Errorf("%s has no key to split it by", t.Name)
	}
	return k, nil
}

// readDirections finds the descending parts, where they matter: a whole single column can be read
// backwards, but for any other key the server would sort the range.
func (k *key) readDirections(ctx context.Context, conn *source.Conn) error {
	if len(k.parts) == 1 && !k.index.Prefix {
		return nil
	}
	names, err := conn.Descending(ctx, k.table.Name, k.index.Name)
	for i := range k.parts {
		k.parts[i].descending = slices.Contains(names, k.parts[i].Name)
	}
	return err
}

// cuttable reports whether a chunk can end at any row that it reads. For that the rows must come in
// key order, which an index on prefixes cannot promise, and show their key, which a label does not.
func (k *key) cuttable() bool {
	return !k.index.Prefix && !slices.ContainsFunc(k.parts, part.labelled)
}

// query selects from the rows that meet all conditions, in key order where that needs no sorting.
func (k *key) query(list string, conditions ...string) string {
	sql := k.selection(list, "FORCE", conditions)
	if k.index.Prefix {
		return sql
	}
	order := make([]string, len(k.parts))
	for i, p := range k.parts {
		// With its table, the name cannot be taken for an alias in the list.
		if order[i] = source.QuoteTable(k.table.Name) + "." + source.QuoteName(p.Name); p.descending {
			order[i] += " DESC"
		}
	}
	return sql + " ORDER BY " + strings.Join(order, ", ")
}

// estimate asks the optimizer how many rows meet all conditions. With FORCE INDEX, MySQL 8 would
// not trouble to look.
func (k *key) estimate(ctx context.Context, conn *source.Conn, conditions ...string) (int64, error) {
	return conn.Estimate(ctx, k.selection("1", "USE", conditions))
}

func (k *key) selection(list, hint string, conditions []string) string {
	return "SELECT " + list + k.clause(hint, conditions)
}

func (k *key) clause(hint string, conditions []string) string {
	return fmt.Sprintf(" FROM %s %s INDEX (%s)", source.QuoteTable(k.table.Name), hint, source.QuoteName(k.index.Name)) +
		where(slices.Concat(conditions, []string{k.filter}))
}

// list selects what boundOf needs. But for labels, that is the key as the codec selects it.
func (k *key) list() string {
	list := make([]string, len(k.parts))
	for i, p := range k.parts {
		switch list[i] = source.QuoteName(p.Name); p.Kind {
		case schema.Enum, schema.Set:
			list[i] += " | 0"
		case schema.UUID, schema.Inet4, schema.Inet6:
			list[i] = "CAST(" + list[i] + " AS BINARY)"
		}
	}
	return strings.Join(list, ", ")
}

func (k *key) from(b bound) string   { return k.compare(b, ">", ">=") }
func (k *key) after(b bound) string  { return k.compare(b, ">", ">") }
func (k *key) before(b bound) string { return k.compare(b, "<", "<") }

// compare spells a row comparison out part by part, since MySQL uses no index for (a, b) > (1, 2).
func (k *key) compare(b bound, operator, last string) string {
	if b == nil {
		return ""
	}
	var terms []string
	var equal string
	for i, p := range k.parts {
		if i == len(k.parts)-1 {
			operator = last
		}
		terms = append(terms, equal+p.compare(operator, b[i]))
		equal += p.compare("=", b[i]) + " AND "
	}
	return "(" + strings.Join(terms, " OR ") + ")"
}

var reversed = strings.NewReplacer("<", ">", ">", "<")

func (p part) compare(operator, literal string) string {
	if p.descending {
		operator = reversed.Replace(operator)
	}
	if p.labelled() {
		return p.compareNumbered(operator, literal)
	}
	return source.QuoteName(p.Name) + " " + operator + " " + literal
}

func (p part) labelled() bool { return p.Kind == schema.Enum || p.Kind == schema.Set }

// compareNumbered compares an ENUM or SET by its number, as the index sorts it. The server uses such
// an index only for equality, so the values that qualify are listed if they are few.
func (p part) compareNumbered(operator, literal string) string {
	name := source.QuoteName(p.Name)
	count := len(p.Labels) + 1
	if p.Kind == schema.Set {
		count = 1 << min(len(p.Labels), 30)
	}
	n, err := strconv.Atoi(literal)
	if err != nil || count > maxListed {
		return "(" + name + " | 0) " + operator + " " + literal
	}
	var values []string
	for v := range max(count, n+1) {
		if v < n && operator[0] == '<' || v > n && operator[0] == '>' || v == n && strings.HasSuffix(operator, "=") {
			values = append(values, strconv.Itoa(v))
		}
	}
	if values == nil {
		return "FALSE"
	}
	return name + " IN (" + strings.Join(values, ", ") + ")"
}

// boundOf turns one cell for each part into a bound. It is nil if the server would refuse a literal.
func (k *key) boundOf(cells []source.Cell) bound {
	b := make(bound, len(k.parts))
	for i, p := range k.parts {
		if b[i] = p.literal(cells[i]); b[i] == "" {
			return nil
		}
	}
	return b
}

// boundOfRow is boundOf for the cells of a whole row.
func (k *key) boundOfRow(row []source.Cell) bound {
	cells := make([]source.Cell, len(k.parts))
	for i, p := range k.parts {
		cells[i] = row[p.place]
	}
	return k.boundOf(cells)
}

func (p part) literal(cell source.Cell) string {
	if cell.Literal != "" {
		return cell.Literal
	}
	switch p.Kind {
	case schema.Bit:
		var n uint64
		for _, b := range cell.Bytes {
			n = n<<8 | uint64(b)
		}
		return strconv.FormatUint(n, 10)
	case schema.UUID:
		return fmt.Sprintf("'%x'", cell.Bytes)
	case schema.Inet4, schema.Inet6:
		address, _ := netip.AddrFromSlice(cell.Bytes)
		return "'" + address.String() + "'"
	case schema.Char, schema.VarChar, schema.Text:
		if !wellFormed(p.Charset, cell.Bytes) {
			return ""
		}
		// The column's own bytes need no conversion, which could lose some, and take on its collation.
		return fmt.Sprintf("_%s X'%X'", p.Charset, cell.Bytes)
	}
	return fmt.Sprintf("_binary X'%X'", cell.Bytes)
}

// wellFormed spots the text that a column can come to hold although no literal can.
func wellFormed(charset string, text []byte) bool {
	if charset == "ascii" {
		return !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
	}
	return !strings.HasPrefix(charset, "utf8") || utf8.Valid(text)
}
