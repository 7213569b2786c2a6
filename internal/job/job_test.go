package job

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/config"
)

const secret = "hunter2"

// datax is a job in parts. Those left empty are plain.
type datax struct{ top, setting, reader, read, from, writer, write, to, content string }

func (d datax) String() string {
	return `{` + d.top + `"job": {"setting": {` + d.setting + `}, "content": [{` + d.content + `
	"reader": {"name": "` + cmp.Or(d.reader, "mysqlreader") + `", "parameter": {"username": "r", "password": "hunter2",
		"connection": [` + cmp.Or(d.from, `{"jdbcUrl": ["jdbc:mysql://db1/shop"], "table": ["orders"]}`) + `], ` + cmp.Or(d.read, `"column": ["*"]`) + `}},
	"writer": {"name": "` + cmp.Or(d.writer, "gpdbwriter") + `", "parameter": {"username": "w", "password": "hunter2",
		"connection": [` + cmp.Or(d.to, `{"jdbcUrl": "jdbc:postgresql://dw/dw", "table": ["orders"]}`) + `], ` + cmp.Or(d.write, `"column": ["*"]`) + `}}}]}}`
}

func from(url string) string { return `{"jdbcUrl": ["` + url + `"], "table": ["orders"]}` }

const (
	toMySQL = `{"jdbcUrl": "jdbc:mysql://db2/copy", "table": ["orders"]}`
	shop    = `"datasource": {"url": "jdbc:mysql://db1", "username": "r", "password": "hunter2", "dbschema": "shop"}`
	dw      = `"datasource": {"url": "jdbc:postgresql://dw/dw", "username": "w", "password": "hunter2", "dbschema": "ODS"}`
)

// graph makes a DataY job of edges such as "a>b", and of units such as "a SqlInput options".
func graph(edges string, units ...string) string {
	var connections []string
	for _, edge := range strings.Fields(edges) {
		connections = append(connections, `{"sourceId": "`+strings.Replace(edge, ">", `", "targetId": "`, 1)+`", "sourcePort": 0}`)
	}
	for i, unit := range units {
		parts := strings.SplitN(unit, " ", 3)
		units[i] = `{".id": "` + parts[0] + `", ".name": "` + parts[1] + `", ` + parts[2] + `}`
	}
	return `{"version": "1.0.0", "units": [` + strings.Join(units, ",") + `], "connections": [` + strings.Join(connections, ",") + `]}`
}

func chain(input, output string) string {
	return graph("a>b", "a StreamJdbcInput "+shop+","+input, "b StreamJdbcOutput "+dw+","+output)
}

var options = Options{
	Variables: Variables{"day": "2024-03-01", "days": "7", "odd": `a"b\c$day`, "list": `"id", "total"`},
	Now:       time.Date(2024, 3, 31, 4, 5, 6, 0, time.UTC),
}

