package config

import (
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML returns a file with the settings that differ from the defaults. In place of each secret it has
// a comment; a password inside a URL is the caller's to remove.
func (c *Config) YAML() (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(encodeSection(reflect.ValueOf(*c), reflect.ValueOf(Default())))
	return text.String(), err
}

func encodeSection(v, usual reflect.Value) *yaml.Node {
	section := &yaml.Node{Kind: yaml.MappingNode}
	for _, f := range reflect.VisibleFields(v.Type()) {
		key, option, _ := strings.Cut(f.Tag.Get("key"), ",")
		value, base := v.FieldByIndex(f.Index), usual.FieldByIndex(f.Index)
		switch {
		case key == "" || reflect.DeepEqual(value.Interface(), base.Interface()) || value.Kind() == reflect.Slice && value.Len() == 0:
		case option == "secret":
			section.Content[len(section.Content)-2].FootComment += "# " + key + fileSuffix + ": FILE\n"
		default:
			section.Content = append(section.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, encodeValue(value, base))
		}
	}
	return section
}

func encodeValue(v, usual reflect.Value) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch v.Kind() {
	case reflect.Pointer:
		return encodeValue(v.Elem(), reflect.Zero(v.Type().Elem()))
	case reflect.Struct:
		return encodeSection(v, usual)
	case reflect.Slice:
		node.Kind = yaml.SequenceNode
		for i := range v.Len() {
			node.Content = append(node.Content, encodeValue(v.Index(i), reflect.Zero(v.Type().Elem())))
		}
	case reflect.String:
		node.SetString(v.String())
	default:
		node.Value = fmt.Sprint(v.Interface())
		if size, ok := v.Interface().(Bytes); ok {
			node.Value = size.exactly()
		}
	}
	return node
}

// exactly is String without rounding.
func (b Bytes) exactly() string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for b != 0 && b%1024 == 0 && len(units) > 1 {
		b, units = b/1024, units[1:]
	}
	return fmt.Sprint(int64(b), units[0])
}
