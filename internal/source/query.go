package source

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Query runs a statement and returns its rows as text. NULL is the empty string.
func (c *Conn) Query(ctx context.Context, sql string) ([][]string, error) {
	var rows [][]string
	err := c.scan(ctx, sql, func(row []string) { rows = append(rows, slices.Clone(row)) })
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// Exec runs a statement and drops any rows.
func (c *Conn) Exec(ctx context.Context, sql string) error {
	return c.converse(ctx, func() error { return c.run(sql, discard) })
}

func discard([]byte) error { return nil }

// queryRow runs a query that always has a row.
func (c *Conn) queryRow(ctx context.Context, sql string) ([]string, error) {
	rows, err := c.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("the source gave no row for %s", sql)
	}
	return rows[0], nil
}

// scan calls each for every row of a query. The slice is reused; its strings are not.
func (c *Conn) scan(ctx context.Context, sql string, each func(row []string)) error {
	return c.scanAs(ctx, false, sql, each)
}

func (c *Conn) scanAs(ctx context.Context, unconverted bool, sql string, each func(row []string)) error {
	return c.converse(ctx, func() error {
		if err := c.setUnconverted(unconverted); err != nil {
			return err
		}
		var row []string
		return c.run(sql, func(packet []byte) error {
			row = row[:0]
			for range c.columns {
				text, rest, ok := cutString(packet)
				if !ok {
					return errMalformed
				}
				row, packet = append(row, string(text)), rest
			}
			each(row)
			return nil
		})
	})
}

// Rows runs a query as a prepared statement and calls each with every row's packet, in the binary
// protocol and with text in its column's own character set. The packet is valid during the call.
// An error from each closes the connection, as that is the only way to stop the server.
func (c *Conn) Rows(ctx context.Context, sql string, each func(packet []byte) error) error {
	return c.converse(ctx, func() error {
		if err := c.setUnconverted(true); err != nil {
			return err
		}
		id, err := c.prepare(sql, discard)
		if err != nil {
			return err
		}
		const noCursor, iterations = 0, 1
		execute := binary.LittleEndian.AppendUint32([]byte{mysql.COM_STMT_EXECUTE}, id)
		if err := c.send(append(execute, noCursor, iterations, 0, 0, 0)); err != nil {
			return err
		}
		err = c.readResults(each)
		// A failure here closes the connection, and takes nothing from the rows that were read.
		_ = c.send(binary.LittleEndian.AppendUint32([]byte{mysql.COM_STMT_CLOSE}, id))
		return err
	})
}

// converse runs whole statements, after which the server waits for a command again.
func (c *Conn) converse(ctx context.Context, talk func() error) error {
	return c.guard(ctx, func() error {
		c.statement = ctx
		err := talk()
		c.statement = nil
		c.idle.Store(true)
		return err
	})
}

// setUnconverted switches character_set_results only when it must, to save round trips.
func (c *Conn) setUnconverted(on bool) error {
	if c.unconverted == on {
		return nil
	}
	charset := "utf8mb4"
	if on {
		charset = "NULL"
	}
	if err := c.run("SET character_set_results = "+charset, discard); err != nil {
		return err
	}
	c.unconverted = on
	return nil
}

func (c *Conn) run(sql string, each func(packet []byte) error) error {
	if err := c.send(append([]byte{mysql.COM_QUERY}, sql...)); err != nil {
		return err
	}
	return c.readResults(each)
}

// prepare passes the definition of each column of the result to column.
func (c *Conn) prepare(sql string, column func(packet []byte) error) (id uint32, err error) {
	if err := c.send(append([]byte{mysql.COM_STMT_PREPARE}, sql...)); err != nil {
		return 0, err
	}
	packet, err := c.ReadPacket(c.server.Patience)
	if err != nil {
		return 0, err
	}
	if len(packet) < 9 {
		return 0, c.lost(errMalformed)
	}
	id = binary.LittleEndian.Uint32(packet[1:])
	columns, parameters := binary.LittleEndian.Uint16(packet[5:]), binary.LittleEndian.Uint16(packet[7:])
	if parameters > 0 {
		if _, err := c.readList(discard); err != nil {
			return 0, err
		}
	}
	if columns > 0 {
		if _, err := c.readList(column); err != nil {
			return 0, err
		}
	}
	return id, nil
}

// readResults reads the whole answer to a statement.
func (c *Conn) readResults(each func(packet []byte) error) error {
	for more := true; more; {
		packet, err := c.ReadPacket(c.server.Patience)
		if err != nil {
			return err
		}
		if packet[0] == mysql.OK_HEADER {
			c.outcome = outcomeOf(packet)
			return nil
		}
		c.columns = c.columns[:0]
		if _, err := c.readList(c.addColumn); err != nil {
			return err
		}
		if more, err = c.readList(each); err != nil {
			return err
		}
	}
	return nil
}

// readList reads packets up to an EOF packet, and reports whether another result follows.
func (c *Conn) readList(each func(packet []byte) error) (more bool, err error) {
	for {
		packet, err := c.ReadPacket(c.server.Patience)
		if err != nil {
			return false, err
		}
		if packet[0] == mysql.EOF_HEADER && len(packet) == 5 {
			return binary.LittleEndian.Uint16(packet[3:])&mysql.SERVER_MORE_RESULTS_EXISTS != 0, nil
		}
		if err := each(packet); err != nil {
			c.Close()
			return false, err
		}
	}
}

// cutString splits off a string that follows its length. NULL is empty.
func cutString(b []byte) (text, rest []byte, ok bool) {
	if len(b) == 0 {
		return nil, nil, false
	}
	size, width := uint64(b[0]), 0
	switch b[0] {
	case 0xfb:
		size = 0
	case 0xfc:
		width = 2
	case 0xfd:
		width = 3
	case 0xfe:
		width = 8
	}
	if b = b[1:]; len(b) < width {
		return nil, nil, false
	}
	if width > 0 {
		size, b = littleEndian(b[:width]), b[width:]
	}
	if uint64(len(b)) < size {
		return nil, nil, false
	}
	return b[:size], b[size:], true
}

func littleEndian(b []byte) uint64 {
	var word [8]byte
	copy(word[:], b)
	return binary.LittleEndian.Uint64(word[:])
}
