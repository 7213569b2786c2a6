package target

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/plumline/plumline/internal/schema"
)

const indexPrefix = "_plumline_"

// hashForms gives, by type, an immutable hash that is equal for equal values.
var hashForms = map[string]string{
	"smallint": "hashint8(%s::bigint)", "integer": "hashint8(%s::bigint)", "bigint": "hashint8(%s::bigint)",
	"numeric": "hash_numeric(%s)", "real": "hashfloat8(%s::float8)", "double precision": "hashfloat8(%s::float8)",
	"character varying": "hashtext(%s::text)", "text": "hashtext(%s::text)", "bytea": "hashtext(md5(%s))",
	"date": "timestamp_hash(%s::timestamp)", "timestamp without time zone": "timestamp_hash(%s)",
	"timestamp with time zone": "timestamp_hash(%s AT TIME ZONE 'UTC')", "interval": "interval_hash(%s)",
	"jsonb": "jsonb_hash(%s)", "uuid": "uuid_hash(%s)", "inet": "hashinet(%s)", "bit": "hashtext(md5(bit_send(%s)))",
}

// hashed returns the places of the columns that RowHash covers. Taking the oldest keeps the hash
// the same when columns move.
func (t Table) hashed() []int {
	const most = 32
	places := slices.DeleteFunc(t.All(), func(place int) bool { return t.hashForm(place) == "" })
	slices.SortFunc(places, func(a, b int) int { return t.Columns[a].Slot - t.Columns[b].Slot })
	return places[:min(len(places), most)]
}

var modifier = regexp.MustCompile(`\([^)]*\)`)

func (t Table) hashForm(place int) string {
	if t.Columns[place].Stored != "" {
		return "hashtext(%s::text)"
	}
	if strings.HasSuffix(t.Columns[place].Type, "]") {
		return ""
	}
	base := modifier.ReplaceAllString(t.Columns[place].Type, "")
	if base == "date" && t.Source != nil && t.Source.Postgres != nil {
		return "hashtext(md5(date_send(%s)))" // such a date may lie beyond the last timestamp
	}
	return hashForms[base]
}

// RowHash returns the expression by which a keyless table's rows are found, given one for each column.
func (t Table) RowHash(values []string) string {
	terms := []string{"0::bigint"}
	for i, place := range t.hashed() {
		terms = append(terms, fmt.Sprintf("coalesce("+t.hashForm(place)+", 1)::bigint * %d", values[place], 1+2*i*i*i*i))
	}
	return "(" + strings.Join(terms, " + ") + ")"
}

// A Reference is a foreign key as the target sees it: child rows are found by its expressions.
//
// The source matches text under a collation, which the target cannot do. So text is indexed by a
// coarse bucket instead: values of printable ASCII and common ideographs that some collation holds
// equal share one, and all other values are in the bucket OddBucket.
type Reference struct {
	// Places are those of the child's columns. Exact and Collated index Places.
	Places, Exact, Collated []int
}

// OddBucket is the bucket of text that could be equal to any other.
const OddBucket = "'?'"

// Reference returns how the table's rows are found by one of its foreign keys.
func (t Table) Reference(key *schema.ForeignKey) Reference {
	r := Reference{Places: t.Source.Places(key.Columns)}
	for i, place := range r.Places {
		if t.Source.Columns[place].Collated() && !t.Source.Columns[place].Masked() && isText(t.Columns[place].Type) && t.Columns[place].Stored == "" {
			r.Collated = append(r.Collated, i)
		} else {
			r.Exact = append(r.Exact, i)
		}
	}
	return r
}

// Bucket returns the bucket of a reference, given an expression for each of its columns.
func (r Reference) Bucket(values []string) string {
	text := "(" + strings.Join(Pick(values, r.Collated), "::text || ") + `::text) COLLATE "C"`
	return fmt.Sprintf(`(CASE WHEN %s ~ '^[ -~\u4e00-\u9fff]*$'
		THEN left(translate(regexp_replace(lower(%[1]s), '[^a-z0-9\u4e00-\u9fff]', '', 'g'), 'jvw', 'iuu'), 200) ELSE %s END)`, text, OddBucket)
}

