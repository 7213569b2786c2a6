package source

import (
	"context"
	"encoding/hex"
	"fmt"
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/schema"
)

// parseLabels reads enum('a','b') or set('a','b').
func parseLabels(columnType string) (labels []string, ok bool) {
	_, rest, _ := strings.Cut(columnType, "(")
	for {
		var label string
		var inHex bool
		rest, inHex = strings.CutPrefix(rest, "x")
		if label, rest, ok = cutQuoted(rest, '\''); !ok {
			return nil, false
		}
		if inHex {
			raw, err := hex.DecodeString(label)
			if err != nil {
				return nil, false
			}
			label = string(raw)
		}
		labels = append(labels, strings.ToValidUTF8(label, "?"))
		if rest, ok = strings.CutPrefix(rest, ","); !ok {
			return labels, strings.HasPrefix(rest, ")")
		}
	}
}

// TrueLabel returns the real text of t.Columns[column].Labels[index], which the catalog may have
// shown with "?" in it. It reports false if the server cannot tell, or if the label there no longer
// fits that spelling. On MySQL it needs a row that holds the label, and may scan the table for one.
func (c *Conn) TrueLabel(ctx context.Context, t *schema.Table, column, index int) (string, bool, error) {
	col := &t.Columns[column]
	lossy := col.Labels[index]
	if !strings.Contains(lossy, "?") || fitsCatalog(col.Charset) {
		return lossy, true, nil
	}
	name, table := QuoteName(col.Name), QuoteTable(t.Name)
	stored, holds := uint64(index+1), "= "
	if col.Kind == schema.Set {
		stored, holds = 1<<index, "& "
	}
	sql := fmt.Sprintf("SELECT %s | 0, CONVERT(%[1]s USING utf8mb4) FROM %s WHERE (%[1]s | 0) %[3]s%d LIMIT 1", name, table, holds, stored)
	if c.server.dialect.anchoredTypes {
		sql = fmt.Sprintf("BEGIN NOT ATOMIC DECLARE v TYPE OF %s.%s DEFAULT %d; SELECT v | 0, CONVERT(v USING utf8mb4); END", table, name, stored)
	}
	rows, err := c.Query(ctx, sql)
	if err != nil && !DefinitionChanged(err) {
		return "", false, fmt.Errorf("%s.%s: reading a label: %w", t.Name, col.Name, err)
	}
	if len(rows) == 0 {
		return "", false, nil
	}
	label := rows[0][1]
	if col.Kind == schema.Set {
		// Count from the end, since an empty first label gets no comma.
		members, _ := strconv.ParseUint(rows[0][0], 10, 64)
		parts := strings.Split(label, ",")
		place := len(parts) - bits.OnesCount64(members>>index)
		if place < 0 || place == len(parts) {
			return "", false, nil
		}
		label = parts[place]
	}
	if !spelledAs(label, lossy) {
		return "", false, nil
	}
	return label, true, nil
}

// spelledAs reports whether the catalog could show label as lossy. It puts one "?" for a character
// beyond utf8mb3, or one for each of its bytes.
func spelledAs(label, lossy string) bool {
	var pattern strings.Builder
	for _, r := range label {
		if r > 0xffff {
			pattern.WriteString(`(?:\?|\?{4}|` + string(r) + `)`)
		} else {
			pattern.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	matched, _ := regexp.MatchString("^"+pattern.String()+"$", lossy)
	return matched
}
