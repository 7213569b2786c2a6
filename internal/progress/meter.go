package progress

import (
	"fmt"
	"time"

	"github.com/plumline/plumline/internal/status"
)

// window is how far back a rate looks. Rows are counted by the chunk, so it has to span several.
const window = 30 * time.Second

// A meter finds the recent rate of a count. It goes by differences, because a resumed copy starts
// with the rows of an earlier process.
type meter struct{ samples []sample }

type sample struct {
	at    time.Time
	count int64
}

func (m *meter) observe(now time.Time, count int64) {
	if n := len(m.samples); n > 0 && count < m.samples[n-1].count {
		m.samples = nil // the copy began again
	}
	m.samples = append(m.samples, sample{now, count})
	for len(m.samples) > 2 && now.Sub(m.samples[1].at) >= window {
		m.samples = m.samples[1:]
	}
}

// rate is per second, and 0 while unknown.
func (m *meter) rate() float64 {
	if len(m.samples) < 2 {
		return 0
	}
	first, last := m.samples[0], m.samples[len(m.samples)-1]
	return float64(last.count-first.count) / max(last.at.Sub(first.at).Seconds(), 1e-3)
}

// A course is how far the copy of one table, or of all, has come.
type course struct {
	name       string
	done, left int64
	rate       float64
}

// percent stops at 99, since the number of rows is an estimate and the key is built last.
func (c course) percent() int64 { return min(99, 100*c.done/max(1, c.done+c.left)) }

func (c course) timeLeft() string {
	if c.rate <= 0 || c.left == 0 {
		return "unknown"
	}
	const longest = 1e9 // seconds; more would overflow
	return status.Span(time.Duration(min(float64(c.left)/c.rate+1, longest)) * time.Second)
}

func (c course) String() string {
	text := fmt.Sprintf("%2d%%  %s", c.percent(), status.Plural(c.done, "row"))
	if c.rate > 0 {
		text += "  " + status.Count(int64(c.rate)) + "/s"
		if c.left > 0 {
			text += "  " + c.timeLeft() + " left"
		}
	}
	return text
}
