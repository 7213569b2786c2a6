package target

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/plumline/plumline/internal/change"
)

// A Ledger writes one pipeline's bookkeeping, each record in the transaction of the rows that it
// describes. Opening it raises the pipeline's epoch, and every write checks the epoch, so that an
// earlier writer commits nothing more.
type Ledger struct {
	// Instance is short and unique, and is part of the names of the pipeline's work tables.
	Instance string
	name     string // as a literal
	epoch    int64
}

// OpenLedger makes the caller, who holds the lease, the pipeline's writer, and returns where it stands.
func OpenLedger(ctx context.Context, c *Conn, pipeline string) (*Ledger, *change.Checkpoint, error) {
	if err := c.setUpLedger(ctx); err != nil {
		return nil, nil, err
	}
	l := &Ledger{name: Literal(pipeline)}
	c.Begin()
	c.Queuef("UPDATE plumline.pipelines SET epoch = epoch + 1 WHERE name = %s", l.name)
	c.Queuef(`INSERT INTO plumline.pipelines (name, instance, epoch, batch) SELECT %s, '%s', 1, 0
		WHERE NOT EXISTS (SELECT 1 FROM plumline.pipelines WHERE name = %[1]s)`, l.name, strings.ToLower(rand.Text()[:8]))
	row, err := c.Row(ctx, "SELECT epoch, instance FROM plumline.pipelines WHERE name = "+l.name)
	if err != nil {
		return nil, nil, err
	}
	l.epoch, _ = strconv.ParseInt(row[0], 10, 64)
	l.Instance = row[1]
	if err := c.Commit(ctx); err != nil {
		return nil, nil, err
	}
	checkpoint, err := ReadCheckpoint(ctx, c, pipeline)
	return l, checkpoint, err
}

// ErrNoPipeline says that the target has no record of a pipeline.
var ErrNoPipeline = errors.New("the target has no such pipeline")

// ReadCheckpoint returns a pipeline's position and tables.
func ReadCheckpoint(ctx context.Context, c *Conn, pipeline string) (*change.Checkpoint, error) {
	rows, err := c.Query(ctx, `SELECT instance, batch, coalesce(position, '{}'), coalesce(databases, '{}')
		FROM plumline.pipelines WHERE name = `+Literal(pipeline))
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, ErrNoPipeline
	}
	cp := &change.Checkpoint{Instance: rows[0][0]}
	cp.Batch, _ = strconv.ParseInt(rows[0][1], 10, 64)
	err = errors.Join(json.Unmarshal([]byte(rows[0][2]), &cp.Position), json.Unmarshal([]byte(rows[0][3]), &cp.Databases))
	if err != nil {
		return nil, fmt.Errorf("reading plumline.pipelines: %w", err)
	}
	err = c.Each(ctx, "SELECT state FROM plumline.table_states WHERE pipeline = "+Literal(pipeline)+" ORDER BY id", func(values [][]byte) error {
		cp.Tables = append(cp.Tables, change.TableState{})
		return json.Unmarshal(values[0], &cp.Tables[len(cp.Tables)-1])
	})
	return cp, err
}

func jsonLiteral[T change.TableState | change.Position | change.Step | map[string]string](v T) string {
	text, _ := json.Marshal(v) // these types always marshal
	return Literal(string(text))
}

// insertsPerStatement keeps statements of many literal rows to a size that parses quickly.
const insertsPerStatement = 500

// SaveTables queues the new states of some tables, and the removal of others.
func (l *Ledger) SaveTables(c *Conn, states []change.TableState, removed []int64) {
	ids := make([]string, 0, len(states)+len(removed))
	for _, id := range removed {
		ids = append(ids, strconv.FormatInt(id, 10))
	}
	var rows []string
	for _, s := range states {
		ids = append(ids, strconv.FormatInt(s.ID, 10))
		rows = append(rows, fmt.Sprintf("(%s, %d, '%s', %s)", l.name, s.ID, s.Phase, jsonLiteral(s)))
	}
	if len(ids) > 0 {
		c.Queuef("DELETE FROM plumline.table_states WHERE pipeline = %s AND id IN (%s)", l.name, List(ids))
	}
	for part := range slices.Chunk(rows, insertsPerStatement) {
		c.Queue("INSERT INTO plumline.table_states VALUES " + List(part))
	}
}

