package configs_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/config"
)

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheExamplesLoadAndShowTheDefaults(t *testing.T) {
	for _, name := range []string{"minimal.yaml", "full.yaml"} {
		got, err := config.Load(name)
		if err != nil {
			t.Fatal(err)
		}
		want := config.Default()
		want.Source, want.Target, want.Tables, want.Layout = got.Source, got.Target, got.Tables, got.Layout
		if err := got.Validate(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

// A node is a part of the JSON schema.
type node struct {
	Properties map[string]node
	Items      *node
}

func (n node) keys(prefix string) (keys []string) {
	if n.Items != nil {
		return n.Items.keys(prefix)
	}
	for key, inner := range n.Properties {
		keys = append(append(keys, prefix+key), inner.keys(prefix+key+".")...)
	}
	return keys
}

// keysOf lists the keys of a type at any depth, as in "loads.error_limit.rows".
func keysOf(typ reflect.Type, prefix string) (keys []string) {
	if typ.Kind() == reflect.Slice {
		typ = typ.Elem()
	}
	if typ.Kind() != reflect.Struct {
		return nil
	}
	for _, f := range reflect.VisibleFields(typ) {
		key, option, _ := strings.Cut(f.Tag.Get("key"), ",")
		if key != "" {
			keys = append(append(keys, prefix+key), keysOf(f.Type, prefix+key+".")...)
		}
		if option == "secret" {
			keys = append(keys, prefix+key+"_file")
		}
	}
	return keys
}

func TestSchemaExampleAndManualHaveEveryKey(t *testing.T) {
	var schema node
	if err := json.Unmarshal([]byte(read(t, "schema.json")), &schema); err != nil {
		t.Fatal(err)
	}
	delete(schema.Properties, "$schema")
	described, keys := schema.keys(""), keysOf(reflect.TypeFor[config.Config](), "")
	for _, key := range described {
		if !slices.Contains(keys, key) {
			t.Errorf("the schema has %s, which is no setting", key)
		}
	}
	example, manual := read(t, "full.yaml"), read(t, "../docs/configuration.md")
	for _, key := range keys {
		last := key[strings.LastIndex(key, ".")+1:]
		if !slices.Contains(described, key) {
			t.Errorf("the schema lacks %s", key)
		}
		if !regexp.MustCompile(`\b` + last + `\b`).MatchString(example) {
			t.Errorf("the full example lacks %s", key)
		}
		if !regexp.MustCompile("`(\\w+\\.)?" + last + "[`.:]").MatchString(manual) {
			t.Errorf("the manual lacks %s", key)
		}
	}
}

func TestAlertsAndDashboardUseRealMetrics(t *testing.T) {
	alerts, dashboard := read(t, "prometheus-alerts.yaml"), read(t, "grafana-dashboard.json")
	source, manual := read(t, "../internal/admin/metrics.go"), read(t, "../docs/operations.md")
	if !json.Valid([]byte(dashboard)) {
		t.Error("the dashboard is not JSON")
	}
	for _, metric := range regexp.MustCompile(`plumline_(\w+)`).FindAllStringSubmatch(alerts+dashboard, -1) {
		if !strings.Contains(source, `describe("`+metric[1]+`"`) {
			t.Errorf("there is no metric %s", metric[0])
		}
	}
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(alerts, -1) {
		if !strings.Contains(manual, alert[1]) {
			t.Errorf("the manual lacks %s", alert[1])
		}
	}
}

// lint runs a tool if it is installed. It must succeed, and not print the complaint.
func lint(t *testing.T, complaint, tool string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath(tool); err != nil {
		t.Skip(err)
	}
	if out, err := exec.Command(tool, args...).CombinedOutput(); err != nil || strings.Contains(string(out), complaint) {
		t.Errorf("%s: %v\n%s", tool, err, out)
	}
}

func TestPromtoolAcceptsTheAlerts(t *testing.T) {
	lint(t, "FAILED", "promtool", "check", "rules", "prometheus-alerts.yaml")
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	units, _ := filepath.Glob("systemd/*")
	dir, args := t.TempDir(), []string{"verify"}
	for _, unit := range units {
		// systemd wants the program to exist.
		text := strings.ReplaceAll(read(t, unit), "=plumline ", "=/bin/true ")
		args = append(args, filepath.Join(dir, filepath.Base(unit)))
		if err := os.WriteFile(args[len(args)-1], []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	lint(t, "plumline", "systemd-analyze", args...)
}
