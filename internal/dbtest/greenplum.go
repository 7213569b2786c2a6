package dbtest

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

const segmentCount = 2

// addSegments turns an initialised data folder into a Greenplum 6 cluster. It takes the steps of
// gpinitsystem, which itself needs Python 2 and ssh to the local host.
func (s *Postgres) addSegments() error {
	if s.AtLeast("7") {
		return fmt.Errorf("only Greenplum 6 can be started from GPHOME; give %s by PLUMLINE_TEST_GREENPLUM_URL", s.Build)
	}
	// The coordinator opens several connections to a segment for each of its own.
	if err := s.Coordinator.Set("max_connections=400", "max_prepared_transactions=150", "shared_buffers=128MB", "logging_collector=off"); err != nil {
		return err
	}
	for i := range segmentCount {
		n, err := s.newNode("segment" + strconv.Itoa(i))
		if err != nil {
			return err
		}
		if _, err := output(s.asOwner(exec.Command("cp", "-Rp", s.Coordinator.DataDir, n.DataDir))); err != nil {
			return err
		}
		s.Segments = append(s.Segments, n)
	}
	var register strings.Builder
	for i, n := range s.nodes() {
		dbid, content := i+1, i-1
		if err := os.WriteFile(filepath.Join(n.DataDir, "internal.auto.conf"), fmt.Appendf(nil, "gp_dbid=%d\n", dbid), 0o600); err != nil {
			return err
		}
		if err := n.Set("gp_contentid=" + strconv.Itoa(content)); err != nil {
			return err
		}
		fmt.Fprintf(&register, "INSERT INTO gp_segment_configuration (dbid, content, role, preferred_role, mode, status, port, hostname, address, datadir) "+
			"VALUES (%d, %d, 'p', 'p', 'n', 'u', %d, 'localhost', '127.0.0.1', %s)\n", dbid, content, n.Port, quoteLiteral(n.DataDir))
	}
	if err := handOver(s.dir, s.owner); err != nil {
		return err
	}
	single := s.asOwner(programAt(s.server, "--single", "-D", s.Coordinator.DataDir, "-O",
		"-c", "gp_session_role=utility", "-c", "exit_on_error=on", "postgres"))
	single.Stdin = strings.NewReader(register.String())
	if _, err := output(single); err != nil {
		return err
	}
	return s.Coordinator.Set("max_connections=150")
}

// EnableGpfdists gives the segments of a cluster with Options.TLS what they need for gpfdists, and
// returns the files for the other end.
func (s *Postgres) EnableGpfdists() (certFile, keyFile string, err error) {
	for _, n := range s.Segments {
		dir := filepath.Join(n.DataDir, "gpfdists")
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", "", err
		}
		for from, to := range map[string]string{"ca.crt": "root.crt", "server.crt": "client.crt", "server.key": "client.key"} {
			if err := os.Link(filepath.Join(s.dir, from), filepath.Join(dir, to)); err != nil {
				return "", "", err
			}
		}
		if err := handOver(dir, s.owner); err != nil {
			return "", "", err
		}
	}
	return filepath.Join(s.dir, "server.crt"), filepath.Join(s.dir, "server.key"), nil
}

// pingSegment connects in utility mode, the only one in which a segment talks to clients.
func (n *Node) pingSegment() error {
	u, err := url.Parse(n.cluster.AdminURL)
	if err != nil {
		return err
	}
	u.Host, u.RawQuery = loopback(n.Port), "sslmode=disable&gp_session_role=utility"
	return runPostgres(u.String(), "SELECT 1")
}
