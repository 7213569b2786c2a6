package shape

import (
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/config"
)

// Unused reports each shaping rule that matches none of the tables seen so far, or names a column
// that none of its tables has or had. A slip in such a rule would let through what it is to hide.
func (s *Shaper) Unused() (errs []error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.config.Tables {
		r := &s.config.Tables[i]
		if !r.Shapes() || !s.config.Concerns(r) {
			continue
		}
		matched := false
		var columns []string
		for n, m := range s.tables {
			if m.lineage.Columns != nil && (r.Matches(n) || slices.ContainsFunc(m.lineage.Names, r.Matches)) {
				matched, columns = true, append(columns, m.lineage.Gone...)
				for _, c := range m.lineage.Columns {
					columns = append(columns, c.Names...)
				}
			}
		}
		where, remedy := fmt.Sprintf("tables[%d] (match: %s)", i, r.Match), "correct it or remove it"
		if s.config.SourceName != "" {
			where, remedy = where+" on source "+s.config.SourceName, "correct it, or limit it to another source with `source`"
		}
		if !matched {
			errs = append(errs, fmt.Errorf("%s matches no table; %s", where, remedy))
		}
		for _, name := range r.Named() {
			if matched && !config.MatchesColumn(name, columns) {
				errs = append(errs, fmt.Errorf("%s names the column %s, which none of its tables has; %s", where, name, remedy))
			}
		}
	}
	return errs
}
