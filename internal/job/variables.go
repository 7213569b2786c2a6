package job

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// Variables holds the values for ${name} and $name in a job file.
type Variables map[string]string

var (
	// A definition begins at a -D outside quotes, so a value may hold spaces with or without them.
	definitionPart = regexp.MustCompile(`(?s)(?:^|\s+)(?:-D[\w.-]+=|'-D[^']*'|"-D[^"]*")|"[^"]*"|'[^']*'|.`)
	definition     = regexp.MustCompile(`(?s)^\s*(['"]?)-D([\w.-]+)=(.*?)\s*$`)
)

// Define adds the definitions of DataX's -p, as in "-Dday=2024-05-01 -Dregion='north east'".
func (v Variables) Define(text string) error {
	var definitions []string
	for _, part := range definitionPart.FindAllString(strings.TrimSpace(text), -1) {
		if len(definitions) == 0 || definition.MatchString(part) && strings.TrimLeft(part, " \t\r\n") != part {
			definitions = append(definitions, "")
		}
		definitions[len(definitions)-1] += part
	}
	for _, d := range definitions {
		m := definition.FindStringSubmatch(d)
		if m == nil {
			return errors.New(`write variables as -p "-Dname=value -Dother='two words'"`)
		}
		v[m[2]] = unquoted(m[1] + m[3])
	}
	return nil
}

// unquoted removes one pair of quotes around the whole, as the shell that DataX starts does.
func unquoted(value string) string {
	for _, quote := range []string{`"`, `'`} {
		if strings.Count(value, quote) == 2 && strings.HasPrefix(value, quote) && strings.HasSuffix(value, quote) {
			return value[1 : len(value)-1]
		}
	}
	return value
}

const placeholderForm = `\$\{(?:attr:)?([\w.-]+)\}|\$(\w+)`

var (
	placeholder = regexp.MustCompile(placeholderForm)
	token       = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/|` + placeholderForm)
	// loose finds what the tools' own parser takes in a string, and JSON does not: SQL that runs
	// over several lines, and \'.
	loose = regexp.MustCompile(`(?s)\\.|\r\n|[\x00-\x1f]`)
)

// substitute fills in the variables. Inside a string a value stays text; outside, it is JSON.
func (d *document) substitute(text string, values Variables) string {
	fill := func(found string, inString bool) string {
		m := placeholder.FindStringSubmatch(found)
		name := m[1] + m[2]
		switch value := values[name]; {
		case strings.TrimSpace(value) != "" && inString:
			quoted := hujson.String(value)
			return string(quoted[1 : len(quoted)-1])
		case strings.TrimSpace(value) != "":
			return value
		case inString && m[1] == "": // as likely a part of a password, or of SQL
			return found
		}
		if !slices.Contains(d.refusal.Variables, name) {
			d.refusal.Variables = append(d.refusal.Variables, name)
		}
		if inString {
			return "${" + name + "}"
		}
		return `"${` + name + `}"`
	}
	return token.ReplaceAllStringFunc(text, func(found string) string {
		switch found[0] {
		case '$':
			return fill(found, false)
		case '"':
			return placeholder.ReplaceAllStringFunc(loose.ReplaceAllStringFunc(found, strict), func(found string) string { return fill(found, true) })
		}
		return found
	})
}

func strict(found string) string {
	switch {
	case found == `\'`:
		return "'"
	case found[0] == '\\':
		return found
	}
	return fmt.Sprintf(`\u%04x`, found[len(found)-1])
}

// forgotten finds a $name that is a whole SQL literal or the right side of a comparison.
var forgotten = regexp.MustCompile(`(?:'|[=<>]\s*)\$([A-Za-z_]\w*)(?:'|\s|$)`)

// sql returns a statement or a condition without its last semicolon.
func (n node) sql() string {
	text := strings.TrimSpace(strings.TrimRight(n.text(), ";； \t\r\n"))
	for _, m := range forgotten.FindAllStringSubmatch(text, -1) {
		n.doc.note(`%s holds $%s, which stays as it is; if it is a variable, give -p "-D%[2]s=..."`, n.path, m[1])
	}
	return text
}
