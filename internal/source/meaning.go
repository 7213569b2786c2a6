package source

import (
	"context"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/value"
)

// Defaults returns the default of each column, which is Absent where it is not known exactly.
func (s *Server) Defaults(ctx context.Context, t *schema.Table) ([]change.Field, error) {
	codec, err := value.NewCodec(ctx, t, s.Charsets)
	if err != nil {
		return nil, err
	}
	defaults := make([]change.Field, len(t.Columns))
	for i := range defaults {
		var known bool
		if defaults[i], known = codec.AppendDefault(nil, i); !known {
			defaults[i] = change.AppendMarker(nil, change.Absent)
		}
	}
	return defaults, nil
}

// Alike is EqualRows for tuples of fields.
func (s *Server) Alike(ctx context.Context, columns []schema.Column, left, right [][]change.Field) ([][2]int, error) {
	literals := func(tuples [][]change.Field) [][]string {
		rows := make([][]string, len(tuples))
		for i, tuple := range tuples {
			for j, f := range tuple {
				rows[i] = append(rows[i], string(value.AppendSourceLiteral(nil, &columns[j], f)))
			}
		}
		return rows
	}
	return s.EqualRows(ctx, columns, literals(left), literals(right))
}
