package preflight

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/status"
)

// Print writes the report for people. The problems come last, where the eye lands.
func (r *Report) Print(w io.Writer, withDDL bool) {
	if r.Loads != nil {
		r.printLoads(w)
	} else {
		r.printEnds(w)
	}
	r.printRetyped(w)
	r.printPlan(w)
	var renamed, ruled []Finding
	for _, t := range r.Tables {
		if withDDL && t.DDL != "" {
			fmt.Fprintf(w, "\n%s\n", t.DDL)
		}
		if t.Rules != nil {
			ruled = append(ruled, Finding{Subject: t.Name, Message: strings.Join(t.Rules, "; ")})
		}
		for _, name := range t.Renamed {
			renamed = append(renamed, Finding{Subject: name.From, Message: "becomes " + name.To})
		}
	}
	printFindings(w, "Rules", ruled)
	printFindings(w, "Renamed", renamed)
	printFindings(w, "Warnings", r.Warnings)
	printFindings(w, "Problems", r.Problems)
	if len(r.Problems) == 0 {
		fmt.Fprintln(w, "\nNo problems found.")
	}
}

func (r *Report) printEnds(w io.Writer) {
	sources := r.Sources
	if sources == nil {
		sources = []NamedSource{{Server: r.Source, Resumes: r.Resumes}}
	}
	for _, s := range sources {
		fmt.Fprintf(w, "Source  %s  %s\n", strings.TrimPrefix(s.Name+"  "+s.Address, "  "), cmp.Or(s.Version, "(no connection)"))
	}
	fmt.Fprintf(w, "Target  %s  %s\n", r.Target.Address, cmp.Or(r.Target.Version, "(no connection)"))
	for _, s := range sources {
		if s.Resumes != "" {
			fmt.Fprintf(w, "An earlier run%s stands at %s, and will be continued.\n", strings.TrimSuffix(" of "+s.Name, " of "), s.Resumes)
		}
	}
}

func (r *Report) printRetyped(w io.Writer) {
	var found []Finding
	for _, t := range r.Tables {
		for _, d := range t.Retyped {
			effect := "every value fits"
			if d.MayReject {
				effect = "rows that do not fit will be rejected"
			}
			found = append(found, Finding{Subject: t.Target + "." + d.Column, Message: fmt.Sprintf("is %s, where %s has %s; %s", d.Existing, t.Name, d.Source, effect)})
		}
	}
	printFindings(w, "Differences of type in the tables to adopt", found)
}

func (r *Report) printPlan(w io.Writer) {
	if len(r.Tables) > 0 {
		var rows, bytes, needed int64
		grid := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(grid, "\nTABLE\tTARGET\tROWS\tSIZE\tKEY")
		for _, t := range r.Tables {
			fmt.Fprintf(grid, "%s\t%s\t%s\t%s\t%s\n", t.Name, t.Target, status.Count(t.Rows), config.Bytes(t.Bytes),
				cmp.Or(strings.Join(t.Key, ", "), "(none)"))
			rows, bytes, needed = rows+t.Rows, bytes+t.Bytes, needed+t.TargetBytes
		}
		_ = grid.Flush()
		fmt.Fprintf(w, "\n%s with about %s in %s. Allow about %s on the target, and room for its WAL.\n",
			status.Plural(len(r.Tables), "table"), status.Plural(rows, "row"), config.Bytes(bytes), config.Bytes(needed))
	}
	if len(r.Skipped) > 0 {
		fmt.Fprintf(w, "Skipped by the rules: %s\n", strings.Join(r.Skipped, ", "))
	}
}

func printFindings(w io.Writer, title string, findings []Finding) {
	if len(findings) > 0 {
		fmt.Fprintf(w, "\n%s\n", title)
	}
	for _, f := range findings {
		fmt.Fprintf(w, "  - %s\n", f)
	}
}
