// Package gpfdist serves rows from memory to the segments of a Greenplum cluster, which read them
// as an external table and so bypass the coordinator.
//
// An external table names the URL of a Token. For each statement that reads the table, the caller
// offers one Stream under that token, and the segments share its rows among them. The protocol has
// no acknowledgement, so the caller compares the rows that it wrote with those that were inserted.
package gpfdist

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
)

// Options say where a Server listens, and whether it speaks gpfdists.
type Options struct {
	// Listen is host:port. Port 0 is any free one.
	Listen string
	// Advertise is the host, or host:port, by which the segments reach the server. What it leaves
	// out is taken from the listener.
	Advertise string
	// CertFile and KeyFile turn TLS on. With CAFile, only segments that it certifies are served.
	CertFile, KeyFile, CAFile string
}

// A Server answers the segments' requests. It is safe for concurrent use.
type Server struct {
	origin string
	http   *http.Server
	served chan struct{}

	mu      sync.Mutex
	streams map[Token]*Stream
}

// A Token is the secret part of a URL. The protocol has no other authentication.
type Token string

// NewToken returns a token of 128 random bits.
func NewToken() Token { return Token(rand.Text()) }

// Listen starts a server.
func Listen(o Options) (*Server, error) {
	security, err := o.security()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return nil, err
	}
	scheme := "gpfdist://"
	if security != nil {
		scheme, listener = "gpfdists://", tls.NewListener(listener, security)
	}
	s := &Server{origin: scheme + o.address(listener.Addr()), served: make(chan struct{}), streams: map[Token]*Stream{}}
	// There is no write timeout: a segment may wait for a lock as long as its statement may.
	s.http = &http.Server{
		Handler: http.HandlerFunc(s.answer), ReadHeaderTimeout: 30 * time.Second, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	s.http.SetKeepAlivesEnabled(false)
	go func() {
		defer close(s.served)
		_ = s.http.Serve(listener) // a listener that fails shows as failed statements
	}()
	return s, nil
}

func (o Options) address(bound net.Addr) string {
	host, port, _ := net.SplitHostPort(bound.String())
	if _, _, err := net.SplitHostPort(o.Advertise); err == nil {
		return o.Advertise
	}
	if o.Advertise != "" {
		host = strings.Trim(o.Advertise, "[]")
	}
	return net.JoinHostPort(host, port)
}

func (o Options) security() (*tls.Config, error) {
	if o.CertFile == "" && o.KeyFile == "" && o.CAFile == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("reading the certificate and key for gpfdists: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	if o.CAFile == "" {
		return config, nil
	}
	authorities, err := os.ReadFile(o.CAFile)
	if err != nil {
		return nil, fmt.Errorf("reading the authority for gpfdists: %w", err)
	}
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", o.CAFile)
	}
	return config, nil
}

// Origin returns the scheme and address of the server's URLs, which are no secret.
func (s *Server) Origin() string { return s.origin }

// URL returns the LOCATION of an external table that reads the streams offered under token.
func (s *Server) URL(token Token) string { return s.origin + "/" + string(token) }

// Close stops listening and breaks the streams under way, which fails their statements.
func (s *Server) Close() {
	_ = s.http.Close()
	<-s.served
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	// In protocol 0 a broken connection looks like the end of the data.
	if r.Method != http.MethodGet || r.Header.Get("X-GP-PROTO") != "1" {
		http.Error(w, "only reading by gpfdist protocol 1 is served", http.StatusBadRequest)
		return
	}
	// Segments match this name by case, so it must not be put in canonical form.
	w.Header()["X-GP-PROTO"] = []string{"1"}
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("Transfer-Encoding", "identity")

	s.mu.Lock()
	stream := s.streams[Token(strings.TrimPrefix(r.URL.Path, "/"))]
	s.mu.Unlock()
	id := scan{r.Header.Get("X-GP-XID"), r.Header.Get("X-GP-CID"), r.Header.Get("X-GP-SN")}
	if stream == nil || !stream.admit(id) {
		// Segments show the text of an error frame, but not the body of an HTTP error.
		_ = send(w, frame(errorFrame, "no rows are offered to this statement"))
		return
	}
	stream.serve(r.Context(), w)
}
