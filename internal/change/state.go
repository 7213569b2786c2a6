package change

import (
	"slices"
	"time"

	"github.com/plumline/plumline/internal/schema"
)

// Phase is how far a table's destination can be trusted.
type Phase string

// The phases. The values are stored, and shown to users.
const (
	// Tracked is a table whose definition is followed and whose rows are not replicated.
	Tracked Phase = ""
	Pending Phase = "pending"
	Copying Phase = "copying"
	// Live tables equal the source as of the pipeline's position.
	Live Phase = "live"
	// Periodic tables cannot be streamed, and are copied again and again. They date from AsOf.
	Periodic Phase = "periodic"
	// Stale tables wait for a person's decision; Failed ones met an error.
	Stale  Phase = "stale"
	Failed Phase = "failed"
	// Dropped is a table that the source no longer has. Its destination was moved aside.
	Dropped Phase = "dropped"
)

// TableState is the stored state of one source table with its destination and origin. What its
// pointers and slices refer to is never changed, so a plain copy is a snapshot.
type TableState struct {
	// ID stays with the table through renames.
	ID   int64       `json:"id"`
	Name schema.Name `json:"name"`
	// Definition holds at the pipeline's position. It is nil while unknown.
	Definition *schema.Table `json:"definition,omitempty"`
	// Lineage is that of the last Definition that was known.
	Lineage *schema.Lineage `json:"lineage,omitempty"`
	// Observed says that Definition was read from the source since the table last needed a copy.
	Observed bool `json:"observed,omitempty"`
	// Destination is nil until the table exists on the target.
	Destination *schema.Destination `json:"destination,omitempty"`

	Phase  Phase  `json:"phase,omitempty"`
	Reason string `json:"reason,omitempty"` // why the table is not live
	// AsOf is the time that the rows of a table that is not live date from.
	AsOf time.Time `json:"as_of,omitzero"`
	// Copy is set while the table's changes are collected instead of merged.
	Copy *Copy `json:"copy,omitempty"`

	// Automatic says that nobody asked for the pending copy, so that the brakes apply.
	Automatic       bool        `json:"automatic,omitempty"`
	AutomaticCopies []time.Time `json:"automatic_copies,omitempty"`
	Copies          int         `json:"copies,omitempty"`
	RowsCopied      int64       `json:"rows_copied,omitempty"`
	// Rows is about how many the table has, Analyzed how many it had when it was analyzed, and Churn
	// how many have changed since it was vacuumed.
	Rows     int64 `json:"rows,omitempty"`
	Analyzed int64 `json:"analyzed,omitempty"`
	Churn    int64 `json:"churn,omitempty"`
}

// AwaitsCopy reports whether a copy begins as soon as its turn comes and the brakes allow it.
func (s *TableState) AwaitsCopy() bool {
	return s.Copy == nil && (s.Phase == Pending || s.Automatic && (s.Phase == Stale || s.Phase == Failed))
}

// RecentCopies returns the times of the automatic copies of the last day.
func (s *TableState) RecentCopies() []time.Time {
	return slices.DeleteFunc(slices.Clone(s.AutomaticCopies), func(at time.Time) bool { return time.Since(at) > 24*time.Hour })
}

// A Copy is one attempt to bring a table to the live phase.
type Copy struct {
	// Number is unique in the pipeline, and names the copy's work tables.
	Number int64 `json:"number"`
	// Destination is the shape that the table will have.
	Destination *schema.Destination `json:"destination"`
	Began       time.Time           `json:"began,omitzero"`
	// First says that the table had no destination when the copy began.
	First bool `json:"first,omitempty"`
	// Joins says that the chunks go straight into a shared table, which has none of this table's rows.
	Joins bool `json:"joins,omitempty"`
	// InPlace says that the table's rows are right as of the copy's start, so no chunk is read, and
	// Reshapes that the table must be altered before it catches up.
	InPlace  bool `json:"in_place,omitempty"`
	Reshapes bool `json:"reshapes,omitempty"`
	// Defaults holds, for a copy that Reshapes, the value of each new column in old rows, as the
	// target's input text, by slot. NULL has no entry.
	Defaults map[int]string `json:"defaults,omitempty"`
	// Collecting says that the table of collected changes exists.
	Collecting bool `json:"collecting,omitempty"`
}

// A Step is a finished part of a copy. It commits together with its work.
type Step struct {
	Chunk *Chunk `json:"chunk,omitempty"`
	Rows  int64  `json:"rows,omitempty"`
	// Loaded says that the shadow table has all chunks, and Indexed that it has its key. For a copy
	// in place, Loaded says that some rows were read from the source.
	Loaded  bool `json:"loaded,omitempty"`
	Indexed bool `json:"indexed,omitempty"`
	// InPlace says that the work goes on in the table itself, which has its new shape.
	InPlace bool `json:"in_place,omitempty"`
	// Merged is the last batch of collected changes that the rows reflect.
	Merged int64 `json:"merged,omitempty"`
}

// Progress is the sum of a copy's steps.
type Progress struct {
	Step
	Chunks []Chunk
}

// Add takes in one more step.
func (p *Progress) Add(s Step) {
	if s.Chunk != nil {
		p.Chunks = append(p.Chunks, *s.Chunk)
	}
	p.Rows += s.Rows
	p.Loaded = p.Loaded || s.Loaded
	p.Indexed = p.Indexed || s.Indexed
	p.InPlace = p.InPlace || s.InPlace
	p.Merged = max(p.Merged, s.Merged)
}

// A Checkpoint is everything that a pipeline needs in order to resume.
type Checkpoint struct {
	// Instance tells this pipeline's bookkeeping from any other's of the same name.
	Instance string   `json:"instance"`
	Position Position `json:"position"`
	// Batch counts the merges so far, and numbers tables and copies too.
	Batch int64 `json:"batch"`
	// Databases holds the source's default collations as of Position.
	Databases map[string]string `json:"databases,omitempty"`
	Tables    []TableState      `json:"-"`
}
