package dbtest

import (
	"os"
	"path/filepath"
	"syscall"
)

// cacheDir is outside root's home for root, because PostgreSQL then runs as a user who cannot enter it.
func cacheDir() (string, error) {
	if dir := os.Getenv("PLUMLINE_TEST_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	if os.Geteuid() == 0 {
		return "/var/cache/plumline-test", nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "plumline-test"), err
}

// cached returns the named folder of the cache, after fill has made it if it was not there.
// Test binaries run side by side, hence the lock; a marker exposes a folder whose maker was killed.
func cached(name string, fill func(dir string) error) (string, error) {
	root, err := cacheDir()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return "", err
	}
	dir := filepath.Join(root, name)
	lock, err := os.OpenFile(dir+".lock", os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	marker := dir + ".unfinished"
	if exists(dir) && !exists(marker) {
		return dir, nil
	}
	if err := os.WriteFile(marker, nil, 0o644); err != nil {
		return "", err
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", err
	}
	return dir, os.Remove(marker)
}
