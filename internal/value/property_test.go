package value_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/value"
)

const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
)

// load puts the rows in a new target table by binary COPY. It requires that text COPY stores the same
// values, and that the target sends back the very bytes that it was given.
func (tb *table) load(t dbtest.Failer, conn *dbtest.PostgresConn, rows []change.Row) {
	t.Helper()
	var columns, types []string
	for i := range tb.Columns {
		types = append(types, value.TargetType(&tb.Columns[i]))
		columns = append(columns, tb.Columns[i].Name+" "+types[i])
	}
	name, pg := tb.Name.String(), conn.PgConn()
	check(t, conn.Run(fmt.Sprintf("DROP SCHEMA IF EXISTS %[1]s CASCADE; CREATE SCHEMA %[1]s; CREATE TABLE %s (%s, PRIMARY KEY (id))",
		tb.Name.Database, name, strings.Join(columns, ", "))))
	printed, err := conn.Rows("SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attnum > 0 AND attrelid = '" + name + "'::regclass ORDER BY attnum")
	check(t, err)
	if got := slices.Concat(printed...); !slices.Equal(got, types) {
		t.Fatalf("the target spells %q as %q", types, got)
	}

	binary, text := []byte(copyHeader), []byte(nil)
	for _, row := range rows {
		binary, text = append(binary, row...), value.AppendTextRow(text, tb.Columns, row)
	}
	for format, data := range map[string][]byte{"text": text, "binary": append(binary, copyTrailer...)} {
		check(t, conn.Run("DELETE FROM "+name))
		_, err := pg.CopyFrom(tb.server.ctx, bytes.NewReader(data), "COPY "+name+" FROM STDIN (FORMAT "+format+")")
		check(t, err)
		result := pg.ExecParams(tb.server.ctx, "SELECT * FROM "+name+" ORDER BY 1", nil, nil, nil, []int16{1}).Read()
		check(t, result.Err)
		for r, row := range rows {
			for i, f := range row.Fields(nil) {
				want := f.Value()
				if types[i] == "jsonb" && !f.IsNull() { // jsonb has a spelling of its own
					want = pg.ExecParams(tb.server.ctx, "SELECT $1::jsonb", [][]byte{want[1:]}, nil, nil, []int16{1}).Read().Rows[0][0]
				}
				if got := result.Rows[r][i]; !bytes.Equal(got, want) || (got == nil) != f.IsNull() {
					t.Fatalf("%s COPY of %+v: sent %.500q, stored %.500q", format, tb.Columns[i], want, got)
				}
			}
		}
	}
}

func TestRandomValues(t *testing.T) {
	dbtest.EachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		s, conn := connect(t, src), dst.Conn(t)
		check(t, conn.Run("SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard"))
		// Greenplum's automatic ANALYZE passes its sample as text, where the largest double must not be rounded up.
		check(t, conn.Run("SET extra_float_digits = 3"))
		rapid.Check(t, func(t *rapid.T) {
			tb, events := s.randomTable(t, allTypes(t, src.Server.Build))
			rows, altered := tb.agree(t, events)
			tb.load(t, conn, rows)
			dbtest.RequireEqual(t, src, dst)
			tb.requireFound(t, rows, func(row, column int) bool {
				return tb.Columns[column].Kind == schema.JSON || tb.Columns[column].Kind == schema.Vector || slices.ContainsFunc(altered, func(a change.Alteration) bool {
					return a.Column == column && a.Key == fmt.Sprint(row)
				})
			})
		})
	})
}