// AppendBucket is Bucket for one value at hand. It reports false for the odd bucket.
func AppendBucket(dst, text []byte) (out []byte, plain bool) {
	for _, r := range string(text) {
		switch folded := unicode.ToLower(r); {
		case r >= 0x4e00 && r <= 0x9fff:
			dst = utf8.AppendRune(dst, r)
		case r < ' ' || r > '~':
			return dst, false
		case folded == 'j':
			dst = append(dst, 'i')
		case folded == 'v' || folded == 'w':
			dst = append(dst, 'u')
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			dst = append(dst, byte(folded))
		}
	}
	return dst, true
}

// Matches returns the condition that a child's columns hold exactly the given values.
func (r Reference) Matches(columns, values []string) string {
	if r.Collated == nil {
		return Equal(columns, values)
	}
	return Equal(columns, values) + " AND " + r.Bucket(columns) + " = " + r.Bucket(values)
}

// wantedIndexes returns the definitions of the indexes that merges need, by a tag that changes
// only when the index must.
func (t Table) wantedIndexes() map[string]string {
	wanted := map[string]string{}
	if t.Adopted || t.Layout.Storage != "" {
		return wanted
	}
	names := t.Names()
	want := func(purpose string, places []int, expressions []string) {
		identity := purpose
		for _, place := range places {
			if t.Shared() { // slots differ among its source tables
				identity += " " + names[place]
				continue
			}
			identity += fmt.Sprintf(" %d", t.Columns[place].Slot)
			if purpose != "columns" {
				identity += t.hashForm(place)
			}
		}
		wanted[fmt.Sprintf("%.4x", sha256.Sum256([]byte(identity)))] = List(expressions)
	}
	if t.Shared() {
		want("origin", t.Key, append([]string{Quote(t.Shaping.Named(schema.RoleOrigin))}, Pick(names, t.Key)...))
	} else if t.Key == nil && len(t.hashed()) > 0 {
		want("hash", t.hashed(), []string{t.RowHash(names)})
	} else if t.Key != nil && !t.Unique() {
		want("columns", t.Key, Pick(names, t.Key))
	}
	for i := range t.Source.ForeignKeys {
		if key := &t.Source.ForeignKeys[i]; key.Acts() && t.Source.Places(key.Columns) != nil {
			r := t.Reference(key)
			columns := Pick(names, r.Places)
			if r.Collated != nil {
				want("bucket", r.Places, append(Pick(columns, r.Exact), r.Bucket(columns)))
			} else if len(r.Places) > len(t.Key) || !slices.Equal(r.Places, t.Key[:len(r.Places)]) {
				want("columns", r.Places, columns)
			}
		}
	}
	return wanted
}

// NeedsIndex reports whether t needs an index that old does not have.
func (t Table) NeedsIndex(old Table) bool {
	had := old.wantedIndexes()
	for tag := range t.wantedIndexes() {
		if _, ok := had[tag]; !ok {
			return true
		}
	}
	return false
}

// BuildIndexes gives the table its primary key and the other indexes that merges need, where it
// lacks them, and drops those of its own that it no longer needs.
func (c *Conn) BuildIndexes(ctx context.Context, t Table) error {
	wanted := t.wantedIndexes()
	hasKey, err := c.pruneIndexes(ctx, t, wanted)
	if err != nil {
		return err
	}
	c.Queue("SET LOCAL maintenance_work_mem = '256MB'")
	if t.Unique() && !hasKey {
		c.Queuef("ALTER TABLE %s ADD CONSTRAINT %s PRIMARY KEY (%s)", t.Quoted(), indexPrefix+"key"+randomSuffix(), List(Pick(t.Names(), t.Key)))
	}
	for tag, expressions := range wanted {
		c.Queuef("CREATE INDEX %s ON %s (%s)", indexPrefix+tag+randomSuffix(), t.Quoted(), expressions)
	}
	return nil
}

