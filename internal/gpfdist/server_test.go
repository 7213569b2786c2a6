package gpfdist

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

func listen(t *testing.T, o Options) *Server {
	t.Helper()
	o.Listen = "127.0.0.1:0"
	s, err := Listen(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func offer(t *testing.T, s *Server) (*Stream, segment) {
	token := NewToken()
	stream := s.Offer(token)
	t.Cleanup(stream.Close)
	return stream, segment{url: s.URL(token), protocol: 1}
}

// A segment reads as strictly as Greenplum's do: one exact header, and frames up to an empty one.
type segment struct {
	url               string
	protocol, command int
	tls               *tls.Config
}

func (s segment) ask() (net.Conn, error) {
	u, err := url.Parse(s.url)
	if err != nil {
		return nil, err
	}
	conn, err := net.Dial("tcp", u.Host)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	if s.tls != nil {
		conn = tls.Client(conn, s.tls)
	}
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nX-GP-XID: 1-2\r\nX-GP-CID: %d\r\nX-GP-SN: 0\r\nX-GP-PROTO: %d\r\nX-GP_SEG_DATADIR: /d\r\n\r\n",
		u.Path, u.Host, s.command, s.protocol)
	return conn, err
}

func (s segment) read() (blocks [][]byte, err error) {
	conn, err := s.ask()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	in, head := bufio.NewReader(conn), ""
	for !strings.HasSuffix(head, "\r\n\r\n") {
		line, err := in.ReadString('\n')
		if err != nil {
			return nil, err
		}
		head += line
	}
	if !strings.HasPrefix(head, "HTTP/1.1 200") || !strings.Contains(head, "\nX-GP-PROTO: 1\r") {
		return nil, errors.New(head)
	}
	for {
		var header [headerSize]byte
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return blocks, err
		}
		payload := make([]byte, binary.BigEndian.Uint32(header[1:]))
		switch _, err := io.ReadFull(in, payload); {
		case err != nil:
			return blocks, err
		case header[0] != dataFrame:
			return blocks, fmt.Errorf("%c: %s", header[0], payload)
		case len(payload) == 0:
			return blocks, nil
		}
		blocks = append(blocks, payload)
	}
}

func (s segment) mustFail(t *testing.T, part string) {
	t.Helper()
	if blocks, err := s.read(); err == nil || blocks != nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %d blocks and %v, want an error with %q", len(blocks), err, part)
	}
}

func TestEachRowGoesToOneSegment(t *testing.T) {
	stream, reader := offer(t, listen(t, Options{}))
	var (
		readers   sync.WaitGroup
		mu        sync.Mutex
		got, want []string
	)
	for range 4 {
		readers.Go(func() {
			blocks, err := reader.read()
			if err != nil {
				t.Error(err)
			}
			mu.Lock()
			defer mu.Unlock()
			for _, block := range blocks {
				got = slices.AppendSeq(got, strings.Lines(string(block)))
			}
		})
	}
	for i := range 100_000 {
		row := fmt.Sprintf("%d\trow\n", i)
		if i == 50_000 {
			row = strings.Repeat("x", 20<<20) + "\n"
		}
		want = append(want, row)
		if err := stream.Write([]byte(row)); err != nil {
			t.Fatal(err)
		}
	}
	if err := stream.Finish(); err != nil {
		t.Fatal(err)
	}
	readers.Wait()
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the %d rows read differ from the %d written", len(got), len(want))
	}
	if blocks, err := reader.read(); blocks != nil || err != nil {
		t.Errorf("a late segment got %d blocks and %v", len(blocks), err)
	}
}

func TestRefusals(t *testing.T) {
	s := listen(t, Options{})
	stream, reader := offer(t, s)
	if err := stream.Finish(); err != nil {
		t.Fatal(err)
	}
	if blocks, err := reader.read(); blocks != nil || err != nil {
		t.Fatalf("an empty stream gave %d blocks and %v", len(blocks), err)
	}
	segment{url: s.URL(NewToken()), protocol: 1}.mustFail(t, "no rows are offered")
	segment{url: reader.url, protocol: 1, command: 2}.mustFail(t, "no rows are offered")
	segment{url: reader.url, protocol: 0}.mustFail(t, "400")
	stream.Close()
	reader.mustFail(t, "no rows are offered")
}

var fullBlock = bytes.Repeat([]byte("row\n"), blockSize/4)

func TestUnfinishedStreamIsNoEnd(t *testing.T) {
	for name, interrupt := range map[string]func(*Server, *Stream){
		"stream closed": func(_ *Server, stream *Stream) { stream.Close() },
		"server closed": func(s *Server, _ *Stream) { s.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			s := listen(t, Options{})
			stream, reader := offer(t, s)
			read := make(chan error)
			go func() { _, err := reader.read(); read <- err }()
			if err := stream.Write(fullBlock); err != nil {
				t.Fatal(err)
			}
			interrupt(s, stream)
			if <-read == nil {
				t.Error("the segment saw the end of the data")
			}
		})
	}
}

func TestLostSegmentBreaksTheStream(t *testing.T) {
	stream, reader := offer(t, listen(t, Options{}))
	conn, err := reader.ask()
	if err != nil {
		t.Fatal(err)
	}
	err = stream.Write(fullBlock)
	conn.Close()
	for err == nil {
		err = stream.Write(fullBlock)
	}
	if !errors.Is(err, ErrBroken) || !errors.Is(stream.Finish(), ErrBroken) {
		t.Errorf("got %v", err)
	}
	reader.mustFail(t, "ended early")
}

func TestCloseReleasesTheWriter(t *testing.T) {
	stream, _ := offer(t, listen(t, Options{}))
	time.AfterFunc(10*time.Millisecond, stream.Close)
	if err := stream.Write(fullBlock); !errors.Is(err, ErrBroken) {
		t.Errorf("got %v", err)
	}
}

func TestGpfdists(t *testing.T) {
	dir := t.TempDir()
	if err := dbtest.WriteCertificates(dir); err != nil {
		t.Fatal(err)
	}
	o := Options{CertFile: filepath.Join(dir, "server.crt"), KeyFile: filepath.Join(dir, "server.key"), CAFile: filepath.Join(dir, "ca.crt")}
	stream, reader := offer(t, listen(t, o))
	authority, readErr := os.ReadFile(o.CAFile)
	certificate, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
	if err := errors.Join(readErr, err, stream.Finish()); err != nil || !strings.HasPrefix(reader.url, "gpfdists://") {
		t.Fatal(reader.url, err)
	}
	reader.mustFail(t, "")
	reader.tls = &tls.Config{ServerName: "127.0.0.1", RootCAs: x509.NewCertPool()}
	reader.tls.RootCAs.AppendCertsFromPEM(authority)
	reader.mustFail(t, "")
	reader.tls.Certificates = []tls.Certificate{certificate}
	if _, err := reader.read(); err != nil {
		t.Error(err)
	}

	for _, bad := range []Options{{CAFile: o.CAFile}, {CertFile: o.CertFile, KeyFile: o.KeyFile, CAFile: o.KeyFile}} {
		if _, err := bad.security(); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func TestAdvertisedAddress(t *testing.T) {
	bound := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 80}
	for advertise, want := range map[string]string{"": "127.0.0.1:80", "etl": "etl:80", "etl:81": "etl:81", "::1": "[::1]:80"} {
		if got := (Options{Advertise: advertise}).address(bound); got != want {
			t.Errorf("%q gave %q, want %q", advertise, got, want)
		}
	}
}
