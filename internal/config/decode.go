package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// fileSuffix turns a secret's key into that of the file which holds the secret.
const fileSuffix = "_file"

// A field is where one key's value goes.
type field struct {
	reflect.Value
	secret bool
	// inFile says that the key's value is not the secret but the name of its file.
	inFile bool
	// whole says that a lone text is one item of a list, whatever commas it has.
	whole bool
}

// fields returns a struct's fields by key.
func fields(v reflect.Value) map[string]field {
	all := map[string]field{}
	for _, f := range reflect.VisibleFields(v.Type()) {
		key, option, _ := strings.Cut(f.Tag.Get("key"), ",")
		if key == "" {
			continue
		}
		value := v.FieldByIndex(f.Index)
		all[key] = field{Value: value, secret: option == "secret", whole: option == "whole"}
		if all[key].secret {
			all[key+fileSuffix] = field{Value: value, inFile: true}
		}
	}
	return all
}

// A decoder lays the settings of one origin over a Config. Unlike viper's own, it reports all
// mistakes by key, suggests names, quotes no value, and guesses no type.
type decoder struct {
	problems
	// given lists the keys that were set.
	given []string
}

func (d *decoder) section(prefix string, settings map[string]any, to reflect.Value) {
	known := fields(to)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		f, ok := known[name]
		switch {
		case !ok:
			d.unknown(prefix, name, slices.Sorted(maps.Keys(known)))
		case f.secret && settings[name+fileSuffix] != nil:
			d.add(prefix+name, "and "+name+fileSuffix+" are both set; keep one")
		default:
			d.value(prefix+name, settings[name], f)
		}
	}
}

var plainKey = regexp.MustCompile(`^[\w -]{1,40}$`)

func (d *decoder) unknown(prefix, name string, known []string) {
	if !plainKey.MatchString(name) {
		d.add("", "a key is malformed; write each setting as `key: value`, with a space after the colon")
		return
	}
	hint := "; the keys here are " + strings.Join(known, ", ")
	if near := Nearest(name, known); near != "" {
		hint = "; did you mean " + prefix + near + "?"
	} else if near := Nearest(name, Keys()); near != "" {
		hint = "; did you mean " + near + "?"
	}
	d.add(prefix+name, "is not a setting"+hint)
}

func (d *decoder) value(key string, from any, to field) {
	if from == nil {
		return
	}
	d.given = append(d.given, strings.TrimSuffix(key, fileSuffix), key)
	switch to.Kind() {
	case reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		d.value(key, from, field{Value: to.Elem()})
	case reflect.Struct:
		if settings, ok := from.(map[string]any); ok {
			d.section(key+".", settings, to.Value)
		} else {
			d.add(key, "must be a section with keys among "+strings.Join(slices.Sorted(maps.Keys(fields(to.Value))), ", "))
		}
	case reflect.Slice:
		if text, isText := from.(string); isText && to.whole {
			from = []any{text}
		}
		d.list(key, from, to.Value)
	default:
		if err := scalar(from, to); err != nil {
			d.add(key, err.Error())
		}
	}
}

func (d *decoder) list(key string, from any, to reflect.Value) {
	items, ok := from.([]any)
	if text, isText := from.(string); isText && to.Type().Elem().Kind() == reflect.String {
		for item := range strings.SplitSeq(text, ",") {
			items = append(items, item)
		}
	} else if !ok {
		d.add(key, "must be a list; in YAML, start each item with a dash")
		return
	}
	to.Set(reflect.MakeSlice(to.Type(), len(items), len(items)))
	for i, item := range items {
		d.value(fmt.Sprintf("%s[%d]", key, i), item, field{Value: to.Index(i)})
	}
}

func scalar(from any, to field) error {
	text, isText := from.(string)
	switch from := from.(type) {
	case string:
	case float64: // any number in JSON
		text = strconv.FormatFloat(from, 'f', -1, 64)
	case bool, int, int64, uint64:
		text = fmt.Sprint(from)
	default:
		return errors.New("must be a single value; put it in quotes")
	}
	if to.secret {
		if !isText { // YAML has read 007 as 7 by now
			return errors.New("must be in quotes")
		}
		to.SetString(text)
		return nil
	}
	text = strings.TrimSpace(text)
	var value any
	var err error
	switch to.Interface().(type) {
	case string:
		if value = text; to.inFile {
			value, err = readSecret(text)
		}
	case bool:
		value, err = parseBool(text)
	case time.Duration:
		value, err = parseDuration(text)
	case Bytes:
		value, err = parseBytes(text)
	case int:
		if value, err = strconv.Atoi(text); err != nil {
			err = errors.New("must be a whole number")
		}
	case float64:
		if value, err = strconv.ParseFloat(text, 64); err != nil {
			err = errors.New("must be a number")
		}
	case uint32:
		if value, err = strconv.ParseUint(text, 10, 32); err != nil {
			err = errors.New("must be a whole number from 0 to 4294967295")
		}
	}
	if err == nil {
		to.Set(reflect.ValueOf(value).Convert(to.Type()))
	}
	return err
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

// readSecret expands variables in the name, so that a config can use systemd's $CREDENTIALS_DIRECTORY.
func readSecret(name string) (string, error) {
	text, err := ReadText(os.ExpandEnv(name))
	if err != nil {
		return "", fmt.Errorf("names a file that cannot be read: %w", err)
	}
	secret := strings.TrimRight(string(text), "\r\n")
	if secret == "" {
		return "", errors.New("names an empty file")
	}
	return secret, nil
}
