package e2e_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

// A limit is a ceiling on the work done by any moment, which holds however slow the machine is.
func TestACopyStaysBelowItsRate(t *testing.T) {
	t.Parallel()
	for _, limit := range []struct {
		setting string
		rate    float64
		done    func(*pipeline) int64
	}{
		{"rows_per_second: 1000", 1000, func(p *pipeline) int64 { return p.table("padded").RowsCopied }},
		{"bytes_per_second: 1MiB", 1 << 20, func(p *pipeline) int64 { return p.gauges().Tables[0].Bytes }},
	} {
		t.Run(limit.setting, func(t *testing.T) {
			eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
				src.Exec(t, "CREATE TABLE padded (id INT PRIMARY KEY, pad TEXT); INSERT INTO padded VALUES (1, REPEAT('x', 1000))")
				for n := 1; n < 2048; n *= 2 {
					src.Exec(t, fmt.Sprintf("INSERT INTO padded SELECT id + %d, pad FROM padded", n))
				}
				p := newPipeline(t, src, dst, "--chunk-size", "256KiB")
				p.configure("snapshot: {" + limit.setting + "}")
				p.start()
				p.requireEqual()
				// All readers share the limit, which allows a tenth of a second at once.
				table := p.gauges().Tables[0]
				done, allowed := limit.done(p), limit.rate*(table.Ended.Sub(table.Began).Seconds()+0.1)
				if done == 0 || float64(done) > allowed {
					t.Errorf("it read %d where the limit allowed %.0f", done, allowed)
				}
			})
		})
	}
}

func TestACopyWaitsWhileTheSourceIsOverloaded(t *testing.T) {
	eachPrivatePair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		const limit = 12
		src.Exec(t, twoRows+"; DO GET_LOCK('busy', 0)")
		var busy sync.WaitGroup
		for range limit {
			conn := src.Conn(t)
			busy.Go(func() { _ = conn.Run("DO GET_LOCK('busy', 120); DO RELEASE_LOCK('busy')") })
		}
		calm := sync.OnceFunc(func() {
			src.Exec(t, "DO RELEASE_LOCK('busy')")
			busy.Wait()
		})
		defer calm()
		eventually(t, "the source is busy", func() bool {
			return src.Value(t, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE = 'User lock'") == fmt.Sprint(limit)
		})

		p := newPipeline(t, src, dst)
		p.configure(fmt.Sprintf("snapshot: {max_threads_running: %d}", limit))
		p.start()
		p.awaitMention("overloaded")
		time.Sleep(300 * time.Millisecond)
		p.await("a", "copying", "overloaded", fmt.Sprint("snapshot.max_threads_running is ", limit))
		if n := p.table("a").RowsCopied; n > 0 {
			t.Errorf("it read %d rows from an overloaded source", n)
		}
		calm()
		p.requireEqual()
		if reason := p.table("a").Reason; reason != "" {
			t.Errorf("the reason outlasts the wait: %s", reason)
		}
	})
}
