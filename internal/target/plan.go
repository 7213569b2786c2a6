package target

// Plan is a way to join staged rows with a table. Staged rows have no statistics and a table's may
// be far off, so a merge does not leave the choice to the planner.
type Plan uint8

const (
	// Freely leaves the choice to the planner.
	Freely Plan = iota
	// ByIndex costs in proportion to the staged rows.
	ByIndex
	// ByScan reads the table once.
	ByScan
	unknownPlan
)

var planSettings = [...]string{
	Freely:  "SET enable_nestloop = on; SET enable_hashjoin = on; SET enable_mergejoin = on; SET enable_seqscan = on",
	ByIndex: "SET enable_nestloop = on; SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_seqscan = off",
	ByScan:  "SET enable_nestloop = off; SET enable_hashjoin = on; SET enable_mergejoin = on; SET enable_seqscan = on",
}

// Use makes the planner join by plan from now on.
func (c *Conn) Use(plan Plan) {
	if c.plan != plan {
		c.plan = plan
		c.Queue(planSettings[plan])
	}
}
