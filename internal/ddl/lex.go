package ddl

import (
	"bytes"
	"encoding/hex"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenWord             // a keyword or a bare name
	tokenQuoted           // a name in quotes
	tokenString           // text holds the bytes, unescaped, in the client's character set
	tokenNumber
	tokenBytes // a hexadecimal or bit literal; text holds the bytes
	tokenSign  // one character of punctuation
)

type token struct {
	kind tokenKind
	text string
}

// is reports whether the token is one of the given keywords or signs.
func (t token) is(words ...string) bool {
	if t.kind != tokenWord && t.kind != tokenSign {
		return false
	}
	for _, w := range words {
		if len(w) == len(t.text) && strings.EqualFold(w, t.text) {
			return true
		}
	}
	return false
}

func (t token) isName() bool { return t.kind == tokenWord || t.kind == tokenQuoted }

// A lexer splits a statement before any conversion, because literals may hold bytes that are not
// text.
type lexer struct {
	src     []byte
	at      int
	mode    uint64
	charset string
	server  *Server
	inCode  bool // inside a versioned comment that the server ran
	tokens  []token
}

func lex(src []byte, mode uint64, charset string, server *Server) []token {
	l := lexer{src: src, mode: mode, charset: charset, server: server}
	for l.at < len(src) {
		l.step()
	}
	for n := len(l.tokens); n > 0 && l.tokens[n-1].is(";"); n-- {
		l.tokens = l.tokens[:n-1]
	}
	return l.tokens
}

// lexStored splits an expression that is part of a definition.
func lexStored(expression string) []token { return lex([]byte(expression), 0, "utf8mb4", &Server{}) }

func (l *lexer) peek(n int) byte {
	if l.at+n < len(l.src) {
		return l.src[l.at+n]
	}
	return 0
}

func (l *lexer) emit(kind tokenKind, text string) { l.tokens = append(l.tokens, token{kind, text}) }

func (l *lexer) step() {
	switch c := l.peek(0); {
	case c <= ' ':
		l.at++
	case c == '#', c == '-' && l.peek(1) == '-' && l.peek(2) <= ' ':
		l.skipPast("\n")
	case c == '/' && l.peek(1) == '*':
		l.comment()
	case c == '*' && l.peek(1) == '/' && l.inCode:
		l.at += 2
		l.inCode = false
	case c == '`', c == '"' && l.mode&modeANSIQuotes != 0:
		l.emit(tokenQuoted, l.quoted(false))
	case c == '\'', c == '"':
		l.emit(tokenString, l.quoted(l.mode&modeNoBackslashEscapes == 0))
	case l.peek(1) == '\'' && (c|0x20 == 'x' || c|0x20 == 'b'):
		l.at++
		l.emit(tokenBytes, digitBytes(c|0x20, l.quoted(false)))
	case l.peek(1) == '\'' && c|0x20 == 'n':
		l.at++
		l.emit(tokenWord, "_utf8mb3")
	case l.number():
	case isWordByte(c):
		l.word()
	default:
		l.emit(tokenSign, string(c))
		l.at++
	}
}

func (l *lexer) skipPast(end string) {
	if i := bytes.Index(l.src[l.at:], []byte(end)); i >= 0 {
		l.at += i + len(end)
	} else {
		l.at = len(l.src)
	}
}

func (l *lexer) comment() {
	l.at += 2
	mariaOnly := l.server.MariaDB && l.peek(0) == 'M' && l.peek(1) == '!'
	if mariaOnly {
		l.at++
	}
	if l.peek(0) != '!' {
		l.skipPast("*/")
		return
	}
	l.at++
	digits := 0
	for digits < 6 && isDigit(l.peek(digits)) {
		digits++
	}
	if digits == 6 && !l.server.MariaDB && (l.server.Version < 80034 || l.peek(6) > ' ') {
		digits = 5
	}
	if digits >= 5 {
		version, _ := strconv.Atoi(string(l.src[l.at : l.at+digits]))
		l.at += digits
		// MariaDB parted from MySQL before 5.7, and skips what is marked for later versions of it.
		foreign := l.server.MariaDB && !mariaOnly && version >= 50700 && version <= 99999
		if foreign || version > l.server.Version {
			l.skipPast("*/")
			return
		}
	}
	l.inCode = true
}

// width is 2 at a character whose second byte could pass for a backslash or a backtick, else 1.
func (l *lexer) width() int {
	c, lead := l.peek(0), false
	switch l.charset {
	case "sjis", "cp932":
		lead = c >= 0x81 && c <= 0x9f || c >= 0xe0 && c <= 0xfc
	case "gbk", "gb18030":
		lead = c >= 0x81 && c <= 0xfe
	case "big5":
		lead = c >= 0xa1 && c <= 0xf9
	}
	if lead && l.peek(1) >= 0x40 {
		return 2
	}
	return 1
}

var escapes = map[byte]string{
	'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`,
}

func (l *lexer) quoted(backslashes bool) string {
	quote := l.peek(0)
	var text []byte
	for l.at++; l.at < len(l.src); {
		switch c := l.peek(0); {
		case c == quote && l.peek(1) != quote:
			l.at++
			return string(text)
		case c == quote:
			text = append(text, c)
			l.at += 2
		case c == '\\' && backslashes:
			if s, ok := escapes[l.peek(1)]; ok {
				text = append(text, s...)
			} else {
				text = append(text, l.peek(1))
			}
			l.at += 2
		default:
			n := l.width()
			text = append(text, l.src[l.at:l.at+n]...)
			l.at += n
		}
	}
	return string(text)
}

var (
	numberPattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)
	bytesPattern  = regexp.MustCompile(`^0(x[[:xdigit:]]+|b[01]+)$`)
)

// number takes a number, unless the digits begin a name, as in 2024_sales or shop.1st.
func (l *lexer) number() bool {
	c := l.peek(0)
	if !isDigit(c) && (c != '.' || !isDigit(l.peek(1))) {
		return false
	}
	if l.at > 0 {
		if before := l.src[l.at-1]; before == '.' || c == '.' && (isWordByte(before) || before == '`' || before == '"') {
			return false
		}
	}
	text := numberPattern.Find(l.src[l.at:])
	if isWordByte(l.peek(len(text))) && !bytes.ContainsAny(text, ".eE") {
		return false
	}
	l.emit(tokenNumber, string(text))
	l.at += len(text)
	return true
}

func (l *lexer) word() {
	start := l.at
	for isWordByte(l.peek(0)) {
		l.at += l.width()
	}
	switch text := string(l.src[start:l.at]); {
	case text[0] == '0' && bytesPattern.MatchString(text):
		l.emit(tokenBytes, digitBytes(text[1], text[2:]))
	case start > 0 && l.src[start-1] == '.':
		l.emit(tokenQuoted, text) // after a dot even a reserved word is a name
	default:
		l.emit(tokenWord, text)
	}
}

// digitBytes returns the bytes that digits of base 'x' or 'b' stand for.
func digitBytes(base byte, digits string) string {
	if base == 'x' {
		b, _ := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
		return string(b)
	}
	n, ok := new(big.Int).SetString(digits, 2)
	if !ok {
		return ""
	}
	return string(n.FillBytes(make([]byte, (len(digits)+7)/8)))
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isWordByte(c byte) bool {
	return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c == '$' || c >= 0x80
}
