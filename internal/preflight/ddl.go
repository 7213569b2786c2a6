package preflight

import (
	"fmt"
	"strings"

	"github.com/plumline/plumline/internal/target"
)

// ddl writes a table's shape for people to read. Its partitions depend on its rows, and are left out.
func ddl(s *target.Server, t target.Table) string {
	names, types := t.Names(), t.Types()
	lines := make([]string, len(names))
	for i := range names {
		lines[i] = names[i] + " " + types[i]
	}
	for _, place := range t.Key {
		lines[place] += " NOT NULL"
	}
	if t.Unique() {
		lines = append(lines, "PRIMARY KEY ("+target.List(target.Pick(names, t.Key))+")")
	}
	text := "CREATE TABLE " + t.Quoted() + " (\n  " + strings.Join(lines, ",\n  ") + "\n)"

	layout := t.Layout
	if layout.Storage != "" {
		text += " WITH (appendonly = true, orientation = " + layout.Storage
		if layout.Compression != "" {
			text += ", compresstype = " + layout.Compression
		}
		if layout.CompressionLevel != 0 {
			text += fmt.Sprint(", compresslevel = ", layout.CompressionLevel)
		}
		text += ")"
	}
	if layout.Distribution == "replicated" {
		text += " DISTRIBUTED REPLICATED;"
	} else {
		text += s.Distributed(target.Pick(names, t.Spread())...) + ";"
	}
	if layout.PartitionBy != "" {
		text += fmt.Sprintf(" -- and partitioned by %q, every %s", layout.PartitionBy, layout.PartitionEvery)
	}
	return text
}
