package source

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

const (
	dialTimeout  = 10 * time.Second
	loginTimeout = 15 * time.Second
	// protocolVersion starts a server's greeting.
	protocolVersion = 10
)

var errHandshake = errors.New("the TLS handshake failed")

// login returns a socket on which the next packet is a command, and the socket beneath its TLS.
func (a Address) login(ctx context.Context, endpoint string) (stream, socket net.Conn, err error) {
	stream, socket, err = a.tryLogin(ctx, endpoint)
	if errors.Is(err, errHandshake) && a.tls.mode == tlsPreferred {
		// The server offers TLS, but no version or cipher that both sides have.
		first := err
		a.tls.mode = tlsDisabled
		stream, socket, err = a.tryLogin(ctx, endpoint)
		if err != nil && !Transient(err) {
			err = fmt.Errorf("%w; without TLS: %w", first, err)
		}
	}
	if err != nil {
		if ctx.Err() != nil {
			return nil, nil, ctx.Err()
		}
		return nil, nil, fmt.Errorf("%s %s: %w", a.role(), endpoint, err)
	}
	return stream, socket, nil
}

func (a Address) tryLogin(ctx context.Context, endpoint string) (net.Conn, net.Conn, error) {
	socket, err := a.dial(ctx, endpoint)
	if err != nil {
		return nil, nil, err
	}
	hangUp := func() { _ = socket.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	_ = socket.SetDeadline(time.Now().Add(loginTimeout))
	stream, err := a.authenticate(ctx, socket, endpoint)
	if err != nil {
		hangUp()
		return nil, nil, err
	}
	_ = socket.SetDeadline(time.Time{})
	return stream, socket, nil
}

func (a Address) network() string {
	if a.socket != "" {
		return "unix"
	}
	return "tcp"
}

func (a Address) dial(ctx context.Context, endpoint string) (net.Conn, error) {
	dialer := net.Dialer{
		Timeout:         dialTimeout,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 4},
	}
	socket, err := dialer.DialContext(ctx, a.network(), endpoint)
	if err != nil {
		return nil, linkErrorf("cannot connect (%w); check the address, and that the server runs and is reachable from here", bare(err))
	}
	return socket, nil
}

func (a Address) authenticate(ctx context.Context, socket net.Conn, endpoint string) (net.Conn, error) {
	w := &wire{Conn: socket, in: bufio.NewReaderSize(socket, 64<<10)}
	hello, err := w.peekGreeting()
	if err != nil {
		return nil, a.explainRefusal(err)
	}
	config, err := a.chooseTLS(endpoint, hello)
	if err != nil {
		return nil, err
	}
	if config == nil && a.socket == "" {
		w.secret = a.secret()
	}
	dialed := func(context.Context, string, string) (net.Conn, error) { return w, nil }
	conn, err := client.ConnectWithDialer(ctx, a.network(), endpoint, a.User, a.secret(), "", dialed, func(c *client.Conn) error {
		// Without these two, commands and results look the same on every server.
		c.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES)
		c.UnsetCapability(mysql.CLIENT_DEPRECATE_EOF)
		c.BufferSize = 4 << 10
		if a.target {
			// LoadData sends only the bytes that it is given, whatever file the server asks for.
			if err := c.SetCapability(mysql.CLIENT_LOCAL_FILES); err != nil {
				return err
			}
		}
		c.SetTLSConfig(config)
		c.SetAttributes(map[string]string{"program_name": "plumline"})
		return errors.Join(c.SetCapability(mysql.CLIENT_MULTI_RESULTS), c.SetCollation("utf8mb4_general_ci"))
	})
	if err != nil {
		return nil, a.explainLogin(err, w, config != nil)
	}
	w.secret = ""
	return conn.Conn.Conn, nil
}

// chooseTLS returns nil for a connection without TLS.
func (a Address) chooseTLS(endpoint string, hello greeting) (*tls.Config, error) {
	switch {
	case a.tls.mode == tlsDisabled, a.tls.mode == tlsPreferred && (!hello.offersTLS || a.socket != "" && a.tls.cert == ""):
		return nil, nil
	case !hello.offersTLS:
		return nil, fmt.Errorf("the server offers no TLS, which ssl-mode=%s needs; set its ssl_cert and ssl_key, or use ssl-mode=preferred", a.tls.mode)
	}
	host, _, err := net.SplitHostPort(endpoint)
	if err != nil {
		host = "localhost"
	}
	return a.tls.config(host, oldTLSOnly(hello.version))
}

