package plumline_test

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/plumline/plumline"
)

// Another module cannot import an internal package, so it can name only the types that have an alias.
func TestEveryTypeInTheAPIHasAnAlias(t *testing.T) {
	source, err := os.ReadFile("api.go")
	if err != nil {
		t.Fatal(err)
	}
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		if seen[typ] {
			return
		}
		seen[typ] = true
		if strings.Contains(typ.PkgPath(), "/internal/") && typ != reflect.TypeFor[plumline.Config]() && typ != reflect.TypeFor[plumline.Status]() &&
			!regexp.MustCompile(`= `+regexp.QuoteMeta(typ.String())+`\n`).Match(source) {
			t.Errorf("api.go lacks an alias for %s", typ)
		}
		switch typ.Kind() {
		case reflect.Map:
			visit(typ.Key())
			fallthrough
		case reflect.Pointer, reflect.Slice:
			visit(typ.Elem())
		case reflect.Struct:
			for f := range typ.Fields() {
				if f.IsExported() {
					visit(f.Type)
				}
			}
		case reflect.Func:
			for in := range typ.Ins() {
				visit(in)
			}
			for out := range typ.Outs() {
				visit(out)
			}
		}
	}
	visit(reflect.TypeOf(plumline.New))
	for method := range reflect.TypeFor[*plumline.Pipeline]().Methods() {
		visit(method.Type)
	}
}
