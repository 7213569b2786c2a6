package target

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/plumline/plumline/internal/gpfdist"
)

// Conn is a connection that sends statements without waiting for their answers, so that a whole
// batch costs one round trip. Errors surface at the next Sync. It serves one goroutine at a time.
type Conn struct {
	*Server
	pg *pgconn.PgConn

	out      []byte
	awaiting []answer
	blame    int64
	// unverified says that an answer must be looked at before the transaction may commit.
	unverified bool
	inTx       bool
	plan       Plan
	stages     map[string]*Stage
	stageUses  int64
	// externals holds the names of external tables by definition. All read the streams of token.
	externals map[string]string
	token     gpfdist.Token
}

// An answer says what to do with the results of one statement.
type answer struct {
	blame  int64
	row    func(values [][]byte) error
	data   func(chunk []byte) error
	fields func([]pgproto3.FieldDescription)
	count  func(rows int64) error
	// tag is the command tag to insist on. The COMMIT of a failed transaction answers ROLLBACK, not an error.
	tag string
}

// maxAwaiting keeps the unread answers far below what a socket buffers, so that the server never
// stops reading because nobody reads from it.
const maxAwaiting = 200

// Blame attributes errors of the statements queued from now on to a table's ID, or with 0 to none.
func (c *Conn) Blame(table int64) { c.blame = table }

func (c *Conn) queue(sql string, a answer) {
	c.out = append(c.out, 'Q')
	c.out = binary.BigEndian.AppendUint32(c.out, uint32(len(sql)+5))
	c.out = append(append(c.out, sql...), 0)
	a.blame = c.blame
	c.awaiting = append(c.awaiting, a)
}

// Queue adds a statement, or several joined by semicolons.
func (c *Conn) Queue(sql string) { c.queue(sql, answer{}) }

// Queuef is Queue with formatting.
func (c *Conn) Queuef(format string, args ...any) { c.Queue(fmt.Sprintf(format, args...)) }

// QueueCounted adds a statement whose row count must pass check for the transaction to commit.
func (c *Conn) QueueCounted(sql string, check func(rows int64) error) {
	c.queue(sql, answer{count: check})
	c.unverified = true
}

// QueueRefusal adds a query that must find no row for the transaction to commit.
func (c *Conn) QueueRefusal(sql string, refuse func(row []string) error) {
	c.queue(sql, answer{row: func(values [][]byte) error { return refuse(texts(values)) }})
	c.unverified = true
}

func texts(values [][]byte) []string {
	row := make([]string, len(values))
	for i, v := range values {
		row[i] = string(v)
	}
	return row
}

// watch breaks the connection if ctx ends before the returned function is called.
func (c *Conn) watch(ctx context.Context) (stop func() bool) {
	socket := c.pg.Conn()
	return context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Unix(1, 0)) })
}

func (c *Conn) write(ctx context.Context, b []byte) error {
	if _, err := c.pg.Conn().Write(b); err != nil {
		return c.lost(ctx, err)
	}
	return nil
}

func (c *Conn) lost(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("target %s: %w: %w", c.Address, errLost, err)
}

// Send passes on what is queued, so that the server works while the caller does. It waits for the
// answers only if many are outstanding.
func (c *Conn) Send(ctx context.Context) error {
	if len(c.awaiting) >= maxAwaiting {
		return c.Sync(ctx)
	}
	defer c.watch(ctx)()
	return c.flush(ctx)
}

func (c *Conn) flush(ctx context.Context) error {
	if len(c.out) == 0 {
		return nil
	}
	err := c.write(ctx, c.out)
	if c.out = c.out[:0]; cap(c.out) > 4*copyBuffer {
		c.out = nil
	}
	return err
}

// Sync sends what is queued, waits for all answers, and returns the first error among them.
func (c *Conn) Sync(ctx context.Context) error {
	defer c.watch(ctx)()
	if len(c.awaiting) <= maxAwaiting {
		if err := c.flush(ctx); err != nil {
			return err
		}
		return c.receive(ctx)
	}
	// So many answers could fill the socket before all statements are written.
	written := make(chan error, 1)
	go func() { written <- c.flush(ctx) }()
	err := c.receive(ctx)
	return cmp.Or(<-written, err)
}

