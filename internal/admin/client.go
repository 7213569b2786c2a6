package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/plumline/plumline/internal/status"
)

// ErrNoDaemon says that nothing answers at a client's address.
var ErrNoDaemon = errors.New("no daemon answers")

// A Client talks to a daemon.
type Client struct {
	address, token string
	http           http.Client
}

// NewClient returns a client of the daemon that listens at address. Without a token it prefers the
// private socket.
func NewClient(address, token string) *Client {
	c := &Client{address: address, token: token}
	c.http.Transport = &http.Transport{DialContext: c.dial, DisableKeepAlives: true}
	return c
}

// dial reaches the port first in any case, to learn whether the daemon is on this machine.
func (c *Client) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 5 * time.Second}
	conn, err := dialer.DialContext(ctx, "tcp", c.address)
	if err != nil {
		return nil, fmt.Errorf("%w at %s; start `plumline run`, or give its address with --listen", ErrNoDaemon, c.address)
	}
	there, here := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	if c.token != "" || !there.IP.IsLoopback() && !there.IP.Equal(here.IP) {
		return conn, nil
	}
	for _, bound := range []*net.TCPAddr{there, {Port: there.Port}} {
		if private, err := dialer.DialContext(ctx, "unix", socketPath(socketName(bound))); err == nil {
			_ = conn.Close()
			return private, nil
		}
	}
	return conn, nil
}

// Status fetches the daemon's status.
func (c *Client) Status(ctx context.Context) (status.Status, error) {
	var s status.Status
	body, err := c.call(ctx, http.MethodGet, "/status", nil, 10*time.Second)
	if err == nil && (json.Unmarshal(body, &s) != nil || s.State == "") {
		err = fmt.Errorf("what answers at %s is not plumline; give the daemon's address with --listen", c.address)
	}
	return s, err
}

// Wait returns once the target shows all that the source has committed by now. A timeout of 0 is none.
func (c *Client) Wait(ctx context.Context, timeout time.Duration) error {
	return c.ask(ctx, http.MethodGet, "/wait", nil, timeout)
}

// Pause holds the pipeline for d, or with 0 until Resume, and returns once it is held.
func (c *Client) Pause(ctx context.Context, d, timeout time.Duration) error {
	return c.ask(ctx, http.MethodPost, "/pause", url.Values{"for": {d.String()}}, timeout)
}

// Resume ends a pause.
func (c *Client) Resume(ctx context.Context) error {
	return c.ask(ctx, http.MethodPost, "/resume", nil, time.Minute)
}

// Resync has tables copied again, and returns once the daemon has taken the request.
func (c *Client) Resync(ctx context.Context, tables []string, timeout time.Duration) error {
	return c.ask(ctx, http.MethodPost, "/resync", url.Values{"table": tables}, timeout)
}

// ask makes sure of the answer, since some other server's 200 must not pass for fresh data.
func (c *Client) ask(ctx context.Context, method, path string, form url.Values, timeout time.Duration) error {
	body, err := c.call(ctx, method, path, form, timeout)
	if err == nil && string(body) != "ok\n" {
		return fmt.Errorf("what answers at %s is not plumline; give the daemon's address with --listen", c.address)
	}
	return err
}

// call lets the daemon keep the timeout, as it can say what is holding things up.
func (c *Client) call(ctx context.Context, method, path string, form url.Values, timeout time.Duration) ([]byte, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout+5*time.Second, fmt.Errorf("the daemon at %s is silent", c.address))
		defer cancel()
		path += "?timeout=" + url.QueryEscape(timeout.String())
	}
	host := c.address
	if strings.HasPrefix(host, ":") {
		host = "localhost" + host
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+host+path, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if c.token != "" && method == http.MethodPost {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the daemon at %s ended before it answered", c.address)
	} else if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%.2000s", strings.TrimSpace(string(body)))
	}
	return body, err
}
