package e2e_test

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

// lenient lets the source store impossible dates, ENUM index 0 and clipped values.
const lenient = "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'"

// dice makes random column types and values for one server.
type dice struct {
	*rand.Rand
	build    dbtest.Build
	charsets []string
}

func newDice(t *testing.T, src *dbtest.Source, seed uint64) *dice {
	d := &dice{Rand: rand.New(rand.NewPCG(seed, 0)), build: src.Server.Build}
	for _, row := range src.Query(t, "SELECT character_set_name FROM information_schema.character_sets WHERE character_set_name <> 'binary' ORDER BY 1") {
		d.charsets = append(d.charsets, row[0])
	}
	return d
}

func pick[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// upTo favours both ends of 0..n.
func (d *dice) upTo(n int) int { return pick(d, 0, n, d.IntN(n+1), d.IntN(n+1), d.IntN(n+1)) }

func (d *dice) list(n int, separator string, item func() string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, separator)
}

// columnType is a declaration, and a source of SQL expressions for its values.
type columnType struct {
	sql   string
	value func() string
	// wider, if set, gives a type that holds every value unchanged.
	wider func() columnType
	// defaultable is true if the values are literals that may follow DEFAULT.
	defaultable bool
}

// typeMakers has one entry for each family of types that the server has.
func (d *dice) typeMakers() []func() columnType {
	makers := []func() columnType{
		func() columnType { return d.integer(d.IntN(5), d.oneIn(2)) },
		func() columnType { p := 1 + d.upTo(64); return d.decimal(p, d.upTo(min(p, 30))) },
		func() columnType { return columnType{sql: pick(d, "FLOAT", "FLOAT", "FLOAT(12,3)"), value: d.float32} },
		func() columnType { return columnType{sql: "DOUBLE", value: d.float64, defaultable: true} },
		d.bit,
		func() columnType { return d.text("CHAR", 1+d.upTo(90), d.charset()) },
		func() columnType { return d.text("VARCHAR", 1+d.upTo(299), d.charset()) },
		func() columnType { return d.longText(d.charset()) },
		d.binary,
		func() columnType { return d.labelled("ENUM", 1+pick(d, d.IntN(6), d.IntN(6), 299)) },
		func() columnType { return d.labelled("SET", 1+d.upTo(63)) },
		func() columnType { return columnType{sql: "DATE", value: func() string { return quote(d.date()) }} },
		func() columnType {
			return d.fractional("DATETIME", func() string { return d.date() + fmt.Sprintf(" %d:%d:%d", d.upTo(23), d.upTo(59), d.upTo(58)) })
		},
		func() columnType { return d.fractional("TIMESTAMP", d.instant) },
		func() columnType {
			return d.fractional("TIME", func() string { return fmt.Sprintf("%s%d:%d:%d", pick(d, "", "-"), d.upTo(838), d.upTo(59), d.upTo(58)) })
		},
		func() columnType {
			return columnType{sql: "YEAR", value: func() string { return strconv.Itoa(pick(d, 0, 1901+d.upTo(254))) }, defaultable: true}
		},
		func() columnType { return columnType{sql: "JSON", value: d.json} },
		func() columnType { return columnType{sql: "GEOMETRY", value: d.geometry} },
	}
	if satisfies([]string{"mysql>=9"}, d.build) {
		makers = append(makers, func() columnType {
			n := 1 + d.IntN(9)
			return columnType{sql: fmt.Sprintf("VECTOR(%d)", n), value: func() string {
				return "STRING_TO_VECTOR('[" + d.list(1+d.IntN(n), ",", func() string { return fmt.Sprint(float32(d.NormFloat64())) }) + "]')"
			}}
		})
	}
	if satisfies([]string{"mariadb>=10.10"}, d.build) {
		makers = append(makers,
			func() columnType { return d.address("INET4", 4) },
			func() columnType { return d.address("INET6", 16) },
			func() columnType { return columnType{sql: "UUID", value: d.uuid} })
	}
	return makers
}

func (d *dice) anyType() columnType { return pick(d, d.typeMakers()...)() }

func (d *dice) orNull(t columnType) string {
	if d.oneIn(8) {
		return "NULL"
	}
	return t.value()
}

func (d *dice) integer(size int, unsigned bool) columnType {
	bits := [...]uint{8, 16, 24, 32, 64}[size]
	t := columnType{sql: [...]string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"}[size], defaultable: true}
	if unsigned {
		t.sql += " UNSIGNED"
	}
	t.value = func() string {
		n := new(big.Int).SetUint64(pick(d, 0, math.MaxUint64, 1<<63, 1<<63-1, d.Uint64(), d.Uint64(), d.Uint64()) >> (64 - bits))
		if !unsigned {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), bits-1))
		}
		return n.String()
	}
	if bits < 64 {
		t.wider = func() columnType { return d.integer(size+1, unsigned) }
	}
	return t
}

