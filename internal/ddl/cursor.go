package ddl

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/value"
)

// A cursor is the tokens that are left to read.
type cursor []token

func (c *cursor) done() bool { return len(*c) == 0 }

func (c *cursor) peek(n int) token {
	if n < len(*c) {
		return (*c)[n]
	}
	return token{}
}

func (c *cursor) next() token {
	t := c.peek(0)
	*c = (*c)[min(1, len(*c)):]
	return t
}

// at reports whether the given words come next, in order.
func (c *cursor) at(words ...string) bool {
	for i, w := range words {
		if !c.peek(i).is(w) {
			return false
		}
	}
	return true
}

// take consumes the given words if they come next, in order.
func (c *cursor) take(words ...string) bool {
	if !c.at(words...) {
		return false
	}
	*c = (*c)[len(words):]
	return true
}

// takeAny consumes the next token if it is one of the given words.
func (c *cursor) takeAny(words ...string) bool {
	if !c.peek(0).is(words...) {
		return false
	}
	c.next()
	return true
}

// group consumes a list in parentheses and returns what is inside, or nil if none comes next.
func (c *cursor) group() cursor {
	if !c.at("(") {
		return nil
	}
	rest := (*c)[1:]
	end := rest.find(")")
	if end < 0 {
		return nil
	}
	*c = rest[end+1:]
	return rest[:end:end]
}

// skip consumes one token, or a whole list in parentheses.
func (c *cursor) skip() {
	if c.group() == nil {
		c.next()
	}
}

// find returns the place of the given words outside all parentheses, or -1.
func (c *cursor) find(words ...string) int {
	depth := 0
	for i, t := range *c {
		switch rest := (*c)[i:]; {
		case depth == 0 && rest.at(words...):
			return i
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		}
	}
	return -1
}

// cut removes everything from place i on, and returns it. A negative i cuts nothing.
func (c *cursor) cut(i int) cursor {
	if i < 0 {
		return nil
	}
	tail := (*c)[i:]
	*c = (*c)[:i:i]
	return tail
}

// items splits a list at its commas.
func items(list cursor) []cursor {
	var all []cursor
	for i := list.find(","); i >= 0; i = list.find(",") {
		all, list = append(all, list[:i:i]), list[i+1:]
	}
	if !list.done() {
		all = append(all, list)
	}
	return all
}

var stringEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// render spells tokens for the default sql_mode.
func render(tokens []token) string {
	var b strings.Builder
	for i, t := range tokens {
		if i > 0 && spaced(tokens[i-1], t) {
			b.WriteByte(' ')
		}
		switch t.kind {
		case tokenQuoted:
			b.WriteString(value.QuoteName(t.text))
		case tokenString:
			b.WriteString("'" + stringEscaper.Replace(strings.ToValidUTF8(t.text, "\uFFFD")) + "'")
		case tokenBytes:
			b.WriteString("x'" + hex.EncodeToString([]byte(t.text)) + "'")
		default:
			b.WriteString(t.text)
		}
	}
	return b.String()
}

func spaced(left, right token) bool {
	return left.kind != tokenSign && right.kind != tokenSign || left.is(")") && right.kind != tokenSign ||
		left.is("-") && right.is("-")
}

// mentions reports whether a stored expression may use the named column.
func mentions(expression, column string) bool {
	return slices.ContainsFunc(lexStored(expression), func(t token) bool {
		return t.isName() && strings.EqualFold(t.text, column)
	})
}

// withColumnsRenamed respells a stored expression. The keys of renamed are in lower case.
func withColumnsRenamed(expression string, renamed map[string]string) string {
	tokens, changed := cursor(lexStored(expression)), false
	for i, t := range tokens {
		if to, ok := renamed[strings.ToLower(t.text)]; ok && t.isName() && !tokens.peek(i+1).is("(") {
			tokens[i], changed = token{tokenQuoted, to}, true
		}
	}
	if !changed {
		return expression
	}
	return render(tokens)
}
