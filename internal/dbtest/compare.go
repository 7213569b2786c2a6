package dbtest

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// RequireEqual is Compare for a test.
func RequireEqual(t Failer, src *Source, dst *Target, only ...string) {
	t.Helper()
	if err := Compare(src, dst, only...); err != nil {
		t.Fatalf("the target differs from the source:\n%v", err)
	}
}

// Compare returns nil if the target mirrors the source: the same tables, columns, types, keys and rows.
// If tables are named, the target must hold those alone. Neither side may be written meanwhile.
//
// It shares no code with the product. Each server renders its own values, so that a fault in a
// conversion cannot cancel out.
func Compare(src *Source, dst *Target, only ...string) error {
	from, err := src.Connect()
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := dst.Connect()
	if err != nil {
		return err
	}
	defer to.Close()
	if err := errors.Join(
		from.Run("SET time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', net_write_timeout = 600"),
		to.Run("SET DateStyle = ISO; SET client_encoding = UTF8"),
	); err != nil {
		return err
	}
	sources, err := readSourceTables(from, src.Server.IsMariaDB())
	if err != nil {
		return fmt.Errorf("read the source's catalog: %w", err)
	}
	for _, name := range only {
		if sources[name] == nil {
			return fmt.Errorf("%s: no such table on the source", name)
		}
	}
	if len(only) > 0 {
		maps.DeleteFunc(sources, func(name string, _ *table) bool { return !slices.Contains(only, name) })
	}
	names, err := readNames(to, src.Name)
	if err != nil {
		return fmt.Errorf("read plumline.columns: %w", err)
	}
	targets, err := readTargetTables(to, names.schema)
	if err != nil {
		return fmt.Errorf("read the target's catalog: %w", err)
	}

	problems := []error{checkName(src.Name, names.schema, nil)}
	sourceNames := slices.Sorted(maps.Keys(sources))
	for _, name := range sourceNames {
		targetName := names.of(name, "")
		target := targets[targetName]
		if target == nil {
			problems = append(problems, fmt.Errorf("%s: missing on the target", name))
			continue
		}
		delete(targets, targetName)
		if keys := sources[name].keys; dst.KeysOptional && target.keys[0] == nil {
			for _, column := range keys[0] {
				target.keys[0] = append(target.keys[0], names.of(name, column))
			}
		}
		pair, err := pairTables(sources[name], target, names)
		if err == nil {
			err = pair.compareRows(from, to)
		}
		if err := errors.Join(checkName(name, targetName, sourceNames), err); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		problems = append(problems, fmt.Errorf("%s: only on the target", name))
	}
	return errors.Join(problems...)
}

// tablePair holds the two queries that must give the same multiset of rows.
type tablePair struct {
	sourceQuery, targetQuery string
	names                    []string
	forms                    []form
	key                      []int
}

func pairTables(source, target *table, names nameMap) (*tablePair, error) {
	var problems []error
	var sourceList, targetList, key, siblings []string
	for _, c := range source.columns {
		siblings = append(siblings, c.name)
	}
	var targetKey []string
	if len(target.keys) > 0 {
		targetKey = target.keys[0]
	}
	pair := &tablePair{}
	rest := slices.Clone(target.columns)
	for _, c := range source.columns {
		name := names.of(source.name, c.name)
		at := slices.IndexFunc(rest, func(c column) bool { return c.name == name })
		if at < 0 {
			problems = append(problems, fmt.Errorf("column %s is missing on the target", c.name))
			continue
		}
		actual, inKey := rest[at].declared, slices.Contains(targetKey, name)
		rest = slices.Delete(rest, at, at+1)
		f, err := formOf(c, inKey, actual)
		if err == nil && f.targetType != actual {
			err = fmt.Errorf("column %s is %s on the target, want %s for %s", c.name, actual, f.targetType, c.declared)
		}
		problems = append(problems, err, checkName(c.name, name, siblings, systemColumns...))
		if inKey {
			pair.key, key = append(pair.key, len(pair.forms)), append(key, c.name)
		}
		pair.names, pair.forms = append(pair.names, c.name), append(pair.forms, f)
		sourceList = append(sourceList, strings.ReplaceAll(f.source, "$", quoteMySQL(c.name)))
		targetList = append(targetList, strings.ReplaceAll(f.target, "$", quotePostgres(name)))
	}
	for _, c := range rest {
		problems = append(problems, fmt.Errorf("column %s is only on the target", c.name))
	}
	slices.Sort(key)
	if !slices.ContainsFunc(source.keys, func(k []string) bool { return slices.Equal(slices.Sorted(slices.Values(k)), key) }) {
		problems = append(problems, fmt.Errorf("the target's key is %q, want one of %q", key, source.keys))
	}
	pair.sourceQuery = "SELECT " + strings.Join(sourceList, ", ") + " FROM " + quoteMySQL(source.name)
	pair.targetQuery = "SELECT " + strings.Join(targetList, ", ") + " FROM " + quotePostgres(names.schema) + "." + quotePostgres(target.name)
	return pair, errors.Join(problems...)
}

var (
	systemColumns = []string{"tableoid", "xmin", "xmax", "cmin", "cmax", "ctid", "gp_segment_id"}
	suffixedName  = regexp.MustCompile(`(?s)^(.+)_[0-9a-f]{6}$`)
)

// checkName holds a target name to the rule: lower case, with a suffix only where that cannot work.
func checkName(source, target string, siblings []string, reserved ...string) error {
	folded := strings.ToLower(source)
	if target == folded {
		return nil
	}
	collides := slices.ContainsFunc(siblings, func(s string) bool { return s != source && strings.ToLower(s) == folded })
	m := suffixedName.FindStringSubmatch(target)
	if m != nil && strings.HasPrefix(folded, m[1]) && (collides || len(folded) > 63 || slices.Contains(reserved, folded)) {
		return nil
	}
	return fmt.Errorf("%s is named %s on the target", source, target)
}

func quoteMySQL(name string) string    { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
func quotePostgres(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
