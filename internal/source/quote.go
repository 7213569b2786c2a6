package source

import (
	"strings"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/value"
)

// QuoteName quotes an identifier.
func QuoteName(name string) string { return value.QuoteName(name) }

// QuoteTable quotes a table's name with its database.
func QuoteTable(name schema.Name) string {
	return QuoteName(name.Database) + "." + QuoteName(name.Table)
}

var stringEscapes = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", `\0`)

// QuoteString quotes UTF-8 text for a Conn, whose sql_mode keeps backslash escapes on.
func QuoteString(text string) string { return "'" + stringEscapes.Replace(text) + "'" }

// quoteAccount quotes user@host, as CURRENT_USER prints it.
func quoteAccount(account string) string {
	at := strings.LastIndexByte(account, '@')
	if at < 0 {
		return QuoteString(account)
	}
	return QuoteString(account[:at]) + "@" + QuoteString(account[at+1:])
}

var unescapes = map[byte]byte{'0': 0, 'n': '\n', 'r': '\r', 'Z': 0x1a}

// cutQuoted splits off the string or identifier that text starts with, as the server prints one.
func cutQuoted(text string, quote byte) (inside, rest string, ok bool) {
	if text == "" || text[0] != quote {
		return "", text, false
	}
	var out []byte
	for i := 1; i < len(text); i++ {
		b, last := text[i], i+1 == len(text)
		switch {
		case b == quote && (last || text[i+1] != quote):
			return string(out), text[i+1:], true
		case b == quote:
			i++
		case b == '\\' && quote != '`' && !last:
			i++
			var special bool
			if b, special = unescapes[text[i]]; !special {
				b = text[i]
			}
		}
		out = append(out, b)
	}
	return "", text, false
}
