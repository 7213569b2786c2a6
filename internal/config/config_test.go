package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
)

func file(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, path string, flags ...config.Flag) config.Config {
	t.Helper()
	c, err := config.Load(path, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEveryFormatAndEncodingGivesTheSameSettings(t *testing.T) {
	want := config.Default()
	want.Source, want.ServerID, want.Apply.Interval, want.Snapshot.ChunkSize = "mysql://é@h/Shop", 4000000000, new(time.Duration(0)), 1536*config.KiB
	want.Tables = []config.Rule{{Match: "Shop.A*", Skip: new(false), Layout: config.Layout{PartitionBy: "ID", PartitionEvery: "1000000"}}}
	for name, text := range map[string]string{
		"c.yml": "source: mysql://é@h/Shop\nserver_id: 4000000000\napply: {interval: 0}\nsnapshot.chunk_size: 1.5 MiB\n" +
			"tables:\n- match: Shop.A*\n  skip: no\n  partition_by: ID\n  partition_every: 1000000\n",
		"c.toml": "source = 'mysql://é@h/Shop'\nserver_id = 4000000000\n[apply]\ninterval = '0s'\n[snapshot]\nchunk_size = '1536KiB'\n" +
			"[[tables]]\nmatch = 'Shop.A*'\nskip = false\npartition_by = 'ID'\npartition_every = 1000000\n",
		"c.JSON": `{"$schema": "x", "source": "mysql://é@h/Shop", "server_id": 4000000000, "apply": {"interval": "0"},
			"snapshot": {"chunk_size": "1.5mib"}, "tables": [{"match": "Shop.A*", "skip": false, "partition_by": "ID", "partition_every": 1000000}]}`,
	} {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), wide} {
			if got := load(t, file(t, name, saved)); !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %+v", name, got)
			}
		}
	}
}

func TestFlagBeatsEnvironmentBeatsFile(t *testing.T) {
	secret := file(t, "password", " from a file \r\n")
	path := file(t, "c.yaml", "name: file\ntarget_schema: file\nsource: file\nsource_password: file\ntarget_password_file: $SECRET\n")
	t.Setenv("SECRET", secret)
	t.Setenv("PLUMLINE_NAME", "env")
	t.Setenv("PLUMLINE_TARGET_SCHEMA", "env")
	t.Setenv("PLUMLINE_SOURCE_PASSWORD_FILE", secret)
	t.Setenv("PLUMLINE_VERIFY_EVERY", "7d")
	c := load(t, path, config.Flag{Name: "name", Key: "name", Value: "flag"})
	got := []string{c.Name, c.TargetSchema, c.Source, c.SourcePassword, c.TargetPassword, c.Verify.Every.String()}
	if want := []string{"flag", "env", "file", " from a file ", " from a file ", "168h0m0s"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
	if err := c.Validate(); err == nil || !strings.Contains(err.Error(), "--target") {
		t.Errorf("a missing target: %v", err)
	}
}

func TestMistakesNameFileAndKeyButNoValue(t *testing.T) {
	for _, c := range []struct{ format, text, want string }{
		{"yaml", "sourse: hunter2", "sourse is not a setting; did you mean source?"},
		{"yaml", "state-dir: x", "did you mean state_dir?"},
		{"yaml", "readers: 2", "did you mean snapshot.readers?"},
		{"yaml", "apply_interval: 2s", "did you mean apply.interval?"},
		{"yaml", "tables: [{match: a.b, skipp: true}]", "did you mean tables[0].skip?"},
		{"yaml", "tables: [{match: a.b, where: x}]", "tables[0].where is not a setting"},
		{"yaml", "tables: {match: a.b}", "tables must be a list"},
		{"yaml", "tables: [a.b]", "tables[0] must be a section"},
		{"yaml", "tables: [{match: orders}]", "tables[0].match must be a pattern"},
		{"yaml", "tables: [{match: 'a.[b'}]", "unclosed ["},
		{"yaml", "tables: [{match: a.b, types: [{column: c}]}]", "tables[0].types[0] needs both"},
		{"yaml", "apply: {interval: 5}", "apply.interval must be a time"},
		{"yaml", "snapshot: {chunk_size: 64}", "snapshot.chunk_size must be a size"},
		{"yaml", "memory: '1,5 MiB'", "memory must be a size"},
		{"yaml", "snapshot: {readers: 1.5}", "snapshot.readers must be a whole number"},
		{"yaml", "snapshot: {readers: 0}", "snapshot.readers must be at least 1"},
		{"yaml", "server_id: -1", "server_id must be"},
		{"yaml", "listen: 7586", "listen must be host:port"},
		{"yaml", "layout: {storage: 'row); DROP TABLE t; --'}", "layout.storage must be heap, row or column"},
		{"yaml", "layout: {storage: row, compression: x}", "layout.compression must be"},
		{"yaml", "layout: {compression: zlib}", "needs storage"},
		{"yaml", "layout: {partition_by: a, partition_every: \"day'\"}", "layout.partition_every must be"},
		{"yaml", "layout: {partition_by: a}", "needs partition_every"},
		{"yaml", "layout: {distribution: random, distributed_by: [a]}", "layout.distribution must be columns"},
		{"yaml", "source_password: 007", "source_password must be in quotes"},
		{"yaml", "source_password_file: hunter2", "source_password_file names a file that cannot be read"},
		{"yaml", "source_password: hunter2\nsource_password_file: x", "both set"},
		{"yaml", "source_password: *hunter2", "must be in quotes"},
		{"yaml", "source_password: {hunter2: 1}", "must be a single value"},
		{"yaml", "source_password: !!int hunter2", "not valid YAML"},
		{"yaml", "hunter2", "not valid YAML"},
		{"yaml", "source:mysql://u:hunter2@h: x", "a key is malformed"},
		{"yaml", "name: a\nname: b", "line 2"},
		{"yaml", "name: a\n---\nname: b", "several configs"},
		{"yaml", "tables: [{match: a.b, filter: 'a = 1); DROP TABLE hunter; SELECT (1'}]", "must be one SQL expression"},
		{"yaml", "tables: [{match: a.b, filter: 'a = 1 -- hunter'}]", "must be one SQL expression"},
		{"yaml", "tables: [{match: a.b, filter: 'at > NOW ()'}]", "must depend on its row alone"},
		{"yaml", "tables: [{match: a.b, computed: [{name: x, sql: '(select 1)'}]}]", "must depend on its row alone"},
		{"yaml", "tables: [{match: a.b, mask: [{column: x, with: hash}]}]", "needs a key"},
		{"yaml", "tables: [{match: a.b, mask: [{column: x, with: hunter}]}]", "must be hash or redact"},
		{"yaml", "tables: [{match: a.b, into: orders}]", "must be schema.table"},
		{"yaml", "tables: [{match: a.b, source: eu}]", "must be the name of one of sources"},
		{"yaml", "sources: [{name: eu, url: x}, {name: eu, url: y}]", "is that of an earlier source"},
		{"toml", "name = 'a'\nsource_password = hunter2", "line 2"},
		{"json", "{\n\"source_password\": hunter2}", "line 2"},
	} {
		path := file(t, "c."+c.format, c.text)
		_, err := config.Load(path)
		if err == nil || !strings.HasPrefix(err.Error(), path+": ") || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s\n got: %v\nwant: %s", c.text, err, c.want)
		}
	}
}

