package source

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/schema"
)

// A ResultColumn is one column of a query's result.
type ResultColumn struct {
	schema.Column
	// Table and Origin name the column that it shows as it is. They are empty for an expression.
	Table  schema.Name
	Origin string
}

// Describe returns the columns of a query's result, without running it.
func (c *Conn) Describe(ctx context.Context, query string) ([]ResultColumn, error) {
	var fields []*mysql.Field
	err := c.converse(ctx, func() error {
		if err := c.setUnconverted(true); err != nil {
			return err
		}
		id, err := c.prepare(query, func(packet []byte) error {
			field, err := mysql.FieldData(slices.Clone(packet)).Parse()
			fields = append(fields, field)
			return err
		})
		if err != nil {
			return err
		}
		return c.send(binary.LittleEndian.AppendUint32([]byte{mysql.COM_STMT_CLOSE}, id))
	})
	if err != nil {
		return nil, err
	}
	if fields == nil {
		return nil, errors.New("the statement gives no rows; write a SELECT")
	}
	collations, err := c.Query(ctx, "SELECT k.*, MAXLEN FROM ("+c.server.dialect.collations+
		") k JOIN information_schema.CHARACTER_SETS USING (CHARACTER_SET_NAME)")
	if err != nil {
		return nil, err
	}
	columns := make([]ResultColumn, len(fields))
	for i, f := range fields {
		at := slices.IndexFunc(collations, func(row []string) bool { return number(row[0]) == int64(f.Charset) })
		if at < 0 {
			return nil, fmt.Errorf("column %s has the unknown collation %d; put CONVERT(... USING utf8mb4) around it", f.Name, f.Charset)
		}
		if columns[i], err = resultColumnOf(f, SpellUTF8(collations[at][1]), SpellUTF8(collations[at][2]), number(collations[at][3])); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

var resultKinds = map[byte]schema.Kind{
	mysql.MYSQL_TYPE_TINY: schema.TinyInt, mysql.MYSQL_TYPE_SHORT: schema.SmallInt, mysql.MYSQL_TYPE_INT24: schema.MediumInt,
	mysql.MYSQL_TYPE_LONG: schema.Int, mysql.MYSQL_TYPE_LONGLONG: schema.BigInt, mysql.MYSQL_TYPE_YEAR: schema.Year,
	mysql.MYSQL_TYPE_NEWDECIMAL: schema.Decimal, mysql.MYSQL_TYPE_FLOAT: schema.Float, mysql.MYSQL_TYPE_DOUBLE: schema.Double,
	mysql.MYSQL_TYPE_DATE: schema.Date, mysql.MYSQL_TYPE_NEWDATE: schema.Date, mysql.MYSQL_TYPE_DATETIME: schema.DateTime,
	mysql.MYSQL_TYPE_TIMESTAMP: schema.Timestamp, mysql.MYSQL_TYPE_TIME: schema.Time, mysql.MYSQL_TYPE_BIT: schema.Bit,
	mysql.MYSQL_TYPE_JSON: schema.JSON, mysql.MYSQL_TYPE_GEOMETRY: schema.Geometry, mysql.MYSQL_TYPE_VECTOR: schema.Vector,
	mysql.MYSQL_TYPE_VARCHAR: schema.VarChar, mysql.MYSQL_TYPE_VAR_STRING: schema.VarChar, mysql.MYSQL_TYPE_STRING: schema.VarChar,
	mysql.MYSQL_TYPE_ENUM: schema.Text, mysql.MYSQL_TYPE_SET: schema.Text, mysql.MYSQL_TYPE_NULL: schema.Text,
	mysql.MYSQL_TYPE_TINY_BLOB: schema.Text, mysql.MYSQL_TYPE_BLOB: schema.Text,
	mysql.MYSQL_TYPE_MEDIUM_BLOB: schema.Text, mysql.MYSQL_TYPE_LONG_BLOB: schema.Text,
}

// resultColumnOf gives an expression the widest type of its kind, as the server only guesses its size.
func resultColumnOf(f *mysql.Field, charset, collation string, charBytes int64) (ResultColumn, error) {
	c := ResultColumn{Column: schema.Column{Name: string(f.Name), Kind: resultKinds[f.Type], Nullable: true}}
	plain := len(f.OrgTable) > 0 && len(f.OrgName) > 0
	if plain {
		c.Table, c.Origin = schema.Name{Database: string(f.Schema), Table: string(f.OrgTable)}, string(f.OrgName)
	}
	unsigned := f.Flag&mysql.UNSIGNED_FLAG != 0
	switch c.Kind {
	case "":
		return c, fmt.Errorf("column %s has the unknown type %d; cast it", f.Name, f.Type)
	case schema.TinyInt, schema.SmallInt, schema.MediumInt, schema.Int, schema.BigInt:
		if c.Unsigned = unsigned; !plain {
			c.Kind, c.Unsigned = schema.BigInt, unsigned && c.Kind == schema.BigInt
		}
	case schema.Decimal:
		c.Length, c.Scale = 65, min(int(f.Decimal), 30)
		if digits := int64(f.ColumnLength) - int64(min(c.Scale, 1)); plain {
			if c.Length = min(digits, 65); !unsigned {
				c.Length = min(digits-1, 65)
			}
		}
	case schema.DateTime, schema.Timestamp, schema.Time:
		c.Scale = min(int(f.Decimal), 6)
	case schema.Bit:
		c.Length = min(max(int64(f.ColumnLength), 1), 64)
	case schema.Vector:
		c.Length = int64(f.ColumnLength) / 4
	case schema.VarChar, schema.Text:
		c.Length = int64(f.ColumnLength) / max(charBytes, 1)
		if c.Kind == schema.Text || !plain || f.Flag&(mysql.ENUM_FLAG|mysql.SET_FLAG) != 0 {
			c.Kind, c.Length = schema.Text, math.MaxUint32
		}
		switch {
		case f.Type == mysql.MYSQL_TYPE_NULL, charset == "binary" && f.ColumnLength == 0: // a bare NULL
			c.Charset = "utf8mb4"
		case charset != "binary":
			c.Charset, c.Collation = charset, collation
		case c.Kind == schema.Text:
			c.Kind = schema.Blob
		default:
			c.Kind = schema.VarBinary
		}
	}
	return c, nil
}

// sentAs returns the size of a kind's values in a row's packet, or 0 if a length comes first.
func sentAs(kind schema.Kind) (size int, integer bool) {
	size = map[schema.Kind]int{
		schema.TinyInt: 1, schema.SmallInt: 2, schema.Year: 2, schema.MediumInt: 4, schema.Int: 4, schema.BigInt: 8,
		schema.Float: 4, schema.Double: 8,
	}[kind]
	return size, size > 0 && kind != schema.Float && kind != schema.Double
}

// Conformer returns a function that rewrites the packets of the result that Rows is passing on, so
// that they have the types of columns. The server may run a query with other types than it
// described. It returns nil if no rewriting is needed.
func (c *Conn) Conformer(columns []schema.Column) (func(packet []byte) ([]byte, error), error) {
	if len(columns) != len(c.columns) {
		return nil, errors.New("the result's columns have changed since the load began; run it again")
	}
	type rewrite struct {
		resultColumn
		size    int
		integer bool
	}
	rewrites, needed := make([]rewrite, len(columns)), false
	for i, sent := range c.columns {
		size, integer := sentAs(resultKinds[sent.kind])
		r := rewrite{resultColumn: sent}
		r.size, r.integer = sentAs(columns[i].Kind)
		if sent.kind != mysql.MYSQL_TYPE_NULL && (integer != r.integer || (size == 0) != (r.size == 0) || size > r.size && !integer) {
			return nil, fmt.Errorf("the source sends column %s in another type than it described; put a CAST around it", columns[i].Name)
		}
		rewrites[i], needed = r, needed || size != r.size
	}
	if !needed {
		return nil, nil
	}
	var out []byte
	start := 1 + (len(columns)+2+7)/8
	return func(packet []byte) ([]byte, error) {
		if len(packet) < start {
			return nil, errMalformed
		}
		out = append(out[:0], packet[:start]...)
		rest := packet[start:]
		for i, r := range rewrites {
			if bit := i + 2; packet[1+bit/8]&(1<<(bit%8)) != 0 {
				continue
			}
			raw, after, ok := r.cut(rest)
			switch {
			case !ok:
				return nil, errMalformed
			case r.size == 0 || r.size == len(raw):
				out = append(out, rest[:len(rest)-len(after)]...)
			case !r.integer:
				out = binary.LittleEndian.AppendUint64(out, math.Float64bits(float64(math.Float32frombits(uint32(littleEndian(raw))))))
			default:
				n := extend(littleEndian(raw), len(raw), r.unsigned)
				if extend(n, r.size, columns[i].Unsigned) != n {
					return nil, fmt.Errorf("column %s holds a larger number than the source described; put a CAST around it", columns[i].Name)
				}
				out = binary.LittleEndian.AppendUint64(out, n)[:len(out)+r.size]
			}
			rest = after
		}
		return out, nil
	}, nil
}

// extend widens the integer in the low bytes of n.
func extend(n uint64, size int, unsigned bool) uint64 {
	spare := 64 - 8*size
	if unsigned {
		return n << spare >> spare
	}
	return uint64(int64(n<<spare) >> spare)
}
