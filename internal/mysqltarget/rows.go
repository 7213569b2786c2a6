package mysqltarget

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// A Column is one of the values in the rows that a Writer takes.
type Column struct {
	schema.StoredColumn
	// From is the character set of the value. It is empty for bytes, numbers and times.
	From string
	// Instant marks a time in UTC, and Number a number in digits.
	Instant, Number bool
}

// Rows calls write with the values of each row, in MySQL's text form and with nil for NULL. They are
// valid during the call.
type Rows func(write func(values [][]byte) error) error

// A Writer stores batches of rows in one table.
type Writer struct {
	conn    *Conn
	table   string
	columns []Column
	mode    string
	key     []int
	utc     bool
	// before and after surround each value, to turn it into what its column takes.
	before, after []string
	// out is the connection's buffer, while Write runs.
	out []byte
}

// NewWriter returns a Writer for one of config's modes. Only an update needs the places of the key.
func (c *Conn) NewWriter(table schema.Name, columns []Column, mode string, key []int) *Writer {
	w := &Writer{conn: c, table: source.QuoteTable(table), columns: columns, mode: mode, key: key}
	w.utc = slices.ContainsFunc(columns, func(c Column) bool { return c.Instant && strings.HasPrefix(c.Type, "timestamp") })
	for i, column := range columns {
		var before, after string
		switch {
		case strings.Contains(column.Type, "binary") || strings.HasSuffix(column.Type, "blob"):
			w.columns[i].From = ""
		case strings.HasPrefix(column.Type, "bit") && column.Number:
			before, after = "CAST(", " AS UNSIGNED)"
		case strings.HasPrefix(column.Type, "timestamp") && w.utc && !column.Instant:
			before, after = "CONVERT_TZ(", ", "+c.zone+", '+00:00')"
		case column.From != "" && column.From != column.Charset:
			before, after = "CONVERT(", " USING "+spell(column.From)+")"
		case column.From == "" && (column.Type == "json" || column.Charset != "" && column.Charset != "utf8mb4"):
			before, after = "CONVERT(", " USING utf8mb4)"
		}
		w.before, w.after = append(w.before, before), append(w.after, after)
	}
	return w
}

// spell returns a character set or collation under the name that every version knows.
func spell(name string) string { return strings.Replace(name, "utf8mb3", "utf8", 1) }

// Write stores all of the rows or none, and returns how many. It returns a *Refusal if a row is at fault.
func (w *Writer) Write(ctx context.Context, rows Rows, count int64) (written int64, err error) {
	c := w.conn
	w.out = c.buffer
	defer func() { c.buffer, w.out = w.out, nil }()
	// The tables of an overwrite come in any order, and a REPLACE must not cascade.
	if err := c.forRows(ctx, w.utc, w.mode != config.Overwrite && w.mode != config.Replace); err != nil {
		return 0, err
	}
	if err := c.Exec(ctx, "SAVEPOINT batch"); err != nil {
		return 0, err
	}
	switch {
	case w.mode == config.Update:
		count, err = w.update(ctx, rows)
	case c.server.LoadData && w.mode != config.Upsert:
		err = w.loadData(ctx, rows, count)
	default:
		err = w.insert(ctx, rows)
	}
	if err == nil {
		return count, nil
	}
	if undo := c.Exec(ctx, "ROLLBACK TO batch"); undo != nil {
		return 0, fmt.Errorf("%s, and then: %w", err.Error(), undo) // it must not pass for a row's fault
	}
	return 0, err
}

var escapes = [256]byte{0: '0', '\t': 't', '\n': 'n', '\\': '\\', '\'': '\''}

// appendEscaped serves both a file and a literal.
func appendEscaped(dst, v []byte) []byte {
	done := 0
	for i, b := range v {
		if letter := escapes[b]; letter != 0 {
			dst, done = append(append(dst, v[done:i]...), '\\', letter), i+1
		}
	}
	return append(dst, v[done:]...)
}

