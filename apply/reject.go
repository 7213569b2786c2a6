package apply

import (
	"context"
	"fmt"
	"strings"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/target"
)

// A sieve stores rows in a table that users may have given constraints or other types. It finds a
// row that the table refuses by halving, and then fails with its key or puts it among the rejects.
type sieve struct {
	job  *Job
	conn *target.Conn
	target.Table
	plan target.Plan
	// rows has the table's columns and then a number, counted from 0.
	rows target.Staged
}

func (j *Job) newSieve(c *target.Conn, plan target.Plan) *sieve {
	return &sieve{job: j, conn: c, Table: j.final, plan: plan, rows: c.Stage(append(j.final.StagedTypes(), "bigint"), j.final.Spread())}
}

// refused reports whether an error is a row's fault, as opposed to two source rows having one key.
func refused(err error) bool {
	class := target.Classify(err)
	return class == target.Rejected || class == target.Duplicate && target.IsUsersConstraint(err)
}

func (s *sieve) between(from, to int64) string {
	return fmt.Sprintf("(SELECT * FROM %s s WHERE c%d >= %d AND c%[2]d < %[4]d)", s.rows.Relation(), len(s.StagedTypes()), from, to)
}

// store upserts the rows numbered from up to, but not including, to.
func (s *sieve) store(ctx context.Context, from, to int64) error {
	if from == to {
		return nil
	}
	err := s.conn.Attempt(ctx, func() error { return upsert(ctx, s.conn, s.Table, s.between(from, to), s.plan) })
	switch middle := (from + to) / 2; {
	case !refused(err):
		return err
	case middle == from:
		return s.reject(ctx, s.between(from, to), err)
	default:
		if err := s.store(ctx, from, middle); err != nil {
			return err
		}
		return s.store(ctx, middle, to)
	}
}

// A rejection is a row that the target refuses.
type rejection struct {
	key, columns, cause, remedy string
}

func (r rejection) Error() string {
	text := "the target rejects a row"
	if r.key != "" {
		text = "the target rejects the row with key «" + r.key + "»"
	}
	if r.columns != "" {
		text += ", in column " + r.columns
	}
	return text + ": " + r.cause + "; " + r.remedy
}

func (s *sieve) reject(ctx context.Context, row string, cause error) error {
	values := target.Prefixed("s", target.Numbered(len(s.Columns)))
	key := "''"
	if s.Key != nil {
		key = "left(concat_ws(', ', " + target.List(target.Pick(values, s.Key)) + "), 200)"
	}
	found, err := s.conn.Row(ctx, fmt.Sprintf("SELECT %s FROM %s s", key, row))
	if err != nil {
		return err
	}
	r := rejection{key: found[0], cause: target.Cause(cause), remedy: "mend the table on the target, and it catches up by itself"}
	if r.columns, err = s.culprit(ctx, row, cause); err != nil {
		return err
	}
	if s.Adopted {
		r.remedy += " (after a change of type, run plumline resync)"
	}
	ledger, limit := s.job.a.Ledger, s.job.a.Config.Rejects.Limit
	if limit == 0 {
		return r
	}
	if kept, err := ledger.CountRejects(ctx, s.conn, s.job.State.ID); err != nil {
		return err
	} else if kept >= int64(limit) {
		r.remedy += ", or make room in plumline.rejects, which has reached rejects.limit"
		return r
	}
	named := fmt.Sprintf("SELECT %s FROM %s s", target.Pairwise(values, " AS ", s.Names(), ", "), row)
	ledger.KeepReject(s.conn, &s.job.State, named, r.key, r.columns, r.cause)
	s.job.rejected++
	if s.Key != nil {
		// An older version of the row would pass for the present one.
		s.conn.Use(s.plan)
		s.conn.Queuef("DELETE FROM %s t USING %s s WHERE %s AND %s", s.Quoted(), row, s.MineJoined(),
			target.Equal(target.Prefixed("t", target.Pick(s.Names(), s.Key)), s.Stored(target.Pick(values, s.Key), s.Key)))
	}
	return s.conn.Sync(ctx)
}

// culprit names the columns that a refusal is about, if they can be found.
func (s *sieve) culprit(ctx context.Context, row string, cause error) (string, error) {
	names, err := s.conn.ColumnsOf(ctx, s.Table, cause)
	if err != nil || names != nil {
		return strings.Join(names, ", "), err
	}
	for place, column := range s.Columns {
		if column.Stored == "" {
			continue
		}
		err := s.conn.Attempt(ctx, func() error {
			refuseMisfit(s.conn, s.Table, row, place)
			return nil
		})
		if refused(err) {
			return column.Name, nil
		} else if err != nil {
			return "", err
		}
	}
	return "", nil
}

// sift stores rows, which come one at a time, through a sieve.
func (w *writer) sift(ctx context.Context, c *target.Conn, rows target.Rows) error {
	s := w.careful.newSieve(c, w.plan)
	var n int64
	numbered := change.AppendCount(nil, len(w.StagedTypes())+1)
	err := c.Fill(ctx, s.rows, func(write func([]byte) error) error {
		return rows(func(row []byte) error {
			numbered, n = appendBigint(append(numbered[:2], row[2:]...), n), n+1
			return write(numbered)
		})
	})
	if err != nil {
		return err
	}
	return s.store(ctx, 0, n)
}
