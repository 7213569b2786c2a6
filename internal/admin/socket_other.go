//go:build !linux

package admin

import (
	"net"
	"os"
	"path/filepath"
)

// socketPath lies in a directory that only this user can enter. It is empty if the user has none.
func socketPath(name string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "plumline", name)
}

func listenPrivate(name string) (net.Listener, error) {
	if _, err := os.UserCacheDir(); err != nil {
		return nil, err
	}
	path := socketPath(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// The caller holds the port that the socket is named after, so this one is a dead daemon's.
	_ = os.Remove(path)
	return net.Listen("unix", path)
}

func isOwner(*net.UnixConn) bool { return true }
