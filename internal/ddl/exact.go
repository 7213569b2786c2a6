package ddl

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/format"

	"github.com/plumline/plumline/internal/schema"
)

var integerBytes = map[schema.Kind]int{schema.TinyInt: 1, schema.SmallInt: 2, schema.MediumInt: 3, schema.Int: 4, schema.BigInt: 8}

// inexact says why the rows of t cannot be derived from those of old, or returns "" if they can.
// strict says that the statement would have failed rather than change a value that did not fit.
func (r *run) inexact(old, t *schema.Table, from []int, strict bool) string {
	if t.Engine != old.Engine && (!slices.Contains(faithfulEngines, old.Engine) || !slices.Contains(faithfulEngines, t.Engine)) {
		return "its storage engine changed"
	}
	if !slices.Equal(old.Key(), sources(t.Key(), from)) {
		return "its key changed"
	}
	renamed := map[string]string{}
	for i, at := range from {
		if at >= 0 && old.Columns[at].Name != t.Columns[i].Name {
			renamed[strings.ToLower(old.Columns[at].Name)] = t.Columns[i].Name
		}
	}
	for i := range t.Columns {
		c := &t.Columns[i]
		var reason string
		switch {
		case from[i] < 0:
			reason = inexactAddition(c)
		case !r.sameExpression(withColumnsRenamed(old.Columns[from[i]].Generated, renamed), c.Generated):
			reason = "is generated in another way"
		case c.Generated != "" && (!sameType(&old.Columns[from[i]], c) || inputsChanged(old, t, from, c.Generated)):
			reason = "is generated anew"
		default:
			reason = r.inexactChange(&old.Columns[from[i]], c, strict)
		}
		if reason != "" {
			return "column " + c.Name + " " + reason
		}
	}
	return ""
}

func sources(places, from []int) []int {
	old := make([]int, len(places))
	for i, at := range places {
		old[i] = from[at]
	}
	return old
}

func inexactAddition(c *schema.Column) string {
	switch {
	case c.Generated != "":
		return "is new and generated"
	case c.AutoIncrement:
		return "is new and numbered by the source"
	case c.Default.Kind == schema.Unknown:
		return "is new, and its default is not a known constant"
	case !c.Nullable && c.Default.Kind == schema.Implicit && (c.Kind == schema.Geometry || c.Kind == schema.Vector):
		return "is new and NOT NULL, and its type has no empty value"
	}
	return ""
}

func (r *run) inexactChange(old, c *schema.Column, strict bool) string {
	switch {
	case c.AutoIncrement && !old.AutoIncrement:
		return "is now numbered by the source"
	case old.Nullable && !c.Nullable && (!strict || c.Kind == schema.Timestamp):
		return "became NOT NULL, which may replace its NULLs"
	case sameType(old, c):
		return ""
	case old.Charset != c.Charset && !convertsWhole(old.Charset, c.Charset, strict):
		return "has a new character set, which may change its values"
	case !r.widens(old, c, strict):
		return "has a new type, which may change its values"
	}
	return ""
}

func sameType(a, b *schema.Column) bool {
	return a.Kind == b.Kind && a.Unsigned == b.Unsigned && a.Length == b.Length && a.Scale == b.Scale &&
		a.Collation == b.Collation && slices.Equal(a.Labels, b.Labels)
}

func sameColumns(a, b *schema.Table) bool {
	return slices.EqualFunc(a.Columns, b.Columns, func(x, y schema.Column) bool {
		return x.Name == y.Name && x.Nullable == y.Nullable && sameType(&x, &y)
	})
}

// convertsWhole reports whether every value keeps its characters in another character set.
func convertsWhole(from, to string, strict bool) bool {
	if from == "" || from == "binary" {
		return false
	}
	// The other character sets have codes without a character, which only strict mode refuses.
	complete := strict || from == "latin1" || holdsBasicPlane(from) || holdsAllUnicode(from)
	return complete && (holdsAllUnicode(to) || holdsBasicPlane(to) && !holdsAllUnicode(from) && from != "gb18030")
}

func (r *run) widens(old, c *schema.Column, strict bool) bool {
	switch old.Kind {
	case schema.TinyInt, schema.SmallInt, schema.MediumInt, schema.Int, schema.BigInt:
		return integerBytes[c.Kind] > integerBytes[old.Kind] && (old.Unsigned || !c.Unsigned)
	case schema.Decimal:
		return c.Kind == old.Kind && (old.Unsigned || !c.Unsigned) &&
			c.Scale >= old.Scale && c.Length-int64(c.Scale) >= old.Length-int64(old.Scale)
	case schema.DateTime, schema.Timestamp, schema.Time:
		return c.Kind == old.Kind && c.Scale >= old.Scale
	case schema.Char:
		return c.Kind == old.Kind && c.Length >= old.Length
	case schema.VarChar:
		return c.Kind == old.Kind && c.Length >= old.Length || c.Kind == schema.Text && c.Length >= old.Length*r.charBytes(c.Charset)
	case schema.Text:
		sameBytes := old.Charset == c.Charset || old.Charset == "utf8mb3" && c.Charset == "utf8mb4"
		return c.Kind == old.Kind && c.Length >= old.Length &&
			(sameBytes || strict || c.Length == longSize && old.Length < longSize || c.Length >= old.Length*r.charBytes(c.Charset))
	case schema.VarBinary, schema.Blob:
		return (c.Kind == old.Kind || c.Kind == schema.Blob) && c.Length >= old.Length
	case schema.Enum, schema.Set:
		return c.Kind == old.Kind && keepsLabels(old, c, strict)
	default:
		return false
	}
}

