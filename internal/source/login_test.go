package source_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/source"
)

func encrypted(t *testing.T, url string) bool {
	t.Helper()
	return valueOf(t, connect(t, url), "SHOW SESSION STATUS LIKE 'Ssl_cipher'") != "Ssl_cipher|"
}

func deadAddress(t *testing.T) string {
	t.Helper()
	port, err := dbtest.FreePort()
	must(t, err)
	return fmt.Sprint("127.0.0.1:", port)
}

func TestOpen(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		dead := deadAddress(t)
		s, err := open(t, strings.Replace(src.URL, "@", "@"+dead+",", 1))
		must(t, err)
		if s.Endpoint != src.Server.Addr || s.MariaDB != src.Server.IsMariaDB() || !s.LogBin || s.GTID != s.MariaDB ||
			s.ID == "" || fmt.Sprint(s.ServerID) != src.Value(t, "SELECT @@server_id") || s.ClockAhead.Abs() > time.Second {
			t.Errorf("got %+v", s)
		}

		_, err = open(t, strings.Replace(src.URL, src.Server.Addr, dead, 1))
		wantError(t, err, true, dead, "connection refused", "check the address")
		_, err = open(t, src.Server.URL(src.User, "hunter2", src.Name))
		wantError(t, err, false, "ERROR 1045", "check the user and password")
	})
}

// A new account is not in the server's cache, so its first login takes caching_sha2's long way.
func TestFirstLogin(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		_, url := account(t, src, "a")
		if encrypted(t, url+"?ssl-mode=disabled") {
			t.Error("ssl-mode=disabled used TLS")
		}
		_, url = account(t, src, "b")
		url = strings.Replace(url, src.Server.Addr, "", 1) + "?socket=" + src.Value(t, "SELECT @@socket")
		if got := valueOf(t, connect(t, url), "SELECT USER()"); got != src.User+"b@localhost" {
			t.Errorf("over the socket, the user is %s", got)
		}
	})
}

func TestTLS(t *testing.T) {
	dbtest.EachSourceBuild(t, func(t *testing.T, b dbtest.Build) {
		src := dbtest.PrivateSource(t, b, dbtest.Options{TLS: true})
		ca := "&ssl-ca=" + src.Server.CAFile
		base := func(suffix string) string {
			_, url := account(t, src, suffix)
			url, _, _ = strings.Cut(url, "?")
			return url + "?"
		}
		for i, query := range []string{"", "ssl-mode=required", "ssl-mode=verify-ca" + ca, "ssl-mode=verify-identity" + ca} {
			if !encrypted(t, base(fmt.Sprint(i))+query) {
				t.Errorf("%q used no TLS", query)
			}
		}
		url := base("x")
		byName := strings.Replace(url, "127.0.0.1", "localhost", 1)
		if !encrypted(t, byName+"ssl-mode=verify-ca"+ca) {
			t.Error("verify-ca used no TLS")
		}
		for url, want := range map[string]string{
			byName + "ssl-mode=verify-identity" + ca: "does not name this host",
			url + "ssl-mode=verify-identity":         "set ssl-ca",
			url + "ssl-ca=" + strangerCA(t):          "set ssl-ca",
			url + "ssl-ca=" + t.TempDir() + "/none":  "ssl-ca: open",
			url + "ssl-mode=disabled":                "ssl-mode",
		} {
			_, err := open(t, url)
			wantError(t, err, false, want)
		}

		src.Exec(t, "ALTER USER "+src.User+"x REQUIRE X509")
		_, err := open(t, url)
		wantError(t, err, false, "ERROR 1045")
		cert, key := clientCertificate(t)
		must(t, src.Server.Restart("ssl-ca="+bundle(t, src.Server.CAFile, cert)))
		if !encrypted(t, url+"ssl-cert="+cert+"&ssl-key="+key) {
			t.Error("a client certificate used no TLS")
		}
	})
}

// relay forwards connections to a server, and passes each read through edit unless that is nil.
type relay struct {
	net.Listener
	mu   sync.Mutex
	to   string
	edit func(connection int, fromServer bool, data []byte) []byte
}