func (w *Writer) loadStatement() string {
	var fields, set []string
	// If there is a SET, MariaDB keeps a zero in an AUTO_INCREMENT column only where that assigns it.
	assigns := slices.ContainsFunc(w.before, func(text string) bool { return text != "" })
	for i, column := range w.columns {
		field := source.QuoteName(column.Name)
		if column.Generated || w.before[i] != "" || column.Counted && assigns {
			variable := fmt.Sprintf("@plumline_%d", i)
			if !column.Generated {
				set = append(set, field+" = "+w.before[i]+variable+w.after[i])
			}
			field = variable
		}
		fields = append(fields, field)
	}
	sql := "LOAD DATA LOCAL INFILE 'rows' "
	if w.mode == config.Replace {
		sql += "REPLACE "
	}
	if sql += "INTO TABLE " + w.table + " CHARACTER SET binary (" + strings.Join(fields, ", ") + ")"; set != nil {
		sql += " SET " + strings.Join(set, ", ")
	}
	return sql
}

func (w *Writer) loadData(ctx context.Context, rows Rows, count int64) error {
	outcome, err := w.conn.LoadData(ctx, w.loadStatement(), func(write func([]byte) error) error {
		w.out = w.out[:0]
		err := rows(func(values [][]byte) error {
			for _, v := range values {
				if v == nil {
					w.out = append(w.out, `\N`...)
				}
				w.out = append(appendEscaped(w.out, v), '\t')
			}
			if w.out[len(w.out)-1] = '\n'; len(w.out) < 128<<10 {
				return nil
			}
			full := w.out
			w.out = w.out[:0]
			return write(full)
		})
		if err != nil {
			return err
		}
		return write(w.out)
	})
	if err = w.conn.judge(ctx, outcome, err); err == nil && outcome.Rows < count {
		return refuse("the server left the row out")
	}
	return err
}

func (w *Writer) appendLiteral(dst []byte, place int, v []byte) []byte {
	if v == nil {
		return append(dst, "NULL"...)
	}
	dst = append(dst, w.before[place]...)
	switch column := &w.columns[place]; {
	case column.From != "" && w.before[place] == "":
		dst = append(append(append(dst, '_'), spell(column.From)...), " X'"...)
		return append(hex.AppendEncode(dst, v), '\'')
	case !column.Number:
		dst = append(dst, "_binary"...)
	}
	return append(append(appendEscaped(append(dst, '\''), v), '\''), w.after[place]...)
}

func (w *Writer) insert(ctx context.Context, rows Rows) error {
	var names, updates []string
	for _, column := range w.columns {
		if name := source.QuoteName(column.Name); !column.Generated {
			names, updates = append(names, name), append(updates, name+" = VALUES("+name+")")
		}
	}
	head, tail := "INSERT", ""
	switch w.mode {
	case config.Replace:
		head = "REPLACE"
	case config.Upsert:
		tail = " ON DUPLICATE KEY UPDATE " + strings.Join(updates, ", ")
	}
	head += " INTO " + w.table + " (" + strings.Join(names, ", ") + ") VALUES "
	w.out = append(w.out[:0], head...)
	flush := func() error {
		if len(w.out) == len(head) {
			return nil
		}
		outcome, err := w.conn.Write(ctx, string(w.out[:len(w.out)-1])+tail)
		w.out = w.out[:len(head)]
		return w.conn.judge(ctx, outcome, err)
	}
	err := rows(func(values [][]byte) error {
		size := 0
		for _, v := range values {
			size += 2*len(v) + 64
		}
		if len(w.out)+size > w.conn.server.statementBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		w.out = append(w.out, '(')
		for i, v := range values {
			if !w.columns[i].Generated {
				w.out = append(w.appendLiteral(w.out, i, v), ',')
			}
		}
		w.out = append(w.out[:len(w.out)-1], ')', ',')
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

var firstNumber = regexp.MustCompile(`\d+`)

// update returns the number of rows that it has found.
func (w *Writer) update(ctx context.Context, rows Rows) (found int64, err error) {
	err = rows(func(values [][]byte) error {
		var set, where []string
		for i, v := range values {
			pair := source.QuoteName(w.columns[i].Name) + " = " + string(w.appendLiteral(nil, i, v))
			if slices.Contains(w.key, i) {
				where = append(where, pair)
			} else if !w.columns[i].Generated {
				set = append(set, pair)
			}
		}
		if set == nil {
			return errors.New("mode update needs a column beside the key")
		}
		outcome, err := w.conn.Write(ctx, "UPDATE "+w.table+" SET "+strings.Join(set, ", ")+" WHERE "+strings.Join(where, " AND "))
		matched, _ := strconv.ParseInt(firstNumber.FindString(outcome.Info), 10, 64)
		found += matched
		return w.conn.judge(ctx, outcome, err)
	})
	return found, err
}
