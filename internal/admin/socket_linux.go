package admin

import (
	"net"
	"os"
	"syscall"
)

// socketPath is in the abstract namespace, which has the same reach as a loopback port, needs no
// directory that both sides agree on, and leaves nothing behind. It has no permissions either.
func socketPath(name string) string { return "@" + name }

func listenPrivate(name string) (net.Listener, error) { return net.Listen("unix", socketPath(name)) }

func isOwner(c *net.UnixConn) (owner bool) {
	raw, err := c.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
		owner = err == nil && (peer.Uid == 0 || int(peer.Uid) == os.Geteuid())
	})
	return owner
}