func (d *dice) decimal(precision, scale int) columnType {
	t := columnType{sql: fmt.Sprintf("DECIMAL(%d,%d)", precision, scale), defaultable: true}
	t.value = func() string {
		digits := pick(d, "0123456789", "0123456789", "9", "0000000001")
		digit := func() string { return string(digits[d.IntN(len(digits))]) }
		return quote(pick(d, "", "-") + "0" + d.list(d.upTo(precision-scale), "", digit) + "." + d.list(scale, "", digit))
	}
	if precision < 65 {
		t.wider = func() columnType { return d.decimal(precision+1, min(scale+d.IntN(2), 30)) }
	}
	return t
}

func finite(f float64) string {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		f = 0
	}
	return strconv.FormatFloat(f, 'e', -1, 64)
}

func (d *dice) float32() string {
	random := math.Float32frombits(d.Uint32())
	return finite(float64(pick(d, 0, math.MaxFloat32, math.SmallestNonzeroFloat32, float32(d.NormFloat64()), random, random)))
}

func (d *dice) float64() string {
	random := math.Float64frombits(d.Uint64())
	return finite(pick(d, 0, -math.MaxFloat64, math.SmallestNonzeroFloat64, d.NormFloat64()*math.Pow10(d.IntN(40)-20), random, random))
}

func (d *dice) bit() columnType {
	n := 1 + d.upTo(63)
	return columnType{sql: fmt.Sprintf("BIT(%d)", n), defaultable: true, value: func() string {
		return fmt.Sprintf("b'%b'", pick(d, 0, math.MaxUint64, d.Uint64(), d.Uint64())>>(64-n))
	}}
}

func quote(s string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", "''", "\x00", `\0`, "\n", `\n`, "\r", `\r`).Replace(s) + "'"
}

// scripts are blocks of Unicode, such that each character set has some. The source stores "?" for the rest.
var scripts = [][2]rune{
	{' ', '~'}, {' ', '~'}, {0, 0x20}, {0x80, 0x17f}, {0x391, 0x3a1}, {0x401, 0x45f}, {0x531, 0x556}, {0x5d0, 0x5ea}, {0x621, 0x64a},
	{0xe01, 0xe3a}, {0x10d0, 0x10f0}, {0x2010, 0x20ac}, {0x2500, 0x256c}, {0x3000, 0x30fe}, {0x4e00, 0x9fa5}, {0xac00, 0xd7a3}, {0xff01, 0xff9f}, {0x1f600, 0x1f64f},
}

