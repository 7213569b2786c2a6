package admin

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/status"
)

// A tab shows the page of a pipeline in Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// openPage fails the test if the page ever throws, breaks its content policy or asks another host.
func openPage(t *testing.T, p Pipeline) tab {
	t.Helper()
	var browser string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if browser == "" {
			browser, _ = exec.LookPath(name)
		}
	}
	if browser == "" {
		t.Skip("Chromium is not installed")
	}
	origin := "http://" + serve(t.Context(), t, p, "") + "/"
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	// chromedp turns the sandbox off for root alone. No name resolves, so the browser stays on this machine.
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	var mu sync.Mutex
	var requests, faults []string
	b := tab{t, ctx}
	b.must(chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			requests = append(requests, e.Request.URL)
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprint(e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				faults = append(faults, e.Entry.Text)
			}
		}
	}))
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		for _, url := range requests {
			// The browser draws the search field's button from a data URL. /status may hold row data.
			if !strings.HasPrefix(url, origin) && !strings.HasPrefix(url, "data:") || url == origin+"status" {
				t.Errorf("the page asked for %s", url)
			}
		}
		if len(requests) == 0 || len(faults) > 0 {
			t.Errorf("%d requests were seen, and these faults: %q", len(requests), faults)
		}
	})
	b.must(chromedp.Do(ctx, chromedp.Navigate(origin)))
	return b
}

func (b tab) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b tab) evaluate(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	b.must(err)
	return text
}

func (b tab) awaitText(selector, want string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		got := b.evaluate(fmt.Sprintf("document.querySelector(%q).textContent", selector))
		if strings.Contains(got, want) {
			return
		} else if time.Now().After(deadline) {
			b.t.Fatalf("%s never showed %q, but %q", selector, want, got)
		}
	}
}

func (b tab) require(expression, want string) {
	b.t.Helper()
	if got := b.evaluate(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func TestThePageInABrowser(t *testing.T) {
	const markup = `<b class="injected"><img src="injected.png"></b>`
	const rejected = "the target rejects the row with key «secret»: " + markup + "; mend the table"
	p := streaming(1.5, change.Live)
	p.status.Pipeline, p.status.StartedAt, p.status.Target.Name = markup, time.Now(), markup
	p.status.Events = []status.Event{{Time: time.Now(), Kind: status.ErrorEvent, Table: markup, Message: rejected}}
	p.status.Tables = []status.Table{
		{Name: "shop." + markup, State: change.Failed, Reason: rejected},
		{Name: "shop.big", State: change.Copying, RowsCopied: 250, RowsEstimated: 1000},
		{Name: "shop.dates", State: change.Live, Altered: 1203, AlteredByColumn: map[string]int64{markup: 3, "born": 1200}},
	}
	for i := len(p.status.Tables); i < 5000; i++ {
		p.status.Tables = append(p.status.Tables, status.Table{Name: fmt.Sprintf("shop.t%04d", i), State: change.Live})
	}
	b := openPage(t, p)

	b.awaitText("#verdict", "1 table needs attention")
	b.awaitText("#lag", "1.5 s")
	b.awaitText("#counts", "4,998 live")
	b.awaitText("#tables", "25%")
	b.awaitText("#tables", "1,203 altered values (born 1,200, "+markup+" 3)")
	for _, place := range []string{"#detail", "#tables tr", "#events"} {
		b.awaitText(place, "key «hidden»: "+markup+"; mend the table")
	}
	b.require(`document.querySelectorAll(".injected").length`, "0")
	b.require(`document.documentElement.outerHTML.includes("secret")`, "false")

	b.awaitText("#rest", "4,800 more")
	b.must(chromedp.Do(b.ctx, chromedp.SendKeys(chromedp.CSS("#search"), "t4999")))
	b.awaitText("#tables tr", "shop.t4999")
	b.require(`document.querySelectorAll("#tables tr").length`, "1")

	backgrounds := map[string]bool{}
	for _, scheme := range []string{"light", "dark"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		b.must(err)
		backgrounds[b.evaluate("getComputedStyle(document.body).backgroundColor")] = true
	}
	if len(backgrounds) != 2 {
		t.Errorf("light and dark look the same: %v", backgrounds)
	}
}