func (a Address) explainLogin(err error, w *wire, encrypted bool) error {
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		return a.explainRefusal(refusal)
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return errors.New("the server's certificate does not name this host; connect by a name that it has, or use ssl-mode=verify-ca")
	}
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the server's certificate is not trusted (%w); set ssl-ca to the file of the CA that signed it", invalid.Err)
	}
	// The library tells its phases and causes apart only in words.
	phase, cause, _ := strings.Cut(err.Error(), ": ")
	switch {
	case w.withheld:
		return errors.New("the server asks for the password in clear text, which is sent only over TLS; use ssl-mode=verify-identity or required")
	case strings.Contains(cause, "auth plugin"):
		return fmt.Errorf("%s; use an account with caching_sha2_password, mysql_native_password or ed25519", cause)
	case encrypted && phase == "writeAuthHandshake" && !errors.Is(w.failure, os.ErrDeadlineExceeded):
		err = fmt.Errorf("%w (%s); the server must allow TLS 1.2 or later", errHandshake, cause)
		if w.failure != nil {
			return &linkError{err}
		}
		return err
	case strings.Contains(cause, "remote error: tls"):
		return errors.New("the server rejected the client's certificate; check ssl-cert and ssl-key")
	case w.failure != nil:
		return linkErrorf("the connection broke during login: %w", bare(w.failure))
	}
	return fmt.Errorf("login failed: %w", err)
}

func (a Address) explainRefusal(err error) error {
	switch code(err) {
	case mysql.ER_ACCESS_DENIED_ERROR, codeAccessDeniedNoPassword:
		return fmt.Errorf("%w; check the user and password, and that the account may connect from this host with this ssl-mode", err)
	case mysql.ER_HOST_NOT_PRIVILEGED:
		return fmt.Errorf("%w; create the account for this host: CREATE USER %s@'%%'", err, QuoteString(a.User))
	case codeInsecureTransport:
		return fmt.Errorf("%w; use ssl-mode=required", err)
	}
	return err
}

// wire is the socket as the library sees it. It lets the greeting be read twice, keeps the cause of
// a failure, which the library flattens, and gives TLS one system call for several records.
type wire struct {
	net.Conn
	in      *bufio.Reader
	failure error
	// secret must not be sent. The library hands it to any server that asks, with or without TLS.
	secret   string
	withheld bool
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.in.Read(p)
	if err != nil {
		w.failure = err
	}
	return n, err
}

func (w *wire) Write(p []byte) (int, error) {
	if w.secret != "" && len(p) > headerSize && strings.TrimSuffix(string(p[headerSize:]), "\x00") == w.secret {
		w.withheld = true
		return 0, os.ErrPermission
	}
	n, err := w.Conn.Write(p)
	if err != nil {
		w.failure = err
	}
	return n, err
}

type greeting struct {
	version   string
	offersTLS bool
}

func (w *wire) peekGreeting() (greeting, error) {
	const advice = "check that this is the port of a MySQL or MariaDB server, usually 3306"
	start, err := w.in.Peek(headerSize + 1)
	if err != nil {
		return greeting{}, linkErrorf("no greeting came (%w); %s", bare(err), advice)
	}
	foreign := errors.New("the answer is in another protocol; " + advice)
	size, kind := payloadSize(start), start[headerSize]
	if size == 0 || size > 1024 || kind != protocolVersion && kind != mysql.ERR_HEADER {
		return greeting{}, foreign
	}
	packet, err := w.in.Peek(headerSize + size)
	if err != nil {
		return greeting{}, linkErrorf("the connection broke during login: %w", bare(err))
	}
	if kind == mysql.ERR_HEADER {
		return greeting{}, serverError(packet[headerSize:])
	}
	// After the version come a connection id, eight bytes of salt, a filler and the capabilities.
	const capabilities = 4 + 8 + 1
	version, rest, _ := bytes.Cut(packet[headerSize+1:], []byte{0})
	if len(rest) < capabilities+2 {
		return greeting{}, foreign
	}
	return greeting{string(version), uint32(binary.LittleEndian.Uint16(rest[capabilities:]))&mysql.CLIENT_SSL != 0}, nil
}
