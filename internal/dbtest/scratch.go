package dbtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

// scratch is the one folder of this process. A janitor removes it when the last holder of a pipe is gone:
// this process and the watchdog of each child. That works after SIGKILL, when no Go code can run.
var scratch struct {
	sync.Mutex
	dir       string
	hold      *os.File
	janitor   *exec.Cmd
	processes map[*Process]bool
	ports     map[int]bool
}

// openScratch needs the lock to be held.
func openScratch() error {
	if scratch.dir != "" {
		return nil
	}
	dir, err := os.MkdirTemp("", "plumline-")
	if err != nil {
		return err
	}
	// A server that runs as another user must be able to reach its own folder inside.
	if err := os.Chmod(dir, 0o711); err != nil {
		return err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	janitor := exec.Command("sh", "-c", `read _; rm -rf "$1" || { sleep 2; rm -rf "$1"; }`, "janitor", dir)
	janitor.Stdin = r
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := janitor.Start(); err != nil {
		return errors.Join(err, w.Close(), os.Remove(dir))
	}
	scratch.dir, scratch.hold, scratch.janitor = dir, w, janitor
	scratch.processes = map[*Process]bool{}
	return nil
}

// ScratchDir makes a new folder that lasts no longer than this process.
func ScratchDir(name string) (string, error) {
	scratch.Lock()
	defer scratch.Unlock()
	if err := openScratch(); err != nil {
		return "", err
	}
	return os.MkdirTemp(scratch.dir, name+"-")
}

// Shutdown ends every process that the harness started and removes the scratch folder.
func Shutdown() {
	scratch.Lock()
	processes, hold, janitor := scratch.processes, scratch.hold, scratch.janitor
	scratch.dir, scratch.processes = "", nil
	scratch.Unlock()
	if processes == nil {
		return
	}
	var wg sync.WaitGroup
	for p := range processes {
		wg.Go(p.Kill)
	}
	wg.Wait()
	hold.Close()
	_ = janitor.Wait()
}

// FreePort returns a loopback port that nothing listens on and that this process has not handed out.
// It lies below the ephemeral range, so that no outgoing connection takes it while a server restarts.
func FreePort() (int, error) {
	scratch.Lock()
	defer scratch.Unlock()
	if scratch.ports == nil {
		scratch.ports = map[int]bool{}
	}
	for range 1000 {
		port := 12000 + mathrand.IntN(20000)
		if scratch.ports[port] {
			continue
		}
		if l, err := net.Listen("tcp", loopback(port)); err == nil {
			scratch.ports[port] = true
			return port, l.Close()
		}
	}
	return 0, errors.New("no free port on loopback")
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// token returns n random characters that need no quoting in a name, a password or a URL.
func token(n int) string { return strings.ToLower(rand.Text()[:n]) }
