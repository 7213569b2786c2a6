package source

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// resultColumn says how a result's column is sent in the binary protocol.
type resultColumn struct {
	kind     byte
	unsigned bool
}

// addColumn reads a column definition, which ends with type, flags, decimals and two spare bytes.
func (c *Conn) addColumn(packet []byte) error {
	if len(packet) < 6 {
		return errMalformed
	}
	tail := packet[len(packet)-6:]
	c.columns = append(c.columns, resultColumn{tail[0], binary.LittleEndian.Uint16(tail[1:])&mysql.UNSIGNED_FLAG != 0})
	return nil
}

// A Cell is one value of a row from Rows.
type Cell struct {
	// Literal is exact SQL for NULL, a number, a date or a time. It is empty for a string.
	Literal string
	// Bytes is a string, in its column's character set. It is part of the row's packet.
	Bytes []byte
}

// Cells splits the packet that Rows has just passed to its callback. It is for the odd row, such as
// one whose key bounds a range, and not for the data path.
func (c *Conn) Cells(packet []byte) ([]Cell, error) {
	// A header byte comes first, then a NULL bitmap whose first two bits are unused.
	start := 1 + (len(c.columns)+2+7)/8
	if len(packet) < start {
		return nil, errMalformed
	}
	cells, rest := make([]Cell, len(c.columns)), packet[start:]
	for i, column := range c.columns {
		if bit := i + 2; packet[1+bit/8]&(1<<(bit%8)) != 0 {
			cells[i].Literal = "NULL"
			continue
		}
		var ok bool
		var raw []byte
		if raw, rest, ok = column.cut(rest); !ok {
			return nil, errMalformed
		}
		cells[i] = column.cell(raw)
	}
	return cells, nil
}

func (r resultColumn) cut(b []byte) (raw, rest []byte, ok bool) {
	var size int
	switch r.kind {
	case mysql.MYSQL_TYPE_TINY:
		size = 1
	case mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_YEAR:
		size = 2
	case mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_FLOAT:
		size = 4
	case mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_DOUBLE:
		size = 8
	default:
		return cutString(b)
	}
	if len(b) < size {
		return nil, nil, false
	}
	return b[:size], b[size:], true
}

func (r resultColumn) cell(raw []byte) Cell {
	// Dates and times leave out their trailing zero fields.
	var t [12]byte
	copy(t[:], raw)
	var text string
	switch r.kind {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_YEAR,
		mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_LONGLONG:
		text = strconv.FormatUint(littleEndian(raw), 10)
		if spare := 64 - 8*len(raw); !r.unsigned {
			text = strconv.FormatInt(int64(littleEndian(raw)<<spare)>>spare, 10)
		}
	case mysql.MYSQL_TYPE_FLOAT:
		// The server compares a FLOAT as the DOUBLE that it widens to.
		text = strconv.FormatFloat(float64(math.Float32frombits(uint32(littleEndian(raw)))), 'e', -1, 64)
	case mysql.MYSQL_TYPE_DOUBLE:
		text = strconv.FormatFloat(math.Float64frombits(littleEndian(raw)), 'e', -1, 64)
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		text = string(raw)
	case mysql.MYSQL_TYPE_DATE:
		text = fmt.Sprintf("'%04d-%02d-%02d'", littleEndian(t[:2]), t[2], t[3])
	case mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		text = fmt.Sprintf("'%04d-%02d-%02d %02d:%02d:%02d.%06d'", littleEndian(t[:2]), t[2], t[3], t[4], t[5], t[6], littleEndian(t[7:11]))
	case mysql.MYSQL_TYPE_TIME:
		sign := ""
		if t[0] != 0 {
			sign = "-"
		}
		text = fmt.Sprintf("'%s%02d:%02d:%02d.%06d'", sign, 24*littleEndian(t[1:5])+uint64(t[5]), t[6], t[7], littleEndian(t[8:]))
	default:
		return Cell{Bytes: raw}
	}
	return Cell{Literal: text}
}
