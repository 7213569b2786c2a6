package dbtest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Flavor is a kind of server.
type Flavor string

// The kinds of server that the harness runs.
const (
	FlavorMySQL     Flavor = "mysql"
	FlavorMariaDB   Flavor = "mariadb"
	FlavorPostgres  Flavor = "postgres"
	FlavorGreenplum Flavor = "greenplum"
)

// Build is one installation of a server.
type Build struct {
	Name    string // names subtests, such as "mysql8.4" or "postgres15"
	Flavor  Flavor
	Version string // such as "8.4.2"; empty for a cluster given by URL

	server string // path of mysqld, mariadbd or postgres
	url    string // set instead of server for a cluster that someone else runs
}

// IsMariaDB reports whether the build is MariaDB.
func (b Build) IsMariaDB() bool { return b.Flavor == FlavorMariaDB }

// IsGreenplum reports whether the build is Greenplum.
func (b Build) IsGreenplum() bool { return b.Flavor == FlavorGreenplum }

// AtLeast reports whether the build is the given version, such as "8.0.30", or a later one.
func (b Build) AtLeast(version string) bool {
	return slices.Compare(versionParts(b.Version), versionParts(version)) >= 0
}

func (b Build) String() string { return strings.TrimSpace(string(b.Flavor) + " " + b.Version) }

func versionParts(version string) []int {
	parts := make([]int, 3)
	for i, s := range strings.SplitN(version, ".", 3) {
		parts[i], _ = strconv.Atoi(s)
	}
	return parts
}

// Command prepares the first of the named programs that comes with the build or is on PATH.
func (b Build) Command(names []string, args ...string) *exec.Cmd {
	bin := filepath.Dir(b.server)
	for _, dir := range []string{bin, filepath.Join(bin, "..", "bin"), filepath.Join(bin, "..", "scripts")} {
		for _, name := range names {
			if path := filepath.Join(dir, name); b.server != "" && exists(path) {
				return programAt(path, args...)
			}
		}
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return exec.Command(path, args...)
		}
	}
	return exec.Command(names[0], args...)
}

// programAt lets a program from unpacked Debian packages find the libraries unpacked beside it.
func programAt(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = os.Environ()
	if root, _, ok := strings.Cut(path, "/usr/"); ok && root != "" {
		libs, _ := filepath.Glob(root + "/usr/lib/*-linux-gnu*")
		more, _ := filepath.Glob(root + "/lib/*-linux-gnu*")
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+strings.Join(append(libs, more...), ":"))
	}
	return cmd
}

// SourceBuilds returns the sources that PLUMLINE_TEST_SOURCES names, fetching those that are missing.
// By default they are MySQL and MariaDB, as far as they can be had.
func SourceBuilds() ([]Build, error) { return sourceBuilds() }

// TargetBuilds returns the targets that PLUMLINE_TEST_TARGETS names, fetching those that are missing.
// By default they are PostgreSQL and, where the environment has one, Greenplum.
func TargetBuilds() ([]Build, error) { return targetBuilds() }

// AnySource is for a program that needs just one source. Unless PLUMLINE_TEST_SOURCES says otherwise,
// it fetches nothing while either kind is installed.
func AnySource() (Build, error) {
	if os.Getenv("PLUMLINE_TEST_SOURCES") != "" {
		builds, err := SourceBuilds()
		if err != nil {
			return Build{}, err
		}
		return builds[0], nil
	}
	if b, err := firstBuild(installedServers(FlavorMySQL), "", "", "PATH"); err == nil {
		return b, nil
	}
	b, debianErr := FindBuild("mariadb")
	if debianErr == nil {
		return b, nil
	}
	b, err := FindBuild("mysql")
	if err != nil {
		return b, errors.Join(debianErr, err)
	}
	return b, nil
}

var (
	sourceBuilds = sync.OnceValues(func() ([]Build, error) {
		return chooseBuilds("PLUMLINE_TEST_SOURCES", "mysql", "mariadb")
	})
	targetBuilds = sync.OnceValues(func() ([]Build, error) {
		if os.Getenv("GPHOME") != "" || os.Getenv("PLUMLINE_TEST_GREENPLUM_URL") != "" {
			return chooseBuilds("PLUMLINE_TEST_TARGETS", "postgres", "greenplum")
		}
		return chooseBuilds("PLUMLINE_TEST_TARGETS", "postgres")
	})
)

// chooseBuilds insists on every server that was asked for, but only on one of the defaults.
func chooseBuilds(variable string, defaults ...string) ([]Build, error) {
	names := strings.FieldsFunc(os.Getenv(variable), func(r rune) bool { return r == ',' || r == ' ' })
	asked := len(names) > 0
	if !asked {
		names = defaults
	}
	var builds []Build
	var missing []error
	for _, name := range names {
		b, err := FindBuild(name)
		switch {
		case err == nil:
			builds = append(builds, b)
		case asked || name == "greenplum":
			return nil, err
		default:
			missing = append(missing, err)
		}
	}
	if len(builds) == 0 {
		return nil, errors.Join(missing...)
	}
	for _, err := range missing {
		fmt.Fprintln(os.Stderr, "dbtest: left out:", err)
	}
	return builds, nil
}

