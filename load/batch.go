package load

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/status"
	"github.com/plumline/plumline/internal/value"
)

// read copies one input.
func (r *run) read(ctx context.Context, f *feed) error {
	parts := []Part{{}}
	if f.increment != nil {
		var err error
		if parts, err = f.increment.begin(ctx, f.Reader); err != nil {
			return err
		}
	}
	for _, part := range parts {
		err := f.Read(ctx, f.as, part, func(ctx context.Context, s Stream) error { return r.drain(ctx, f, s, part) })
		if err != nil {
			return err
		}
	}
	return nil
}

// drain gathers a stream's rows into batches, and stores those.
func (r *run) drain(ctx context.Context, f *feed, s Stream, part Part) error {
	var batch []byte
	select {
	case batch = <-r.buffers:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() {
		if cap(batch) > 2*r.batchBytes+batchSlack {
			batch = nil // it has held a very large row
		}
		r.buffers <- batch[:0]
	}()
	var read, count int64
	flush := func() error {
		err := r.store(ctx, f, batch, count)
		batch, count = batch[:0], 0
		return err
	}
	err := s.Each(ctx, func(rows []byte) (err error) {
		n, size := s.Count()-read, int64(len(rows))
		read += n
		if err := r.pace(ctx, n, size); err != nil {
			return err
		}
		if len(batch) > 0 && len(batch)+len(rows) > cap(batch) {
			batch = slices.Grow(batch, r.batchBytes+batchSlack-len(batch))
		}
		if f.increment == nil {
			batch = append(batch, rows...)
		} else if batch, n, err = f.increment.appendNew(batch, rows, part); err != nil {
			return err
		}
		r.note(func(s *status.Load) { s.RowsRead, s.BytesRead = s.RowsRead+n, s.BytesRead+size })
		if count += n; len(batch) >= r.batchBytes {
			return flush()
		}
		return nil
	})
	if err == nil && count > 0 {
		err = flush()
	}
	if err != nil {
		return err
	}
	altered := s.Altered()
	for _, a := range altered {
		r.note(func(s *status.Load) { s.Altered += max(1, a.Count) })
	}
	if altered = slices.DeleteFunc(altered, func(a change.Alteration) bool { return a.Original == nil }); len(altered) == 0 {
		return nil
	}
	r.turn.Lock()
	defer r.turn.Unlock()
	return r.books.keepOriginals(ctx, f.Input, altered)
}

// batchSlack is room for the piece that takes a batch over its size.
const batchSlack = 512 << 10

// store writes a batch, and sets the rows that the target refuses aside.
func (r *run) store(ctx context.Context, f *feed, rows []byte, count int64) error {
	r.turn.Lock()
	defer r.turn.Unlock()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	s := sieve{run: r, feed: f}
	err := s.store(ctx, rows, count)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return errors.Join(err, s.keep(ctx))
}

// A sieve finds the refused rows of one batch by halving.
type sieve struct {
	*run
	feed    *feed
	rejects []change.Reject
}

func (s *sieve) store(ctx context.Context, rows []byte, count int64) error {
	s.feed.rounded = 0
	written, err := s.feed.write(ctx, rows, count)
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case !ok:
		s.written += written
		s.note(func(l *status.Load) { l.Altered, l.Rounded = l.Altered+s.feed.rounded, l.Rounded+s.feed.rounded })
		return err
	case count == 1:
		reject := s.feed.describe(rows)
		reject.Column, reject.Cause = refused.column, cmp.Or(refused.detail, refused.cause)
		return s.reject(ctx, reject, refused.cause)
	}
	var fields []change.Field
	rest := rows
	for range count / 2 {
		_, fields, rest = change.NextRow(rest, fields)
	}
	if err := s.store(ctx, rows[:len(rows)-len(rest)], count/2); err != nil {
		return err
	}
	return s.store(ctx, rest, count-count/2)
}

