package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A Server holds the TCP port and the private socket. It outlives a reload, which swaps its handler.
type Server struct {
	tcp, private net.Listener
	// host is the name that the user gave, and loopback says that only this machine can connect.
	host     string
	loopback bool

	http    http.Server
	start   sync.Once
	serving sync.WaitGroup
	current atomic.Pointer[tenant]
}

type tenant struct {
	ctx     context.Context
	handler http.Handler
}

// Listen opens the port and the socket. Requests wait until Serve is called.
func Listen(address string) (*Server, error) {
	tcp, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use, perhaps by another plumline; choose another address with --listen", address)
	} else if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	bound := tcp.Addr().(*net.TCPAddr)
	private, err := listenPrivate(socketName(bound))
	if err != nil {
		_ = tcp.Close()
		return nil, fmt.Errorf("control socket: %w", err)
	}
	s := &Server{tcp: tcp, private: private, loopback: bound.IP.IsLoopback()}
	s.host, _, _ = net.SplitHostPort(address)
	s.http = http.Server{
		Handler:           http.HandlerFunc(s.handle),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			if local, ok := c.(*net.UnixConn); ok && isOwner(local) {
				return context.WithValue(ctx, trusted{}, true)
			}
			return ctx
		},
	}
	return s, nil
}

// socketName derives the private socket from the port, so that --listen finds both.
func socketName(a *net.TCPAddr) string {
	if a.IP == nil || a.IP.IsUnspecified() {
		return fmt.Sprintf("plumline-%d", a.Port)
	}
	return "plumline-" + a.String()
}

// Addr returns the TCP address, with the port that was picked for port 0.
func (s *Server) Addr() string { return s.tcp.Addr().String() }

// Serve passes requests to h from now on, and returns at once. Those requests end with ctx.
func (s *Server) Serve(ctx context.Context, h http.Handler) {
	s.current.Store(&tenant{ctx, h})
	s.start.Do(func() {
		for _, l := range []net.Listener{s.tcp, s.private} {
			s.serving.Go(func() { _ = s.http.Serve(l) })
		}
	})
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	named := s.host != "" && strings.HasPrefix(r.Host, s.host+":")
	if s.loopback && r.Context().Value(trusted{}) == nil && !named && !isLocalName(r.Host) {
		http.Error(w, "use the daemon's IP address or localhost as the host name", http.StatusForbidden)
		return
	}
	t := s.current.Load()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	t.handler.ServeHTTP(w, r.WithContext(ctx))
}

// Close gives requests a moment to finish, and then ends them.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.http.Shutdown(ctx)
	_, _, _ = s.http.Close(), s.tcp.Close(), s.private.Close()
	s.serving.Wait()
}
