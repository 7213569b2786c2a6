package main

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const plainJob = `{"job": {"content": [{
	"reader": {"name": "mysqlreader", "parameter": {"username": "r", "password": "hunter2", "column": ["*"],
		"connection": [{"jdbcUrl": ["jdbc:mysql://db1/shop"], "table": ["orders"]}]}},
	"writer": {"name": "gpdbwriter", "parameter": {"username": "w", "password": "hunter2", "column": ["*"],
		"connection": [{"jdbcUrl": "jdbc:postgresql://dw/dw", "table": ["orders"]}]}}}]}}`

func TestJobFilesAreJudgedWithoutConnecting(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("all/more", 0o700); err != nil {
		t.Fatal(err)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plainJob)
	writeFile(t, "all/more/bom.json", "\ufeff"+plainJob)
	writeFile(t, "all/more/wide.JSON", wide)
	writeFile(t, "all/more/notes.txt", "not a job")
	writeFile(t, "all/daily.json", strings.Replace(plainJob, "orders", "orders_${day}", 1))
	writeFile(t, "all/hdfs.json", strings.Replace(plainJob, "gpdbwriter", "hdfswriter", 1))
	writeFile(t, "all/tls.json", strings.Replace(plainJob, "/shop", "/shop?sslMode=VERIFY_CA", 1))

	command(t, 0, "2 of 2 files would run", "job --check all/more")
	for _, want := range []string{"needs -p  all/daily.json", "refused   all/hdfs.json", "is hdfswriter", "needs ssl-ca", "ok        all/more/bom.json", "2 of 5"} {
		command(t, 1, want, "job --check all")
	}
	command(t, 0, `"runs": true`, "job --check all/daily.json --json -p-Dday=1")
	command(t, 0, "table: orders_7", "job --jvm=-Xmx4g -p -Dother=1 -Dday=7 all/daily.json --print-config")

	command(t, 1, "all/hdfs.json: job.content[0].writer.name is hdfswriter", "job all/hdfs.json")
	command(t, 1, "none.json: cannot be read", "job none.json")
	command(t, 255, "name one job file", "job")
	command(t, 255, "unknown flag", "job all/daily.json --fast")
	command(t, 255, "write variables as", "job all/daily.json -p pw=hunter2")
	command(t, 255, "--branch must be from 1 to 1", "job all/more/bom.json --branch 2")
}