func (r *run) finish(ctx context.Context) error {
	s := sieve{run: r, feed: r.feeds[0]}
	err := r.sink.finish(ctx, func(reject change.Reject) error {
		r.written--
		return s.reject(ctx, reject, reject.Cause)
	})
	return errors.Join(err, s.keep(ctx))
}

// reject counts a row against the limit. The cause is for the log, and so quotes no value.
func (s *sieve) reject(ctx context.Context, reject change.Reject, cause string) error {
	var rejected int64
	s.note(func(s *status.Load) { s.RowsRejected++; rejected = s.RowsRejected })

	what := "a row"
	if reject.Key != "" {
		what = "the row with key «" + reject.Key + "»"
	}
	if reject.Column != "" {
		what += ", in column " + reject.Column
	}
	limit, set := s.rowLimit()
	if !set {
		return fmt.Errorf("the target rejects %s: %s; mend the row or the table, or set error_limit to put such rows aside", what, cause)
	}
	if s.rejects = append(s.rejects, reject); rejected > limit {
		return fmt.Errorf("the target rejects more rows than the %d that the error limit allows, such as %s: %s; see %s", limit, what, cause, s.books.rejectsTable())
	}
	if len(s.rejects) >= 1000 {
		return s.keep(ctx)
	}
	return nil
}

func (s *sieve) keep(ctx context.Context) error {
	if len(s.rejects) == 0 {
		return nil
	}
	err := s.books.keepRejects(ctx, s.feed.Input, s.rejects)
	if s.rejects = nil; err != nil {
		return fmt.Errorf("keeping the rejected rows: %w", err)
	}
	s.note(func(l *status.Load) { l.RejectsKeptIn = s.books.rejectsTable() })
	return nil
}

// rowLimit returns how many rows may be rejected, and whether any error limit is set.
func (r *run) rowLimit() (rows int64, set bool) {
	limit := r.Transfer.ErrorLimit
	if limit == (config.ErrorLimit{}) {
		return int64(r.config.Rejects.Limit), r.config.Rejects.Limit > 0
	}
	rows = math.MaxInt64
	if limit.Rows != nil {
		rows = int64(*limit.Rows)
	}
	if limit.PerSegment != nil {
		rows = min(rows, int64(*limit.PerSegment)*r.target.segments())
	}
	return rows, true
}

func (r *run) checkShare(context.Context) error {
	s, share := r.Status(), r.Transfer.ErrorLimit.Share
	if share == nil || s.RowsRejected == 0 || float64(s.RowsRejected)/float64(s.RowsRead) <= *share {
		return nil
	}
	return fmt.Errorf("the target rejects %d of %d rows, and the error limit allows a share of %g; see %s", s.RowsRejected, s.RowsRead, *share, r.books.rejectsTable())
}

// describe returns a row's key and values.
func (f *feed) describe(row change.Row) change.Reject {
	texts := make([]*string, len(f.into))
	members := make([]string, len(f.into))
	for i, field := range row.Fields(nil) {
		if !field.IsNull() {
			texts[i] = new(f.readable(i, field))
		}
		name, _ := json.Marshal(f.into[i].Name)
		text, _ := json.Marshal(texts[i])
		members[i] = string(name) + ":" + string(text)
	}
	var key []string
	for _, at := range f.key {
		key = append(key, *cmp.Or(texts[at], new("NULL")))
	}
	return change.Reject{Key: fmt.Sprintf("%.200s", strings.Join(key, ", ")), Row: "{" + strings.Join(members, ",") + "}"}
}

// readable returns a value as text. Bytes that were only read as such on their way to MySQL show as
// text again if they can.
func (f *feed) readable(place int, field change.Field) string {
	if f.as.Columns[place].Kind == schema.Blob && value.TargetType(&f.Definition.Columns[place]) != "bytea" && utf8.Valid(field.Value()) {
		return string(field.Value())
	}
	return string(value.AppendText(nil, &f.as.Columns[place], field))
}
