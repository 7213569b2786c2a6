package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/viper"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readFile parses a config file. One with an unknown ending, such as a pipe, is taken for YAML.
func readFile(name string) (map[string]any, error) {
	text, err := ReadText(name)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(name), "."))
	if format != "toml" && format != "json" {
		format = "yaml"
	}
	if standard, err := hujson.Standardize(append(bytes.Clone(text), '\n')); format == "json" && err == nil {
		text = standard
	}
	if format == "yaml" && secondDocument.Match(text) {
		return nil, errors.New("holds several configs, parted by ---; keep one")
	}
	v := viper.New()
	v.SetConfigType(format)
	if err := v.ReadConfig(bytes.NewReader(text)); err != nil {
		return nil, fmt.Errorf("is not valid %s: %s", strings.ToUpper(format), syntaxProblem(err, text))
	}
	settings := v.AllSettings()
	delete(settings, "$schema") // for editors
	return settings, nil
}

// secondDocument finds settings on both sides of YAML's separator. The parser would read only the first.
var secondDocument = regexp.MustCompile(`(?ms)^[\w"'{$].*^---\s.*^[\w"'{$]`)

// ReadText heeds a byte order mark. Its errors leave the file's name to the caller.
func ReadText(name string) ([]byte, error) {
	text, err := os.ReadFile(name)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failure.Err
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return text, err
}

// excerpt finds where the parsers quote a value.
var excerpt = regexp.MustCompile("(?s)`.*`|anchor '.*'|invalid map key: .*|parsing \".*\"")

func syntaxProblem(err error, text []byte) string {
	if inner := errors.Unwrap(err); inner != nil {
		err = inner
	}
	line := 0
	if failure, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = failure.Position()
	} else if failure, ok := errors.AsType[*json.SyntaxError](err); ok {
		line = 1 + bytes.Count(text[:failure.Offset], []byte("\n"))
	}
	problem := strings.NewReplacer("yaml: ", "", "toml: ", "", "unmarshal errors:\n  ", "").Replace(err.Error())
	if strings.HasPrefix(problem, "unknown anchor") {
		return "a value that starts with * must be in quotes"
	}
	if bytes.Contains(text, []byte("\n\t")) && strings.Contains(problem, "cannot start any token") {
		problem += "; indent with spaces, not tabs"
	} else if bytes.ContainsRune(text, '\u00a0') {
		problem += "; look for a no-break space"
	}
	if problem = excerpt.ReplaceAllString(problem, "..."); line > 0 {
		return fmt.Sprintf("line %d: %s", line, problem)
	}
	return problem
}
