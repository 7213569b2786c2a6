package snapshot

import (
	"slices"

	"github.com/plumline/plumline/internal/change"
)

const (
	maxAlteredBytes = 16 << 20
	// alterationBytes is about what an Alteration takes beside its Key and Original.
	alterationBytes = 64
)

// alterations collects those of one read, in bounded memory.
type alterations struct {
	kept    []change.Alteration
	bytes   int
	counted []change.Alteration // one for each column and kind
}

func (a *alterations) add(more []change.Alteration) {
	for _, next := range more {
		if next.Kind != change.ZeroDate && a.bytes < maxAlteredBytes {
			a.kept = append(a.kept, next)
			a.bytes += alterationBytes + len(next.Key) + len(next.Original)
			continue
		}
		i := slices.IndexFunc(a.counted, func(c change.Alteration) bool { return c.Kind == next.Kind && c.Column == next.Column })
		if i < 0 {
			i, a.counted = len(a.counted), append(a.counted, change.Alteration{Kind: next.Kind, Column: next.Column})
		}
		a.counted[i].Count += max(1, next.Count)
	}
}

// large reports that the read should end, if it can, before any have to be dropped.
func (a *alterations) large() bool { return a.bytes > maxAlteredBytes/4 }

func (a *alterations) all() []change.Alteration { return slices.Concat(a.kept, a.counted) }
