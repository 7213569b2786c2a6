// Package admin is a daemon's HTTP face, and the command line's client of it.
//
// Anyone who reaches the TCP port may read: status, metrics, health and the page. Control, which is
// pause, resume, resync and profiling, needs the private Unix socket or the token.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/plumline/plumline/internal/status"
)

// Pipeline is what the handler shows and controls.
type Pipeline interface {
	Status() status.Status
	Wait(ctx context.Context) error
	Pause(ctx context.Context, d time.Duration) error
	Resume()
	Resync(ctx context.Context, tables ...string) error
}

// Options are a handler's settings.
type Options struct {
	// MaxLag is the lag above which /readyz fails.
	MaxLag time.Duration
	// Token admits control calls over TCP, unless it is empty.
	Token   string
	Version string
	// ErrNoTable is what Resync wraps for an unknown name.
	ErrNoTable error
}

type handler struct {
	Options
	pipeline Pipeline
}

// NewHandler serves a pipeline.
func NewHandler(p Pipeline, options Options) http.Handler {
	h := &handler{options, p}
	mux := http.NewServeMux()
	mux.Handle("GET /", page())
	mux.Handle("GET /metrics", metrics(p, options))
	mux.HandleFunc("GET /status", h.status)
	mux.HandleFunc("GET /overview", h.overview)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answer(w, nil) })
	mux.HandleFunc("GET /readyz", h.ready)
	mux.HandleFunc("GET /wait", h.wait)
	for pattern, control := range map[string]http.HandlerFunc{
		"POST /pause":              h.pause,
		"POST /resume":             h.resume,
		"POST /resync":             h.resync,
		"GET /debug/pprof/profile": pprof.Profile,
		"GET /debug/pprof/trace":   pprof.Trace,
		// Not pprof.Cmdline: the arguments may hold passwords.
		"GET /debug/pprof/": pprof.Index,
	} {
		mux.Handle(pattern, guard(options.Token, control))
	}
	return mux
}

func (h *handler) status(w http.ResponseWriter, _ *http.Request) { sendJSON(w, h.current()) }

// current has no nil lists: scripts iterate over them, and null would break that.
func (h *handler) current() status.Status {
	s := h.pipeline.Status()
	s.Tables, s.Sources, s.Events = orEmpty(s.Tables), orEmpty(s.Sources), orEmpty(s.Events)
	return s
}

func sendJSON(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(v)
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func (h *handler) ready(w http.ResponseWriter, _ *http.Request) {
	s := h.pipeline.Status()
	if reason := s.Unready(h.MaxLag); reason != "" {
		http.Error(w, reason, http.StatusServiceUnavailable)
		return
	}
	answer(w, nil)
}

func (h *handler) wait(w http.ResponseWriter, r *http.Request) {
	// Waiting makes the pipeline commit early, which is no business of another site's page.
	if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
		http.Error(w, "another site cannot call /wait", http.StatusForbidden)
		return
	}
	h.within(w, r, "the target has not caught up", h.pipeline.Wait)
}

func (h *handler) pause(w http.ResponseWriter, r *http.Request) {
	if d, ok := duration(w, r, "for"); ok {
		h.within(w, r, "the pipeline has not come to a halt", func(ctx context.Context) error { return h.pipeline.Pause(ctx, d) })
	}
}

func (h *handler) resume(w http.ResponseWriter, _ *http.Request) {
	h.pipeline.Resume()
	answer(w, nil)
}

func (h *handler) resync(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil || len(r.Form["table"]) == 0 {
		http.Error(w, "name the tables, as in table=shop.orders", http.StatusBadRequest)
		return
	}
	h.within(w, r, "the pipeline has not taken the request", func(ctx context.Context) error { return h.pipeline.Resync(ctx, r.Form["table"]...) })
}

// within runs work under the request's timeout parameter, if any, and answers with its outcome.
func (h *handler) within(w http.ResponseWriter, r *http.Request, unfinished string, work func(context.Context) error) {
	timeout, ok := duration(w, r, "timeout")
	if !ok {
		return
	}
	ctx := r.Context()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	switch err := work(ctx); {
	case err != nil && r.Context().Err() != nil:
		http.Error(w, "the daemon is stopping or reloading", http.StatusServiceUnavailable)
	case err != nil && ctx.Err() != nil:
		http.Error(w, fmt.Sprintf("%s after %s (%s)", unfinished, timeout, h.situation()), http.StatusGatewayTimeout)
	case err != nil && errors.Is(err, h.ErrNoTable):
		http.Error(w, err.Error(), http.StatusNotFound)
	default:
		answer(w, err)
	}
}

func (h *handler) situation() string {
	s := h.pipeline.Status()
	text := fmt.Sprintf("state: %s; lag: %s; tables: %s", s.State, status.Span(s.Lag()), s.Totals())
	if s.State == status.Retrying {
		text += "; last error: " + s.LastError
	}
	return text
}

// duration reads an optional parameter, and answers the request itself if that is malformed.
func duration(w http.ResponseWriter, r *http.Request, name string) (time.Duration, bool) {
	text := r.FormValue(name)
	d, err := time.ParseDuration(text)
	if text != "" && (err != nil || d < 0) {
		http.Error(w, name+" must be a time such as 30s or 2h", http.StatusBadRequest)
		return 0, false
	}
	return d, true
}

func answer(w http.ResponseWriter, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	fmt.Fprintln(w, "ok")
}
