package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/plumline/plumline/internal/e2e"
)

// usage is what one process of plumline cost, from its start.
type usage struct {
	wall, cpu  time.Duration
	machineCPU time.Duration // of all processes; zero where unknown
	peakRSS    int64         // bytes
}

// measure times work, which must start the daemon, and stops the daemon afterwards if it still runs.
func measure(daemon *e2e.Daemon, work func() error) (usage, error) {
	busy, start := machineCPU(), time.Now()
	err := work()
	u := usage{wall: time.Since(start), machineCPU: machineCPU() - busy}
	if err == nil {
		err = daemon.Stop()
	}
	if err != nil {
		return u, fmt.Errorf("%w\nlog of plumline:\n%s", err, daemon.Log())
	}
	state := daemon.Process.Wait()
	u.cpu = state.UserTime() + state.SystemTime()
	if rusage, ok := state.SysUsage().(*syscall.Rusage); ok {
		if u.peakRSS = rusage.Maxrss; runtime.GOOS != "darwin" {
			u.peakRSS <<= 10
		}
	}
	return u, nil
}

func machineCPU() time.Duration {
	const tick = 10 * time.Millisecond
	stat, _ := os.ReadFile("/proc/stat")
	var user, nice, system, idle, iowait, irq, softirq int64
	_, _ = fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &iowait, &irq, &softirq)
	return time.Duration(user+nice+system+irq+softirq) * tick
}

// processCPU returns what a running process has used so far.
func processCPU(pid int) (used time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		var nanoseconds int64
		stat, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(stat), &nanoseconds)
		used += time.Duration(nanoseconds)
	}
	return used
}
