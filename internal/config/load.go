package config

import (
	"cmp"
	"os"
	"reflect"
	"slices"
	"strings"
)

// A Flag is a setting from the command line.
type Flag struct{ Name, Key, Value string }

// Load lays the file, if one is named, then the environment, then the flags over Default, and reports
// every mistake as an *Error with its origin. Only Validate minds a missing source or target.
func Load(file string, flags ...Flag) (Config, error) {
	c, found := load(file, flags)
	return c, found.err()
}

// LoadClient is Load for a command that only talks to a daemon, and so vouches only for Listen and
// StateDir. Its user may well be unable to read the daemon's secrets.
func LoadClient(file string, flags ...Flag) (Config, error) {
	c, found := load(file, flags)
	return c, slices.DeleteFunc(found, func(e *Error) bool { return e.Key != "" && e.Key != "listen" && e.Key != "state_dir" }).err()
}

func load(file string, flags []Flag) (Config, problems) {
	l := loader{config: Default(), origins: map[string]string{}}
	if file != "" {
		settings, err := readFile(file)
		if err != nil {
			return l.config, problems{{Origin: file, Problem: err.Error()}}
		}
		l.lay(file, settings)
	}
	for _, key := range Keys() {
		if value := os.Getenv(Variable(key)); value != "" {
			l.lay(Variable(key), nested(key, value))
		}
	}
	for _, f := range flags {
		l.lay("--"+f.Name, nested(f.Key, f.Value))
	}
	if len(l.problems) > 0 {
		return l.config, l.problems
	}
	mistakes := l.config.mistakes()
	for _, e := range mistakes {
		e.Origin = cmp.Or(l.origins[e.Key], file)
	}
	return l.config, mistakes
}

type loader struct {
	config   Config
	origins  map[string]string // by key
	problems problems
}

func (l *loader) lay(origin string, settings map[string]any) {
	var d decoder
	d.section("", settings, reflect.ValueOf(&l.config).Elem())
	for _, key := range d.given {
		l.origins[key] = origin
	}
	for _, e := range d.problems {
		e.Origin = origin
	}
	l.problems = append(l.problems, d.problems...)
}

func nested(key, value string) map[string]any {
	if section, rest, ok := strings.Cut(key, "."); ok {
		return map[string]any{section: nested(rest, value)}
	}
	return map[string]any{key: value}
}

// Keys lists every setting but the lists of sections, which only a file can hold, as in "apply.interval".
func Keys() []string {
	var keys []string
	for key, f := range fields(reflect.ValueOf(Config{})) {
		switch f.Kind() {
		case reflect.Slice:
			if f.Type().Elem().Kind() == reflect.String {
				keys = append(keys, key)
			}
		case reflect.Struct:
			for inner := range fields(f.Value) {
				keys = append(keys, key+"."+inner)
			}
		default:
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Variable returns the environment variable that sets a key.
func Variable(key string) string {
	return "PLUMLINE_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}
