package progress

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const nameWidth = 28

// bars draws courses on a terminal.
type bars struct {
	*mpb.Progress
	shown map[string]*bar
}

type bar struct {
	*mpb.Bar
	figures atomic.Pointer[string]
}

func newBars(terminal io.Writer) *bars {
	return &bars{mpb.New(mpb.WithOutput(terminal), mpb.WithRefreshRate(200*time.Millisecond)), map[string]*bar{}}
}

// show draws these courses and no others.
func (b *bars) show(courses []course) {
	former := b.shown
	b.shown = make(map[string]*bar, len(courses))
	for _, c := range courses {
		one := former[c.name]
		if delete(former, c.name); one == nil {
			one = b.add(c.name)
		}
		one.figures.Store(new(c.String()))
		if one.Bar != nil {
			one.SetCurrent(c.percent())
		}
		b.shown[c.name] = one
	}
	for _, gone := range former {
		if gone.Bar != nil {
			gone.Abort(true)
		}
	}
}

// add leaves Bar nil once mpb has given up on the terminal, which is no reason to stop a pipeline.
func (b *bars) add(name string) *bar {
	if letters := []rune(name); len(letters) > nameWidth {
		name = "…" + string(letters[len(letters)-nameWidth+1:])
	}
	one := &bar{}
	one.figures.Store(new(""))
	one.Bar, _ = b.Add(100, mpb.BarStyle().Lbound("").Filler("━").Tip("╸").Padding("·").Rbound("").Build(),
		mpb.BarWidth(30),
		mpb.PrependDecorators(decor.Name(name, decor.WCSyncWidthR)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *one.figures.Load() })))
	return one
}

// close takes the bars off the screen.
func (b *bars) close() {
	b.show(nil)
	b.Wait()
}
