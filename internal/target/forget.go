package target

import "context"

// Forget removes a pipeline's bookkeeping and work tables. The caller holds its lease.
func (c *Conn) Forget(ctx context.Context, pipeline, instance string) error {
	c.Begin()
	statements, err := c.Query(ctx, `SELECT 'DROP TABLE ' || oid::regclass FROM pg_class WHERE relkind = 'r' AND relname ~ `+Literal("^_plumline_"+instance+"_[0-9]+")+`
		UNION ALL SELECT 'DELETE FROM ' || c.oid::regclass || ' WHERE pipeline = ' || quote_literal(`+Literal(pipeline)+`::text)
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
		WHERE nspname = 'plumline' AND relkind = 'r' AND relname !~ '^_' AND attname = 'pipeline'`)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		c.Queue(statement[0])
	}
	c.Queue("DELETE FROM plumline.pipelines WHERE name = " + Literal(pipeline))
	return c.Commit(ctx)
}

// ForgetCopy queues the removal of one copy's steps.
func (l *Ledger) ForgetCopy(c *Conn, number int64) {
	c.Queuef("DELETE FROM plumline.copy_steps WHERE pipeline = %s AND copy = %d", l.name, number)
}
