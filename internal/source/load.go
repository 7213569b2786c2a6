package source

import "context"

// ThreadsRunning returns how many statements the server is working on.
func (c *Conn) ThreadsRunning(ctx context.Context) (int64, error) {
	rows, err := c.Query(ctx, "SHOW GLOBAL STATUS LIKE 'Threads_running'")
	if len(rows) == 0 {
		return 0, err
	}
	return number(rows[0][1]), nil
}

// HasApplied reports whether a replica shows all transactions of a GTID set, or comes to within a second.
func (c *Conn) HasApplied(ctx context.Context, gtids string) (bool, error) {
	wait := "WAIT_FOR_EXECUTED_GTID_SET"
	if c.server.MariaDB {
		wait = "MASTER_GTID_WAIT"
	}
	rows, err := c.Query(ctx, "SELECT "+wait+"("+QuoteString(gtids)+", 1)")
	return len(rows) == 1 && rows[0][0] == "0", err
}
