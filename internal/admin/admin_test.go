package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/status"
)

const token = "0123456789abcdef"

var errNoTable = errors.New("no such table")

// recorder is a pipeline that never catches up, and notes what it is told.
type recorder struct {
	mu     sync.Mutex
	status status.Status
	calls  []string
}

func (r *recorder) note(call ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, fmt.Sprint(call...))
}

func (r *recorder) noted() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.calls, "; ")
}

func (r *recorder) Status() status.Status { return r.status }
func (r *recorder) Resume()               { r.note("resume") }

func (r *recorder) Wait(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (r *recorder) Pause(_ context.Context, d time.Duration) error {
	r.note("pause ", d)
	return nil
}

func (r *recorder) Resync(_ context.Context, tables ...string) error {
	if tables[0] == "nothing" {
		return fmt.Errorf("nothing: %w", errNoTable)
	}
	r.note("resync ", tables)
	return nil
}

func streaming(lag float64, phase change.Phase) *recorder {
	return &recorder{status: status.Status{
		Pipeline: "shop", State: status.Streaming, Progress: status.Progress{LagSeconds: lag},
		Tables: []status.Table{{Name: "shop.a", State: change.Live, Inserts: 3}, {Name: `shop."b"`, State: phase}},
	}}
}

func serve(ctx context.Context, t *testing.T, p Pipeline, token string) string {
	t.Helper()
	s, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	s.Serve(ctx, NewHandler(p, Options{MaxLag: time.Minute, Token: token, ErrNoTable: errNoTable}))
	return s.Addr()
}

func request(t *testing.T, address, line, header string) (int, string) {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	r, _ := http.NewRequestWithContext(t.Context(), method, "http://"+address+path, nil)
	if name, value, ok := strings.Cut(header, ": "); name == "Host" {
		r.Host = value
	} else if ok {
		r.Header.Set(name, value)
	}
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func TestAnswersOverTCP(t *testing.T) {
	p := streaming(2.5, change.Stale)
	address := serve(t.Context(), t, p, token)
	const bearer = "Authorization: Bearer " + token
	for _, c := range []struct {
		line, header string
		code         int
		body         string
	}{
		{"GET /", "", 200, "<title>"},
		{"GET /healthz", "Host: localhost:1", 200, "ok"},
		{"GET /status", "", 200, `"events":[]`},
		{"GET /status", "Host: rebound.example:7586", 403, ""},
		{"GET /readyz", "", 503, "1 stale, 1 live"},
		{"GET /metrics", "", 200, "\nplumline_lag_seconds 2.5\n"},
		{"GET /metrics", "", 200, `plumline_table_not_live{state="stale",table="shop.\"b\""} 1`},
		{"GET /wait?timeout=1ms", "", 504, "lag: 2.5s"},
		{"GET /wait?timeout=5", "", 400, "such as 30s"},
		{"GET /wait", "Sec-Fetch-Site: cross-site", 403, ""},
		{"GET /pause", bearer, 404, ""},
		{"POST /pause", "", 403, "control_token"},
		{"POST /resume", bearer + "0", 403, ""},
		{"POST /resync?table=a", "Origin: http://other.example", 403, ""},
		{"POST /resync", bearer, 400, "name the tables"},
		{"POST /resync?table=nothing", bearer, 404, "no such table"},
		{"GET /debug/pprof/heap", "", 403, ""},
		{"GET /debug/pprof/goroutine?debug=1", bearer, 200, "goroutine"},
		{"GET /debug/pprof/cmdline", bearer, 404, ""},
	} {
		if code, body := request(t, address, c.line, c.header); code != c.code || !strings.Contains(body, c.body) {
			t.Errorf("%s (%s): %d %s", c.line, c.header, code, body)
		}
	}
	if calls := p.noted(); calls != "" {
		t.Errorf("refused calls arrived: %s", calls)
	}
}

func TestAnEmptyTokenAdmitsNobody(t *testing.T) {
	if code, _ := request(t, serve(t.Context(), t, &recorder{}, ""), "POST /pause", "Authorization: Bearer "); code != http.StatusForbidden {
		t.Errorf("got %d", code)
	}
}

func TestReadiness(t *testing.T) {
	for p, want := range map[*recorder]int{
		streaming(59, change.Live): 200, streaming(0, change.Dropped): 200, streaming(61, change.Live): 503, streaming(0, change.Copying): 503,
		{status: status.Status{State: status.Standby}}: 503, {status: status.Status{State: status.Retrying}}: 503,
	} {
		if code, body := request(t, serve(t.Context(), t, p, ""), "GET /readyz", ""); code != want {
			t.Errorf("%+v: %d %s", p.status, code, body)
		}
	}
}

func TestTheClientControlsBySocketOrToken(t *testing.T) {
	for _, given := range []string{"", token} {
		p, ctx := streaming(0, change.Live), t.Context()
		c := NewClient(serve(ctx, t, p, given), given)
		err := errors.Join(c.Pause(ctx, time.Hour, time.Minute), c.Resume(ctx), c.Resync(ctx, []string{"a b", "c&d"}, 0))
		if calls := p.noted(); err != nil || calls != "pause 1h0m0s; resume; resync [a b c&d]" {
			t.Errorf("got %s, %v", calls, err)
		}
		if s, err := c.Status(ctx); err != nil || s.Tables[0].Inserts != 3 {
			t.Errorf("got %+v, %v", s, err)
		}
	}
}

func TestAWaitEndsWithItsPipeline(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	c := NewClient(serve(ctx, t, &recorder{}, ""), "")
	time.AfterFunc(20*time.Millisecond, stop)
	if err := c.Wait(t.Context(), 0); err == nil || !strings.Contains(err.Error(), "stopping") {
		t.Errorf("got %v", err)
	}
}
