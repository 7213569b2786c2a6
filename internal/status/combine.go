package status

import (
	"cmp"
	"slices"
	"strings"
)

// gravity orders the states from the one that a pipeline shows only if all of its sources do.
var gravity = []State{Streaming, Paused, Snapshot, Standby, Starting, Retrying}

// Combine describes a pipeline of several named sources, given the status of each.
func Combine(pipeline string, names []string, each []Status) Status {
	all := Status{Pipeline: cmp.Or(pipeline, strings.Join(names, ", ")), State: Stopped, StartedAt: each[0].StartedAt, Tables: []Table{}, Events: []Event{}}
	for i, s := range each {
		prefix := names[i] + "/"
		if slices.Index(gravity, s.State) > slices.Index(gravity, all.State) {
			all.State, all.PausedUntil = s.State, s.PausedUntil
		}
		if i == 0 || s.LagSeconds > all.LagSeconds {
			all.Progress = s.Progress
		}
		if s.LastErrorAt.After(all.LastErrorAt) {
			all.LastError, all.LastErrorAt = "source "+names[i]+": "+s.LastError, s.LastErrorAt
		}
		if all.Batches += s.Batches; all.Target.Product == "" {
			all.Target = s.Target
		}
		for _, source := range s.Sources {
			source.Address, source.Name, source.State = source.Name, names[i], s.State
			all.Sources = append(all.Sources, source)
		}
		for _, t := range s.Tables {
			t.Name = prefix + t.Name
			all.Tables = append(all.Tables, t)
		}
		for _, e := range s.Events {
			e.Table = strings.TrimSuffix(prefix+e.Table, "/")
			all.Events = append(all.Events, e)
		}
	}
	slices.SortStableFunc(all.Events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return all
}
