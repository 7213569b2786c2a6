package job

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const identifier = "(?:[\\pL\\pN_$]+|`(?:[^`]|``)+`|\"(?:[^\"]|\"\")+\")"

var (
	oneName       = regexp.MustCompile(`^` + identifier + `$`)
	qualifiedName = regexp.MustCompile(`^(?:(` + identifier + `)\.)?(` + identifier + `)$`)
	tableRange    = regexp.MustCompile(`^([^\[\]]+)\[(\d{1,9})-(\d{1,9})\]([^\[\]]*)$`)
	// listItem ends at a comma that is outside quotes.
	listItem = regexp.MustCompile("(?:`[^`]*`|\"[^\"]*\"|[^,])+")
)

// mostTables is far more than any sharding has, and stops a slip of the finger from filling the memory.
const mostTables = 100_000

// names reads a list whose items may themselves be lists with commas.
func (n node) names() []string {
	var names []string
	for _, item := range n.list() {
		text := item.text()
		if strings.HasPrefix(text, "(") { // a subquery
			names = append(names, text)
			continue
		}
		for _, name := range listItem.FindAllString(text, -1) {
			if name = strings.TrimSpace(name); name != "" {
				names = append(names, name)
			}
		}
	}
	return names
}

// tables is names with ranges, as in orders_[00-15].
func (n node) tables() []string {
	var tables []string
	for _, name := range n.names() {
		m := tableRange.FindStringSubmatch(name)
		if m == nil {
			tables = append(tables, name)
			continue
		}
		first := m[2]
		low, _ := strconv.Atoi(m[2])
		high, _ := strconv.Atoi(m[3])
		if low > high {
			low, high, first = high, low, m[3]
		}
		if high-low >= mostTables {
			n.refuse("has a range of more than %d tables", mostTables)
			continue
		}
		width := 0
		if first[0] == '0' {
			width = len(first)
		}
		for i := low; i <= high; i++ {
			tables = append(tables, fmt.Sprintf("%s%0*d%s", m[1], width, i, m[4]))
		}
	}
	return tables
}

// bare removes the quotes around a name.
func bare(name string) string {
	if oneName.MatchString(name) && strings.ContainsAny(name[:1], "`\"") {
		return strings.ReplaceAll(name[1:len(name)-1], name[:1]+name[:1], name[:1])
	}
	return name
}

// quoted makes a name fit for SQL, and leaves alone one that is.
func (d dialect) quoted(name string) string {
	if oneName.MatchString(name) {
		return name
	}
	quote := map[dialect]string{mysql: "`", postgres: `"`}[d]
	return quote + strings.ReplaceAll(name, quote, quote+quote) + quote
}

// lastName returns a table's name without its schema and quotes.
func lastName(table string) string {
	if m := qualifiedName.FindStringSubmatch(table); m != nil {
		return bare(m[2])
	}
	return table
}

func selectFrom(items, table, where string) string {
	query := "SELECT " + items + " FROM " + table
	if where != "" {
		query += " WHERE " + where
	}
	return query
}

// folded returns the name that PostgreSQL stores for one in SQL.
func folded(name string) string {
	if plain := bare(name); plain != name {
		return plain
	}
	return strings.ToLower(name)
}
