package dbtest

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"
)

// form is the rule for one column: its type on the target, and how both servers render a value
// so that equal values give equal bytes. In the SQL, $ stands for the column.
type form struct {
	targetType     string
	source, target string
	// These finish what the SQL cannot; nil leaves the bytes as they are.
	finishSource, finishTarget func([]byte) []byte
}

const (
	possibleDate = `YEAR($) > 0 AND MONTH($) > 0 AND DAY($) > 0 AND (DAY($) <= 28 OR DAY($) <= DAY(LAST_DAY(DATE_FORMAT($, '%Y-%m-01'))))`
	microseconds = `CAST(IF(CAST($ AS CHAR) LIKE '-%', -1, 1) * CAST((HOUR($) * 3600 + MINUTE($) * 60 + SECOND($)) * 1000000 + MICROSECOND($) AS SIGNED) AS CHAR)`
	// MySQL stores the SRID and then WKB. EWKB flags the type and has the SRID after it.
	ewkb = `IF(ST_SRID($) = 0, SUBSTRING(CAST($ AS BINARY), 5),
		CONCAT(SUBSTRING(CAST($ AS BINARY), 5, 4), x'20', LEFT(CAST($ AS BINARY), 4), SUBSTRING(CAST($ AS BINARY), 10)))`
)

// integerTypes gives the target type when signed and when unsigned.
var integerTypes = map[string][2]string{
	"year":      {"smallint", "smallint"},
	"tinyint":   {"smallint", "smallint"},
	"smallint":  {"smallint", "integer"},
	"mediumint": {"integer", "integer"},
	"int":       {"integer", "bigint"},
	"bigint":    {"bigint", "numeric(20,0)"},
}

// formOf looks at the actual target type only where the rules leave a choice.
func formOf(c column, inKey bool, actual string) (form, error) {
	text := func(targetType string) form {
		return form{targetType: targetType, source: "CONVERT($ USING utf8mb4)", target: "$::text", finishSource: storableText}
	}
	date := func(targetType, target string) form {
		otherwise := "NULL"
		if inKey {
			otherwise = "IF($ IS NULL, NULL, '-infinity')"
		}
		source := "IF(" + possibleDate + ", CAST($ AS CHAR), " + otherwise + ")"
		return form{targetType: targetType, source: source, target: target, finishSource: trimFraction}
	}
	if types, ok := integerTypes[c.base]; ok {
		f := form{targetType: types[0], source: "CAST($ + 0 AS CHAR)", target: "$::text"}
		if strings.Contains(c.declared, "unsigned") {
			f.targetType = types[1]
		}
		return f, nil
	}
	if c.base == "json" || c.checkedJSON && actual == "jsonb" {
		return form{"jsonb", "CAST($ AS CHAR)", "$::text", canonicalJSON, canonicalJSON}, nil
	}
	switch c.base {
	case "decimal":
		size := "(" + c.precision + "," + c.scale + ")"
		return form{targetType: "numeric" + size, source: "CONCAT(CAST($ AS DECIMAL" + size + "))", target: "$::text"}, nil
	case "float":
		// Widening to a double is exact, and keeps MySQL from printing only six digits.
		return form{targetType: "real", source: "$ * 1e0", target: "$::float8", finishTarget: printDouble}, nil
	case "double":
		return form{targetType: "double precision", source: "$ * 1e0", target: "$", finishTarget: printDouble}, nil
	case "bit":
		if c.precision == "1" {
			return form{targetType: "boolean", source: "BIN($ + 0)", target: "$::int::text"}, nil
		}
		return form{targetType: "bit(" + c.precision + ")", source: "LPAD(BIN($ + 0), " + c.precision + ", '0')", target: "$::text"}, nil
	case "char", "varchar":
		if c.length == "0" { // which no target type can say
			return text(actual), nil
		}
		return text("character varying(" + c.length + ")"), nil
	case "tinytext", "text", "mediumtext", "longtext", "enum", "set":
		return text("text"), nil
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return form{targetType: "bytea", source: "$", target: "$"}, nil
	case "date":
		return date("date", "$::text"), nil
	case "datetime":
		return date("timestamp without time zone", "$::text"), nil
	case "timestamp":
		return date("timestamp with time zone", "($ AT TIME ZONE 'UTC')::text"), nil
	case "time":
		return form{targetType: "interval", source: microseconds, target: "(extract(epoch FROM $) * 1000000)::bigint::text"}, nil
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		return form{targetType: "bytea", source: ewkb, target: "$"}, nil
	case "vector":
		return form{"real[]", "$", "array_send($)", printSourceVector, printTargetVector}, nil
	case "uuid":
		return form{targetType: "uuid", source: "CAST($ AS CHAR)", target: "$::text"}, nil
	case "inet4", "inet6":
		return form{targetType: "inet", source: "CAST($ AS BINARY)", target: "substring(inet_send($) FROM 5)"}, nil
	}
	return form{}, fmt.Errorf("column %s: the comparison does not know the type %s", c.name, c.declared)
}