// Commit commits the open transaction together with the checkpoint's position and databases, if
// the epoch is still the ledger's and the batch number still previous. Nil Databases stay as they are.
func (l *Ledger) Commit(ctx context.Context, c *Conn, previous int64, cp *change.Checkpoint) error {
	set := "position = " + jsonLiteral(cp.Position)
	if !cp.Position.Time.IsZero() {
		set += ", as_of = " + Literal(cp.Position.Time.UTC().Format(time.RFC3339Nano))
	}
	if cp.Databases != nil {
		set += ", databases = " + jsonLiteral(cp.Databases)
	}
	c.Blame(0)
	// A failed comparison gives NULL, which the column refuses. That undoes the transaction on the
	// server, with no round trip before the COMMIT.
	c.Queuef("UPDATE plumline.pipelines SET batch = CASE WHEN epoch = %d AND batch = %d THEN %d END, %s WHERE name = %s",
		l.epoch, previous, cp.Batch, set, l.name)
	// So does a division by zero, if there was no record to update.
	c.Queuef("SELECT 1 / count(*) FROM plumline.pipelines WHERE name = %s", l.name)
	err := c.Commit(ctx)
	var (
		pg     *pgconn.PgError
		failed *StatementError
	)
	if errors.As(err, &failed) && failed.Table == 0 && errors.As(err, &pg) && (pg.Code == "23502" || pg.Code == "22012") {
		return ErrFenced
	}
	return err
}

// CommitStep commits the open transaction as a step of a copy, if the epoch is still the ledger's.
func (l *Ledger) CommitStep(ctx context.Context, c *Conn, copyNumber int64, step change.Step) error {
	c.QueueCounted(fmt.Sprintf("INSERT INTO plumline.copy_steps SELECT name, %d, %s FROM plumline.pipelines WHERE name = %s AND epoch = %d",
		copyNumber, jsonLiteral(step), l.name, l.epoch), func(rows int64) error {
		if rows != 1 {
			return ErrFenced
		}
		return nil
	})
	return c.Commit(ctx)
}

// Progress reads how far a copy has come.
func (l *Ledger) Progress(ctx context.Context, c *Conn, copyNumber int64) (change.Progress, error) {
	var progress change.Progress
	err := c.Each(ctx, fmt.Sprintf("SELECT step FROM plumline.copy_steps WHERE pipeline = %s AND copy = %d", l.name, copyNumber),
		func(values [][]byte) error {
			var step change.Step
			err := json.Unmarshal(values[0], &step)
			progress.Add(step)
			return err
		})
	return progress, err
}

// ForgetSteps queues the removal of the steps of the copies up to newest that are not under way.
func (l *Ledger) ForgetSteps(c *Conn, newest int64, underWay []int64) {
	keep := []string{"0"}
	for _, number := range underWay {
		keep = append(keep, strconv.FormatInt(number, 10))
	}
	c.Queuef("DELETE FROM plumline.copy_steps WHERE pipeline = %s AND copy <= %d AND copy NOT IN (%s)", l.name, newest, List(keep))
}

var alterationReasons = map[change.AlterationKind]string{
	change.ImpossibleDate: "impossible date",
	change.BadText:        "NUL or invalid bytes",
}

// KeepOriginals queues the record of values that the target could not hold, once for each.
func (l *Ledger) KeepOriginals(c *Conn, table *change.TableState, altered []change.Alteration) {
	var rows []string
	for _, a := range altered {
		if a.Kind == change.ZeroDate {
			continue
		}
		column := table.Definition.Columns[a.Column].Name
		digest := md5.Sum(fmt.Appendf(nil, "%s %d %q %q %x", l.Instance, table.ID, column, a.Key, a.Original))
		rows = append(rows, fmt.Sprintf(`(%s, %s, '\x%x'::bytea, '%s', '%x'::uuid)`,
			Literal(column), Literal(a.Key), a.Original, alterationReasons[a.Kind], digest))
	}
	slices.Sort(rows)
	for part := range slices.Chunk(slices.Compact(rows), insertsPerStatement) {
		c.Use(ByIndex)
		c.Queuef(`INSERT INTO plumline.altered_values (pipeline, table_id, source_table, source_column, row_key, original, reason, digest)
			SELECT %s, %d, %s, v.* FROM (VALUES %s) v (a, b, c, d, digest)
			WHERE NOT EXISTS (SELECT 1 FROM plumline.altered_values o WHERE o.digest = v.digest)`,
			l.name, table.ID, Literal(table.Name.String()), List(part))
	}
}

// ForgetValues queues the removal of what the ledger holds of a table's rows.
func (l *Ledger) ForgetValues(c *Conn, table int64) {
	c.Use(Freely)
	for _, name := range []string{"altered_values", "rejects"} {
		c.Queuef("DELETE FROM plumline.%s WHERE pipeline = %s AND table_id = %d", name, l.name, table)
	}
}

// AlteredColumns names the source columns of a table that have had a value altered, zero dates aside.
func (l *Ledger) AlteredColumns(ctx context.Context, c *Conn, table int64) ([]string, error) {
	var names []string
	err := c.Each(ctx, fmt.Sprintf("SELECT DISTINCT source_column FROM plumline.altered_values WHERE pipeline = %s AND table_id = %d", l.name, table),
		func(values [][]byte) error {
			names = append(names, string(values[0]))
			return nil
		})
	return names, err
}

// Vacuum reclaims the bookkeeping's dead rows, which Greenplum does not do by itself.
func (l *Ledger) Vacuum(ctx context.Context, c *Conn) error {
	for _, name := range []string{"copy_steps", "table_states", "pipelines"} {
		c.Queue("VACUUM plumline." + name)
	}
	return c.Sync(ctx)
}