var buildName = regexp.MustCompile(`^(mysql|mariadb|postgres)([\d.]*)$`)

// FindBuild resolves a name such as "mysql8.4", or an install prefix. It prefers an installed server,
// then one in the cache, and else fetches one into the cache.
func FindBuild(name string) (Build, error) {
	if name == "greenplum" {
		if url := os.Getenv("PLUMLINE_TEST_GREENPLUM_URL"); url != "" {
			return Build{Name: name, Flavor: FlavorGreenplum, url: url}, nil
		}
		if name = os.Getenv("GPHOME"); name == "" {
			return Build{}, errors.New("greenplum: set GPHOME or PLUMLINE_TEST_GREENPLUM_URL")
		}
	}
	if strings.Contains(name, "/") {
		prefix, err := filepath.Abs(name)
		if err != nil {
			return Build{}, err
		}
		return firstBuild(serversUnder(prefix), "", "", prefix)
	}
	m := buildName.FindStringSubmatch(name)
	if m == nil {
		return Build{}, fmt.Errorf("unknown server %q: give a name such as mysql8.4, mariadb, postgres or greenplum, or an install prefix", name)
	}
	flavor, version := Flavor(m[1]), m[2]
	if b, err := firstBuild(installedServers(flavor), flavor, version, name); err == nil {
		return b, nil
	}
	if flavor == FlavorMySQL && version == "" {
		version = "8.4"
	}
	prefix, err := fetch(flavor, version)
	if err != nil {
		return Build{}, fmt.Errorf("%s is not installed and could not be fetched: %w", name, err)
	}
	return firstBuild(serversUnder(prefix), flavor, version, prefix)
}

func installedServers(flavor Flavor) []string {
	programs, patterns := []string{"mariadbd", "mysqld"}, []string{"/usr/sbin/mariadbd", "/usr/sbin/mysqld", "/usr/local/mysql/bin/mysqld"}
	if flavor == FlavorPostgres {
		programs, patterns = []string{"postgres"}, []string{"/usr/lib/postgresql/*/bin/postgres", "/usr/pgsql-*/bin/postgres"}
	}
	var paths []string
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			paths = append(paths, path)
		}
	}
	return append(paths, glob("", patterns...)...)
}

func serversUnder(prefix string) []string {
	return glob(prefix, "bin/mariadbd", "bin/mysqld", "sbin/mariadbd", "sbin/mysqld", "bin/postgres",
		"usr/sbin/mariadbd", "usr/lib/postgresql/*/bin/postgres")
}

// glob lists each pattern's matches last first, which puts newer versions ahead.
func glob(prefix string, patterns ...string) []string {
	var paths []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(prefix, pattern))
		slices.Reverse(matches)
		paths = append(paths, matches...)
	}
	return paths
}

// firstBuild returns the first server of the flavor and version; empty ones match any.
func firstBuild(servers []string, flavor Flavor, version, where string) (Build, error) {
	problems := []error{fmt.Errorf("no usable server in %s", where)}
	for _, server := range servers {
		b, err := identify(server)
		if err != nil {
			problems = append(problems, err)
		} else if (flavor == "" || b.Flavor == flavor) && (version == "" || strings.HasPrefix(b.Version+".", version+".")) {
			return b, nil
		}
	}
	return Build{}, errors.Join(problems...)
}

var versionNumber = regexp.MustCompile(`(?:Ver|\)) (\d+)\.(\d+)(\.\d+)?`)

func identify(server string) (Build, error) {
	server, err := filepath.EvalSymlinks(server)
	if err != nil {
		return Build{}, err
	}
	out, err := output(programAt(server, "--version"))
	if err == nil && strings.Contains(out, "Greenplum") {
		out, err = output(programAt(server, "--gp-version"))
	}
	if err != nil {
		return Build{}, err
	}
	m := versionNumber.FindStringSubmatch(out)
	if m == nil {
		return Build{}, fmt.Errorf("%s: no version in %q", server, out)
	}
	b := Build{Flavor: FlavorMySQL, Version: m[1] + "." + m[2] + m[3], server: server}
	series := m[1] + "." + m[2]
	switch {
	case strings.Contains(out, "MariaDB"):
		b.Flavor = FlavorMariaDB
	case strings.Contains(out, "Greenplum"):
		b.Flavor, series = FlavorGreenplum, m[1]
	case strings.Contains(out, "PostgreSQL"):
		b.Flavor, series = FlavorPostgres, m[1]
	}
	b.Name = string(b.Flavor) + series
	return b, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
