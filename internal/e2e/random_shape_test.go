package e2e_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

const maskKey = "a key that is long enough"

func hashOf(text string) string {
	mac := hmac.New(sha256.New, []byte(maskKey))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// TestRandomShapes plays the random histories under rules. A second pipeline without rules is held
// to the source, and the shaped tables to what the rules make of that one's.
func TestRandomShapes(t *testing.T) {
	eachRound(t, 3, func(g *generator, target dbtest.Build) {
		t := g.t
		// Every rule must match something from the start.
		g.must("CREATE TABLE anchor (k0 INT PRIMARY KEY, r0 INT, n INT NOT NULL, c01 INT, c02 INT, c03 INT)")
		plain := newPipeline(t, g.src, dbtest.SharedTarget(t, target, dbtest.Options{}))
		plain.configure("recopy: {per_day: 1000}")
		plain.start()
		// Any three seeds in a row try each rule.
		turn := int(g.seed % 3)
		s := &shaping{
			generator: g, plain: plain, onDelete: []string{"delete", "mark", "ignore"}[turn], seen: map[*randomTable]map[string]bool{},
			filters: turn == 0 || g.oneIn(3), shares: turn == 0 || g.oneIn(3), masks: turn == 1 || g.oneIn(2), masksKeys: turn == 2 && g.oneIn(2) || g.seed == 2,
			stamps: turn == 1 || g.oneIn(3),
		}
		g.rules, g.judge = s.settings(), s.judge
		p := newPipeline(t, g.src, dbtest.SharedTarget(t, target, dbtest.Options{}))
		g.play(p)
		p.start()
		check(t, p.Wait(patience))
		p.command(0, "verify")
	})
}

type shaping struct {
	*generator
	plain                                     *pipeline
	onDelete                                  string
	filters, shares, masks, masksKeys, stamps bool
	// seen holds the keys that each table has had.
	seen map[*randomTable]map[string]bool
}

func (s *shaping) settings() string {
	rule := "match: '*', into: 'shaped.*', on_delete: " + s.onDelete + ", rename_columns: [{column: c03, to: third}]"
	if s.filters {
		rule += ", filter: 'n % 3 <> 0', computed: [{name: twice, sql: 'n * 2', type: bigint}]"
	}
	if s.shares {
		rule += ", origin_column: origin"
	}
	if s.stamps {
		rule += ", commit_time_column: at, operation_column: op"
	}
	var masks []string
	if s.masks {
		rule, masks = rule+", exclude_columns: ['c*[27]']", append(masks, "{column: 'c*[159]', with: hash}", "{column: 'c*[38]', with: redact}")
	}
	if s.masksKeys {
		masks = append(masks, "{column: '[kr]*', with: hash}")
	}
	return fmt.Sprintf("mask_key: %s, tables: [{%s, mask: [%s]}]", maskKey, rule, strings.Join(masks, ", "))
}

// fate says what the rules do to a column: "drop", "redact", "hash" or nothing.
func (s *shaping) fate(t *randomTable, name string) string {
	names := []string{name}
	if at := slices.IndexFunc(t.payload, func(c randomColumn) bool { return c.name == name }); at >= 0 {
		names = append(names, t.payload[at].former...)
	}
	had := func(first, last string) bool {
		return slices.ContainsFunc(names, func(n string) bool { return strings.Contains(first, n[:1]) && strings.Contains(last, n[len(n)-1:]) })
	}
	switch {
	case s.masks && had("c", "27"):
		return "drop"
	case s.masks && had("c", "38"):
		return "redact"
	case s.masks && had("c", "159"), s.masksKeys && had("kr", "0123456789"):
		return "hash"
	}
	return ""
}

// hashedText gives, by type, the text that a hash is taken of. Other types are only checked for being hashed.
var hashedText = map[string]string{
	"smallint": "$::text", "integer": "$::text", "bigint": "$::text", "numeric": "$::text", "text": "$", "character varying": "$::text", "bytea": "$::text",
	"timestamp without time zone": "CASE WHEN $ > '1000-01-01' THEN replace(to_char($, 'YYYY-MM-DD HH24:MI:SS.US'), '.000000', '') END",
}

func (s *shaping) judge(p *pipeline) {
	check(s.t, p.Wait(patience))
	s.plain.requireEqual()
	for _, t := range s.tables {
		s.judgeTable(p, t)
	}
}

func (s *shaping) judgeTable(p *pipeline, t *randomTable) {
	columnsOf := func(dst *dbtest.Target, in string) [][]string {
		return dst.Query(s.t, fmt.Sprintf("SELECT attname, format_type(atttypid, NULL) FROM pg_attribute WHERE attrelid = '%s.%s'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY 1", in, t.name))
	}
	var want, got, names []string
	var hashed, key []int
	for _, c := range columnsOf(s.plain.dst, s.src.Name) {
		name, fate := c[0], s.fate(t, c[0])
		inKey := slices.ContainsFunc(t.key, func(k randomColumn) bool { return k.name == name })
		from, to := name+"::text", name+"::text"
		switch text := hashedText[c[1]]; {
		case fate == "drop":
			continue
		case fate == "redact":
			from = "CASE WHEN " + name + " IS NOT NULL THEN '***' END"
		case fate == "hash" && text != "" && (name[0] != 'c' || !strings.HasPrefix(c[1], "timestamp")):
			from, hashed = strings.ReplaceAll(text, "$", name), append(hashed, len(want))
		case fate == "hash":
			from, to = "CASE WHEN "+name+" IS NOT NULL THEN 't' END", "left(("+name+" ~ '^[0-9a-f]{64}$')::text, 1)"
		}
		if inKey {
			key = append(key, len(want))
		}
		want, got, names = append(want, from), append(got, to), append(names, name)
	}
	filter, present := "true", "true"
	if s.filters {
		filter, want, got, names = "n % 3 <> 0", append(want, "n * 2"), append(got, "twice"), append(names, "twice")
	}
	if s.shares {
		want, got, names = append(want, quote(s.src.Name+"."+t.name)), append(got, "origin"), append(names, "origin")
	}
	if s.stamps {
		want, got, names = append(want, "true"), append(got, "at IS NOT NULL AND op IN ('copy', 'insert', 'update')"), append(names, "at", "op")
	}
	if s.onDelete == "mark" {
		present, names = "_deleted_at IS NULL", append(names, "_deleted_at")
	}
	// A shared table also has what other tables of its name have left in it.
	mine := "true"
	if s.shares {
		mine = "origin = " + quote(s.src.Name+"."+t.name)
	}
	var have []string
	for _, c := range columnsOf(p.dst, "shaped") {
		have = append(have, c[0])
	}
	if slices.Sort(names); !s.shares && !slices.Equal(have, names) {
		s.t.Fatalf("%s has the columns %q, want %q", t.name, have, names)
	}
	wanted := s.plain.dst.Query(s.t, fmt.Sprintf("SELECT %s FROM %s.%s WHERE %s", strings.Join(want, ", "), s.src.Name, t.name, filter))
	for _, row := range wanted {
		for _, i := range hashed {
			if row[i] != dbtest.Null {
				row[i] = hashOf(row[i])
			}
		}
	}
	read := func(condition string) [][]string {
		return p.dst.Query(s.t, fmt.Sprintf("SELECT %s FROM shaped.%s WHERE %s AND %s", strings.Join(got, ", "), t.name, mine, condition))
	}
	s.requireRows(t, wanted, read(present))
	// Under its origin, a shared table also keeps the rows of earlier tables of that name, which had other keys.
	if key != nil && (!s.shares || s.onDelete == "delete") {
		s.requireKeys(t, key, read("true"))
	}
}

func (s *shaping) requireRows(t *randomTable, want, got [][]string) {
	surplus := map[string]int{}
	for _, row := range got {
		surplus[fmt.Sprintf("%q", row)]++
	}
	for _, row := range want {
		surplus[fmt.Sprintf("%q", row)]--
	}
	for row, n := range surplus {
		if n < 0 || n > 0 && s.onDelete != "ignore" {
			s.t.Errorf("%s has %+d of the row %.600s", t.name, n, row)
		}
	}
	if s.t.Failed() {
		s.t.FailNow()
	}
}

// requireKeys wants each key once, and none gone that should be kept.
func (s *shaping) requireKeys(t *randomTable, key []int, rows [][]string) {
	keys := map[string]bool{}
	for _, row := range rows {
		var values []string
		for _, i := range key {
			values = append(values, row[i])
		}
		if text := fmt.Sprintf("%q", values); keys[text] {
			s.t.Fatalf("%s has the key %s twice", t.name, text)
		} else {
			keys[text] = true
		}
	}
	for old := range s.seen[t] {
		// A row also goes when it leaves the filter.
		if s.onDelete != "delete" && !s.filters && !keys[old] {
			s.t.Fatalf("%s has lost the row with the key %s", t.name, old)
		}
	}
	s.seen[t] = keys
}