// pruneIndexes drops the daemon's indexes that are not wanted, the key aside, and removes from
// wanted those that exist.
func (c *Conn) pruneIndexes(ctx context.Context, t Table, wanted map[string]string) (hasKey bool, err error) {
	rows, err := c.Query(ctx, `SELECT relname, indisprimary, indexrelid::regclass FROM pg_index JOIN pg_class c ON c.oid = indexrelid
		WHERE indrelid = `+t.regclass())
	if err != nil {
		return false, err
	}
	for _, row := range rows {
		rest, ours := strings.CutPrefix(row[0], indexPrefix)
		tag, _, _ := strings.Cut(rest, "_")
		if _, ok := wanted[tag]; row[1] == "t" {
			hasKey = true
		} else if ours && ok {
			delete(wanted, tag)
		} else if ours && !t.Shared() {
			c.Queue("DROP INDEX " + row[2])
		}
	}
	return hasKey, nil
}

// PlanFor says how to join staged rows with the table's columns at places, or with whole rows if
// places is nil.
func (c *Conn) PlanFor(ctx context.Context, t Table, places []int) (Plan, error) {
	switch {
	case !t.Adopted && t.Layout.Storage == "" && (places != nil || len(t.hashed()) > 0 && !t.Shared()):
		return ByIndex, nil
	case !t.Adopted || places == nil:
		return ByScan, nil
	}
	var names []string
	for _, place := range places {
		names = append(names, Literal(t.Columns[place].Name))
	}
	if t.Shared() {
		names = append(names, Literal(t.Shaping.Named(schema.RoleOrigin)))
	}
	// An index serves if it starts with all of the columns, or is unique on some of them.
	rows, err := c.Query(ctx, fmt.Sprintf(`SELECT 1 FROM pg_index i WHERE indrelid = %s AND indisvalid AND indpred IS NULL
		AND (SELECT count(*) FROM pg_attribute WHERE attrelid = %[1]s AND attname IN (%s)
			AND attnum = ANY ((string_to_array(i.indkey::text, ' ')::int2[])[1:%d])) = CASE WHEN indisunique THEN least(indnatts, %[3]d) ELSE %[3]d END`,
		t.regclass(), List(names), len(names)))
	if len(rows) > 0 {
		return ByIndex, err
	}
	return ByScan, err
}

// withoutIndexes runs work, which changes the types of the given columns, while the indexes on them
// are gone: Greenplum 6 refuses it otherwise. It makes a user's indexes again, and leaves the
// daemon's own to BuildIndexes.
func (c *Conn) withoutIndexes(ctx context.Context, t Table, columns []string, work func()) error {
	if !c.Greenplum || c.declarative() {
		work()
		return nil
	}
	rows, err := c.Query(ctx, fmt.Sprintf(`SELECT relname, indexrelid::regclass, pg_get_indexdef(indexrelid), conname, pg_get_constraintdef(k.oid)
		FROM pg_index JOIN pg_class c ON c.oid = indexrelid
		LEFT JOIN pg_constraint k ON conindid = indexrelid AND conrelid = indrelid AND contype IN ('p', 'u')
		WHERE indrelid = %s AND EXISTS (SELECT 1 FROM pg_depend WHERE objid IN (indexrelid, k.oid)
			AND refclassid = 'pg_class'::regclass AND refobjid = %[1]s AND refobjsubid IN (%s))`, t.regclass(), List(columns)))
	if err != nil {
		return err
	}
	var again []string
	for _, row := range rows {
		drop, create := "DROP INDEX "+row[1], row[2]
		if constraint := row[3]; constraint != "" {
			drop = fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT %s", t.Quoted(), Quote(constraint))
			create = fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT %s %s", t.Quoted(), Quote(constraint), row[4])
		}
		c.Queue(drop)
		if !strings.HasPrefix(row[0], indexPrefix) {
			again = append(again, create)
		}
	}
	work()
	for _, create := range again {
		c.Queue(create)
	}
	return nil
}
