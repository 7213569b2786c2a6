package target

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
)

// A Stage is a temporary table that every commit empties in place. Tables with the same column
// types share one, so a connection has few and makes each once: the catalog does not grow, and a
// commit, which visits them all, stays cheap.
type Stage struct {
	name    string
	rows    int64
	lastUse int64
}

const (
	maxStages = 24
	// maxStageRows bounds what a statement reads past, of earlier uses in its transaction.
	maxStageRows = 200_000
)

// Staged is one use of a Stage: a set of rows with the columns c0, c1 and so on.
type Staged struct {
	*Stage
	use     int64
	columns []string
}

// Numbered returns the names c0 to c(n-1).
func Numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = "c" + strconv.Itoa(i)
	}
	return names
}

// Define joins columns with their types, as CREATE TABLE wants them.
func Define(columns, types []string) string {
	definitions := make([]string, len(types))
	for i, typ := range types {
		definitions[i] = columns[i] + " " + typ
	}
	return strings.Join(definitions, ", ")
}

// Stage returns an empty set of rows of the given types, distributed by the columns at spread. It
// lasts until the transaction ends, or until TrimStages.
func (c *Conn) Stage(types []string, spread []int) Staged {
	columns := Numbered(len(types))
	definition := "(used bigint, " + Define(columns, types) + ") ON COMMIT DELETE ROWS" + c.Distributed(Pick(columns, spread)...)
	c.Begin()
	c.stageUses++
	stage := c.stages[definition]
	if stage == nil {
		name := fmt.Sprintf("plumline_stage_%d", c.stageUses)
		stage = &Stage{name: "pg_temp." + name}
		c.stages[definition] = stage
		c.Queue("CREATE TEMP TABLE " + name + " " + definition)
		c.markEmpty(stage)
	}
	stage.lastUse = c.stageUses
	return Staged{stage, c.stageUses, columns}
}

// markEmpty gives a stage the statistics of an empty table. Greenplum would count it as 100 pages,
// next to which ByIndex could not make the scan of a one-page table matter.
func (c *Conn) markEmpty(stage *Stage) {
	if c.Greenplum {
		c.Queue("ANALYZE " + stage.name)
	}
}

// TrimStages ends all uses of stages, and bounds their number and size.
func (c *Conn) TrimStages() {
	for len(c.stages) > maxStages {
		oldest := ""
		for definition, stage := range c.stages {
			if oldest == "" || stage.lastUse < c.stages[oldest].lastUse {
				oldest = definition
			}
		}
		c.Queue("DROP TABLE " + c.stages[oldest].name)
		delete(c.stages, oldest)
	}
	for _, stage := range c.stages {
		if stage.rows > maxStageRows {
			c.Queue("TRUNCATE " + stage.name)
			c.markEmpty(stage)
			stage.rows = 0
		}
	}
}

// Relation returns a subquery of the staged rows.
func (s Staged) Relation() string {
	return fmt.Sprintf("(SELECT %s FROM %s WHERE used = %d)", strings.Join(s.columns, ", "), s.name, s.use)
}

// Insert returns a statement that stages the rows of a query.
func (s Staged) Insert(query string) string {
	return fmt.Sprintf("INSERT INTO %s SELECT %d, q.* FROM (%s) q", s.name, s.use, query)
}

// Fill stages rows, which write takes one at a time.
func (c *Conn) Fill(ctx context.Context, s Staged, rows Rows) error {
	return c.copyAfter(ctx, s.name, append([]string{"used"}, s.columns...), binary.BigEndian.AppendUint64(nil, uint64(s.use)), func(write func([]byte) error) error {
		return rows(func(row []byte) error {
			s.rows++
			return write(row)
		})
	})
}

// Pick returns the items at the given places.
func Pick[T any](items []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = items[place]
	}
	return picked
}

// Prefixed returns the columns with a table's alias before each.
func Prefixed(alias string, columns []string) []string {
	prefixed := make([]string, len(columns))
	for i, column := range columns {
		prefixed[i] = alias + "." + column
	}
	return prefixed
}

// Pairwise joins left[i] op right[i] for all i, with the separator between them.
func Pairwise(left []string, op string, right []string, separator string) string {
	pairs := make([]string, len(left))
	for i := range left {
		pairs[i] = left[i] + op + right[i]
	}
	return strings.Join(pairs, separator)
}

// Equal is the condition that left[i] = right[i] for all i.
func Equal(left, right []string) string { return Pairwise(left, " = ", right, " AND ") }

// List joins expressions with commas.
func List(expressions []string) string { return strings.Join(expressions, ", ") }

// And joins conditions, of which there may be none.
func And(conditions []string) string {
	return strings.Join(append([]string{"true"}, conditions...), " AND ")
}
