package e2e_test

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// faultProxy is the network between a daemon and one server.
type faultProxy struct {
	addr string

	mu      sync.Mutex
	flowing *sync.Cond
	server  string
	links   map[*proxyLink]bool
	stalled bool
	trap    *proxyTrap
}

type proxyLink struct {
	client, server *net.TCPConn
	// mute links swallow all data, and tell neither end that the other has gone.
	mute atomic.Bool
}

// A proxyTrap cuts off the first client that sends the text, which still reaches the server.
type proxyTrap struct {
	text   []byte
	delay  time.Duration
	sprung atomic.Bool
}

func newFaultProxy(t *testing.T, server string) *faultProxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	x := &faultProxy{addr: listener.Addr().String(), server: server, links: map[*proxyLink]bool{}}
	x.flowing = sync.NewCond(&x.mu)
	t.Cleanup(func() {
		listener.Close()
		x.reset()
		x.stall(false)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go x.connect(client.(*net.TCPConn))
		}
	}()
	return x
}

func (p *pipeline) proxySource() *faultProxy {
	x := newFaultProxy(p.t, p.src.Server.Addr)
	p.Source = strings.Replace(p.Source, p.src.Server.Addr, x.addr, 1)
	return x
}

func (p *pipeline) proxyTarget() *faultProxy {
	x := newFaultProxy(p.t, p.dst.Server.Addr)
	p.Target = strings.Replace(p.Target, p.dst.Server.Addr, x.addr, 1)
	return x
}

func (x *faultProxy) connect(client *net.TCPConn) {
	x.mu.Lock()
	defer x.mu.Unlock()
	server, err := net.Dial("tcp", x.server)
	if err != nil {
		client.Close()
		return
	}
	l := &proxyLink{client: client, server: server.(*net.TCPConn)}
	x.links[l] = true
	go x.relay(l, l.client, l.server)
	go x.relay(l, l.server, l.client)
}

func (x *faultProxy) relay(l *proxyLink, from, to *net.TCPConn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if trap := x.admit(buffer[:n], from == l.client && !l.mute.Load()); trap != nil {
			l.mute.Store(true)
			l.client.Close()
			time.Sleep(trap.delay)
			_, _ = to.Write(buffer[:n])
			_ = to.CloseWrite()
			trap.sprung.Store(true)
			return
		}
		if err == nil && !l.mute.Load() {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			break
		}
	}
	if !l.mute.Load() {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.links, l)
		from.Close()
		to.Close()
	}
}

// admit blocks during a stall, and returns the trap that the data springs, if any.
func (x *faultProxy) admit(data []byte, request bool) (trap *proxyTrap) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for x.stalled {
		x.flowing.Wait()
	}
	if request && x.trap != nil && bytes.Contains(data, x.trap.text) {
		trap, x.trap = x.trap, nil
	}
	return trap
}

// reset ends every connection with a TCP reset.
func (x *faultProxy) reset() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for l := range x.links {
		for _, c := range []*net.TCPConn{l.client, l.server} {
			_ = c.SetLinger(0)
			c.Close()
		}
	}
	clear(x.links)
}

func (x *faultProxy) stall(on bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.stalled = on
	x.flowing.Broadcast()
}

// halfOpen silences the present connections for good, as a firewall that forgets them does.
func (x *faultProxy) halfOpen() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for l := range x.links {
		l.mute.Store(true)
	}
}

// moveTo hands the address to another server.
func (x *faultProxy) moveTo(server string) {
	x.mu.Lock()
	x.server = server
	x.mu.Unlock()
	x.reset()
}

// loseCommitAnswer cuts off the next client that commits. The server gets the COMMIT after the delay.
func (x *faultProxy) loseCommitAnswer(delay time.Duration) (sprung func() bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.trap = &proxyTrap{text: []byte("COMMIT\x00"), delay: delay}
	return x.trap.sprung.Load
}
