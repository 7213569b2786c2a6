package job

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/plumline/plumline/internal/config"
)

// A document is a job file that is being read. It collects what is wrong, so that all is told at once.
type document struct {
	refusal Refusal
	notes   []string
	// objects remember which of their options were read. The others are refused in the end.
	objects []*object
}

// A node is a value in the file, or the place of one that is absent.
type node struct {
	doc   *document
	path  string
	value hujson.ValueTrimmed
}

// An object is a node with options.
type object struct {
	node
	options map[string]hujson.ValueTrimmed
	asked   []string
}

var syntaxError = regexp.MustCompile(`line \d+, column \d+: (parsing \w+|invalid literal|invalid character|invalid UTF-8)?`)

func (d *document) parse(text []byte) (node, error) {
	// The parser wants a line break after a last comment.
	tree, err := hujson.Parse(append(text, '\n'))
	if err != nil {
		// The rest of the parser's message quotes the file, perhaps a password.
		return node{}, fmt.Errorf("is not valid JSON at %s; look there for a missing or full-width comma, bracket or quote",
			strings.TrimSuffix(syntaxError.FindString(err.Error()), ": "))
	}
	return node{doc: d, value: tree.Value}, nil
}

func (d *document) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(d.notes, note) {
		d.notes = append(d.notes, note)
	}
}

// refuse records a problem. A value that still lacks a variable cannot be judged.
func (n node) refuse(format string, args ...any) {
	if literal, ok := n.value.(hujson.Literal); ok && slices.ContainsFunc(n.doc.refusal.Variables, func(name string) bool {
		return strings.Contains(literal.String(), "${"+name+"}")
	}) {
		return
	}
	problem := strings.TrimSpace(n.path + " " + fmt.Sprintf(format, args...))
	if !slices.Contains(n.doc.refusal.Problems, problem) {
		n.doc.refusal.Problems = append(n.doc.refusal.Problems, problem)
	}
}

// empty is true of what the tools' templates leave for the user to fill in.
func (n node) empty() bool {
	switch v := n.value.(type) {
	case hujson.Literal:
		return v.Kind() == 'n' || strings.TrimSpace(v.String()) == ""
	case *hujson.Array:
		return len(n.list()) == 0
	case *hujson.Object:
		return len(v.Members) == 0
	}
	return true
}

func (n node) required() node {
	if n.empty() {
		n.refuse("is missing")
	}
	return n
}

// verbatim returns a string as it is, and a number as it was written.
func (n node) verbatim() string {
	literal, ok := n.value.(hujson.Literal)
	if !ok && !n.empty() {
		n.refuse("must be a single value")
	}
	if !ok || literal.Kind() == 'n' {
		return ""
	}
	return literal.String()
}

func (n node) text() string { return strings.TrimSpace(n.verbatim()) }

// list takes a single value for a list of one, and leaves out empty items.
func (n node) list() []node {
	array, ok := n.value.(*hujson.Array)
	if !ok {
		if n.empty() {
			return nil
		}
		return []node{n}
	}
	var items []node
	for i, element := range array.Elements {
		if item := (node{n.doc, fmt.Sprintf("%s[%d]", n.path, i), element.Value}); !item.empty() {
			items = append(items, item)
		}
	}
	return items
}

// number is 0 for an empty node.
func (n node) number() float64 {
	text := n.text()
	if text == "" {
		return 0
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || math.Abs(number) > 1<<63 {
		n.refuse("must be a number, with no unit or separator")
		return 0
	}
	return number
}

func (n node) integer() int {
	number := n.number()
	if number != math.Trunc(number) {
		n.refuse("must be a whole number")
	}
	return int(max(min(number, 1<<53), -1<<53))
}

func (n node) boolean() bool {
	text := strings.ToLower(n.text())
	if text != "" && text != "true" && text != "false" {
		n.refuse("must be true or false")
	}
	return text == "true"
}

func (n node) object() *object {
	o := &object{node: n, options: map[string]hujson.ValueTrimmed{}}
	if v, ok := n.value.(*hujson.Object); ok {
		for _, member := range v.Members {
			name := member.Name.Value.(hujson.Literal).String()
			if o.options[name] != nil {
				n.doc.note("%s is given twice, and the last one counts", o.child(name).path)
			}
			o.options[name] = member.Value.Value
		}
	} else if !n.empty() {
		n.refuse("must be an object, in { and }")
	}
	n.doc.objects = append(n.doc.objects, o)
	return o
}

func (o *object) child(name string) node {
	path := o.path
	if path != "" && !strings.HasPrefix(name, ".") {
		path += "."
	}
	return node{o.doc, path + shown(name), o.options[name]}
}

func (o *object) get(name string) node {
	o.accept(name)
	return o.child(name)
}

// accept admits options that change nothing about which rows arrive where.
func (o *object) accept(names ...string) { o.asked = append(o.asked, names...) }

// names lists and accepts all options.
func (o *object) names() []string {
	names := slices.Sorted(maps.Keys(o.options))
	o.accept(names...)
	return names
}

// unsupported refuses an option that asks for something, and says what to use instead.
func (o *object) unsupported(name, instead string) {
	if n := o.get(name); !n.empty() {
		n.refuse("is not supported; %s", instead)
	}
}

// remark matches the keys under which people write comments in strict JSON.
var remark = regexp.MustCompile(`^(//|#|_*(comment|desc|description|remark|note)s?\d*$|\$schema$)`)

func (d *document) refuseUnread() {
	for _, o := range d.objects {
		for _, name := range slices.Sorted(maps.Keys(o.options)) {
			n := o.child(name)
			if slices.Contains(o.asked, name) || n.empty() || remark.MatchString(name) {
				continue
			}
			n.value = nil
			if near := config.Nearest(name, o.asked); near != "" {
				n.refuse("is not a supported option; did you mean %s?", near)
			} else {
				n.refuse("is not a supported option; remove it, or see docs/datax.md for what Plumline has instead")
			}
		}
	}
}

var plainWord = regexp.MustCompile(`^[\pL\pN_ .()$,-]{1,64}$`)

// shown returns a name from the file for a message, unless it looks like a misplaced URL or secret.
func shown(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "(an odd name)"
}
