package snapshot

import (
	"slices"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

type keyCase struct {
	name, definition, values string
	// scans marks a key for which the server has no ranges, and uneven one that it has no order for.
	scans, uneven bool
}

const mixedCase = "CONCAT(ELT(1 + n % 6, 'a', 'B', 'é', 'Z', '_', ''''), n, IF(n % 4, '', '\t'))"

var keyCases = []keyCase{
	{name: "dense", definition: "k TINYINT PRIMARY KEY)", values: "n - 128"},
	{name: "unsigned", definition: "k BIGINT UNSIGNED PRIMARY KEY)", values: "IF(n % 2, 18446744073709551615 - n, n)"},
	{name: "decimal", definition: "k DECIMAL(65,30) PRIMARY KEY)", values: "-1000000000000000000000000 + n * 0.000000000000000000000000000001"},
	{name: "float", definition: "k FLOAT PRIMARY KEY)", values: "(n - 50) * 0.1 + 1e-6"},
	{name: "scaled float", definition: "k FLOAT(7,2) PRIMARY KEY)", values: "(n - 50) * 0.01"},
	{name: "double", definition: "k DOUBLE PRIMARY KEY)", values: "1e0 + n * 2.3e-16"},
	{name: "bit", definition: "k BIT(64) PRIMARY KEY)", values: "IF(n % 2, 18446744073709551615 - n, n)"},
	{name: "year", definition: "a YEAR, b INT, PRIMARY KEY (a, b))", values: "IF(n < 20, 0, 1901 + n % 5), n"},
	{name: "date", definition: "a DATE, b INT, PRIMARY KEY (a, b))", values: "ELT(1 + n % 5, '0000-00-00', '2021-00-09', '2021-02-31', '2021-03-01', '0001-01-01'), n"},
	{name: "datetime", definition: "a DATETIME(6), b INT, PRIMARY KEY (a, b))", values: "IF(n < 20, '0000-00-00', '2021-01-01' + INTERVAL n MICROSECOND), n"},
	{name: "timestamp", definition: "a TIMESTAMP(3) NOT NULL DEFAULT 0, b INT, PRIMARY KEY (a, b))", values: "IF(n < 20, '0000-00-00', FROM_UNIXTIME(1e9 + n DIV 3 / 8)), n"},
	{name: "time", definition: "k TIME(2) PRIMARY KEY)", values: "SEC_TO_TIME((n - 60) * 40000.25)"},
	{name: "collated", definition: "k VARCHAR(20) PRIMARY KEY)", values: mixedCase},
	{name: "latin1", definition: "k CHAR(9) COLLATE latin1_german2_ci PRIMARY KEY)", values: mixedCase},
	{name: "utf16", definition: "k VARCHAR(9) COLLATE utf16_unicode_ci PRIMARY KEY)", values: mixedCase},
	{name: "cp932", definition: "k VARCHAR(9) CHARSET cp932 PRIMARY KEY)", values: "CONCAT(UNHEX(ELT(1 + n % 3, '8790', '81E0', '955C')), n)"},
	{name: "emoji", definition: "k VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY)", values: "CONCAT(ELT(1 + n % 3, '😀', '\\0', '\\\\'), n)"},
	{name: "numeric string", definition: "k VARCHAR(30) PRIMARY KEY)", values: "CONCAT(IF(n % 2, '0', '90071992547409930'), n)"},
	{name: "uuid text", definition: "k CHAR(36) CHARSET ascii PRIMARY KEY)", values: "UUID()"},
	{name: "binary", definition: "k BINARY(16) PRIMARY KEY)", values: "UNHEX(LEFT(MD5(n), 20))"},
	{name: "varbinary", definition: "k VARBINARY(200) PRIMARY KEY)", values: "REPEAT(0x00, n)"},
	{name: "enum", definition: "a ENUM('z', '3', '', '1', 'a'), b INT, PRIMARY KEY (a, b))", values: "n % 6, n"},
	{name: "enum last", definition: "a INT, b ENUM('z', 'm', 'a'), PRIMARY KEY (a, b))", values: "n DIV 4, n % 4"},
	{name: "set", definition: "k SET('g', 'f', 'e', 'd', 'c', 'b', 'a') PRIMARY KEY)", values: "n", scans: true},
	{name: "wide set", definition: "k SET('" + strings.Join(strings.Split("zyxwvutsrqponmlk", ""), "','") + "') PRIMARY KEY)", values: "n * 500", scans: true},
	{name: "composite", definition: "a INT, b VARCHAR(5), c INT, PRIMARY KEY (a, b, c))", values: "n > 100, ELT(1 + n % 3, 'a', 'A', 'b'), n"},
	{name: "descending", definition: "k INT, PRIMARY KEY (k DESC))", values: "n"},
	{name: "both ways", definition: "a INT, b VARCHAR(9), PRIMARY KEY (a, b DESC))", values: "n % 2, n"},
	{name: "prefix", definition: "k TEXT, PRIMARY KEY (k(8)))", values: "MD5(n)"},
	{name: "descending prefix", definition: "k BLOB, PRIMARY KEY (k(8) DESC))", values: "UNHEX(MD5(n))"},
	{name: "shared prefix", definition: "a VARCHAR(40), b INT, PRIMARY KEY (a(1), b))", values: "MD5(n), n", scans: true, uneven: true},
	{name: "unique", definition: "`k``` INT NOT NULL, UNIQUE `u``` (`k```))", values: "-n"},
	{name: "partitioned", definition: "k INT PRIMARY KEY) PARTITION BY HASH (k) PARTITIONS 3", values: "n"},
	{name: "myisam", definition: "k INT PRIMARY KEY) ENGINE MyISAM", values: "CRC32(n) DIV 2"},
	{name: "memory", definition: "k INT PRIMARY KEY) ENGINE MEMORY", values: "CRC32(n) DIV 2", scans: true},
}

var mariaDBKeyCases = []keyCase{
	{name: "uuid", definition: "k UUID PRIMARY KEY)", values: "IF(n % 2, UUID(), INSERT(INSERT(MD5(n), 13, 1, '4'), 17, 1, '8'))"},
	{name: "inet4", definition: "k INET4 PRIMARY KEY)", values: "INET_NTOA(CRC32(n))"},
	{name: "inet6", definition: "k INET6 PRIMARY KEY)", values: "UNHEX(MD5(n))"},
}

func TestEveryKeySplits(t *testing.T) {
	const rows = 120
	eachFixture(t, func(t *testing.T, f *fixture) {
		cases := keyCases
		if f.server.MariaDB {
			cases = slices.Concat(cases, mariaDBKeyCases)
		}
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				table := f.table(t, c.definition, c.values, rows)
				if table.Columns[1].Kind == schema.Date {
					table.Columns[1].As = "text" // as dates, the impossible ones cannot be keys
				}
				var planned sink
				before := f.rowsRead(t)
				must(t, f.copier(t, 2, 1).Copy(t.Context(), table, source.Size{Rows: rows, Bytes: 16384}, nil, planned.load))
				if read := f.rowsRead(t) - before; read > 15*rows && !c.scans {
					t.Errorf("the server read %d rows", read)
				}
				planned.wantExact(t, rows)
				if sizes := planned.sizes(); !c.uneven && (slices.Min(sizes) != 2 || slices.Max(sizes) != 2) {
					t.Errorf("chunks hold %v", sizes)
				}

				// The size is stale, so the table is taken for one chunk and has to be cut.
				var cut sink
				must(t, f.copier(t, 2, 100).Copy(t.Context(), table, source.Size{}, nil, cut.load))
				cut.wantExact(t, rows)
				if sizes := cut.sizes(); !c.uneven && slices.Max(sizes) > 25 {
					t.Errorf("chunks hold %v", sizes)
				}
			})
		}
	})
}