func (d *dice) characters(n int) string {
	return d.list(n, "", func() string {
		if d.oneIn(6) {
			return pick(d, " ", `\`, "\t", "\n", "'", `"`, ",", "N", ".")
		}
		block := pick(d, scripts...)
		return string(block[0] + d.Int32N(block[1]-block[0]+1))
	})
}

func (d *dice) charset() string { return pick(d, "utf8mb4", "latin1", pick(d, d.charsets...)) }

func (d *dice) text(name string, length int, charset string) columnType {
	t := columnType{sql: fmt.Sprintf("%s(%d) CHARACTER SET %s", name, length, charset)}
	t.value = func() string { return quote(d.characters(d.upTo(length))) }
	if name == "VARCHAR" {
		t.wider = func() columnType { return d.text(name, length+1+d.IntN(60), charset) }
	}
	return t
}

func (d *dice) longText(charset string) columnType {
	name, length := pick(d, "TEXT", "MEDIUMTEXT", "LONGTEXT"), 400
	if d.oneIn(4) {
		name, length = "TINYTEXT", 60
	}
	return columnType{sql: name + " CHARACTER SET " + charset, value: func() string { return quote(d.characters(d.upTo(length))) }}
}

// bytes often ends in zeros, which the binlog drops from fixed-length values.
func (d *dice) bytes(n int) []byte {
	b := make([]byte, n)
	for i := range d.upTo(n) {
		b[i] = byte(d.upTo(255))
	}
	return b
}

func (d *dice) binary() columnType {
	n := 1 + d.upTo(254)
	t := columnType{sql: pick(d, "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB")}
	if !d.oneIn(3) {
		t = columnType{sql: fmt.Sprintf("%s(%d)", pick(d, "BINARY", "VARBINARY"), n), defaultable: true}
	}
	t.value = func() string { return fmt.Sprintf("x'%x'", d.bytes(d.upTo(n))) }
	return t
}

func (d *dice) labelled(name string, count int) columnType {
	var labels []string
	for i := range count {
		labels = append(labels, pick(d, "a", "B c", "it's", `back\slash`, "é", "列", "(")+strconv.Itoa(i))
	}
	return d.withLabels(name, labels)
}

func (d *dice) withLabels(name string, labels []string) columnType {
	var quoted []string
	for _, label := range labels {
		quoted = append(quoted, quote(label))
	}
	t := columnType{sql: name + "(" + strings.Join(quoted, ",") + ") CHARACTER SET utf8mb4", defaultable: true}
	t.value = func() string {
		n := 1
		if name == "SET" {
			n = d.upTo(len(labels))
		}
		return quote(d.list(n, ",", func() string { return labels[d.upTo(len(labels)-1)] }))
	}
	if name == "ENUM" || len(labels) < 64 {
		t.wider = func() columnType {
			return d.withLabels(name, append(slices.Clone(labels), fmt.Sprint("new", len(labels))))
		}
	}
	return t
}

// date is now and then zero, or impossible like 1987-00-09 and 2021-02-31.
func (d *dice) date() string {
	if d.oneIn(12) {
		return "0000-00-00"
	}
	year := pick(d, 1+d.upTo(9998), 1900+d.IntN(200))
	if d.oneIn(10) {
		return fmt.Sprintf("%04d-%02d-%02d", year, d.IntN(3), pick(d, 0, 29, 30, 31))
	}
	return fmt.Sprintf("%04d-%02d-%02d", year, 1+d.upTo(11), 1+d.upTo(30))
}

func (d *dice) instant() string {
	if d.oneIn(12) {
		return "0000-00-00 00:00:00"
	}
	return time.Unix(int64(1+d.upTo(math.MaxInt32-2)), 0).UTC().Format(time.DateTime)
}

func (d *dice) fractional(name string, whole func() string) columnType {
	digits := d.IntN(7)
	return columnType{sql: fmt.Sprintf("%s(%d)", name, digits), value: func() string {
		text := whole()
		if digits > 0 && !strings.HasPrefix(text, "0000") {
			text += fmt.Sprintf(".%0*d", digits, d.upTo(int(math.Pow10(digits))-1))
		}
		return quote(text)
	}}
}

func (d *dice) json() string {
	if d.oneIn(5) {
		return quote(pick(d, "null", "true", "{}", "[]", `""`, "-1.5e-7", "18446744073709551615", `{"a": {"": [3.0, -32769]}}`))
	}
	return d.jsonContainer(2)
}

func (d *dice) jsonContainer(depth int) string {
	member := func() string {
		switch d.IntN(8) {
		case 0, 1:
			if depth > 0 {
				return d.jsonContainer(depth - 1)
			}
		case 2:
			return d.integer(d.IntN(5), d.oneIn(2)).value()
		case 3:
			return d.float64()
		case 4:
			t := d.decimal(20, d.IntN(10))
			return "CAST(" + t.value() + " AS " + t.sql + ")"
		case 5:
			return pick(d, "NULL", "TRUE", "FALSE", "DATE '2020-02-29'", "TIME '-26:00:00.5'", "TIMESTAMP '1999-12-31 23:59:59.000001'")
		}
		return quote(d.characters(d.upTo(20)))
	}
	if d.oneIn(2) {
		return "JSON_ARRAY(" + d.list(d.IntN(5), ", ", member) + ")"
	}
	return "JSON_OBJECT(" + d.list(d.IntN(5), ", ", func() string { return quote(pick(d, "a", "b", "key", "é", `"`, "")) + ", " + member() }) + ")"
}

func (d *dice) geometry() string {
	point := func() string { return fmt.Sprint(d.Float64()*160-80, " ", d.Float64()*160-80) }
	shape := pick(d, "POINT("+point()+")", "LINESTRING("+d.list(2+d.IntN(3), ",", point)+")", "POLYGON((0 0,0 3,3 3,0 0))",
		"MULTIPOINT("+d.list(2, ",", point)+")", "GEOMETRYCOLLECTION(POINT("+point()+"),LINESTRING(0 0,1 1))")
	return fmt.Sprintf("ST_GeomFromText('%s', %d)", shape, pick(d, 0, 4326, 3857))
}

// uuid covers several versions, because MariaDB stores some of them with their groups reversed.
func (d *dice) uuid() string {
	b := d.bytes(16)
	b[6], b[8] = b[6]&0x0f|pick[byte](d, 0x10, 0x40, 0x70), b[8]&0x3f|0x80
	h := hex.EncodeToString(b)
	return quote(h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:])
}

func (d *dice) address(name string, size int) columnType {
	return columnType{sql: name, value: func() string {
		addr, _ := netip.AddrFromSlice(d.bytes(size))
		return quote(addr.String())
	}}
}
