package target

import "fmt"

// Plan is a way to join staged rows with a table. Staged rows have no statistics and a table's may
// be far off, so a merge does not leave the choice to the planner.
type Plan uint8

const (
	// Freely leaves the choice to the planner.
	Freely Plan = iota
	// ByIndex costs in proportion to the staged rows, unless the table's statistics say that a single
	// lookup reads all of it. Greenplum does not scale them as a table grows, so there a table that
	// was analyzed with a few rows needs ANALYZE again soon.
	ByIndex
	// ByScan reads the table once.
	ByScan
	unknownPlan
)

// settings returns what makes the planner join by plan.
//
// ByIndex allows bitmap scans only. A planner that takes a table for nearly empty would otherwise
// walk its whole index and read the stage once for each row, whereas a bitmap scan needs a
// condition. Greenplum waives that when sequential scans are off, so there they are made dear instead.
func (s *Server) settings(plan Plan) string {
	free, pageCost := plan != ByIndex, "1"
	if !free && s.Greenplum {
		pageCost = "1e6"
	}
	return fmt.Sprintf("SET enable_nestloop = %t; SET enable_hashjoin = %t; SET enable_mergejoin = %[2]t; "+
		"SET enable_indexscan = %[2]t; SET enable_seqscan = %t; SET seq_page_cost = %s", plan != ByScan, free, free || s.Greenplum, pageCost)
}

// Use makes the planner join by plan from now on.
func (c *Conn) Use(plan Plan) {
	if c.plan != plan {
		c.plan = plan
		c.Queue(c.settings(plan))
	}
}
