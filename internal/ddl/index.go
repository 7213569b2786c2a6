package ddl

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/plumline/plumline/internal/schema"
)

// An indexDetail is what the server knows of an index beyond schema.Index.
type indexDetail struct {
	implied  bool    // made for a foreign key; it gives way to any index that can serve that key
	special  bool    // FULLTEXT, SPATIAL or VECTOR
	prefixes []int64 // for each column, the length of its prefix or 0; nil if unknown
}

type draftIndex struct {
	schema.Index
	indexDetail
	stem  string // what the server names it after, if it has no name
	hash  bool   // USING HASH
	added bool
	rank  int
}

func (d *draft) buildIndexes() error {
	if err := d.keepIndexes(); err != nil {
		return err
	}
	for _, cl := range d.clauses {
		for _, key := range cl.keys {
			if err := d.addIndex(key); err != nil {
				return err
			}
		}
	}
	d.dropNeedlessIndexes()
	for i := range d.indexes {
		index := &d.indexes[i]
		if index.Name == "" {
			index.Name = d.freeIndexName(index.stem)
		}
		if index.Name == schema.PrimaryIndex {
			for _, name := range index.Columns {
				d.columns[d.place(name)].Nullable = false
			}
		}
		if err := d.settleHashed(index); err != nil {
			return err
		}
		// An index that precedes the primary key is ranked before that makes its columns NOT NULL.
		index.rank = d.rank(index)
	}
	// MariaDB sorts the indexes only when it adds one.
	if !d.server.MariaDB || slices.ContainsFunc(d.indexes, func(x draftIndex) bool { return x.added }) {
		slices.SortStableFunc(d.indexes, func(a, b draftIndex) int { return cmp.Compare(a.rank, b.rank) })
	}
	d.table.Indexes = nil
	for _, index := range d.indexes {
		d.table.Indexes = append(d.table.Indexes, index.Index)
	}
	return nil
}

func (d *draft) details() map[string]indexDetail {
	details := make(map[string]indexDetail, len(d.indexes))
	for _, index := range d.indexes {
		details[strings.ToLower(index.Name)] = index.indexDetail
	}
	return details
}

var numberedName = regexp.MustCompile(`_\d+$`)

func nameStem(name string) string { return strings.ToLower(numberedName.ReplaceAllString(name, "")) }

// detailOf returns what is known of an old index, and else what its name suggests.
func (d *draft) detailOf(index *schema.Index) indexDetail {
	if e := d.tables[d.old.Name]; e != nil {
		if detail, ok := e.details[strings.ToLower(index.Name)]; ok {
			return detail
		}
	}
	var detail indexDetail
	if !index.Prefix {
		detail.prefixes = make([]int64, len(index.Columns))
	}
	detail.implied = !index.Unique && slices.ContainsFunc(d.old.ForeignKeys, func(f schema.ForeignKey) bool {
		return slices.EqualFunc(f.Columns, index.Columns, strings.EqualFold) &&
			(strings.EqualFold(f.Name, index.Name) || strings.EqualFold(f.Columns[0], index.Name))
	})
	return detail
}

func indexPlace(t *schema.Table, name string) int {
	return slices.IndexFunc(t.Indexes, func(x schema.Index) bool { return strings.EqualFold(x.Name, name) })
}

// checkIndexNames lets a statement name an index that is not known, because detailOf can guess
// wrong, unless it could be a unique or functional index that was then given the wrong number.
func (d *draft) checkIndexNames() error {
	for _, cl := range d.clauses {
		if cl.op != ast.AlterTableDropIndex && cl.op != ast.AlterTableRenameIndex || cl.conditional || indexPlace(d.old, cl.name) >= 0 {
			continue
		}
		if cl.name == schema.PrimaryIndex || slices.ContainsFunc(d.old.Indexes, func(x schema.Index) bool {
			return (x.Unique || x.Expressions > 0) && nameStem(x.Name) == nameStem(cl.name)
		}) {
			return errMismatch
		}
	}
	return nil
}