func startRelay(t *testing.T, to string, edit func(connection int, fromServer bool, data []byte) []byte) *relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	r := &relay{Listener: listener, to: to, edit: edit}
	go func() {
		for n := 0; ; n++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.mu.Lock()
			server, err := net.Dial("tcp", r.to)
			r.mu.Unlock()
			if err != nil {
				_ = client.Close()
				continue
			}
			go r.pump(n, false, server, client)
			go r.pump(n, true, client, server)
		}
	}()
	return r
}

func (r *relay) pump(connection int, fromServer bool, to io.WriteCloser, from io.Reader) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 4096)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		data := buffer[:n]
		if r.edit != nil {
			r.mu.Lock()
			data = r.edit(connection, fromServer, data)
			r.mu.Unlock()
		}
		if _, err := to.Write(data); err != nil {
			return
		}
	}
}

func (r *relay) url(src *dbtest.Source) string {
	return strings.Replace(src.URL, src.Server.Addr, r.Addr().String(), 1)
}

func TestCleartextPasswordNeedsTLS(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		var sent string
		r := startRelay(t, src.Server.Addr, func(_ int, fromServer bool, data []byte) []byte {
			if !fromServer {
				sent += string(data)
			} else if data[3] == 2 {
				return []byte("\x16\x00\x00\x02\xfemysql_clear_password\x00")
			}
			return data
		})
		_, err := open(t, r.url(src)+"?ssl-mode=disabled")
		wantError(t, err, false, "clear text")
		r.mu.Lock()
		defer r.mu.Unlock()
		if strings.Contains(sent, src.Password) {
			t.Error("the password was sent")
		}
	})
}

func TestOddGreetings(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		r := startRelay(t, src.Server.Addr, func(int, bool, []byte) []byte { return []byte("SSH-2.0-OpenSSH\r\n") })
		_, err := open(t, r.url(src))
		wantError(t, err, false, "another protocol", "3306")

		noTLS := startRelay(t, src.Server.Addr, func(_ int, fromServer bool, data []byte) []byte {
			if fromServer && data[3] == 0 && data[4] == 10 {
				capabilities := 4 + strings.IndexByte(string(data[4:]), 0) + 14
				data[capabilities+1] &^= 0x08
			}
			return data
		})
		_, err = open(t, noTLS.url(src)+"?ssl-mode=required")
		wantError(t, err, false, "offers no TLS", "ssl-mode=preferred")
		if encrypted(t, noTLS.url(src)) {
			t.Error("TLS was used although it was not offered")
		}
	})
}

func TestServerIdentity(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, first *dbtest.Source) {
		second := dbtest.PrivateSource(t, first.Server.Build, dbtest.Options{})
		_, url := account(t, first, "i")
		second.Exec(t, "CREATE USER "+first.User+"i IDENTIFIED BY '"+first.Password+"'")
		r := startRelay(t, second.Server.Addr, nil)
		s, err := open(t, strings.Replace(url, first.Server.Addr, r.Addr().String(), 1))
		must(t, err)

		conn := connectTo(t, s)
		second.Server.Kill()
		wantError(t, conn.Exec(t.Context(), "DO 1"), true, "lost the connection")
		must(t, second.Server.Restart())
		connectTo(t, s)

		r.mu.Lock()
		r.to = first.Server.Addr
		r.mu.Unlock()
		if _, err = s.Connect(t.Context()); !errors.Is(err, source.ErrOtherServer) || !source.Transient(err) {
			t.Errorf("got %v", err)
		}
	})
}

func strangerCA(t *testing.T) string {
	t.Helper()
	cert, _ := clientCertificate(t)
	return cert
}

// clientCertificate writes a self-signed certificate and its key.
func clientCertificate(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "client"}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600))
	return certFile, keyFile
}

func bundle(t *testing.T, files ...string) string {
	t.Helper()
	var all []byte
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		all = append(all, text...)
	}
	name := filepath.Join(t.TempDir(), "bundle")
	must(t, os.WriteFile(name, all, 0o600))
	return name
}
