package value

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Charsets learns from one source server how it spells text, and remembers. The server's tables
// differ from the standards of the same names, so only its own answers give what CONVERT gives.
// It is safe for concurrent use.
type Charsets struct {
	query func(ctx context.Context, sql string) ([][]string, error)

	// turn is a lock on the rest that a caller can stop waiting for. Queries run under it.
	turn  chan struct{}
	known map[string]*charset
	json  *jsonStyle
}

// NewCharsets returns an empty cache. query runs one read-only statement on the source and returns
// its rows as text. Calls to it never overlap.
func NewCharsets(query func(ctx context.Context, sql string) ([][]string, error)) *Charsets {
	return &Charsets{query: query, turn: make(chan struct{}, 1), known: map[string]*charset{}}
}

func (cs *Charsets) lock(ctx context.Context) error {
	select {
	case cs.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (cs *Charsets) unlock() { <-cs.turn }

// Decode converts text to UTF-8. U+FFFD stands in for what is invalid. Unlike a value, it may hold NUL.
func (cs *Charsets) Decode(ctx context.Context, charset string, text []byte) (string, error) {
	set, err := cs.get(ctx, charset)
	if err != nil {
		return "", err
	}
	if set.next == nil {
		return strings.ToValidUTF8(string(text), replacement), nil
	}
	var out []byte
	for len(text) > 0 {
		r, size := set.next(text)
		if r == 0 && bigEndian(text[:size]) != 0 {
			r = utf8.RuneError
		}
		out, text = utf8.AppendRune(out, r), text[size:]
	}
	return string(out), nil
}

func (cs *Charsets) get(ctx context.Context, name string) (*charset, error) {
	if set := unicodeCharsets[name]; set != nil {
		return set, nil
	}
	if cs == nil || cs.query == nil {
		return nil, fmt.Errorf("reading the character set %s needs a connection to the source", name)
	}
	if err := cs.lock(ctx); err != nil {
		return nil, err
	}
	defer cs.unlock()
	if cs.known[name] == nil {
		set, err := cs.learn(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("read the character set %s from the source: %w", name, err)
		}
		cs.known[name] = set
	}
	return cs.known[name], nil
}

// jsonStyle asks how the server prints JSON. Without a server it is the style of MySQL 8.
func (cs *Charsets) jsonStyle(ctx context.Context) (jsonStyle, error) {
	if cs == nil || cs.query == nil {
		return jsonStyle{}, nil
	}
	if err := cs.lock(ctx); err != nil {
		return jsonStyle{}, err
	}
	defer cs.unlock()
	if cs.json == nil {
		answer, err := cs.queryValue(ctx, "SELECT CHAR_LENGTH(JSON_ARRAY(1e0))")
		if err != nil {
			return jsonStyle{}, fmt.Errorf("ask the source how it prints JSON: %w", err)
		}
		cs.json = &jsonStyle{bareDoubles: answer == len("[1]")}
	}
	return *cs.json, nil
}

func (cs *Charsets) queryValue(ctx context.Context, sql string) (int, error) {
	rows, err := cs.query(ctx, sql)
	if err != nil {
		return 0, err
	}
	if len(rows) != 1 || len(rows[0]) != 1 {
		return 0, errors.New("the server does not know it")
	}
	return strconv.Atoi(rows[0][0])
}

const anyDigit = "0123456789ABCDEF"

// candidates lists, by length, the byte sequences that may be characters, as the choices for each
// hexadecimal digit. Only the EUC-JP sets have three bytes, and only GB 18030 has four.
var candidates = [...][]string{
	1: {anyDigit, anyDigit},
	2: {"89ABCDEF", anyDigit, "3456789ABCDEF", anyDigit},
	3: {"8", "F", "ABCDEF", anyDigit, "ABCDEF", anyDigit},
	4: {"8", "1234", "3", "0123456789", "89ABCDEF", anyDigit, "3", "0123456789"},
}

func (cs *Charsets) learn(ctx context.Context, name string) (*charset, error) {
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		return nil, errors.New("that is no name of a character set")
	}
	maxBytes, err := cs.queryValue(ctx,
		"SELECT MAXLEN FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME = '"+name+"'")
	if err != nil {
		return nil, err
	}
	if maxBytes < 1 || maxBytes > 4 || maxBytes == 4 && name != "gb18030" {
		return nil, fmt.Errorf("its characters of %d bytes are not supported", maxBytes)
	}
	table := &codeTable{maxBytes: maxBytes}
	lengths := []int{1}
	if maxBytes >= 2 {
		table.double, lengths = make([]rune, 1<<15), append(lengths, 2)
	}
	if maxBytes > 2 {
		table.longer, lengths = map[uint32]rune{}, append(lengths, maxBytes)
	}
	for _, length := range lengths {
		rows, err := cs.query(ctx, conversionQuery(name, candidates[length]))
		if err != nil {
			return nil, err
		}
		if len(rows) == 0 {
			return nil, fmt.Errorf("the server listed no character of %d bytes", length)
		}
		for _, row := range rows {
			if !table.add(row, length) {
				return nil, fmt.Errorf("unexpected answer %q", row)
			}
		}
	}
	set := &charset{maxBytes: maxBytes, keepsASCII: true, next: table.next}
	for b := rune(1); b < utf8.RuneSelf; b++ {
		set.keepsASCII = set.keepsASCII && table.single[b] == b
	}
	return set, nil
}

// conversionQuery lists each candidate that is one whole character, and its UTF-8. Both are in
// hexadecimal, so that the connection's own character set plays no part.
func conversionQuery(name string, digits []string) string {
	var parts, tables []string
	for i, choices := range digits {
		alias := "d" + strconv.Itoa(i)
		parts = append(parts, alias+".x")
		tables = append(tables, "(SELECT '"+strings.Join(strings.Split(choices, ""), "' x UNION ALL SELECT '")+"' x) "+alias)
	}
	text := "CONVERT(UNHEX(h) USING " + name + ")"
	return "SELECT h, HEX(CONVERT(" + text + " USING utf8mb4))" +
		" FROM (SELECT CONCAT(" + strings.Join(parts, ", ") + ") h FROM " + strings.Join(tables, ", ") + ") c" +
		" WHERE CHAR_LENGTH(" + text + ") = 1 AND CAST(" + text + " AS BINARY) = UNHEX(h)"
}

// add takes in one row of a conversionQuery.
func (t *codeTable) add(row []string, length int) bool {
	if len(row) != 2 || len(row[0]) != 2*length {
		return false
	}
	code, err := strconv.ParseUint(row[0], 16, 32)
	text, textErr := hex.DecodeString(row[1])
	if err != nil || textErr != nil {
		return false
	}
	// Servers give "?" for a character without a counterpart, and U+FFFD in some small sets.
	r, size := utf8.DecodeRune(text)
	if size != len(text) || r == 0 || r == '?' && code != '?' || r == utf8.RuneError && length < 4 {
		r = unmapped
	}
	switch length {
	case 1:
		t.single[code] = r
	case 2:
		t.double[code&0x7fff] = r
	default:
		t.longer[uint32(code)] = r
	}
	return true
}