// accepted maps jobs to parts of their configs, in which white space is evened out. A part after ! must be absent.
var accepted = map[string][]string{
	datax{}.String(): {"source: mysql://r@db1:3306/shop", "target: postgres://w@dw:5432/dw", "- table: orders into: orders columns: - '*' mode: append if_missing: fail", "!error_limit", "!snapshot:"},

	datax{read: `"column": ["id", "'web'", 1, "concat(a, b)"], "where": "id > 5;", "splitPk": "` + "`id`" + `"`, write: `"column": ["a", "b, c", "d"]`}.String(): {
		"select: id, 'web', 1, concat(a, b) where: id > 5 split_by: id", "columns: - a - b - c - d"},
	datax{from: `{"jdbcUrl": ["jdbc:mysql://db1/shop"], "querySql": ["select 1;", "select\n 2"]}`, read: `"where": "x"`}.String(): {"- query: select 1 - query: |- select 2", "!where"},
	datax{from: `{"jdbcUrl": ["jdbc:mysql://db1/shop"], "table": ["o_[09-11]x, p[2-1]", "old.q"]}`}.String(): {
		"- table: o_09x - table: o_10x - table: o_11x - table: p1 - table: p2 - table: old.q into"},
	datax{from: `{"jdbcUrl": ["jdbc:mysql://db1/shop"], "table": ["a join b using (id)"]}`, read: `"column": ["id"], "where": "x"`}.String(): {
		"query: SELECT id FROM a join b using (id) WHERE x"},
	datax{read: `"column": ["*"], "splitPk": "none"`, setting: `"speed": {"channel": 1}`}.String(): {"!split_by"},
	datax{from: from("jdbc:mysql://db1/shop") + "," + from("jdbc:mysql://db2/shop")}.String(): {
		"name: source2 url: mysql://r@db2:3306/shop", "- source: source1 table: orders - source: source2 table: orders"},
	datax{from: `{"jdbcUrl": ["jdbc:mysql://db1/shop"], "table": ["a", "b"]}`, to: `{"jdbcUrl": "jdbc:postgresql://dw/dw", "table": ["x", "s.y"]}`,
		write: `"column": ["*"], "preSql": ["truncate @table_old", " "]`}.String(): {"table: a into: x", "table: b into: s.y", "before: - truncate s.y_old"},

	datax{from: from(`jdbc:mysql://db1:3307/shop?useUnicode=true&characterEncoding=utf8&serverTimezone=GMT%2B8&useSSL=false", "jdbc:mysql://[::1]/shop?useSSL=false`)}.String(): {
		"mysql://r@db1:3307,[::1]:3306/shop?ssl-mode=disabled"},
	datax{from: from("jdbc:mysql://db1/shop?useSSL=true&requireSSL=true")}.String():                 {"ssl-mode=required"},
	datax{from: from("jdbc:mysql://db1/shop?verifyServerCertificate=true")}.String():                {"ssl-mode=verify-identity"},
	datax{from: from("jdbc:mariadb://db1/a%40b?user=x&password=hunter2&sslMode=REQUIRED")}.String(): {"mysql://r@db1:3306/a%40b?ssl-mode=required"},
	datax{reader: "postgresqlreader", from: from("jdbc:postgresql://pg/app?ssl=true&currentSchema=sales&stringtype=unspecified")}.String(): {
		"source: postgres://r@pg:5432/app?search_path=sales&sslmode=verify-full", "match: sales.orders"},
	datax{to: `{"jdbcUrl": "jdbc:pivotal:greenplum://gp:6432;DatabaseName=dw", "table": "t"}`}.String(): {"postgres://w@gp:6432/dw"},

	datax{setting: `"speed": {"channel": "3", "byte": 1048577, "record": "1000"}`}.String():                                   {"readers: 3 rows_per_second: 1000 bytes_per_second: 1048577B"},
	datax{setting: `"speed": {"channel": 200, "byte": -1, "record": -1}`}.String():                                            {"readers: 16", "!per_second"},
	datax{setting: `"speed": {"channel": 2}`, top: `"core": {"transport": {"channel": {"speed": {"byte": 1024}}}},`}.String(): {"bytes_per_second: 2KiB"},

	datax{setting: `"speed": 1048576`}.String(): {"bytes_per_second: 1MiB"},

	datax{setting: `"errorLimit": {"record": 0, "percentage": 0.02}`}.String():                                 {"error_limit: rows: 0", "!share"},
	datax{setting: `"errorLimit": {"percentage": "0.02"}`}.String():                                            {"error_limit: share: 0.02"},
	datax{writer: "postgresqlwriter"}.String():                                                                 {"error_limit: share: 1"},
	datax{setting: `"errorLimit": {"record": 0}`, write: `"column": "*", "segment_reject_limit": 10`}.String(): {"error_limit: per_segment: 9", "!rows:"},

	datax{writer: "mysqlwriter", to: toMySQL, write: `"column": ["*"], "writeMode": "update", "session": ["set a = 1, b = 2"]`}.String(): {"mode: upsert", "target_session: - set a = 1, b = 2"},
	datax{writer: "postgresqlwriter", write: `"column": ["*"], "writeMode": "update (a, b)"`}.String():                                   {"mode: upsert key: - a - b"},

	datax{setting: `"speed": {"channel": ${days}, /* ${none} */}, // $gone` + "\r\n",
		read: `"column": [$list,], "where": "d = '${day}' and` + "\r\n\t" + `n = $days and j->'$.a' = \'${odd}\'",`}.String(): {
		"readers: 7", "select: id, total", `d = '2024-03-01' and n = 7 and j->'$.a' = 'a"b\c$day'`},
	datax{read: `"column": ["id", "Name"], "where": "", "splitPk": " ", "_comment": "x"`, write: `"column": ["id", "\"Label\""], "preSql": [""]`, content: `"transformer": [],`}.String(): {
		"# include: # - shop.orders", "# adopt: true # columns: # - id # - Name # rename_columns: # - column: Name # to: Label # into: public.orders"},

	graph("p>r r>w", "p GenerateTableSelectSql "+shop+`, "enablePartition": true`, "r SqlInput "+shop+`, "parallelism": "6"`,
		"w StreamJdbcOutput "+dw+`, "table": "", "model": "overwrite", "dropIfTableExists": true`): {
		"source: mysql://r@db1:3306/shop", "target_schema: ods", "- table: '*' mode: overwrite if_exists: drop", "readers: 6", "'*.*_tmp'", "into: ods.*"},
	chain(`"table": "a, my-b", "where": "t >= '#{NOW - 1M, yyyy-MM-dd}' and u < '#{NOW + 2H}' and v = #{YESTERDAY, yyyyMMdd} and d = '${attr:day}'"`, `"model": "append", "dropIfTableExists": true`): {
		"- from: - table: a - table: '`my-b`' where: t >= '2024-02-29' and u < '2024-03-31 06:05:06' and v = 20240330 and d = '2024-03-01' mode: append", "!if_exists"},
	chain(`"table": "a,b", "incrColumn": "{\"A\": \"id\"}"`, `"model": "update", "tableMapping": {"b": "c"}, "header_map": [{"source": "x", "target": "z"}]`): {
		"- table: a incremental: id rename: - column: x to: z mode: upsert - table: b into: c"},
	chain(`"table": "a", "incrColumn": "id", "where": "t < '#{NOW - 1H}'"`, `"model": "append"`): {
		"- name: t < '#{NOW - 1H}' table: a where: t < '2024-03-31 03:05:06' incremental: id"},
	graph("a>w b>w", "a StreamJdbcInput "+shop+`, "table": "a", "where": "x"`, "b SqlInput "+shop+`, "sql": "select 1"`, "w StreamJdbcOutput "+dw+`, "table": "t", "model": "overwrite"`): {
		"loads: - from: - query: SELECT * FROM a WHERE x - query: select 1 into: t mode: overwrite"},
	graph("a>v a>w", "a StreamJdbcInput "+strings.Replace(dw, "datasource", "sourceId", 1)+`, "schema": "s", "table": "a"`,
		"v StreamJdbcOutput "+shop+`, "model": "replace"`, "w StreamJdbcOutput "+dw+`, "model": "append", "skipIfTableExists": "true"`): {
		"Branch 2 of 2", "target: mysql://r@db1:3306/", "table: s.a mode: replace", "table: s.a mode: append if_exists: skip"},
}

