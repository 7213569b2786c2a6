package dbtest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// fetch returns the prefix of a server in the cache. Debian has one version of MariaDB and of PostgreSQL;
// MySQL and particular versions come from conda-forge.
func fetch(flavor Flavor, version string) (string, error) {
	return cached(string(flavor)+version, func(dir string) error {
		var debianErr error
		if version == "" {
			packages := []string{"postgresql"}
			if flavor == FlavorMariaDB {
				packages = []string{"mariadb-server", "mariadb-client"}
			}
			if debianErr = unpackDebian(dir, packages); debianErr == nil {
				return nil
			}
			if err := os.RemoveAll(dir); err != nil {
				return err
			}
		}
		if err := installConda(dir, condaPackages(flavor, version)); err != nil {
			return errors.Join(debianErr, err)
		}
		return nil
	})
}

func condaPackages(flavor Flavor, version string) []string {
	pin := ""
	if version != "" {
		pin = "=" + version
	}
	switch {
	case flavor == FlavorPostgres:
		return []string{"postgresql" + pin, "tzdata"} // older builds forget to depend on it
	case flavor == FlavorMariaDB:
		return []string{"mariadb" + pin}
	case strings.HasPrefix(version, "5"):
		return []string{"mysql" + pin}
	}
	return []string{"mysql-server" + pin, "mysql-client" + pin}
}

func installConda(dir string, packages []string) error {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return errors.New("micromamba, which installs from conda-forge, is not on PATH")
	}
	fmt.Fprintf(os.Stderr, "dbtest: installing %s from conda-forge into %s\n", strings.Join(packages, " "), dir)
	args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
	_, err := output(exec.Command("micromamba", append(args, packages...)...))
	return err
}

// unpackDebian unpacks the packages, and what they need and the machine lacks, under dir.
// apt keeps its lists in the scratch folder, so this needs no root and changes nothing on the machine.
func unpackDebian(dir string, packages []string) error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return errors.New("apt-get, which fetches Debian's packages, is not on PATH")
	}
	fmt.Fprintf(os.Stderr, "dbtest: unpacking Debian's %s into %s\n", strings.Join(packages, " "), dir)
	work, err := ScratchDir("apt")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	for _, sub := range []string{filepath.Join(work, "lists/partial"), filepath.Join(work, "cache/archives/partial"), dir} {
		if err := os.MkdirAll(sub, 0o755); err != nil {
			return err
		}
	}
	apt := func(args ...string) (string, error) {
		options := []string{"-q", "-o", "Dir::State::Lists=" + work + "/lists", "-o", "Dir::Cache=" + work + "/cache", "-o", "Debug::NoLocking=1"}
		cmd := exec.Command("apt-get", append(options, args...)...)
		cmd.Dir = work
		return output(cmd)
	}
	if _, err := apt("update"); err != nil {
		return err
	}
	plan, err := apt(append([]string{"install", "--simulate", "--no-install-recommends"}, packages...)...)
	if err != nil {
		return err
	}
	download := []string{"download"}
	for line := range strings.Lines(plan) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "Inst" {
			download = append(download, words[1])
		}
	}
	if _, err := apt(download...); err != nil {
		return err
	}
	for _, deb := range glob(work, "*.deb") {
		if _, err := output(exec.Command("dpkg-deb", "--extract", deb, dir)); err != nil {
			return err
		}
	}
	return nil
}
