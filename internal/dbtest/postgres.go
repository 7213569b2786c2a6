package dbtest

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// Postgres is a running PostgreSQL server or Greenplum cluster.
type Postgres struct {
	Build
	AdminURL string // a superuser's, for the database postgres
	Addr     string // host:port
	CAFile   string // with Options.TLS

	// Coordinator is the server that clients reach, and on PostgreSQL the only one.
	// It is nil for a cluster given by URL, which the harness cannot stop.
	Coordinator *Node
	Segments    []*Node

	dir   string
	owner *syscall.Credential
}

// ErrNotOurs is the answer to configuring or restarting a cluster that was given by URL.
var ErrNotOurs = errors.New("a cluster given by URL cannot be configured or restarted; set GPHOME instead")

// StartPostgres starts a new, empty PostgreSQL server, or a Greenplum cluster with two segments.
func StartPostgres(b Build, options Options) (*Postgres, error) {
	if b.url != "" {
		if options.TLS || options.TimeZone != "" || len(options.Settings) > 0 {
			return nil, ErrNotOurs
		}
		u, err := url.Parse(b.url)
		if err != nil || u.Host == "" {
			return nil, errors.New("PLUMLINE_TEST_GREENPLUM_URL must look like postgres://user:password@host:port/database")
		}
		return &Postgres{Build: b, AdminURL: b.url, Addr: u.Host}, nil
	}
	s := &Postgres{Build: b}
	if err := s.create(options); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Postgres) create(options Options) (err error) {
	if s.dir, err = ScratchDir(s.Name); err != nil {
		return err
	}
	if s.owner, err = serverAccount(); err != nil {
		return err
	}
	if s.Coordinator, err = s.newNode("data"); err != nil {
		return err
	}
	password := token(20)
	s.Addr = loopback(s.Coordinator.Port)
	admin := url.URL{Scheme: "postgres", User: url.UserPassword("admin", password), Host: s.Addr, Path: "/postgres", RawQuery: "sslmode=disable"}
	if options.TLS {
		if err := WriteCertificates(s.dir); err != nil {
			return err
		}
		s.CAFile = filepath.Join(s.dir, "ca.crt")
		admin.RawQuery = "sslmode=verify-full&sslrootcert=" + url.QueryEscape(s.CAFile)
	}
	s.AdminURL = admin.String()
	if err := s.initdb(password, options); err != nil {
		return err
	}
	if s.IsGreenplum() {
		if err := s.addSegments(); err != nil {
			return err
		}
	}
	if options.TLS {
		if err := s.requireTLS(); err != nil {
			return err
		}
	}
	return s.Restart(options.Settings...)
}

func (s *Postgres) authMethod() string {
	if s.IsGreenplum() {
		return "md5"
	}
	return "scram-sha-256"
}

func (s *Postgres) initdb(password string, options Options) error {
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(password), 0o600); err != nil {
		return err
	}
	if err := handOver(s.dir, s.owner); err != nil {
		return err
	}
	if _, err := output(s.asOwner(s.Command([]string{"initdb"}, "--pgdata", s.Coordinator.DataDir, "--username=admin",
		"--pwfile", passwordFile, "--auth", s.authMethod(), "--encoding=UTF8", "--locale=C", "-N"))); err != nil {
		return err
	}
	// Dynamic shared memory goes into the data folder, so that nothing is left elsewhere after a crash.
	settings := []string{"listen_addresses=127.0.0.1", "unix_socket_directories=", "dynamic_shared_memory_type=mmap", "timezone=UTC"}
	if !options.Durable {
		settings = append(settings, "fsync=off", "full_page_writes=off")
	}
	if options.TimeZone != "" {
		settings = append(settings, "timezone="+options.TimeZone)
	}
	return s.Coordinator.Set(settings...)
}

func (s *Postgres) requireTLS() error {
	rule := fmt.Sprintf("hostssl all all 127.0.0.1/32 %s\n", s.authMethod())
	if err := os.WriteFile(filepath.Join(s.Coordinator.DataDir, "pg_hba.conf"), []byte(rule), 0o600); err != nil {
		return err
	}
	return s.Coordinator.Set("ssl=on", "ssl_cert_file="+s.dir+"/server.crt", "ssl_key_file="+s.dir+"/server.key")
}

func (s *Postgres) asOwner(cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	cmd.Env = append(cmd.Environ(), "LC_ALL=C")
	if s.IsGreenplum() {
		home := filepath.Dir(filepath.Dir(s.server))
		cmd.Env = append(cmd.Env, "GPHOME="+home, "LD_LIBRARY_PATH="+filepath.Join(home, "lib"))
	}
	return cmd
}

// nodes lists the coordinator first, which is the order for stopping.
func (s *Postgres) nodes() []*Node {
	if s.Coordinator == nil {
		return nil
	}
	return append([]*Node{s.Coordinator}, s.Segments...)
}

// Restart starts every node on its old port and data, stopping those that run first.
// The settings, "name=value", go to every node and stay.
func (s *Postgres) Restart(settings ...string) error {
	if s.Coordinator == nil {
		return ErrNotOurs
	}
	s.Stop()
	for _, n := range slices.Backward(s.nodes()) {
		if err := n.Restart(settings...); err != nil {
			return err
		}
	}
	return nil
}

// Stop shuts every node down cleanly.
func (s *Postgres) Stop() {
	for _, n := range s.nodes() {
		n.Stop()
	}
}

// Kill crashes every node.
func (s *Postgres) Kill() {
	for _, n := range s.nodes() {
		n.Kill()
	}
}

// Close ends the server and removes its files.
func (s *Postgres) Close() {
	s.Kill()
	if s.dir != "" {
		_ = os.RemoveAll(s.dir)
	}
}
