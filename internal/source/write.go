package source

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// An Outcome is what the server says of a statement that gives no rows.
type Outcome struct {
	Rows     int64
	Warnings int
	// Info is a line such as "Rows matched: 1  Changed: 0  Warnings: 0".
	Info string
}

// outcomeOf reads an OK packet: affected rows, last insert ID, status, warnings and info.
func outcomeOf(packet []byte) Outcome {
	rows, rest := cutNumber(packet[1:])
	if _, rest = cutNumber(rest); len(rest) < 4 {
		return Outcome{Rows: int64(rows)}
	}
	return Outcome{Rows: int64(rows), Warnings: int(binary.LittleEndian.Uint16(rest[2:])), Info: string(rest[4:])}
}

func cutNumber(b []byte) (n uint64, rest []byte) {
	if len(b) == 0 {
		return 0, nil
	}
	width := map[byte]int{0xfc: 2, 0xfd: 3, 0xfe: 8}[b[0]]
	if width == 0 || len(b) <= width {
		return uint64(b[0]), b[1:]
	}
	return littleEndian(b[1 : 1+width]), b[1+width:]
}

// Write runs a statement that changes rows.
func (c *Conn) Write(ctx context.Context, sql string) (Outcome, error) {
	c.outcome = Outcome{}
	err := c.Exec(ctx, sql)
	return c.outcome, err
}

// LoadData runs a LOAD DATA LOCAL statement on a target. What file passes to write is the file. If
// file fails, the server has taken it to end there, and the caller must roll back.
func (c *Conn) LoadData(ctx context.Context, sql string, file func(write func([]byte) error) error) (Outcome, error) {
	err := c.converse(ctx, func() error {
		if err := c.send(append([]byte{mysql.COM_QUERY}, sql...)); err != nil {
			return err
		}
		if request, err := c.ReadPacket(c.server.Patience); err != nil {
			return err
		} else if request[0] != mysql.LocalInFile_HEADER {
			return c.lost(errMalformed)
		}
		produced := file(func(data []byte) error {
			for part := range slices.Chunk(data, bufferSize) {
				if err := c.sendMore(part); err != nil {
					return err
				}
			}
			return nil
		})
		if err := c.sendMore(nil); err != nil {
			return cmp.Or(produced, err)
		}
		return cmp.Or(c.readResults(discard), produced)
	})
	return c.outcome, err
}

// Collations returns the names of the server's collations.
func (c *Conn) Collations(ctx context.Context) (names []string, err error) {
	err = c.scan(ctx, c.server.dialect.collations, func(row []string) { names = append(names, SpellUTF8(row[2])) })
	return names, err
}
