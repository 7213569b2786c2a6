package job

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	builtIn  = regexp.MustCompile(`#\{([^{}]*)\}`)
	relative = regexp.MustCompile(`^NOW(?:\s*([+-])\s*(\d{1,9})\s*([yMdHhms]))?$`)
	// A Java date pattern has runs of one letter, and text in quotes.
	patternPart = regexp.MustCompile(`'[^']*'|y+|M+|d+|H+|m+|s+|S+|[A-Za-z]`)
	layouts     = map[string]string{"yyyy": "2006", "yy": "06", "MM": "01", "M": "1", "dd": "02", "d": "2", "HH": "15", "mm": "04", "ss": "05"}
)

// timed returns SQL in which DataY's #{NOW - 1d, yyyy-MM-dd} and the like are filled in.
func (n node) timed(now time.Time) string {
	return builtIn.ReplaceAllStringFunc(n.sql(), func(found string) string {
		expression, pattern, given := strings.Cut(found[2:len(found)-1], ",")
		t, usual, ok := moment(strings.TrimSpace(expression), now)
		if !ok {
			n.refuse("holds #{%s}, which is not supported; use a time such as #{NOW - 1d, yyyy-MM-dd}, or a variable with -p", shown(expression))
			return found
		}
		if !given {
			pattern = usual
		}
		n.doc.note("%s is filled in with the time of this run", found)
		return n.formatted(t, strings.TrimSpace(pattern))
	})
}

// moment returns the time that an expression stands for, and its usual pattern.
func moment(expression string, now time.Time) (t time.Time, pattern string, ok bool) {
	const day, second = "yyyy-MM-dd", "yyyy-MM-dd HH:mm:ss"
	if m := relative.FindStringSubmatch(expression); m != nil {
		count, _ := strconv.Atoi(m[1] + m[2])
		switch m[3] {
		case "y":
			return addMonths(now, 12*count), second, true
		case "M":
			return addMonths(now, count), second, true
		case "d":
			return now.AddDate(0, 0, count), second, true
		}
		unit := map[string]time.Duration{"H": time.Hour, "h": time.Hour, "m": time.Minute, "s": time.Second}[m[3]]
		return now.Add(time.Duration(count) * unit), second, true
	}
	first := now.AddDate(0, 0, 1-now.Day())
	named, ok := map[string]struct {
		time.Time
		pattern string
	}{
		"TIMESTAMP": {now, "timestamp"},
		"YESTERDAY": {now.AddDate(0, 0, -1), day}, "TOMORROW": {now.AddDate(0, 0, 1), day},
		"WEEK_AGO": {now.AddDate(0, 0, -7), day}, "NEXT_WEEK": {now.AddDate(0, 0, 7), day},
		"THIS_MONTH_FIRST_DAY": {first, day}, "THIS_MONTH_LAST_DAY": {first.AddDate(0, 1, -1), day},
		"LAST_MONTH": {addMonths(now, -1), "yyyy-MM"}, "NEXT_MONTH": {addMonths(now, 1), "yyyy-MM"},
		"LAST_YEAR": {addMonths(now, -12), "yyyy"}, "NEXT_YEAR": {addMonths(now, 12), "yyyy"},
	}[expression]
	return named.Time, named.pattern, ok
}

// addMonths stops at the end of a shorter month, as Java does. Go would run on into the next.
func addMonths(t time.Time, months int) time.Time {
	moved := t.AddDate(0, months, 0)
	if moved.Day() != t.Day() {
		return moved.AddDate(0, 0, -moved.Day())
	}
	return moved
}

func (n node) formatted(t time.Time, pattern string) string {
	if pattern == "timestamp" {
		return strconv.FormatInt(t.UnixMilli(), 10)
	}
	return patternPart.ReplaceAllStringFunc(pattern, func(part string) string {
		switch {
		case part[0] == '\'':
			return part[1 : len(part)-1]
		case part == "SSS":
			return t.Format(".000")[1:]
		case layouts[part] == "":
			n.refuse("has %s in a time pattern, which is not supported; use yyyy, MM, dd, HH, mm, ss and SSS", part)
		}
		return t.Format(layouts[part])
	})
}