func TestIntegersSplitWithoutWalking(t *testing.T) {
	const rows, rowBytes, chunkRows = 1 << 15, 26, 2500
	eachFixture(t, func(t *testing.T, f *fixture) {
		for _, c := range []keyCase{
			{name: "dense", definition: "k BIGINT PRIMARY KEY)", values: "n"},
			{name: "random", definition: "k BIGINT PRIMARY KEY)", values: "CAST(CONV(LEFT(MD5(n), 16), 16, -10) AS SIGNED)"},
			{name: "clusters", definition: "k BIGINT UNSIGNED PRIMARY KEY)", values: "ELT(1 + n % 3, n, 1000000000000 + n * n, 18446744073709551615 - n)"},
			{name: "narrow type", definition: "k SMALLINT PRIMARY KEY)", values: "n"},
			{name: "composite", definition: "a INT, b INT, PRIMARY KEY (a DESC, b))", values: "n DIV 7, n"},
			{name: "large tenant", definition: "a INT, b INT, PRIMARY KEY (a, b))", values: "IF(n % 2, 500, n % 1000), n", scans: true},
		} {
			t.Run(c.name, func(t *testing.T) {
				table := f.table(t, c.definition, c.values, rows)
				var s sink
				before := f.rowsRead(t)
				must(t, f.copier(t, 1, chunkRows*rowBytes).Copy(t.Context(), table, source.Size{Rows: rows, Bytes: rows * rowBytes}, nil, s.load))
				if read := f.rowsRead(t) - before; read > rows*11/10 && !c.scans {
					t.Errorf("the server read %d rows", read)
				}
				s.wantExact(t, rows)
				sizes := s.sizes()
				if t.Log(sizes); slices.Max(sizes) > 3*chunkRows || len(sizes) > 3*rows/chunkRows {
					t.Error("the chunks are uneven")
				}
			})
		}
	})
}
