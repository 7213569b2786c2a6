package ddl

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// An encoding is a character set and a collation as a statement gives them. Either may be empty.
type encoding struct {
	charset, collation string
	binary             bool // the attribute BINARY, which picks the character set's _bin collation
}

var errCollation = errors.New("its character set is not known")

// take reads CHARACTER SET or COLLATE, if one comes next.
func (e *encoding) take(c *cursor) bool {
	var field *string
	switch {
	case c.take("CHARACTER", "SET"), c.take("CHAR", "SET"), c.take("CHARSET"):
		field = &e.charset
	case c.take("COLLATE"):
		field = &e.collation
	default:
		return false
	}
	c.take("=")
	*field = spellCharset(c.next().text)
	return true
}

// spellCharset gives the stored spelling of a character set or collation.
func spellCharset(name string) string {
	name = strings.ToLower(name)
	if name == "utf8" || strings.HasPrefix(name, "utf8_") {
		return "utf8mb3" + name[len("utf8"):]
	}
	return name
}

func charsetOf(collation string) string {
	charset, _, _ := strings.Cut(collation, "_")
	return charset
}

// collation resolves e. What it leaves open comes from inherited, and CHARACTER SET DEFAULT from
// outer.
func (r *run) collation(e encoding, inherited, outer string) (string, error) {
	if e.charset == "default" {
		e.charset, inherited = "", outer
		if r.server.MariaDB {
			e.charset = charsetOf(outer)
		}
	}
	charset := e.charset
	if charset == "" {
		charset = charsetOf(inherited)
	}
	var collation string
	switch {
	case strings.HasPrefix(e.collation, "uca1400_"):
		collation = charset + "_" + e.collation
	case e.collation != "" && e.collation != "default":
		collation = e.collation
	case e.binary && charset != "binary":
		collation = charset + "_bin"
	case e.charset == "" && (e.collation == "" || !r.server.MariaDB):
		collation = inherited
	case charset == "utf8mb4" && r.stmt.UTF8MB4Collation != "":
		collation = r.stmt.UTF8MB4Collation
	default:
		collation = r.server.DefaultCollations[charset]
	}
	if collation = spellCharset(collation); r.charBytes(charsetOf(collation)) == 0 {
		return "", errCollation
	}
	return collation, nil
}

// charBytes returns the most bytes that a character takes, or 0 for an unknown character set.
func (c *Catalog) charBytes(charset string) int64 {
	if charset == "binary" {
		return 1
	}
	return int64(c.server.MaxCharBytes[charset])
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

func holdsAllUnicode(charset string) bool {
	return charset == "utf8mb4" || charset == "utf16" || charset == "utf16le" || charset == "utf32"
}

func holdsBasicPlane(charset string) bool { return charset == "utf8mb3" || charset == "ucs2" }

func isWide(charset string) bool {
	return charset == "ucs2" || charset == "utf16" || charset == "utf16le" || charset == "utf32"
}

func (c *Catalog) decode(charset, raw string) (string, error) {
	if charset == "" || isASCII(raw) && !isWide(charset) && charset != "swe7" ||
		strings.HasPrefix(charset, "utf8") && utf8.ValidString(raw) {
		return raw, nil
	}
	return c.server.Decode(charset, []byte(raw))
}

// holds reports whether the character set is sure to have every character of text.
func (c *Catalog) holds(charset, text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		switch {
		case holdsAllUnicode(charset), r < utf8.RuneSelf && charset != "swe7":
			return false
		case holdsBasicPlane(charset):
			return r > 0xffff
		}
		return !c.repertoire(charset)[r]
	})
}

// repertoire returns the characters of one or two bytes in a character set.
func (c *Catalog) repertoire(charset string) map[rune]bool {
	if known := c.repertoires[charset]; known != nil {
		return known
	}
	known := map[rune]bool{}
	try := func(code ...byte) {
		if s, err := c.server.Decode(charset, code); err == nil && utf8.RuneCountInString(s) == 1 {
			r, _ := utf8.DecodeRuneInString(s)
			known[r] = r != utf8.RuneError
		}
	}
	for first := range 0x100 {
		try(byte(first))
		for second := 0x40; second < 0xff && first > 0x80 && c.charBytes(charset) > 1; second++ {
			try(byte(first), byte(second))
		}
	}
	c.repertoires[charset] = known
	return known
}
