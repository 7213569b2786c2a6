package value

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/change"
)

// A patch is a sequence of steps, so two patches joined are a patch. A step is an operation byte
// and two fields: a MySQL path, and JSON text, which is empty for a removal.
const (
	opReplace = 0
	opInsert  = 1
	opRemove  = 2
	// opAsText is set in the operation if the column is stored as text, not jsonb.
	opAsText = 0x80
)

var (
	errPatch      = errors.New("the partial JSON update is not valid")
	errPatchFit   = errors.New("the partial JSON update names a place that the old value does not have")
	errPatchValue = errors.New("the value under a partial JSON update is not JSON")
)

// appendPatch writes the binlog's list of changes to a document.
func (c *column) appendPatch(dst, diffs []byte) ([]byte, error) {
	dst, start := openField(change.AppendMarker(dst, change.Patch))
	for len(diffs) > 0 {
		op := diffs[0]
		path, rest, ok := cutString(diffs[1:])
		var document []byte
		if ok && op != opRemove {
			document, rest, ok = cutString(rest)
		}
		if diffs = rest; !ok || op > opRemove {
			return dst, errPatch
		}
		// Keys in the path must be spelled as they are in the mended document.
		out, at := openField(append(dst, op|pick[byte](c.form == asText, opAsText, 0)))
		out, err := closeField(c.mendJSON(append(out, path...), at), at)
		if out, at = openField(out); err == nil && op != opRemove {
			out, err = c.appendDocument(out, document)
		}
		if err != nil {
			return dst, err
		}
		if dst, err = closeField(out, at); err != nil {
			return dst, err
		}
	}
	return closeField(dst, start)
}

// ApplyPatch appends the Field that results from applying all steps of patch to old, whose text
// may be spelled by the source or by the target. What no step touches keeps its spelling.
func ApplyPatch(dst []byte, old, patch change.Field) ([]byte, error) {
	if !patch.IsPatch() {
		return dst, errPatch
	}
	document := bytes.TrimPrefix(old.Value(), []byte{jsonbVersion})
	if old.IsPatch() || !json.Valid(document) {
		return dst, errPatchValue
	}
	isJSONB := len(document) < len(old.Value())
	document = bytes.TrimSpace(document)
	for steps := patch.Value(); len(steps) > 0; {
		op := steps[0]
		path, rest, ok := cutField(steps[1:])
		value, rest, valueOK := cutField(rest)
		steps, isJSONB, op = rest, op&opAsText == 0, op&^opAsText
		legs, pathOK := parsePath(string(path))
		if !ok || !valueOK || !pathOK || op > opRemove || op != opRemove && !json.Valid(value) {
			return dst, errPatch
		}
		if document, ok = edit(document, legs, op, bytes.TrimSpace(value)); !ok {
			return dst, errPatchFit
		}
	}
	out, start := openField(dst)
	if isJSONB {
		out = append(out, jsonbVersion)
	}
	out, err := closeField(append(out, document...), start)
	if err != nil {
		return dst, err
	}
	return out, nil
}

func cutField(b []byte) (value, rest []byte, ok bool) {
	if len(b) < 4 {
		return nil, nil, false
	}
	return cut(b[4:], uint64(be.Uint32(b)))
}

// A leg is one step of a path: an object's key, or a place in an array.
type leg struct {
	key            string
	index          int
	isKey, fromEnd bool
}

func parsePath(path string) (legs []leg, ok bool) {
	if path, ok = strings.CutPrefix(path, "$"); !ok {
		return nil, false
	}
	for path != "" && ok && len(legs) < maxJSONDepth {
		l := leg{isKey: path[0] == '.'}
		switch {
		case strings.HasPrefix(path, `."`):
			end := 1 + stringEnd([]byte(path[1:]))
			ok, path = json.Unmarshal([]byte(path[1:end]), &l.key) == nil, path[end:]
		case l.isKey:
			end := 1 + strings.IndexAny(path[1:]+".", ".[")
			l.key, path = path[1:end], path[end:]
		case path[0] == '[':
			var index string
			index, path, ok = strings.Cut(path[1:], "]")
			if index, l.fromEnd = strings.CutPrefix(index, "last"); l.fromEnd {
				index = cmp.Or(strings.TrimPrefix(index, "-"), "0")
			}
			n, err := strconv.ParseUint(index, 10, 32)
			l.index, ok = int(n), ok && err == nil
		default:
			ok = false
		}
		legs = append(legs, l)
	}
	return legs, ok && path == ""
}

// edit returns the valid JSON text document with one step applied.
func edit(document []byte, legs []leg, op byte, value []byte) ([]byte, bool) {
	if len(legs) == 0 {
		return value, op == opReplace
	}
	l, last := legs[0], len(legs) == 1
	if document[0] != pick[byte](l.isKey, '{', '[') {
		// To the source, anything but an array is its own first and last element.
		if l.isKey || l.index != 0 {
			return nil, false
		}
		return edit(document, legs[1:], op, value)
	}
	members := splitMembers(document)
	at, found := l.find(members)
	switch {
	case last && op == opInsert && (!found || !l.isKey):
		m := member{value: value}
		if l.isKey {
			m.quotedKey = appendQuoted(nil, []byte(l.key))
		}
		members = slices.Insert(members, at, m)
	case !found:
		return nil, false
	case last && op == opRemove:
		members = slices.Delete(members, at, at+1)
	case last:
		members[at].value = value
	default:
		if members[at].value, found = edit(members[at].value, legs[1:], op, value); !found {
			return nil, false
		}
	}
	out := append(make([]byte, 0, len(document)+len(value)), document[0])
	for i, m := range members {
		if i > 0 {
			out = append(out, ", "...)
		}
		if l.isKey {
			out = append(append(out, m.quotedKey...), ": "...)
		}
		out = append(out, m.value...)
	}
	return append(out, document[len(document)-1]), true
}

// A member is an element of an array, or a key and its value.
type member struct {
	quotedKey, value []byte
}

// find returns the place of the leg's member, or the place where it belongs.
func (l leg) find(members []member) (at int, found bool) {
	if !l.isKey {
		at = pick(l.fromEnd, len(members)-1-l.index, l.index)
		return min(max(at, 0), len(members)), at >= 0 && at < len(members)
	}
	for i, m := range members {
		key := string(m.quotedKey[1 : len(m.quotedKey)-1])
		if strings.Contains(key, `\`) {
			_ = json.Unmarshal(m.quotedKey, &key) // the document is valid
		}
		// Source and target both order keys by length first.
		switch order := cmp.Or(len(key)-len(l.key), strings.Compare(key, l.key)); {
		case order == 0:
			return i, true
		case order < 0:
			at = i + 1
		}
	}
	return at, false
}

// splitMembers takes a valid object or array apart.
func splitMembers(container []byte) (members []member) {
	var m member
	start, depth := 1, 0
	for i := 1; i < len(container); i++ {
		switch b := container[i]; {
		case b == '"':
			i += stringEnd(container[i:]) - 1
		case b == '{' || b == '[':
			depth++
		case depth > 0:
			depth -= pick(b == '}' || b == ']', 1, 0)
		case b == ':':
			m.quotedKey, start = bytes.TrimSpace(container[start:i]), i+1
		case b == ',' || i == len(container)-1:
			if m.value, start = bytes.TrimSpace(container[start:i]), i+1; len(m.value) > 0 {
				members = append(members, m)
			}
		}
	}
	return members
}

// stringEnd returns the length of the JSON string that starts text, or of text if it has no end.
func stringEnd(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}