func (d *draft) keepIndexes() error {
	if err := d.checkIndexNames(); err != nil {
		return err
	}
	for _, old := range d.old.Indexes {
		// MariaDB's DROP CONSTRAINT takes a foreign key before an index of the same name.
		if d.find(ast.AlterTableDropIndex, old.Name) != nil ||
			old.Unique && d.find(ast.AlterTableDropCheck, old.Name) != nil && foreignKeyPlace(d.old.ForeignKeys, old.Name) < 0 {
			continue
		}
		index := draftIndex{Index: old, indexDetail: d.detailOf(&old)}
		if rename := d.find(ast.AlterTableRenameIndex, old.Name); rename != nil {
			index.Name, index.implied = rename.newName, false
		}
		if err := d.followColumns(&index); err != nil {
			return err
		}
		if len(index.Columns)+index.Expressions > 0 {
			d.indexes = append(d.indexes, index)
		}
	}
	return nil
}

// successor finds the column that takes an old one's part in the indexes. A new column does so if
// it has the name of a dropped one.
func (d *draft) successor(name string) *draftColumn {
	from := d.old.Column(name)
	for i := range d.columns {
		if c := &d.columns[i]; c.from >= 0 && c.from == from || c.from < 0 && strings.EqualFold(c.Name, name) {
			return c
		}
	}
	return nil
}

// followColumns fits an old index to the new columns.
func (d *draft) followColumns(index *draftIndex) error {
	names, prefixes := index.Columns, index.prefixes
	index.Columns, index.prefixes = nil, nil
	doubtful := false
	for i, name := range names {
		c, from := d.successor(name), d.old.Column(name)
		if from < 0 {
			return errMismatch
		}
		if old := &d.old.Columns[from]; isText(old.Kind) || isBinary(old.Kind) {
			doubtful = doubtful || c == nil || c.Length < old.Length || !isText(c.Kind) && !isBinary(c.Kind)
		}
		if c == nil {
			continue
		}
		index.Columns = append(index.Columns, c.Name)
		if prefixes != nil {
			index.prefixes = append(index.prefixes, prefixOf(&c.Column, prefixes[i]))
		}
	}
	if prefixes != nil {
		index.Prefix = slices.ContainsFunc(index.prefixes, func(n int64) bool { return n > 0 })
	} else if doubtful && index.Unique && len(index.Columns) > 0 {
		return errDoubt
	}
	return nil
}

// prefixOf returns length if that is less than the whole column, else 0.
func prefixOf(c *schema.Column, length int64) int64 {
	if isLarge(c.Kind) || (isText(c.Kind) || isBinary(c.Kind)) && length < c.Length {
		return length
	}
	return 0
}

func (d *draft) addIndex(key keySpec) error {
	index := draftIndex{
		Index:       schema.Index{Name: key.name, Unique: key.unique},
		indexDetail: indexDetail{implied: key.foreign != nil, special: key.special},
		stem:        "functional_index", hash: key.hash, added: true,
	}
	if key.primary {
		index.Name = schema.PrimaryIndex
	}
	if key.optional && d.hasKey(key, index.Name) {
		return nil
	}
	for i, part := range key.parts {
		if part.column == "" {
			index.Expressions++
			continue
		}
		at := d.place(part.column)
		if at < 0 {
			return errMismatch
		}
		c := &d.columns[at].Column
		if i == 0 {
			index.stem = c.Name
		}
		prefix := prefixOf(c, part.length)
		if key.special {
			prefix = 0
		}
		index.Columns, index.prefixes = append(index.Columns, c.Name), append(index.prefixes, prefix)
		index.Prefix = index.Prefix || prefix > 0
	}
	d.indexes = append(d.indexes, index)
	return nil
}

// hasKey decides IF NOT EXISTS, which goes by the key's name or else by that of its first column.
func (d *draft) hasKey(key keySpec, name string) bool {
	name = cmp.Or(name, key.parts[0].column)
	if key.foreign != nil {
		return foreignKeyPlace(d.old.ForeignKeys, name) >= 0 && d.find(ast.AlterTableDropForeignKey, name) == nil
	}
	return slices.ContainsFunc(d.indexes, func(x draftIndex) bool { return strings.EqualFold(x.Name, name) })
}

