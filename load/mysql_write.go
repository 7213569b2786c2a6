package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/mysqltarget"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/target"
	"github.com/plumline/plumline/internal/value"
)

func (s *mysqlSink) writer(_ context.Context, f *feed) (writer, error) {
	if f.mode == config.Upsert || f.mode == config.Replace {
		key := slices.Sorted(slices.Values(target.Pick(namesOf(f.into), f.key)))
		if !slices.ContainsFunc(f.table.keys, func(other []string) bool { return slices.Equal(key, slices.Sorted(slices.Values(other))) }) {
			return nil, fmt.Errorf("mode %s needs a unique index on %s; add one to the table", f.mode, strings.Join(key, ", "))
		}
	}
	f.readAs(func(typ string) bool { return strings.HasPrefix(typ, "timestamp") })
	columns, texts := make([]mysqltarget.Column, len(f.into)), make([]conversion, len(f.into))
	for i := range columns {
		columns[i], texts[i] = mysqlColumn(&f.as.Columns[i], f.into[i], f.MySQL, &f.rounded)
	}
	w := s.c.NewWriter(s.filled, columns, f.mode, f.key)
	var fields []change.Field
	values, scratch := make([][]byte, len(columns)), make([][]byte, len(columns))
	return func(ctx context.Context, rows []byte, count int64) (int64, error) {
		written, err := w.Write(ctx, func(write func([][]byte) error) (err error) {
			for len(rows) > 0 && err == nil {
				_, fields, rows = change.NextRow(rows, fields)
				for i, field := range fields {
					switch {
					case field.IsNull():
						values[i] = nil
					case texts[i] == nil:
						values[i] = field.Value()
					default:
						if scratch[i], err = texts[i](slices.Grow(scratch[i][:0], 1), field); err != nil {
							return err
						}
						values[i] = scratch[i]
					}
				}
				err = write(values)
			}
			return err
		}, count)
		if refused, ok := errors.AsType[*mysqltarget.Refusal](err); ok {
			return 0, &refusal{column: refused.Column(), cause: refused.Error(), detail: refused.Message}
		}
		return written, err
	}, nil
}

// mysqlColumn changes c so that a value from MySQL is read as it is stored: PostgreSQL's forms cannot
// hold NUL or a zero date. The conversion gives MySQL's text, and is nil if the field has that already.
func mysqlColumn(c *schema.Column, into schema.StoredColumn, fromMySQL bool, rounded *int64) (mysqltarget.Column, conversion) {
	f, typ := newFit(c, into, rounded), value.TargetType(c)
	column := mysqltarget.Column{
		StoredColumn: into, Instant: strings.HasSuffix(typ, " with time zone"),
		Number: f.from.class == integer || f.from.class == decimal || f.from.class == float || typ == "boolean" || strings.HasPrefix(typ, "bit("),
	}
	if f.from.class == text || typ == "jsonb" || typ == "json" {
		column.From = "utf8mb4"
	}
	if fromMySQL && c.As == "" && !c.Masked() {
		switch c.Kind {
		case schema.Char, schema.VarChar, schema.Text, schema.Enum, schema.Set:
			column.From, c.Kind = c.Charset, schema.Blob
		case schema.UUID, schema.Inet4, schema.Inet6:
			column.From, c.Kind = "utf8mb4", schema.Blob
		case schema.Decimal, schema.Binary, schema.JSON, schema.Geometry, schema.Vector:
			c.Kind = schema.Blob
		case schema.Year, schema.Date, schema.DateTime, schema.Timestamp, schema.Time:
			c.As = "text"
		default:
		}
	}
	switch typ = value.TargetType(c); {
	case (typ == "bytea" || typ == "text") && f.sure():
		return column, nil
	case typ == "bytea":
		return column, func(dst []byte, field change.Field) ([]byte, error) {
			kept, err := f.check(field.Value())
			return append(dst, kept...), err
		}
	case strings.HasPrefix(typ, "bit("):
		return column, func(dst []byte, field change.Field) ([]byte, error) {
			n, err := strconv.ParseUint(string(value.AppendText(dst, c, field)), 2, 64)
			return strconv.AppendUint(dst, n, 10), err
		}
	case typ == "real" && f.to.class == float && f.to.size == 4:
		// The server reads a double first, and the shortest digits of the largest float are beyond it.
		return column, func(dst []byte, field change.Field) ([]byte, error) {
			return strconv.AppendFloat(dst, float64(math.Float32frombits(binary.BigEndian.Uint32(field.Value()))), 'g', -1, 64), nil
		}
	case typ == "double precision" && f.to.class == float && f.to.size == 8 && (f.to.scale == unlimited || c.Length > 0 && c.Scale <= f.to.scale):
		return column, func(dst []byte, field change.Field) ([]byte, error) {
			return strconv.AppendFloat(dst, math.Float64frombits(binary.BigEndian.Uint64(field.Value())), 'g', -1, 64), nil
		}
	}
	return column, func(dst []byte, field change.Field) ([]byte, error) {
		out, err := f.appendText(dst, field)
		if column.Instant {
			out = bytes.TrimSuffix(out, []byte("+00"))
		}
		return out, err
	}
}