func TestTextOverrideIsWhatTheSourcePrints(t *testing.T) {
	eachServer(t, func(t *testing.T, s *server) {
		rapid.Check(t, func(t *rapid.T) {
			usual, events := s.randomTable(t, printableTypes(t, s.Server.Build))
			tb := usual.as(t, "text")
			rows, altered := tb.agree(t, events)
			if len(altered) > 0 {
				t.Fatalf("text holds every value, yet: %s", describe(altered))
			}
			var list []string
			for _, c := range tb.Columns {
				list = append(list, "CONCAT("+c.Name+")")
			}
			usualRows := usual.selected(t)
			for r, printed := range s.Query(t, "SELECT "+strings.Join(list, ", ")+" FROM t ORDER BY id") {
				for i, f := range rows[r].Fields(nil) {
					if f.IsNull() && printed[i] == dbtest.Null {
						continue
					}
					want := strings.ReplaceAll(printed[i], "\n", `\n`)
					if got := value.AppendText(nil, &tb.Columns[i], f); string(got) != want && !sameLongDouble(tb.Columns[i], string(got), want) {
						t.Fatalf("%+v: got %.500q, the source prints %.500q", tb.Columns[i], got, want)
					}
					parsed, err := value.AppendParsed(nil, &usual.Columns[i], []byte(want))
					if stored := usualRows[r].Fields(nil)[i]; err != nil || !bytes.Equal(parsed, stored) {
						t.Fatalf("%+v: %.500q parses to %.500x (%v), not %.500x", tb.Columns[i], want, parsed, err, stored)
					}
				}
			}
			tb.requireFound(t, rows, func(_, column int) bool { return tb.Columns[column].Kind == schema.JSON })
		})
	})
}

func TestAgainstLibraryDecoder(t *testing.T) {
	eachServer(t, func(t *testing.T, s *server) {
		tb := s.create(t, "(id INT PRIMARY KEY, a DECIMAL(65,30), b DECIMAL(19,9), c DATETIME(5), d DATE, e MEDIUMINT)").as(t, "text")
		rapid.Check(t, func(t *rapid.T) {
			events := s.logged(t, fmt.Sprintf("DELETE FROM t; INSERT INTO t VALUES (1, '%s', '%s', '%s %s', '%s', %d)",
				someDecimal(t, 65, 30), someDecimal(t, 19, 9), someDate(t), someClock(t, 23), someDate(t), between(t, -1<<23, 1<<23)))
			e := events[len(events)-1]
			check(t, e.DecodeData(0, e.data))
			var want []string
			for _, v := range e.Rows[0] {
				want = append(want, fmt.Sprint(v))
			}
			tb.requireText(t, tb.decoded(t, []event{e}), strings.Join(want, "|"))
		})
	})
}

// everyCode returns byte strings that between them hold all that could be a character.
func everyCode(charset string, maxBytes string) (values [][]byte) {
	add := func(code ...byte) { values = append(values, code) }
	for b := range 256 {
		add(byte(b))
	}
	for n := 0x8000; n <= 0xffff && maxBytes != "1"; n++ {
		switch add(byte(n>>8), byte(n)); {
		case maxBytes == "3" && byte(n) >= 0x80:
			add(0x8f, byte(n>>8), byte(n))
		case charset == "gb18030" && byte(n) < 100:
			for _, first := range []byte{0x81, 0x82, 0x83, 0x84, 0x85, 0x90, 0xe3, 0xe4} {
				add(first, '0'+byte(n)/10, byte(n>>8), '0'+byte(n)%10)
			}
		}
	}
	return values
}

func TestEveryCharacterSet(t *testing.T) {
	eachServer(t, func(t *testing.T, s *server) {
		s.Exec(t, "SET group_concat_max_len = 10000000")
		for _, set := range s.Query(t, "SELECT CHARACTER_SET_NAME, MAXLEN FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME <> 'binary'") {
			t.Run(set[0], func(t *testing.T) { testCharacterSet(t, s, set[0], set[1]) })
		}
	})
}

