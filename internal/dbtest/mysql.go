package dbtest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

// MySQL is a running MySQL or MariaDB server.
type MySQL struct {
	Build
	Port          int
	Addr          string // 127.0.0.1:port
	AdminUser     string
	AdminPassword string
	CAFile        string // with Options.TLS
	DataDir       string

	dir     string
	options Options
	mu      sync.Mutex
	process *Process
}

// StartMySQL starts a new, empty server that logs rows to its binary log.
func StartMySQL(b Build, options Options) (*MySQL, error) {
	template, err := mysqlTemplate(b, options.LowerCaseTableNames)
	if err != nil {
		return nil, err
	}
	s := &MySQL{Build: b, AdminUser: "admin", AdminPassword: token(20), options: options}
	if s.dir, err = ScratchDir(b.Name); err != nil {
		return nil, err
	}
	if s.Port, err = FreePort(); err != nil {
		return nil, err
	}
	s.Addr, s.DataDir = loopback(s.Port), filepath.Join(s.dir, "data")
	if err := os.CopyFS(s.DataDir, os.DirFS(template)); err != nil {
		return nil, err
	}
	if options.TLS {
		if err := WriteCertificates(s.dir); err != nil {
			return nil, err
		}
		s.CAFile = filepath.Join(s.dir, "ca.crt")
	}
	// Other users of the machine can reach loopback, so no account is left without a password.
	accounts := fmt.Sprintf(`SET sql_log_bin = 0;
CREATE USER IF NOT EXISTS admin IDENTIFIED BY '%s';
GRANT ALL ON *.* TO admin WITH GRANT OPTION;
DROP USER IF EXISTS root@localhost;
`, s.AdminPassword)
	if err := os.WriteFile(filepath.Join(s.dir, "init.sql"), []byte(accounts), 0o600); err != nil {
		return nil, err
	}
	if err := s.Restart(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// mysqlTemplate returns an initialised data folder to copy, since initialising takes many seconds.
func mysqlTemplate(b Build, lowerCase bool) (string, error) {
	id := sha256.Sum256(fmt.Append(nil, b.server, b.Version, lowerCase))
	return cached(fmt.Sprintf("data-%s-%x", b.Name, id[:4]), func(dir string) error {
		args := append(mysqlBaseArgs(b, dir, lowerCase), "--innodb-flush-log-at-trx-commit=0")
		cmd := programAt(b.server, append(args, "--initialize-insecure")...)
		if b.IsMariaDB() {
			cmd = b.Command([]string{"mariadb-install-db", "mysql_install_db"}, append(args, "--skip-test-db", "--skip-name-resolve")...)
		}
		if _, err := output(cmd); err != nil {
			return err
		}
		// Each copy must draw a server_uuid of its own.
		return os.RemoveAll(filepath.Join(dir, "auto.cnf"))
	})
}

func mysqlBaseArgs(b Build, dataDir string, lowerCase bool) []string {
	args := []string{"--no-defaults", "--basedir=" + filepath.Dir(filepath.Dir(b.server)), "--datadir=" + dataDir}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	if lowerCase {
		args = append(args, "--lower-case-table-names=1")
	}
	return args
}

func (s *MySQL) args() []string {
	o := s.options
	args := append(mysqlBaseArgs(s.Build, s.DataDir, o.LowerCaseTableNames),
		"--bind-address=127.0.0.1", "--port="+strconv.Itoa(s.Port), "--server-id="+strconv.Itoa(s.Port),
		"--socket="+s.Socket(), "--pid-file="+s.dir+"/pid", "--tmpdir="+s.dir, "--init-file="+s.dir+"/init.sql",
		"--skip-name-resolve", "--secure-file-priv="+s.dir, "--loose-mysqlx=OFF", "--max-connections=500")
	switch {
	case o.NoBinlog:
		args = append(args, "--skip-log-bin")
	case s.IsMariaDB():
		args = append(args, "--log-bin=binlog", "--binlog-format=ROW")
	default:
		args = append(args, "--log-bin=binlog")
	}
	if o.GTID && !s.IsMariaDB() {
		args = append(args, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	}
	if !o.Durable {
		// Both logs are still written at each commit, so killing the server loses nothing.
		args = append(args, "--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0", "--innodb-doublewrite=0", "--innodb-use-native-aio=0")
		if s.IsMariaDB() {
			args = append(args, "--loose-debug-no-sync")
		} else {
			args = append(args, "--innodb-flush-method=nosync")
		}
	}
	if o.TLS {
		args = append(args, "--ssl-ca="+s.CAFile, "--ssl-cert="+s.dir+"/server.crt", "--ssl-key="+s.dir+"/server.key", "--require-secure-transport=ON")
	}
	for _, setting := range o.Settings {
		args = append(args, "--"+setting)
	}
	return args
}

// Socket returns the path of the server's Unix socket.
func (s *MySQL) Socket() string { return filepath.Join(s.dir, "sock") }

// Restart starts the server on its old port and data, stopping it first if it runs.
// The settings, "name=value", stay for later restarts.
func (s *MySQL) Restart(settings ...string) error {
	s.Stop()
	s.options.Settings = append(s.options.Settings, settings...)
	cmd := programAt(s.server, s.args()...)
	if s.options.TimeZone != "" {
		cmd.Env = append(cmd.Env, "TZ="+s.options.TimeZone)
	}
	p, err := Spawn(cmd, filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.process = p
	s.mu.Unlock()
	return p.Await(func() error { return s.run("DO 1") })
}

// Process returns the server's latest process.
func (s *MySQL) Process() *Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process
}

// Stop shuts the server down cleanly.
func (s *MySQL) Stop() {
	if p := s.Process(); p != nil {
		p.Stop(syscall.SIGTERM)
	}
}

// Kill crashes the server.
func (s *MySQL) Kill() {
	if p := s.Process(); p != nil {
		p.Kill()
	}
}

// Close ends the server and removes its files.
func (s *MySQL) Close() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
}

// Client prepares the command-line client, logged in as the administrator.
func (s *MySQL) Client(args ...string) *exec.Cmd {
	login := []string{"--no-defaults", "--host=127.0.0.1", "--port=" + strconv.Itoa(s.Port), "--user=" + s.AdminUser, "--default-character-set=utf8mb4"}
	cmd := s.Command([]string{"mysql", "mariadb"}, append(login, args...)...)
	cmd.Env = append(cmd.Environ(), "MYSQL_PWD="+s.AdminPassword)
	return cmd
}

// run executes a script in a connection of its own.
func (s *MySQL) run(script string) error {
	conn, err := s.Connect("")
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Run(script)
}