func storableText(b []byte) []byte {
	if bytes.IndexByte(b, 0) < 0 && utf8.Valid(b) {
		return b
	}
	return bytes.ReplaceAll(bytes.ToValidUTF8(b, []byte("\uFFFD")), []byte{0}, []byte("\uFFFD"))
}

func trimFraction(b []byte) []byte {
	if bytes.IndexByte(b, '.') < 0 {
		return b
	}
	return bytes.TrimSuffix(bytes.TrimRight(b, "0"), []byte("."))
}

// appendFloat gives each bit pattern a text of its own, the two zeros included.
func appendFloat(b []byte, f float64) []byte { return strconv.AppendFloat(b, f, 'g', -1, 64) }

func printDouble(b []byte) []byte {
	return appendFloat(nil, math.Float64frombits(binary.BigEndian.Uint64(b)))
}

func printSourceVector(b []byte) (out []byte) {
	for ; len(b) >= 4; b = b[4:] {
		out = append(appendFloat(out, float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))), ' ')
	}
	return out
}

// printTargetVector reads the binary form, since Greenplum's segments ignore extra_float_digits.
func printTargetVector(b []byte) (out []byte) {
	const header, lengthWord = 20, 4
	for b = b[min(header, len(b)):]; len(b) >= lengthWord+4; b = b[lengthWord+4:] {
		out = append(appendFloat(out, float64(math.Float32frombits(binary.BigEndian.Uint32(b[lengthWord:])))), ' ')
	}
	return out
}

// canonicalJSON gives two documents the same text if and only if they are equal as jsonb.
// What does not parse stays as it is, and so shows as a difference.
func canonicalJSON(b []byte) []byte {
	if !json.Valid(b) {
		// MySQL 5.7.20 does not escape these two everywhere.
		b = []byte(strings.NewReplacer("\x1f", `\u001f`, "\n", `\n`).Replace(string(b)))
	}
	decoder := json.NewDecoder(bytes.NewReader(b))
	decoder.UseNumber()
	var document any
	if decoder.Decode(&document) != nil {
		return b
	}
	out, err := json.Marshal(canonicalValue(document))
	if err != nil {
		return b
	}
	return out
}

func canonicalValue(value any) any {
	switch v := value.(type) {
	case string:
		return strings.ReplaceAll(v, "\x00", "\uFFFD")
	case json.Number:
		if !strings.ContainsAny(string(v), ".eE-") {
			return v
		}
		if exact, ok := new(big.Rat).SetString(string(v)); ok {
			digits, _ := exact.FloatPrec()
			return json.Number(exact.FloatString(digits))
		}
	case []any:
		for i := range v {
			v[i] = canonicalValue(v[i])
		}
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, member := range v {
			object[strings.ReplaceAll(key, "\x00", "\uFFFD")] = canonicalValue(member)
		}
		return object
	}
	return value
}