// serves reports whether index starts with all the columns of implied.
func serves(index, implied *draftIndex) bool {
	n := len(implied.Columns)
	return !index.special && index.Expressions == 0 && len(index.Columns) >= n &&
		slices.EqualFunc(index.Columns[:n], implied.Columns, strings.EqualFold) &&
		(index.prefixes == nil || !slices.ContainsFunc(index.prefixes[:n], func(p int64) bool { return p > 0 }))
}

// dropNeedlessIndexes removes each implied index that another can stand in for. Of two equal ones
// the later stays. An old index whose name is taken anew was gone already.
func (d *draft) dropNeedlessIndexes() {
	gone := make([]bool, len(d.indexes))
	for i := range d.indexes {
		for j := range i {
			later, earlier := &d.indexes[i], &d.indexes[j]
			switch {
			case gone[i] || gone[j]:
			case earlier.implied && serves(later, earlier):
				gone[j] = true
			case later.implied && serves(earlier, later):
				gone[i] = true
			}
		}
		for j := range i {
			gone[j] = gone[j] || !gone[i] && !d.indexes[j].added && strings.EqualFold(d.indexes[i].Name, d.indexes[j].Name)
		}
	}
	var kept []draftIndex
	for i, index := range d.indexes {
		if !gone[i] {
			kept = append(kept, index)
		}
	}
	d.indexes = kept
}

func (d *draft) freeIndexName(stem string) string {
	name := stem
	for n := 2; strings.EqualFold(name, schema.PrimaryIndex) ||
		slices.ContainsFunc(d.indexes, func(x draftIndex) bool { return strings.EqualFold(x.Name, name) }); n++ {
		name = stem + "_" + strconv.Itoa(n)
	}
	return name
}

// rank orders indexes as the server does: unique ones first, and among them the primary key, then
// those on NOT NULL columns, then those on whole columns.
func (d *draft) rank(index *draftIndex) int {
	switch {
	case index.Name == schema.PrimaryIndex:
		return 0
	case !index.Unique:
		return 6
	case index.Hashed:
		return 5
	}
	rank := 1
	if index.Prefix {
		rank++
	}
	if index.Expressions > 0 || slices.ContainsFunc(index.Columns, func(name string) bool { return d.columns[d.place(name)].Nullable }) {
		rank += 2
	}
	return rank
}

// settleHashed decides whether MariaDB keeps a unique index as a hash in a hidden column.
func (d *draft) settleHashed(index *draftIndex) error {
	if !d.server.MariaDB || d.server.Version < 100400 || !index.Unique || index.Name == schema.PrimaryIndex || d.table.Engine == "memory" {
		return nil
	}
	limit := int64(3072)
	if d.table.Engine != "innodb" {
		limit = 1000
	}
	least, most := d.keyBytes(index)
	switch {
	case least > limit || index.hash:
		index.Hashed = true
	case most > limit && index.prefixes != nil:
		return errDoubt
	case index.Hashed && index.prefixes != nil:
		index.Hashed = false // USING HASH on a short key lasts until the next ALTER TABLE
	}
	return nil
}

// keyBytes returns bounds on the length of a key.
func (d *draft) keyBytes(index *draftIndex) (least, most int64) {
	const widestScalar = 32
	for i, name := range index.Columns {
		c := &d.columns[d.place(name)].Column
		size := c.Length
		switch {
		case !isText(c.Kind) && !isBinary(c.Kind):
			least, most = least+1, most+widestScalar
			continue
		case index.prefixes == nil:
			continue
		case index.prefixes[i] > 0:
			size = index.prefixes[i]
		case isLarge(c.Kind):
			size = longSize
		}
		size *= max(d.charBytes(c.Charset), 1)
		least, most = least+size, most+size
	}
	return least, most
}