func TestAMistakeNamesTheOriginThatWon(t *testing.T) {
	t.Setenv("PLUMLINE_MAX_LAG", "0s")
	_, err := config.Load(file(t, "c.yaml", "max_lag: 1s"), config.Flag{Name: "readers", Key: "snapshot.readers", Value: "0"})
	if want := "PLUMLINE_MAX_LAG: max_lag must be more than 0\n--readers: snapshot.readers must be at least 1"; err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestAClientNeedsNoneOfTheDaemonsSecrets(t *testing.T) {
	c, err := config.LoadClient(file(t, "c.yaml", "listen: ':1'\nsource_password_file: /nowhere"))
	if err != nil || c.Listen != ":1" {
		t.Errorf("got %q, %v", c.Listen, err)
	}
}

func TestRulesMergeInOrder(t *testing.T) {
	c := load(t, file(t, "c.yaml", `
adopt: true
layout: {storage: column, compression: zstd, compression_level: 5}
tables:
  - {match: "*", skip: true}
  - {match: shop.o*, skip: false, distributed_by: [Customer], partition_by: at, partition_every: month, types: [{column: Paid, as: BOOLEAN}]}
  - {match: shop.old, adopt: false, storage: heap, distribution: key, partition_every: none, types: [{column: at, as: text}]}
  - {match: shop.orders, compression: zlib}
`))
	for name, want := range map[string]config.Table{
		"a/b": {Skip: true, Adopt: true, Layout: schema.Layout{Storage: "column", Compression: "zstd", CompressionLevel: 5}},
		"old": {Types: map[string]string{"paid": "boolean", "at": "text"}},
		"orders": {Adopt: true, Types: map[string]string{"paid": "boolean"}, Layout: schema.Layout{
			Distribution: "columns", DistributedBy: []string{"Customer"}, Storage: "column", Compression: "zlib", PartitionBy: "at", PartitionEvery: "month",
		}},
	} {
		got := c.For(schema.Name{Database: "shop", Table: name})
		if got.TypesByKind, got.Named = nil, false; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
