package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/plumline/plumline/internal/job"
	"github.com/plumline/plumline/internal/status"
)

// A verdict says whether a job file would run.
type verdict struct {
	File     string   `json:"file"`
	Runs     bool     `json:"runs"`
	Tool     string   `json:"tool,omitempty"`
	Problems []string `json:"problems,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	// lacksOnlyVariables is true of a file with no other problem.
	lacksOnlyVariables bool
}

func checkJobs(out io.Writer, paths []string, options job.Options, asJSON bool) error {
	files, err := jobFiles(paths)
	if err != nil {
		return err
	}
	verdicts, failing := make([]verdict, len(files)), 0
	for i, file := range files {
		if verdicts[i] = judge(file, options); !verdicts[i].Runs {
			failing++
		}
		if !asJSON {
			verdicts[i].write(out)
		}
	}
	if asJSON {
		err = printJSON(out, verdicts)
	} else {
		fmt.Fprintf(out, "%d of %s would run.\n", len(files)-failing, status.Plural(len(files), "file"))
	}
	if failing > 0 {
		return fmt.Errorf("%s would not run", status.Plural(failing, "file"))
	}
	return err
}

// jobFiles takes a named file whatever its ending, and from a directory every .json below it.
func jobFiles(paths []string) (files []string, err error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.EqualFold(filepath.Ext(name), ".json") {
				files = append(files, filepath.Join(path, name))
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if len(files) == 0 {
		return nil, errors.New("found no .json files; name other job files one by one")
	}
	return files, nil
}

func judge(file string, options job.Options) verdict {
	j, err := loadJob(file, options)
	if err != nil {
		refusal, ok := errors.AsType[*job.Refusal](err)
		return verdict{File: file, Problems: strings.Split(err.Error(), "\n"), lacksOnlyVariables: ok && len(refusal.Problems) == 0}
	}
	v := verdict{File: file, Runs: true, Tool: j.Tool, Notes: j.Notes}
	if pace := job.Pace(j.Branches[0].Snapshot, nil); pace != "" {
		v.Notes = append(v.Notes, pace)
	}
	return v
}

func (v verdict) write(out io.Writer) {
	word := "refused"
	if v.Runs {
		word = "ok"
	} else if v.lacksOnlyVariables {
		word = "needs -p"
	}
	fmt.Fprintf(out, "%-9s %s\n", word, v.File)
	for _, problem := range v.Problems {
		fmt.Fprintf(out, "%12s%s\n", "", problem)
	}
	for _, note := range v.Notes {
		fmt.Fprintf(out, "%12snote: %s\n", "", note)
	}
}