func (c *Conn) receive(ctx context.Context) error {
	var first error
	for _, a := range c.awaiting {
		for done := false; !done; {
			message, err := c.pg.ReceiveMessage(context.Background())
			if err != nil {
				return c.lost(ctx, err)
			}
			if _, done = message.(*pgproto3.ReadyForQuery); first != nil {
				continue
			}
			if err := a.take(message); err != nil {
				first = &StatementError{Table: a.blame, Err: err}
			}
		}
	}
	clear(c.awaiting)
	c.awaiting, c.unverified = c.awaiting[:0], false
	return first
}

func (a *answer) take(message pgproto3.BackendMessage) error {
	switch m := message.(type) {
	case *pgproto3.ErrorResponse:
		return pgconn.ErrorResponseToPgError(m)
	case *pgproto3.RowDescription:
		if a.fields != nil {
			a.fields(m.Fields)
		}
	case *pgproto3.DataRow:
		if a.row != nil {
			return a.row(m.Values)
		}
	case *pgproto3.CopyData:
		if a.data != nil {
			return a.data(m.Data)
		}
	case *pgproto3.CommandComplete:
		if a.tag != "" && a.tag != string(m.CommandTag) {
			return errors.New("the transaction was rolled back after an earlier error")
		}
		if a.count != nil {
			return a.count(pgconn.NewCommandTag(string(m.CommandTag)).RowsAffected())
		}
	}
	return nil
}

// Exec runs a statement now, after those that are queued.
func (c *Conn) Exec(ctx context.Context, sql string) error {
	c.Queue(sql)
	return c.Sync(ctx)
}

// Count runs a statement now and returns the number of rows that it affected.
func (c *Conn) Count(ctx context.Context, sql string) (rows int64, err error) {
	c.QueueCounted(sql, func(n int64) error { rows = n; return nil })
	err = c.Sync(ctx)
	return rows, err
}

// Each runs a query now and passes on each row as text. The values are valid during the call only.
func (c *Conn) Each(ctx context.Context, sql string, row func(values [][]byte) error) error {
	c.queue(sql, answer{row: row})
	return c.Sync(ctx)
}

// Query runs a query now, planned freely, and returns its rows as text, with "" for NULL.
func (c *Conn) Query(ctx context.Context, sql string) (rows [][]string, err error) {
	c.Use(Freely)
	err = c.Each(ctx, sql, func(values [][]byte) error {
		rows = append(rows, texts(values))
		return nil
	})
	return rows, err
}

// Row is Query for a query that has exactly one row.
func (c *Conn) Row(ctx context.Context, sql string) ([]string, error) {
	rows, err := c.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 {
		return nil, fmt.Errorf("target %s: a query for one row gave %d", c.Address, len(rows))
	}
	return rows[0], nil
}

// Begin opens a transaction unless one is open.
func (c *Conn) Begin() {
	if !c.inTx {
		c.inTx = true
		c.Queue("BEGIN")
	}
}

// InTransaction reports whether Begin was called since the last Commit or Rollback.
func (c *Conn) InTransaction() bool { return c.inTx }

// Commit commits the open transaction. After an error the caller rolls back or closes.
func (c *Conn) Commit(ctx context.Context) error {
	if c.unverified {
		if err := c.Sync(ctx); err != nil {
			return err
		}
	}
	c.blame = 0
	c.queue("COMMIT", answer{tag: "COMMIT"})
	if err := c.Sync(ctx); err != nil {
		return err
	}
	c.inTx = false
	for _, stage := range c.stages {
		stage.rows = 0
	}
	return nil
}

// Rollback abandons the open transaction, whatever became of its statements.
func (c *Conn) Rollback(ctx context.Context) error {
	var failed *StatementError
	if err := c.Sync(ctx); err != nil && !errors.As(err, &failed) {
		return err
	}
	c.inTx, c.blame, c.plan = false, 0, unknownPlan
	clear(c.stages)
	clear(c.externals)
	c.Queue("ROLLBACK")
	return c.Exec(ctx, "DISCARD TEMP")
}

// Close ends the connection, and with it any statement that still runs.
func (c *Conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if len(c.awaiting) > 0 {
		_ = c.pg.CancelRequest(ctx)
		_ = c.pg.Conn().Close()
	}
	_ = c.pg.Close(ctx)
}

// Number is Row for a query whose answer is one integer.
func (c *Conn) Number(ctx context.Context, sql string) (int64, error) {
	row, err := c.Row(ctx, sql)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(row[0], 10, 64)
}
