package pgsource

import (
	"context"
	"fmt"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// Generate has the server work out a generated column of a plain definition, which it does alike at
// any time, since the expression is immutable. Each row holds the text of the column's Inputs, with nil
// for NULL, and so does the result. It returns nil if the server refuses the expression.
func (c *Conn) Generate(ctx context.Context, t *schema.Table, place int, rows [][][]byte) ([][]byte, error) {
	generated := t.Postgres.Attributes[place]
	columns, arrays, names := []string{"0"}, []string{fmt.Sprintf("array_fill(0, '{%d}')", len(rows))}, []string{"c"}
	var parameters [][]byte
	for i, input := range generated.Inputs {
		a := t.Postgres.Attributes[input]
		typed := fmt.Sprintf("c%d::%s", i, a.Declared)
		if a.Collation != "" {
			typed += " COLLATE " + a.Collation
		}
		columns = append(columns, typed+" AS "+Quote(t.Columns[input].Name))
		arrays, names, parameters = append(arrays, fmt.Sprintf("$%d::text[]", i+1)), append(names, fmt.Sprint("c", i)), append(parameters, textArray(rows, i))
	}
	result := c.pg.ExecParams(ctx, fmt.Sprintf(`SELECT %s FROM unnest(%s) WITH ORDINALITY u (%s, n), LATERAL (SELECT (%s)::%s FROM (SELECT %s) i) g (v) ORDER BY n`,
		printed("v"), strings.Join(arrays, ", "), strings.Join(names, ", "), t.Columns[place].Generated, generated.Declared, strings.Join(columns, ", ")),
		parameters, nil, []int16{1}, nil).Read()
	if err := c.classify(ctx, result.Err); err != nil {
		if source.Transient(err) || code(err) == "" {
			return nil, err
		}
		return nil, nil
	}
	values := make([][]byte, len(result.Rows))
	for i, row := range result.Rows {
		values[i] = row[0]
	}
	return values, nil
}

// textArray returns the binary form of the array of each row's value at i.
func textArray(rows [][][]byte, i int) []byte {
	const textOID = 25
	var array []byte
	for _, word := range []int32{1, 1, textOID, int32(len(rows)), 1} {
		array = change.AppendMarker(array, word)
	}
	for _, row := range rows {
		if row[i] == nil {
			array = change.AppendMarker(array, change.Null)
		} else {
			array = change.AppendValue(array, row[i])
		}
	}
	return array
}
