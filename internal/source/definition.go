package source

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// readDefinitions takes from SHOW CREATE TABLE what information_schema leaves in doubt. The statement
// also fails for an account that is granted only some columns.
func (k *catalog) readDefinitions(ctx context.Context) error {
	whole, err := k.conn.readsAllOf(ctx, k.database)
	if err != nil {
		return err
	}
	for name, t := range k.tables {
		if !whole || k.inDoubt(t) {
			row, err := k.conn.queryRow(ctx, "SHOW CREATE TABLE "+QuoteTable(t.Name))
			switch {
			case err == nil:
				applyDefinition(t, row[1])
			case DefinitionChanged(err):
				delete(k.tables, name)
			case denied(err):
				k.unreadable(t)
			case Transient(err) || code(err) == 0:
				return err
			default:
				unsupported(t, fmt.Sprintf("the source cannot open it (%v); run CHECK TABLE there, or skip it", err))
			}
		}
		slices.SortFunc(t.ForeignKeys, func(a, b schema.ForeignKey) int { return strings.Compare(a.Name, b.Name) })
	}
	return nil
}

func (k *catalog) inDoubt(t *schema.Table) bool {
	if len(t.Columns) == 0 {
		return true // it was dropped a moment ago, or is broken
	}
	if !k.dialect.dictionary {
		return len(t.Indexes) > 0 // a foreign key always has an index
	}
	for i := 1; i < len(t.Indexes); i++ {
		if indexRank(t.Indexes[i-1]) == indexRank(t.Indexes[i]) {
			return true
		}
	}
	// The two queries for foreign keys disagree if DDL ran between them.
	return slices.ContainsFunc(t.ForeignKeys, func(f schema.ForeignKey) bool { return f.Columns == nil })
}

const (
	namePattern  = "`(?:[^`]|``)*`"
	namesPattern = namePattern + "(?:, ?" + namePattern + ")*"
)

var (
	quotedName     = regexp.MustCompile(namePattern)
	indexLine      = regexp.MustCompile("^  (?:[A-Z]+ )?KEY (" + namePattern + ")")
	foreignKeyLine = regexp.MustCompile("^  CONSTRAINT (" + namePattern + `) FOREIGN KEY \((` + namesPattern + `)\) REFERENCES (` +
		namePattern + `(?:\.` + namePattern + `)?) \((` + namesPattern + `)\)([A-Z ]*),?$`)
	foreignKeyStart = regexp.MustCompile("^  (?:CONSTRAINT " + namePattern + " )?FOREIGN KEY")
)

// applyDefinition sets a table's foreign keys and the order of its indexes.
func applyDefinition(t *schema.Table, definition string) {
	t.ForeignKeys = nil
	order := map[string]int{}
	for i, line := range definitionLines(definition) {
		if match := indexLine.FindStringSubmatch(line); match != nil {
			order[unquoteNames(match[1])[0]] = i
		} else if match := foreignKeyLine.FindStringSubmatch(line); match != nil {
			t.ForeignKeys = append(t.ForeignKeys, foreignKey(t.Name.Database, match))
		} else if foreignKeyStart.MatchString(line) {
			unsupported(t, "this foreign key is not understood: "+strings.TrimSpace(line)+"; skip the table, and report this")
		}
	}
	// The primary key's line has no name, which leaves it first.
	slices.SortStableFunc(t.Indexes, func(a, b schema.Index) int { return order[a.Name] - order[b.Name] })
}

func foreignKey(database string, match []string) schema.ForeignKey {
	parent := append([]string{database}, unquoteNames(match[3])...)
	f := schema.ForeignKey{
		Name:          unquoteNames(match[1])[0],
		Columns:       unquoteNames(match[2]),
		Parent:        schema.Name{Database: parent[len(parent)-2], Table: parent[len(parent)-1]},
		ParentColumns: unquoteNames(match[4]),
	}
	for words, action := range actions {
		if strings.Contains(match[5], "ON DELETE "+words) {
			f.OnDelete = action
		}
		if strings.Contains(match[5], "ON UPDATE "+words) {
			f.OnUpdate = action
		}
	}
	return f
}

func unquoteNames(list string) []string {
	names := quotedName.FindAllString(list, -1)
	for i, name := range names {
		names[i], _, _ = cutQuoted(name, '`')
	}
	return names
}

// definitionLines splits at the line ends outside names. Inside strings the server escapes them, so
// a line end also closes a string, and odd bytes in a default cannot hide the lines that follow.
func definitionLines(definition string) []string {
	var lines []string
	var quote byte
	start := 0
	for i := 0; i < len(definition); i++ {
		switch b := definition[i]; {
		case b == '\n' && quote != '`':
			lines, start, quote = append(lines, definition[start:i]), i+1, 0
		case b == '\\' && quote == '\'' && !strings.HasPrefix(definition[i+1:], "\n"):
			i++
		case b == quote:
			quote = 0
		case quote == 0 && (b == '`' || b == '\''):
			quote = b
		}
	}
	return append(lines, definition[start:])
}
