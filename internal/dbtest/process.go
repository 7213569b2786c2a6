package dbtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// patience bounds a server's start or stop. It is generous because tests share the machine.
const patience = 3 * time.Minute

// Process is a child that cannot outlive this process.
type Process struct {
	cmd   *exec.Cmd
	log   string
	fatal syscall.Signal
	done  chan struct{}
}

// watchdog signals the process group if its input ends without the line that says the child has ended.
const watchdog = `read _ && exit
kill -"$2" -"$1"; kill -CONT -"$1"
for i in 1 2 3 4 5; do kill -0 "$1" || exit; sleep 1; done
kill -KILL -"$1"`

// Spawn starts cmd and appends whatever output it has no other place for to the file log.
func Spawn(cmd *exec.Cmd, log string) (*Process, error) { return spawn(cmd, log, syscall.SIGKILL) }

func spawn(cmd *exec.Cmd, log string, fatal syscall.Signal) (*Process, error) {
	scratch.Lock()
	defer scratch.Unlock()
	if err := openScratch(); err != nil {
		return nil, err
	}
	out, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = out
	}
	if cmd.Stderr == nil {
		cmd.Stderr = out
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	dog := exec.Command("sh", "-c", watchdog, "watchdog", strconv.Itoa(cmd.Process.Pid), strconv.Itoa(int(fatal)))
	dog.ExtraFiles = []*os.File{scratch.hold}
	dog.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	leash, err := dog.StdinPipe()
	if err == nil {
		err = dog.Start()
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, err
	}
	p := &Process{cmd: cmd, log: log, fatal: fatal, done: make(chan struct{})}
	scratch.processes[p] = true
	go func() {
		_ = cmd.Wait()
		_, _ = fmt.Fprintln(leash)
		_ = dog.Wait()
		scratch.Lock()
		delete(scratch.processes, p)
		scratch.Unlock()
		close(p.done)
	}()
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the process to end.
func (p *Process) Wait() *os.ProcessState {
	<-p.done
	return p.cmd.ProcessState
}

// Stop sends sig and waits for the end, which it forces if that takes minutes.
func (p *Process) Stop(sig syscall.Signal) *os.ProcessState {
	p.Signal(sig)
	p.Signal(syscall.SIGCONT)
	select {
	case <-p.done:
	case <-time.After(patience):
		p.Signal(syscall.SIGKILL)
	}
	return p.Wait()
}

// Kill ends the process as a crash would.
func (p *Process) Kill() { p.Stop(p.fatal) }

// Log returns the end of the process's output.
func (p *Process) Log() string {
	const limit = 16 << 10
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	if len(text) > limit {
		return "...\n" + string(text[len(text)-limit:])
	}
	return string(text)
}

// Await polls ready until it succeeds, and gives up when the process ends.
func (p *Process) Await(ready func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		err := ready()
		if err == nil {
			return nil
		}
		if p.Ended() || time.Now().After(deadline) {
			return fmt.Errorf("%s did not come up: %w\n%s", filepath.Base(p.cmd.Path), err, p.Log())
		}
	}
}

// output runs a short command and puts what it printed into its error.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, out)
	}
	return string(out), nil
}
