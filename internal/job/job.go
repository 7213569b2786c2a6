// Package job reads the job files of DataX and DataY, which are only another way to write a config.
// It connects to nothing.
package job

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/plumline/plumline/internal/config"
)

// A Job is what a file asks for.
type Job struct {
	// Tool is "DataX" or "DataY".
	Tool string
	// Branches each have one target, and run side by side.
	Branches []config.Config
	// DryRun asks for the checks alone.
	DryRun bool
	// Notes tell of what the file may not mean as it seems to.
	Notes []string
}

// Options are what a run adds to a file.
type Options struct {
	Variables Variables
	// IgnoreSpeed lifts the file's limits on rows, bytes and channels.
	IgnoreSpeed bool
	// Now is the time that DataY's #{NOW - 1d} counts from.
	Now time.Time
}

// A Refusal lists all that keeps a job from running. It quotes no URL, password or SQL.
type Refusal struct {
	// Variables are those without a value.
	Variables []string
	Problems  []string
}

func (r *Refusal) Error() string {
	lines := r.Problems
	if len(r.Variables) > 0 {
		lines = append([]string{fmt.Sprintf(`needs a value for ${%s}; give -p "-D%s=..."`,
			strings.Join(r.Variables, "}, ${"), strings.Join(r.Variables, "=... -D"))}, lines...)
	}
	return strings.Join(lines, "\n")
}

// Load reads a job file. Its errors leave the file's name to the caller.
func Load(name string, options Options) (*Job, error) {
	text, err := config.ReadText(name)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	return Parse(text, options)
}

// Parse reads the text of a job file.
func Parse(text []byte, options Options) (*Job, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("is not in UTF-8; convert it, as with `iconv -f GBK -t UTF-8`")
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("is empty")
	}
	var d document
	root, err := d.parse([]byte(d.substitute(string(text), options.Variables)))
	if err != nil {
		return nil, err
	}
	var job Job
	switch file := root.object(); {
	case file.options["job"] != nil:
		job = readDataX(file, options)
	case file.options["units"] != nil:
		job = readDataY(file, options)
	default:
		return nil, errors.New(`is not a job file: DataX's have a "job" at the top, and DataY's have "units"`)
	}
	if d.refuseUnread(); len(d.refusal.Problems)+len(d.refusal.Variables) > 0 {
		return nil, &d.refusal
	}
	job.Notes = d.notes
	for i := range job.Branches {
		if err := job.Branches[i].Validate(); err != nil {
			return nil, fmt.Errorf("makes a config that is not valid: %w", err)
		}
	}
	return &job, nil
}

// mostReaders keeps a job that was tuned for slow channels from opening hundreds of connections.
const mostReaders = 16

// A branch is a config that is being put together.
type branch struct {
	config.Config
	sources []endpoint
}

func newBranch(target endpoint) *branch {
	b := &branch{Config: config.Default()}
	b.Target, b.TargetPassword = target.url(), target.password
	return b
}

// source returns the name by which an input refers to a server.
func (b *branch) source(e endpoint) string {
	i := slices.IndexFunc(b.sources, e.same)
	if i < 0 {
		i, b.sources = len(b.sources), append(b.sources, e)
	}
	return fmt.Sprint("source", i+1)
}

// finish returns the config, written as a person would write it.
func (b *branch) finish() config.Config {
	only := len(b.sources) == 1
	for _, e := range b.sources {
		if only {
			b.Source, b.SourcePassword = e.url(), e.password
		} else {
			b.Sources = append(b.Sources, config.Source{Name: b.source(e), URL: e.url(), Password: e.password})
		}
	}
	for i := range b.Loads {
		load := &b.Loads[i]
		for j := range load.From {
			if only {
				load.From[j].Source = ""
			}
		}
		if len(load.From) == 1 {
			load.Input, load.From = load.From[0], nil
		}
	}
	return b.Config
}

// AtOnce is how many branches may run at a time, which bounds the memory and the load on a source.
func (j *Job) AtOnce() int { return min(len(j.Branches), 4) }

// Fit takes from the machine's settings those that no job file has, and returns the memory that the
// branches take together.
func (j *Job) Fit(machine config.Config) config.Bytes {
	share := max(machine.Memory/config.Bytes(j.AtOnce()), 128*config.MiB)
	for i := range j.Branches {
		b := &j.Branches[i]
		b.StateDir, b.Gpfdist, b.Layout = machine.StateDir, machine.Gpfdist, machine.Layout
		b.Snapshot.ChunkSize, b.Snapshot.MaxThreadsRunning = machine.Snapshot.ChunkSize, machine.Snapshot.MaxThreadsRunning
		b.Memory = share
	}
	return share * config.Bytes(j.AtOnce())
}