// keepsLabels reports whether each value has the same text under the new labels. The server looks
// values up under the collation, so labels that may be equal to one another are a doubt, except in
// strict mode, which refuses them.
func keepsLabels(old, c *schema.Column, strict bool) bool {
	last := -1
	for _, label := range old.Labels {
		at := slices.Index(c.Labels, label)
		if at < 0 || c.Kind == schema.Set && at < last { // a set is printed in the order of its labels
			return false
		}
		last = at
	}
	if strict {
		return true
	}
	appended := len(c.Labels) >= len(old.Labels) && slices.Equal(old.Labels, c.Labels[:len(old.Labels)])
	seen := map[string]bool{}
	for _, label := range c.Labels {
		if seen[strings.ToLower(label)] || !isASCII(label) && (!appended || old.Collation != c.Collation) {
			return false
		}
		seen[strings.ToLower(label)] = true
	}
	return !old.LossyLabels
}

// inputsChanged reports whether a column that the expression uses may now give it another result.
func inputsChanged(old, t *schema.Table, from []int, expression string) bool {
	for i := range t.Columns {
		c := &t.Columns[i]
		if !mentions(expression, c.Name) {
			continue
		}
		if from[i] < 0 {
			return true
		}
		was := &old.Columns[from[i]]
		if was.Scale != c.Scale || was.Collation != c.Collation || was.Unsigned != c.Unsigned ||
			len(c.Labels) < len(was.Labels) || !slices.Equal(was.Labels, c.Labels[:len(was.Labels)]) {
			return true
		}
	}
	return false
}

// uniquesFollow reports whether rows that were unique under old are sure to be so under t.
func uniquesFollow(old, t *schema.Table, from []int) bool {
	for _, index := range t.Indexes {
		if !index.Unique {
			continue
		}
		var kept []int
		for _, at := range t.Places(index.Columns) {
			if from[at] >= 0 && old.Columns[from[at]].Collation == t.Columns[at].Collation {
				kept = append(kept, from[at])
			}
		}
		if !slices.ContainsFunc(old.Indexes, func(was schema.Index) bool {
			comparable := index.Name == was.Name || !index.Prefix && was.Expressions == 0
			return was.Unique && comparable && !slices.ContainsFunc(old.Places(was.Columns), func(at int) bool { return !slices.Contains(kept, at) })
		}) {
			return false
		}
	}
	return true
}

// sameExpression compares a statement's spelling of an expression with the server's.
func (r *run) sameExpression(a, b string) bool {
	if a == b || a == "" || b == "" {
		return a == b
	}
	plain := r.canonical(a)
	return plain != "" && plain == r.canonical(b)
}

func (r *run) canonical(expression string) string {
	node, err := r.parser.ParseOneStmt("SELECT "+expression, "", "")
	query, ok := node.(*ast.SelectStmt)
	if err != nil || !ok || len(query.Fields.Fields) != 1 || query.Fields.Fields[0].Expr == nil {
		return ""
	}
	bare, _ := query.Fields.Fields[0].Expr.Accept(parenthesisRemover{})
	var b strings.Builder
	const flags = format.RestoreStringSingleQuotes | format.RestoreStringEscapeBackslash | format.RestoreKeyWordLowercase |
		format.RestoreNameLowercase | format.RestoreNameBackQuotes | format.RestoreStringWithoutCharset |
		format.RestoreBracketAroundBinaryOperation | format.RestoreBracketAroundBetweenExpr
	if bare.Restore(format.NewRestoreCtx(flags, &b)) != nil {
		return ""
	}
	return b.String()
}

// A parenthesisRemover drops the parentheses that Restore puts back by itself or that mean nothing.
type parenthesisRemover struct{}

func (parenthesisRemover) Enter(n ast.Node) (ast.Node, bool) { return n, false }

func (parenthesisRemover) Leave(n ast.Node) (ast.Node, bool) {
	if p, ok := n.(*ast.ParenthesesExpr); ok {
		switch p.Expr.(type) {
		case *ast.BinaryOperationExpr, *ast.BetweenExpr, *ast.FuncCallExpr, *ast.ColumnNameExpr, *ast.CaseExpr, *ast.ParenthesesExpr:
			return p.Expr, true
		}
	}
	return n, true
}
