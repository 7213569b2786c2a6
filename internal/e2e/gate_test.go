package e2e_test

import (
	"io"
	"math"
	"net"
	"strings"
	"sync"
	"testing"
)

// gate stands between the daemon and its source, and holds back the source's answers once a number of
// bytes has passed. That stops a load halfway, however fast or slow the machine is.
type gate struct {
	mu            sync.Mutex
	opened        *sync.Cond
	passed, limit int
}

// gateSource reroutes the pipeline's source through a new gate.
func (p *pipeline) gateSource(limit int) *gate {
	p.t.Helper()
	g := &gate{limit: limit}
	g.opened = sync.NewCond(&g.mu)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(p.t, err)
	p.t.Cleanup(func() {
		listener.Close()
		g.open()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go g.relay(client, p.src.Server.Addr)
		}
	}()
	p.Source = strings.Replace(p.Source, p.src.Server.Addr, listener.Addr().String(), 1)
	return g
}

func (g *gate) relay(client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, io.TeeReader(server, g))
}

// Write counts bytes on their way to the daemon, and blocks while the gate is shut.
func (g *gate) Write(b []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.passed >= g.limit {
		g.opened.Wait()
	}
	g.passed += len(b)
	return len(b), nil
}

func (g *gate) awaitShut(t testing.TB, p *pipeline) {
	t.Helper()
	eventually(t, "the load is halfway", func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.passed >= g.limit || !p.Running()
	})
}

// open lets everything through from now on, and returns how many bytes have passed.
func (g *gate) open() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.limit = math.MaxInt
	g.opened.Broadcast()
	return g.passed
}
