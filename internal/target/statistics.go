package target

// Analyze queues gathering the statistics of a table that has just been filled, unless the server
// will see to that by itself. For a wide table it would take longer than the load.
func (c *Conn) Analyze(t Table) {
	if c.autovacuum && t.Layout.PartitionBy == "" {
		return
	}
	// The sample shrinks as the columns grow in number.
	const budget, least = 3000, 10
	c.Queuef("RESET default_statistics_target; SELECT set_config('default_statistics_target', "+
		"least(current_setting('default_statistics_target')::integer, %d)::text, true); ANALYZE %s", max(least, budget/max(1, len(t.Columns))), t.Quoted())
}
