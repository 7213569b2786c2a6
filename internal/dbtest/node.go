package dbtest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// Node is one postmaster: a PostgreSQL server, or the coordinator or a segment of Greenplum.
type Node struct {
	Port    int
	DataDir string

	cluster *Postgres
	mu      sync.Mutex
	process *Process
}

func (s *Postgres) newNode(name string) (*Node, error) {
	port, err := FreePort()
	return &Node{Port: port, DataDir: filepath.Join(s.dir, name), cluster: s}, err
}

// Set appends "name=value" settings to the node's configuration file, for its next start.
func (n *Node) Set(settings ...string) error {
	var lines strings.Builder
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		fmt.Fprintf(&lines, "%s = %s\n", name, quoteLiteral(value))
	}
	f, err := os.OpenFile(filepath.Join(n.DataDir, "postgresql.conf"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(lines.String())
	return errors.Join(err, f.Close())
}

// Restart starts the node with the further settings, stopping it first if it runs.
func (n *Node) Restart(settings ...string) error {
	n.Stop()
	if err := n.Set(settings...); err != nil {
		return err
	}
	s := n.cluster
	args := []string{"-D", n.DataDir, "-p", strconv.Itoa(n.Port)}
	if s.IsGreenplum() && n == s.Coordinator {
		args = append(args, "-E")
	}
	// SIGQUIT is PostgreSQL's own crash: no checkpoint, but its backends and System V objects go too.
	p, err := spawn(s.asOwner(programAt(s.server, args...)), n.DataDir+".log", syscall.SIGQUIT)
	if err != nil {
		return err
	}
	n.mu.Lock()
	n.process = p
	n.mu.Unlock()
	return p.Await(n.ping)
}

func (n *Node) ping() error {
	if n != n.cluster.Coordinator {
		return n.pingSegment()
	}
	return runPostgres(n.cluster.AdminURL, "SELECT 1")
}

// Process returns the node's latest postmaster.
func (n *Node) Process() *Process {
	if n == nil {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process
}

// Stop shuts the node down cleanly, without waiting for its clients.
func (n *Node) Stop() {
	if p := n.Process(); p != nil {
		p.Stop(syscall.SIGINT)
	}
}

// Kill crashes the node, so that it has to recover at its next start.
func (n *Node) Kill() {
	if p := n.Process(); p != nil {
		p.Kill()
	}
}
