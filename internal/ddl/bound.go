package ddl

import (
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/value"
)

const (
	daySeconds = 24 * 60 * 60
	epochDays  = 719528 // TO_DAYS('1970-01-01')
	firstDay   = 366    // TO_DAYS('0001-01-01')
	lastDay    = 3652424
)

// bound spells a partition's bound as the constant that the server stores. One that cannot be
// worked out keeps its expression, and the ranges beside it cannot be deleted.
func (r *run) bound(c cursor) string {
	if c.at(maxValue) {
		return maxValue
	}
	rest := c
	if n := r.sum(&rest); n != nil && rest.done() {
		return n.String()
	}
	return r.expression(c)
}

// sum works out an integer expression of + - * and the date functions, or returns nil.
func (r *run) sum(c *cursor) *big.Int {
	total := r.product(c)
	for total != nil && c.peek(0).is("+", "-") {
		term := r.product(c) // takes the sign as its own
		if term == nil {
			return nil
		}
		total.Add(total, term)
	}
	return total
}

func (r *run) product(c *cursor) *big.Int {
	total := r.factor(c)
	for total != nil && c.take("*") {
		factor := r.factor(c)
		if factor == nil {
			return nil
		}
		total.Mul(total, factor)
	}
	return total
}

func (r *run) factor(c *cursor) *big.Int {
	if inside := c.group(); inside != nil {
		if n := r.sum(&inside); inside.done() {
			return n
		}
		return nil
	}
	switch t := c.next(); {
	case t.is("+"):
		return r.factor(c)
	case t.is("-"):
		if n := r.factor(c); n != nil {
			return n.Neg(n)
		}
	case t.kind == tokenNumber:
		n, _ := new(big.Int).SetString(t.text, 10)
		return n
	case t.is("YEAR", "TO_DAYS", "TO_SECONDS", "UNIX_TIMESTAMP"):
		return r.dateFunction(t, c.group())
	}
	return nil
}

func (r *run) dateFunction(function token, argument cursor) *big.Int {
	text, digits, ok := splitDateTime(r.literal(&argument).text)
	if ok && function.is("UNIX_TIMESTAMP") {
		text, ok = r.toUTC(text)
	}
	t, err := time.Parse(time.DateTime, text)
	if !ok || err != nil || digits != "" || !argument.done() || t.Year() == 0 {
		return nil
	}
	switch seconds := t.Unix() + epochDays*daySeconds; {
	case function.is("YEAR"):
		return big.NewInt(int64(t.Year()))
	case function.is("TO_DAYS"):
		return big.NewInt(seconds / daySeconds)
	case function.is("TO_SECONDS"):
		return big.NewInt(seconds)
	}
	return big.NewInt(t.Unix())
}

// deleteRanges returns the steps that remove the rows of the chosen partitions, which are in order.
func deleteRanges(t *schema.Table, chosen []int) partitionChange {
	var moved partitionChange
	partitions := t.Partitioning.Partitions
	column, function := partitionColumn(t)
	for i := 0; i < len(chosen); i++ {
		first := chosen[i]
		for i+1 < len(chosen) && chosen[i+1] == chosen[i]+1 {
			i++
		}
		rows, ok := change.Range{Column: column}, column >= 0
		if ok && first > 0 {
			rows.From, ok = boundField(&t.Columns[column], function, partitions[first-1].LessThan)
		}
		if end := partitions[chosen[i]].LessThan; ok && end != maxValue {
			rows.To, ok = boundField(&t.Columns[column], function, end)
		}
		switch {
		case len(chosen) == len(partitions):
			moved.steps = append(moved.steps, change.Schema{Op: change.Truncate, Name: t.Name})
		case ok:
			moved.steps = append(moved.steps, change.Schema{Op: change.DeleteRange, Name: t.Name, Range: &rows})
		default:
			return partitionChange{reason: "the rows of a removed partition are not a known range of one column"}
		}
	}
	return moved
}

// partitionColumn returns the one column by which t is partitioned, or -1, and the function on it.
func partitionColumn(t *schema.Table) (column int, function string) {
	c := cursor(lexStored(t.Partitioning.Expression))
	for !c.done() && (c.at("(") || c.peek(1).is("(")) {
		if !c.at("(") {
			function += strings.ToLower(c.next().text) + " "
		}
		inside := c.group()
		if !c.done() {
			return -1, ""
		}
		c = inside
	}
	if len(c) != 1 || !c[0].isName() {
		return -1, ""
	}
	return t.Column(c[0].text), strings.TrimSpace(function)
}

// boundField returns the least value of the column that is not below the bound.
func boundField(c *schema.Column, function, bound string) (change.Field, bool) {
	text, ok := boundText(c, function, bound)
	if !ok {
		return nil, false
	}
	field, err := value.AppendParsed(nil, c, []byte(text))
	return field, err == nil
}

func boundText(c *schema.Column, function, bound string) (string, bool) {
	dated := c.Kind == schema.Date || c.Kind == schema.DateTime
	n, err := strconv.ParseInt(bound, 10, 64)
	var seconds int64 // since 1970
	switch {
	case function == "" && (integerBytes[c.Kind] > 0 || c.Kind == schema.Year):
		return bound, plainInteger.MatchString(bound)
	case function == "" && dated:
		text, digits, ok := splitDateTime(strings.Trim(bound, "'"))
		t, err := time.Parse(time.DateTime, text)
		if !ok || err != nil || digits != "" || t.Year() == 0 || c.Kind == schema.Date && t.Unix()%daySeconds != 0 {
			return "", false
		}
		seconds = t.Unix()
	case err != nil:
		return "", false
	case function == "year" && dated && n >= 1 && n <= 9999:
		seconds = time.Date(int(n), time.January, 1, 0, 0, 0, 0, time.UTC).Unix()
	case function == "to_days" && dated && n <= lastDay:
		seconds = (max(n, firstDay) - epochDays) * daySeconds
	case function == "to_seconds" && dated && n <= lastDay*daySeconds:
		if c.Kind == schema.Date {
			n = (n + daySeconds - 1) / daySeconds * daySeconds
		}
		seconds = max(n, firstDay*daySeconds) - epochDays*daySeconds
	case (function == "unix_timestamp" || function == "floor unix_timestamp") && c.Kind == schema.Timestamp && n > 0 && n < 1<<33:
		seconds = n
	default:
		return "", false
	}
	if c.Kind == schema.Date {
		return time.Unix(seconds, 0).UTC().Format(time.DateOnly), true
	}
	return time.Unix(seconds, 0).UTC().Format(time.DateTime), true
}