func testCharacterSet(t *testing.T, s *server, charset, maxBytes string) {
	tb := s.create(t, "(id INT PRIMARY KEY, a LONGTEXT, b CHAR(9)) CHARSET "+charset)
	script := "INSERT INTO t VALUES (1, 'a订😀é€ \\0?', 'x订  '), (2, 'plain text, long enough', ' ')"
	if !strings.HasPrefix(charset, "utf") && charset != "ucs2" {
		// One long value of all the codes that the server takes as a character.
		codes := everyCode(charset, maxBytes)
		var list []string
		for _, code := range codes {
			list = append(list, "(X'"+hex.EncodeToString(code)+"')")
		}
		text := "CONVERT(code USING " + charset + ")"
		s.Exec(t, "DROP TEMPORARY TABLE IF EXISTS codes; CREATE TEMPORARY TABLE codes (code VARBINARY(4)) ENGINE MyISAM; INSERT INTO codes VALUES "+strings.Join(list, ","))
		all := s.Value(t, "SELECT GROUP_CONCAT(HEX(code) SEPARATOR '') FROM codes WHERE CHAR_LENGTH("+text+") = 1 AND HEX("+text+") = HEX(code)"+
			" AND (LENGTH(code) > 1 OR "+maxBytes+" = 1 OR code < X'80' OR HEX(CONVERT("+text+" USING utf8mb4)) <> '3F')")
		script += ", (3, X'" + all + "', '')"
	}
	events := s.logged(t, script)
	rows, _ := tb.agree(t, events)
	rawRows, rawAltered := tb.as(t, "bytea").agree(t, events)
	if len(rawAltered) > 0 {
		t.Errorf("bytea holds every value, yet: %.200s", describe(rawAltered))
	}
	for i, name := range []string{"a", "b"} {
		for r, printed := range s.Query(t, "SELECT HEX(CONVERT("+name+" USING utf8mb4)), HEX("+name+") FROM t ORDER BY id") {
			if got := rawRows[r].Fields(nil)[i+1].Value(); fmt.Sprintf("%X", got) != printed[1] {
				t.Fatalf("raw bytes: got %.100X, want %.200s", got, printed[1])
			}
			converted, err := hex.DecodeString(printed[0])
			check(t, err)
			got, want := []rune(string(rows[r].Fields(nil)[i+1].Value())), []rune(string(converted))
			for n := range max(len(got), len(want)) {
				if n >= min(len(got), len(want)) || got[n] == 0 || got[n] != want[n] && (got[n] != utf8.RuneError || want[n] != 0 && want[n] != '?') {
					t.Fatalf("row %d, character %d: got %+.9q, CONVERT gives %+.9q", r+1, n, string(got[n:]), string(want[n:]))
				}
			}
			if marks := strings.Count(string(got), "?"); r == 2 && i == 0 && marks != 1 {
				t.Fatalf("%d codes give a question mark", marks)
			}
		}
	}
	tb.requireFound(t, rows, func(row, column int) bool { return column == 1 && row != 1 })
	tb.as(t, "bytea").requireFound(t, rawRows[:2], nil)
}

// sameLongDouble allows for the exponent that MySQL turns to where all digits would not fit its buffer.
func sameLongDouble(c schema.Column, got, printed string) bool {
	a, errA := strconv.ParseFloat(got, 64)
	b, errB := strconv.ParseFloat(printed, 64)
	return c.Kind == schema.Double && len(got) > 22 && errA == nil && errB == nil && a == b
}

func TestDoublesSurviveText(t *testing.T) {
	dbtest.EachTarget(t, func(t *testing.T, dst *dbtest.Target) {
		column, dice := schema.Column{Kind: schema.Double}, rand.New(rand.NewPCG(1, 2))
		var rows []byte
		for range 50_000 {
			bits := binary.BigEndian.AppendUint64(nil, math.Float64bits(dice.NormFloat64()*math.Pow10(dice.IntN(40)-20)))
			rows = fmt.Appendf(value.AppendText(rows, &column, change.AppendValue(nil, bits)), "\t%x\n", bits)
		}
		conn := dst.Conn(t)
		check(t, conn.Run("CREATE TABLE doubles (v float8, bits text)"))
		_, err := conn.PgConn().CopyFrom(t.Context(), bytes.NewReader(rows), "COPY doubles FROM STDIN")
		check(t, err)
		if wrong := dst.Value(t, "SELECT count(*) FROM doubles WHERE encode(float8send(v), 'hex') <> bits"); wrong != "0" {
			t.Errorf("%s doubles changed", wrong)
		}
	})
}
