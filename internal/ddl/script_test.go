package ddl_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/schema"
)

// Each line of a script is "[servers] statement => steps". Servers are mariadb, mysql, or a least
// version of MySQL; without them the line is for all. <XX> is one byte, and OTHER an untracked database.
var (
	scriptLine = regexp.MustCompile(`^(?:\[(.*?)\] )?(.*?)(?: +=> (.*))?$`)
	scriptByte = regexp.MustCompile(`<[0-9A-F]{2}>`)
)

func runsOn(b dbtest.Build, servers string) bool {
	return servers == "" || slices.ContainsFunc(strings.Fields(servers), func(s string) bool {
		if s == "mariadb" || b.IsMariaDB() {
			return s == "mariadb" && b.IsMariaDB()
		}
		return s == "mysql" || b.AtLeast(s)
	})
}

func (o *oracle) script(text string) {
	other := o.src.Name + "_other"
	defer o.src.Exec(o, "SET foreign_key_checks = 0; DROP DATABASE IF EXISTS "+other)
	for line := range strings.Lines(text) {
		m := scriptLine.FindStringSubmatch(strings.TrimSpace(line))
		if m[2] == "" || strings.HasPrefix(m[2], "--") || !runsOn(o.src.Server.Build, m[1]) {
			continue
		}
		sql := scriptByte.ReplaceAllStringFunc(strings.NewReplacer("OTHER", other, "THIS", o.src.Name).Replace(m[2]), func(code string) string {
			b, _ := strconv.ParseUint(code[1:3], 16, 8)
			return string([]byte{byte(b)})
		})
		if err := o.src.Run(sql); err != nil {
			o.Errorf("%s: %v", m[2], err)
			continue
		}
		if got := strings.Join(o.follow(true), " "); got != m[3] {
			o.Errorf("%s\n got %s\nwant %s", m[2], got, m[3])
		}
		o.check(m[2])
	}
}

func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.sql")
	must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		t.Run(strings.TrimSuffix(filepath.Base(file), ".sql"), func(t *testing.T) {
			dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) { newOracle(t, src).script(string(text)) })
		})
	}
}

func TestLowerCaseTableNames(t *testing.T) {
	dbtest.EachSourceBuild(t, func(t *testing.T, b dbtest.Build) {
		newOracle(t, dbtest.PrivateSource(t, b, dbtest.Options{LowerCaseTableNames: true})).script(`
			CREATE TABLE Parent (Id INT PRIMARY KEY) => Create
			CREATE TABLE Child (P INT, FOREIGN KEY (p) REFERENCES PARENT (Id) ON DELETE CASCADE) => Create
			ALTER TABLE cHILD ADD x INT => Alter
			RENAME TABLE PARENT TO Mother => Rename Alter
			DROP TABLE CHILD => Drop`)
	})
}

func TestPerconaToolkit(t *testing.T) {
	tool, err := exec.LookPath("pt-online-schema-change")
	if err != nil {
		t.Skip("pt-online-schema-change is not installed")
	}
	for _, test := range []struct {
		name, method, alter string
		recopies            bool
	}{
		{"rebuild", "rebuild_constraints", "ADD w INT NOT NULL DEFAULT 9 AFTER id, CHANGE v u BIGINT, DROP s", false},
		{"drop_swap", "drop_swap", "ADD w VARCHAR(5) DEFAULT 'x' FIRST", false},
		{"narrow", "rebuild_constraints", "MODIFY s VARCHAR(4)", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
				if test.method == "drop_swap" && src.Server.AtLeast("8.0") {
					t.Skip("the tool refuses drop_swap on this server")
				}
				o := newOracle(t, src)
				o.script(`
					CREATE TABLE p (id INT PRIMARY KEY, v INT, s VARCHAR(9)) => Create
					CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE) => Create
					INSERT INTO p VALUES (1, 10, 'a'), (2, 20, 'b'); INSERT INTO c VALUES (1, 1)`)
				server := src.Server
				out, err := exec.CommandContext(t.Context(), tool, "--execute", "--no-version-check", "--recursion-method=none", "--no-check-alter",
					"--no-analyze-before-swap", "--alter-foreign-keys-method="+test.method, "--alter="+test.alter,
					"h=127.0.0.1,P="+strconv.Itoa(server.Port)+",u="+server.AdminUser+",p="+server.AdminPassword+",D="+src.Name+",t=p").CombinedOutput()
				if err != nil {
					t.Fatalf("%v\n%s", err, out)
				}
				p := schema.Name{Database: src.Name, Table: "p"}
				before := o.tables[p]
				kinds := o.follow(false)
				if kept := o.tables[p] == before; kept == test.recopies || slices.Contains(kinds, "Recopy") != test.recopies {
					t.Errorf("steps %v; the table was kept: %v", kinds, kept)
				}
				o.check(test.alter)
				if children := o.catalog.Children(p); len(children) != 1 {
					t.Errorf("the table has %d children", len(children))
				}
			})
		})
	}
}
