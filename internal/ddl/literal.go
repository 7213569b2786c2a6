package ddl

import (
	"strings"
	"unicode/utf8"
)

type literalKind uint8

const (
	literalNone literalKind = iota
	literalNull
	literalNumber
	literalString
	literalBytes
	literalExpression
)

// A literal is a default or a label as it was written.
type literal struct {
	kind    literalKind
	text    string
	charset string // of a string
	// parenthesised marks an expression default that is nothing but this literal.
	parenthesised bool
}

// literal reads one value. Anything that is not a constant is passed over as an expression.
func (r *run) literal(c *cursor) literal {
	if inside := c.group(); inside != nil {
		l := r.literal(&inside)
		if !inside.done() {
			return literal{kind: literalExpression}
		}
		l.parenthesised = true
		return l
	}
	switch t := c.next(); {
	case t.is("NULL"):
		return literal{kind: literalNull}
	case t.is("TRUE"):
		return literal{kind: literalNumber, text: "1"}
	case t.is("FALSE"):
		return literal{kind: literalNumber, text: "0"}
	case t.kind == tokenNumber:
		return literal{kind: literalNumber, text: t.text}
	case t.is("-", "+") && c.peek(0).kind == tokenNumber:
		return literal{kind: literalNumber, text: strings.TrimPrefix(t.text, "+") + c.next().text}
	case t.kind == tokenBytes:
		return literal{kind: literalBytes, text: t.text}
	case t.kind == tokenString:
		return literal{kind: literalString, text: t.text + adjacentStrings(c), charset: r.stmt.ClientCharset}
	case t.kind == tokenWord && t.text[0] == '_' && (c.peek(0).kind == tokenString || c.peek(0).kind == tokenBytes):
		return literal{kind: literalString, text: c.next().text + adjacentStrings(c), charset: spellCharset(t.text[1:])}
	case t.is("DATE", "TIME", "TIMESTAMP") && c.peek(0).kind == tokenString:
		return literal{kind: literalString, text: c.next().text, charset: "ascii"}
	case t.is("NEXT", "PREVIOUS") && c.take("VALUE", "FOR"):
		r.tableName(c)
	default:
		c.group()
	}
	return literal{kind: literalExpression}
}

func adjacentStrings(c *cursor) string {
	var b strings.Builder
	for c.peek(0).kind == tokenString {
		b.WriteString(c.next().text)
	}
	return b.String()
}

// text returns, in UTF-8, what a column of the given character set makes of a string or of bytes.
// It fails where the server may have replaced a character.
func (r *run) text(l literal, charset string) (string, bool) {
	if charset == "binary" {
		return l.text, utf8.ValidString(l.text)
	}
	from := l.charset
	if l.kind == literalBytes || from == "binary" {
		from = charset
	}
	text, err := r.decode(from, l.text)
	if err != nil || strings.ContainsRune(text, utf8.RuneError) {
		return "", false
	}
	if from == "utf8mb3" && !r.holds(from, text) {
		return "", false
	}
	return text, from == charset || r.holds(charset, text)
}
