package verify

import (
	"fmt"
	"io"
	"strings"

	"github.com/plumline/plumline/internal/status"
)

// Print writes the report for people: a line for each table, and one for each example.
func (r *Report) Print(w io.Writer) {
	for _, t := range r.Tables {
		fmt.Fprintf(w, "%s: %s\n", t.Qualified(), t.verdict())
		for _, d := range t.Examples {
			fmt.Fprintf(w, "  %s\n", d)
		}
		if more := t.Differences + t.Unconfirmed - int64(len(t.Examples)); more > 0 {
			fmt.Fprintf(w, "  and %d more\n", more)
		}
	}
}

func (t *TableReport) verdict() string {
	rows := status.Plural(int(t.Rows), "row")
	var parts []string
	switch {
	case t.Equal():
		parts = append(parts, "equal, "+rows)
	case t.Differences > 0:
		parts = append(parts, status.Plural(int(t.Differences), "difference")+" in "+rows)
	}
	if t.Unverified != "" {
		parts = append(parts, "not verified: "+t.Unverified)
	}
	if t.Partial {
		parts = append(parts, "the rest was not compared")
	}
	if t.Changing > 0 {
		parts = append(parts, status.Plural(int(t.Changing), "row")+" had a column that never held still")
	}
	return strings.Join(append(parts, t.Notes...), "; ")
}

func (d Difference) String() string {
	var key, columns []string
	for _, v := range d.Key {
		key = append(key, v.Column+"="+v.Value)
	}
	for _, c := range d.Columns {
		columns = append(columns, fmt.Sprintf("%s is %s on the source, %s on the target", c.Column, c.Source, c.Target))
	}
	what := strings.Join(columns, "; ")
	switch {
	case d.Marked:
		what = "marked as deleted on the target, although the source has it"
	case d.Filtered:
		what = "on the target, although it does not pass the filter"
	case d.SourceRows == 1 && d.TargetRows == 0:
		what = "missing on the target"
	case d.SourceRows == 0 && d.TargetRows == 1:
		what = "only on the target"
	case what == "":
		what = fmt.Sprintf("%s on the source, %d on the target", status.Plural(d.SourceRows, "row"), d.TargetRows)
	}
	return strings.Join(key, ", ") + ": " + what
}