func printed(t *testing.T, j *Job) string {
	t.Helper()
	var text strings.Builder
	if err := j.WriteConfig(&text); err != nil || strings.Contains(text.String(), secret) {
		t.Fatalf("%v\n%s", err, &text)
	}
	return text.String()
}

func TestJobsBecomeConfigs(t *testing.T) {
	for file, wanted := range accepted {
		j, err := Parse([]byte(file), options)
		if err != nil {
			t.Errorf("%s\n%v", file, err)
			continue
		}
		text := printed(t, j)
		for _, want := range wanted {
			if part, absent := strings.CutPrefix(want, "!"); strings.Contains(strings.Join(strings.Fields(text), " "), part) == absent {
				t.Errorf("%s\nwant %q in\n%s", file, want, text)
			}
		}
	}
}

func TestPrintedConfigsLoadBack(t *testing.T) {
	t.Setenv("PLUMLINE_SOURCE_PASSWORD", secret)
	t.Setenv("PLUMLINE_TARGET_PASSWORD", secret)
	load := func(text string) config.Config {
		name := filepath.Join(t.TempDir(), "plumline.yaml")
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		cfg, err := config.Load(name)
		if err = cmp.Or(err, cfg.Validate()); err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		return cfg
	}
	for file := range accepted {
		j, err := Parse([]byte(file), options)
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range j.Branches {
			text := printed(t, &Job{Branches: []config.Config{want}})
			got := load(text)
			for _, c := range []*config.Config{&got, &want} {
				c.Sources, c.SourcePassword = c.AllSources(), ""
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
			if _, live, ok := strings.Cut(text, "\n#\n"); ok {
				if cfg := load(regexp.MustCompile(`(?m)^#`).ReplaceAllString(live, "")); len(cfg.Loads) > 0 || len(cfg.Tables) == 0 {
					t.Errorf("this does not replicate:\n%s", live)
				}
			}
		}
	}
}

func TestWhatCannotRunIsRefusedByName(t *testing.T) {
	for file, want := range map[string]string{
		``:                          "is empty",
		"{\n\"password\": hunter2}": "not valid JSON at line 2, column 13",
		`{"source": "x"}`:           "is not a job file",
		"{\"job\": \"\xb6\xa9\"}":   "not in UTF-8",
		`{"job": {"content": []}}`:  "job.content is missing",

		datax{reader: "oraclereader"}.String():                                 "reader.name is oraclereader, which is not supported; Plumline reads",
		datax{writer: "hdfswriter"}.String():                                   "writer.name is hdfswriter",
		datax{content: `"transformer": [{"name": "dx_filter"}],`}.String():     "transformer[0] is dx_filter, and transformers are not supported; write the opposite condition",
		datax{read: `"column": ["*"], "splitPK": "id"`}.String():               "splitPK is not a supported option; did you mean splitPk?",
		datax{read: `"column": ["*"], "mandatoryEncoding": "gbk"`}.String():    "mandatoryEncoding is not supported",
		datax{read: `"column": []`}.String():                                   "reader.parameter.column is missing",
		datax{read: `"column": ["a", "b"]`, write: `"column": ["a"]`}.String(): "has 1 columns, and the reader has 2",
		datax{read: `"column": ["*"], "where": "a > ${since}"`}.String():       `needs a value for ${since}; give -p "-Dsince=..."`,
		datax{write: `"column": ["*"], "writeMode": "insert ignore"`}.String(): "writeMode is insert ignore",
		datax{setting: `"speed": {"byte": "1MB"}`}.String():                    "job.setting.speed.byte must be a number",
		datax{setting: `"errorLimit": {"percentage": 2}`}.String():             "percentage must be from 0 to 1",

		datax{from: from("jdbc:oracle:thin:r/hunter2@db1")}.String():                                "is for oracle",
		datax{from: from("jdbc:mysql://r:hunter2@db1/shop")}.String():                               "must name its host",
		datax{from: from("jdbc:postgresql://db1/shop")}.String():                                    "which mysqlreader does not speak",
		datax{from: from("jdbc:mysql://db1/shop?socketFactory=hunter2")}.String():                   "has the parameter socketFactory",
		datax{from: from("jdbc:mysql://db1/shop?password=a&hunter2")}.String():                      "write & in a value as %26",
		datax{from: from(`jdbc:mysql://db1/shop", "jdbc:mysql://db2/other`)}.String():               "jdbcUrl[1] differs from the first",
		datax{from: `{"jdbcUrl": "jdbc:mysql://db1/shop", "table": "a", "querySql": "b"}`}.String(): "either table or querySql",
		datax{from: `{"jdbcUrl": "jdbc:mysql://db1/shop", "table": "a[0-999999999]"}`}.String():     "range of more than",
		datax{to: `{"jdbcUrl": "jdbc:postgresql://dw/dw", "table": ["a", "b"]}`}.String():           "has 2 tables, and the reader has 1",
		graph("a>b", "a MySQLBinlogInput "+shop, "b StreamJdbcOutput "+dw+`, "model": "auto"`):      "units[0] is a MySQLBinlogInput, which is not supported; `plumline run",
		graph("a>c", "a StreamJdbcInput "+shop, "b StreamJdbcOutput "+dw):                           "targetId is not the .id of a unit",
		graph("a>b b>a", "a StreamJdbcInput "+shop, "b StreamJdbcOutput "+dw):                       "leads from a StreamJdbcOutput to a StreamJdbcInput",
		graph("a>b", "a StreamJdbcInput "+shop, "b StreamJdbcOutput "+dw, "c StreamJdbcOutput "+dw): "units[2] is not on a path",
		graph("a>b", "a SqlInput "+shop, "b StreamJdbcOutput "+dw+`, "model": "append"`):            "needs sql",
		chain(`"table": "a", "incrColumn": "id"`, `"model": "overwrite"`):                           "would keep only the newest rows",
		chain(`"table": "a"`, `"model": "auto"`):                                                    "model is auto",
		chain(`"table": "a", "where": "x = #{RANDOM}"`, `"model": "append"`):                        "holds #{RANDOM}",
		chain(`"table": "a", "where": "x = '#{NOW - 1d, EEE}'"`, `"model": "append"`):               "has E in a time pattern",
		chain(`"table": ""`, `"model": "append", "tableMapping": {"a": "b"}`):                       "tableMapping is by table",
	} {
		if _, err := Parse([]byte(file), options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s\nwant %q, got %v", file, want, err)
		}
	}
}

func TestAMissingVariableIsTheOnlyComplaintAboutItsValue(t *testing.T) {
	_, err := Parse([]byte(datax{from: from("${url}"), setting: `"speed": {"channel": $n}`}.String()), options)
	if want := (&Refusal{Variables: []string{"n", "url"}}); !reflect.DeepEqual(err, want) {
		t.Errorf("got %v", err)
	}
}

func TestWhatMayMisleadIsNoted(t *testing.T) {
	for file, want := range map[string]string{
		strings.Replace(datax{}.String(), "}]}}", `}, {"reader": 1}]}}`, 1):               "only the first runs",
		datax{read: `"column": ["*"], "where": "d = '$since'"`}.String():                  "holds $since",
		datax{setting: `"speed": {"bytes": 5}`}.String():                                  "the limit is called byte",
		datax{from: from(`jdbc:mysql://db0:port/shop", "jdbc:mysql://db1/shop`)}.String(): "passed over",
		datax{read: `"column": ["*"], "where": "a", "where": "b"`}.String():               "where is given twice",
	} {
		if j, err := Parse([]byte(file), options); err != nil || len(j.Notes) != 1 || !strings.Contains(j.Notes[0], want) {
			t.Errorf("%s\nwant %q, got %+v, %v", file, want, j, err)
		}
	}
}

func TestVariablesAreSplitAsByAShell(t *testing.T) {
	for text, want := range map[string]Variables{
		"":                                    {},
		" -Da=1  -Db=x=y ":                    {"a": "1", "b": "x=y"},
		`-Da='1 -Dc=2' -Db="x 'y'"`:           {"a": "1 -Dc=2", "b": "x 'y'"},
		"-Da=2024-03-01 10:00 -Db=x='1' or 2": {"a": "2024-03-01 10:00", "b": "x='1' or 2"},
		`'-Da=1 2' -Db=it's`:                  {"a": "1 2", "b": "it's"},
	} {
		if got := (Variables{}); got.Define(text) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q", text, got)
		}
	}
	if err := (Variables{}).Define("a=" + secret); err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("got %v", err)
	}
}

func TestIgnoringSpeedLiftsAllLimits(t *testing.T) {
	j, err := Parse([]byte(datax{setting: `"speed": {"channel": 1, "byte": 1, "record": 1}`}.String()), Options{IgnoreSpeed: true})
	if err != nil || j.Branches[0].Snapshot != config.Default().Snapshot {
		t.Errorf("got %+v, %v", j, err)
	}
}

func FuzzParse(f *testing.F) {
	for file := range accepted {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		if j, err := Parse([]byte(file), options); err == nil && (len(j.Branches) == 0 || j.WriteConfig(&strings.Builder{}) != nil) {
			t.Errorf("got %+v", j)
		}
	})
}
